"""Streams: heads, sections and chunks."""

from dataclasses import dataclass
from itertools import pairwise
from types import SimpleNamespace as Record

import zstandard
from checksums import crc, unseal
from cursor import Cursor, Region, require, same
from packing import integers
from plans import Plan, decode, read_plan
from schema import Type
from shapes import Shape
from stats import check_bounds, check_counts, check_zones, weight
from tables import root

# The type of a stream that has no bounds, such as a bucket.
NO_BOUNDS = Type("null")


@dataclass
class Section:
    rows: int
    salt: int
    shift: int
    codec: int
    plan: Plan
    sizes: list[int]


@dataclass
class Repeats:
    """Which of a map's distinct rows each row of the stripe is."""

    distinct_rows: int
    codes: list[int]


def read_section(head: Cursor, shape: Shape, rows: int, seen: set[str]) -> Section:
    salt, shift, codec = head.u32(), head.u8(), head.u8()
    require(shift <= 16, "a chunk has too many rows")
    require(codec <= 1, f"codec {codec} is unknown")
    plan = read_plan(head, shape)
    sizes = integers(head, -(-rows // 2**shift), seen)
    return Section(rows, salt, shift, codec, plan, sizes)


def inflate(payload: bytes, seen: set[str]) -> bytes:
    cursor = Cursor(payload)
    length = cursor.varint()
    seen.add("codec 1, zstd" if length else "codec 1, as is")
    if length == 0:
        return cursor.rest()
    inflater = zstandard.ZstdDecompressor()
    data = inflater.decompress(cursor.rest(), length, allow_extra_data=False)
    same(len(data), length, "the inflated length")
    return data


def read_chunks(body: Cursor, section: Section, seen: set[str]) -> list:
    values: list = []
    for payload in unseal(map(body.take, section.sizes), section.salt):
        count = min(2**section.shift, section.rows - len(values))
        if not payload and section.plan.name == "Optional":
            seen.add("empty chunk, all missing")
            values += [None] * count
            continue
        if not payload:
            seen.add("empty chunk, no bytes needed")
        elif section.codec == 1:
            payload = inflate(payload, seen)
        else:
            seen.add("codec 0")
        chunk = Cursor(payload)
        values += decode(chunk, section.plan, count, seen)
        chunk.finish()
    return values


class Stripe(Region):
    """A stripe's bytes, from which pages and streams are read."""

    def __init__(self, data: bytes, rows: int, seen: set[str]) -> None:
        super().__init__(data)
        self.rows = rows
        self.seen = seen
        self.directory_start = len(data)

    def pages(self, parent: Record, kind: str) -> list[Record]:
        self.directory_start = min(self.directory_start, parent.pages_offset)
        blocks = [
            self.claim(parent.pages_offset + start, end - start)
            for start, end in pairwise([0, *parent.page_ends])
        ]
        pages = [root(payload, kind) for payload in unseal(blocks, parent.salt)]
        for page in pages:
            page.bounds = Region(page.bounds)
        if len(pages) > 1:
            self.seen.add(f"several {kind}s")
        return pages

    def column(
        self,
        entry: Record,
        page: Record,
        shape: Shape,
        type_: Type = NO_BOUNDS,
        repeats: Repeats | None = None,
    ) -> list:
        """Reads a stream, and returns a value for each of the stripe's rows."""
        same(entry.rows, self.rows, "a stream's rows")
        return self.stream(entry, page, shape, type_, repeats=repeats)

    def stream(
        self,
        entry: Record,
        page: Record,
        shape: Shape,
        type_: Type,
        is_dictionary: bool = False,
        repeats: Repeats | None = None,
    ) -> list:
        seen = self.seen
        head = Cursor(self.claim(entry.head_offset, entry.head_length))
        body = Cursor(self.claim(entry.body_offset, entry.body_length))
        same(entry.head_checksum, crc(head.data), "a head's checksum")
        rows = repeats.distinct_rows if repeats else entry.rows
        section = read_section(head, shape, rows, seen)
        same(entry.chunk_shift, section.shift, "the chunk shift")
        for number, user in enumerate(section.plan.dictionaries()):
            pages = read_section(head, user.shape, head.varint(), seen)
            require(not any(pages.plan.dictionaries()), "a dictionary has a dictionary")
            user.entries = read_chunks(body, pages, seen)
            seen.add(f"dictionary of {pages.plan.name}")
            seen.add(f"codes under codec {section.codec}")
            if len(pages.sizes) > 1:
                seen.add("several dictionary pages")
            if number:
                seen.add("several dictionaries in a stream")
        values = read_chunks(body, section, seen)
        if len(section.sizes) > 1:
            seen.add("several chunks")
        head.finish()
        body.finish()
        if repeats:
            require(entry.weight >= weight(shape, values), "a weight is too small")
            same(entry.zones_length, 0, "the length of the zones of repeated rows")
            values = [values[code] for code in repeats.codes]
        else:
            same(entry.weight, weight(shape, values), "the weight")
        check_counts(entry, type_, values)
        check_bounds(entry, page.bounds, type_, values, is_dictionary, seen)
        if entry.zones_length:
            start = entry.head_offset + entry.head_length
            zones = self.claim(start, entry.zones_length)
            check_zones(zones, entry.head_checksum, type_, values, seen)
        return values
