"""Times a peer that reads from the loopback server."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from ..loopback import Loopback
from ..query import Options, Query


class RemoteEngine(Protocol):
    def connect(self, endpoint: str, path: Path, options: Options) -> Callable[[], Any]:
        """Untimed: sets up a client, and gives what opens the server's copy of the file."""

    def scan(self, opened: Any, query: Query, options: Options) -> Iterable[Any]:  # noqa: ANN401
        """The answer, as `Engine.read` gives it."""


server_for = cache(Loopback)


def read(
    engine: RemoteEngine,
    path: Path,
    query: Query,
    options: Options,
    consume: Callable[[Iterable[Any]], int],
) -> dict[str, object]:
    """The reply to a request."""
    server = server_for(path.parent, options["round_trip_ms"], options["connections"])
    open_file = engine.connect(server.endpoint, path, options)
    opened = None
    if "after_row" in options:
        opened = open_file()
        list(engine.scan(opened, replace(query, rows=(options["after_row"],)), options))
    server.take_traffic()
    start = time.perf_counter()
    rows = consume(engine.scan(open_file() if opened is None else opened, query, options))
    seconds = time.perf_counter() - start
    return {"rows": rows, "seconds": seconds, "traffic": server.take_traffic()}
