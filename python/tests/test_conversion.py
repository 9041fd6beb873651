"""A writer's schema converts what it is given, and changes no value."""

import datetime as dt
import math
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from tables import every_type

import dally

NOON = dt.datetime(2024, 5, 1, 12)
ID = uuid.UUID(int=2**127 + 5)
CATEGORY = pa.dictionary(pa.int8(), pa.string())

# Each wraps a value, its type, and the value as it is read.
NESTINGS = {
    "top": (lambda value: value, lambda kind: kind, lambda value: value),
    "list": (lambda value: [value, None], pa.large_list, lambda value: [value, None]),
    "view": (lambda value: [value], pa.list_view, lambda value: [value]),
    "fixed": (lambda value: [value], lambda kind: pa.list_(kind, 1), lambda value: [value]),
    "struct": (
        lambda value: {"x": value},
        lambda kind: pa.struct({"absent": pa.int8(), "x": kind}),
        lambda value: {"absent": None, "x": value},
    ),
    "map": (
        lambda value: {7: {"k": value}},
        lambda kind: pa.map_(pa.int8(), pa.map_(pa.string(), kind)),
        lambda value: [(7, [("k", value)])],
    ),
}


def frame_of(*cells):
    return pd.DataFrame({"c": pd.Series(cells, dtype=object)})


def written(data, path, schema):
    dally.write(data, path, schema=schema)
    table = dally.scan(path).to_table()
    table.validate(full=True)
    assert table.schema == pa.schema(schema)
    return table


@pytest.mark.parametrize("nesting", NESTINGS)
@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        (3.0, pa.int8(), 3),
        (np.int16(3), pa.float16(), 3.0),
        (2**60, pa.float64(), 2.0**60),
        (2**64 - 1, pa.uint64(), 2**64 - 1),
        (0.1, pa.float32(), float(np.float32(0.1))),
        (12, pa.decimal128(4, 2), Decimal("12.00")),
        (0.1, pa.decimal128(4, 2), Decimal("0.10")),
        (Decimal("0.3"), pa.float64(), 0.3),
        ("é", pa.string_view(), "é"),
        ("a", CATEGORY, "a"),
        (str(ID), pa.uuid(), ID),
        (ID, pa.uuid(), ID),
        ("{}", pa.json_(), "{}"),
        (NOON, pa.timestamp("s"), NOON),
        (pd.Timestamp(1), pa.timestamp("ns"), pd.Timestamp(1)),
        (
            NOON.replace(tzinfo=dt.UTC),
            pa.timestamp("ms", "Asia/Tokyo"),
            NOON.replace(tzinfo=dt.UTC),
        ),
        (NOON.replace(hour=0), pa.date32(), NOON.date()),
        (dt.timedelta(2), pa.duration("s"), dt.timedelta(2)),
        (np.array([1, 2]), pa.list_(pa.int8(), 2), [1, 2]),
        ([("a", 1)], pa.map_(pa.string(), pa.int8()), [("a", 1)]),
        ({}, pa.map_(pa.string(), pa.int8()), []),
    ],
)
def test_a_value_that_fits_is_converted(tmp_path, nesting, value, kind, expected):
    wrap, wrap_type, wrap_read = NESTINGS[nesting]
    frame = frame_of(None, wrap(value), math.nan, wrap(value))
    table = written(frame, tmp_path / "a", {"c": wrap_type(kind)})
    assert table["c"].to_pylist() == [None, wrap_read(expected)] * 2


@pytest.mark.parametrize("nesting", NESTINGS)
@pytest.mark.parametrize(
    ("value", "kind"),
    [
        (1.5, pa.int64()),
        (300, pa.int8()),
        (-1, pa.uint64()),
        (2, pa.bool_()),
        (2**24 + 1, pa.float32()),
        (2**63 - 1, pa.float64()),
        (1e300, pa.float32()),
        (0.123, pa.decimal128(4, 2)),
        (Decimal("0.5"), pa.int8()),
        ("007", pa.int8()),
        (7, pa.string()),
        ("abc", pa.list_(pa.string())),
        ("abc", pa.uuid()),
        ("a", pa.dictionary(pa.int8(), pa.string(), ordered=True)),
        (NOON, pa.date32()),
        (NOON, pa.time32("s")),
        (NOON, pa.timestamp("us", "Asia/Tokyo")),
        (NOON.replace(microsecond=1), pa.timestamp("s")),
        (pd.Timestamp(1), pa.timestamp("us")),
        ([NOON.date(), NOON], pa.list_(pa.date32())),
        ([NOON, NOON.replace(tzinfo=dt.UTC)], pa.list_(pa.timestamp("us"))),
        ([np.int32(1), 1.5], pa.list_(pa.int32())),
        ([np.float32(1), 0.1], pa.list_(pa.decimal128(9, 0))),
        ([1, 2, 3], pa.list_(pa.int8(), 2)),
        ([1, None], pa.list_(pa.field("item", pa.int8(), nullable=False))),
        ({"a": 1, "b": 2}, pa.struct({"a": pa.int8()})),
        ({None: 1}, pa.map_(pa.int8(), pa.int8())),
    ],
)
def test_a_value_that_would_change_is_refused(tmp_path, nesting, value, kind):
    wrap, wrap_type, _ = NESTINGS[nesting]
    with pytest.raises(ValueError, match="cannot write column 'c"):
        dally.write(frame_of(wrap(value), None), tmp_path / "a", schema={"c": wrap_type(kind)})
    assert not list(tmp_path.iterdir())


def test_columns_are_matched_by_name(tmp_path):
    schema = pa.schema({"a": pa.int8(), "b": pa.string()}, {"owner": "me"})
    table = written(pl.DataFrame({"b": ["x"], "a": [1]}), tmp_path / "a", schema)
    assert table.equals(pa.table([[1], ["x"]], schema), check_metadata=True)
    assert written([], tmp_path / "a", schema).num_rows == 0
    for names, words in [("a", "data has no column 'b'"), ("abc", "schema has no column 'c'")]:
        with pytest.raises(ValueError, match=words):
            dally.write(pa.table({name: [1] for name in names}), tmp_path / "a", schema=schema)
    with pytest.raises(TypeError, match="schema"):
        dally.write(table, tmp_path / "a", schema=7)


def test_slices_of_other_layouts_are_converted(tmp_path, table):
    def widened(kind):
        if pa.types.is_map(kind):
            return pa.map_(widened(kind.key_type), widened(kind.item_type))
        if pa.types.is_struct(kind):
            return pa.struct({field.name: widened(field.type) for field in kind})
        if pa.types.is_list(kind):
            return pa.large_list_view(kind.value_type)
        return {pa.string(): pa.string_view(), pa.int32(): pa.int64()}.get(kind, kind)

    wide = {field.name: widened(field.type) for field in table.schema}
    back = written(table.slice(3), tmp_path / "a", wide)
    assert written(back.slice(2), tmp_path / "b", table.schema) == table.slice(5)


def test_types_that_are_the_schemas_pass_beside_one_that_is_not(tmp_path):
    table = every_type()
    schema = table.schema.set(0, pa.field("c0", pa.int64()))
    assert written(table, tmp_path / "a", schema).to_pylist() == table.to_pylist()


def test_a_partitioned_writer_converts_before_it_hashes(tmp_path):
    schema = pa.schema({"id": pa.int8(), "f": pa.map_(pa.int32(), pa.float32())})
    frame = pd.DataFrame({"id": np.arange(20.0), "f": [{n: 0.5} for n in range(20)]})
    options = {"partition_by": "id", "partitions": 3}
    with dally.Writer(tmp_path / "a", schema, **options) as writer:
        writer.write(frame[frame.id > 4])
    dally.write(pa.Table.from_pandas(frame[5:], schema), tmp_path / "b", **options)
    assert dally.scan(tmp_path / "a").to_table() == dally.scan(tmp_path / "b").to_table()


def test_later_parts_take_the_first_ones_types_without_rounding(tmp_path):
    first = pa.table({"x": pa.array([0.5], pa.float32())})
    dally.write([first, pa.table({"x": [None]}), pa.table({"x": [0.25]})], tmp_path / "a")
    assert dally.scan(tmp_path / "a").to_table()["x"].to_pylist() == [0.5, None, 0.25]
    with pytest.raises(ValueError, match=r"would change the value 0\.1"):
        dally.write([first, pa.table({"x": [0.1]})], tmp_path / "a")
