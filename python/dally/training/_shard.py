"""One rank's share of a scan.

An epoch lays the stripes end to end in a random order and cuts their rows into batches. Each rank,
and each worker within it, takes a run of batches, and mixes the rows of several at a time. All of
it follows from the seed and the stripes' row counts, so no process needs to hear from another.
"""

from __future__ import annotations

import copy
import operator
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dally import _native
from dally._scan import Scan

# Enough to hide an object store's latency.
_COUNTING_THREADS = 16


def _checked(name: str, value: int, low: int, end: int | None = None) -> int:
    """As Python's integer, since sums and products of NumPy's would overflow."""
    value = operator.index(value)
    if value < low or (end is not None and value >= end):
        wanted = f"at least {low}" if end is None else f"from {low} to {end - 1}"
        raise ValueError(f"{name} must be {wanted}, not {value}")
    return value


class Shard:
    """The batches of one rank. Every rank gets as many, and no two get the same row.

    Making one runs the scan's filters once, to count the rows of each stripe. It can be pickled.
    A position holds only for the same ranks and workers, so new jobs should use `Loader`.

    Args:
        scan: What to read. It must have no `limit`, `rows` or `partition`.
        batch_size: The rows in a batch.
        rank: Which share this is, from 0.
        world_size: How many shares there are.
        seed: Shuffles anew in each epoch; it must be the same on all ranks. Without it, rows keep
            their order.
        shuffle_rows: About how many rows each worker holds and mixes at a time.
        drop_last: Leaves out the rows, fewer than `batch_size * world_size`, that do not fill a
            batch on every rank. If false, all are kept and batches are evenly smaller.
    """

    def __init__(
        self,
        scan: Scan,
        batch_size: int,
        *,
        rank: int = 0,
        world_size: int = 1,
        seed: int | None = None,
        shuffle_rows: int = 1 << 18,
        drop_last: bool = True,
    ) -> None:
        batch_size = _checked("batch_size", batch_size, 1)
        world_size = _checked("world_size", world_size, 1)
        rank = _checked("rank", rank, 0, world_size)
        seed = None if seed is None else _checked("seed", seed, 0)
        shuffle_rows = _checked("shuffle_rows", shuffle_rows, 1)
        self._schema = scan.schema
        self._stripes = scan.splits(1)
        with ThreadPoolExecutor(_COUNTING_THREADS) as pool:
            self._counts = list(pool.map(_count, self._stripes))
        rows = sum(self._counts)
        full_steps, rest = divmod(rows, batch_size * world_size)
        self._steps = full_steps + (rest > 0 and not drop_last)
        self._all_batches = self._steps * world_size
        self._used_rows = rows - rest if drop_last else rows
        self._first_batch = self._steps * rank
        self._seed = seed
        self._window = 1 if seed is None else max(shuffle_rows // batch_size, 1)

    def __len__(self) -> int:
        """The batches in an epoch, over all of this rank's workers."""
        return self._steps

    def batches(
        self, epoch: int = 0, start: int = 0, *, worker: int = 0, num_workers: int = 1
    ) -> Iterator[pa.RecordBatch]:
        """One worker's batches of an epoch.

        To resume, pass as `start` the number of batches that the rank had used. If it takes them
        from its workers in turn, as a `DataLoader` does, it gets just those that it would have got
        next, provided that the files and all other arguments are the same.
        """
        epoch = _checked("epoch", epoch, 0)
        start = _checked("start", start, 0, self._steps + 1)
        num_workers = _checked("num_workers", num_workers, 1)
        worker = _checked("worker", worker, 0, num_workers)
        # The turns start again at worker 0, which stands in for the one whose turn it was.
        turn = (worker + start) % num_workers
        each, extra = divmod(self._steps, num_workers)
        first = self._first_batch + turn * each + min(turn, extra)
        own = range(first, first + each + (turn < extra))
        return self._read(epoch, own, done=len(range(turn, start, num_workers)))

    def _read(self, epoch: int, own: range, done: int) -> Iterator[pa.RecordBatch]:
        left = own[done - done % self._window :] if done < len(own) else range(0)
        if not left:
            return
        source = _Feed(self._rows_from(epoch, self._boundary(left.start)), self._schema)
        for offset in range(0, len(left), self._window):
            window = left[offset : offset + self._window]
            base = self._boundary(window.start)
            count = self._boundary(window.stop) - base
            rows = _native.Rows(source.take(count))
            order = self._permutation(count, epoch, 1 + window.start)
            for batch in range(max(window.start, own.start + done), window.stop):
                chosen = order[self._boundary(batch) - base : self._boundary(batch + 1) - base]
                yield rows.take(chosen.tolist())
            # Before the next window is read.
            del rows

    def _boundary(self, batch: int) -> int:
        return batch * self._used_rows // self._all_batches

    def _permutation(self, count: int, epoch: int, purpose: int) -> NDArray[np.int64]:
        if self._seed is None:
            return np.arange(count)
        entropy = np.random.SeedSequence(self._seed, spawn_key=(epoch, purpose))
        # Unlike `Generator`, this gives the same numbers in every version of NumPy.
        return np.random.RandomState(np.random.MT19937(entropy)).permutation(count)

    def _rows_from(self, epoch: int, skip: int) -> Iterator[pa.RecordBatch]:
        for stripe in self._permutation(len(self._stripes), epoch, 0).tolist():
            expected, found = self._counts[stripe], 0
            if skip < expected:
                for batch in _fresh(self._stripes[stripe]).batches():
                    before, found = found, found + len(batch)
                    if found > expected:
                        break
                    yield batch.slice(min(max(skip - before, 0), len(batch)))
                if found != expected:
                    raise ValueError("the scan's predicate must keep the same rows every time")
            skip = max(skip - expected, 0)


def _fresh(stripe: Scan) -> Scan:
    """A copy, so that what it keeps of its file goes with it."""
    return Scan(copy.copy(stripe._files), stripe._options)


def _count(stripe: Scan) -> int:
    stored = stripe._files.split_rows
    if stored is not None and not stripe._given("filter", "predicate", "skip_damaged"):
        return stored
    return _fresh(stripe).count()


class _Feed:
    """Cuts batches into tables of any size."""

    def __init__(self, batches: Iterator[pa.RecordBatch], schema: pa.Schema) -> None:
        self._batches = (batch for batch in batches if len(batch))
        self._schema = schema
        self._rest: pa.RecordBatch | None = None

    def take(self, count: int) -> pa.Table:
        parts = []
        while count:
            batch = next(self._batches) if self._rest is None else self._rest
            parts.append(batch.slice(0, count))
            self._rest = batch.slice(count) if len(batch) > count else None
            count -= len(parts[-1])
        return pa.Table.from_batches(parts, self._schema)
