"""Checks a stream's counts, weight, bounds and zones against its values."""

import math
import struct
from types import SimpleNamespace as Record
from typing import Any

from checksums import crc
from cursor import Cursor, Region, same
from schema import FLOATS, TEXTS, Type
from shapes import Shape, Some, type_shape

UNORDERED = ["day_time_interval", "month_day_nano_interval", "dictionary"]


def weight(shape: Shape, values: list) -> int:
    count = len(values)
    match shape.kind:
        case "Bool":
            return (count + 7) // 8
        case "Fixed":
            return count * shape.width
        case "Bytes":
            return 4 * count + sum(map(len, values))
        case "List":
            items = [item for value in values for item in value]
            return 4 * count + max(weight(shape.parts[0], items), len(items))
        case "Struct":
            return sum(map(weight, shape.parts, map(list, zip(*values))))
        case "Optional":
            present = [value.value for value in values if value]
            bitmap = (count + 7) // 8 if len(present) < count else 0
            return weight(shape.parts[0], present) + bitmap
    return 0


def not_null(values: list) -> list:
    while any(value is None or isinstance(value, Some) for value in values):
        values = [value.value for value in values if value]
    return values


def to_float(value: bytes) -> float:
    return struct.unpack({2: "<e", 4: "<f", 8: "<d"}[len(value)], value)[0]


def value_type(type_: Type) -> Type:
    is_runs = type_.name == "run_end_encoded"
    return value_type(type_.fields[1].type) if is_runs else type_


def has_order(type_: Type) -> bool:
    leaf = type_shape(type_).kind in ("Bool", "Fixed", "Bytes")
    return leaf and type_.name not in UNORDERED


def rank(type_: Type, value: bytes) -> Any:
    if type_.name in FLOATS:
        number = to_float(value)
        return (1, 0) if math.isnan(number) else (0, number)
    if type_.name in [*TEXTS, "fixed_size_binary"]:
        return value
    return int.from_bytes(value, "little", signed=not type_.name.startswith("uint"))


def float_bound(value: bytes) -> bytes:
    number = to_float(value)
    if math.isnan(number):
        return b"\xff" * (len(value) - 1) + b"\x7f"
    return value if number else bytes(len(value))


def bounds(type_: Type, values: list, seen: set[str]) -> list[bytes]:
    """The least and the greatest of values that are not null, if there are such."""
    if not values or not has_order(type_):
        return []
    if type_.name == "bool":
        values = [bytes([value]) for value in values]
    ends = [pick(values, key=lambda value: rank(type_, value)) for pick in (min, max)]
    if type_.name in FLOATS:
        return [float_bound(end) for end in ends]
    if len(ends[1]) > 48:
        seen.add("cut bounds")
    return [end[:48] for end in ends]


def check_counts(entry: Record, type_: Type, values: list) -> None:
    """Checks a `Stream`'s counts."""
    valid, type_ = not_null(values), value_type(type_)
    nans = sum(math.isnan(to_float(v)) for v in valid) if type_.name in FLOATS else 0
    same(entry.present, len(values) - values.count(None), "the count of present rows")
    same(entry.nulls, len(values) - len(valid), "the count of nulls")
    same(entry.nans, nans, "the count of NaNs")


def stored_bounds(entry: Record, page: bytes) -> list[bytes]:
    """A `Stream`'s least and greatest value, if it has such."""
    if not entry.has_bounds:
        return []
    cursor = Cursor(page[entry.bounds_offset :])
    return [cursor.take(entry.min_length), cursor.take(entry.max_length)]


def check_bounds(
    entry: Record,
    page: Region,
    type_: Type,
    values: list,
    is_dictionary: bool,
    seen: set[str],
) -> None:
    """Checks a `Stream`'s bounds, which are in `page`."""
    valid, type_ = not_null(values), value_type(type_)
    stored = stored_bounds(entry, page.data)
    if stored:
        page.claim(entry.bounds_offset, entry.min_length + entry.max_length)
    if is_dictionary and stored:
        # They may leave out unused values, but must still be those of two of its values.
        valid = [value for value in valid if bounds(type_, [value], seen)[0] in stored]
    same(stored, bounds(type_, valid, seen), f"the bounds of {type_.name}")


def check_zones(
    data: bytes, head_checksum: int, type_: Type, values: list, seen: set[str]
) -> None:
    type_ = value_type(type_)
    seen.add(f"zones of {type_.name}")
    same(Cursor(data[-4:]).u32(), crc(data[:-4]) ^ head_checksum, "the zones' checksum")
    cursor = Cursor(data[:-4])
    size = 2 ** cursor.u8()
    for start in range(0, len(values), size):
        rows = values[start : start + size]
        valid = not_null(rows)
        same(cursor.varint(), len(rows) - len(valid), "a zone's nulls")
        if valid:
            ends = [cursor.sized(), cursor.sized()]
            same(ends, bounds(type_, valid, seen), "a zone's bounds")
        else:
            seen.add("null zone")
    cursor.finish()
