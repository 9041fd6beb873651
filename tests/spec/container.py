"""Reads a whole file or block stream, checking all that the specification says."""

import re
import struct
from dataclasses import dataclass
from types import SimpleNamespace as Record

from checksums import crc
from cursor import Cursor, Region, require, same
from indexes import read_indexes
from nodes import read_columns
from partitions import read_index
from row_copy import check_row_copy
from schema import Schema, read_schema
from streams import Stripe
from stripe_bounds import check_stripe_bounds, check_summary
from tables import root

MAGIC, BLOCKS_MAGIC, TRAILER = b"DALLY\0\r\n", b"DALLYB\r\n", 20
VERSIONS = (1, 2)
MARK_MAGIC = b"DALLYS\r\n"
MARK = [
    "offset",
    "length",
    "rows",
    "directory_length",
    "header_length",
    "header_checksum",
    "checksum",
]


@dataclass
class Table:
    schema: Schema
    # The footer's entries, each with its `header`, `nodes`, `indexes` and decoded
    # `columns`. Numbers are their bytes, structs and map entries are tuples, and unions
    # are {type id: value}.
    stripes: list[Record]
    # The stripes of each partition, if the file has an index.
    partitions: list[list[Record]]
    # The tags and the parts of the layout that were met.
    seen: set[str]


def read_footer(region: Region) -> Record:
    end = len(region.data) - TRAILER
    trailer = Cursor(region.claim(end, TRAILER))
    length, version, checksum = trailer.u32(), trailer.u32(), trailer.u32()
    same(trailer.rest(), MAGIC, "the closing magic")
    require(version in VERSIONS, f"version {version} is unknown")
    data = region.claim(end - length, length)
    same(checksum, crc(data + trailer.data[:8]), "the footer's checksum")
    footer = root(data, "Footer")
    footer.version = version
    same(footer.required_features, [], "the footer's required features")
    return footer


def read_header(stripe: Stripe, entry: Record, fingerprint: int) -> Record:
    require(entry.rows, "a stripe has no rows")
    same(entry.checksum, crc(stripe.data), "a stripe's checksum")
    data = stripe.claim(entry.length - entry.header_length, entry.header_length)
    same(entry.header_checksum, crc(data), "a header's checksum")
    header = root(data, "StripeHeader")
    same(header.required_features, [], "a header's required features")
    same(header.fingerprint, fingerprint, "the fingerprint")
    same(header.rows, entry.rows, "a header's rows")
    return header


def read_stripes(region: Region, footer: Record, is_block_stream: bool) -> Table:
    schema, fingerprint = read_schema(footer.schema)
    seen: set[str] = set()
    for entry in footer.stripes:
        data = region.claim(entry.offset, entry.length)
        stripe = Stripe(data, entry.rows, seen)
        entry.header = header = read_header(stripe, entry, fingerprint)
        require(1 <= header.version <= footer.version, "a header's version")
        if header.version < footer.version:
            seen.add("a stripe of an earlier version")
        entry.columns, entry.nodes = read_columns(stripe, header, schema.fields)
        entry.indexes = read_indexes(stripe, header, entry.nodes)
        if header.row_copy:
            check_row_copy(stripe, header, entry.nodes)
        directory = entry.length - stripe.directory_start
        same(entry.directory_length, directory, "the directory's length")
        stripe.finish()
    check_summary(footer, is_block_stream, seen)
    if footer.bounds:
        check_stripe_bounds(region, footer, schema.fields, seen)
    region.finish()
    offsets = [entry.offset for entry in footer.stripes]
    if len(offsets) > 1:
        seen.add("several stripes")
    if offsets != sorted(offsets):
        seen.add("stripes out of order")
    partitions = []
    for section in footer.sections:
        if section.name == "partitions":
            partitions = read_index(section.data, schema.fields, footer.stripes, seen)
            seen.add(f"partitions in format {footer.version}")
    if is_block_stream:
        seen.add(f"a block stream of format {footer.version}")
    return Table(schema, footer.stripes, partitions, seen)


def read_prologue(region: Region) -> tuple[int, Schema, int]:
    """Returns the version, the schema and its fingerprint."""
    start = Cursor(region.claim(8, 8))
    length, version = start.u32(), start.u32()
    schema, checksum = region.claim(16, length), region.claim(16 + length, 4)
    expected = crc(region.data[: 16 + length])
    same(Cursor(checksum).u32(), expected, "the prologue's checksum")
    return version, *read_schema(schema)


def recover(data: bytes) -> tuple[Schema, list[list]]:
    """The schema and the columns of each stripe that has a mark, without the footer."""
    _, schema, fingerprint = read_prologue(Region(data))
    stripes = []
    for match in re.finditer(MARK_MAGIC, data):
        mark = data[match.start() :][:48]
        if len(mark) < 48 or Cursor(mark[44:]).u32() != crc(mark[:44]):
            continue
        entry = Record(**dict(zip(MARK, struct.unpack("<QQ5I", mark[8:44]))))
        if entry.offset + entry.length == match.start():
            stripe = Stripe(data[entry.offset : match.start()], entry.rows, set())
            header = read_header(stripe, entry, fingerprint)
            stripes.append(read_columns(stripe, header, schema.fields)[0])
    return schema, stripes


def check_landmarks(region: Region, footer: Record) -> None:
    """Checks the prologue and the marks. The footer's schema may have gained metadata."""
    version, _, fingerprint = read_prologue(region)
    same(version, footer.version, "the prologue's version")
    same(fingerprint, read_schema(footer.schema)[1], "the prologue's schema")
    for entry in footer.stripes:
        mark = MARK_MAGIC + struct.pack(
            "<QQ5I", *(getattr(entry, name) for name in MARK)
        )
        mark += struct.pack("<I", crc(mark))
        same(
            region.claim(entry.offset + entry.length, len(mark)),
            mark,
            "a stripe's mark",
        )


def read_file(data: bytes) -> Table:
    region = Region(data)
    same(region.claim(0, 8), MAGIC, "the opening magic")
    footer = read_footer(region)
    if footer.version > 1:
        check_landmarks(region, footer)
    return read_stripes(region, footer, is_block_stream=False)


def read_block_stream(data: bytes) -> Table:
    cursor = Cursor(data)
    same(cursor.take(8), BLOCKS_MAGIC, "the magic")
    length = cursor.u32()
    same(cursor.u32(), crc(data[:12]), "the first block's checksum")
    first = Region(cursor.take(length))
    footer = read_footer(first)
    first.finish()
    same(footer.sections, [], "a block stream's sections")
    same(footer.bounds, None, "a block stream's bounds")
    offsets = [entry.offset for entry in footer.stripes]
    same(offsets, sorted(offsets), "the order of the stripes")
    return read_stripes(Region(cursor.rest()), footer, is_block_stream=True)
