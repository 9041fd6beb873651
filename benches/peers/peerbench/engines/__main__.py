"""A worker process for one engine. `benches/src/bin/worker/protocol.rs` defines the requests."""

import json
import os
import sys
import time
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO, cast

import pyarrow as pa

from ..arrays import read_batches, repeated
from ..query import Query
from ..worker import CannotWrite
from . import Engine, remote


def serve(engine: Engine, replies: BinaryIO) -> None:
    held: list[Any] = []
    for line in sys.stdin:
        request = json.loads(line)
        query = Query.from_json(request["query"]) if "query" in request else None
        reply: dict[str, object] = {"rows": 0}
        start = time.perf_counter()
        match request["op"]:
            case "load":
                source = read_batches(Path(request["path"]), mapped=False)
                batches = repeated(source, request["rows"])
                held = [engine.adopt(pa.Table.from_batches(batches))]
            case "write" | "load_json":
                try:
                    if "source" in request:
                        engine.load_json(request["source"], request["path"], request["options"])
                    else:
                        engine.write(request["path"], held[0], request["options"])
                except CannotWrite as error:
                    reply["cannot_write"] = str(error)
            case "attach":
                engine.attach(request["path"])
            case "read" if query:
                reply = read(engine, request, query, held)
            case "send":
                send(held, replies)
            case "release":
                held = []
            case other:
                raise ValueError(f"unknown request {other!r}")
        reply.setdefault("seconds", time.perf_counter() - start)
        replies.write(json.dumps(reply).encode() + b"\n")
        replies.flush()


def read(
    engine: Engine, request: dict[str, Any], query: Query, held: list[Any]
) -> dict[str, object]:
    path, options, keep = request["path"], request["options"], request["keep"]

    def consume(pieces: Iterable[Any]) -> int:
        rows = 0
        for piece in pieces:
            rows += len(piece)
            if keep:
                held.append(piece)
        return rows

    if "round_trip_ms" in options:
        return remote.read(cast(remote.RemoteEngine, engine), Path(path), query, options, consume)
    return {"rows": consume(engine.read(path, query, options, keep))}


def send(pieces: list[Any], sink: BinaryIO) -> None:
    with pa.ipc.new_stream(sink, pa.table(pieces[0]).schema) as stream:
        for piece in pieces:
            stream.write_table(pa.table(piece))


def main() -> None:
    name, threads = sys.argv[1], int(sys.argv[2])
    # What a library prints must not reach the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    pa.set_cpu_count(threads)
    pa.array([0])  # imports pandas, which would otherwise fall into the first run
    engine = cast(Engine, import_module(f".{name}", __package__))
    engine.start(threads)
    serve(engine, replies)


main()
