"""The schema: fields, types and metadata."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from awscrt.checksums import crc64nvme
from cursor import Cursor, require

UNITS = ["s", "ms", "us", "ns"]
# The name of each type tag, in order.
NAMES = [
    *["null", "bool"],
    *[f"{sign}int{size}" for sign in ("", "u") for size in (8, 16, 32, 64)],
    *["halffloat", "float", "double"],
    *["string", "large_string", "string_view", "binary", "large_binary", "binary_view"],
    *["date32[day]", "date64[ms]"],
    *["time32[s]", "time32[ms]", "time64[us]", "time64[ns]"],
    *[f"duration[{unit}]" for unit in UNITS],
    *["month_interval", "day_time_interval", "month_day_nano_interval"],
    *["timestamp", "decimal", "fixed_size_binary"],
    *["list", "large_list", "list_view", "large_list_view", "fixed_size_list"],
    *["struct", "map", "union", "dictionary", "run_end_encoded"],
]
INTEGERS, FLOATS, TEXTS, LISTS = NAMES[2:10], NAMES[10:13], NAMES[13:19], NAMES[35:40]
WIDTHS = {
    **dict(zip(INTEGERS + FLOATS, [1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8])),
    **dict(zip(NAMES[19:33], [4, 8, 4, 4, 8, 8, 8, 8, 8, 8, 4, 8, 16, 8])),
}

Pairs = dict[bytes, bytes]


@dataclass
class Type:
    name: str
    parameters: tuple = ()
    fields: list["Field"] = field(default_factory=list)

    def width(self) -> int | None:
        if self.name in ("decimal", "fixed_size_binary"):
            return self.parameters[0]
        return WIDTHS.get(self.name)

    def walk(self) -> Iterator["Type"]:
        yield self
        inner = self.parameters if self.name == "dictionary" else []
        for child in [*inner, *(member.type for member in self.fields)]:
            yield from child.walk()


@dataclass
class Field:
    name: str
    type: Type
    nullable: bool
    ordered: bool = False
    metadata: Pairs = field(default_factory=dict)
    # How it is stored, which Arrow's schema does not say.
    by_path: bool = field(default=False, compare=False)

    def is_variant(self) -> bool:
        members = self.type.fields
        return (
            self.metadata.get(b"ARROW:extension:name") == b"arrow.parquet.variant"
            and self.type.name == "struct"
            and sorted(member.name for member in members) == ["metadata", "value"]
            and all(member.type.name in TEXTS[3:] for member in members)
        )


@dataclass
class Schema:
    fields: list[Field]
    metadata: Pairs


def read_field(cursor: Cursor, started: list[Field]) -> Field:
    name, flags = cursor.sized().decode(), cursor.u8()
    require(flags < 8, "a field has unknown flags")
    result = Field(name, Type("null"), bool(flags & 1), bool(flags & 2))
    result.by_path = bool(flags & 4)
    started.append(result)
    result.type = read_type(cursor, started)
    return result


def read_type(cursor: Cursor, started: list[Field]) -> Type:
    tag = cursor.u8()
    require(tag < len(NAMES), "a type tag is unknown")
    name = NAMES[tag]
    parameters: tuple = ()
    count = int(name in LISTS)
    match name:
        case "timestamp":
            unit = UNITS[cursor.u8()]
            parameters = (unit, cursor.sized().decode() if cursor.u8() else None)
        case "decimal":
            parameters = (cursor.u8(), cursor.u8(), (cursor.u8() ^ 128) - 128)
        case "fixed_size_binary" | "fixed_size_list":
            parameters = (cursor.varint(),)
        case "struct":
            count = cursor.varint()
        case "map":
            parameters, count = (bool(cursor.u8()),), 1
        case "union":
            count, dense = cursor.varint(), bool(cursor.u8())
            arms = [(cursor.u8(), read_field(cursor, started)) for _ in range(count)]
            ids = [type_id for type_id, _ in arms]
            return Type(name, (dense, ids), [arm for _, arm in arms])
        case "dictionary":
            parameters = (read_type(cursor, started), read_type(cursor, started))
        case "run_end_encoded":
            count = 2
    return Type(name, parameters, [read_field(cursor, started) for _ in range(count)])


def read_pairs(cursor: Cursor) -> Pairs:
    return {cursor.sized(): cursor.sized() for _ in range(cursor.varint())}


def outer_variants(fields: list[Field]) -> Iterator[Field]:
    """The Variants that are columns, or lie only within structs."""
    for each in fields:
        if each.is_variant():
            yield each
        elif each.type.name == "struct":
            yield from outer_variants(each.type.fields)


def read_schema(data: bytes) -> tuple[Schema, int]:
    """Returns the schema and its fingerprint."""
    cursor = Cursor(data)
    structure = Cursor(cursor.sized())
    started: list[Field] = []
    fields = [read_field(structure, started) for _ in range(structure.varint())]
    structure.finish()
    schema = Schema(fields, read_pairs(cursor))
    for each in started:
        each.metadata = read_pairs(cursor)
    cursor.finish()
    flagged = [id(each) for each in started if each.by_path]
    expected = list(map(id, outer_variants(fields)))
    require(flagged in ([], expected), "the wrong fields have the flag 4")
    return schema, crc64nvme(structure.data)
