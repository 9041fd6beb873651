"""Key lists: for each row, the streams that its entries are in."""

from collections.abc import Callable
from itertools import accumulate
from types import SimpleNamespace as Record

from cursor import require, same


def rebuild_by_lists(
    row: int, numbers: list[int], keys: list, others: list, bucket_of: Callable
) -> list:
    """`keys` are by their numbers, and `others` are the row's bucket entries."""
    left: dict[int, list] = {
        number: [(key, rows[row].value)]
        for number, (key, rows) in enumerate(keys)
        if rows[row]
    }
    for _, _, key, value in others:
        left.setdefault(len(keys) + bucket_of(key), []).append((key, value))
    entries = []
    for number in numbers:
        require(left.get(number), "a list names an entry that its row lacks")
        entries.append(left[number].pop(0))
        if number < len(keys):
            is_first = entries[-1][0] not in dict(entries[:-1])
            require(is_first, "a flat entry is not its key's first")
    require(not any(left.values()), "a list leaves out an entry")
    return entries


def check_totals(
    flat: Record,
    pages: list[Record],
    keys: list,
    lists: list[list[int]],
    is_nullable: bool,
) -> None:
    """Checks what `KeyLists` says of the map as a whole."""
    totals = flat.key_lists
    counts = list(accumulate(len(page.streams) for page in pages))
    same(totals.page_keys, counts, "the counts of the pages' keys")
    same(totals.entries, sum(map(len, lists)), "the count of entries")
    values = [(key, row.value) for key, rows in keys for row in rows if row]
    same(totals.key_bytes, sum(len(key) for key, _ in values), "the bytes of the keys")
    nulls = sum(value is None for _, value in values) if is_nullable else 0
    same(totals.nulls, nulls, "the count of null values")

    start, end = totals.streams_offset, totals.streams_offset + totals.streams_length
    for entry in (entry for page in pages for entry in [*page.streams, *page.buckets]):
        head = (entry.head_offset, entry.head_length)
        for offset, length in [head, (entry.body_offset, entry.body_length)]:
            is_inside = start <= offset <= end - length
            require(is_inside or not length, "a stream is outside the map's range")
