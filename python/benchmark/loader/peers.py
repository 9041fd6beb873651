"""The same batches from Parquet and Lance, with NumPy's help."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from files import DENSE_KEYS, EMBEDDING_WIDTH, GROUP_ROWS, SPARSE_KEYS, keys_as_columns
from lance.sampler import ShardedBatchSampler
from lance.torch.data import LanceDataset
from numpy.typing import NDArray

from dally.training import KeyedLists

Batch = dict[str, Any]
# As many rows as the loader mixes at once, in runs as long as its own where the format allows.
MIXED_ROWS, RUN_ROWS = 262_144, 2048


def converted(table: pa.Table, order: NDArray[Any] | None, size: int) -> Iterator[Batch]:
    """Converts all of `table` at once, so that little is left to do for each batch."""

    def column(name: str) -> pa.Array:
        return (table[name] if order is None else table[name].take(order)).combine_chunks()

    dense = [table[f"dense_features_{key}"].fill_null(0).to_numpy() for key in DENSE_KEYS]
    matrix, score = np.stack(dense, axis=1), column("score").to_numpy()
    embedding = table["embedding"].combine_chunks().values.to_numpy().reshape(-1, EMBEDDING_WIDTH)
    lists = [column(f"sparse_features_{key}") for key in SPARSE_KEYS]
    values = [(own.values.to_numpy(), own.offsets.to_numpy()) for own in lists]
    lengths = np.stack([pc.list_value_length(own).fill_null(0).to_numpy() for own in lists])
    keys = [str(key) for key in SPARSE_KEYS]
    for start in range(0, len(table), size):
        end = start + size
        rows = np.arange(start, end) if order is None else order[start:end]
        ids = np.concatenate([own[offsets[start] : offsets[end]] for own, offsets in values])
        yield {
            "score": score[start:end],
            "embedding": embedding.take(rows, axis=0),
            "dense_features": matrix.take(rows, axis=0),
            "sparse_features": KeyedLists(keys, ids, lengths[:, start:end].ravel(), None),
        }


def mixed(runs: Iterable[pa.Table], run_rows: int, size: int) -> Iterator[Batch]:
    rng, left = np.random.default_rng(1), iter(runs)
    while some := [run for _, run in zip(range(MIXED_ROWS // run_rows), left, strict=False)]:
        table = pa.concat_tables(some)
        yield from converted(table, rng.permutation(len(table)), size)


def parquet(path: Path, copies: int, size: int) -> Iterator[Batch]:
    file = pq.ParquetFile(path, memory_map=True)
    groups = np.random.default_rng(1).permutation(file.num_row_groups * copies)
    runs = (file.read_row_group(int(at) % file.num_row_groups, use_threads=False) for at in groups)
    has_maps = "dense_features" in file.schema_arrow.names
    return mixed(map(keys_as_columns, runs) if has_maps else runs, GROUP_ROWS, size)


def lance_runs(path: Path, rows: int) -> Iterable[pa.Table]:
    return LanceDataset(  # type: ignore[no-any-return]
        lance.dataset(path),
        rows,
        sampler=ShardedBatchSampler(0, 1, randomize=True, seed=1),
        to_tensor_fn=lambda batch, **_: pa.table(batch),
    )


def lance_batches(path: Path, size: int) -> Iterator[Batch]:
    """Lance's loader puts batches in a new order, and leaves their rows together."""
    return (batch for run in lance_runs(path, size) for batch in converted(run, None, size))


def lance_mixed(path: Path, size: int) -> Iterator[Batch]:
    return mixed(lance_runs(path, RUN_ROWS), RUN_ROWS, size)
