"""Flat maps: key pages, buckets, repeated rows, the order of entries, the row index."""

from collections.abc import Callable
from itertools import pairwise
from types import SimpleNamespace as Record

from checksums import key_hash, unseal
from cursor import Cursor, bits, require, same
from field_statistics import check_field_statistics
from key_lists import check_totals, rebuild_by_lists
from plans import split
from schema import Field
from shapes import WORD, Shape, field_shape, list_of, optional
from streams import Repeats, Stripe
from variants import check_buckets, read_typed_stream

# A slot's stored key, and its stream's rows.
Slot = tuple[bytes, list]


def word(data: bytes) -> int:
    return int.from_bytes(data, "little")


def placement(flat: Record) -> Callable[[bytes], int]:
    """Returns the hash that chooses a key's page and its bucket."""
    return lambda key: key_hash(key[:-1] if flat.is_variant else key)


def read_repeats(stripe: Stripe, flat: Record, page: Record) -> Repeats | None:
    if flat.codes is None:
        return None
    stripe.seen.add("repeated rows")
    codes = [word(code) for code in stripe.column(flat.codes, page, WORD)]
    require(max(codes) < flat.distinct_rows, "a code names no distinct row")
    same(flat.row_index_length, 0, "the length of the row index of repeated rows")
    return Repeats(flat.distinct_rows, codes)


def read_keys(
    stripe: Stripe,
    flat: Record,
    pages: list[Record],
    value: Field,
    repeats: Repeats | None,
) -> tuple[list[Slot], list[Slot]]:
    """Returns the keys by their numbers, and by their slots."""
    shape, slots = optional(field_shape(value)), []
    for number, page in enumerate(pages):
        keys = split(page.keys, [b - a for a, b in pairwise([0, *page.key_ends])])
        same(keys, sorted(set(keys)), "the order of a page's keys")
        columns = []
        for key, entry in zip(keys, page.streams, strict=True):
            same(number, placement(flat)(key) % len(pages), "a key's page")
            if flat.is_variant:
                columns.append(read_typed_stream(stripe, key, entry, page, repeats))
            else:
                columns.append(stripe.column(entry, page, shape, value.type, repeats))
            slots.append((entry.key_slot, (key, columns[-1])))
        if page.field_ends or page.fields:
            check_field_statistics(page, value, columns, stripe.seen)
            if repeats:
                stripe.seen.add("field statistics of repeated rows")
    by_slot = dict(slots)
    same(sorted(by_slot), list(range(len(slots))), "the set of slots")
    return [key for _, key in slots], [by_slot[slot] for slot in range(len(slots))]


def read_buckets(
    stripe: Stripe,
    flat: Record,
    pages: list[Record],
    parts: tuple[Shape, ...],
    repeats: Repeats | None,
) -> list[list]:
    """Returns each row's bucket entries, by ordinal, by bucket and as stored."""
    shape = optional(list_of(Shape("Struct", (*parts, WORD, WORD))))
    rows: list[list] = [[] for _ in range(stripe.rows)]
    count = flat.buckets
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
        stored = []
        if entry.head_length:
            stored = stripe.column(entry, homes[0], shape, repeats=repeats)
        require(all(row.value for row in stored if row), "a bucket has an empty row")
        lists: list[list] = [row.value if row else [] for row in stored]
        same(entry.key_slot, sum(map(len, lists)), "a bucket's number of entries")
        for row, entries in zip(rows, lists):
            for key, value, anchor, ordinal in entries:
                same(bucket, placement(flat)(key) % count, "a key's bucket")
                row.append((word(ordinal), word(anchor), key, value))
    for row in rows:
        row.sort(key=lambda entry: entry[0])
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
    stripe: Stripe,
    flat: Record,
    page: Record,
    present: list[list[int]],
    repeats: Repeats | None,
) -> list[list[int]]:
    if flat.order is None or flat.order.head_length == 0:
        return present
    stripe.seen.add("order stream")
    orders = []
    stored = stripe.column(flat.order, page, optional(list_of(WORD)), repeats=repeats)
    for listed, slots in zip(stored, present):
        orders.append([word(slot) for slot in listed.value] if listed else slots)
        same(sorted(orders[-1]), slots, "the set of a row's listed slots")
    return orders


def rebuild(row: int, order: list[int], slots: list[Slot], others: list) -> list:
    after: dict[int, list] = {slot: [] for slot in [-1, *order]}
    for _, anchor, key, value in others:
        is_placed = anchor - 1 in after or order == sorted(order)
        require(is_placed, "an anchor names a slot that a listed row lacks")
        after[max(slot for slot in after if slot < anchor)].append((key, value))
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
    repeats = read_repeats(stripe, flat, page)
    numbered, slots = read_keys(stripe, flat, pages, value, repeats)
    same(flat.keys, len(slots), "the number of keys")
    stripe.seen.add("flat keys" if slots else "flat map without flat keys")
    stripe.seen.add(f"flat values, {'nullable' if value.nullable else 'required'}")
    stripe.seen.update([f"flat keys of {key.type.name}", f"flat {value.type.name}"])
    parts = (field_shape(key), field_shape(value))
    others = read_buckets(stripe, flat, pages, parts, repeats)
    for key_page in pages:
        key_page.bounds.finish()
    if flat.is_variant:
        rare = {entry[2] for row in others for entry in row}
        check_buckets(flat, set(dict(slots)), rare, stripe.seen)
    else:
        same(flat.bucket_types, 0, "bucket_types")

    has_repeats = any(entry[2] in dict(slots) for row in others for entry in row)
    require(flat.has_repeats or not has_repeats, "has_repeats is not set")
    if has_repeats:
        stripe.seen.add("repeats")
    present = [
        [slot for slot, (_, rows) in enumerate(slots) if rows[row]]
        for row in range(stripe.rows)
    ]
    if flat.row_index_length:
        check_row_index(stripe, flat, present)
    orders = read_orders(stripe, flat, page, present, repeats)
    if repeats and flat.buckets:
        stripe.seen.add("repeated rows with buckets")
    if repeats and orders is not present:
        stripe.seen.add("repeated rows with an order stream")

    def bucket_of(key: bytes) -> int:
        return placement(flat)(key) % flat.buckets

    def by_slots() -> list:
        if any(len({bucket_of(e[2]) for e in r if e[0] == 0}) > 1 for r in others):
            stripe.seen.add("entries of several buckets that tie")
        return [rebuild(n, orders[n], slots, row) for n, row in enumerate(others)]

    if flat.key_lists is None:
        return by_slots()
    stripe.seen.add("key lists of repeated rows" if repeats else "key lists")
    stored = stripe.column(flat.key_lists.stream, page, list_of(WORD), repeats=repeats)
    lists = [[word(number) for number in row] for row in stored]
    check_totals(flat, pages, numbered, lists, value.nullable)
    rows = [
        rebuild_by_lists(row, lists[row], numbered, others[row], bucket_of)
        for row in range(stripe.rows)
    ]
    if flat.key_lists.in_slot_order:
        stripe.seen.add("key lists in slot order")
        same(by_slots(), rows, "the order by slots")
    else:
        stripe.seen.add("key lists in an order of their own")
    if flat.buckets:
        stripe.seen.add("key lists with buckets")
    if len(pages) > 1:
        stripe.seen.add("key lists over several pages")
    return rows
