"""A worker process, and what the kernel says that its requests cost."""

import ctypes
import fcntl
import json
import select
import subprocess
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from .programs import worker_command
from .query import Options, Query


@dataclass(frozen=True)
class Sample:
    """One timed request."""

    seconds: float
    rows: int
    cpu_seconds: float
    bytes_read: int  # returned by read calls, so none for a mapped file
    requests: int  # read calls, or requests to the modelled network
    round_trips: int  # the longest chain of requests to the modelled network
    device_bytes: int  # fetched from storage
    peak_bytes: int  # resident memory above the idle worker's


class CannotWrite(Exception):
    """A peer gave up on a table, which the results report."""


class Worker:
    """Speaks the protocol of `benches/src/bin/worker/protocol.rs`."""

    def __init__(self, engine: str, threads: int) -> None:
        self._engine = engine
        self._process = subprocess.Popen(
            [*worker_command(engine), str(threads)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        fcntl.fcntl(self._replies, fcntl.F_SETPIPE_SZ, 1 << 20)
        self._proc = Path(f"/proc/{self._process.pid}")
        self._clock = _cpu_clock(self._process.pid)
        self.release()
        self._idle_bytes = self._memory("VmRSS")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._process.returncode is None:
            self._process.kill()
            self._process.communicate()

    def load(self, source: Path, rows: int) -> None:
        self._call({"op": "load", "path": str(source), "rows": rows})
        self._idle_bytes = self._memory("VmRSS")

    def attach(self, path: Path) -> None:
        """Untimed: a database starts up on its folder. Other engines have nothing to do."""
        if self._engine == "clickhouse":
            self._call({"op": "attach", "path": str(path)})
            self._idle_bytes = self._memory("VmRSS")

    def write(self, path: Path, options: Options) -> Sample:
        return self._measure({"op": "write", "path": str(path), "options": options})

    def load_json(self, source: Path, path: Path, options: Options, limit: float) -> Sample:
        """For a peer: from JSON Lines to a finished file, in at most `limit` seconds."""
        request = {"source": str(source), "path": str(path), "options": options}
        try:
            return self._measure({"op": "load_json"} | request, limit)
        except TimeoutError:
            raise CannotWrite(f"Not finished within {limit:g} s") from None

    def read(self, path: Path, query: Query, options: Options, keep: bool) -> Sample:
        """If `keep` is set, the worker holds the answer until `release`."""
        fields = asdict(query) | {"where": query.where()}
        request = {"path": str(path), "query": fields, "options": options, "keep": keep}
        return self._measure({"op": "read"} | request)

    def held_batches(self) -> Iterator[pa.RecordBatch]:
        self._post({"op": "send"})
        yield from pa.ipc.open_stream(self._replies)
        self._reply()

    def release(self) -> None:
        self._call({"op": "release"})

    def _measure(self, request: dict[str, Any], limit: float | None = None) -> Sample:
        (self._proc / "clear_refs").write_text("5")  # resets VmHWM
        before, cpu_before = self._counters("io"), time.clock_gettime(self._clock)
        request_bytes = self._post(request)
        if limit is not None and not select.select([self._replies], [], [], limit)[0]:
            self.close()
            raise TimeoutError
        reply = self._reply()
        cpu_after, after = time.clock_gettime(self._clock), self._counters("io")
        # Receiving the request was a read too.
        traffic = reply.get("traffic") or {
            "bytes_read": after["rchar"] - before["rchar"] - request_bytes,
            "requests": after["syscr"] - before["syscr"] - 1,
        }
        return Sample(
            seconds=reply["seconds"],
            rows=reply["rows"],
            cpu_seconds=cpu_after - cpu_before,
            bytes_read=traffic["bytes_read"],
            requests=traffic["requests"],
            round_trips=traffic.get("round_trips", 0),
            device_bytes=after["read_bytes"] - before["read_bytes"],
            peak_bytes=max(0, self._memory("VmHWM") - self._idle_bytes),
        )

    def _call(self, request: dict[str, Any]) -> None:
        self._post(request)
        self._reply()

    def _post(self, request: dict[str, Any]) -> int:
        written = self._requests.write(json.dumps(request).encode() + b"\n")
        self._requests.flush()
        return written

    def _reply(self) -> dict[str, Any]:
        line = self._replies.readline()
        if not line:
            raise RuntimeError(f"the {self._engine} worker ended: status {self._process.wait()}")
        reply = dict(json.loads(line))
        if "cannot_write" in reply:
            raise CannotWrite(reply["cannot_write"])
        return reply

    def _memory(self, counter: str) -> int:
        return self._counters("status")[counter] * 1024

    def _counters(self, file: str) -> dict[str, int]:
        lines = (line.split() for line in (self._proc / file).read_text().splitlines())
        return {w[0].rstrip(":"): int(w[1]) for w in lines if len(w) > 1 and w[1].isdigit()}


def _cpu_clock(pid: int) -> int:
    """The clock of a process's user and system time, which is finer than `/proc/PID/stat`."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, f"no CPU clock for process {pid}")
    return clock.value
