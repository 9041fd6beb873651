"""Shows that the golden indexes rule rows out, which a valid index need not do."""

from pathlib import Path

import pytest
from checksums import key_hash
from container import read_file
from indexes import read_page

GOLDEN = Path(__file__).parents[1] / "golden/v2"


@pytest.fixture(scope="module", params=["indexes", "variant_lookups"])
def indexes(request):
    stripes = read_file((GOLDEN / f"{request.param}.dally").read_bytes()).stripes
    found = [index for stripe in stripes for index in stripe.indexes]
    assert found
    return found


def test_each_index_rules_out_most_absent_values(indexes):
    for index in indexes:
        absent = {key_hash(b"absent %d" % number) for number in range(100)}
        rows = range(len(index.hashes))
        kept = [h for h in absent if any(index.may_hold(row, h) for row in rows)]
        assert len(kept) < 10


def test_each_index_rules_out_rows_for_a_value_that_occurs(indexes):
    for index in indexes:
        rows = range(len(index.hashes))
        hashes = set().union(*index.hashes)
        # A path has an index for each type, whether or not it has values of that type.
        kept = [index.may_hold(row, h) for h in hashes for row in rows]
        assert not kept or not all(kept)


def test_each_index_lists_only_what_the_specification_hashes(indexes):
    # The format allows more, but more here would mean that it hashes something untold.
    for index in indexes:
        expected = {}
        for row, hashes in enumerate(index.hashes):
            for number, fingerprint in map(index.locate, hashes):
                zone = row >> index.pages[number].shift
                expected.setdefault((number, fingerprint), set()).add(zone)
        for number, page in enumerate(index.pages):
            for fingerprint, zones in page.zones.items():
                assert (number, fingerprint) in expected
                assert zones in ([], sorted(expected[number, fingerprint]))


def test_a_page_gives_the_documented_example():
    def integers(*numbers):
        return bytes([8, 0, *numbers])

    parts = [integers(5, 0, 2), integers(2, 0, 1), integers(7, 3), integers(1)]
    page = read_page(bytes([4, 0, 3]) + b"".join(parts), 10, set())
    assert page.zones == {5: [7, 9], 6: [], 9: [3]}
