"""Variants by path: their keys, the streams of their types, and their documents."""

from types import SimpleNamespace as Record
from typing import Any

from cursor import Cursor, require, same
from parquet_variant import (
    BOOLEAN,
    DECIMAL,
    DOUBLE,
    FLOAT,
    INTEGER,
    STRING,
    read_variant,
)
from schema import Field, Type
from shapes import Some, optional, type_shape
from streams import Repeats, Stripe

OBJECT, ARRAY = 16, 17
# The type of the items of each typed array.
ITEMS = {18: INTEGER, 19: FLOAT, 20: DOUBLE, 21: STRING}


def holding(name: str, *types: Type, parameters: tuple = ()) -> Type:
    return Type(name, parameters, [Field("", type_, False) for type_ in types])


BYTES = Type("binary")
PATH_MAP = holding("map", holding("struct", BYTES, BYTES), parameters=(True,))

# The Arrow type of the stream of each type of entry.
TYPES = {
    1: Type("null"),
    BOOLEAN: Type("bool"),
    INTEGER: Type("int64"),
    DECIMAL: holding("struct", Type("decimal", (16, 38, 0)), Type("uint8")),
    FLOAT: Type("float"),
    DOUBLE: Type("double"),
    STRING: Type("string"),
    8: BYTES,
    9: Type("fixed_size_binary", (16,)),
    10: Type("date32[day]"),
    11: Type("time64[us]"),
    **{type_: Type("timestamp") for type_ in range(12, 16)},
    OBJECT: Type("null"),
    ARRAY: BYTES,
}
TYPES |= {type_: holding("list", TYPES[item]) for type_, item in ITEMS.items()}
WIDTHS = {1: 0, BOOLEAN: 1, DECIMAL: 17, OBJECT: 0}


def split_key(key: bytes) -> tuple[list[bytes], int]:
    """Returns the names on a key's path, and its type."""
    require(key and key[-1] in TYPES, "a key has no known type")
    *names, rest = key[:-1].split(b"\0")
    same(rest, b"", "what follows a path's last name")
    return [name.replace(b"\xc0", b"\0") for name in names], key[-1]


def sized(data: bytes) -> bytes:
    length, prefix = len(data), b""
    while length >= 128:
        length, prefix = length >> 7, prefix + bytes([length & 127 | 128])
    return prefix + bytes([length]) + data


def entry_value(type_: int, stored: Any) -> bytes:
    """Turns a value of a key's stream into that of an entry."""
    if type_ == BOOLEAN:
        return bytes([stored])
    if isinstance(stored, bytes):
        return stored
    return b"".join(map(sized, stored) if ITEMS.get(type_) == STRING else stored)


def read_typed_stream(
    stripe: Stripe, key: bytes, entry: Record, page: Record, repeats: Repeats | None
) -> list:
    """Returns each row's value, as a plain map would store it."""
    _, type_ = split_key(key)
    stripe.seen.add(f"Variant type {type_} in a stream")
    shape = optional(type_shape(TYPES[type_]))
    rows = stripe.column(entry, page, shape, TYPES[type_], repeats)
    return [row and Some(entry_value(type_, row.value)) for row in rows]


def check_buckets(
    flat: Record, keys: set[bytes], rare: set[bytes], seen: set[str]
) -> None:
    """`keys` have streams, and `rare` ones have entries in buckets."""
    paths, types = {key[:-1] for key in keys}, {split_key(key)[1] for key in rare}
    require(all(key[:-1] not in paths for key in rare), "a path has both homes")
    same(flat.bucket_types, sum(1 << type_ for type_ in types), "bucket_types")
    seen.update(f"Variant type {type_} in a bucket" for type_ in types)
    features = {
        "a path with streams of several types": len(paths) < len(keys),
        "a Variant with several buckets": flat.buckets > 1,
        "a Variant with several pages": len(flat.page_ends) > 1,
        "a Variant with key lists": flat.key_lists,
        "a Variant without key lists": not flat.key_lists,
        "a Variant with repeated rows": flat.codes,
    }
    seen.update(name for name, is_met in features.items() if is_met)


def read_entry(type_: int, value: bytes) -> Any:
    if type_ == ARRAY:
        array = read_variant(value)
        require(isinstance(array, list), "the entry of an array holds something else")
        return array
    if type_ in ITEMS:
        cursor, items, width = Cursor(value), [], TYPES[ITEMS[type_]].width()
        while cursor.place < len(value):
            items.append(
                (ITEMS[type_], cursor.take(width) if width else cursor.sized())
            )
        return items
    width = WIDTHS.get(type_, TYPES[type_].width())
    require(width in (None, len(value)), "an entry's value has the wrong width")
    return {} if type_ == OBJECT else (type_, value)


def assemble(entries: list[tuple[bytes, bytes]], seen: set[str]) -> Any:
    """Returns the document that a row's entries stand for."""
    keys = [split_key(key) for key, _ in entries]
    values = [read_entry(key[1], entry[1]) for key, entry in zip(keys, entries)]
    paths = [tuple(names) for names, _ in keys]
    # Tuples of names sort depth first, and by the names' bytes.
    same(paths, sorted(set(paths)), "the order of a document's entries")
    if paths[:1] == [()]:
        require(keys == [keys[0]] and keys[0][1] != OBJECT, "an entry for the top")
        seen.add("a document that is no object")
        return values[0]
    if not entries:
        seen.add("an empty document")
    found: dict[tuple, Any] = {(): {}}
    for path, value in zip(paths, values):
        require(isinstance(found.get(path[:-1]), dict), "a field has no object")
        found[path] = found[path[:-1]][path[-1]] = value
        if b"\0" in path[-1]:
            seen.add("a zero within a name")
    return found[()]


def from_struct(field: Field, value: Any) -> Any:
    """Turns the Variants by path within an Arrow value into their documents."""
    if value is None or field.type.name != "struct":
        return value
    if not field.by_path:
        return tuple(map(from_struct, field.type.fields, value))
    parts = {member.name: part for member, part in zip(field.type.fields, value)}
    return read_variant(parts["metadata"] + parts["value"])
