"""Giving arrays the types of a writer's schema, without changing a value.

pyarrow's own cast cuts the time off a timestamp, makes 2 true and 1e300 infinite, and drops a
struct's extra fields. So nested types are taken apart here, and each plain cast is checked by
casting back.
"""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from dally import _enums, _variant
from dally._native import plain
from dally._types import is_bytes, is_list, is_text, list_items, list_lengths

_UUID = "^[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}$"


class _Unfit(Exception):
    """Why an array cannot have a type. Whoever knows the array's name reports it."""


@dataclass(frozen=True)
class Converter:
    schema: pa.Schema
    # Python has only doubles, so to ask for a narrower float is to ask for the nearest one.
    rounds_floats: bool

    def batch(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Columns are matched by name."""
        if batch.schema.equals(self.schema, check_metadata=True):
            return batch
        names, wanted = batch.schema.names, self.schema.names
        columns = batch.columns
        if names != wanted:
            _check_names(names, wanted)
            columns = [batch[name] for name in wanted]
        if not columns:
            return batch
        pairs = zip(columns, self.schema, strict=True)
        arrays = [self._field(column, field, field.name) for column, field in pairs]
        for array, field in zip(arrays, self.schema, strict=True):
            if _enums.has_enum(field):
                _enums.check(array, field, field.name)
        return pa.RecordBatch.from_arrays(arrays, schema=self.schema)

    def _field(self, array: pa.Array, field: pa.Field, path: str, hidden: int = 0) -> pa.Array:
        """`hidden` of the nulls are those of the struct around it."""
        with _reported(path, field.type):
            if array.type != field.type and _variant.is_variant(field):
                array = _variant.encoded(array, path)
            array = self._array(array, field.type, path)
            if not field.nullable and array.null_count > hidden:
                raise _Unfit("it is not nullable but holds a null")
            return array

    def _array(self, array: pa.Array, kind: pa.DataType, path: str) -> pa.Array:
        if array.type == kind:
            return array
        if array.null_count == len(array) and not pa.types.is_dictionary(array.type):
            return pa.nulls(len(array), kind)
        if isinstance(array, pa.ExtensionArray):
            if array.type.extension_name == "pandas.period":
                raise _Unfit("it holds periods, whose numbers mean nothing without their type")
            # Those of a tensor and of an interval.
            for parameter in ("shape", "closed"):
                own = getattr(array.type, parameter, None)
                if own is not None and getattr(kind, parameter, own) != own:
                    raise _Unfit(f"it is {array.type}")
            return self._array(array.storage, kind, path)
        if pa.types.is_dictionary(kind):
            return self._dictionary(array, kind, path)
        if pa.types.is_dictionary(array.type) or pa.types.is_run_end_encoded(array.type):
            return self._array(plain(array), kind, path)
        if isinstance(kind, pa.BaseExtensionType):
            if kind == pa.uuid() and is_text(array.type):
                array = _parse_uuids(array)
            storage = self._array(array, kind.storage_type, path)
            return pa.ExtensionArray.from_storage(kind, storage)
        if pa.types.is_run_end_encoded(kind):
            values = self._array(array, kind.value_type, path)
            return pc.run_end_encode(values, run_end_type=kind.run_end_type)
        if pa.types.is_struct(kind) and pa.types.is_struct(array.type):
            return self._struct(array, kind, path)
        if is_list(kind) and is_list(array.type):
            return self._lists(array, kind, path)
        if pa.types.is_null(kind):
            hint = "give the column a type, or drop it from the table and add it again"
            raise _Unfit(f"it is {array.type}; {hint}")
        if _family(kind) is None or _family(kind) != _family(array.type):
            raise _Unfit(f"it is {array.type}")
        return self._values(array, kind)

    def _dictionary(self, array: pa.Array, kind: pa.DictionaryType, path: str) -> pa.Array:
        if not pa.types.is_dictionary(array.type):
            if kind.ordered:
                raise _Unfit("it is not a category, so nothing gives the order of its values")
            array = self._array(array, kind.value_type, path).dictionary_encode()
        values = self._array(array.dictionary, kind.value_type, path)
        codes = array.indices.cast(kind.index_type)
        return pa.DictionaryArray.from_arrays(codes, values, ordered=kind.ordered)

    def _struct(self, array: pa.StructArray, kind: pa.StructType, path: str) -> pa.Array:
        given = dict(zip(array.type.names, array.flatten(), strict=True))
        if len(given) < array.type.num_fields:
            raise _Unfit("several of its fields have one name")
        children = []
        for field in kind:
            child = given.pop(field.name) if field.name in given else pa.nulls(len(array))
            children.append(self._field(child, field, f"{path}.{field.name}", array.null_count))
        if given:
            raise _Unfit(f"the schema lacks its field {next(iter(given))!r}")
        return pa.Array.from_buffers(kind, len(array), [_validity(array)], children=children)

    def _lists(self, array: pa.Array, kind: pa.DataType, path: str) -> pa.Array:
        items, lengths = list_items(array), list_lengths(array)
        if pa.types.is_map(kind):
            items = self._entries(items, kind, path)
        else:
            items = self._field(items, kind.value_field, f"{path}[]")
        if pa.types.is_fixed_size_list(kind):
            _refuse_any(pc.not_equal(lengths, kind.list_size), lengths, "it has a list of {} items")
            return _fixed_size_lists(kind, lengths.is_valid(), items)
        return _from_lengths(kind, lengths, items)

    def _entries(self, entries: pa.Array, kind: pa.MapType, path: str) -> pa.Array:
        if not len(entries):
            return pa.array([], pa.struct([kind.key_field, kind.item_field]))
        if not pa.types.is_struct(entries.type) or entries.type.num_fields != 2:
            raise _Unfit(f"it is a list of {entries.type}, and not of keys and values")
        keys, values = entries.flatten()
        keys = self._field(keys, kind.key_field, f"{path}.key")
        values = self._field(values, kind.item_field, f"{path}.value")
        return pa.StructArray.from_arrays([keys, values], fields=[kind.key_field, kind.item_field])

    def _values(self, array: pa.Array, kind: pa.DataType) -> pa.Array:
        result = _cast(array, kind)
        if _family(kind) in ("text", "bytes"):
            return result
        if pa.types.is_floating(array.type):
            array, back = array.cast(pa.float64()), _cast(result, pa.float64())
            if self.rounds_floats and pa.types.is_floating(kind):
                changed = pc.not_equal(pc.is_inf(array), pc.is_inf(back))
            else:
                changed = pc.and_(pc.not_equal(array, back), pc.invert(pc.is_nan(back)))
        else:
            changed = pc.not_equal(array, _cast(result, array.type))
        _refuse_any(changed, array, "that would change the value {}")
        return result


def converted(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """For a schema that nobody asked for, so that not even a float is rounded."""
    return map(Converter(schema, rounds_floats=False).batch, batches)


def _check_names(names: Sequence[str], wanted: Sequence[str]) -> None:
    given, known = collections.Counter(names), set(wanted)
    for name, count in given.items():
        if name not in known:
            raise ValueError(f"the schema has no column {name!r}, which the data has")
        if count > 1:
            raise ValueError(
                f"several columns are named {name!r}, so the order must be the schema's"
            )
    for name in wanted:
        if not given[name]:
            raise ValueError(f"the data has no column {name!r}, which the schema has")
        given[name] -= 1


@contextlib.contextmanager
def _reported(path: str, kind: pa.DataType) -> Iterator[None]:
    try:
        yield
    except (_Unfit, pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
        raise ValueError(f"cannot write column {path!r} as {kind}: {error}") from None


def _refuse_any(wrong: pa.BooleanArray, values: pa.Array, reason: str) -> None:
    if wrong.true_count:
        raise _Unfit(reason.format(values[pc.index(wrong, True).as_py()]))


def _family(kind: pa.DataType) -> str | None:
    """A value means the same in each type of one family that can hold it."""
    types = pa.types
    if types.is_timestamp(kind) or types.is_date(kind):
        return "instant" if getattr(kind, "tz", None) else "date and time"
    families = {
        "number": (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean),
        "text": (is_text,),
        "bytes": (is_bytes,),
        "time": (types.is_time,),
        "duration": (types.is_duration,),
    }
    return next((name for name, tests in families.items() if any(t(kind) for t in tests)), None)


def _cast(array: pa.Array, kind: pa.DataType) -> pa.Array:
    """pyarrow's, without its refusals of values that do fit."""
    if pa.types.is_integer(array.type) and pa.types.is_decimal(kind):
        return array.cast(pa.decimal128(20)).cast(kind)
    if pa.types.is_decimal(array.type) and pa.types.is_floating(kind):
        # The direct way does not always give the nearest float.
        return array.cast(pa.string()).cast(kind)
    return array.cast(kind, safe=not pa.types.is_floating(kind))


def _validity(array: pa.Array) -> pa.Buffer | None:
    return array.is_valid().buffers()[1] if array.null_count else None


def _from_lengths(kind: pa.DataType, lengths: pa.Array, items: pa.Array) -> pa.Array:
    is_large = pa.types.is_large_list(kind) or pa.types.is_large_list_view(kind)
    width = pa.int64() if is_large else pa.int32()
    sizes = pa.concat_arrays([lengths.fill_null(0).cast(width)])
    offsets = pa.concat_arrays([pa.array([0], width), pc.cumulative_sum_checked(sizes)])
    buffers = [_validity(lengths), offsets.buffers()[1], sizes.buffers()[1]]
    return pa.Array.from_buffers(kind, len(lengths), buffers[: kind.num_buffers], children=[items])


def _fixed_size_lists(kind: pa.DataType, is_valid: pa.BooleanArray, items: pa.Array) -> pa.Array:
    """In these, a null list takes up items too."""
    lists = pa.Array.from_buffers(kind, is_valid.true_count, [None], children=[items])
    runs, parts, row = pc.run_end_encode(is_valid), [], 0
    for end, is_run_valid in zip(runs.run_ends.to_pylist(), runs.values.to_pylist(), strict=True):
        parts.append(lists[: end - row] if is_run_valid else pa.nulls(end - row, kind))
        lists, row = lists[end - row :] if is_run_valid else lists, end
    return pa.concat_arrays(parts)


def _parse_uuids(texts: pa.Array) -> pa.Array:
    texts = texts.cast(pa.large_string())
    _refuse_any(pc.invert(pc.match_substring_regex(texts, _UUID)), texts, "{} is not a UUID")
    digits = "".join(texts.fill_null("0" * 32).to_pylist()).replace("-", "")
    buffers = [_validity(texts), pa.py_buffer(bytes.fromhex(digits))]
    return pa.Array.from_buffers(pa.binary(16), len(texts), buffers)
