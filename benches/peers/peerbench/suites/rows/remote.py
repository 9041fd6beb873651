"""Few rows over the modelled network, and scans that the copy must not make dearer."""

from dataclasses import replace

from ...bench import Bench
from ...model import STREAMED, Cell, Reader, Repeats, Results
from ...targets import Target, at_most, bytes_under, bytes_within, faster, fewer_bytes
from .. import features, trace_contenders, traces
from ..remote import ROUND_TRIP_MS
from . import remote_peers
from .tables import COPY, Subject, feature_subject, first_row, trace_subject

EAGER = "Dally, eager"
ONE_ROW, ON_OPEN_TABLE = ("Q7", "T6"), ("Q7-open", "T6-open")
TIMED, SCANS = ("Q1", "Q2"), ("Q4", "T3", "T4")
FEATURE_QUERIES = ("Q7", "Q7-open", "Q1", "Q2", "Q4")
TRACE_QUERIES = ("T6", "T6-open", "T1", "T1-absent", "T3", "T4")
MB = 1_000_000


class RemoteRows:
    def __init__(self, connections: int) -> None:
        self.TITLE = (
            f"Row copy and indexes: {ROUND_TRIP_MS} ms a request, 100 MB/s a connection, "
            f"{connections} connections"
        )
        self.QUERY_NAMES = [*FEATURE_QUERIES, *TRACE_QUERIES]
        self._network = {"round_trip_ms": ROUND_TRIP_MS, "connections": connections}

    def run(self, bench: Bench) -> list[Target]:
        feature_files = features.Files(bench)
        subject = feature_subject(bench, feature_files)
        for name in FEATURE_QUERIES:
            self._read(bench, subject, name, remote_peers.of_features(feature_files, name))
        trace_files = trace_contenders.Files(traces.trace_table(bench))
        subject = trace_subject(bench, trace_files)
        for name in TRACE_QUERIES:
            self._read(bench, subject, name, remote_peers.of_traces(trace_files))
        return targets(bench.results)

    def _read(self, bench: Bench, subject: Subject, name: str, peers: list[Reader]) -> None:
        readers = subject.readers({})
        if name == "Q2":
            readers.append(Reader(EAGER, subject.default, {"eager": True}, repeats=Repeats.COUNTED))
        if name not in SCANS:
            readers += peers
        if name not in TIMED:
            readers = [replace(reader, repeats=Repeats.COUNTED) for reader in readers]
        options = self._network | ({"after_row": first_row(bench)} if name in ON_OPEN_TABLE else {})
        readers = [replace(reader, options=reader.options | options) for reader in readers]
        bench.read(subject.table, subject.queries[name], STREAMED, readers)


def targets(results: Results) -> list[Target]:
    def dally(task: str, label: str = COPY) -> Cell | None:
        return results.find(task, STREAMED, label)

    def count(task: str, figure: str) -> float | None:
        return cell.median(figure) if (cell := dally(task)) else None

    found = []
    for cold, used in zip(ONE_ROW, ON_OPEN_TABLE, strict=True):
        found += bytes_under(f"{cold} bytes", dally(cold), MB)
        found += at_most(f"{cold} round trips", count(cold, "round_trips"), 4, "in sequence")
        found += at_most(f"{used} requests", count(used, "requests"), 1, "in all")
    found += faster("Q1", dally("Q1"), results.best_peer("Q1", STREAMED), 1)
    found += fewer_bytes("Q2 bytes", dally("Q2"), dally("Q2", EAGER), 50)
    found += faster("Q2", dally("Q2"), results.best_peer("Q2", STREAMED), 1.5)
    found += bytes_under("T1 bytes", dally("T1"), 2 * MB)
    found += bytes_under("T1-absent bytes", dally("T1-absent"), MB)
    for name in SCANS:
        found += bytes_within(f"{name} bytes", dally(name), dally(name, "Dally"), 1.05)
    return found
