"""Times grouping by one key in DuckDB, with all keys of the trace table as columns, and on Parquet.

Build the package in release mode: `pip install ./python`.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import duckdb

import dally

Result = TypeVar("Result")


def timed(run: Callable[[], Result]) -> tuple[Result, float]:
    """In milliseconds."""
    start = time.perf_counter()
    return run(), (time.perf_counter() - start) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dally", help="the trace table, as a Dally file")
    parser.add_argument("parquet", help="the same, as Parquet with maps")
    parser.add_argument("--map", default="attributes")
    parser.add_argument("--key", default="http.status_code")
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    connection = duckdb.connect()
    connection.read_parquet(args.parquet).create_view("maps")
    column = f'"{args.map}.{args.key}"'
    query = f"SELECT {column}, count(*) FROM keys GROUP BY 1"
    on_maps = f"SELECT {args.map}['{args.key}'], count(*) FROM maps GROUP BY 1"
    source = partial(dally.duckdb_source, args.dally, keys_as="columns")
    relation = partial(dally.scan_duckdb, args.dally, connection=connection, keys_as="columns")
    # How to make the scan, and how to query it. DuckDB finds `keys` among the caller's variables.
    ways: dict[str, tuple[Callable[[], Any], Callable[[Any], Any]]] = {
        "Parquet maps": (lambda: None, lambda _: connection.execute(on_maps).fetchall()),
        "`duckdb_source`, `execute`": (source, lambda keys: connection.execute(query).fetchall()),
        "`scan_duckdb`, `aggregate`": (
            relation,
            lambda keys: keys.aggregate(f"{column}, count(*)").fetchall(),
        ),
        "`scan_duckdb`, `execute`": (relation, lambda keys: connection.execute(query).fetchall()),
        "`scan_duckdb`, `sql`": (relation, lambda keys: connection.sql(query).fetchall()),
    }
    expected = dict(connection.execute(on_maps).fetchall())
    print(f"{len(relation().columns)} columns\n")
    print("| Way | Making the scan, ms | First query, ms | Later queries, ms | Times as fast |")
    print("|---" * 5 + "|")
    baseline = None
    for name, (make, run) in ways.items():
        keys, making = timed(make)
        answers, times = zip(
            *(timed(partial(run, keys)) for _ in range(1 + args.rounds)), strict=True
        )
        if any(dict(answer) != expected for answer in answers):
            raise SystemExit(f"{name} gave {answers}, and not {expected}")
        later = statistics.median(times[1:])
        baseline = baseline or later
        print(f"| {name} | {making:.0f} | {times[0]:.0f} | {later:.0f} | {baseline / later:.1f} |")


if __name__ == "__main__":
    main()
