"""Few rows from a local file, and what the copy and the indexes cost."""

from ...bench import Bench
from ...model import STREAMED, Reader
from ...query import Query
from ...targets import Target, faster, fewer_bytes
from .. import features, trace_contenders, traces
from . import cost
from .tables import COPY, feature_subject, trace_subject

TITLE = "Row copy and indexes: local files"
# How many times faster than the best peer each query is meant to be.
FEATURE_GOALS = {"Q2": 4, "Q3": 3}
TRACE_GOALS = {"T1": 10, "T2": 10, "T6": 3, "T7": 3}
QUERY_NAMES = [*FEATURE_GOALS, *TRACE_GOALS]


def feature_peers(files: features.Files) -> list[Reader]:
    """Without those that the `features` suite finds several times slower than the best."""
    peers = features.peers(files, features.SELECTIVE, features.BROAD)
    labels = (features.MAPPED_PAGES, features.SMALL_PAGES, "Vortex, mapped", "Lance")
    return [
        features.mapped_parquet(files.uncompressed_small_pages),
        *(peers[label] for label in labels),
        Reader("ClickHouse", files.clickhouse),
    ]


def trace_peers(files: trace_contenders.Files, query: Query) -> list[Reader]:
    """Likewise for the `traces` suite."""
    slow = {"duckdb", "polars"} | ({"lance", "vortex"} if query.name == "T2" else set())
    return [peer for peer in trace_contenders.row_readers(files, query) if peer.engine not in slow]


def run(bench: Bench) -> list[Target]:
    feature_files = features.Files(bench)
    trace_files = trace_contenders.Files(traces.trace_table(bench))
    feature, trace = feature_subject(bench, feature_files), trace_subject(bench, trace_files)
    for name in FEATURE_GOALS:
        readers = feature.readers({}) + feature_peers(feature_files)
        bench.read(feature.table, feature.queries[name], STREAMED, readers)
    for name in TRACE_GOALS:
        readers = trace.readers({}) + trace_peers(trace_files, trace.queries[name])
        bench.read(trace.table, trace.queries[name], STREAMED, readers)

    results, found = bench.results, []
    for name, times in (FEATURE_GOALS | TRACE_GOALS).items():
        ours = results.find(name, STREAMED, COPY)
        found += faster(name, ours, results.best_peer(name, STREAMED), times)
        small_pages = results.find(name, STREAMED, features.SMALL_PAGES)
        found += fewer_bytes(f"{name} bytes", ours, small_pages, 1)
    return [
        *found,
        *cost.of_copy(bench, feature),
        *cost.of_copy(bench, trace),
        *cost.of_indexes(bench, trace),
    ]
