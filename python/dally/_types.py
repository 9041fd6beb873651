"""Questions about Arrow's types that pyarrow has no one call for."""

from __future__ import annotations

from collections.abc import Callable

import pyarrow as pa


def plain_type(kind: pa.DataType) -> pa.DataType:
    """The type of the values, under any dictionary or run-end encoding."""
    while pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        kind = kind.value_type
    return kind


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_bytes(kind: pa.DataType) -> bool:
    is_variable = kind in (pa.binary(), pa.large_binary(), pa.binary_view())
    return bool(is_variable or pa.types.is_fixed_size_binary(kind))


def is_list(kind: pa.DataType) -> bool:
    """A list of any layout. A map is one too, of its entries."""
    return hasattr(kind, "value_field") or pa.types.is_map(kind)


def is_extension(field: pa.Field) -> bool:
    """Whether or not pyarrow knows the extension."""
    is_named = b"ARROW:extension:name" in (field.metadata or {})
    return is_named or isinstance(plain_type(field.type), pa.BaseExtensionType)


def retyped(field: pa.Field, change: Callable[[pa.DataType], pa.DataType]) -> pa.Field:
    """With `change` applied to its type, and then to those within the result."""
    kind = change(field.type)
    if pa.types.is_struct(kind):
        kind = pa.struct(retyped(child, change) for child in kind)
    elif pa.types.is_map(kind):
        key, item = retyped(kind.key_field, change), retyped(kind.item_field, change)
        kind = pa.map_(key, item, kind.keys_sorted)
    elif is_list(kind):
        kind = with_item(kind, retyped(kind.value_field, change))
    return field if kind == field.type else field.with_type(kind)


def with_item(lists: pa.DataType, item: pa.Field) -> pa.DataType:
    """A list of the same layout."""
    if pa.types.is_fixed_size_list(lists):
        return pa.list_(item, lists.list_size)
    layouts = (pa.list_, pa.large_list, pa.list_view, pa.large_list_view)
    return next(kind for layout in layouts if (kind := layout(item)).id == lists.id)


def list_items(lists: pa.Array) -> pa.Array:
    """The items of the lists, or the entries of the maps, that are not null."""
    if pa.types.is_map(lists.type):
        lists = _as_entries(lists)
    return lists.flatten()


def list_lengths(lists: pa.Array) -> pa.Array:
    """Null for a null list."""
    return (_as_entries(lists) if pa.types.is_map(lists.type) else lists).value_lengths()


def _as_entries(maps: pa.MapArray) -> pa.ListArray:
    kind, buffers = pa.list_(maps.values.type), maps.buffers()[:2]
    return pa.Array.from_buffers(kind, len(maps), buffers, -1, maps.offset, [maps.values])
