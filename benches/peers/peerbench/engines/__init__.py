"""The peers that are driven from Python. Each module has the functions of `Engine`."""

from collections.abc import Iterable
from typing import Any, Protocol

import pyarrow as pa

from ..query import Options, Query


class Engine(Protocol):
    def start(self, threads: int) -> None:
        """Called once, before anything is timed."""

    def attach(self, path: str) -> None:
        """For a database alone. Untimed, and called once before any `read`."""

    def read(self, path: str, query: Query, options: Options, keep: bool) -> Iterable[Any]:
        """Opens the file and gives the answer, in pieces that have a length and export Arrow."""

    def adopt(self, table: pa.Table) -> object:
        """Untimed: the table in the form that `write` takes."""

    def write(self, path: str, table: object, options: Options) -> None:
        """May raise `CannotWrite`."""

    def load_json(self, source: str, path: str, options: Options) -> None:
        """For ClickHouse, once attached, and DuckDB. May raise `CannotWrite`."""
