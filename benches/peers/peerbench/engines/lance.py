"""Lance, through its dataset API."""

import os
from collections.abc import Iterable
from typing import Any

import lance
import pyarrow as pa

from ..arrays import matching_rows
from ..query import NOT_NULL, Condition, Options, Query


def start(threads: int) -> None:
    # Left alone, Lance sets two cores aside for I/O.
    os.environ["LANCE_CPU_THREADS"] = str(threads)


def read(path: str, query: Query, options: Options, keep: bool) -> Iterable[Any]:
    dataset, columns = lance.dataset(path), list(query.columns) or None
    if query.rows:
        return [dataset.take(list(query.rows), columns)]
    condition = query.key_condition()
    if condition and condition.op != NOT_NULL:
        # Many times faster than a filter with `map_extract`.
        maps = dataset.to_batches([condition.column], batch_size=options.get("filter_rows"))
        return [dataset.take(matching_rows(condition, maps), columns)]
    scanner = dataset.scanner(
        columns=columns,
        filter=" AND ".join(map(sql, query.conditions)) or None,
        late_materialization=True,
        batch_size=options.get("batch_rows"),
    )
    batches: Iterable[pa.RecordBatch] = scanner.to_reader()
    return batches


def sql(condition: Condition) -> str:
    if condition.key is None:
        return condition.sql()
    return f"array_has(map_keys({condition.column}), {condition.key_sql()})"


def adopt(table: pa.Table) -> pa.Table:
    return table


def write(path: str, table: pa.Table, options: Options) -> None:
    dataset = lance.write_dataset(table, path, data_storage_version="2.3")
    if "btree" in options:
        dataset.create_scalar_index(options["btree"], "BTREE")
