"""Compares every engine's answer with a plain evaluation of the query on the Arrow table."""

from collections.abc import Iterator
from functools import reduce
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from . import per_key, store
from .arrays import canonical, holds, keep_keys, literal
from .checksum import Answer, summarize
from .model import Reader, Table
from .programs import DALLY_BUILDS
from .query import Condition, Query
from .worker import Worker


def expected(table: Table, query: Query) -> Answer:
    key = store.digest(store.stamp(store.source(table)), table.rows, query)
    return store.answer(key, lambda: summarize(_evaluate(b, query) for b in store.batches(table)))


def verify(reader: Reader, path: Path, query: Query, threads: int, wanted: Answer) -> None:
    """Runs the query, untimed, unless this engine has answered it from this very file before."""
    options = reader.options_for(query)

    def run() -> Answer:
        store.log(f"checking {query.name}, {reader.label}")
        with Worker(reader.engine, threads) as worker:
            if not worker.read(path, as_asked(reader, query), options, keep=True).rows:
                return summarize([])
            return summarize(_as_maps(worker.held_batches(), reader, query))

    engine = (reader.engine, store.build(reader.engine), threads, options)
    found = store.answer(store.digest(store.stamp(path), engine, query), run)
    if found != wanted:
        raise SystemExit(f"{query.name}: {reader.label} gave {found}, not {wanted}")


def as_asked(reader: Reader, query: Query) -> Query:
    return per_key.translate(query) if reader.file.table.per_key else query


def _as_maps(
    batches: Iterator[pa.RecordBatch], reader: Reader, query: Query
) -> Iterator[pa.RecordBatch]:
    """No peer can choose keys. What it would take to finish their answers is not timed."""
    if reader.engine in DALLY_BUILDS:
        return batches
    finish = per_key.gather if reader.file.table.per_key else _choose_keys
    return (finish(batch, query) for batch in batches)


def _evaluate(batch: pa.RecordBatch, query: Query) -> pa.RecordBatch:
    fields = [field.with_type(canonical(field.type)) for field in batch.schema]
    chosen = batch.cast(pa.schema(fields)).select(list(query.columns) or batch.schema.names)
    if query.conditions:
        tests = (holds(condition, _operand(batch, condition)) for condition in query.conditions)
        chosen = chosen.filter(reduce(pc.and_, tests))
    return _choose_keys(chosen, query)


def _operand(batch: pa.RecordBatch, condition: Condition) -> pa.Array:
    column = batch[condition.column]
    if condition.key is None:
        return column
    return pc.map_lookup(column, literal(condition.key, column.type.key_type), "first")


def _choose_keys(batch: pa.RecordBatch, query: Query) -> pa.RecordBatch:
    for name, keys in query.keys.items():
        index = batch.schema.get_field_index(name)
        batch = batch.set_column(index, name, keep_keys(batch[name], keys))
    return batch
