"""Making up for what DuckDB's Arrow stream loses of a relation.

Unless its connection has `arrow_lossless_conversion` set, UUIDs and JSON come as plain text, a
TIMETZ without its offset, and a 128-bit integer as a decimal that may not hold it. The setting is
the caller's own, so the relation's types are consulted instead. An interval's time wraps around
at 292 years either way.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dally._types import is_bytes, is_list, is_text, list_items, with_item

_ADVICE = "cast it, or SET arrow_lossless_conversion = true"


def restored_schema(schema: pa.Schema, types: list[Any]) -> pa.Schema:
    """With the extension types that DuckDB reads back as its own."""
    return pa.schema(map(_restored, schema, types), schema.metadata)


def _restored(field: pa.Field, declared: Any) -> pa.Field:
    kind, children = field.type, _children(declared)
    if is_text(kind) and str(declared) in ("UUID", "JSON"):
        kind = pa.uuid() if str(declared) == "UUID" else pa.json_(kind)
    elif is_bytes(kind) and declared.id == "bit":
        kind = pa.opaque(kind, "bit", "DuckDB")
    elif declared.id == "struct":
        kind = pa.struct(map(_restored, kind, children))
    elif declared.id == "map":
        kind = pa.map_(*map(_restored, [kind.key_field, kind.item_field], children))
    elif declared.id in ("list", "array"):
        kind = with_item(kind, _restored(kind.value_field, children[0]))
    return field.with_type(kind)


def _children(declared: Any) -> list[Any]:
    if declared.id not in ("struct", "map", "list", "array", "union"):
        return []
    children = [child for _, child in declared.children]
    # An array also lists its size, and a union its tag.
    return {"array": children[:1], "union": children[1:]}.get(declared.id, children)


def checked(batches: Iterator[pa.RecordBatch], types: list[Any]) -> Iterator[pa.RecordBatch]:
    """Refuses the values that DuckDB has changed."""
    risky = [(place, declared) for place, declared in enumerate(types) if _may_change(declared)]
    for batch in batches:
        for place, declared in risky:
            _check(batch.column(place), declared, batch.schema.names[place])
        yield batch


def _may_change(declared: Any) -> bool:
    is_risky = declared.id in ("hugeint", "uhugeint", "interval", "time with time zone")
    return is_risky or any(map(_may_change, _children(declared)))


def _check(array: pa.Array, declared: Any, name: str) -> None:
    kind = array.type
    if declared.id == "time with time zone" and pa.types.is_time(kind):
        if array.null_count < len(array):
            raise ValueError(f"DuckDB drops the offset of the TIMETZ in column {name!r}; {_ADVICE}")
    elif declared.id in ("hugeint", "uhugeint") and pa.types.is_decimal(kind):
        low, high = (bound.as_py() or 0 for bound in pc.min_max(array).values())
        if high >= 10**38 or low <= (-1 if declared.id == "uhugeint" else -(10**38)):
            raise ValueError(f"a {declared} in column {name!r} has over 38 digits; {_ADVICE}")
    elif declared.id == "interval" and array.null_count < len(array):
        # DuckDB has whole microseconds, so any rest is that of a product that has wrapped around.
        nanoseconds = _nanoseconds(array)
        if pc.not_equal(pc.multiply(pc.divide(nanoseconds, 1000), 1000), nanoseconds).true_count:
            raise ValueError(f"an INTERVAL in column {name!r} has more hours than Arrow can hold")
    elif children := _children(declared):
        for child, inner in zip(_child_arrays(array), children, strict=True):
            _check(child, inner, name)


def _nanoseconds(intervals: pa.Array) -> pa.Array:
    """Each interval is its months and days in one word, and these in the next."""
    valid, data = intervals.buffers()
    size, start = len(intervals), intervals.offset
    words = pa.Array.from_buffers(pa.int64(), 2 * (start + size), [None, data])
    pairs = pa.Array.from_buffers(pa.list_(pa.int64(), 2), size, [valid], -1, start, [words])
    return pc.list_element(pairs, 1)


def _child_arrays(array: pa.Array) -> list[pa.Array]:
    if pa.types.is_union(array.type):
        return [array.field(place) for place in range(array.type.num_fields)]
    if is_list(array.type) and not pa.types.is_map(array.type):
        return [list_items(array)]
    return list((list_items(array) if pa.types.is_map(array.type) else array).flatten())
