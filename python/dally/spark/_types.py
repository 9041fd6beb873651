"""Arrow's types as Spark's, which are fewer."""

from __future__ import annotations

import pyarrow as pa
from pyspark.errors import PySparkTypeError
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema, to_arrow_type
from pyspark.sql.types import StructType, VariantType

from dally._native import plain
from dally._types import is_bytes, is_list, is_text, plain_type, with_item
from dally._variant import is_variant, variant_field

_WIDER = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
}
_MOST_DIGITS = 38
# Spark has no extension type for it, but a mark on one of the two parts.
_VARIANT = to_arrow_type(VariantType())


def _known_type(kind: pa.DataType) -> pa.DataType:
    """A type that holds the same values, and that Spark can name."""
    kind = plain_type(kind)
    if isinstance(kind, pa.BaseExtensionType):
        return _known_type(kind.storage_type)
    if pa.types.is_struct(kind):
        return pa.struct(map(_known_field, kind))
    if pa.types.is_map(kind):
        return pa.map_(_known_type(kind.key_type), _known_field(kind.item_field).type)
    if is_list(kind):
        return pa.list_(_known_field(kind.value_field).type)
    if pa.types.is_decimal(kind) and not 0 <= kind.scale <= kind.precision <= _MOST_DIGITS:
        raise TypeError(f"Spark has no type for {kind}")
    if pa.types.is_time(kind):
        return pa.time64("ns")
    return (
        pa.string() if is_text(kind) else pa.binary() if is_bytes(kind) else _WIDER.get(kind, kind)
    )


def _known_field(field: pa.Field) -> pa.Field:
    return field.with_type(
        _VARIANT if is_variant(field) else _known_type(field.type)
    ).with_nullable(True)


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


def stored_schema(schema: StructType) -> pa.Schema:
    """As `arrow_schema`, with Spark's Variants as Arrow's."""
    return pa.schema(map(_stored_field, arrow_schema(schema)))


def _stored_field(field: pa.Field) -> pa.Field:
    kind = field.type
    if kind.equals(_VARIANT, check_metadata=True):
        # Spark's order of the parts stays, so that its batches need no converting.
        parts = pa.struct(part.remove_metadata() for part in kind)
        return variant_field(field.name).with_type(parts).with_nullable(field.nullable)
    if pa.types.is_struct(kind):
        kind = pa.struct(map(_stored_field, kind))
    elif pa.types.is_map(kind):
        kind = pa.map_(kind.key_field, _stored_field(kind.item_field))
    elif is_list(kind):
        kind = with_item(kind, _stored_field(kind.value_field))
    return field.with_type(kind)


def conform(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Casts each column to the type at its place. No value is rounded."""
    columns = []
    for column, field in zip(batch.columns, schema, strict=True):
        try:
            columns.append(column if column.type == field.type else plain(column).cast(field.type))
        except pa.ArrowException as error:
            raise ValueError(f"cannot give {field.name!r} as {field.type}: {error}") from None
    return pa.RecordBatch.from_arrays(columns, schema=schema)
