"""TPC-H lineitem: a table with no maps."""

from ..bench import Bench
from ..generated import generated
from ..model import KEPT, STREAMED, File, Reader, Repeats
from ..query import Condition, Query
from ..targets import Target, faster, size_within

TITLE = "TPC-H lineitem"
QUERIES = [
    Query("full-scan"),
    Query(
        "query-6",
        ("l_extendedprice", "l_discount"),
        (
            Condition("l_shipdate", ">=", "1994-01-01", value_type="date"),
            Condition("l_shipdate", "<", "1995-01-01", value_type="date"),
            Condition("l_discount", ">=", "0.05"),
            Condition("l_discount", "<=", "0.07"),
            Condition("l_quantity", "<", "24"),
        ),
    ),
]
QUERY_NAMES = [query.name for query in QUERIES]
MAPPED = {"mapped": True}
# Faster than a `RowFilter`, whether that has one predicate or three.
SCAN_FIRST = {"query-6": {"afterwards": True}}


def run(bench: Bench) -> list[Target]:
    table = generated("lineitem", bench.settings.scale)
    dally = File("Dally", table, "dally")
    pages = {"group_rows": 131_072, "page_bytes": 1 << 20}
    parquet = File("`parquet`", table, "parquet", pages)
    smallest = File("`parquet`, smallest encodings", table, "parquet", pages | {"smallest": True})
    vortex = File("Vortex", table, "vortex")
    readers = [
        Reader("Dally", dally),
        Reader("Vortex, mapped", vortex, MAPPED, repeats=Repeats.ALL),
        Reader("Vortex", vortex, repeats=Repeats.ALL),
        Reader(f"{smallest.label}, mapped", smallest, MAPPED, SCAN_FIRST, repeats=Repeats.ALL),
        Reader(smallest.label, smallest, {}, SCAN_FIRST, repeats=Repeats.ALL),
        Reader("`parquet`, mapped", parquet, MAPPED, SCAN_FIRST),
        Reader("Polars", parquet, {"batches": True}, other_engine="polars"),
        Reader("DuckDB", parquet, other_engine="duckdb"),
    ]
    bench.sizes("lineitem", [dally, parquet, smallest, vortex])
    results, found = bench.results, []
    for query in QUERIES:
        for mode in (STREAMED, KEPT):
            bench.read(table, query, mode, readers)
        ours = results.find(query.name, STREAMED, "Dally")
        for engine, times in (("vortex", 1), ("parquet", 2)):
            found += faster(
                query.name, ours, results.best_peer(query.name, STREAMED, engine), times
            )
    sizes = {
        label: size for label, size in results.file_bytes["lineitem"].items() if label != "Vortex"
    }
    return found + size_within("File size", sizes, "Dally", 1.15)
