"""The Parquet encoding of a Variant, in which Arrow and the entries of arrays hold values.

A document is a dict by the bytes of its names, a list, or a scalar. A scalar is the type
and the value of its entry, so integers and decimals of every width are alike.
"""

from typing import Any

from cursor import Cursor, require

NULL, BOOLEAN, INTEGER, DECIMAL, FLOAT, DOUBLE, STRING, BINARY = range(1, 9)

# By Parquet's number of a primitive type: its width, or its entry's type and width.
INTEGERS = {3: 1, 4: 2, 5: 4, 6: 8}
DECIMALS = {8: 4, 9: 8, 10: 16}
AS_THEY_ARE = {
    7: (DOUBLE, 8),
    14: (FLOAT, 4),
    20: (9, 16),
    11: (10, 4),
    17: (11, 8),
    12: (12, 8),
    13: (13, 8),
    18: (14, 8),
    19: (15, 8),
}


def numbers(cursor: Cursor, count: int, width: int) -> list[int]:
    return [int.from_bytes(cursor.take(width), "little") for _ in range(count)]


def widen(data: bytes, width: int) -> bytes:
    number = int.from_bytes(data, "little", signed=True)
    return number.to_bytes(width, "little", signed=True)


def read_names(cursor: Cursor) -> list[bytes]:
    header = cursor.u8()
    require(header & 15 == 1, "a Variant's version is unknown")
    width = (header >> 6) + 1
    (count,) = numbers(cursor, 1, width)
    offsets = numbers(cursor, count + 1, width)
    text = cursor.take(offsets[-1])
    return [text[offsets[n] : offsets[n + 1]] for n in range(count)]


def read_primitive(cursor: Cursor, kind: int) -> tuple[int, bytes]:
    if kind < 3:
        return [(NULL, b""), (BOOLEAN, b"\1"), (BOOLEAN, b"\0")][kind]
    if kind in INTEGERS:
        return INTEGER, widen(cursor.take(INTEGERS[kind]), 8)
    if kind in DECIMALS:
        scale = cursor.take(1)
        return DECIMAL, widen(cursor.take(DECIMALS[kind]), 16) + scale
    if kind in (15, 16):
        return BINARY if kind == 15 else STRING, cursor.take(cursor.u32())
    require(kind in AS_THEY_ARE, "a Variant's type is unknown")
    type_, width = AS_THEY_ARE[kind]
    return type_, cursor.take(width)


def read_value(cursor: Cursor, names: list[bytes]) -> Any:
    header, basic = divmod(cursor.u8(), 4)
    if basic == 0:
        return read_primitive(cursor, header)
    if basic == 1:
        return STRING, cursor.take(header)
    is_object = basic == 2
    (count,) = numbers(cursor, 1, 4 if header & (16 if is_object else 4) else 1)
    ids = numbers(cursor, count if is_object else 0, (header >> 2 & 3) + 1)
    *starts, end = numbers(cursor, count + 1, (header & 3) + 1)
    data = cursor.take(end)
    values = [read_value(Cursor(data[start:]), names) for start in starts]
    return dict(zip((names[n] for n in ids), values)) if is_object else values


def read_variant(data: bytes) -> Any:
    """Reads the metadata, and the value that follows it."""
    cursor = Cursor(data)
    document = read_value(cursor, read_names(cursor))
    cursor.finish()
    return document
