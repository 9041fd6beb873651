"""Giving an engine only the Arrow types that it reads rightly."""

from __future__ import annotations

from collections.abc import Callable

import pyarrow as pa

from dally._types import retyped

_MOST_DIGITS = 38


class NoSuchType(Exception):
    """The engine has no type that holds these values."""


def readable_schema(
    schema: pa.Schema, engine: str, readable: Callable[[pa.DataType], pa.DataType]
) -> pa.Schema:
    """`readable` is asked about each type, at any depth."""

    def change(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_decimal256(kind):
            if kind.precision > _MOST_DIGITS:
                raise NoSuchType
            return pa.decimal128(kind.precision, kind.scale)
        return readable(kind)

    # Where keys are columns, thousands of them in a row have one type.
    fields, kept = [], None
    for field in schema:
        try:
            if kept is None or field.type != kept:
                new = retyped(field, change)
                field, kept = new, field.type if new is field else None
            fields.append(field)
        except NoSuchType:
            advice = "leave it out with `columns`"
            raise TypeError(
                f"{engine} cannot read {field.name!r}, of {field.type}; {advice}"
            ) from None
    return pa.schema(fields, schema.metadata)
