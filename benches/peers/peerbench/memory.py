"""Giving every contender the same free memory."""

import mmap

PAGE_BYTES = 4096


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
