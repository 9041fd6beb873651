"""The two tables, with their files and queries."""

from dataclasses import dataclass, replace

import numpy as np

from ... import store
from ...bench import Bench
from ...model import File, Reader, Repeats, Table
from ...query import Options, Query
from .. import features, trace_contenders, traces

COPY = "Dally, row copy"
# Each index, as the writer names it and as a column with perhaps a key.
INDEXES = {"trace_id": ("trace_id", None), "attributes['user.id']": ("attributes", "user.id")}
# Both in the first stripe and row group of every file, and too far apart to share a block.
FIRST_ROW, SECOND_ROW = 4000, 12_000


@dataclass(frozen=True)
class Subject:
    """A table, with Dally's default file and the one that the targets are about."""

    name: str
    table: Table
    default: File
    with_copy: File
    queries: dict[str, Query]

    def readers(self, options: Options, repeats: Repeats = Repeats.ALL) -> list[Reader]:
        files = (self.with_copy, self.default)
        return [Reader(file.label, file, options, repeats=repeats) for file in files]


def feature_subject(bench: Bench, files: features.Files) -> Subject:
    """No index: the queries ask whether a key is there, which its own stream says."""
    row = int(np.random.default_rng(bench.settings.seed).integers(store.rows(files.table)))
    queries = [*features.QUERIES, Query("Q7", rows=(row,)), second_row(bench, "Q7-open")]
    with_copy = File(COPY, files.table, "dally", {"row_copy": True})
    return Subject("Feature table", files.table, files.dally, with_copy, by_name(queries))


def trace_subject(bench: Bench, files: trace_contenders.Files) -> Subject:
    table = files.dally.table
    queries = by_name([*traces.queries(table, bench.settings.seed), second_row(bench, "T6-open")])
    (present,) = queries["T1"].conditions
    # It looks like any other id, so that no bounds rule it out.
    absent = replace(present, value=present.value[::-1])
    queries["T1-absent"] = Query("T1-absent", conditions=(absent,))
    with_copy = File(COPY, table, "dally", {"row_copy": True, "index": list(INDEXES)})
    return Subject("Trace table", table, files.dally, with_copy, queries)


def first_row(bench: Bench) -> int:
    return min(FIRST_ROW, bench.scaled(FIRST_ROW) - 1)


def second_row(bench: Bench, name: str) -> Query:
    return Query(name, rows=(min(SECOND_ROW, bench.scaled(SECOND_ROW) - 1),))


def by_name(queries: list[Query]) -> dict[str, Query]:
    return {query.name: query for query in queries}
