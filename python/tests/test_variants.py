import datetime as dt
import json
import uuid
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dally

DOCUMENTS = [
    {"user": {"age": 31, "name": 'Åsa "A"\n'}, "tags": ["a", 1, None, [{}]], "gone": None},
    None,
    {"user": {"age": "unknown"}, "big": 10**30, "share": 2.0, "huge": 1e300, "ok": False},
    [1, 2],
    -7,
]
TEXTS = [None if one is None else json.dumps(one) for one in DOCUMENTS]


def same(found, expected):
    """As text, in which 2.0 is not 2 and false is not 0."""
    return json.dumps(found, sort_keys=True) == json.dumps(expected, sort_keys=True)


def written(data, folder, **options):
    dally.write(data, folder / "a.dally", **options)
    return dally.scan(folder / "a.dally")


@pytest.mark.parametrize(
    "data",
    [
        pa.table({"v": dally.to_variant(DOCUMENTS)}),
        pa.table({"v": dally.to_variant(TEXTS, json=True)}),
        pa.table({"v": TEXTS}),
        pa.table({"v": pa.array(TEXTS).dictionary_encode()}),
        pa.table({"v": pa.array(TEXTS, pa.json_())}),
        pl.DataFrame({"v": TEXTS}),
        pd.DataFrame({"v": TEXTS}),
        pd.DataFrame({"v": DOCUMENTS}),
        [pd.DataFrame({"v": DOCUMENTS[:2]}), pa.table({"v": TEXTS[2:]})],
        [pa.table({"v": TEXTS[:2]}), pd.DataFrame({"v": DOCUMENTS[2:]})],
    ],
)
@pytest.mark.parametrize(
    "options",
    [
        {"variant": "v"},
        {"variant": ["v"], "schema": {"v": pa.null()}},
        {"schema": pa.schema([dally.variant_field("v")])},
    ],
)
def test_documents_come_back(data, options, tmp_path):
    table = written(data, tmp_path, **options).to_table()
    assert table.schema.field("v").equals(dally.variant_field("v"), check_metadata=True)
    assert same(dally.from_variant(table["v"]), DOCUMENTS)
    assert same(dally.from_variant(table.to_pandas()["v"]), DOCUMENTS)
    texts = dally.from_variant(table["v"], json=True)
    assert same([text and json.loads(text) for text in texts], DOCUMENTS)


def test_a_writer_takes_documents_and_arrow_values(tmp_path):
    with dally.Writer(tmp_path / "a.dally", {"v": pa.string()}, variant="v") as writer:
        writer.write(pd.DataFrame({"v": [{"a": 1}, np.nan]}))
        writer.write(pa.table({"v": [{"b": [1.5]}]}))
        writer.write(pa.table({"v": pa.array([{"c": 2}], pa.map_(pa.string(), pa.int8()))}))
    found = dally.from_variant(dally.scan(tmp_path / "a.dally").to_table()["v"])
    assert found == [{"a": 1}, None, {"b": [1.5]}, {"c": 2}]


def test_types_beyond_json_come_back(tmp_path):
    values = [
        dt.datetime(2024, 3, 31, 2, 30, 0, 5),
        dt.datetime(1969, 7, 1, tzinfo=ZoneInfo("Europe/Paris")),
        pd.Timestamp("2024-01-01 00:00:00.000000001", tz="Asia/Tokyo"),
        pd.Timestamp("1960-01-01 00:00:00.000000001"),
        dt.date(1, 1, 1),
        dt.time(23, 59, 59, 999999),
        Decimal("-0.010"),
        Decimal("1E+3"),
        Decimal("9" * 19 + "." + "9" * 19),
        b"\xff",
        uuid.UUID(int=2**127 + 1),
        -(2**63),
        2**63,
        float("inf"),
        "x" * 100,
    ]
    rows = [*values, values, {str(at): one for at, one in enumerate(values)}]
    scan = written(pa.table({"v": dally.to_variant(rows)}), tmp_path, variant="v")
    found = dally.from_variant(scan.to_table()["v"])
    assert found == rows
    assert list(map(type, found)) == list(map(type, rows))
    others = [(np.int8(1), np.array([[0.5]]), np.bool_(True), bytearray(b"a"), pd.NaT)]
    assert dally.from_variant(dally.to_variant(others)) == [[1, [[0.5]], True, b"a", None]]


def test_the_three_nulls_stay_apart(tmp_path):
    scan = written(pa.table({"v": [None, "null", "{}", '{"a":null}']}), tmp_path, variant="v")
    assert dally.from_variant(scan.to_table()["v"], json=True) == [None, "null", "{}", '{"a":null}']
    paths = dally.scan(scan.files, "v.a").to_table()["v.a"]
    assert dally.from_variant(paths, json=True) == [None, None, None, "null"]


def test_numbers_in_json_keep_their_digits():
    texts = ["0.1", "0.12345678901234567890123", "18446744073709551616", "NaN"]
    found = dally.from_variant(dally.to_variant(texts, json=True), json=True)
    assert found == [*texts[:3], '"NaN"']


def endless():
    loop = []
    loop.append(loop)
    return loop


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ({1: 2}, "keys of a Variant are strings, but one is 1"),
        ([{1}], "cannot hold a set"),
        ([np.datetime64(1, "ns")], "cannot hold a datetime64"),
        ([10**38], "38 digits"),
        ([Decimal("NaN")], "finite"),
        ([Decimal("1E+999999999")], "38 digits"),
        ([dt.time(tzinfo=dt.UTC)], "zone"),
        (endless(), "more than 64 levels"),
        ("[" * 100_000, "more than 64 levels"),
        ("hello", '"hello" is not JSON'),
        ("1 2", "is not JSON"),
        ('{"a": {}, "a": 2}', 'the key "a" twice'),
        ("1e999", "too large"),
    ],
    ids=lambda one: one[:20] if isinstance(one, str) else None,
)
def test_what_a_variant_cannot_hold_is_refused(value, words, tmp_path):
    with pytest.raises(ValueError, match=f"column 'v' as a Variant: .*{words}"):
        written(pd.DataFrame({"v": [{}, value]}), tmp_path, variant="v")
    assert not list(tmp_path.iterdir())


def test_mistaken_columns_are_refused(tmp_path):
    with pytest.raises(ValueError, match="variant names the column 'w'"):
        written(pa.table({"v": TEXTS}), tmp_path, variant="w")
    with pytest.raises(TypeError, match="not of int64"):
        dally.from_variant(pa.array([1]))
    with pytest.raises(TypeError, match="each row"):
        dally.to_variant({"a": 1})
    with pytest.raises(ValueError, match="malformed"):
        dally.from_variant(pa.array([{"metadata": b"\1\0\0", "value": b"\2\5"}]))


def test_paths_are_listed_with_their_types(tmp_path):
    scan = written(pa.table({"v": TEXTS}), tmp_path, variant="v")
    ages = {("user.age", "integer"): 1, ("user.age", "string"): 1}
    assert scan.map_keys("v", prefix="user.a") == ages
    known = scan.map_keys("v", filter="v.user.age > 30", prefix="user.a")
    assert known == {("user.age", "integer"): 1}


def test_other_libraries_take_variants_and_give_them_back(tmp_path):
    scan = written(pa.table({"v": TEXTS}), tmp_path, variant="v")
    relation, frame = dally.scan_duckdb(scan), dally.scan_polars(scan).collect()
    assert list(map(str, relation.types)) == ["VARIANT"]
    ages = relation.select("v.user.age::VARCHAR").fetchall()
    assert ages == [("31",), (None,), ("unknown",), (None,), (None,)]
    assert same(dally.from_variant(frame["v"]), DOCUMENTS)
    (tmp_path / "copy").mkdir()
    pandas = scan.to_table().to_pandas()
    for data, variant in [(scan, None), (relation, None), (frame, None), (pandas, "v")]:
        copy = written(data, tmp_path / "copy", variant=variant)
        assert dally.from_variant(copy.to_table()["v"]) == DOCUMENTS
        assert dally.scan(copy.files, filter="v.user.age = 31").count() == 1
    made = duckdb.sql("SELECT {'a': [1, 2]}::VARIANT AS v")
    assert dally.from_variant(written(made, tmp_path / "copy").to_table()["v"]) == [{"a": [1, 2]}]


@pytest.mark.parametrize("keys_as", ["map", "columns"])
def test_a_bare_value_is_the_structs_field_and_brackets_name_the_key(tmp_path, keys_as):
    path, tags = tmp_path / "a.dally", pa.array([{"k": 1}], pa.map_(pa.string(), pa.int8()))
    dally.write(pa.table({"v": ['{"value": "on", "Value": 2}'], "m": tags}), path, variant="v")
    scan = dally.scan(path, ["v.VALUE", 'v."Value"', "v['value']", "m"], keys_as=keys_as)
    table, (whole,) = scan.to_table(), dally.scan(path).to_table()["v"].to_pylist()
    assert table["v"].to_pylist() == [{"value": whole["value"]}]
    assert [dally.from_variant(table[name]) for name in ("v.Value", "v.value")] == [[2], ["on"]]
    frame = dally.scan_polars(path, columns="v.value")
    assert frame.filter(pl.col("v").struct.field("value").is_not_null()).collect().height == 1
    assert dally.scan(path, filter="v['value'] = 'on'").count() == 1
    with pytest.raises(ValueError, match="ambiguous"):
        dally.scan(path, filter="v.value = 'on'").count()


@pytest.mark.parametrize("cells", [[1, "a"], [{"x": 1}, {"x": "a"}], [[1], 2]])
def test_the_error_for_mixed_values_leads_to_a_variant(tmp_path, cells):
    frame, path = pd.DataFrame({"c": cells}), tmp_path / "a.dally"
    with pytest.raises(ValueError, match=r"it mixes .* pass variant='c'"):
        dally.write(frame, path)
    frame["c"] = [json.dumps(cell) if isinstance(cell, str) else cell for cell in cells]
    dally.write(frame, path, variant="c")
    assert dally.from_variant(dally.scan(path).to_table()["c"]) == cells
