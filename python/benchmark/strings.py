"""Times Polars and DuckDB on the trace table, with its text in each form.

Install a release build first, with `pip install "./python[polars,duckdb]"`. The adapters ask for
views unless they are told otherwise, so the gain is the time of `plain` over that of `view`.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

import duckdb
import polars as pl
import pyarrow as pa
from queries import rounds

import dally

FORMS: list[Literal["plain", "view", "dictionary"]] = ["plain", "view", "dictionary"]
_STATUS = "http.status_code"
_KEYS = f"attributes['{_STATUS}','http.method','http.url','user.id']"


def _everything(scan: dally.Scan) -> int:
    return dally.scan_polars(scan).collect().height


def _polars_groups(key: pl.Expr, scan: dally.Scan) -> int:
    return dally.scan_polars(scan).group_by(key).len().collect().height


def _duckdb(sql: str, scan: dally.Scan) -> int:
    with duckdb.connect() as connection:
        dally.scan_duckdb(scan, connection=connection).create_view("t")
        return len(connection.execute(sql).fetchall())


def _duckdb_groups(key: str, scan: dally.Scan) -> int:
    return _duckdb(f"SELECT {key}, count(*) FROM t GROUP BY ALL", scan)


_IN_MAP = pl.col("attributes").map.get(_STATUS)
_IN_STRUCT = pl.col("attributes").struct.field(_STATUS)
# The scan's columns, with chosen keys as a struct, and what the engine does with them.
QUERIES: dict[str, tuple[str | None, Callable[[dally.Scan], int]]] = {
    "Polars, everything": (None, _everything),
    "Polars, four keys": (_KEYS, _everything),
    "Polars, by a column": (None, partial(_polars_groups, pl.col("service"))),
    "Polars, by a chosen key": (_KEYS, partial(_polars_groups, _IN_STRUCT)),
    "Polars, by a key of the map": (None, partial(_polars_groups, _IN_MAP)),
    "DuckDB, everything": (None, partial(_duckdb, "SELECT count(COLUMNS(*)) FROM t")),
    "DuckDB, unique text": (None, partial(_duckdb, "SELECT max(trace_id) FROM t")),
    "DuckDB, by a column": (None, partial(_duckdb_groups, "service")),
    "DuckDB, by a chosen key": (_KEYS, partial(_duckdb_groups, f'attributes."{_STATUS}"')),
    "DuckDB, by a key of the map": (None, partial(_duckdb_groups, f"attributes['{_STATUS}']")),
}


def timed(
    open_scan: Callable[[], dally.Scan], query: Callable[[dally.Scan], int]
) -> tuple[int, float]:
    start = time.perf_counter()
    return query(open_scan()), time.perf_counter() - start


def report(path: Path, wanted: str, least: int) -> None:
    print("| Query | " + " | ".join(f"{form}, ms" for form in FORMS) + " | Gain of views |")
    print("|---" * (len(FORMS) + 2) + "|")
    for name, (columns, query) in QUERIES.items():
        if wanted in name:
            scan = partial(dally.scan, path, columns, keys_as="struct")
            scans = [partial(scan, strings=form) for form in FORMS]
            times = rounds([partial(timed, one, query) for one in scans], least, seconds=0)
            medians = [statistics.median(form) * 1e3 for form in times]
            cells = " | ".join(f"{median:.1f}" for median in medians)
            print(f"| {name} | {cells} | {medians[0] / medians[1]:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="the trace table, as a Dally or Arrow file")
    parser.add_argument("--only", default="", help="the queries whose names have this text")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = args.path
        if path.suffix == ".arrow":
            path = Path(folder, "traces.dally")
            dally.write(pa.ipc.open_file(pa.memory_map(str(args.path))).read_all(), path)
        report(path, args.only, args.rounds)


if __name__ == "__main__":
    main()
