"""Indexes: which rows may hold a value."""

from dataclasses import dataclass
from itertools import accumulate, islice
from types import SimpleNamespace as Record
from typing import Any

from checksums import key_hash, unseal
from cursor import Cursor, require, same
from nodes import Node
from packing import integers
from schema import FLOATS, Type
from stats import float_bound
from streams import Stripe
from variants import TYPES, split_key


@dataclass
class Page:
    bits: int
    shift: int
    # The zones of each fingerprint. None at all means that any row may have it.
    zones: dict[int, list[int]]


@dataclass
class Index:
    pages: list[Page]
    # The hashes of each of the stripe's rows, worked out from the columns.
    hashes: list[set[int]]

    def locate(self, hash_: int) -> tuple[int, int]:
        """Returns a hash's page number and fingerprint."""
        number, low = divmod(hash_ * len(self.pages), 2**32)
        return number, low >> (32 - self.pages[number].bits)

    def may_hold(self, row: int, hash_: int) -> bool:
        number, fingerprint = self.locate(hash_)
        page = self.pages[number]
        zones = page.zones.get(fingerprint)
        return zones is not None and (not zones or row >> page.shift in zones)


def ascending(skips: list[int]) -> list[int]:
    require(min(skips, default=0) >= 0, "an index skips backwards")
    return [end - 1 for end in accumulate(skip + 1 for skip in skips)]


def read_page(payload: bytes, rows: int, seen: set[str]) -> Page:
    cursor = Cursor(payload)
    bits, shift, count = cursor.varint(), cursor.varint(), cursor.varint()
    require(bits <= 32 and shift <= 24 and count <= 2**16, "an index page's limits")
    fingerprints = ascending(integers(cursor, count, seen))
    require(all(f < 2**bits for f in fingerprints), "a fingerprint has too many bits")
    counts = integers(cursor, count, seen)
    require(min(counts, default=0) >= 0, "a count of zones is negative")
    require(sum(counts) <= 2**16, "an index page has too many zones")
    listed = count - counts.count(0)
    firsts = iter(integers(cursor, listed, seen))
    steps = iter(integers(cursor, sum(counts) - listed, seen))
    require(not any(cursor.rest()), "an index page's padding is not zeros")
    page = Page(bits, shift, {})
    for fingerprint, length in zip(fingerprints, counts):
        zones = ascending([next(firsts), *islice(steps, length - 1)] if length else [])
        require(all(zone << shift < rows for zone in zones), "a zone has no rows")
        page.zones[fingerprint] = zones
        seen.add("index count " + {0: "0", 1: "1"}.get(length, "above 1"))
    seen.add("index zones of several rows" if shift else "index zones of one row")
    if count == 0:
        seen.add("empty index page")
    return page


def value_hashes(type_: Type, value: Any, seen: set[str]) -> set[int]:
    """The hash of a value, unless it is null."""
    if value is None:
        return set()
    seen.add(f"index of {type_.name}")
    if type_.name == "dictionary":
        return value_hashes(type_.parameters[1], value, seen)
    if type_.name == "run_end_encoded":
        return value_hashes(type_.fields[1].type, value, seen)
    require(isinstance(value, bytes), f"{type_.name} cannot be indexed")
    if type_.name in FLOATS and float_bound(value) != value:
        seen.add("index over a NaN" if any(float_bound(value)) else "index over -0")
        value = float_bound(value)
    return {key_hash(value)}


def row_hashes(node: Node, key: bytes | None, row: Any, seen: set[str]) -> set[int]:
    type_ = node.type
    if type_.name != "map":
        same(key, None, "the key of an index that is not of a map")
        if row is None:
            seen.add("index over a null row")
        return value_hashes(type_, row, seen)
    if key is None:
        seen.add("index of a map's keys")
        return {key_hash(stored) for stored, _ in row or []}
    seen.add("index of a key's values" if key else "index of the empty key")
    values = [value for stored, value in row or [] if stored == key]
    if not values:
        return set()
    if values[0] is None:
        seen.add("index over a key's null value")
    if any(value != values[0] for value in values):
        seen.add("index of a key that a row repeats")
    of_values = type_.fields[0].type.fields[1].type
    if node.is_variant and TYPES[split_key(key)[1]].name in FLOATS:
        of_values = TYPES[key[-1]]
        seen.add(f"index of a path's {of_values.name}")
    return {0} | value_hashes(of_values, values[0], seen)


def read_index(stripe: Stripe, entry: Record, node: Node) -> Index:
    seen, length = stripe.seen, entry.page_length
    require(entry.pages, "an index has no pages")
    blocks = [
        stripe.claim(entry.offset + number * length, length)
        for number in range(entry.pages)
    ]
    index = Index(
        [read_page(page, stripe.rows, seen) for page in unseal(blocks, entry.salt)],
        [row_hashes(node, entry.key, row, seen) for row in node.values],
    )
    for row, hashes in enumerate(index.hashes):
        for hash_ in hashes:
            require(index.may_hold(row, hash_), "an index leaves out a row")
    if entry.pages > 1:
        seen.add("several index pages")
    if node.type.name == "map":
        seen.add(f"index of a {'flat' if node.is_flat else 'plain'} map")
    if node.is_variant:
        subject = "keys" if entry.key is None else "path"
        seen.add(
            f"index of a {'flat' if node.is_flat else 'plain'} Variant's {subject}"
        )
    return index


def read_indexes(stripe: Stripe, header: Record, nodes: list[Node]) -> list[Index]:
    indexes = []
    for entry in header.indexes:
        require(header.version >= 2, "version 1 has no indexes")
        is_valid = entry.node < len(nodes) and nodes[entry.node].by_row
        require(is_valid, "an index names no node of the stripe's rows")
        indexes.append(read_index(stripe, entry, nodes[entry.node]))
    return indexes
