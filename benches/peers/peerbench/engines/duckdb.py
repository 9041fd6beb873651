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
    where = f" WHERE {query.where()}" if query.conditions else ""
    select = f"SELECT {', '.join(query.columns) or '*'} FROM read_parquet(?){where}"
    batches: Iterable[pa.RecordBatch] | None = duckdb.execute(select, [path]).to_arrow_reader()
    assert batches is not None
    return batches
