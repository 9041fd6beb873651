"""Keeping the `pandas` entry of a schema's metadata true.

It describes the frame that was written, and `to_pandas` trusts it. A projection, a union or a
writer's schema can change a column's type, a folder can add a column, and rows can move. Then
`to_pandas` would fail, or give rows the labels of others.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from dally._types import is_extension, is_text, plain_type

KEY = "pandas"


def corrected(schema: pa.Schema, *, rows_have_moved: bool = False) -> str | None:
    """The entry as it should be, or None if it needs no change."""
    try:
        described = json.loads(schema.metadata[KEY.encode()])
        correct = _correct(described, schema, rows_have_moved)
    except (AttributeError, KeyError, TypeError, ValueError):
        # There is none, or pandas did not write it.
        return None
    return None if correct == described else json.dumps(correct)


def labels_other_rows(schema: pa.Schema, count: Callable[[], int]) -> bool:
    """Whether its range is not as long as its file, as when that was joined from several.

    pyarrow would use the range for any part of the file that happens to have its length.
    """
    try:
        indexes = filter(_is_labels, json.loads(schema.metadata[KEY.encode()])["index_columns"])
        lengths = [len(range(one["start"], one["stop"], one["step"])) for one in indexes]
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
        return False
    return any(length != count() for length in lengths)


def with_corrected(schema: pa.Schema, *, rows_have_moved: bool = False) -> pa.Schema:
    entry = corrected(schema, rows_have_moved=rows_have_moved)
    return (
        schema if entry is None else schema.with_metadata({**schema.metadata, KEY.encode(): entry})
    )


def carried_over(source: pa.Schema | None, target: pa.Schema) -> pa.Schema:
    """`target`, with the entry of `source` unless it has its own."""
    entry = None if source is None else (source.metadata or {}).get(KEY.encode())
    if entry is None:
        return target
    return with_corrected(target.with_metadata({KEY.encode(): entry, **(target.metadata or {})}))


def _correct(described: dict[str, Any], schema: pa.Schema, rows_have_moved: bool) -> dict[str, Any]:
    fields = {field.name: field for field in schema}
    columns = [_column(one, fields.get(_name(one))) for one in described["columns"]]
    correct = {**described, "columns": columns}
    if rows_have_moved:
        correct["index_columns"] = [
            one for one in described["index_columns"] if not _is_labels(one)
        ]
    # pyarrow would parse the name of an added column as the others' numbers or tuples.
    levels = [level["pandas_type"] for level in described.get("column_indexes", [])]
    if levels not in ([], ["unicode"]) and fields.keys() - map(_name, columns):
        correct["column_indexes"] = []
    return correct


def _name(column: dict[str, Any]) -> Any:
    return column.get("field_name", column["name"])


def _is_labels(index: str | dict[str, Any]) -> bool:
    """Whether it is a range that says more than where a row is."""
    return isinstance(index, dict) and (index["name"], index["start"], index["step"]) != (
        None,
        0,
        1,
    )


def _column(column: dict[str, Any], field: pa.Field | None) -> dict[str, Any]:
    return {**column, "numpy_type": _dtype(column["numpy_type"], field)}


def _dtype(dtype: str, field: pa.Field | None) -> str:
    """With `object`, pyarrow goes by the Arrow type."""
    # pandas cannot parse its own names for these, even if the column is not read.
    if re.search(r"(>|\)|\[\d+\])\[pyarrow\]$", dtype):
        return "object"
    if field is None:
        return dtype
    kind = plain_type(field.type)
    if re.fullmatch(r"U?Int\d+", dtype) and pa.types.is_integer(kind):
        return str(kind).replace("u", "U").replace("i", "I")
    if dtype in ("str", "string", "string[python]", "string[pyarrow]", "large_string[pyarrow]"):
        fits = is_text(kind)
    elif dtype.endswith("[pyarrow]"):
        fits = dtype == f"{kind}[pyarrow]"
    elif dtype.startswith(("interval[", "period[")):
        fits = is_extension(field)
    elif re.fullmatch(r"(U?Int|Float)\d+|boolean", dtype):
        fits = kind == pa.type_for_alias(dtype.lower())
    else:
        fits = True
    return dtype if fits or pa.types.is_null(kind) else "object"
