"""Giving every contender the same free memory."""

import mmap
import time

PAGE_BYTES = 4096
# On an EPYC virtual machine, filling 1 GiB took 0.1 s a second after it was freed, 0.7 s after
# three seconds, 1.4 s after five and 1.6 s after ten.
COOLING_SECONDS = 5


def touch_free(size: int) -> None:
    """Fills and frees this many bytes.

    A virtual machine's host may take free memory away. Whoever came first would then pay to get
    it back, up to seven times what it costs to fill, and the next contender would inherit it.
    """
    if size >= PAGE_BYTES:
        with mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE) as block:
            block.madvise(mmap.MADV_HUGEPAGE)
            for place in range(0, size, PAGE_BYTES):
                block[place] = 1


def let_free_go_cold(scale: float) -> None:
    """Waits for the host to take back what the last contender freed. A trial need not wait long."""
    time.sleep(COOLING_SECONDS * min(1, scale))
