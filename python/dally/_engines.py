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
    """With views: both engines hold text so, and give it one type whether it comes so or plain.

    A predicate would see the views too, so its scan stays as it is.
    """
    if isinstance(source, Scan) and options:
        raise TypeError(f"pass {next(iter(options))} to dally.scan, and not beside a Scan")
    given = source._options if isinstance(source, Scan) else options
    if given.get("strings") is None and given.get("predicate") is None:
        given = {**given, "strings": "view"}
    if not isinstance(source, Scan):
        return scan(source, **given)
    return source if given is source._options else Scan(source._files, given)


def scan_polars(paths: Paths | Scan, **options: Any) -> pl.LazyFrame:
    """A Polars `LazyFrame` that pushes its columns, filters and limit down.

    It takes the arguments of `dally.scan`, or a `Scan`.
    """
    from dally._polars import lazy_frame

    return lazy_frame(_as_scan(paths, options))


def scan_duckdb(
    paths: Paths | Scan, *, connection: duckdb.DuckDBPyConnection | None = None, **options: Any
) -> duckdb.DuckDBPyRelation:
    """A DuckDB relation that pushes its columns and filters down.

    It takes the arguments of `dally.scan`, or a `Scan`. The default connection is DuckDB's own.
    """
    import duckdb

    return (connection or duckdb.default_connection()).from_arrow(_duckdb_source(paths, options))


def duckdb_source(paths: Paths | Scan, **options: Any) -> object:
    """What the relation of `scan_duckdb` reads, for a variable that a query of `execute` names.

    DuckDB reads a relation through `SELECT *`, which is slow to plan for thousands of columns.
    """
    return _duckdb_source(paths, options)


def _duckdb_source(paths: Paths | Scan, options: dict[str, Any]) -> object:
    import duckdb

    opened = _as_scan(paths, options)
    try:
        from dally._duckdb import Source
    except ImportError:
        loss = "cannot push columns or filters down; pass them to scan_duckdb"
        warnings.warn(f"DuckDB {duckdb.__version__} {loss}", stacklevel=3)
        return opened
    return Source(opened)
