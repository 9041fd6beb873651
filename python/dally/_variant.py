"""Variant columns, to and from Python's values and JSON text.

pyarrow has no class for `arrow.parquet.variant`, so a Variant is a struct whose field has that
name in its metadata. Registering a class here would change how pyarrow reads everybody's files.
"""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from dally import _native
from dally._types import is_bytes, is_text, plain_type

_NAME = "arrow.parquet.variant"
_PARTS = ("metadata", "value")
_STORAGE = pa.struct(pa.field(part, pa.binary(), nullable=False) for part in _PARTS)


def variant_field(name: str) -> pa.Field:
    """A field for a schema, whose column is written as Variants."""
    marks = {"ARROW:extension:name": _NAME, "ARROW:extension:metadata": ""}
    return pa.field(name, _STORAGE, metadata=marks)


def to_variant(values: Iterable[Any], *, json: bool = False) -> pa.StructArray:
    """Python's values as an array of Variants, for a column that `variant=` names.

    A row of `None` is SQL's null, and a `None` within one is JSON's. With `json`, a row that is a
    string is JSON text.
    """
    if isinstance(values, str | bytes | Mapping):
        raise TypeError(f"expected a value for each row, not one {type(values).__name__}")
    if isinstance(values, pa.Array | pa.ChunkedArray):
        values = values.to_pylist(maps_as_pydicts="strict")
    return _native.to_variant(values, json)


def from_variant(column: Any, *, json: bool = False) -> list[Any]:
    """The rows of a Variant column of pyarrow, Polars or pandas, as Python's values or JSON text.

    SQL's null is `None`. So is a row that is JSON's null, unless it is given as text.
    """
    if not isinstance(column, pa.Array | pa.ChunkedArray):
        # A pandas column holds a dict of the two parts for each row.
        is_arrow = hasattr(column, "__arrow_c_stream__")
        column = pa.chunked_array(column) if is_arrow else pa.array(column)
    if pa.types.is_null(column.type):
        return [None] * len(column)
    if not is_encoded(getattr(column.type, "storage_type", column.type)):
        raise TypeError(f"expected a column of Variants, not of {column.type}")
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    return [row for chunk in chunks for row in _native.from_variant(chunk, json)]


def is_encoded(kind: pa.DataType) -> bool:
    """Whether it has the two parts of a Variant that is not shredded."""
    if not pa.types.is_struct(kind) or kind.num_fields != len(_PARTS):
        return False
    return sorted(kind.names) == list(_PARTS) and all(is_bytes(part.type) for part in kind)


def is_variant(field: pa.Field) -> bool:
    is_named = (field.metadata or {}).get(b"ARROW:extension:name") == _NAME.encode()
    return is_named and is_encoded(field.type)


def with_variants(schema: pa.Schema, names: Collection[str]) -> pa.Schema:
    """With the columns of these names as Variants."""
    for name in names:
        places = schema.get_all_field_indices(name)
        if not places:
            raise ValueError(f"variant names the column {name!r}, which is not there")
        for place in places:
            if not is_variant(old := schema.field(place)):
                schema = schema.set(place, variant_field(name).with_nullable(old.nullable))
    return schema


def encoded(array: pa.Array, name: str) -> pa.Array:
    """Any column as Variants. Text is JSON."""
    kind = plain_type(getattr(array.type, "storage_type", array.type))
    if is_encoded(kind):
        return array
    with _reported(name):
        if is_text(kind):
            return _native.parse_variants(_native.plain(array).cast(pa.large_string()))
        if pa.types.is_struct(kind) and {"metadata", "typed_value"} <= set(kind.names):
            raise ValueError("it is shredded; import its Parquet file with the command")
        return to_variant(array)


def encoded_objects(values: list[Any], name: str) -> pa.Array:
    """As `encoded`, for a pandas column. `to_pandas` gives each Variant as a dict of its parts."""
    if all(value is None or _has_parts(value) for value in values):
        return pa.array(values, _STORAGE)
    with _reported(name):
        return to_variant(values, json=True)


@contextlib.contextmanager
def _reported(name: str) -> Iterator[None]:
    try:
        yield
    # pyarrow raises a `KeyError` for a map that has a key twice.
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"cannot write column {name!r} as a Variant: {error}") from None


def _has_parts(value: object) -> bool:
    if not isinstance(value, dict) or value.keys() != set(_PARTS):
        return False
    return all(isinstance(part, bytes) for part in value.values())
