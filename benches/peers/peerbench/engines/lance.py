"""Lance, through its dataset API."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import lance
import pyarrow as pa

from ..arrays import matching_rows
from ..loopback import BUCKET
from ..query import NOT_NULL, Condition, Options, Query

S3 = {
    "aws_access_key_id": "dummy",
    "aws_secret_access_key": "dummy",
    "aws_region": "us-east-1",
    "allow_http": "true",
    # Each opening makes a client, which would spend 13 ms on certificates that HTTP never uses.
    "disable_system_certificates": "true",
    # Left alone, Lance limits its own rate of requests.
    "lance_aimd_max_retries": "0",
}


def start(threads: int) -> None:
    # Left alone, Lance sets two cores aside for I/O.
    os.environ["LANCE_CPU_THREADS"] = str(threads)


def read(path: str, query: Query, options: Options, keep: bool) -> Iterable[Any]:
    return scan(lance.dataset(path), query, options)


def connect(endpoint: str, path: Path, options: Options) -> Callable[[], lance.LanceDataset]:
    os.environ["LANCE_IO_THREADS"] = "256"  # requests in flight, so that no connection idles
    return partial(
        lance.dataset,
        f"s3://{BUCKET}/{path.name}",
        version=lance.dataset(path).version,  # saves it a listing
        block_size=options.get("max_gap"),
        storage_options=S3 | {"aws_endpoint": endpoint},
    )


def scan(dataset: lance.LanceDataset, query: Query, options: Options) -> Iterable[Any]:
    columns = list(query.columns) or None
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
