"""The modelled network as an HTTP server, for peers that do their own remote I/O."""

import json
import subprocess
import sys
from pathlib import Path

BUCKET = "bench"


class Loopback:
    """Serves a folder as `BUCKET`, from a process of its own that ends with this one."""

    def __init__(self, folder: Path, round_trip_ms: int, connections: int) -> None:
        arguments = [str(folder), str(round_trip_ms), str(connections)]
        self._process = subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.server", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self.endpoint = f"http://127.0.0.1:{int(self._replies.readline())}"

    def take_traffic(self) -> dict[str, int]:
        """What was served since the last call."""
        self._requests.write(b"\n")
        return dict(json.loads(self._replies.readline()))
