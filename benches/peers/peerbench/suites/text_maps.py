"""Real maps of text, read whole: Unihan and Debian's package index."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from .. import debian, store
from ..arrays import write_batches
from ..bench import Bench
from ..model import STREAMED, File, Order, Reader, Table
from ..query import PLAIN, VIEWS, Query
from ..targets import Target, beats_best
from . import full_scan

TITLE = "Real maps of text, read whole"
SOURCES: dict[str, Callable[[Path], Iterator[pa.RecordBatch]]] = {
    "unihan": lambda path: pq.ParquetFile(path).iter_batches(),
    "debian": debian.batches,
}
QUERY_NAMES = [f"{name}-{strings}" for name in SOURCES for strings in (PLAIN, VIEWS)]
# Enough row groups to keep the threads busy to the end.
PAGES = {"group_rows": 8192, "page_bytes": 1 << 20, "no_statistics": True}


def run(bench: Bench) -> list[Target]:
    found = []
    for name, original in {
        "unihan": bench.settings.unihan,
        "debian": bench.settings.debian,
    }.items():
        if original is None:
            store.log(f"skipping {name}: no --{name}")
        else:
            found += read_whole(bench, name, converted(name, original))
    return found


def converted(name: str, original: Path) -> Table:
    """Another file, or a newer one, gives another table."""
    version = store.digest(store.stamp(original.resolve()))[:6]
    return Table(f"{name}-{version}", lambda path: write_batches(path, SOURCES[name](original)))


def read_whole(bench: Bench, name: str, table: Table) -> list[Target]:
    dally = File("Dally", table, "dally")
    parquets = [
        File("`parquet`, uncompressed", table, "parquet", PAGES | {"uncompressed": True}),
        File("`parquet`", table, "parquet", PAGES),
    ]
    columns = {f.name: clickhouse_type(f.type) for f in next(store.batches(table)).schema}
    clickhouse = File("ClickHouse", table, "clickhouse", {"columns": columns}, Order(of_rows=False))
    files = full_scan.Files(
        File("Vortex", table, "vortex"), File("Lance", table, "lance"), parquets, clickhouse
    )
    bench.sizes(name, [dally, files.vortex, files.lance, *parquets, clickhouse])
    found = []
    for strings in (PLAIN, VIEWS):
        query = Query(f"{name}-{strings}", strings=strings)
        readers = [Reader("Dally", dally), *full_scan.peers(files, query, STREAMED)]
        bench.read(table, query, STREAMED, readers)
        found += beats_best(bench.results, query.name, STREAMED, 1)
    return found


def clickhouse_type(kind: pa.DataType) -> str:
    if pa.types.is_map(kind):
        return "Map(LowCardinality(String), String)"
    return str(kind).capitalize().replace("Uint", "UInt")
