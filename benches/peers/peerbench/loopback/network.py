"""When each request arrives, and what all of them add up to.

The Rust workers have the same model in `benches/src/network.rs`.
"""

import threading
import time
from dataclasses import dataclass

BYTES_PER_SECOND = 100e6


@dataclass
class Traffic:
    bytes_read: int = 0
    requests: int = 0
    round_trips: int = 0


class Network:
    def __init__(self, round_trip_ms: int, connections: int) -> None:
        self._round_trip = round_trip_ms / 1e3
        self._lock = threading.Lock()
        self._free_at = [0.0] * connections
        self._traffic = Traffic()
        # At n, when the first request that ends a chain of n + 1 round trips arrives.
        self._chain_ends: list[float] = []

    def book(self, size: int) -> float:
        """When a request that is made now will have arrived, by `time.monotonic`."""
        with self._lock:
            connection = self._free_at.index(min(self._free_at))
            start = max(time.monotonic(), self._free_at[connection])
            arrival = start + self._round_trip + size / BYTES_PER_SECOND
            self._free_at[connection] = arrival
            earlier = sum(end <= start for end in self._chain_ends)
            if earlier == len(self._chain_ends):
                self._chain_ends.append(arrival)
            self._chain_ends[earlier] = min(self._chain_ends[earlier], arrival)
            self._traffic.bytes_read += size
            self._traffic.requests += 1
            self._traffic.round_trips = len(self._chain_ends)
            return arrival

    def take_traffic(self) -> Traffic:
        with self._lock:
            taken, self._traffic, self._chain_ends = self._traffic, Traffic(), []
            return taken
