"""Each tool's types, alone and nested, read in that tool as they did before Dally had them."""

import datetime as dt
import decimal
import json
import uuid

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from exchange import needs_command, out_and_back, run
from polars.testing import assert_frame_equal

pytestmark = needs_command


def in_duckdb(path):
    """Each column's type and values."""
    table = duckdb.sql(f"FROM '{path}'")
    rows = table.select("COLUMNS(*)::VARCHAR").fetchall()
    columns = zip(map(str, table.types), *rows, strict=True)
    return dict(zip(table.columns, columns, strict=True))


@pytest.mark.parametrize("options", ["", ", GEOPARQUET_VERSION V2, FIELD_IDS auto"])
def test_duckdb(tmp_path, options):
    # DuckDB writes no empty struct, and Parquet's intervals are narrower than its own.
    every = """
        SELECT * EXCLUDE (empty_struct)
               REPLACE (if(bool, '14 months 3 days 700 hours', '1 ms')::INTERVAL AS interval),
               json_object('int', int) AS json, NULL AS nothing,
               if(bool, 'infinity', '-infinity')::DATE AS endless
        FROM test_all_types()"""
    names = [f'"{name}"' for name in duckdb.sql(every).columns]
    nested = [
        f"[{name}, NULL] AS list_{number}, {{'a': {name}}} AS struct_{number}, "
        f"MAP {{'k': [{{'a': {name}}}]}} AS map_{number}"
        for number, name in enumerate(names)
    ]
    others = """MAP {uuid(): interval} AS keyed, int::VARIANT AS variant,
                {'a': int, 'b': [varchar], 'c': uuid}::VARIANT AS shredded"""
    source = tmp_path / "duckdb.parquet"
    query = f"SELECT *, {', '.join(nested)}, {others} FROM ({every})"
    duckdb.sql(f"COPY ({query}) TO '{source}' (FORMAT parquet{options})")
    before, after = in_duckdb(source), in_duckdb(out_and_back(source))
    assert len(before) > 200
    assert {name: got for name, got in after.items() if got != before[name]} == {}
    assert list(after) == list(before)


def arrow_leaves():
    """Three values of each type that both Parquet and Arrow files hold."""
    moment, cents = dt.datetime(2025, 3, 9, 14, 30, 5), decimal.Decimal("-12.34")
    integers = [pa.type_for_alias(f"{u}int{bits}") for u in ("", "u") for bits in (8, 16, 32, 64)]
    units = ("s", "ms", "us", "ns")
    zones = (None, "UTC", "Asia/Kolkata", "-03:30")
    for kind in integers:
        limits = np.iinfo(kind.to_pandas_dtype())
        yield pa.array([limits.min, None, limits.max], kind)
    for kinds, first, last in [
        ([pa.null()], None, None),
        ([pa.bool_()], True, False),
        ([pa.float16(), pa.float32(), pa.float64()], -0.0, float("inf")),
        ([pa.string(), pa.large_string(), pa.string_view()], "", "a text of over twelve bytes, é"),
        ([pa.binary(), pa.large_binary(), pa.binary_view()], b"", b"\xff\0" * 9),
        ([pa.binary(3), pa.opaque(pa.binary(3), "tag", "maker")], b"abc", b"\0\0\0"),
        ([pa.decimal32(7, 2), pa.decimal64(8, 2), pa.decimal64(18, 2)], cents, 0),
        ([pa.decimal128(5, 2), pa.decimal128(38, 9), pa.decimal256(76, 9)], cents, 0),
        ([pa.date32(), pa.date64()], moment.date(), dt.date.min),
        ([*map(pa.time32, units[:2]), *map(pa.time64, units[2:])], moment.time(), dt.time()),
        ([pa.timestamp(unit, zone) for unit in units for zone in zones], moment, -1),
        ([pa.duration(unit) for unit in units], -1, 2**62),
        ([pa.uuid()], uuid.UUID(int=2**127 + 5).bytes, bytes(16)),
        ([pa.json_(), pa.json_(pa.large_string())], '{"a": 1}', "null"),
        ([pa.bool8()], 1, 0),
        ([pa.list_view(pa.int8()), pa.large_list_view(pa.int8())], [1, None], []),
    ]:
        yield from (pa.array([first, None, last], kind) for kind in kinds)
    yield pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(12.0).reshape(3, 2, 2))
    for keys in (pa.int8(), pa.uint16(), pa.int64()):
        for values in (["z", "unused", "a"], [b"z", b"unused", b"a"]):
            codes = pa.array([2, None, 0], keys)
            yield pa.DictionaryArray.from_arrays(codes, values, ordered=keys == pa.int8())
    for values in ([9, 3], [0.5, 1.5], [True, False], [cents, -cents], [moment, dt.datetime.max]):
        yield pa.DictionaryArray.from_arrays(pa.array([1, None, 0], pa.int8()), values)


def arrow_only_leaves():
    pair = [pa.array([1, None, 3]), pa.array(["a", "b", None])]
    ids, offsets = pa.array([0, 1, 1], pa.int8()), pa.array([0, 0, 2], pa.int32())
    yield pa.UnionArray.from_sparse(ids, pair)
    yield pa.UnionArray.from_dense(ids, offsets, pair)
    yield pa.array([(1, -2, 3), None, (0, 0, -1)], pa.month_day_nano_interval())
    yield pa.array([{}, None, {}], pa.struct([]))
    yield pa.array([100, None, 0], pa.decimal128(3, -2))
    yield pa.RunEndEncodedArray.from_arrays([2, 3], pa.array(["b", "a"]).dictionary_encode())
    yield pa.DictionaryArray.from_arrays([1, 0, None], [[1], [2, 3], []])


def nest(leaves):
    """A table of each array alone, and within each kind of container."""
    columns, last_is_null = {}, pa.array([False, False, True])
    for number, leaf in enumerate(leaves):
        struct = pa.StructArray.from_arrays([leaf], ["a"], mask=last_is_null)
        in_map = pa.MapArray.from_arrays([0, 2, 2, 3], ["k", "l", "k"], leaf)
        shapes = {
            "alone": leaf,
            "struct": struct,
            "list": pa.ListArray.from_arrays([0, 3, None, 3], leaf),
            "fixed": pa.FixedSizeListArray.from_arrays(leaf, 1),
            "map": in_map,
            "deep": pa.LargeListArray.from_arrays(
                [0, 0, 1, 3], pa.MapArray.from_arrays([0, 1, 1, 3], [7, 8, 9], struct)
            ),
        }
        columns |= {f"{shape} {number} {leaf.type}": array for shape, array in shapes.items()}
    return pa.table(columns, metadata={"origin": "test"})


def for_parquet():
    """pyarrow cannot write views within a map."""
    table = nest(arrow_leaves())
    names = table.column_names
    return table.select([n for n in names if not (n.endswith("_view") and n[:3] in ("map", "dee"))])


def differences(got, expected):
    """The columns that differ in type or values. A dictionary must be the same in all its parts."""
    assert got.column_names == expected.column_names
    return [name for name in got.column_names if not got[name].equals(expected[name])]


@pytest.mark.parametrize("options", [{}, {"store_schema": False, "data_page_version": "2.0"}])
def test_pyarrow_through_parquet(tmp_path, options):
    source = tmp_path / "pyarrow.parquet"
    pq.write_table(for_parquet(), source, **options)
    before, after = pq.read_table(source), pq.read_table(out_and_back(source))
    assert differences(after, before) == []
    assert after.schema.metadata == before.schema.metadata or not before.schema.metadata


def test_pyarrow_through_arrow(tmp_path):
    table, source = nest([*arrow_leaves(), *arrow_only_leaves()]), tmp_path / "pyarrow.arrow"
    with pa.ipc.new_file(source, table.schema) as writer:
        writer.write(table)
    for suffix, read in [(".arrow", pa.ipc.open_file), (".arrows", pa.ipc.open_stream)]:
        after = read(out_and_back(source, suffix=suffix)).read_all()
        assert differences(after, table) == []
        assert after.schema.equals(table.schema, check_metadata=True)


def test_arrow_types_reach_parquet_as_pyarrow_would_write_them(tmp_path):
    table, source = for_parquet(), tmp_path / "table.arrow"
    with pa.ipc.new_file(source, table.schema) as writer:
        writer.write(table)
    ours, theirs = out_and_back(source, suffix=".parquet"), tmp_path / "theirs.parquet"
    pq.write_table(table, theirs)
    assert differences(pq.read_table(ours), pq.read_table(theirs)) == []
    assert in_duckdb(ours) == in_duckdb(theirs)


def pandas_frame():
    days = pd.date_range("2024-02-28", periods=3)
    nullable = [f"{u}Int{bits}" for u in ("", "U") for bits in (8, 64)] + ["Float32", "boolean"]
    columns = {name: pd.array([1, None, 0], name) for name in nullable}
    for unit in ("s", "ms", "us", "ns"):
        columns[f"naive {unit}"] = days.as_unit(unit)
        columns[f"zoned {unit}"] = days.as_unit(unit).tz_localize("America/St_Johns")
        columns[f"span {unit}"] = pd.to_timedelta([-1, None, 5], "D").as_unit(unit)
    for name in ("str", "string", "string[pyarrow]", "object"):
        columns[name] = pd.array(["a", None, ""], name)
    return pd.DataFrame(
        columns
        | {
            "half": np.array([1, np.nan, -np.inf], "float16"),
            "month": days.to_period("M"),
            "interval": pd.interval_range(0, 3, closed="left"),
            "between": pd.interval_range(days[0], periods=3),
            "ordered": pd.Categorical(["l", None, "s"], ["s", "m", "l"], ordered=True),
            "category": pd.Categorical(["BR", "US", "BR"], ["US", "IN", "BR"]),
            "many": pd.Categorical(["7", "299", "7"], list(map(str, range(300)))),
            "none": pd.Categorical([None] * 3, ["b", "a"]),
            "numbers": pd.Categorical([2, 1, None], [3, 2, 1], ordered=True),
            "flags": pd.Categorical([True, False, True]),
            "days": pd.Categorical(days),
            "arrow": pd.array([1, None, 3], "int16[pyarrow]"),
            "date": [dt.date(1, 1, 1), None, dt.date.max],
            "time": [dt.time(1, 2, 3, 4), None, dt.time()],
            "money": [decimal.Decimal("1.10"), None, decimal.Decimal(-3)],
            "bytes": [b"\xff", None, b""],
            "nothing": [None] * 3,
            "lists": [[1.5], None, []],
            "dicts": [{"a": 1, "b": "x"}, None, {"a": 2, "b": None}],
        }
    )


PANDAS_INDEXES = {
    "range": pd.RangeIndex(10, 40, 10, name="step"),
    "unnamed": pd.Index([5, 3, 9]),
    "period": pd.period_range("2024Q1", periods=3, freq="Q"),
    "levels": pd.MultiIndex.from_arrays(
        [pd.Categorical(list("bab"), list("cba")), pd.date_range("2024", periods=3, tz="UTC")],
        names=["group", None],
    ),
}


@pytest.mark.parametrize("index", PANDAS_INDEXES)
@pytest.mark.parametrize("suffix", [".parquet", ".arrow"])
def test_pandas(tmp_path, index, suffix):
    frame, source = pandas_frame().set_axis(PANDAS_INDEXES[index]), tmp_path / f"pandas{suffix}"
    frame.attrs = {"unit": "kg"}
    if suffix == ".parquet":
        read = pd.read_parquet
        frame.to_parquet(source, row_group_size=2)
    else:
        read = pd.read_feather
        frame.to_feather(source, chunksize=2)
    before, after = read(source), read(out_and_back(source, "--stripe-rows", 1))
    pd.testing.assert_frame_equal(after, before, check_exact=True)
    assert after.attrs == before.attrs


def polars_frame():
    moment = dt.datetime(2025, 3, 9, 14, 30, 5)
    numbers = [pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64]
    numbers += [pl.Float16, pl.Float32, pl.Float64, pl.Decimal(38, 4), pl.Decimal(5, 2), pl.Boolean]
    units, zones = ("ms", "us", "ns"), (None, "UTC", "Asia/Kolkata")
    words = [pl.String, pl.Binary, pl.Categorical, pl.Enum(["z", "unused", "a"])]
    words.append(pl.Categorical(pl.Categories("named", physical=pl.UInt8)))
    series = [
        pl.Series([first, None, last]).cast(kind)
        for kinds, first, last in [
            (numbers + [pl.Duration(unit) for unit in units], 100, 0),
            (words, "a", "z"),
            ([pl.Date, pl.Time], moment, dt.datetime.min),
            ([pl.Datetime(unit, zone) for unit in units for zone in zones], moment, moment),
            ([pl.Null], None, None),
            ([pl.Array(pl.Int8, 2)], [1, None], [3, 4]),
        ]
        for kind in kinds
    ]
    series.append(pl.Series([{"k": 1}, None, {}], dtype=pl.Map(pl.String, pl.Int8)))
    frame = pl.DataFrame({f"{number} {one.dtype}": one for number, one in enumerate(series)})
    nested = []
    for name in frame.columns:
        struct = pl.struct(a=pl.col(name))
        nested.append(struct.alias(f"struct {name}"))
        nested.append(pl.col(name).implode().alias(f"list {name}"))
        nested.append(pl.concat_arr(struct, struct).implode().alias(f"deep {name}"))
    return frame.with_columns(nested)


@pytest.mark.parametrize("suffix", [".parquet", ".arrow", ".arrows"])
def test_polars(tmp_path, suffix):
    frame, source = polars_frame(), tmp_path / f"polars{suffix}"
    write, read = {
        ".parquet": (frame.write_parquet, pl.read_parquet),
        ".arrow": (frame.write_ipc, pl.read_ipc),
        ".arrows": (frame.write_ipc_stream, pl.read_ipc_stream),
    }[suffix]
    write(source)
    after = read(out_and_back(source, "--stripe-rows", 2))
    assert_frame_equal(after, read(source), check_exact=True)


def test_an_arrow_schema_that_does_not_fit_is_ignored_with_a_note(tmp_path):
    pq.write_table(pa.table({"a": [1], "b": [2]}), tmp_path / "old.parquet")
    table = pa.table({"a": [1]})
    with pq.ParquetWriter(tmp_path / "a.parquet", table.schema, store_schema=False) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(pq.read_metadata(tmp_path / "old.parquet").metadata)
    assert "is ignored" in run("convert", tmp_path / "a.parquet", tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "a\n1\n"


def test_polars_int128_is_refused_by_name(tmp_path):
    frame = pl.DataFrame({"id": [1], "big": pl.Series([[2**100]], dtype=pl.List(pl.Int128))})
    frame.write_parquet(tmp_path / "a.parquet")
    message = run("convert", tmp_path / "a.parquet", tmp_path / "a.dally", status=1)
    assert 'column "big": Arrow has no Int128' in message


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (pa.array([(0, 0, 1)], pa.month_day_nano_interval()), "whole milliseconds"),
        (pa.array([(0, 0, -(10**6))], pa.month_day_nano_interval()), "whole milliseconds"),
        (pa.array([2**62], pa.timestamp("s")), "overflow"),
        (pa.array([1]).view(pa.date64()), "Date64"),
        (pa.array([10**12], pa.decimal128(20)).view(pa.decimal128(5)), "precision"),
        (pa.array([100], pa.decimal128(3, -2)), "scale"),
        (pa.array([{}], pa.struct([])), "no type for Struct"),
        (pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])]), "no type for Union"),
    ],
)
def test_what_parquet_cannot_hold_is_refused_by_name(tmp_path, array, cause):
    table = pa.table({"odd": pa.ListArray.from_arrays([0, 1], array)})
    with pa.ipc.new_file(tmp_path / "a.arrow", table.schema) as writer:
        writer.write(table)
    message = run("convert", tmp_path / "a.arrow", tmp_path / "a.parquet", status=1)
    assert 'column "odd"' in message and cause in message
    assert not (tmp_path / "a.parquet").exists()


def test_a_category_keeps_its_order_over_pages_and_row_groups(tmp_path):
    sizes = [f"size {-number}" for number in range(300)]
    codes = np.random.default_rng(1).integers(-1, 290, 50_000)
    frame = pd.DataFrame({"size": pd.Categorical.from_codes(codes, sizes, ordered=True)})
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=7000)
    back = out_and_back(tmp_path / "a.parquet", "--stripe-rows", 9000)
    pd.testing.assert_frame_equal(pd.read_parquet(back), frame)
    assert in_duckdb(back) == in_duckdb(tmp_path / "a.parquet")
    assert pl.read_parquet(back)["size"].to_list() == pa.array(frame["size"]).to_pylist()
    bounds = pq.read_metadata(back).row_group(0).column(0).statistics
    assert (bounds.min, bounds.max) == (min(sizes[:290]), max(sizes[:290]))
    assert bounds.null_count == (codes < 0).sum()


@pytest.mark.parametrize("ordered", [False, True])
def test_categories_that_together_outgrow_their_keys(tmp_path, ordered):
    shops = [[f"shop {day}-{number}" for number in range(90)] for day in range(2)]
    (tmp_path / "days").mkdir()
    for day, names in enumerate(shops):
        frame = pd.DataFrame({"shop": pd.Categorical(names, names, ordered=ordered)})
        frame.to_parquet(tmp_path / "days" / f"{day}.parquet")
    for suffix, read in [(".parquet", pd.read_parquet), (".arrow", pd.read_feather)]:
        back = out_and_back(tmp_path / "days", suffix=suffix)
        assert read(back)["shop"].tolist() == shops[0] + shops[1]
    assert pl.read_ipc(back)["shop"].to_list() == shops[0] + shops[1]


def test_a_file_whose_keys_are_too_narrow_is_imported(tmp_path):
    parts = [pa.array(pd.Categorical([f"{day}-{n}" for n in range(90)])) for day in range(2)]
    table = pa.table({"shop": pa.chunked_array(parts)})
    pq.write_table(table, tmp_path / "a.parquet")
    assert pq.read_table(out_and_back(tmp_path / "a.parquet")).to_pydict() == table.to_pydict()


def test_a_dictionary_with_nulls_and_repeats_reaches_parquet(tmp_path):
    words = pa.DictionaryArray.from_arrays([3, 1, 2, 0], ["a", None, "a", "b"])
    lists = pa.DictionaryArray.from_arrays([1, 0, None, 1], [[1], [2]])
    table = pa.table({"word": words, "list": lists})
    with pa.ipc.new_file(tmp_path / "a.arrow", table.schema) as writer:
        writer.write(table)
    run("convert", tmp_path / "a.arrow", tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet").to_pydict() == table.to_pydict()


def test_descriptions_follow_a_projection(tmp_path):
    point = {"encoding": "WKB", "geometry_types": []}
    covered = point | {"covering": {"bbox": {"xmin": ["box", "xmin"]}}}
    descriptions = {
        "geo": {"primary_column": "a", "columns": {"a": point, "b": covered}},
        "huggingface": {"info": {"features": {"a": {}, "b": {}}}},
        "parquet.avro.schema": {"fields": [{"name": "a"}, {"name": "b"}]},
    }
    frame = pd.DataFrame({"a": [b""], "b": [b""], "box": [{"xmin": 0.0}]}, index=["x"])
    table = pa.Table.from_pandas(frame)
    metadata = {key: json.dumps(value) for key, value in descriptions.items()}
    table = table.replace_schema_metadata(table.schema.metadata | metadata)
    pq.write_table(table, tmp_path / "a.parquet")
    run("convert", tmp_path / "a.parquet", tmp_path / "a.dally")
    notes = run("scan", tmp_path / "a.dally", "--columns", "b", "--output", tmp_path / "b.parquet")
    assert '"parquet.avro.schema" is left out' in notes
    found = pq.read_schema(tmp_path / "b.parquet").metadata
    found = {key.decode(): json.loads(value) for key, value in found.items()}
    described = found.pop("pandas")
    assert ([c["name"] for c in described["columns"]], described["index_columns"]) == (["b"], [])
    assert found == {
        "geo": {"primary_column": "b", "columns": {"b": point}},
        "huggingface": {"info": {"features": {"b": {}}}},
    }


def test_sparks_schema_keeps_a_type_of_its_own_until_a_part_is_taken(tmp_path):
    def struct(**types):
        fields = [
            {"name": n, "type": t, "nullable": True, "metadata": {}} for n, t in types.items()
        ]
        return {"type": "struct", "fields": fields}

    key = b"org.apache.spark.sql.parquet.row.metadata"
    point = {"type": "udt", "class": "Point", "sqlType": struct(x="double", y="double")}
    described = json.dumps(struct(id="long", at=point))
    table = pa.table({"id": [1], "at": [{"x": 0.5, "y": 1.5}]}, metadata={key: described})
    pq.write_table(table, tmp_path / "a.parquet")
    run("convert", tmp_path / "a.parquet", tmp_path / "a.dally")
    for columns, expected in [("at", point), ("at.y", struct(y="double"))]:
        run("scan", tmp_path / "a.dally", "--columns", columns, "--output", tmp_path / "b.parquet")
        found = pq.read_metadata(tmp_path / "b.parquet").metadata[key]
        assert json.loads(found) == struct(at=expected)


def test_pandas_reads_a_part_of_an_interval(tmp_path):
    pd.DataFrame({"span": pd.interval_range(0, 1)}).to_parquet(tmp_path / "a.parquet")
    run("convert", tmp_path / "a.parquet", tmp_path / "a.dally")
    run("scan", tmp_path / "a.dally", "--columns", "span.left", "--output", tmp_path / "b.parquet")
    assert pd.read_parquet(tmp_path / "b.parquet")["span"].tolist() == [{"left": 0}]


def test_every_type_has_a_text(tmp_path):
    table, source = nest([*arrow_leaves(), *arrow_only_leaves()]), tmp_path / "a.arrow"
    table = table.select([name for name in table.column_names if "duration" not in name])
    with pa.ipc.new_file(source, table.schema) as writer:
        writer.write(table)
    assert "extension type arrow.opaque" in run("convert", source, tmp_path / "a.json")
    rows = json.loads((tmp_path / "a.json").read_text())
    run("convert", source, tmp_path / "a.csv")
    cells = pd.read_csv(tmp_path / "a.csv", dtype=str, na_filter=False).iloc[0]
    for name in table.column_names:
        if name.startswith("alone"):
            value, in_struct = rows[0][name], name.replace("alone", "struct")
            assert rows[0][in_struct] == json.loads(cells[in_struct]) == {"a": value}
            assert value == (
                cells[name] if isinstance(value, str) else json.loads(cells[name] or "null")
            )


def test_duckdb_reads_the_text_of_its_values(tmp_path):
    values = """
        'infinity'::DATE, '-infinity'::DATE, 'infinity'::TIMESTAMP, '-infinity'::TIMESTAMPTZ,
        '0001-01-01'::DATE, '1500-03-01 01:02:03.000004'::TIMESTAMP, '24:00:00'::TIME,
        '2262-04-11 23:47:16.854775806'::TIMESTAMP_NS, uuid(), '{"a": [1]}'::JSON,
        INTERVAL '14 months 3 days 700 hours 1 ms', 'nan'::DOUBLE, '-inf'::FLOAT, 5e-324,
        -0.000000001::DECIMAL(38, 9), 18446744073709551615::UBIGINT"""
    source = tmp_path / "a.parquet"
    duckdb.sql(f"COPY (FROM (VALUES ({values}))) TO '{source}'")
    expected = in_duckdb(source)
    types = {name: kind for name, (kind, _) in expected.items()}
    text = out_and_back(source, suffix=".csv")
    parsed = tmp_path / "parsed.parquet"
    duckdb.sql(f"COPY (FROM read_csv('{text}', columns = {types})) TO '{parsed}'")
    assert in_duckdb(parsed) == expected


@pytest.mark.parametrize("values", [[12, None, 15, None], [1.5, None], ["a", None]])
def test_a_null_row_of_one_column_is_a_row_to_other_tools(tmp_path, values):
    pq.write_table(pa.table({"reading": values}), tmp_path / "a.parquet")
    text = out_and_back(tmp_path / "a.parquet", suffix=".csv")
    for table in (pl.read_csv(text), duckdb.read_csv(text).to_arrow_table()):
        assert pa.table(table)["reading"].to_pylist() == values
