"""Reads FlatBuffers by interpreting format/schema/dally.fbs."""

import re
from pathlib import Path
from types import SimpleNamespace as Record
from typing import Any

from flatbuffers import number_types
from flatbuffers.table import Table

SOURCE = Path(__file__).parents[2] / "format/schema/dally.fbs"
SCALARS = {
    "bool": number_types.BoolFlags,
    "ubyte": number_types.Uint8Flags,
    "uint": number_types.Uint32Flags,
    "ulong": number_types.Uint64Flags,
}


def definitions(keyword: str) -> dict[str, list[tuple[str, str]]]:
    found = re.findall(keyword + r" (\w+) \{(.*?)\}", SOURCE.read_text(), re.DOTALL)
    return {name: re.findall(r"(\w+): (\S+);", body) for name, body in found}


STRUCTS, TABLES = definitions("struct"), definitions("table")


def inline_size(kind: str) -> int:
    if kind in STRUCTS:
        widths = [inline_size(member) for _, member in STRUCTS[kind]]
        return sum(widths) + -sum(widths) % max(widths)
    return SCALARS[kind].bytewidth if kind in SCALARS else 4


def read_struct(data: bytes, place: int, kind: str) -> Record:
    members = {}
    for name, member in STRUCTS[kind]:
        assert place % inline_size(member) == 0, "a struct's member is not aligned"
        members[name] = read(data, place, member)
        place += inline_size(member)
    return Record(**members)


def read_table(table: Table, kind: str) -> Record:
    members = {}
    for number, (name, member) in enumerate(TABLES[kind]):
        if offset := table.Offset(4 + 2 * number):
            members[name] = read(table.Bytes, table.Pos + offset, member)
        elif member in SCALARS:
            members[name] = 0
        # An index with no key differs from an index of the empty key.
        elif member.startswith("[") and (kind, name) != ("Index", "key"):
            members[name] = b"" if member == "[ubyte]" else []
        else:
            members[name] = None
    return Record(**members)


def read(data: bytes, place: int, kind: str) -> Any:
    buffer = Table(data, 0)
    if kind in SCALARS:
        return buffer.Get(SCALARS[kind], place)
    if kind in STRUCTS:
        return read_struct(data, place, kind)
    if kind == "string":
        return buffer.String(place).decode()
    if kind == "[ubyte]":
        return buffer.String(place)
    start = buffer.Indirect(place)
    if kind in TABLES:
        return read_table(Table(data, start), kind)
    item, count = kind[1:-1], read(data, start, "uint")
    return [read(data, start + 4 + n * inline_size(item), item) for n in range(count)]


def root(data: bytes, kind: str) -> Record:
    return read(data, 0, kind)
