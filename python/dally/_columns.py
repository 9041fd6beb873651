"""The `columns` of a scan, as the text that the library reads."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import pyarrow as pa

Columns: TypeAlias = str | Mapping[str, Any] | Iterable[str | Mapping[str, Any]]


def column_texts(columns: Columns | None, schema: Callable[[], pa.Schema]) -> list[str] | None:
    """`schema` is called only for a dict, whose names may need quotes before their keys."""
    if columns is None:
        return None
    texts: list[str] = []
    names: set[str] | None = None
    for item in [columns] if isinstance(columns, str | Mapping) else columns:
        if not isinstance(item, Mapping):
            texts.append(item)
            continue
        names = set(schema().names) if names is None else names
        for name, choice in item.items():
            if not isinstance(name, str):
                raise TypeError(f"columns: expected a column's name, not {name!r}")
            texts += _chosen(_quoted(name, '"') if name in names else name, choice)
    return texts


def _chosen(path: str, choice: Any) -> Iterator[str]:
    if choice is None or choice is True or choice is ...:
        yield path
    elif isinstance(choice, Mapping) and choice:
        for name, inner in choice.items():
            yield from _chosen(f"{path}[{_key(path, name)}]", inner)
    else:
        is_one = isinstance(choice, str | bytes) or not isinstance(choice, Iterable)
        yield f"{path}[{','.join(_key(path, key) for key in ([choice] if is_one else choice))}]"


def _key(path: str, key: Any) -> str:
    if isinstance(key, pa.Scalar):
        key = key.as_py()
    if isinstance(key, str):
        return _quoted(key, "'")
    if isinstance(key, bytes):
        return f"X'{key.hex()}'"
    if isinstance(key, bool) or not hasattr(key, "__index__"):
        raise TypeError(f"columns: a key of {path} is an integer, a string or bytes, not {key!r}")
    return str(operator.index(key))


def _quoted(text: str, quote: str) -> str:
    return quote + text.replace(quote, 2 * quote) + quote
