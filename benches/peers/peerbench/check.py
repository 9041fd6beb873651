"""Compares every engine's answer with a plain evaluation of the query on the Arrow table."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from . import per_key, store
from .arrays import (
    holds,
    keep_keys,
    literal,
    sort_keys,
    sort_rows,
    string_types,
    with_canonical_types,
)
from .checksum import Answer, summarize
from .model import Order, Reader, Table
from .programs import DALLY_BUILDS
from .query import Condition, Query
from .worker import Worker


def expected(table: Table, query: Query, order: Order) -> Answer:
    question = replace(query, name="", strings=None)  # neither changes the answer
    key = store.digest(store.stamp(store.source(table)), table.rows, question, order)
    return store.answer(key, lambda: summarize(_ordered(_evaluate(table, query), order)))


def verify(reader: Reader, path: Path, table: Table, query: Query, threads: int) -> None:
    """Runs the query, untimed, unless this engine has answered it from this very file before."""
    options, order = reader.options_for(query), reader.file.order

    def run() -> Answer:
        store.log(f"checking {query.name}, {reader.label}")
        with Worker(reader.engine, threads) as worker:
            worker.attach(path)
            if not worker.read(path, as_asked(reader, query), options, keep=True).rows:
                return summarize([])
            finished = (_finish(batch, reader, query) for batch in worker.held_batches())
            return summarize(_ordered(finished, order))

    engine = (reader.engine, store.build(reader.engine), threads, options)
    found = store.answer(store.digest(store.stamp(path), engine, query, order), run)
    if found != (wanted := expected(table, query, order)):
        raise SystemExit(f"{query.name}: {reader.label} gave {found}, not {wanted}")


def as_asked(reader: Reader, query: Query) -> Query:
    return per_key.translate(query) if reader.file.table.per_key else query


def _finish(batch: pa.RecordBatch, reader: Reader, query: Query) -> pa.RecordBatch:
    """For chosen keys, a peer may give whole maps or a column each. The rest is not timed."""
    if query.strings and (found := string_types(pa.struct(batch.schema))) != {query.strings}:
        raise SystemExit(f"{query.name}: {reader.label} gave strings as {found}")
    batch = with_canonical_types(batch)
    if reader.engine in DALLY_BUILDS:
        return batch
    has_maps = all(name in batch.schema.names for name in query.keys)
    return _choose_keys(batch, query) if has_maps else per_key.gather(batch, query)


def _ordered(batches: Iterable[pa.RecordBatch], order: Order) -> Iterable[pa.RecordBatch]:
    """Sorts whatever may come in any order."""
    if not order.of_keys:
        batches = map(_with_sorted_keys, batches)
    if order.of_rows:
        return batches
    filled = [batch for batch in batches if batch.num_rows]
    return sort_rows(pa.Table.from_batches(filled)) if filled else []


def _with_sorted_keys(batch: pa.RecordBatch) -> pa.RecordBatch:
    columns = [sort_keys(c) if pa.types.is_map(c.type) else c for c in batch.columns]
    return pa.record_batch(columns, batch.schema.names)


def _evaluate(table: Table, query: Query) -> Iterator[pa.RecordBatch]:
    first_row = 0
    for batch in store.batches(table):
        chosen = with_canonical_types(batch.select(list(query.columns) or batch.schema.names))
        if query.rows:
            here = [row - first_row for row in query.rows if 0 <= row - first_row < len(batch)]
            chosen = chosen.take(pa.array(here, pa.int64()))
        elif query.conditions:
            tests = (holds(condition, _operand(batch, condition)) for condition in query.conditions)
            chosen = chosen.filter(reduce(pc.and_, tests))
        first_row += len(batch)
        yield _choose_keys(chosen, query)


def _operand(batch: pa.RecordBatch, condition: Condition) -> pa.Array:
    column = batch[condition.column]
    return column if condition.key is None else _lookup(column, condition.key)


def _lookup(maps: pa.Array, key: int | str) -> pa.Array:
    return pc.map_lookup(maps, literal(str(key), maps.type.key_type), "first")


def _choose_keys(batch: pa.RecordBatch, query: Query) -> pa.RecordBatch:
    for name, keys in query.keys.items():
        if query.keys_as_struct:
            values = [_lookup(batch[name], key) for key in keys]
            chosen = pa.StructArray.from_arrays(values, list(map(str, keys)))
        else:
            chosen = keep_keys(batch[name], keys)
        batch = batch.set_column(batch.schema.get_field_index(name), name, chosen)
    return batch
