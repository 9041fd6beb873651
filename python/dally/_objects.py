"""A pandas column of Python objects as an Arrow array, in which dicts may be maps.

Dicts and lists are taken apart here, a level at a time, and pyarrow infers the type of the plain
values that are left. It is not told which type is wanted, since it would cut 1.5 to 1 to fit.
`Converter` gives them that type afterwards.
"""

from __future__ import annotations

import datetime as dt
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dally._types import is_bytes, is_text, plain_type

# Up to this many distinct keys, dicts are taken for records even if each has only a few of them.
_MOST_SPARSE_FIELDS = 200
_LISTS = {list, tuple, np.ndarray}
_NULLS = {type(None), type(pd.NA), type(pd.NaT)}
# pyarrow would silently give a mixture the type of one of them. Subclasses come first.
_UNMIXABLE = (bool, np.bool_), (int, float, np.number), dt.datetime, dt.date, dt.time, str, bytes


@dataclass(frozen=True)
class _Place:
    """Where in a column the values stand."""

    path: str
    wanted: pa.DataType | None
    is_in_map: bool
    # The column's name, if nothing has settled its type, so that it could be a Variant.
    free_column: str | None

    @classmethod
    def top(cls, name: str, wanted: pa.DataType | None) -> _Place:
        return cls(name, _storage_type(wanted), False, name if wanted is None else None)

    def inner(self, step: str, wanted: pa.DataType | None, *, in_map: bool = False) -> _Place:
        # A Variant's keys are text, and dicts with such keys are structs if their values are mixed.
        free = None if in_map else self.free_column
        return _Place(self.path + step, _storage_type(wanted), self.is_in_map or in_map, free)

    def mixture(self, kinds: str) -> ValueError:
        hint = f"; to keep each value's type, pass variant={self.free_column!r}"
        return self.error(f"it mixes {kinds}{'' if self.free_column is None else hint}")

    def error(self, reason: object) -> ValueError:
        return ValueError(f"cannot write column {self.path!r}: {reason}")


def is_nested(values: list[Any]) -> bool:
    return any(kind in _LISTS or issubclass(kind, Mapping) for kind in set(map(type, values)))


def check_flat(values: list[Any], name: str) -> None:
    """For a column that is left to pyarrow."""
    _check_plain(values, set(map(type, values)) - _NULLS, _Place.top(name, None))


def from_objects(values: list[Any], name: str, wanted: pa.DataType | None) -> pa.Array:
    """The type that is `wanted`, if any, says which dicts are maps."""
    return _array(values, _Place.top(name, wanted))


def _storage_type(kind: pa.DataType | None) -> pa.DataType | None:
    kind = None if kind is None else plain_type(kind)
    return _storage_type(kind.storage_type) if isinstance(kind, pa.BaseExtensionType) else kind


def _array(values: list[Any], place: _Place) -> pa.Array:
    kinds = set(map(type, values))
    dicts, lists = {kind for kind in kinds if issubclass(kind, Mapping)}, kinds & _LISTS
    if place.wanted is not None and pa.types.is_map(place.wanted) and (dicts or lists):
        return _maps(_cells(values, dicts | lists, place), place)
    if dicts:
        return _dicts(_cells(values, dicts, place), place)
    if lists and kinds.isdisjoint({set, frozenset}):
        return _lists(_cells(values, lists, place), place)
    return _plain(values, kinds, place)


def _cells(values: list[Any], containers: set[type], place: _Place) -> list[Any]:
    """With None for each of the ways in which pandas marks a missing value."""
    for value in values:
        if type(value) not in containers and pd.isna(value) is not True:
            one = min(kind.__name__ for kind in containers)
            raise place.mixture(f"{one} and {type(value).__name__}")
    return [value if type(value) in containers else None for value in values]


def _present(cells: list[Any]) -> list[Any]:
    return [cell for cell in cells if cell is not None]


def _mask(cells: list[Any]) -> pa.BooleanArray:
    return pa.array([cell is None for cell in cells], pa.bool_())


def _offsets(cells: list[Any]) -> pa.Int32Array:
    lengths = (0 if cell is None else len(cell) for cell in cells)
    return pa.array(itertools.accumulate(lengths, initial=0), pa.int32())


def _dicts(cells: list[Any], place: _Place) -> pa.Array:
    present = _present(cells)
    names = list(dict.fromkeys(itertools.chain.from_iterable(present)))
    if not all(isinstance(name, str) for name in names):
        return _maps(cells, place)
    is_sparse = 2 * sum(map(len, present)) < len(names) * len(present)
    if place.wanted is None and len(names) > _MOST_SPARSE_FIELDS and is_sparse:
        try:
            return _maps(cells, place)
        except ValueError:
            # The values have no one type.
            pass
    return _structs(cells, names, place)


def _structs(cells: list[Any], names: list[str], place: _Place) -> pa.Array:
    is_struct = place.wanted is not None and pa.types.is_struct(place.wanted)
    wanted = {field.name: field.type for field in place.wanted or ()} if is_struct else {}
    children = []
    for name in names:
        values = [None if cell is None else cell.get(name) for cell in cells]
        children.append(_array(values, place.inner(f".{name}", wanted.get(name))))
    if not names:
        return pa.array([None if cell is None else {} for cell in cells], pa.struct([]))
    return pa.StructArray.from_arrays(children, names, mask=_mask(cells))


def _maps(cells: list[Any], place: _Place) -> pa.Array:
    """From dicts, or from lists of pairs, as `to_pandas` gives them."""
    keys: list[Any] = []
    values: list[Any] = []
    for cell in _present(cells):
        if isinstance(cell, Mapping):
            keys += cell.keys()
            values += cell.values()
        elif all(type(pair) in _LISTS and len(pair) == 2 for pair in cell):
            keys += (key for key, _ in cell)
            values += (value for _, value in cell)
        else:
            raise place.error("a map is a dict, or a list of pairs of a key and a value")
    key_type, value_type = (getattr(place.wanted, name, None) for name in ("key_type", "item_type"))
    key_array = _array(keys, place.inner(".key", key_type, in_map=True))
    if key_array.null_count:
        raise place.error("a map's key cannot be null")
    key_array = key_array if keys else pa.array([], key_type)
    value_array = _array(values, place.inner(".value", value_type, in_map=True))
    return pa.MapArray.from_arrays(_offsets(cells), key_array, value_array, mask=_mask(cells))


def _lists(cells: list[Any], place: _Place) -> pa.Array:
    inner = place.inner("[]", getattr(place.wanted, "value_type", None))
    present = _present(cells)
    dtypes = {cell.dtype if getattr(cell, "ndim", 0) == 1 else None for cell in present}
    if len(dtypes) == 1 and getattr(dtypes.pop(), "kind", "O") != "O":
        items = pa.array(np.concatenate(present), from_pandas=not _keeps_nan(inner))
    else:
        items = _array(list(itertools.chain.from_iterable(present)), inner)
    return pa.ListArray.from_arrays(_offsets(cells), items, mask=_mask(cells))


def _keeps_nan(place: _Place) -> bool:
    """Elsewhere it marks a missing value, as it does when pandas writes Parquet."""
    return place.is_in_map and (place.wanted is None or pa.types.is_floating(place.wanted))


def _plain(values: list[Any], kinds: set[type], place: _Place) -> pa.Array:
    if kinds & _NULLS - {type(None)}:
        values = [None if type(value) in _NULLS else value for value in values]
    kinds = kinds - _NULLS
    _check_plain(values, kinds, place)
    is_number = all(issubclass(kind, int | float | np.number) for kind in kinds)
    from_pandas = not (is_number and _keeps_nan(place))
    try:
        array = pa.array(values, _uninferred_type(values, kinds, place), from_pandas=from_pandas)
    except (
        pa.ArrowInvalid,
        pa.ArrowNotImplementedError,
        pa.ArrowTypeError,
        OverflowError,
    ) as error:
        raise place.error(error) from None
    if isinstance(array, pa.ChunkedArray) and (is_text(array.type) or is_bytes(array.type)):
        array = array.cast(pa.large_string() if is_text(array.type) else pa.large_binary())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _check_plain(values: list[Any], kinds: set[type], place: _Place) -> None:
    """Refuses what pyarrow would change without a word."""
    if _count_unmixable(kinds) > 1:
        # Without the floats that only mark a missing value.
        kinds = {type(value) for value in values if pd.isna(value) is not True}
    if _count_unmixable(kinds) > 1:
        raise place.mixture(" and ".join(sorted(kind.__name__ for kind in kinds)))
    if any(issubclass(kind, dt.datetime) for kind in kinds):
        times = (value for value in values if isinstance(value, dt.datetime))
        if len({time.tzinfo is None for time in times if time is not pd.NaT}) > 1:
            raise place.mixture("times with and without a zone")
    if any(issubclass(kind, dt.time) for kind in kinds) and any(
        isinstance(value, dt.time) and value.tzinfo is not None for value in values
    ):
        raise place.error("a time of day has a zone, which Arrow cannot hold")


def _count_unmixable(kinds: set[type]) -> int:
    found = {next((one for one in _UNMIXABLE if issubclass(kind, one)), None) for kind in kinds}
    return len(found - {None})


def _uninferred_type(values: list[Any], kinds: set[type], place: _Place) -> pa.DataType | None:
    """The type of values for which pyarrow would infer one that is too small."""
    if pd.Timestamp in kinds and any(getattr(value, "nanosecond", 0) for value in values):
        return pa.timestamp("ns", pa.infer_type(values, from_pandas=True).tz)
    if pd.Timedelta in kinds and any(getattr(value, "nanoseconds", 0) for value in values):
        return pa.duration("ns")
    if int in kinds and _are_large_integers(values):
        is_decimal = place.wanted is not None and pa.types.is_decimal(place.wanted)
        return place.wanted if is_decimal else pa.uint64()
    return None


def _are_large_integers(values: list[Any]) -> bool:
    if max(value for value in values if type(value) is int) < 1 << 63:
        return False
    return all(type(value) is int or pd.isna(value) is True for value in values)
