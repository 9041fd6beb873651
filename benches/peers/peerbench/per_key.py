"""The usual workaround for wide maps: a top-level column for each key."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .arrays import entries
from .query import Query


def column_name(map_name: str, key: int | str) -> str:
    return f"{map_name}__{key}"


def spread(batch: pa.RecordBatch, keys: dict[str, list[int]]) -> pa.RecordBatch:
    """Replaces each map in `keys` by a column for each of its keys, null where it is absent."""
    columns = {name: batch[name] for name in batch.schema.names if name not in keys}
    for name, known in keys.items():
        offsets, pairs = entries(batch[name])
        slots = pc.index_in(pairs.field(0), pa.array(known, pairs.field(0).type))
        owners = np.repeat(np.arange(batch.num_rows), np.diff(offsets))
        positions = np.full((len(known), batch.num_rows), -1, np.int32)
        positions[slots.to_numpy(), owners] = np.arange(len(pairs))
        for key, found in zip(known, positions, strict=True):
            columns[column_name(name, key)] = pairs.field(1).take(pa.array(found, mask=found < 0))
    return pa.record_batch(columns)


def translate(query: Query) -> Query:
    """The query for the same values as columns."""
    columns = [name for name in query.columns if name not in query.keys]
    columns += [column_name(name, key) for name, keys in query.keys.items() for key in keys]
    return replace(query, columns=tuple(columns), keys={})


def gather(batch: pa.RecordBatch, query: Query) -> pa.RecordBatch:
    """Rebuilds the maps or structs of `query` from the answer to its translation."""
    columns = {name: batch[name] for name in query.columns if name not in query.keys}
    for name, keys in query.keys.items():
        by_key = [batch[column_name(name, key)] for key in keys]
        if query.keys_as_struct:
            columns[name] = pa.StructArray.from_arrays(by_key, list(map(str, keys)))
            continue
        values = pa.concat_arrays(by_key)
        present = values.is_valid().to_numpy(zero_copy_only=False).reshape(len(keys), -1)
        rows, slots = np.nonzero(present.T)
        offsets = np.concatenate([[0], np.cumsum(present.sum(axis=0))]).astype(np.int32)
        columns[name] = pa.MapArray.from_arrays(
            offsets, np.array(keys, np.int32)[slots], values.take(slots * batch.num_rows + rows)
        )
    return pa.record_batch(columns)
