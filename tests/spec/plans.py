"""Plans, and the decoding of a chunk's rows under one."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from cursor import Cursor, bits, require, same
from packing import booleans, integers, patch
from shapes import Shape, Some

# The name of each plan tag, in order, and the shapes that it can store.
PLANS = {
    "Unit": ["Unit"],
    "Bool": ["Bool"],
    "Raw": ["Fixed"],
    "Integers": ["Fixed"],
    "Scaled": ["Fixed"],
    "Dictionary": ["Fixed", "Bytes", "List"],
    "Bytes": ["Bytes"],
    "FSST": ["Bytes"],
    "List": ["List"],
    "Struct": ["Struct"],
    "Optional": ["Optional"],
    "Required": ["Optional"],
    "Overlapping": ["List"],
    "Digits": ["Bytes"],
}


@dataclass
class Plan:
    name: str
    shape: Shape
    parts: list["Plan"] = field(default_factory=list)
    exponent: int = 0
    # FSST's symbols, or a dictionary's entries once they are read.
    entries: list = field(default_factory=list)
    alphabet: bytes = b""
    # The template of digits, with `None` where a digit goes.
    template: list[int | None] = field(default_factory=list)

    def dictionaries(self) -> Iterator["Plan"]:
        if self.name == "Dictionary":
            yield self
        for part in self.parts:
            yield from part.dictionaries()


def read_plan(cursor: Cursor, shape: Shape) -> Plan:
    tag = cursor.u8()
    require(tag < len(PLANS), f"plan tag {tag} is unknown")
    plan = Plan(list(PLANS)[tag], shape)
    require(shape.kind in PLANS[plan.name], f"{plan.name} cannot store {shape.kind}")
    if plan.name == "Scaled":
        plan.exponent = cursor.varint()
        require(plan.exponent <= 18, "an exponent is too large")
    if plan.name == "FSST":
        plan.entries = [cursor.sized() for _ in range(cursor.u8())]
        require(all(0 < len(s) <= 8 for s in plan.entries), "a symbol's length")
    if plan.name == "Digits":
        plan.alphabet, template = cursor.take(16), cursor.sized()
        require(0 < len(template) <= 128, "a template's length")
        varies = bits(cursor.take((len(template) + 7) // 8), len(template))
        plan.template = [None if bit else byte for bit, byte in zip(varies, template)]
    if plan.name != "Dictionary":
        plan.parts = [read_plan(cursor, part) for part in shape.parts]
    return plan


def fixed(number: int, width: int) -> bytes:
    return (number % 256**width).to_bytes(width, "little")


def split(whole: bytes | list, lengths: list[int]) -> list:
    require(min(lengths, default=0) >= 0, "a length is negative")
    same(sum(lengths), len(whole), "the sum of the lengths")
    return [whole[start:end] for start, end in pairwise([0, *accumulate(lengths)])]


def scaled_floats(cursor: Cursor, plan: Plan, count: int, seen: set[str]) -> list:
    width = plan.shape.width
    form, limit = {4: ("<f", 2**24), 8: ("<d", 2**50)}[width]
    (divisor,) = struct.unpack(form, struct.pack(form, 10**plan.exponent))
    exceptions = cursor.varint()
    digits = integers(cursor, count, seen)
    require(all(abs(number) <= limit for number in digits), "a scaled float's range")
    # A quotient of 4-byte floats rounds the same by way of 8 bytes.
    values = [struct.pack(form, number / divisor) for number in digits]
    places = integers(cursor, exceptions, seen)
    patch(values, places, [fixed(n, width) for n in integers(cursor, exceptions, seen)])
    if exceptions:
        seen.add("float exceptions")
    return values


def expand(codes: bytes, symbols: list[bytes], seen: set[str]) -> bytes:
    cursor, text = Cursor(codes), b""
    while cursor.place < len(codes):
        code = cursor.u8()
        if code == 255:
            seen.add("FSST escape")
        text += cursor.take(1) if code == 255 else symbols[code]
    return text


def spell(cursor: Cursor, plan: Plan, total: int, seen: set[str]) -> bytes:
    same(total % len(plan.template), 0, "the text beyond the last whole template")
    text = plan.template * (total // len(plan.template))
    count = text.count(None)
    packed = cursor.take((count + 1) // 2)
    digits = iter([half for byte in packed for half in (byte & 15, byte >> 4)])
    seen.add("digits alone" if count == total else "digits in a template")
    if count % 2:
        seen.add("an odd number of digits")
    return bytes(plan.alphabet[next(digits)] if b is None else b for b in text)


def overlapping(cursor: Cursor, plan: Plan, count: int, seen: set[str]) -> list:
    total, lengths = cursor.varint(), integers(cursor, count, seen)
    spans = list(zip(integers(cursor, count, seen), lengths))
    inside = all(0 <= start <= start + length <= total for start, length in spans)
    require(inside, "a list passes its chunk's items")
    items = decode(cursor, plan.parts[0], total, seen)
    for (before, length), (start, _) in pairwise(spans):
        if 0 < abs(start - before) < length:
            seen.add(f"a window that moves {'on' if start > before else 'back'}")
    return [items[start : start + length] for start, length in spans]


def decode(cursor: Cursor, plan: Plan, count: int, seen: set[str]) -> list:
    if count == 0:
        return []
    seen.add(f"plan {plan.name}")
    width = plan.shape.width
    match plan.name:
        case "Unit":
            return [()] * count
        case "Bool":
            return booleans(cursor, count, seen)
        case "Raw":
            return [cursor.take(width) for _ in range(count)]
        case "Integers":
            return [fixed(number, width) for number in integers(cursor, count, seen)]
        case "Scaled":
            return scaled_floats(cursor, plan, count, seen)
        case "Dictionary":
            codes = integers(cursor, count, seen)
            require(all(0 <= c < len(plan.entries) for c in codes), "a code's range")
            return [plan.entries[code] for code in codes]
        case "Struct":
            return list(zip(*[decode(cursor, p, count, seen) for p in plan.parts]))
        case "Optional":
            present = booleans(cursor, count, seen)
            values = iter(decode(cursor, plan.parts[0], sum(present), seen))
            return [Some(next(values)) if bit else None for bit in present]
        case "Required":
            return [Some(v) for v in decode(cursor, plan.parts[0], count, seen)]
        case "Overlapping":
            return overlapping(cursor, plan, count, seen)
    total, lengths = cursor.varint(), integers(cursor, count, seen)
    same(total, sum(lengths), "the total length")
    if plan.name == "Bytes":
        return split(cursor.take(total), lengths)
    if plan.name == "Digits":
        return split(spell(cursor, plan, total, seen), lengths)
    if plan.name == "FSST":
        return split(expand(cursor.sized(), plan.entries, seen), lengths)
    return split(decode(cursor, plan.parts[0], total, seen), lengths)
