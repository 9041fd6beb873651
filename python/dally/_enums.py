"""Keeping true the list of a Polars `Enum`'s members, which is in its field's metadata.

Polars reads any value that the list lacks as null.
"""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from dally._types import is_list, list_items, with_item

_KEY = b"_PL_ENUM_VALUES2"


def has_enum(field: pa.Field) -> bool:
    kind = field.type
    children = (kind.field(number) for number in range(kind.num_fields))
    return _members(field) is not None or any(map(has_enum, children))


def widened(schema: pa.Schema, others: Iterable[pa.Schema]) -> pa.Schema:
    """Each enum becomes the one that holds its namesakes in `others`, or else a plain category."""
    namesakes: dict[tuple[str, ...], list[pa.Field]] = collections.defaultdict(list)

    def record(leaf: pa.Field, path: tuple[str, ...]) -> pa.Field:
        if pa.types.is_dictionary(leaf.type):
            namesakes[path].append(leaf)
        return leaf

    def widen(leaf: pa.Field, path: tuple[str, ...]) -> pa.Field:
        if _members(leaf) is None:
            return leaf
        lists = [_members(one) for one in namesakes[path]]
        widest = max(namesakes[path], key=lambda one: len(_members(one) or ()), default=leaf)
        if all(own is not None and _is_within(own, _members(widest) or []) for own in lists):
            return widest.with_name(leaf.name).with_nullable(leaf.nullable)
        rest = {key: value for key, value in leaf.metadata.items() if key != _KEY}
        kind = pa.dictionary(pa.uint32(), leaf.type.value_type)
        return pa.field(leaf.name, kind, leaf.nullable, rest)

    for one in (schema, *others):
        for field in one:
            _with_leaves(field, (field.name,), record)
    fields = (_with_leaves(field, (field.name,), widen) for field in schema)
    return pa.schema(fields, schema.metadata)


def check(array: pa.Array, field: pa.Field, path: str) -> None:
    """Fails if `array`, which has the type of `field`, holds a value that its enum lacks."""
    kind, members = field.type, _members(field)
    if members is not None:
        used = array.dictionary.cast(pa.large_binary()).take(pc.unique(array.indices)).drop_null()
        strays = used.filter(pc.invert(pc.is_in(used, pa.array(members, pa.large_binary()))))
        if len(strays):
            raise ValueError(
                f"cannot write column {path!r}: its Enum has no member "
                f"{strays[0].as_py().decode(errors='replace')!r}; give all the parts one Enum, "
                "or pass them as a list"
            )
    elif pa.types.is_struct(kind):
        for child, inner in zip(array.flatten(), kind, strict=True):
            check(child, inner, f"{path}.{inner.name}")
    elif is_list(kind):
        check(list_items(array), kind.field(0), f"{path}[]")


def _members(field: pa.Field) -> list[bytes] | None:
    """Each follows its length and a semicolon."""
    text = (field.metadata or {}).get(_KEY)
    if text is None or not pa.types.is_dictionary(field.type):
        return None
    members, end = [], 0
    while end < len(text):
        length, start = text[end : text.find(b";", end)], text.find(b";", end) + 1
        if not (start and length.isdigit()):
            return None
        end = start + int(length)
        members.append(text[start:end])
    return members


def _is_within(members: list[bytes], others: list[bytes]) -> bool:
    """In the same order."""
    rest = iter(others)
    return all(member in rest for member in members)


def _with_leaves(
    field: pa.Field, path: tuple[str, ...], change: Callable[[pa.Field, tuple[str, ...]], pa.Field]
) -> pa.Field:
    kind = field.type
    if pa.types.is_struct(kind):
        kind = pa.struct(_with_leaves(child, (*path, child.name), change) for child in kind)
    elif pa.types.is_map(kind):
        key = _with_leaves(kind.key_field, (*path, "key"), change)
        item = _with_leaves(kind.item_field, (*path, "value"), change)
        kind = pa.map_(key, item, kind.keys_sorted)
    elif is_list(kind):
        kind = with_item(kind, _with_leaves(kind.value_field, (*path, "[]"), change))
    else:
        return change(field, path)
    return field.with_type(kind)
