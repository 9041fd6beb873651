"""What has been read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class IoCounts:
    """An amount of reading: bytes, ranges asked for, and batched reads."""

    bytes_read: int
    requests: int
    loads: int


@dataclass(frozen=True, kw_only=True)
class IoStats(IoCounts):
    """All reading, with metadata and merged gaps, and that of each top-level column's streams.

    A block of a row copy holds all columns, and counts only for `row_copy`.
    """

    columns: Mapping[str, IoCounts]
    row_copy: IoCounts = IoCounts(0, 0, 0)
    indexes: IoCounts = IoCounts(0, 0, 0)


def io_stats(native: tuple[Any, Any]) -> IoStats:
    (total, row_copy, indexes), columns = native
    return IoStats(
        *total,
        columns={name: IoCounts(*counts) for name, counts in columns},
        row_copy=IoCounts(*row_copy),
        indexes=IoCounts(*indexes),
    )
