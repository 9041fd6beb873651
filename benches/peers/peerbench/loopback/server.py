"""As much of HTTP and S3 as reading a known object takes: HEAD, and GET with one range.

It prints its port, then answers each line of standard input with the traffic since the last.
"""

import json
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import unquote

from . import BUCKET
from .network import Network


class Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024  # the network limits connections, so none may be refused here

    def __init__(self, folder: Path, network: Network) -> None:
        super().__init__(("127.0.0.1", 0), Connection)
        self.folder, self.network = folder, network

    def find(self, target: str) -> Path | None:
        key = Path(unquote(target).removeprefix(f"/{BUCKET}/"))
        is_inside = not key.is_absolute() and ".." not in key.parts
        return path if is_inside and (path := self.folder / key).is_file() else None


class Connection(StreamRequestHandler):
    """Parses by hand, as `http.server` takes several times the CPU from the peer."""

    server: Server
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):
            while request := self.rfile.readline():
                method, target, _ = request.decode().split()
                wanted = None
                while line := self.rfile.readline().strip():
                    if line.lower().startswith(b"range:"):
                        wanted = line.decode().partition("=")[2]
                self.answer(method, self.server.find(target), wanted)

    def answer(self, method: str, path: Path | None, wanted: str | None) -> None:
        if path is None or method not in ("GET", "HEAD"):
            sleep_until(self.server.network.book(0))
            self.send_head("404 Not Found", 0)
            return
        size = path.stat().st_size
        start, end = byte_range(wanted, size) if wanted else (0, size)
        status = "206 Partial Content" if wanted else "200 OK"
        extent = f"Content-Range: bytes {start}-{end - 1}/{size}\r\n" if wanted else ""
        if method == "HEAD":  # free, since the other contenders are told the size
            self.send_head(status, end - start, extent)
        elif start >= end:
            sleep_until(self.server.network.book(0))
            self.send_head("416 Range Not Satisfiable" if wanted else status, 0)
        else:
            arrival = self.server.network.book(end - start)
            self.send_head(status, end - start, extent)
            self.send_body(path, start, end, arrival)

    def send_head(self, status: str, length: int, more: str = "") -> None:
        version = 'ETag: "1"\r\nLast-Modified: Thu, 01 Jan 2026 00:00:00 GMT\r\n'
        head = f"HTTP/1.1 {status}\r\nContent-Length: {length}\r\n{version}{more}\r\n"
        self.connection.sendall(head.encode())

    def send_body(self, path: Path, start: int, end: int, arrival: float) -> None:
        """Only the last byte waits, so that copying the rest adds nothing to the modelled time."""
        with path.open("rb", buffering=0) as file:
            if end - start > 1:
                self.connection.sendfile(file, start, end - start - 1)
            sleep_until(arrival)
            self.connection.sendfile(file, end - 1, 1)


def byte_range(wanted: str, size: int) -> tuple[int, int]:
    first, _, last = wanted.partition("-")
    if not first:
        return max(0, size - int(last)), size
    return int(first), min(size, int(last) + 1) if last else size


def sleep_until(moment: float) -> None:
    time.sleep(max(0, moment - time.monotonic()))


def main() -> None:
    folder, round_trip_ms, connections = sys.argv[1:]
    server = Server(Path(folder), Network(int(round_trip_ms), int(connections)))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_address[1], flush=True)
    for _ in sys.stdin:
        print(json.dumps(asdict(server.network.take_traffic())), flush=True)


main()
