"""Shuffled batches that can be resumed on any ranks and workers."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from dally import _native
from dally._scan import Scan
from dally._stats import IoStats, io_stats
from dally.training._position import SharedPosition


class KeyedLists(NamedTuple):
    """Lists in the layout of TorchRec's `KeyedJaggedTensor`, whose arguments have these names.

    `values` has the items of the first key in each row, then those of the second key, and so on.
    `lengths` says how many those are, in the same order. `weights` has a number for each of
    `values` if the items are pairs of an id and a weight.
    """

    keys: list[str]
    values: NDArray[Any]
    lengths: NDArray[np.int32]
    weights: NDArray[Any] | None


Tensors: TypeAlias = dict[str, NDArray[Any] | KeyedLists]


@dataclass(frozen=True, kw_only=True)
class TensorOptions:
    """How `Loader.tensors` converts one column.

    Args:
        dtype: The type of its numbers, or of its ids; by default, their own.
        fill: What stands for a null, or a dict of that for each key. Without it, an absent or null
            key is 0, and any other null is an error.
        max_length: Keeps only the first so many items of each list.
        keep_last: Makes `max_length` keep the last items instead, as suits a history.
        width: Makes a matrix of a column of lists, all of which must have this many items.
    """

    dtype: DTypeLike | None = None
    fill: float | Mapping[Any, float] | None = None
    max_length: int | None = None
    keep_last: bool = False
    width: int | None = None


def _for_native(options: TensorOptions) -> dict[str, Any]:
    own = dict(vars(options))
    if (dtype := own.pop("dtype")) is not None:
        own["type"] = pa.schema({"": pa.from_numpy_dtype(dtype)})
    if isinstance(options.fill, Mapping):
        own["key_fills"] = [(str(key), fill) for key, fill in own.pop("fill").items()]
    return own


def _tensors(columns: Any) -> Tensors:
    tensors = Tensors()
    for name, values, lists in columns:
        if lists is None:
            tensors[name] = np.asarray(values)
        else:
            keys, lengths, weights = lists
            weights = weights and np.asarray(weights)
            tensors[name] = KeyedLists(keys, np.asarray(values), np.asarray(lengths), weights)
    return tensors


class Loader:
    """One rank's batches of a scan, for training.

    The global batches, each of which is the batches of all ranks at one step, depend only on the
    data, the seed, the epoch and `batch_size * world_size`. So a job can go on from its
    `state_dict` with any other number of ranks and workers. Making a loader runs the scan's filter
    and predicate, once for all epochs, and so does unpickling one. Its copies in worker processes
    follow its `set_epoch`.

    Args:
        scan: What to read. It must have no `rows`, `limit`, `reverse` or `skip_damaged`.
        batch_size: The rows in a batch of this rank.
        seed: Shuffles anew in each epoch; it must be the same on all ranks. Without it, rows keep
            their order.
        rank: Which share this is, from 0.
        world_size: How many shares there are.
        sample: The share of the rows to keep, drawn anew in each epoch; or a dict of SQL conditions
            and the shares to keep of the rows that meet them, as in `{"label = 0": 0.1}`.
        strict: Refuses columns that name a map key which no file has, and a condition of `sample`
            that no row meets.
        drop_last: Leaves out the rows that do not fill a last global batch. If false, the ranks
            share them evenly, and one may get an empty batch.
        run_rows: How many neighbouring rows the shuffle reads together; by default, 2,048. With 1,
            each row is drawn by itself, which suits files with a row copy.
        memory: The bytes that each worker may hold; by default, 1 GiB. It never changes a batch.
    """

    def __init__(
        self,
        scan: Scan,
        batch_size: int,
        *,
        seed: int | None = None,
        rank: int = 0,
        world_size: int = 1,
        sample: float | Mapping[str, float] | None = None,
        strict: bool = False,
        drop_last: bool = True,
        run_rows: int | None = None,
        memory: int | None = None,
    ) -> None:
        rates = {} if sample is None else sample
        options = {
            "seed": seed,
            "rank": rank,
            "world_size": world_size,
            "sample": list(rates.items()) if isinstance(rates, Mapping) else [("TRUE", rates)],
            "strict": strict,
            "drop_last": drop_last,
            "run_rows": run_rows,
            "memory": memory,
        }
        self._arguments = scan, batch_size, options
        self._loader = _native.Loader(scan._with_rows_moved, batch_size, options)
        self._shared = SharedPosition(self.state_dict(0))

    def _move(self, loader: _native.Loader) -> None:
        self._loader = loader
        self._shared = self._shared.moved_to(self.state_dict(0))

    def _following(self) -> _native.Loader:
        if not self._shared.is_own and (state := self._shared.ahead_of(self.state_dict(0))):
            self._loader = self._loader.at_state(json.dumps(state))
        return self._loader

    @property
    def epoch(self) -> int:
        """The epoch that its batches belong to."""
        return self._loader.epoch

    def set_epoch(self, epoch: int) -> None:
        """Moves to the start of another epoch. Naming the one that it is in keeps its position."""
        self._move(self._loader.at_epoch(epoch))

    def __len__(self) -> int:
        """The batches that are left of the epoch for this rank, over all its workers."""
        return self._loader.num_batches

    def batches(self, *, worker: int = 0, num_workers: int = 1) -> Iterator[pa.RecordBatch]:
        """One worker's batches, from the loaded state to the end of the epoch.

        The rank's batches are those of its workers in turn, as a `DataLoader` takes them.
        """
        return self._following().batches(worker, num_workers)

    def tensors(
        self,
        options: Mapping[str, TensorOptions] | None = None,
        *,
        worker: int = 0,
        num_workers: int = 1,
    ) -> Iterator[Tensors]:
        """The same batches as dicts of NumPy arrays, which `torch.from_numpy` takes as they are.

        A column of numbers is a vector. Chosen keys with numbers are one matrix, and so is a list
        of a fixed size. Chosen keys with lists, and other lists, are `KeyedLists`.
        """
        given = [(name, _for_native(own)) for name, own in (options or {}).items()]
        return map(_tensors, self._following().tensors(worker, num_workers, given))

    def state_dict(self, batches_used: int) -> dict[str, Any]:
        """The position after this rank has used so many batches of `batches` or `tensors`.

        It is plain JSON, and the same on all ranks.
        """
        state: dict[str, Any] = json.loads(self._loader.state(batches_used))
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Moves to the position of a state, and to the files or the version that it had.

        The ranks, the workers and the memory may have changed, and either the columns or the files
        that lie beside those.
        """
        self._move(self._loader.at_state(json.dumps(dict(state))))

    def io_stats(self) -> IoStats:
        """What it and its scan have read so far, in this process."""
        return io_stats(self._loader.io_stats())

    def __getstate__(self) -> tuple[Any, ...]:
        return self._arguments, self.state_dict(0), self._shared.for_pickling()

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        self._arguments, state, shared = pickled
        scan, batch_size, options = self._arguments
        loader = _native.Loader(scan._with_rows_moved, batch_size, options)
        self._loader = loader.at_state(json.dumps(state))
        self._shared = shared or SharedPosition(state)
