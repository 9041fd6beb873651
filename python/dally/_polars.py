"""A scan as a Polars I/O source."""

from __future__ import annotations

import os
from collections.abc import Iterator

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from dally._conversion import converted
from dally._engine_types import NoSuchType, readable_schema
from dally._polars_filter import Translator, conjuncts
from dally._pushdown import Pushdown
from dally._scan import Scan


def data_frame(scan: Scan) -> pl.DataFrame:
    schema = _readable_schema(scan.schema)
    return pl.DataFrame(pa.Table.from_batches(converted(scan.batches(), schema), schema))


def lazy_frame(scan: Scan) -> pl.LazyFrame:
    schema = pl.DataFrame(pa.Table.from_batches([], _readable_schema(scan.schema))).schema

    def source(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        pushdown = Pushdown(scan)
        translate = Translator(pushdown, schema).translate
        pushed, remaining = [], []
        for part in [] if predicate is None else conjuncts(predicate):
            # Polars's limit comes before its filter, and Dally's after.
            condition = pushdown.condition(translate, part) if limit is None else None
            if condition is None:
                remaining.append(part)
            else:
                pushed.append(condition)
        needed = columns
        if columns is not None:
            used = [name for part in remaining for name in part.meta.root_names()]
            needed = list(dict.fromkeys([*columns, *used]))
        batches = pushdown.narrowed(needed, pushed, limit).batches()
        for batch in converted(batches, _readable_schema(batches.schema)):
            frame = pl.DataFrame(batch)
            frame = frame.filter(remaining) if remaining else frame
            # By place, since Polars takes some names for patterns.
            yield frame if columns is None or needed == columns else frame[:, : len(columns)]

    is_pure = scan._options["predicate"] is None
    return register_io_source(source, schema=schema, is_pure=is_pure, explain_name="dally")


def _readable_schema(schema: pa.Schema) -> pa.Schema:
    return readable_schema(schema, "Polars", _readable_type)


def _readable_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_run_end_encoded(kind):
        return _readable_type(kind.value_type)
    if pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind):
        return pa.large_list(kind.value_field)
    # Polars would panic.
    has_intervals = os.environ.get("POLARS_IMPORT_INTERVAL_AS_STRUCT") == "1"
    if pa.types.is_union(kind) or (pa.types.is_interval(kind) and not has_intervals):
        raise NoSuchType
    return kind
