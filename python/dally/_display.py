"""Tables for a notebook. All text is escaped here."""

from __future__ import annotations

import html
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from dally._variant import from_variant, is_variant

_CELL_WIDTH = 60


def python_value(scalar: pa.Scalar) -> Any:
    """As Python's value, unless Python has none that is exactly this."""
    try:
        value = scalar.as_py()
        is_exact = not pa.types.is_temporal(scalar.type) or pa.scalar(value, scalar.type) == scalar
    except (ArithmeticError, KeyError, ValueError):
        return scalar
    return value if is_exact else scalar


def shortened(value: object) -> str:
    text = _text(value)
    return text if len(text) <= _CELL_WIDTH else text[: _CELL_WIDTH - 1] + "…"


def _text(value: object) -> str:
    """Of a nested value, only as much as a cell can show."""
    if isinstance(value, pa.MapScalar) and value.is_valid:
        entries = value.values[: _CELL_WIDTH // 4]
        pairs = zip(entries.field(0), entries.field(1), strict=True)
        return "{" + ", ".join(f"{_text(key)}: {_text(item)}" for key, item in pairs) + "}"
    if isinstance(value, pa.ListScalar) and value.is_valid:
        return "[" + ", ".join(map(_text, value.values[: _CELL_WIDTH // 2])) + "]"
    if isinstance(value, pa.StructScalar) and value.is_valid:
        fields = itertools.islice(enumerate(value.type), _CELL_WIDTH // 4)
        return "{" + ", ".join(f"{field.name}: {_text(value[at])}" for at, field in fields) + "}"
    if isinstance(value, pa.Scalar):
        value = python_value(value)
    if isinstance(value, pa.Scalar):
        # Such as a date past the year 9999, which is shown as the number that stores it.
        return str(getattr(value, "value", "?") if pa.types.is_temporal(value.type) else "?")
    return "null" if value is None else str(value)


def type_name(field: pa.Field) -> str:
    return "variant" if is_variant(field) else str(field.type)


def rows_of(table: pa.Table) -> list[Sequence[object]]:
    pairs = zip(table.schema, table.columns, strict=True)
    columns = [from_variant(own, json=True) if is_variant(field) else own for field, own in pairs]
    return list(zip(*columns, strict=True))


def html_table(
    heads: Iterable[Iterable[object]], rows: Iterable[Iterable[object]], note: str
) -> str:
    def lines(tag: str, rows: Iterable[Iterable[object]]) -> str:
        cells = ([f"<{tag}>{html.escape(shortened(cell))}</{tag}>" for cell in row] for row in rows)
        return "".join(f"<tr>{''.join(row)}</tr>" for row in cells)

    table = f"<thead>{lines('th', heads)}</thead><tbody>{lines('td', rows)}</tbody>"
    # The classes keep a notebook from typesetting what stands between two dollar signs.
    classes = "tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}"><table>{table}</table><p>{html.escape(note)}</p></div>'
