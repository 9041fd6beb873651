"""Plain operations on Arrow data in memory."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from .query import NOT_NULL, PLAIN, VIEWS, Condition

Indices = npt.NDArray[np.int64]

KERNELS = {"=": "equal", "<": "less", "<=": "less_equal", ">": "greater", ">=": "greater_equal"}
SORTED_BATCH_ROWS = 8192


def read_batches(path: Path, mapped: bool = True) -> Iterator[pa.RecordBatch]:
    reader = pa.ipc.open_file(pa.memory_map(str(path)) if mapped else pa.OSFile(str(path)))
    return (reader.get_batch(index) for index in range(reader.num_record_batches))


def write_batches(path: Path, batches: Iterator[pa.RecordBatch]) -> None:
    first = next(batches)
    with pa.ipc.new_file(str(path), first.schema) as writer:
        writer.write_batch(first)
        for batch in batches:
            writer.write_batch(batch)


def repeated(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.RecordBatch]:
    """The batches over and over, up to `rows` rows, without copying them."""
    for batch in cycle(batches):
        yield batch.slice(0, rows)
        rows -= batch.num_rows
        if rows <= 0:
            return


def canonical(kind: pa.DataType) -> pa.DataType:
    """One type for the same values. Views become strings, as `take` has no kernel for them."""
    if pa.types.is_string_view(kind) or pa.types.is_large_string(kind):
        return pa.string()
    if pa.types.is_dictionary(kind):
        return canonical(kind.value_type)
    if pa.types.is_decimal(kind):
        return pa.decimal128(kind.precision, kind.scale)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(canonical(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(canonical(kind.key_type), canonical(kind.item_type))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.list_(canonical(kind.value_type))
    return kind


def with_canonical_types(batch: pa.RecordBatch) -> pa.RecordBatch:
    return pa.record_batch([c.cast(canonical(c.type)) for c in batch.columns], batch.schema.names)


def entries(array: pa.Array) -> tuple[npt.NDArray[np.int32], pa.Array]:
    """The offsets, from zero, and the children of a list or map array that may be a slice."""
    offsets = array.offsets.to_numpy()
    return offsets - offsets[0], array.values.slice(offsets[0], offsets[-1] - offsets[0])


def literal(text: str, data_type: pa.DataType) -> pa.Scalar:
    return pa.scalar(text).cast(data_type)


def holds(condition: Condition, values: pa.Array) -> pa.Array:
    if condition.op == NOT_NULL:
        return values.is_valid()
    return pc.call_function(KERNELS[condition.op], [values, literal(condition.value, values.type)])


def matching_rows(condition: Condition, batches: Iterable[pa.RecordBatch]) -> Indices:
    """The numbers of the rows that pass a condition on a key, given the map's column alone."""
    found, first_row = [], 0
    for batch in batches:
        found.append(_rows_with_key(condition, batch.column(0)) + first_row)
        first_row += batch.num_rows
    return np.concatenate(found)


def _rows_with_key(condition: Condition, maps: pa.Array) -> Indices:
    """Several times faster than `pc.map_lookup`."""
    offsets, pairs = entries(maps)
    keys, values = pairs.flatten()
    has_key = pc.equal(keys, literal(str(condition.key), keys.type))
    found = np.flatnonzero(has_key.to_numpy(zero_copy_only=False))
    if condition.op != NOT_NULL or values.null_count:
        if pa.types.is_string_view(values.type):
            # `take` has no kernel for views.
            passed = holds(condition, values).take(found)
        else:
            passed = holds(condition, values.take(found))
        found = found[passed.fill_null(False).to_numpy(zero_copy_only=False)]
    return np.searchsorted(offsets, found.astype(offsets.dtype), side="right").astype(np.int64) - 1


def keep_keys(maps: pa.Array, wanted: Sequence[int | str]) -> pa.Array:
    """The maps, which must not be null, with only the wanted keys."""
    offsets, pairs = entries(maps)
    is_wanted = pc.is_in(pairs.field(0), pa.array(wanted, maps.type.key_type))
    kept = np.flatnonzero(is_wanted.to_numpy(zero_copy_only=False))
    keys, values = pairs.take(kept).flatten()
    return pa.MapArray.from_arrays(np.searchsorted(kept, offsets).astype(np.int32), keys, values)


def sort_keys(maps: pa.Array) -> pa.Array:
    """The maps, each with its entries in the order of their keys."""
    offsets, pairs = entries(maps)
    owners = np.repeat(np.arange(len(maps)), np.diff(offsets))
    # Comparing the ranks of the few distinct keys is far quicker than comparing text.
    keys = pairs.field(0).dictionary_encode()
    ranks = pc.rank(keys.dictionary).take(keys.indices).to_numpy().astype(np.int64)
    order = np.argsort(owners * (len(keys.dictionary) + 1) + ranks, kind="stable")
    return pa.MapArray.from_arrays(offsets, *pairs.take(order).flatten(), mask=maps.is_null())


def sort_rows(table: pa.Table) -> Iterator[pa.RecordBatch]:
    """The rows in the order of their scalars, or else of their text maps' values.

    Rows that these do not tell apart must be equal.
    """
    whole = table.combine_chunks()
    leaves = whole.flatten()
    columns = [leaves[name] for name in sorted(leaves.column_names)]
    scalars = [column for column in columns if not pa.types.is_nested(column.type)]
    keys = scalars or [_joined_values(maps.chunk(0)) for maps in columns]
    names = [str(number) for number in range(len(keys))]
    order = pc.sort_indices(pa.table(keys, names), [(name, "ascending") for name in names])
    for start in range(0, len(order), SORTED_BATCH_ROWS):
        yield from whole.take(order[start : start + SORTED_BATCH_ROWS]).to_batches()


def _joined_values(maps: pa.Array) -> pa.Array:
    offsets, pairs = entries(maps)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, pairs.field(1)), "\n")


def string_types(kind: pa.DataType) -> set[str]:
    """The layouts of strings that occur in a type, at any depth."""
    if pa.types.is_dictionary(kind):
        return {"dictionary"}
    if pa.types.is_string_view(kind):
        return {VIEWS}
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return {PLAIN}
    return {
        name for index in range(kind.num_fields) for name in string_types(kind.field(index).type)
    }
