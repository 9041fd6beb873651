"""What the translators of other engines' filters share.

An engine's filter speaks of the columns that a scan gives, and Dally's of those that are stored.
They differ where the scan chooses, renames or casts values, and where it adds columns.
"""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeVar

import pyarrow as pa

from dally import _native
from dally._native import Expr
from dally._scan import Scan
from dally._types import is_bytes, is_extension, is_text, plain_type

Filter = TypeVar("Filter")


class Untranslatable(Exception):
    """Dally might not give the engine's answer, so the engine must run this filter itself."""


def _child(parent: pa.StructType, name: str) -> pa.Field:
    # The index of a missing or repeated name is -1.
    place = parent.get_field_index(name)
    if place < 0:
        raise Untranslatable
    return parent.field(place)


@dataclass(frozen=True)
class Operand:
    """A column, or a field or key within one."""

    expr: Expr
    stored: pa.DataType
    # The part that is read, with chosen keys as a struct.
    read: pa.DataType

    @classmethod
    def of(cls, expr: Expr, stored: pa.Field, read: pa.Field) -> Operand:
        # Engines give extension types meanings of their own, and disagree on a union's nulls.
        if is_extension(stored) or pa.types.is_union(plain_type(stored.type)):
            raise Untranslatable
        return cls(expr, plain_type(stored.type), plain_type(read.type))

    def field(self, name: str) -> Operand:
        """A field of a struct, which may stand for a chosen key."""
        if not pa.types.is_struct(self.read):
            raise Untranslatable
        read = _child(self.read, name)
        if pa.types.is_struct(self.stored):
            return Operand.of(self.expr.field(name), _child(self.stored, name), read)
        return self.key(int(name) if pa.types.is_integer(self.stored.key_type) else name)

    def key(self, key: object) -> Operand:
        value = self.expr.key(self._readable(key))
        is_chosen = pa.types.is_struct(self.read)
        read = _child(self.read, str(key)) if is_chosen else self.read.item_field
        return Operand.of(value, self.stored.item_field, read)

    def contains_key(self, key: object) -> Expr:
        return self.expr.map_contains(self._readable(key))

    def _readable(self, key: object) -> int | str:
        if not pa.types.is_map(self.stored):
            raise Untranslatable
        # The engine does not see a key that was not chosen, although the file may have it.
        if pa.types.is_struct(self.read):
            _child(self.read, str(key))
        if type(key) is int and pa.types.is_integer(self.stored.key_type):
            return key
        if isinstance(key, str) and is_text(self.stored.key_type):
            return key
        raise Untranslatable

    def like(self, text: object, *, start: bool, end: bool) -> Expr:
        """Whether it contains `text`, at its start or end if so asked."""
        if not isinstance(text, str) or not is_text(self.stored):
            raise Untranslatable
        escaped = re.sub(r"([\\%_])", r"\\\1", text)
        return self.expr.like(("" if start else "%") + escaped + ("" if end else "%"))

    def literals(self, values: Sequence[Any]) -> pa.Array:
        """Python's values, provided that they are of this operand's kind and lose nothing of it."""
        if not values or not all(_is_exact(value, self.stored) for value in values):
            raise Untranslatable
        if pa.types.is_integer(self.stored) or pa.types.is_decimal(self.stored):
            return pa.array(map(Decimal, values))
        return pa.array(values)


def _is_exact(value: object, kind: pa.DataType) -> bool:
    match value:
        case bool():
            return bool(pa.types.is_boolean(kind))
        case int() | Decimal():
            return bool(pa.types.is_integer(kind) or pa.types.is_decimal(kind))
        case float():
            return bool(pa.types.is_floating(kind))
        case str():
            return is_text(kind)
        case bytes() | bytearray():
            return is_bytes(kind)
        # The extremes may stand for infinities, and engines round nanoseconds and a date64's time.
        case datetime.datetime(year=year, tzinfo=zone) if pa.types.is_timestamp(kind):
            return 1 < year < 9999 and kind.unit != "ns" and (zone is None) == (kind.tz is None)
        case datetime.date(year=year):
            return type(value) is datetime.date and 1 < year < 9999 and kind == pa.date32()
        case datetime.time(tzinfo=None) if pa.types.is_time(kind):
            return bool(kind.unit != "ns")
    return False


class Pushdown:
    """Narrows a scan to what an engine asks of it."""

    def __init__(self, scan: Scan) -> None:
        self._scan = scan._bound
        self._limit: int | None = scan._options["limit"]

    def column(self, name: str) -> Operand:
        found = self._scan.operand(name)
        if found is None:
            raise Untranslatable
        expr, (stored, read) = found
        return Operand.of(expr, stored, read)

    def path(self, names: Sequence[str]) -> Operand:
        operand = self.column(names[0])
        for name in names[1:]:
            operand = operand.field(name)
        return operand

    def condition(self, translate: Callable[[Filter], Expr], filter: Filter) -> Expr | None:
        """The translation, or None if the engine must run the filter itself."""
        # The engine's filters come after the scan's limit, and Dally's before.
        if self._limit is not None:
            return None
        try:
            condition = translate(filter)
        except (Untranslatable, RecursionError):
            return None
        return condition if self._scan.accepts(condition) else None

    def narrowed(
        self, columns: list[str] | None, conditions: Iterable[Expr], limit: int | None = None
    ) -> _native.Scan:
        scan = self._scan if columns is None else self._scan.select(columns)
        for condition in conditions:
            scan = scan.filter(condition)
        if limit is not None and (self._limit is None or limit < self._limit):
            scan = scan.limit(limit)
        return scan
