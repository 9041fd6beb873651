"""Shows that the checks of bounds of stripes, indexes and the row copy can fail.

A checksum would catch any changed byte first, so these change what has passed it.
"""

from pathlib import Path
from types import SimpleNamespace as Record

import container
import indexes
import pytest
import row_copy
import stripe_bounds
import tables
from checksums import unseal
from cursor import Cursor, FormatError, Region
from schema import Type
from shapes import WORD, Shape, Some
from streams import Stripe

GOLDEN = Path(__file__).parents[1] / "golden/v2"


def refuse(name, rule):
    with pytest.raises(FormatError, match=rule):
        container.read_file((GOLDEN / f"{name}.dally").read_bytes())


def tamper(monkeypatch, module, function, change):
    """Passes each result of a function, and its arguments, through `change`."""
    real = getattr(module, function)
    monkeypatch.setattr(module, function, lambda *args: change(real(*args), *args))


def plus(amount):
    return lambda number: number + amount


def first_with(**fields):
    return lambda items: [Record(**vars(items[0]) | fields), *items[1:]]


FIELDS = {
    "row_copy": [
        ("Footer.bounds", lambda _: None, "the next range's offset"),
        ("Footer.has_row_copy", lambda _: False, "has_row_copy"),
        ("StripeBounds.stripes", plus(1), "too many stripes"),
        ("StripeBounds.stripes", plus(-1), "left over"),
        ("StripeBounds.shift", lambda _: 1, "number of bounds pages"),
        ("StripeBounds.salt", plus(1), "a seal"),
        ("StripeHeader.version", lambda _: 1, "version 1 has no row copy"),
        ("StripeHeader.row_copy", lambda _: None, "the next range's offset"),
        ("RowCopy.blocks", plus(1), "number of blocks"),
        ("RowCopy.blocks_offset", plus(1), "out of place"),
        ("RowCopy.blocks_length", plus(1), "length of the blocks"),
        ("RowCopy.bands_checksum", plus(1), "list of bands"),
        ("RowCopy.weight", lambda weight: weight * 3, "far off"),
        ("RowCopy.weight", lambda weight: weight // 3, "far off"),
        ("RowCopy.pool", lambda _: None, "out of place"),
        ("Bands.streams", first_with(rows=1), "sum of the bands' rows"),
        ("Bands.streams", first_with(zones_length=1), "row copy's zones"),
        ("Bands.streams", first_with(has_bounds=True), "the bounds of"),
        ("Bands.streams", first_with(weight=1), "the weight"),
    ],
    "indexes": [
        ("Footer.has_row_copy", lambda _: True, "has_row_copy"),
        ("Footer.indexes", lambda _: [], "set of indexes"),
        ("Footer.indexes", first_with(key=b""), "set of indexes"),
        ("Footer.indexes", lambda items: items * 2, "number of indexes"),
        ("StripeHeader.version", lambda _: 1, "version 1 has no indexes"),
        ("StripeHeader.indexes", lambda items: items[1:], "the next range's offset"),
        ("StripeHeader.indexes", first_with(node=1), "leaves out a row"),
        ("StripeHeader.indexes", first_with(node=3), "names no node"),
        ("StripeHeader.indexes", first_with(node=99), "names no node"),
        ("StripeHeader.indexes", first_with(key=b""), "not of a map"),
        ("Index.key", lambda key: key and b"usual", "leaves out a row"),
        ("Index.pages", lambda _: 0, "no pages"),
        ("Index.pages", lambda _: 1, "leaves out a row"),
        ("Index.salt", plus(1), "a seal"),
    ],
    "variant_buckets": [
        ("FlatMap.is_variant", lambda _: False, "is_variant"),
        ("FlatMap.bucket_types", lambda types: types & ~8, "bucket_types"),
        ("KeyPage.bounds", lambda data: bytes(len(data)), "the bounds of"),
        ("KeyPage.field_ends", lambda _: [0], "that values lack"),
    ],
    "field_statistics": [
        ("FlatMap.is_variant", lambda _: True, "is_variant"),
        ("KeyPage.field_ends", lambda ends: ends[1:], "number of keys"),
        ("KeyPage.fields", lambda data: bytes([data[0] + 2]) + data[1:], "of nulls"),
        ("KeyPage.fields", lambda data: data.replace(b"zz", b"zy"), "pair of bounds"),
    ],
}


@pytest.mark.parametrize(
    ("name", "path", "change", "rule"),
    [(name, *case) for name, cases in FIELDS.items() for case in cases],
)
def test_a_wrong_field_is_refused(monkeypatch, name, path, change, rule):
    table, field = path.split(".")

    def changed(record, _, kind):
        if kind == table:
            setattr(record, field, change(getattr(record, field)))
        return record

    tamper(monkeypatch, tables, "read_table", changed)
    refuse(name, rule)


def test_a_change_to_any_byte_of_a_bounds_page_is_refused(monkeypatch):
    data = (GOLDEN / "row_copy.dally").read_bytes()
    table, footer = container.read_file(data), container.read_footer(Region(data))
    footer.stripes, bounds = table.stripes, footer.bounds
    (page,) = unseal([data[bounds.pages_offset :][: bounds.page_ends[0]]], bounds.salt)
    changes = [
        page[:place] + bytes([byte ^ bit]) + page[place + 1 :]
        for place, byte in enumerate(page)
        for bit in (1, 2, 4)
    ]
    for changed in [*changes, page + b"\0"]:
        monkeypatch.setattr(stripe_bounds, "unseal", lambda *_, page=changed: [page])
        with pytest.raises(FormatError):
            stripe_bounds.check_stripe_bounds(
                Region(data), footer, table.schema.fields, set()
            )


def test_bounds_that_deny_a_stream_are_refused():
    node = Record(entry=Record(head_length=1))
    with pytest.raises(FormatError, match="whether a node has a stream"):
        stripe_bounds.check_entry(Cursor(b"\0"), node, set())


def test_bounds_in_version_1_are_refused():
    footer = Record(version=1, bounds=Record())
    with pytest.raises(FormatError, match="version 1"):
        stripe_bounds.check_stripe_bounds(Region(b""), footer, [], set())


@pytest.mark.parametrize(
    "change",
    [
        lambda zones: dict(list(zones.items())[1:]),
        lambda zones: {key: listed[:-1] or listed for key, listed in zones.items()},
    ],
    ids=["a fingerprint", "a zone"],
)
def test_an_index_that_lacks_something_is_refused(monkeypatch, change):
    def changed(page, *_):
        return indexes.Page(page.bits, page.shift, change(page.zones))

    tamper(monkeypatch, indexes, "read_page", changed)
    refuse("indexes", "leaves out a row")


@pytest.mark.parametrize(
    ("page", "rule"),
    [
        # Each `integers` is a constant: the tag 0, then twice the number, or 1 for -1.
        ("21 00 00", "limits"),
        ("08 19 00", "limits"),
        ("08 00 818004", "limits"),
        ("08 00 01 0001", "backwards"),
        ("01 00 01 0004", "too many bits"),
        ("08 00 01 0000 0001", "negative"),
        ("08 00 01 0000 00828008", "too many zones"),
        ("08 01 01 0000 0002 0004", "no rows"),
        ("08 00 01 0000 0002 0000 0001", "padding"),
    ],
)
def test_a_malformed_index_page_is_refused(page, rule):
    with pytest.raises(FormatError, match=rule):
        indexes.read_page(bytes.fromhex(page), 4, set())


def test_an_index_of_values_that_have_no_bytes_is_refused():
    with pytest.raises(FormatError, match="cannot be indexed"):
        indexes.value_hashes(Type("bool"), True, set())


@pytest.mark.parametrize(
    ("kind", "change", "rule"),
    [
        ("Struct", lambda rows: rows[::-1], "differs from the columns"),
        ("Struct", lambda rows: [*rows[:-1], (*rows[-1][:-1], None)], "differs"),
        ("Bytes", lambda pool: [value[::-1] for value in pool], "differs"),
        ("Bytes", lambda pool: [value + b"!" for value in pool], "width"),
        ("Bytes", lambda pool: pool[:-1], "beyond the pool"),
    ],
)
def test_wrong_rows_or_a_wrong_pool_are_refused(monkeypatch, kind, change, rule):
    def changed(values, _stripe, _entry, shape):
        return change(values) if shape.kind == kind else values

    tamper(monkeypatch, row_copy, "read_bare", changed)
    refuse("row_copy", rule)


@pytest.mark.parametrize("part", [None, Some(bytes(4))])
def test_a_value_that_is_given_twice_or_never_is_refused(part):
    with pytest.raises(FormatError, match="just once"):
        row_copy.unpool(WORD, (part, part), [bytes(4)], set())


def test_a_band_with_a_dictionary_is_refused():
    # A salt, a shift, a codec and the plan 5.
    head = bytes(6) + b"\5"
    band = Record(head_offset=0, head_length=len(head), rows=0)
    with pytest.raises(FormatError, match="a band has a dictionary"):
        row_copy.count_blocks(Stripe(head, 0, set()), band, WORD)


def test_only_different_keys_of_an_unsorted_map_may_change_places():
    def check(order, is_sorted):
        entries = [(b"a", b"1"), (b"a", b"2"), (b"b", b"3")]
        type_ = Record(name="map", parameters=(is_sorted,))
        node = Record(type=type_, is_flat=True, shape=Shape("List"), stored=[entries])
        row_copy.check_node(node, [[entries[place] for place in order]], set())

    check([2, 0, 1], is_sorted=False)
    for order, is_sorted in [([1, 0, 2], False), ([2, 0, 1], True)]:
        with pytest.raises(FormatError, match="differs"):
            check(order, is_sorted)
