"""The seven shapes, and what the values stored in them stand for.

A stored `Unit` is `()`, a `Fixed` or `Bytes` is bytes, a `List` is a list, a `Struct`
is a tuple, and an `Optional` is `None` or `Some`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cursor import require, same
from schema import LISTS, TEXTS, Field, Type


@dataclass
class Shape:
    kind: str
    parts: tuple["Shape", ...] = ()
    width: int = 0


@dataclass
class Some:
    value: Any


# The values of each dictionary type, by the `id` of the type.
Dictionaries = Mapping[int, list]

UNIT, WORD = Shape("Unit"), Shape("Fixed", width=4)


def optional(shape: Shape) -> Shape:
    return Shape("Optional", (shape,))


def list_of(shape: Shape) -> Shape:
    return Shape("List", (shape,))


def field_shape(field: Field) -> Shape:
    shape = type_shape(field.type)
    return optional(shape) if field.nullable else shape


def type_shape(type_: Type) -> Shape:
    parts = tuple(field_shape(field) for field in type_.fields)
    match type_.name:
        case "bool":
            return Shape("Bool")
        case name if name in TEXTS:
            return Shape("Bytes")
        case name if name in LISTS:
            return list_of(parts[0])
        case "map":
            return list_of(type_shape(type_.fields[0].type))
        case "struct" if parts:
            return Shape("Struct", parts)
        case "union" if parts:
            return Shape("Struct", tuple(map(optional, parts)))
        case "dictionary":
            return type_shape(type_.parameters[0])
        case "run_end_encoded":
            return parts[1]
    width = type_.width()
    return Shape("Fixed", width=width) if width else UNIT


def field_value(field: Field, stored: Any, dictionaries: Dictionaries) -> Any:
    if stored is None:
        return None
    value = stored.value if field.nullable else stored
    return type_value(field.type, value, dictionaries)


def type_value(type_: Type, stored: Any, dictionaries: Dictionaries) -> Any:
    fields = type_.fields
    match type_.name:
        case "null":
            return None
        case "fixed_size_binary":
            return bytes(stored)
        case name if name in LISTS:
            return [field_value(fields[0], item, dictionaries) for item in stored]
        case "map":
            return [type_value(fields[0].type, item, dictionaries) for item in stored]
        case "struct":
            members = zip(fields, stored, strict=True)
            return tuple(field_value(*member, dictionaries) for member in members)
        case "union":
            arms = [arm for arm, value in enumerate(stored) if value]
            same(len(arms), 1, "the number of a union's present fields")
            value = field_value(fields[arms[0]], stored[arms[0]].value, dictionaries)
            return {type_.parameters[1][arms[0]]: value}
        case "dictionary":
            code, values = int.from_bytes(stored, "little"), dictionaries[id(type_)]
            require(code < len(values), "a dictionary key is out of range")
            return values[code]
        case "run_end_encoded":
            return field_value(fields[1], stored, dictionaries)
    return stored
