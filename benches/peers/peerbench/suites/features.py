"""The six queries on the generated feature table."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from .. import per_key, store
from ..arrays import write_batches
from ..bench import Bench
from ..generated import generated
from ..model import COLD, FIRST, KEPT, STREAMED, WRITE, File, Order, Reader, Results, Table
from ..query import NOT_NULL, Condition, Options, Query
from ..targets import Target, beats_best, faster, fewer_bytes, size_within

TITLE = "Feature table"
ROWS = 524_288
KEYS = {"dense_features": list(range(200)), "sparse_features": list(range(300))}
LARGE_LEAVES = [
    "id",
    "ts",
    "user_id",
    "score",
    "dense_features.entries.value",
    "sparse_features.entries.value.list.item",
]
SMALL_PAGES = "`parquet`, 16 KiB pages"
MAPPED_PAGES = f"{SMALL_PAGES}, mapped"
SMALLEST = "`parquet`, a column per key, smallest encodings"
ALP_PER_KEY = "`parquet`, a column per key, ALP"
# For speed, not size: LZ4, and granules so small that a rare label rules out most of them.
CLICKHOUSE: Options = {
    "columns": {
        "id": "Int64 CODEC(Delta, LZ4)",
        "ts": "DateTime64(6, 'UTC') CODEC(Delta, LZ4)",
        "user_id": "Int64",
        "country": "LowCardinality(String)",
        "score": "Float32",
        "pipeline_labels": "Map(LowCardinality(String), Float32)",
        "dense_features": "Map(Int32, Float32)",
        "sparse_features": "Map(Int32, Array(Int64))",
    },
    "indexes": ["mapKeys(pipeline_labels) TYPE bloom_filter(0.001) GRANULARITY 1"],
    "settings": {"index_granularity": 128},
}
CLICKHOUSE_MANY_ROWS = {"in_blocks": True, "settings": {"max_block_size": 1024}}
# Rows are wide, so small batches stay in the cache. Few rows are better fetched in large ones.
PARQUET = {"batch_rows": 256, "views": True}
PARQUET_FEW_ROWS = {"batch_rows": 1024, "selectors": True}
VORTEX_FEW_ROWS = {"batch_rows": 65_536}
LANCE_MANY_ROWS = {"batch_rows": 1024}
FIRST_SCANNERS = (
    "Dally",
    "Vortex, mapped",
    "Lance",
    "`parquet`, 1 MiB pages",
    "`parquet`, 1 MiB pages, uncompressed, mapped",
)
SELECTIVE, BROAD = ("Q1", "Q2", "Q3"), ("Q4", "Q5", "Q6")


def labelled(name: str, label: str) -> Query:
    return Query(name, conditions=(Condition("pipeline_labels", NOT_NULL, key=label),))


QUERIES = [
    labelled("Q1", "burst"),
    labelled("Q2", "scattered"),
    labelled("Q3", "percent"),
    Query("Q4", ("id", *KEYS), keys={name: keys[::10] for name, keys in KEYS.items()}),
    Query("Q5"),
    labelled("Q6", "half"),
]
QUERY_NAMES = [query.name for query in QUERIES]


def without_zstd(file: File) -> File:
    options = file.options | {"uncompressed": True}
    return replace(file, label=f"{file.label}, uncompressed", options=options)


def mapped_parquet(file: File) -> Reader:
    few_rows = dict.fromkeys(SELECTIVE, PARQUET_FEW_ROWS)
    return Reader(f"{file.label}, mapped", file, PARQUET | {"mapped": True}, few_rows)


class Files:
    def __init__(self, bench: Bench) -> None:
        def spread(path: Path) -> None:
            write_batches(path, (per_key.spread(batch, KEYS) for batch in store.batches(table)))

        self.table = table = generated("features", bench.scaled(ROWS), bench.settings.seed)
        columns = Table(f"{table.name}-per-key", spread, per_key=True)
        pages = {"group_rows": 65_536, "page_bytes": 1 << 20}
        large = pages | {"plain_leaves": LARGE_LEAVES}
        self.dally = File("Dally", table, "dally")
        self.parquet = File("`parquet`, 1 MiB pages", table, "parquet", large)
        self.small_pages = File(SMALL_PAGES, table, "parquet", large | {"page_bytes": 16 << 10})
        self.alp = File("`parquet`, ALP", table, "parquet", large | {"alp": True})
        self.vortex = File("Vortex", table, "vortex")
        self.lance = File("Lance", table, "lance")
        self.polars = File("Polars", table, "polars", {"compression_level": 1})
        self.clickhouse = File("ClickHouse", table, "clickhouse", CLICKHOUSE, Order(of_rows=False))
        self.parquet_per_key = File("`parquet`, a column per key", columns, "parquet", pages)
        self.alp_per_key = File(ALP_PER_KEY, columns, "parquet", pages | {"alp": True})
        self.smallest_per_key = File(SMALLEST, columns, "parquet", pages | {"smallest": True})
        self.vortex_per_key = File("Vortex, a column per key", columns, "vortex")
        self.uncompressed = without_zstd(self.parquet)
        self.uncompressed_small_pages = without_zstd(self.small_pages)
        self.uncompressed_per_key = without_zstd(self.parquet_per_key)

    def all(self) -> list[File]:
        return [file for file in vars(self).values() if isinstance(file, File)]


def readers(files: Files, query: Query, mode: str) -> list[Reader]:
    found = [Reader("Dally", files.dally)]
    if mode == STREAMED:
        found.append(Reader("Dally, eager", files.dally, {"eager": True}))
        found.append(Reader("Dally, mapped", files.dally, {"mapped": True}))
        if query.name == "Q5":
            found.append(Reader("Dally, one thread", files.dally, threads=1))
    # The likely winners go first, so that the others can be seen to be far behind.
    if query.keys:
        vortex, parquet = files.vortex_per_key, files.parquet_per_key
        uncompressed = files.uncompressed_per_key
        found += [
            Reader(f"{vortex.label}, mapped", vortex, {"mapped": True}),
            Reader(vortex.label, vortex),
            Reader(f"{uncompressed.label}, mapped", uncompressed, {"mapped": True}),
            Reader(f"{parquet.label}, mapped", parquet, {"mapped": True}),
            Reader(parquet.label, parquet),
            Reader(f"{SMALLEST}, mapped", files.smallest_per_key, {"mapped": True}),
            Reader(SMALLEST, files.smallest_per_key),
            Reader(f"{ALP_PER_KEY}, mapped", files.alp_per_key, {"mapped": True}),
        ]
    else:
        found += map(mapped_parquet, (files.uncompressed, files.uncompressed_small_pages))
    found += peers(files, SELECTIVE, BROAD).values()
    if mode == STREAMED and not query.keys:
        few_rows = dict.fromkeys(SELECTIVE, PARQUET_FEW_ROWS)
        many_rows = dict.fromkeys(BROAD, CLICKHOUSE_MANY_ROWS)
        found.append(Reader(files.alp.label, files.alp, PARQUET, few_rows))
        found.append(Reader("ClickHouse", files.clickhouse, {}, many_rows))
    return found


def peers(files: Files, selective: Sequence[str], broad: Sequence[str]) -> dict[str, Reader]:
    """By label, tuned for the queries that keep few rows and for those that keep many."""
    vortex = dict.fromkeys(selective, VORTEX_FEW_ROWS)
    parquet = dict.fromkeys(selective, PARQUET_FEW_ROWS)
    found = [
        Reader("Vortex, mapped", files.vortex, {"mapped": True}, vortex),
        Reader("Vortex", files.vortex, {}, vortex),
        Reader("Lance", files.lance, {}, dict.fromkeys(broad, LANCE_MANY_ROWS)),
        Reader(MAPPED_PAGES, files.small_pages, PARQUET | {"mapped": True}, parquet),
        Reader(SMALL_PAGES, files.small_pages, PARQUET, parquet),
        Reader(files.parquet.label, files.parquet, PARQUET, parquet),
    ]
    return {reader.label: reader for reader in found}


def run(bench: Bench) -> list[Target]:
    files = Files(bench)
    bench.sizes("Feature table", files.all())
    for query in QUERIES:
        for mode in (STREAMED, KEPT):
            bench.read(files.table, query, mode, readers(files, query, mode))
    for query in QUERIES:
        if query.name == "Q5":
            likely = [r for r in readers(files, query, FIRST) if r.label in FIRST_SCANNERS]
            bench.read(files.table, query, FIRST, likely)
        if query.name in ("Q2", "Q5"):
            bench.read(files.table, query, COLD, readers(files, query, COLD))
    one_thread = replace(files.dally, label="Dally, one thread")
    writers = (files.uncompressed, files.polars, files.lance, files.parquet, files.vortex)
    bench.write([(files.dally, None), (one_thread, 1), *((file, None) for file in writers)])
    return targets(bench.results)


def targets(results: Results) -> list[Target]:
    find, best = results.find, results.best_peer
    dally = {name: find(name, STREAMED, "Dally") for name in QUERY_NAMES}
    counted = (cell for cell in results.peers("Q4", STREAMED) if not cell.mapped)
    thriftiest = min(counted, key=lambda cell: cell.median("bytes_read"), default=None)
    writing = find("Writing", WRITE, "Dally")

    found = []
    for name, times in zip(QUERY_NAMES, (4, 2, 1.5, 2, 2, 2), strict=True):
        found += beats_best(results, name, STREAMED, times)
    for name in QUERY_NAMES:
        found += beats_best(results, name, KEPT, 1)
    return [
        *found,
        *beats_best(results, "Q5", FIRST, 1),
        *fewer_bytes("Q1 bytes", dally["Q1"], find("Q1", STREAMED, SMALL_PAGES), 1),
        *fewer_bytes("Q2 bytes", dally["Q2"], find("Q2", STREAMED, "Dally, eager"), 10),
        *fewer_bytes("Q4 bytes", dally["Q4"], thriftiest, 1),
        *faster("Writing", writing, best("Writing", WRITE), 2),
        *size_within("File size", results.file_bytes["Feature table"], "Dally", 1),
        *faster("Q5 threads", dally["Q5"], find("Q5", STREAMED, "Dally, one thread"), 1.8),
        *faster("Writing threads", writing, find("Writing", WRITE, "Dally, one thread"), 1.8),
    ]
