"""A scan as a Polars I/O source."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from dally._polars_filter import Translator, conjuncts
from dally._pushdown import Pushdown
from dally._scan import Scan


def lazy_frame(scan: Scan) -> pl.LazyFrame:
    schema = pl.DataFrame(pa.Table.from_batches([], scan.schema)).schema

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
        for batch in pushdown.narrowed(needed, pushed, limit).batches():
            frame = pl.DataFrame(batch)
            frame = frame.filter(remaining) if remaining else frame
            # By place, since Polars takes some names for patterns.
            yield frame if columns is None or needed == columns else frame[:, : len(columns)]

    is_pure = scan._options["predicate"] is None
    return register_io_source(source, schema=schema, is_pure=is_pure, explain_name="dally")
