"""`integers(n)` and `booleans(n)`. Each adds the tags that it meets to `seen`."""

from itertools import accumulate
from operator import xor

from cursor import Cursor, FormatError, bits, require, same

INTEGER_TAGS = {65: "Delta", 66: "Runs", 67: "Patched", 68: "Scaled", 69: "Tiered"}


def to_signed(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


def patch(values: list, places: list[int], patches: list) -> None:
    same(places, sorted(set(places)), "the order of places")
    for place, value in zip(places, patches):
        require(0 <= place < len(values), "a place is out of range")
        values[place] = value


def packed(cursor: Cursor, count: int, width: int) -> list[int]:
    whole = int.from_bytes(cursor.take((count * width + 7) // 8), "little")
    same(whole >> count * width, 0, "the padding of packed integers")
    return [(whole >> n * width) % 2**width for n in range(count)]


def tiered(cursor: Cursor, count: int) -> list[int]:
    low, high, base = cursor.u8(), cursor.u8(), cursor.signed()
    require(low <= 56 and high <= 32 and low + high <= 64, "the widths of tiers")
    flags = bits(cursor.take((count + 7) // 8), count)
    same(cursor.varint(), sum(flags), "the count of high parts")
    lows = packed(cursor, count, low)
    highs = iter(packed(cursor, sum(flags), high))
    return [
        base + part + (next(highs) << low if flag else 0)
        for part, flag in zip(lows, flags)
    ]


def integers(cursor: Cursor, count: int, seen: set[str], depth: int = 0) -> list[int]:
    if count == 0:
        return []

    def nested(length: int) -> list[int]:
        require(depth < 4, "integers nest too deep")
        return integers(cursor, length, seen, depth + 1)

    tag = cursor.u8()
    if tag <= 56 or tag == 64:
        seen.add("integers " + {0: "constant", 64: "64 bits"}.get(tag, "Packed"))
        base = cursor.signed()
        return [to_signed(base + part) for part in packed(cursor, count, tag)]
    match INTEGER_TAGS.get(tag):
        case "Delta":
            values = list(accumulate([cursor.signed(), *nested(count - 1)]))
        case "Runs":
            runs = cursor.varint()
            pairs = zip(nested(runs), nested(runs))
            values = [value for value, length in pairs for _ in range(length)]
            same(len(values), count, "the length of the runs")
        case "Patched":
            patches = cursor.varint()
            values = nested(count)
            patch(values, nested(patches), nested(patches))
        case "Scaled":
            offset, factor = cursor.signed(), cursor.varint()
            values = [offset + factor * value for value in nested(count)]
        case "Tiered":
            values = tiered(cursor, count)
        case _:
            raise FormatError(f"integer tag {tag} is unknown")
    seen.add(f"integers {INTEGER_TAGS[tag]}")
    return [to_signed(value) for value in values]


def booleans(cursor: Cursor, count: int, seen: set[str]) -> list[bool]:
    if count == 0:
        return []
    tag = cursor.u8()
    require(tag <= 5, f"boolean tag {tag} is unknown")
    seen.add(f"booleans {tag}")
    if tag < 2:
        return [tag == 1] * count
    if tag == 2:
        return bits(cursor.take((count + 7) // 8), count)
    skips = integers(cursor, cursor.varint(), seen)
    places = [end - 1 for end in accumulate(skip + 1 for skip in skips)]
    marks = [False] * count
    patch(marks, places, [True] * len(places))
    if tag == 5:
        return list(accumulate(marks, xor))
    return marks if tag == 3 else [not mark for mark in marks]
