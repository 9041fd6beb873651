"""A checksum of an answer's names, values, nulls and order.

It ignores what engines may choose freely: batch boundaries, string layouts, dictionaries, the
width of offsets and decimals, the names of child fields, and the order of columns.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import xxhash

from .arrays import canonical, entries

Hashes = defaultdict[str, xxhash.xxh3_64]


@dataclass(frozen=True)
class Answer:
    rows: int
    checksum: str


def summarize(batches: Iterable[pa.RecordBatch]) -> Answer:
    hashes: Hashes = defaultdict(xxhash.xxh3_64)
    rows = 0
    for batch in batches:
        rows += batch.num_rows
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            _add(hashes, name, column.cast(canonical(column.type)))
    digests = sorted((part, running.hexdigest()) for part, running in hashes.items())
    return Answer(rows, xxhash.xxh3_64_hexdigest(repr(digests).encode()))


def _add(hashes: Hashes, path: str, array: pa.Array) -> None:
    """Feeds each part of the array to a running hash of its own, so batches may end anywhere."""
    if len(array) == 0:
        return
    if array.null_count:
        hashes[f"{path} validity"].update(array.is_valid().to_numpy(zero_copy_only=False).data)
        array = array.drop_null()
    else:
        hashes[f"{path} validity"].update(b"\1" * len(array))
    if len(array):
        _add_values(hashes, path, array)


def _add_values(hashes: Hashes, path: str, array: pa.Array) -> None:
    kind = array.type
    if pa.types.is_struct(kind):
        for index, child in enumerate(array.flatten()):
            _add(hashes, f"{path}.{index}", child)
    elif pa.types.is_map(kind) or pa.types.is_list(kind):
        offsets, children = entries(array)
        hashes[f"{path} lengths"].update(np.diff(offsets).astype(np.int32, copy=False).data)
        _add(hashes, f"{path}[]", children)
    elif pa.types.is_string(kind):
        _, ends, text = array.buffers()
        offsets = np.frombuffer(ends, np.int32, len(array) + 1, 4 * array.offset)
        hashes[f"{path} lengths"].update(np.diff(offsets).data)
        hashes[f"{path} text"].update(text[offsets[0] : offsets[-1]])
    elif pa.types.is_boolean(kind):
        hashes[f"{path} values"].update(array.to_numpy(zero_copy_only=False).data)
    else:
        width = kind.byte_width
        values = array.buffers()[1].slice(array.offset * width, len(array) * width)
        hashes[f"{path} values"].update(values)
