"""Measures the loader's speed beside a raw scan, Parquet and Lance; its memory; and its shuffle.

It needs Linux, the package in release mode (`pip install ./python`), `pylance` and `torch`.
"""

import argparse
import math
import multiprocessing
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import files
import numpy as np
import pyarrow as pa

import dally
from dally.training import Loader, Shard

SIZES = (1024, 256)
SORTED_ROWS = 2_000_000


def scan(folder: Path) -> dally.Scan:
    return dally.scan(folder, files.COLUMNS, keys_as="struct", threads=1)


def loaded(folder: Path, size: int, memory: int | None = None) -> Iterable[Any]:
    return Loader(scan(folder), size, seed=1, memory=memory).tensors()


def cpu_seconds(run: Callable[[], Iterable[Any]]) -> float:
    start = time.process_time()
    for _ in run():
        pass
    return time.process_time() - start


def totals(batches: Iterable[Any]) -> tuple[int, ...]:
    """Sums for each column and key that tie numbers to their row's label, in any order of rows."""

    def sums(batch: Any) -> Any:
        score, sparse = batch["score"], batch["sparse_features"]
        lengths = sparse.lengths.reshape(len(sparse.keys), -1).T
        numbers = [batch["embedding"], batch["dense_features"], lengths]
        bits = np.hstack([own.copy().view(np.uint32) for own in numbers])
        labels = score.view(np.uint32)
        ids = sparse.values.view(np.uint64) ^ np.tile(labels, len(sparse.keys)).repeat(
            sparse.lengths
        )
        return np.append((bits ^ labels[:, None]).sum(axis=0, dtype=np.uint64), ids.sum())

    return tuple(np.sum([sums(batch) for batch in batches], axis=0))


def speed(folder: Path, copies: int, rounds: int) -> None:
    # Imported here, so that the processes whose memory is measured do not load torch.
    import peers

    ways: dict[str, Callable[[int], Iterable[Any]]] = {
        "Dally, `Loader.tensors`": partial(loaded, folder / "dally"),
        "Parquet, keys as columns": partial(peers.parquet, folder / "columns.parquet", copies),
        "Parquet, maps": partial(peers.parquet, folder / "maps.parquet", copies),
        "Lance, keys as columns, rows mixed": partial(peers.lance_mixed, folder / "columns.lance"),
        "Lance, keys as columns, rows not mixed": partial(
            peers.lance_batches, folder / "columns.lance"
        ),
    }
    if len({totals(run(SIZES[0])) for run in ways.values()}) > 1:
        raise SystemExit("the contenders give different numbers")
    runs: dict[tuple[str, int], Callable[[], Iterable[Any]]]
    runs = {(name, size): partial(run, size) for name, run in ways.items() for size in SIZES}
    runs["raw", 0] = lambda: scan(folder / "dally").batches()
    times = [{case: cpu_seconds(run) for case, run in runs.items()} for _ in range(rounds)]
    rows = scan(folder / "dally").count()
    rates = {case: rows / statistics.median(one[case] for one in times) for case in runs}
    print(f"{rows} rows. The raw scan gives {rates['raw', 0]:,.0f} in a CPU-second.\n")
    print("| Rows a CPU-second |", " | ".join(f"Batches of {n} | Of the scan" for n in SIZES), "|")
    print("|---" * 5 + "|")
    for name in ways:
        cells = (f"{rates[name, n]:,.0f} | {rates[name, n] / rates['raw', 0]:.2f}" for n in SIZES)
        print(f"| {name} |", " | ".join(cells), "|")


def resident_mib(field: str) -> float:
    (kib,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kib) / 1024


def epoch_alone(folder: Path, budget_mib: int) -> str:
    before = resident_mib("VmRSS")
    seconds = cpu_seconds(partial(loaded, folder, SIZES[0], budget_mib << 20))
    peak, rows = resident_mib("VmHWM") - before, scan(folder).count()
    return f"| {rows:,} | {budget_mib} | {peak:.0f} | {rows / seconds:,.0f} |"


def memory(folder: Path) -> None:
    print("\n| Rows | Budget, MiB | Peak, MiB | Rows a CPU-second |\n" + "|---" * 4 + "|")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for budget_mib in (1024, 256):
            for name in ("dally", "tenfold"):
                print(pool.apply(epoch_alone, (folder / name, budget_mib)))


def spread(folder: Path) -> None:
    dally.write(pa.table({"time": np.arange(SORTED_ROWS)}), folder / "sorted.dally")
    times = dally.scan(folder / "sorted.dally")
    print("\n| Batch | Spread of a perfect shuffle: `Loader` | `Shard` |\n" + "|---" * 3 + "|")
    for size in SIZES:
        perfect, cells = SORTED_ROWS / math.sqrt(12 * size), []
        for own in (Loader(times, size, seed=1), Shard(times, size, seed=1)):
            means = [batch["time"].to_numpy().mean() for batch in own.batches()]
            cells.append(f"{np.std(means) / perfect:.2f}x")
        print(f"| {size} |", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("impressions", type=Path, help="the impression table, as an Arrow file")
    parser.add_argument("--copies", type=int, default=4, help="how often an epoch has the table")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        files.prepare(args.impressions, Path(name), args.copies)
        speed(Path(name), args.copies, args.rounds)
        memory(Path(name))
        spread(Path(name))


if __name__ == "__main__":
    main()
