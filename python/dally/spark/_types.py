"""Arrow's types as Spark's, which are fewer."""

from __future__ import annotations

import pyarrow as pa
from pyspark.errors import PySparkTypeError
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from dally._native import plain
from dally._types import is_bytes, is_list, is_text, plain_type

_WIDER = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
}
_MOST_DIGITS = 38


def _known_type(kind: pa.DataType) -> pa.DataType:
    """A type that holds the same values, and that Spark can name."""
    kind = plain_type(kind)
    if isinstance(kind, pa.BaseExtensionType):
        return _known_type(kind.storage_type)
    if pa.types.is_struct(kind):
        return pa.struct(map(_known_field, kind))
    if pa.types.is_map(kind):
        return pa.map_(_known_type(kind.key_type), _known_type(kind.item_type))
    if is_list(kind):
        return pa.list_(_known_type(kind.value_type))
    if pa.types.is_decimal(kind) and not 0 <= kind.scale <= kind.precision <= _MOST_DIGITS:
        raise TypeError(f"Spark has no type for {kind}")
    if pa.types.is_time(kind):
        return pa.time64("ns")
    return (
        pa.string() if is_text(kind) else pa.binary() if is_bytes(kind) else _WIDER.get(kind, kind)
    )


def _known_field(field: pa.Field) -> pa.Field:
    return field.with_type(_known_type(field.type)).with_nullable(True)


def spark_schema(schema: pa.Schema) -> StructType:
    fields = []
    for field in schema:
        try:
            fields += from_arrow_schema(pa.schema([_known_field(field)])).fields
        except (PySparkTypeError, TypeError):
            advice = "leave it out with the option `columns`"
            raise TypeError(
                f"Spark cannot read {field.name!r}, of {field.type}; {advice}"
            ) from None
    return StructType(fields)


def arrow_schema(schema: StructType) -> pa.Schema:
    return to_arrow_schema(schema, timezone="UTC")


def conform(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Casts each column to the type at its place. No value is rounded."""
    columns = []
    for column, field in zip(batch.columns, schema, strict=True):
        try:
            columns.append(column if column.type == field.type else plain(column).cast(field.type))
        except pa.ArrowException as error:
            raise ValueError(f"cannot give {field.name!r} as {field.type}: {error}") from None
    return pa.RecordBatch.from_arrays(columns, schema=schema)
