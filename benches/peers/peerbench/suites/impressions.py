"""The generated impression table, whose features repeat and whose `history` is a moving window."""

import subprocess
from pathlib import Path

import pyarrow.parquet as pq

from ..bench import Bench
from ..generated import generated
from ..model import FIRST, STREAMED, File, Order, Reader
from ..programs import dally_program
from ..query import Query
from ..targets import Target, beats_best, size_within
from . import features

TITLE = "Impression table"
ROWS = 131_072
QUERY = Query("impressions")
QUERY_NAMES = [QUERY.name]
WHOLE, HISTORY = "Impression table", "`history`"
PAGES = {"group_rows": 16_384, "page_bytes": 1 << 20}
PLAIN_LEAVES = {"plain_leaves": [*features.LARGE_LEAVES, "history.list.item"]}
CLICKHOUSE = {"columns": features.CLICKHOUSE["columns"] | {"history": "Array(Int64)"}}


def run(bench: Bench) -> list[Target]:
    table = generated("impressions", bench.scaled(ROWS), bench.settings.seed)
    dally = File("Dally", table, "dally")
    parquet = File("`parquet`", table, "parquet", PAGES)
    smallest = File("`parquet`, smallest encodings", table, "parquet", PAGES | {"smallest": True})
    plain = File("`parquet`, few dictionaries", table, "parquet", PAGES | PLAIN_LEAVES)
    alp = File("`parquet`, ALP", table, "parquet", PAGES | PLAIN_LEAVES | {"alp": True})
    uncompressed = File(
        "`parquet`, uncompressed", table, "parquet", plain.options | {"uncompressed": True}
    )
    vortex, lance = File("Vortex", table, "vortex"), File("Lance", table, "lance")
    clickhouse = File("ClickHouse", table, "clickhouse", CLICKHOUSE, Order(of_rows=False))
    bench.sizes(
        WHOLE, [dally, parquet, smallest, plain, alp, uncompressed, vortex, lance, clickhouse]
    )
    bench.sizes(HISTORY, [dally, parquet, smallest], history_bytes)

    mapped = {"mapped": True}
    likely_winners = [
        Reader("Dally", dally),
        Reader(f"{uncompressed.label}, mapped", uncompressed, features.PARQUET | mapped),
        Reader("Vortex, mapped", vortex, mapped),
        Reader("Lance", lance, features.LANCE_MANY_ROWS),
    ]
    others = [
        Reader("Vortex", vortex),
        Reader(f"{plain.label}, mapped", plain, features.PARQUET | mapped),
        Reader("ClickHouse", clickhouse, features.CLICKHOUSE_MANY_ROWS),
        Reader(f"{alp.label}, mapped", alp, features.PARQUET | mapped),
        Reader("Polars", plain, {"batches": True}, other_engine="polars"),
        Reader("DuckDB", plain, other_engine="duckdb"),
    ]
    bench.read(table, QUERY, STREAMED, likely_winners + others)
    bench.read(table, QUERY, FIRST, likely_winners)

    results, sizes = bench.results, bench.results.file_bytes
    return [
        *size_within("File size", sizes[WHOLE], "Dally", 0.45, parquet.label),
        *size_within("File size", sizes[WHOLE], "Dally", 0.45, smallest.label),
        *size_within(HISTORY, sizes[HISTORY], "Dally", 1),
        *beats_best(results, QUERY.name, STREAMED, 2),
        *beats_best(results, QUERY.name, FIRST, 1),
    ]


def history_bytes(path: Path) -> int:
    """As the metadata of the whole table's file gives them."""
    if path.suffix == ".dally":
        return int(subprocess.check_output([dally_program(), "column-bytes", path, "history"]))
    groups = pq.read_metadata(path).to_dict()["row_groups"]
    leaves = (leaf for group in groups for leaf in group["columns"])
    return sum(
        c["total_compressed_size"] for c in leaves if c["path_in_schema"].startswith("history.")
    )
