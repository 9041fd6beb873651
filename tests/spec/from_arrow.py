"""Puts an Arrow IPC stream in the form that the reader gives."""

from pathlib import Path

import pyarrow as pa
from schema import LISTS, NAMES, Field, Schema, Type


def to_field(field: pa.Field) -> Field:
    ordered = pa.types.is_dictionary(field.type) and field.type.ordered
    metadata = field.metadata or {}
    return Field(field.name, to_type(field.type), field.nullable, ordered, metadata)


def to_type(type_: pa.DataType) -> Type:
    fields = [to_field(type_.field(n)) for n in range(type_.num_fields)]
    if str(type_) in NAMES:
        return Type(str(type_))
    if pa.types.is_timestamp(type_):
        return Type("timestamp", (type_.unit, type_.tz))
    if pa.types.is_decimal(type_):
        return Type("decimal", (type_.byte_width, type_.precision, type_.scale))
    if pa.types.is_fixed_size_binary(type_):
        return Type("fixed_size_binary", (type_.byte_width,))
    if pa.types.is_fixed_size_list(type_):
        return Type("fixed_size_list", (type_.list_size,), fields)
    if pa.types.is_map(type_):
        return Type("map", (type_.keys_sorted,), fields)
    if pa.types.is_union(type_):
        return Type("union", (type_.mode == "dense", type_.type_codes), fields)
    if pa.types.is_dictionary(type_):
        parameters = (to_type(type_.index_type), to_type(type_.value_type))
        return Type("dictionary", parameters)
    return Type(str(type_).partition("<")[0], (), fields)


def to_values(array: pa.Array) -> list:
    type_ = to_type(array.type)
    if type_.name == "union":
        arms = [to_values(array.field(n)) for n in range(array.type.num_fields)]
        by_id = dict(zip(array.type.type_codes, arms))
        places = array.offsets.to_pylist() if type_.parameters[0] else range(len(array))
        ids = array.type_codes.to_pylist()
        return [{arm: by_id[arm][place]} for arm, place in zip(ids, places)]
    if type_.name == "dictionary":
        values = to_values(array.dictionary)
        return [None if n is None else values[n] for n in array.indices.to_pylist()]
    if type_.name == "run_end_encoded":
        values = []
        for end, value in zip(array.run_ends.to_pylist(), to_values(array.values)):
            values += [value] * (end - len(values))
        return values[array.offset :][: len(array)]
    if type_.name == "struct":
        members = [to_values(array.field(n)) for n in range(array.type.num_fields)]
        rows = zip(array.is_valid().to_pylist(), *members)
        return [tuple(row) if valid else None for valid, *row in rows]
    if type_.name in [*LISTS, "map"]:
        return [to_values(row.values) if row.is_valid else None for row in array]
    if type_.width():
        array = array.view(pa.binary(array.type.byte_width))
    return [v.encode() if isinstance(v, str) else v for v in array.to_pylist()]


def column_values(batch: pa.RecordBatch, number: int) -> list:
    type_ = batch.schema.field(number).type
    if str(type_) not in ("month_interval", "day_time_interval"):
        return to_values(batch.column(number))
    # pyarrow has no arrays of these types, but can view a struct that holds one.
    raw = pa.struct([("raw", pa.binary(type_.byte_width))])
    return to_values(batch.select([number]).to_struct_array().view(raw).field(0))


def read_arrow(path: Path) -> tuple[Schema, list[list]]:
    stream = pa.ipc.open_stream(path.read_bytes())
    schema = Schema(list(map(to_field, stream.schema)), stream.schema.metadata or {})
    columns: list[list] = [[] for _ in schema.fields]
    for batch in stream:
        for number, column in enumerate(columns):
            column += column_values(batch, number)
    return schema, columns
