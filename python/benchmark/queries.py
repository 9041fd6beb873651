"""Times the six queries on the feature table from Python and from Rust, in turn.

Build both in release mode from one commit: `pip install ./python`, and
`cargo build --release --manifest-path python/Cargo.toml --example worker`.
"""

import argparse
import operator
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial

import dally

_TENTHS = f"id,dense_features{list(range(0, 200, 10))},sparse_features{list(range(0, 300, 10))}"
# The columns, and the filter.
QUERIES = {
    "Q1": ("", "pipeline_labels['burst'] IS NOT NULL"),
    "Q2": ("", "pipeline_labels['scattered'] IS NOT NULL"),
    "Q3": ("", "pipeline_labels['percent'] IS NOT NULL"),
    "Q4": (_TENTHS, ""),
    "Q5": ("", ""),
    "Q6": ("", "pipeline_labels['half'] IS NOT NULL"),
}
Run = Callable[[], tuple[int, float]]


def in_python(path: str, columns: str, filter: str, mode: str) -> tuple[int, float]:
    start = time.perf_counter()
    scan = dally.scan(path, columns or None, filter or None)
    kept = scan.to_table() if mode == "keep" else None
    rows = sum(map(len, scan.batches())) if kept is None else len(kept)
    return rows, time.perf_counter() - start


def in_rust(worker: "subprocess.Popen[str]", *request: str) -> tuple[int, float]:
    assert worker.stdin and worker.stdout
    print(*request, sep="\t", file=worker.stdin, flush=True)
    rows, seconds = worker.stdout.readline().split()
    return int(rows), float(seconds)


def rounds(runs: list[Run], least: int, seconds: float) -> list[list[float]]:
    """Each run's times, after a round that is not counted.

    They alternate strictly: one that ran twice in a row would find the processor's caches warm.
    """
    (rows,) = {run()[0] for run in runs}
    times: dict[Run, list[float]] = {run: [] for run in runs}
    end = time.monotonic() + seconds
    while len(times[runs[0]]) < least or time.monotonic() < end:
        for run in runs:
            found, taken = run()
            if found != rows:
                raise SystemExit(f"a run gave {found} rows, and not {rows}")
            times[run].append(taken)
    return list(times.values())


def summary(rust: list[float], python: list[float]) -> str:
    """The ratio is taken within each round, since the machine's speed may drift."""
    low, ratio, high = statistics.quantiles(map(operator.truediv, python, rust), n=4)
    times = " | ".join(f"{statistics.median(side) * 1e3:.2f}" for side in (rust, python))
    return f"{len(rust)} | {times} | {ratio:.2f} | {low:.2f} to {high:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worker", help="the program built from worker.rs")
    parser.add_argument("path", help="the feature table, as a Dally file")
    parser.add_argument("--modes", default="stream,keep")
    parser.add_argument("--queries", default=",".join(QUERIES))
    parser.add_argument("--seconds", type=float, default=5, help="for each query and mode")
    parser.add_argument("--rounds", type=int, default=12, help="at least so many")
    args = parser.parse_args()
    print("| Query | Mode | Rounds | Rust, ms | Python, ms | Ratio | Quartiles |")
    print("|---" * 7 + "|")
    pipe = subprocess.PIPE
    with subprocess.Popen([args.worker], stdin=pipe, stdout=pipe, text=True) as worker:
        for mode in args.modes.split(","):
            for name in args.queries.split(","):
                request = (args.path, *QUERIES[name], mode)
                runs: list[Run] = [partial(in_rust, worker, *request), partial(in_python, *request)]
                times = summary(*rounds(runs, args.rounds, args.seconds))
                print(f"| {name} | {mode} | {times} |", flush=True)


if __name__ == "__main__":
    main()
