"""Times grouping by one key in DuckDB, with all keys of the trace table as columns, and on Parquet.

Build the package in release mode: `pip install ./python`.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import TypeVar

import duckdb

import dally

Result = TypeVar("Result")


def timed(run: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    return run(), time.perf_counter() - start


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
    on_columns = f'SELECT "{args.map}.{args.key}", count(*) FROM keys GROUP BY 1'
    on_maps = f"SELECT {args.map}['{args.key}'], count(*) FROM maps GROUP BY 1"

    def make_scan() -> int:
        keys = dally.scan_duckdb(args.dally, connection=connection, keys_as="columns")
        keys.create_view("keys")
        return len(keys.columns)

    times = []
    # The first round is not counted.
    for _ in range(1 + args.rounds):
        columns, making = timed(make_scan)
        ours, query = timed(lambda: connection.sql(on_columns).fetchall())
        theirs, parquet = timed(lambda: connection.sql(on_maps).fetchall())
        if dict(ours) != dict(theirs):
            raise SystemExit(f"the answers differ: {ours} and {theirs}")
        times.append((making, query, parquet))
    making, query, parquet = (statistics.median(one) * 1e3 for one in zip(*times[1:], strict=True))
    print("| Columns | Making the scan, ms | Query, ms | On Parquet maps, ms | Ratio of queries |")
    print("|---" * 5 + "|")
    print(f"| {columns} | {making:.1f} | {query:.1f} | {parquet:.1f} | {parquet / query:.1f} |")


if __name__ == "__main__":
    main()
