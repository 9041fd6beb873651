"""Real maps: their size, and a filter on one key with their rows repeated to ten million."""

from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq

from .. import store
from ..arrays import write_batches
from ..bench import Bench
from ..model import STREAMED, File, Reader, Table
from ..query import Condition, Query
from ..targets import Target, faster, size_within

TITLE = "Real maps"
ROWS = 10_000_000
CAFES = Condition("tags", "=", "cafe", key="amenity", value_type="string")
REDIRECTS = Condition("tags", "=", "302", key="http.status_code", value_type="string")
HIGH_FEATURE = Condition("features", ">", "0.975", key="10", key_type="number")
SOURCES = {
    "monaco": ("osm/monaco.parquet", CAFES),
    "andorra": ("osm/andorra.parquet", CAFES),
    "zipkin": ("real/zipkin-spans.parquet", REDIRECTS),
    "lightgbm": ("real/lightgbm-rank.parquet", HIGH_FEATURE),
}
QUERY_NAMES = list(SOURCES)


def run(bench: Bench) -> list[Target]:
    corpus = bench.settings.corpus
    if corpus is None:
        store.log("skipping the real maps: no --corpus")
        return []
    found = []
    for name, (file, condition) in SOURCES.items():
        if name in bench.settings.queries:
            table = converted(name, corpus / file)
            found += compare_sizes(bench, table, corpus / file)
            query = Query(name, conditions=(condition,))
            found += time_filter(bench, replace(table, rows=bench.scaled(ROWS)), query)
    return found


def converted(name: str, original: Path) -> Table:
    if not original.is_file():
        raise SystemExit(f"the corpus has no {original}")
    return Table(name, lambda path: write_batches(path, pq.ParquetFile(original).iter_batches()))


def compare_sizes(bench: Bench, table: Table, original: Path) -> list[Target]:
    pages = {"group_rows": 1 << 20, "page_bytes": 1 << 20}
    files = [
        File("Dally", table, "dally"),
        File("Dally, compact", table, "dally", {"compact": True}),
        File("`parquet`", table, "parquet", pages),
        File("`parquet`, smallest encodings", table, "parquet", pages | {"smallest": True}),
    ]
    bench.sizes(table.name, files)
    sizes = bench.results.file_bytes[table.name]
    sizes["The original zstd Parquet"] = store.size(original)
    return [
        *size_within(f"{table.name} size", sizes, "Dally", 1.25),
        *size_within(f"{table.name} compact size", sizes, "Dally, compact", 1),
    ]


def time_filter(bench: Bench, table: Table, query: Query) -> list[Target]:
    pages = {"group_rows": 131_072, "page_bytes": 1 << 20}
    parquet = File("`parquet`, 1 MiB pages", table, "parquet", pages)
    small = File("`parquet`, 16 KiB pages", table, "parquet", pages | {"page_bytes": 16 << 10})
    skipping = {"selectors": True, "views": True, "batch_rows": 1024}
    afterwards = {"afterwards": True, "views": True, "batch_rows": 1024, "mapped": True}
    lance = File("Lance", table, "lance")
    readers = [
        Reader("Dally", File("Dally", table, "dally")),
        Reader("Vortex, mapped", File("Vortex", table, "vortex"), {"mapped": True}),
        Reader(f"{small.label}, mapped", small, skipping | {"mapped": True}),
        Reader(small.label, small, skipping),
        Reader(parquet.label, parquet, skipping),
        Reader("`parquet`, mapped, filtered after a scan", parquet, afterwards),
        Reader("Lance", lance, {"filter_rows": 65_536}, {"lightgbm": {"filter_rows": 4096}}),
        Reader("DuckDB", parquet, other_engine="duckdb"),
        Reader("Polars", parquet, other_engine="polars"),
    ]
    bench.read(table, query, STREAMED, readers)
    ours = bench.results.find(query.name, STREAMED, "Dally")
    best = bench.results.best_peer(query.name, STREAMED)
    return faster(f"{query.name} `{query.where()}`", ours, best, 5)
