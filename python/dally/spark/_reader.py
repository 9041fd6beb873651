"""Reading, with a task for each split."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import pyarrow as pa
from pyspark.sql import datasource as spark
from pyspark.sql.types import StructType

from dally._native import Expr
from dally._pushdown import Pushdown, Untranslatable
from dally._scan import Scan
from dally.spark._options import ReadOptions
from dally.spark._types import arrow_schema, conform, spark_schema

_OPERATORS = {
    spark.EqualTo: "=",
    spark.EqualNullSafe: "<=>",
    spark.LessThan: "<",
    spark.LessThanOrEqual: "<=",
    spark.GreaterThan: ">",
    spark.GreaterThanOrEqual: ">=",
}


class Reader(spark.DataSourceReader):
    """It goes to every task, so it holds no list of files."""

    def __init__(self, options: ReadOptions, schema: StructType) -> None:
        self._options = options
        self._schema = schema
        self._filters: list[spark.Filter] = []

    def partitions(self) -> Sequence[spark.InputPartition]:
        splits = self._options.scan().splits(self._options.split_bytes)
        return [spark.InputPartition(split) for split in splits]

    def read(self, partition: spark.InputPartition) -> Iterator[pa.RecordBatch]:
        # Spark makes up a partition when the files have no rows.
        if partition.value is None:
            return
        pushdown, schema = Pushdown(partition.value), arrow_schema(self._schema)
        conditions = [_translate(pushdown, set(schema.names), one) for one in self._filters]
        for batch in pushdown.narrowed(schema.names, conditions).batches():
            yield conform(batch, schema)


class PushingReader(Reader):
    """Never the default: Spark 4.3 keeps one reader for each `load`, so the filters of the query
    that it planned last also drop rows from every other use of that DataFrame."""

    def pushFilters(self, filters: list[spark.Filter]) -> Iterable[spark.Filter]:
        scan = self._options.scan()
        pushdown = Pushdown(scan)
        remaining: list[spark.Filter] = []
        translate = partial(_translate, pushdown, self._uncast_columns(scan))
        for one in filters:
            is_pushed = pushdown.condition(translate, one) is not None
            (self._filters if is_pushed else remaining).append(one)
        return remaining

    def _uncast_columns(self, scan: Scan) -> set[str]:
        """Those that a schema of the user's own has not given another type."""
        wanted = {field.name: field.dataType for field in self._schema}
        stored = spark_schema(pa.schema(field for field in scan.schema if field.name in wanted))
        return {field.name for field in stored if field.dataType == wanted[field.name]}


def _translate(pushdown: Pushdown, columns: set[str], filter: spark.Filter) -> Expr:
    """Spark compares as Dally does: NaN is equal to itself and above all numbers, and -0 is 0."""
    if isinstance(filter, spark.Not):
        return ~_translate(pushdown, columns, filter.child)
    path = getattr(filter, "attribute", None)
    if not path or path[0] not in columns:
        raise Untranslatable
    operand, value = pushdown.path(path), getattr(filter, "value", None)
    match filter:
        case spark.IsNull():
            return operand.expr.is_null()
        case spark.IsNotNull():
            return ~operand.expr.is_null()
        case spark.StringStartsWith():
            return operand.like(value, start=True, end=False)
        case spark.StringEndsWith():
            return operand.like(value, start=False, end=True)
        case spark.StringContains():
            return operand.like(value, start=False, end=False)
        case spark.In(value=values) if not any(map(_has_twin, values)):
            return operand.expr.is_in(operand.literals(values))
    if type(filter) not in _OPERATORS:
        raise Untranslatable
    return operand.expr.compare(_OPERATORS[type(filter)], Expr.scalar(operand.literals([value])))


def _has_twin(value: object) -> bool:
    """Whether an equal value has other bits, which Spark's longer lists may tell apart."""
    return isinstance(value, float) and (value == 0 or math.isnan(value))
