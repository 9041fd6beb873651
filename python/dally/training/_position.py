"""Telling worker processes where their loader is, since those that persist see no `set_epoch`."""

from __future__ import annotations

import ctypes
import json
import multiprocessing.context
import os
import secrets
import zlib
from typing import Any


def _identity(state: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps({**state, "epoch": 0, "step": 0}).encode())


class SharedPosition:
    """An epoch and a step, in memory that the processes started by its owner can read."""

    def __init__(self, state: dict[str, Any]) -> None:
        # The memory is given to another once the owner drops this, which the token shows.
        self._owner, self._token = os.getpid(), secrets.randbits(64)
        self._numbers = multiprocessing.RawArray(ctypes.c_uint64, 4)
        self.moved_to(state)

    @property
    def is_own(self) -> bool:
        return self._owner == os.getpid()

    def moved_to(self, state: dict[str, Any]) -> SharedPosition:
        """A copy that moves by itself follows no longer, and gets a position of its own."""
        if not self.is_own:
            return SharedPosition(state)
        self._numbers[:] = [self._token, _identity(state), state["epoch"], state["step"]]
        return self

    def ahead_of(self, state: dict[str, Any]) -> dict[str, Any] | None:
        """The owner's state, if it has moved from this one."""
        token, identity, epoch, step = self._numbers
        if token != self._token:
            return None
        if identity != _identity(state):
            raise RuntimeError("a state with other files was loaded after this worker had started")
        moved = {**state, "epoch": epoch, "step": step}
        return None if moved == state else moved

    def for_pickling(self) -> SharedPosition | None:
        """Shared memory can be passed on only to a process that is being started."""
        return self if multiprocessing.context.get_spawning_popen() else None
