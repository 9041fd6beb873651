"""The row copy: its pool, its bands, and their agreement with the columns."""

from types import SimpleNamespace as Record
from typing import Any

from checksums import crc
from cursor import Cursor, Region, require, same
from nodes import Node
from shapes import WORD, Shape, Some, optional
from stats import weight
from streams import NO_BOUNDS, Stripe, read_section
from tables import root


def is_pooled(shape: Shape) -> bool:
    return shape.kind == "Bytes" or (shape.kind == "Fixed" and shape.width >= 4)


def pooled(shape: Shape) -> Shape:
    """The shape in which a band stores `shape`."""
    if is_pooled(shape):
        return Shape("Struct", (optional(WORD), optional(shape)))
    return Shape(shape.kind, tuple(map(pooled, shape.parts)), shape.width)


def unpool_value(shape: Shape, stored: tuple, pool: list, seen: set[str]) -> bytes:
    position, itself = stored
    require(bool(position) != bool(itself), "a value is not given just once")
    seen.add(f"{shape.kind} {'in' if position else 'outside'} the pool")
    if itself:
        return itself.value
    number = int.from_bytes(position.value, "little")
    require(number < len(pool), "a position is beyond the pool")
    require(shape.width in (0, len(pool[number])), "a pooled value's width")
    return pool[number]


def unpool(shape: Shape, stored: Any, pool: list, seen: set[str]) -> Any:
    """Turns a value of `pooled(shape)` into one of `shape`."""
    if shape.kind == "Fixed":
        seen.add(f"row copy of {shape.width}-byte Fixed")
    if is_pooled(shape):
        return unpool_value(shape, stored, pool, seen)
    match shape.kind:
        case "Optional" if stored:
            return Some(unpool(shape.parts[0], stored.value, pool, seen))
        case "List":
            return [unpool(shape.parts[0], item, pool, seen) for item in stored]
        case "Struct":
            return tuple(unpool(*part, pool, seen) for part in zip(shape.parts, stored))
    return stored


def read_bare(stripe: Stripe, entry: Record, shape: Shape) -> list:
    """Reads a stream that is in no page, and so has nowhere to keep bounds."""
    same(entry.zones_length, 0, "the length of a row copy's zones")
    return stripe.stream(entry, Record(bounds=Region(b"")), shape, NO_BOUNDS)


def count_blocks(stripe: Stripe, band: Record, shape: Shape) -> int:
    head = Cursor(stripe.data[band.head_offset :][: band.head_length])
    section = read_section(head, shape, band.rows, stripe.seen)
    require(not any(section.plan.dictionaries()), "a band has a dictionary")
    if len(section.sizes) > 1:
        stripe.seen.add("several blocks in a band")
    return len(section.sizes)


def check_layout(copy: Record, pools: list[Record], bands: list[Record]) -> None:
    """Checks the order of the parts, which lets a reader fetch several at once."""
    length = sum(band.body_length for band in bands)
    same(copy.blocks_length, length, "the length of the blocks")
    ranges = sorted((band.body_offset, band.body_length) for band in bands)
    ranges += [(pool.body_offset, pool.body_length) for pool in pools]
    ranges += [(pool.head_offset, pool.head_length) for pool in pools]
    ranges += sorted((band.head_offset, band.head_length) for band in bands)
    end = copy.blocks_offset
    for offset, length in [*ranges, (copy.bands_offset, copy.bands_length)]:
        require(offset == end or not length, "a part of the row copy is out of place")
        end += length


def by_key(row: Any) -> Any:
    """Sorts a map's entries. Those with the same key keep their order."""
    if isinstance(row, Some):
        return Some(by_key(row.value))
    return row and sorted(row, key=lambda entry: repr(entry[0]))


def check_node(node: Node, copied: list, seen: set[str]) -> None:
    stored = node.stored
    if node.type.name == "map":
        kind = "flat" if node.is_flat else "plain"
        seen.add(f"row copy of a {kind} map")
        if node.shape.kind == "List":
            seen.add("row copy of a required map")
        # No file says whether its writer had to keep the order of keys.
        if copied != stored and not node.type.parameters[0]:
            seen.add("row copy with keys in another order")
            copied, stored = list(map(by_key, copied)), list(map(by_key, stored))
    if node.type.name == "struct":
        kind = "with" if node.entry.head_length else "without"
        seen.add(f"row copy of a struct {kind} a stream")
    require(copied == stored, "the row copy differs from the columns")


def check_row_copy(stripe: Stripe, header: Record, nodes: list[Node]) -> None:
    copy, seen = header.row_copy, stripe.seen
    require(header.version >= 2, "version 1 has no row copy")
    data = stripe.claim(copy.bands_offset, copy.bands_length)
    same(copy.bands_checksum, crc(data), "the checksum of the list of bands")
    bands = root(data, "Bands").streams
    same(sum(band.rows for band in bands), stripe.rows, "the sum of the bands' rows")
    pools = [copy.pool] if copy.pool and copy.pool.head_length else []
    check_layout(copy, pools, bands)
    pool = read_bare(stripe, copy.pool, Shape("Bytes")) if pools else []

    fields = [node for node in nodes if node.by_row]
    shape = Shape("Struct", tuple(node.shape for node in fields))
    rows = [
        unpool(shape, row, pool, seen)
        for band in bands
        for row in read_bare(stripe, band, pooled(shape))
    ]
    for number, node in enumerate(fields):
        if node.is_variant:
            seen.add(f"row copy of a {'flat' if node.is_flat else 'plain'} Variant")
        check_node(node, [row[number] for row in rows], seen)
    blocks = sum(count_blocks(stripe, band, pooled(shape)) for band in bands)
    same(copy.blocks, blocks, "the number of blocks")
    # The specification calls it an estimate, and says what the writer adds for maps.
    exact = weight(shape, rows)
    maps = [node for node in fields if node.type.name == "map"]
    most = exact + 8 * sum(len(row or []) for node in maps for row in node.values)
    require(exact / 2 <= copy.weight <= most * 2, "the row copy's weight is far off")

    seen.add(f"row copy {'with' if pools else 'without'} a pool")
    if len(bands) > 1:
        seen.add("several bands")
    if len(fields) < len(nodes):
        seen.add("row copy of a dictionary")
    if header.indexes:
        seen.add("row copy beside indexes")
