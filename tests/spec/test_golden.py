"""Shows that the specification is enough to read the golden files.

The modules beside this one follow docs/format.md, "The bytes" in docs/blocks.md and
dally.fbs, and nothing else. Change them from those documents, never from the Rust code.
"""

import hashlib
import math
import struct
from functools import cache
from pathlib import Path

import pytest
from checksums import crc
from container import read_block_stream, read_file, recover
from cursor import Cursor, FormatError
from from_arrow import read_arrow
from packing import INTEGER_TAGS
from partitions import fold, key_word
from plans import PLANS
from schema import NAMES, Type
from shapes import WORD, Some, optional
from streams import read_chunks, read_section
from variants import TYPES, from_struct

GOLDEN = Path(__file__).parents[1] / "golden"
READERS = {".dally": read_file, ".blocks": read_block_stream}
FILES = sorted(
    f"{path.parent.name}/{path.name}"
    for path in GOLDEN.glob("v*/*")
    if path.suffix in READERS
)

FEATURES = {
    *(f"type {name}" for name in NAMES),
    *(f"values of {name}" for name in NAMES if name != "null"),
    *(f"plan {name}" for name in PLANS),
    *(f"integers {name}" for name in INTEGER_TAGS.values()),
    *("integers constant", "integers Packed", "integers 64 bits"),
    *(f"booleans {tag}" for tag in range(6)),
    *("codec 0", "codec 1, zstd", "codec 1, as is"),
    *("float exceptions", "FSST escape"),
    *("several chunks", "empty chunk, all missing", "empty chunk, no bytes needed"),
    *("several dictionary pages", "several dictionaries in a stream"),
    *("dictionary of FSST", "codes under codec 0", "codes under codec 1"),
    *(f"zones of {name}" for name in ("int64", "uint64", "double", "string")),
    *("zones of bool", "zones of decimal", "null zone", "cut bounds"),
    *("flat values, nullable", "flat values, required", "flat struct"),
    *(f"flat keys of {name}" for name in ("string", "int32", "uint16")),
    *("presence stream", "several NodePages", "several KeyPages"),
    *("flat keys", "flat map without flat keys", "order stream", "repeats"),
    *("buckets", "several buckets", "empty bucket", "a bucket in several pages"),
    *("several buckets in each of several pages", "row index"),
    *("several stripes", "stripes out of order"),
    *("partition rule 0", "partition rule 1", "several segments", "empty partition"),
    *("digits alone", "digits in a template", "an odd number of digits"),
    *("a window that moves on", "a window that moves back"),
    *("dictionary of Digits", "dictionary of List"),
    *("key lists in slot order", "key lists in an order of their own"),
    *("key lists with buckets", "key lists over several pages"),
    *("repeated rows with buckets", "repeated rows with an order stream"),
    *("key lists of repeated rows", "entries of several buckets that tie"),
    "a stripe of an earlier version",
    *("stripe bounds, bounds, nulls", "stripe bounds, bounds, no nulls"),
    *("stripe bounds, no bounds, nulls", "stripe bounds, no bounds, no nulls"),
    "bounds of several stripes",
    *(f"index of {name}" for name in ("int32", "double", "string", "dictionary")),
    *("index of a map's keys", "index of a key's values", "index of a flat map"),
    *("index of a key that a row repeats", "several index pages"),
    "stripe bounds, no stream",
    *("index over a key's null value", "index over a NaN", "index over -0"),
    *("index count 0", "index count 1", "index count above 1"),
    *("index zones of one row", "index zones of several rows"),
    *("Bytes in the pool", "Bytes outside the pool"),
    *("Fixed in the pool", "Fixed outside the pool"),
    *("row copy of 1-byte Fixed", "row copy of 8-byte Fixed"),
    *("row copy with a pool", "several blocks in a band", "row copy of a plain map"),
    *("row copy of a dictionary", "row copy of a struct with a stream"),
    *("a row copy that only some stripes have", "an index that only some stripes have"),
    *("index of a plain map", "index over a null row"),
    *("row copy beside indexes", "row copy of 2-byte Fixed"),
    *("row copy of 4-byte Fixed", "row copy of a flat map"),
    *(f"Variant type {n} in a {home}" for n in TYPES for home in ("stream", "bucket")),
    *("a flat Variant", "a plain Variant", "a Variant within a struct"),
    *("a document that is no object", "an empty document", "a zero within a name"),
    *("a Variant with several buckets", "a Variant with several pages"),
    *("a Variant with key lists", "a Variant without key lists"),
    *("a Variant with repeated rows", "a path with streams of several types"),
    *("index of a flat Variant's keys", "index of a plain Variant's keys"),
    *("index of a flat Variant's path", "index of a plain Variant's path"),
    *("index of a path's float", "index of a path's double"),
    *("row copy of a flat Variant", "row copy of a plain Variant"),
    *(f"field statistics of {name}" for name in ("int32", "double", "string", "bool")),
    *("field statistics of no bounds", "field statistics that say nothing"),
    *("field statistics of repeated rows", "empty index page"),
    "a stripe beyond the bounds",
    *("index of run_end_encoded", "index of the empty key"),
    *("row copy of a required map", "row copy of a struct without a stream"),
    *("row copy with keys in another order", "row copy without a pool"),
    *("several bands", "several bounds pages"),
    *("partitions in format 2", "a block stream of format 2"),
}


@cache
def read(name):
    path = GOLDEN / name
    return READERS[path.suffix](path.read_bytes())


def columns(table):
    return [
        [value for stripe in table.stripes for value in stripe.columns[number]]
        for number in range(len(table.schema.fields))
    ]


def test_every_arrow_stream_has_a_golden_file():
    streams = sorted(path.stem for path in GOLDEN.glob("v*/*.arrows"))
    assert streams == sorted({Path(name).stem for name in FILES})


@pytest.mark.parametrize("folder", ["v1", "v2", "log1", "log1_edits"])
def test_no_golden_file_has_changed(folder):
    sums = (GOLDEN / f"{folder}.sha256").read_text().splitlines()
    found = [
        f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(GOLDEN)}"
        for path in (GOLDEN / folder).rglob("*")
        if path.is_file()
    ]
    assert sorted(found) == sorted(sums)


@pytest.mark.parametrize("name", FILES)
def test_a_golden_file_equals_its_arrow_stream(name):
    schema, expected = read_arrow((GOLDEN / name).with_suffix(".arrows"))
    table = read(name)
    assert table.schema == schema
    for field, found, values in zip(table.schema.fields, columns(table), expected):
        assert found == [from_struct(field, value) for value in values]


def test_the_golden_files_use_every_feature():
    seen = set()
    for table in map(read, FILES):
        seen |= table.seen
        for field, values in zip(table.schema.fields, columns(table)):
            seen.update(f"type {type_.name}" for type_ in field.type.walk())
            if any(value not in (None, b"") for value in values):
                seen.add(f"values of {field.type.name}")
    assert FEATURES - seen == set()


@pytest.mark.parametrize(
    "name", [name for name in FILES if name.startswith("v2") and name.endswith("dally")]
)
def test_the_prologue_and_the_marks_stand_in_for_the_footer(name):
    data, table = (GOLDEN / name).read_bytes(), read(name)
    last = table.stripes[-1]
    for length, lost in [(len(data) - 1, 0), (last.offset + last.length + 47, 1)]:
        schema, stripes = recover(data[:length])
        expected = table.stripes[: len(table.stripes) - lost]
        assert schema == table.schema
        assert stripes == [stripe.columns for stripe in expected]


def test_a_stream_gives_the_documented_example():
    head, chunk = (
        bytes.fromhex("00000000 0A 00 0A03 0012"),
        bytes.fromhex("0205 020E08"),
    )
    section = read_section(Cursor(head), optional(WORD), 3, set())
    body = chunk + struct.pack("<I", crc(chunk))
    rows = read_chunks(Cursor(body), section, set())
    assert rows == [Some(struct.pack("<i", 7)), None, Some(struct.pack("<i", 9))]


@pytest.mark.parametrize("name", ["v1/zstd.dally", "v1/no_rows.dally"])
def test_the_reader_refuses_a_change_to_any_byte(name):
    data = (GOLDEN / name).read_bytes()
    for place, byte in enumerate(data):
        with pytest.raises(FormatError):
            read_file(data[:place] + bytes([byte ^ 1]) + data[place + 1 :])


def test_the_reader_refuses_a_byte_that_nothing_explains():
    data = (GOLDEN / "v1/no_rows.dally").read_bytes()
    with pytest.raises(FormatError, match="the next range's offset"):
        read_file(data[:8] + b"\0" + data[8:])


@pytest.mark.parametrize(
    ("keys", "partition"),
    [
        ([(Type("int8"), None)], 548_907),
        ([(Type("int8"), b"\0")], 4_995),
        ([(Type("int8"), b"\5")], 89_463),
        ([(Type("decimal", (4, 9, 2)), struct.pack("<i", 500))], 89_463),
        ([(Type("int8"), b"\xff")], 55_612),
        ([(Type("float"), struct.pack("<f", 1.5))], 991_858),
        ([(Type("double"), struct.pack("<d", -math.nan))], 423_995),
        ([(Type("string"), b"")], 518_421),
        ([(Type("string"), b"partitioned")], 416_544),
        ([(Type("date32[day]"), struct.pack("<i", 1))], 812_854),
        ([(Type("timestamp", ("s", None)), struct.pack("<q", 86_400))], 812_854),
        ([(Type("int8"), b"\5"), (Type("string"), b"partitioned")], 779_981),
    ],
)
def test_the_partition_hash_gives_the_documented_examples(keys, partition):
    assert fold(*(key_word(*key) for key in keys)) % 1_000_003 == partition
