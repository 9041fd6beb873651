"""The entries for Polars and DuckDB, which are imported only when they are used."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

from dally._files import Paths
from dally._scan import Scan, scan

if TYPE_CHECKING:
    import duckdb
    import polars as pl


def _as_scan(source: Paths | Scan, options: dict[str, Any]) -> Scan:
    if not isinstance(source, Scan):
        return scan(source, **options)
    if options:
        raise TypeError(f"pass {next(iter(options))} to dally.scan, and not beside a Scan")
    return source


def _with_views(opened: Scan) -> Scan:
    """Both engines hold text as views, and give it one type whether it comes as views or plain.

    A predicate would see the views too, so its scan stays as it is.
    """
    if opened._given("strings", "predicate"):
        return opened
    return Scan(opened._files, {**opened._options, "strings": "view"})


def scan_polars(paths: Paths | Scan, **options: Any) -> pl.LazyFrame:
    """A Polars `LazyFrame` that pushes its columns, filters and limit down.

    It takes the arguments of `dally.scan`, or a `Scan`.
    """
    from dally._polars import lazy_frame

    return lazy_frame(_with_views(_as_scan(paths, options)))


def scan_duckdb(
    paths: Paths | Scan, *, connection: duckdb.DuckDBPyConnection | None = None, **options: Any
) -> duckdb.DuckDBPyRelation:
    """A DuckDB relation that pushes its columns and filters down.

    It takes the arguments of `dally.scan`, or a `Scan`. The default connection is DuckDB's own.
    """
    import duckdb

    source: object = (opened := _as_scan(paths, options))
    try:
        from dally._duckdb import Source
    except ImportError:
        loss = "cannot push columns or filters down; pass them to scan_duckdb"
        warnings.warn(f"DuckDB {duckdb.__version__} {loss}", stacklevel=2)
    else:
        source = Source(_with_views(opened))
    return (connection or duckdb.default_connection()).from_arrow(source)
