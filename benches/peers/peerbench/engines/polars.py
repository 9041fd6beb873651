"""Polars on Parquet. Its frames count as Arrow: converting them is not timed."""

import os
from collections.abc import Iterable
from datetime import date
from operator import eq, ge, gt, le, lt
from typing import Any

import polars as pl
import pyarrow as pa

from ..per_key import column_name
from ..query import NOT_NULL, Condition, Options, Query

OPERATORS = {"=": eq, "<": lt, "<=": le, ">": gt, ">=": ge}


def start(threads: int) -> None:
    os.environ["POLARS_MAX_THREADS"] = str(threads)


def read(path: str, query: Query, options: Options, keep: bool) -> Iterable[pl.DataFrame]:
    frame = pl.scan_parquet(path)
    if len(query.rows) == 1:
        frame = frame.slice(query.rows[0], 1)
    elif query.rows:
        frame = frame.with_row_index("row").filter(pl.col("row").is_in(query.rows)).drop("row")
    for condition in query.conditions:
        frame = frame.filter(expression(condition, frame.collect_schema()[condition.column]))
    if query.columns:
        frame = frame.select(outputs(query))
    if options.get("batches") and not keep:
        return frame.collect_batches(engine="streaming")
    return [frame.collect(engine="streaming")]


def outputs(query: Query) -> Iterable[pl.Expr]:
    for name in query.columns:
        if name in query.keys and query.keys_as_struct:
            for key in query.keys[name]:
                yield pl.col(name).map.get(pl.lit(key)).alias(column_name(name, key))
        else:
            yield pl.col(name)


def expression(condition: Condition, data_type: pl.DataType) -> pl.Expr:
    operand = pl.col(condition.column)
    value: Any = condition.value
    if condition.value_type == "date":
        value = date.fromisoformat(value)
    elif condition.key is None:
        value = pl.Series([value]).cast(data_type).item()
    else:
        key = condition.key if condition.key_type == "string" else int(condition.key)
        if condition.op == NOT_NULL:
            return operand.map.contains_key(pl.lit(key))
        operand = operand.map.get(pl.lit(key))
        value = value if condition.value_type == "string" else float(value)
    test: pl.Expr = OPERATORS[condition.op](operand, pl.lit(value))
    return test


def adopt(table: pa.Table) -> pl.DataFrame:
    return pl.DataFrame(table)


def write(path: str, table: pl.DataFrame, options: Options) -> None:
    table.write_parquet(path, **options)
