"""Shows that the checks of Variants and of the statistics of fields can fail."""

import flat_maps
import pytest
import schema
from checksums import key_hash
from cursor import FormatError
from test_refusals import refuse, tamper
from variants import assemble


@pytest.mark.parametrize("name", ["variant_buckets", "variant_lists"])
def test_placement_by_the_whole_key_is_refused(monkeypatch, name):
    monkeypatch.setattr(flat_maps, "placement", lambda _: key_hash)
    refuse(name, "a key's (page|bucket)")


def test_a_flag_on_only_some_variants_is_refused(monkeypatch):
    def changed(field, *_):
        field.by_path &= field.nullable
        return field

    tamper(monkeypatch, schema, "read_field", changed)
    refuse("variants", "the flag 4")


@pytest.mark.parametrize(
    ("entries", "rule"),
    [
        ({b"a\0\x16": b""}, "no known type"),
        ({b"a\1": b""}, "last name"),
        ({b"a\0\3": b"\1"}, "wrong width"),
        ({b"b\0\1": b"", b"a\0\1": b""}, "the order"),
        ({b"a\0\1": b"", b"a\0\7": b""}, "the order"),
        ({b"a\0\1": b"", b"a\0b\0\1": b""}, "no object"),
        ({b"\x10": b""}, "the top"),
        ({b"\1": b"", b"a\0\1": b""}, "the top"),
        ({b"\x11": b"\1\0\0\0"}, "something else"),
        ({b"\x12": bytes(12)}, "too soon"),
    ],
)
def test_malformed_entries_are_refused(entries, rule):
    with pytest.raises(FormatError, match=rule):
        assemble(list(entries.items()), set())
