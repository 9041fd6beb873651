"""The generated trace table: text keys, thousands of them, in differing orders."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from .. import store
from ..bench import Bench
from ..generated import generated
from ..model import FIRST, STREAMED, WRITE, Cell, Results, Table
from ..query import PLAIN, VIEWS, Condition, Query
from ..targets import Target, beats_best, size_within, time_within
from . import trace_contenders
from .trace_contenders import ANY_ORDER, Files

TITLE = "Trace table"
ROWS, SMALL_ROWS, RANDOM_ROWS = 1_048_576, 8192, 1000
SMALL = f"{SMALL_ROWS:,} rows"
ERROR_KEYS = ["http.method", "http.url", "user.id"]
FIVE_KEYS = ["http.method", "http.url", "http.status_code", "net.peer.name", "user.id"]
FULL_SCANS = ("T5-plain", "T5-views")
QUERY_NAMES = ["T1", "T2", "T3", "T4", "T4-map", *FULL_SCANS, "T6", "T7"]


def queries(table: Table, seed: int) -> list[Query]:
    def equals(column: str, value: str, key: str | None = None) -> tuple[Condition]:
        return (Condition(column, "=", value, key, value_type="string"),)

    rows, rng = store.rows(table), np.random.default_rng(seed)
    batches = list(store.batches(table))
    middle = batches[len(batches) // 2]
    users = pc.map_lookup(middle["attributes"], "user.id", "first").drop_null()
    errors = equals("attributes", "500", "http.status_code")
    error_columns = ("ts", "service", "duration_us", "attributes")
    five_keys = Query("T4", ("duration_us", "attributes"), keys={"attributes": FIVE_KEYS})
    scattered = np.sort(rng.choice(rows, min(rows, RANDOM_ROWS), replace=False))
    return [
        Query("T1", conditions=equals("trace_id", middle["trace_id"][0].as_py())),
        Query("T2", conditions=equals("attributes", str(users[0]) if users else "", "user.id")),
        Query("T3", error_columns, errors, {"attributes": ERROR_KEYS}, keys_as_struct=True),
        replace(five_keys, keys_as_struct=True),
        replace(five_keys, name="T4-map"),
        Query("T5-plain", strings=PLAIN),
        Query("T5-views", strings=VIEWS),
        Query("T6", rows=(int(rng.integers(rows)),)),
        Query("T7", rows=tuple(scattered.tolist())),
    ]


def trace_table(bench: Bench) -> Table:
    return generated("traces", bench.scaled(ROWS), bench.settings.seed, bench.settings.shuffled)


def run(bench: Bench) -> list[Target]:
    settings, table = bench.settings, trace_table(bench)
    files = Files(table)
    bench.sizes("Trace table", files.compared_in_size())
    small = Files(generated("traces", SMALL_ROWS, settings.seed, settings.shuffled))
    bench.sizes(SMALL, [small.dally, small.any_order, small.parquet, small.smallest])
    for query in queries(table, settings.seed):
        for mode in (STREAMED, FIRST) if query.name in FULL_SCANS else (STREAMED,):
            bench.read(table, query, mode, trace_contenders.readers(files, query, mode))
    bench.write([(file, None) for file in files.compared_in_writing()])
    return targets(bench.results, files)


def targets(results: Results, files: Files) -> list[Target]:
    def ours(task: str, label: str = "Dally") -> Cell | None:
        return results.find(task, STREAMED, label)

    found = []
    for name in ("T3", "T4"):
        found += beats_best(results, name, STREAMED, 10)
    found += time_within(
        "T4 as a map, any key order", ours("T4-map", ANY_ORDER), ours("T4", ANY_ORDER), 2
    )
    for name in (*FULL_SCANS, "T6", "T7"):
        found += beats_best(results, name, STREAMED, 1)
    for name in FULL_SCANS:
        found += beats_best(results, name, FIRST, 1)
    writing = results.find("Writing", WRITE, "Dally")
    found += time_within("Writing", writing, results.best_peer("Writing", WRITE), 1.25)
    found += size_within("File size", results.file_bytes["Trace table"], "Dally", 1)
    for parquet in (files.parquet, files.smallest):
        found += size_within(SMALL, results.file_bytes[SMALL], "Dally", 1, parquet.label)
    return found
