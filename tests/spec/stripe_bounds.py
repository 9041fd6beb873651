"""What the footer repeats of its stripes: their bounds, indexes and row copies."""

from itertools import pairwise
from types import SimpleNamespace as Record

from checksums import unseal
from cursor import Cursor, Region, require, same
from nodes import Node, count_nodes
from schema import Field


def check_entry(cursor: Cursor, node: Node, seen: set[str]) -> None:
    tag = cursor.varint()
    same(tag != 0, node.entry.head_length != 0, "whether a node has a stream")
    if tag == 0:
        seen.add("stripe bounds, no stream")
        return
    nulls, has_bounds = divmod(tag - 1, 2)
    same(nulls, node.entry.nulls, "a stripe's count of nulls")
    ends = [cursor.sized(), cursor.sized()] if has_bounds else []
    same(ends, node.bounds, "a stripe's pair of bounds")
    kind = "bounds" if has_bounds else "no bounds"
    seen.add(f"stripe bounds, {kind}, {'nulls' if nulls else 'no nulls'}")


def check_stripe_bounds(
    region: Region, footer: Record, fields: list[Field], seen: set[str]
) -> None:
    """The footer's stripes must have their decoded `nodes`."""
    bounds, count = footer.bounds, count_nodes(fields)
    require(footer.version >= 2, "version 1 has no bounds of stripes")
    require(bounds.stripes <= len(footer.stripes), "bounds cover too many stripes")
    size = 2**bounds.shift
    same(len(bounds.page_ends), -(-count // size), "the number of bounds pages")
    blocks = [
        region.claim(bounds.pages_offset + start, end - start)
        for start, end in pairwise([0, *bounds.page_ends])
    ]
    for number, payload in enumerate(unseal(blocks, bounds.salt)):
        page = Cursor(payload)
        for node in range(count)[number * size :][:size]:
            entries = Cursor(page.sized())
            for stripe in footer.stripes[: bounds.stripes]:
                check_entry(entries, stripe.nodes[node], seen)
            entries.finish()
        page.finish()
    if len(blocks) > 1:
        seen.add("several bounds pages")
    if bounds.stripes > 1:
        seen.add("bounds of several stripes")
    if bounds.stripes < len(footer.stripes):
        seen.add("a stripe beyond the bounds")


def check_summary(footer: Record, is_block_stream: bool, seen: set[str]) -> None:
    """Checks `indexes` and `has_row_copy` against the stripes' `header`s."""
    headers = [stripe.header for stripe in footer.stripes]
    indexes = [{(i.node, i.key) for i in header.indexes} for header in headers]
    copies = {header.row_copy is not None for header in headers}
    if footer.indexes or not is_block_stream:
        listed = {(index.node, index.key) for index in footer.indexes}
        same(listed, set().union(*indexes), "the footer's set of indexes")
        same(len(footer.indexes), len(listed), "the footer's number of indexes")
    if footer.has_row_copy or not is_block_stream:
        same(bool(footer.has_row_copy), any(copies), "has_row_copy")
    if any(each != indexes[0] for each in indexes):
        seen.add("an index that only some stripes have")
    if len(copies) > 1:
        seen.add("a row copy that only some stripes have")
