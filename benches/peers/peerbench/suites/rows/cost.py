"""What the row copy and the indexes add to a file and to writing it."""

import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ... import store
from ...bench import Bench
from ...model import WRITE, File, Table
from ...programs import dally_program
from ...targets import Target, at_most, size_within, time_within
from .tables import COPY, INDEXES, Subject

WRITER_BUDGET = 640 << 20  # the default of `WriteOptions::memory`
NO_INDEX = f"{COPY}, no index"


def of_copy(bench: Bench, subject: Subject) -> list[Target]:
    files, task = [subject.with_copy, subject.default], f"{subject.name}: writing"
    bench.sizes(subject.name, files)
    bench.write([(file, None) for file in files], task)
    ours, default = (bench.results.find(task, WRITE, file.label) for file in files)
    peak = max(sample.peak_bytes for sample in ours.samples) / 2**20 if ours else None
    sizes = bench.results.file_bytes[subject.name]
    return [
        *size_within(f"{subject.name}: file size", sizes, COPY, 2.4, subject.default.label),
        *time_within(task, ours, default, 1.7),
        *at_most(f"{subject.name}: the writer's peak", peak, WRITER_BUDGET / 2**20, "MiB"),
    ]


def of_indexes(bench: Bench, subject: Subject) -> list[Target]:
    """Each index alone, as the bytes that it adds to a file with the copy."""
    copy, found = {"row_copy": True}, []
    if not (without := bench.path(File(NO_INDEX, subject.table, "dally", copy))):
        return []
    sizes = bench.results.file_bytes[subject.name]
    sizes[NO_INDEX] = store.size(without)
    for index, (column, key) in INDEXES.items():
        file = File(f"{COPY}, only `{index}`", subject.table, "dally", copy | {"index": [index]})
        if path := bench.path(file):
            sizes[file.label] = store.size(path)
            values = distinct_values(subject.table, column, key, stripe_rows(path))
            each = (sizes[file.label] - sizes[NO_INDEX]) / max(1, values)
            found += at_most(f"Index on `{index}`, {values:,} values", each, 3, "bytes each")
    return found


def stripe_rows(path: Path) -> list[int]:
    return list(map(int, subprocess.check_output([dally_program(), "stripe-rows", path]).split()))


def distinct_values(table: Table, column: str, key: str | None, stripes: list[int]) -> int:
    """Summed over the stripes, since each has an index of its own."""
    chunks = (batch[column] for batch in store.batches(table))
    values = pa.chunked_array([pc.map_lookup(c, key, "first") if key else c for c in chunks])
    count = start = 0
    for rows in stripes:
        count += pc.count_distinct(values.slice(start, rows)).as_py()
        start += rows
    return count
