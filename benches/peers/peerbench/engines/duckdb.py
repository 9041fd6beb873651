"""DuckDB on Parquet. It only reads here."""

from collections.abc import Iterable

import duckdb
import pyarrow as pa

from ..query import Options, Query


def start(threads: int) -> None:
    duckdb.execute(f"SET threads = {threads}")
    duckdb.execute("SET enable_external_file_cache = false")
    duckdb.execute("SET enable_progress_bar = false")


def read(path: str, query: Query, options: Options, keep: bool) -> Iterable[pa.RecordBatch]:
    relation = duckdb.read_parquet(path)
    if query.conditions:
        relation = relation.filter(query.where())
    batches: Iterable[pa.RecordBatch] = relation.select(*query.columns or "*").to_arrow_reader()
    return batches
