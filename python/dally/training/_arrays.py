"""Chosen map keys as NumPy arrays."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from dally._native import plain
from dally._types import plain_type


class Ragged(NamedTuple):
    """Lists laid end to end: row `i` is `values[offsets[i] : offsets[i + 1]]`."""

    values: NDArray[Any]
    offsets: NDArray[np.int64]


def _keys(column: pa.Array | pa.ChunkedArray) -> list[tuple[str, pa.Array]]:
    if not pa.types.is_struct(column.type):
        advice = 'choose keys, and scan with keys_as="struct"'
        raise TypeError(f"expected a struct with a field for each key, not {column.type}; {advice}")
    names = [field.name for field in column.type]
    return list(zip(names, map(_joined, column.flatten()), strict=True))


def _joined(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(values, pa.Array):
        return _decoded(values)
    # Decoded first, since the chunks' dictionaries may not fit into one.
    chunks = values.chunks or [values.combine_chunks()]
    return pa.concat_arrays(list(map(_decoded, chunks)))


def _decoded(values: pa.Array) -> pa.Array:
    return values if plain_type(values.type) == values.type else plain(values)


def _number_type(name: str, kind: pa.DataType) -> pa.DataType:
    kind = plain_type(kind)
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
        raise TypeError(f"key {name} holds {kind}, and not numbers")
    return kind


def _numpy_type(kind: pa.DataType) -> np.dtype[Any]:
    empty: NDArray[Any] = pa.array([], kind).to_numpy(zero_copy_only=False)
    return empty.dtype


def _copy(values: pa.Array, fill: float, into: NDArray[Any]) -> None:
    """Nulls are kept apart, since pyarrow would turn integers that have any into floats."""
    values = _decoded(values)
    if not values.null_count:
        np.copyto(into, values.to_numpy(zero_copy_only=False), casting="unsafe")
        return
    buffers = [None, values.buffers()[1]]
    unmasked = pa.Array.from_buffers(values.type, len(values), buffers, offset=values.offset)
    is_valid = values.is_valid().to_numpy(zero_copy_only=False)
    into[:] = fill
    np.copyto(into, unmasked.to_numpy(zero_copy_only=False), casting="unsafe", where=is_valid)


def _check_fill(fill: float, dtype: np.dtype[Any]) -> None:
    if dtype.kind == "f":
        return
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if not low <= fill <= high or fill != int(fill):
        raise ValueError(f"{dtype} cannot hold the fill value {fill}")


def dense(
    column: pa.Array | pa.ChunkedArray, fill: float = 0, dtype: DTypeLike | None = None
) -> NDArray[Any]:
    """Chosen keys as an array of rows by keys, with `fill` where one is absent or null.

    `column` comes from a scan with `keys_as="struct"`. The default `dtype` is that of the values.
    A value that an integer `dtype` cannot hold is an error.
    """
    keys = _keys(column)
    kinds = {_number_type(name, values.type) for name, values in keys}
    dtype = np.result_type(*map(_numpy_type, kinds)) if dtype is None else np.dtype(dtype)
    _check_fill(fill, dtype)
    by_key = np.empty((len(keys), len(column)), dtype)
    for (_, values), into in zip(keys, by_key, strict=True):
        # pyarrow refuses to cut or wrap a number, and NumPy would not.
        exact = values.cast(pa.from_numpy_dtype(dtype)) if dtype.kind in "iu" else values
        _copy(exact, fill, into)
    return np.ascontiguousarray(by_key.T)


def ragged(column: pa.Array | pa.ChunkedArray, fill: float = 0) -> dict[str, Ragged]:
    """Chosen keys whose values are lists, by their names. Where one is absent, its list is empty.

    `column` comes from a scan with `keys_as="struct"`. `fill` takes the place of a null item.
    """
    return {name: _ragged(name, lists, fill) for name, lists in _keys(column)}


def _ragged(name: str, lists: pa.Array, fill: float) -> Ragged:
    if not hasattr(lists, "value_lengths") or pa.types.is_map(lists.type):
        raise TypeError(f"key {name} holds {lists.type}, and not lists")
    dtype = _numpy_type(_number_type(name, lists.type.value_type))
    _check_fill(fill, dtype)
    items, lengths = lists.flatten(), np.empty(len(lists), np.int64)
    values = np.empty(len(items), dtype)
    _copy(items, fill, values)
    _copy(lists.value_lengths(), 0, lengths)
    return Ragged(values, np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths)]))
