"""Vortex, which has no expression for a map key: those filters run here and give row indices."""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from operator import and_, eq, ge, gt, le, lt
from pathlib import Path

import pyarrow as pa
import vortex
import vortex.expr as ve
from vortex.store import HTTPStore

from ..arrays import canonical, literal, matching_rows
from ..loopback import BUCKET
from ..query import PLAIN, Condition, Options, Query

OPERATORS = {"=": eq, "<": lt, "<=": le, ">": gt, ">=": ge}


def start(threads: int) -> None:
    vortex.set_worker_threads(threads)


def read(path: str, query: Query, options: Options, keep: bool) -> Iterable[pa.RecordBatch]:
    mapped = options.get("mapped", False)
    return scan(vortex.open(path, without_segment_cache=True, memory_map=mapped), query, options)


def connect(endpoint: str, path: Path, options: Options) -> Callable[[], vortex.VortexFile]:
    """The segment cache stays on, as it saves requests. Each opening starts with an empty one."""
    store = HTTPStore(f"{endpoint}/{BUCKET}", client_options={"allow_http": True})
    return partial(vortex.open, path.name, store=store)


def scan(file: vortex.VortexFile, query: Query, options: Options) -> Iterable[pa.RecordBatch]:
    expr = indices = None
    if query.rows:
        indices = vortex.array(pa.array(query.rows, pa.uint64()))
    elif condition := query.key_condition():
        maps = file.to_arrow([condition.column])
        indices = vortex.array(pa.array(matching_rows(condition, maps), pa.uint64()))
    elif query.conditions:
        schema = file.dtype.to_arrow_schema()
        expr = reduce(and_, (expression(condition, schema) for condition in query.conditions))
    reader: Iterable[pa.RecordBatch] = file.to_arrow(
        list(query.columns) or None,
        expr=expr,
        indices=indices,
        batch_size=options.get("batch_rows"),
        schema=plain_schema(file) if query.strings == PLAIN else None,
    )
    return reader


def plain_schema(file: vortex.VortexFile) -> pa.Schema:
    """Left alone, Vortex gives views."""
    return pa.schema(canonical(pa.struct(file.dtype.to_arrow_schema())))


def expression(condition: Condition, schema: pa.Schema) -> ve.Expr:
    value = literal(condition.value, schema.field(condition.column).type)
    scalar = vortex.array(pa.array([value])).scalar_at(0)
    return OPERATORS[condition.op](ve.column(condition.column), ve.literal(scalar.dtype, scalar))


def adopt(table: pa.Table) -> pa.Table:
    """Vortex has no durations, so they go as integers."""
    fields = [f.with_type(pa.int64()) if pa.types.is_duration(f.type) else f for f in table.schema]
    return table.cast(pa.schema(fields))


def write(path: str, table: pa.Table, options: Options) -> None:
    if options.get("compact"):
        vortex.io.VortexWriteOptions.compact().write(table.to_reader(), path)
    else:
        vortex.io.write(table.to_reader(), path)
