"""The partition index and the partition hash."""

import math
import struct
from types import SimpleNamespace as Record
from typing import Any

from cursor import Cursor, require, same
from schema import FLOATS, TEXTS, Field, Type
from stats import to_float

NANOSECONDS = {"day": 86_400 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def fold(*words: int) -> int:
    x = 0
    for word in words:
        x = (x + word + 0x9E3779B97F4A7C15) % 2**64
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        x ^= x >> 31
    return x


def key_word(type_: Type, value: Any) -> int:
    name, _, unit = type_.name.removesuffix("]").partition("[")
    if value is None:
        return 0x6C6C756E6C6C756E
    match name:
        case "bool":
            return int(value)
        case "dictionary":
            return key_word(type_.parameters[1], value)
        case "run_end_encoded":
            return key_word(type_.fields[1].type, value)
        case "month_interval":
            return fold(*struct.unpack("<i", value), 0, 0)
        case "day_time_interval":
            days, milliseconds = struct.unpack("<ii", value)
            return fold(0, days, milliseconds * 10**6)
        case "month_day_nano_interval":
            return fold(*struct.unpack("<iiq", value))
        case "timestamp":
            unit = type_.parameters[0]
    if name in [*TEXTS, "fixed_size_binary"]:
        parts = [value[start : start + 8] for start in range(0, len(value), 8)]
        return fold(len(value), *(int.from_bytes(part, "little") for part in parts))
    if name in FLOATS:
        real = to_float(value)
        (bits,) = struct.unpack("<Q", struct.pack("<d", real or 0.0))
        return 0x7FF8000000000000 if math.isnan(real) else bits
    number = int.from_bytes(value, "little", signed=not name.startswith("uint"))
    if name == "decimal":
        scale = type_.parameters[2]
        while scale > 0 and number % 10 == 0:
            number, scale = number // 10, scale - 1
        return number * 10 ** max(-scale, 0)
    return number * NANOSECONDS.get(unit, 1)


def read_index(
    index: bytes, fields: list[Field], stripes: list[Record], seen: set[str]
) -> list[list[Record]]:
    """Returns each partition's stripes, which must have their decoded `columns`."""
    cursor = Cursor(index)
    rule = cursor.varint()
    seen.add(f"partition rule {rule}")
    names = [cursor.sized().decode() for _ in range(cursor.varint())]
    same(rule, int(bool(names)), "the partition rule")
    keys = [[field.name for field in fields].index(name) for name in names]
    count = cursor.varint()
    require(1 <= count <= 2**20, "the number of partitions is out of range")
    unclaimed = {(stripe.offset, stripe.length): stripe for stripe in stripes}
    same(list(unclaimed), sorted(unclaimed), "the order of the stripes")
    partitions: list[list[Record]] = [[] for _ in range(count)]
    for partition, members in enumerate(partitions):
        segments = [(cursor.varint(), cursor.varint()) for _ in range(cursor.varint())]
        same(segments, sorted(segments), "the order of a partition's segments")
        if len(segments) != 1:
            seen.add("several segments" if segments else "empty partition")
        for segment in segments:
            require(segment in unclaimed, "a segment is not a stripe of its own")
            members.append(unclaimed.pop(segment))
            columns = members[-1].columns
            words = [[key_word(fields[k].type, v) for v in columns[k]] for k in keys]
            for row in zip(*words):
                same(partition, fold(*row) % count, "a row's partition")
    require(not unclaimed, "a stripe is in no partition")
    cursor.finish()
    return partitions
