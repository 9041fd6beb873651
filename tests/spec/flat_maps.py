"""Flat maps: key pages, buckets, the order of entries, and the row index."""

from itertools import pairwise
from types import SimpleNamespace as Record

from checksums import key_hash, unseal
from cursor import Cursor, bits, require, same
from plans import split
from schema import Field
from shapes import WORD, Shape, field_shape, list_of, optional
from streams import Stripe

# A slot's stored key, and its stream's rows.
Slot = tuple[bytes, list]


def word(data: bytes) -> int:
    return int.from_bytes(data, "little")


def read_slots(stripe: Stripe, pages: list[Record], value: Field) -> list[Slot]:
    shape, slots = optional(field_shape(value)), []
    for number, page in enumerate(pages):
        keys = split(page.keys, [b - a for a, b in pairwise([0, *page.key_ends])])
        same(keys, sorted(set(keys)), "the order of a page's keys")
        for key, entry in zip(keys, page.streams, strict=True):
            same(number, key_hash(key) % len(pages), "a key's page")
            rows = stripe.column(entry, page, shape, value.type)
            slots.append((entry.key_slot, (key, rows)))
    by_number = dict(slots)
    same(sorted(by_number), list(range(len(slots))), "the set of slots")
    return [by_number[number] for number in range(len(slots))]


def read_buckets(
    stripe: Stripe, pages: list[Record], count: int, parts: tuple[Shape, ...]
) -> list[list]:
    """Returns each row's bucket entries, by ordinal."""
    shape = optional(list_of(Shape("Struct", (*parts, WORD, WORD))))
    rows: list[list] = [[] for _ in range(stripe.rows)]
    for page in pages:
        same(len(page.buckets), -(-count // len(pages)), "a page's number of buckets")
    for bucket in range(count):
        homes = [p for n, p in enumerate(pages) if n % count == bucket % len(pages)]
        entry, *copies = [page.buckets[bucket // len(pages)] for page in homes]
        require(all(copy == entry for copy in copies), "pages disagree on a bucket")
        stripe.seen.add("buckets" if entry.head_length else "empty bucket")
        if copies:
            stripe.seen.add("a bucket in several pages")
        if len(pages) > 1 and bucket >= len(pages):
            stripe.seen.add("several buckets in each of several pages")
        if bucket:
            stripe.seen.add("several buckets")
        stored = stripe.column(entry, homes[0], shape) if entry.head_length else []
        require(all(row.value for row in stored if row), "a bucket has an empty row")
        lists: list[list] = [row.value if row else [] for row in stored]
        same(entry.key_slot, sum(map(len, lists)), "a bucket's number of entries")
        for row, entries in zip(rows, lists):
            for key, value, anchor, ordinal in entries:
                same(bucket, key_hash(key) % count, "a key's bucket")
                row.append((word(ordinal), word(anchor), key, value))
    for row in rows:
        row.sort(key=lambda entry: entry[0])
        same([entry[0] for entry in row], list(range(len(row))), "a row's ordinals")
    return rows


def check_row_index(stripe: Stripe, flat: Record, present: list[list[int]]) -> None:
    stripe.seen.add("row index")
    cursor = Cursor(stripe.claim(flat.row_index_offset, flat.row_index_length))
    width = (flat.keys + 7) // 8
    blocks = [
        cursor.take(min(16, stripe.rows - start) * width + 4)
        for start in range(0, stripe.rows, 16)
    ]
    cursor.finish()
    bitmaps = Cursor(b"".join(unseal(blocks, flat.row_index_salt)))
    for slots in present:
        row = bits(bitmaps.take(width), flat.keys)
        same([n for n, bit in enumerate(row) if bit], slots, "a row of the row index")


def read_orders(
    stripe: Stripe, flat: Record, page: Record, present: list[list[int]]
) -> list[list[int]]:
    if flat.order is None or flat.order.head_length == 0:
        return present
    stripe.seen.add("order stream")
    orders = []
    stored = stripe.column(flat.order, page, optional(list_of(WORD)))
    for listed, slots in zip(stored, present):
        orders.append([word(slot) for slot in listed.value] if listed else slots)
        same(sorted(orders[-1]), slots, "the set of a row's listed slots")
    return orders


def rebuild(row: int, order: list[int], slots: list[Slot], others: list) -> list:
    after: dict[int, list] = {slot: [] for slot in [-1, *order]}
    for _, anchor, key, value in others:
        require(anchor - 1 in after, "an anchor names a slot that the row lacks")
        after[anchor - 1].append((key, value))
    entries = after[-1]
    for slot in order:
        key, rows = slots[slot]
        require(key not in dict(entries), "a flat entry is not its key's first")
        entries += [(key, rows[row].value), *after[slot]]
    return entries


def read_flat_map(stripe: Stripe, flat: Record, page: Record, entries: Field) -> list:
    """Returns each row's entries, as a plain map would store them."""
    key, value = entries.type.fields
    pages = stripe.pages(flat, "KeyPage")
    require(len(pages).bit_count() == 1, "key pages are not a power of two")
    require(flat.buckets.bit_count() <= 1, "buckets are not a power of two")
    slots = read_slots(stripe, pages, value)
    same(flat.keys, len(slots), "the number of keys")
    stripe.seen.add("flat keys" if slots else "flat map without flat keys")
    stripe.seen.add(f"flat values, {'nullable' if value.nullable else 'required'}")
    stripe.seen.update([f"flat keys of {key.type.name}", f"flat {value.type.name}"])
    parts = (field_shape(key), field_shape(value))
    others = read_buckets(stripe, pages, flat.buckets, parts)
    for key_page in pages:
        key_page.bounds.finish()

    repeats = any(entry[2] in dict(slots) for row in others for entry in row)
    same(bool(flat.has_repeats), repeats, "has_repeats")
    if repeats:
        stripe.seen.add("repeats")
    present = [
        [slot for slot, (_, rows) in enumerate(slots) if rows[row]]
        for row in range(stripe.rows)
    ]
    if flat.row_index_length:
        check_row_index(stripe, flat, present)
    orders = read_orders(stripe, flat, page, present)
    return [rebuild(row, orders[row], slots, others[row]) for row in range(stripe.rows)]
