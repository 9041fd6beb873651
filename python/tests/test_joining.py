"""Rows that are joined or moved mean what they did in their own file."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from exchange import needs_command, run

import dally


def write_each(parts, folder):
    folder.mkdir()
    for number, part in enumerate(parts):
        dally.write(part, folder / f"{number}.dally")
    return folder


def enum_frames(*lists):
    frames = (pl.DataFrame({"c": pl.Series(list(one), dtype=pl.Enum(list(one)))}) for one in lists)
    return [frame.with_columns(deep=pl.concat_list(pl.struct("c"))) for frame in frames]


@pytest.mark.parametrize(
    ("lists", "dtype"),
    [
        (["ab", "abc"], pl.Enum(list("abc"))),
        (["abc", "ac"], pl.Enum(list("abc"))),
        (["ab", "cd"], pl.Categorical),
    ],
)
def test_an_enum_has_the_members_of_all_its_parts(tmp_path, lists, dtype):
    frames = enum_frames(*lists)
    folder, one = write_each(frames, tmp_path / "d"), tmp_path / "one.dally"
    dally.write(frames, one)
    for found in (
        dally.scan_polars(folder).collect(),
        pl.from_arrow(dally.scan(folder, union_by_name=True).to_table()),
        dally.scan_polars(one).collect(),
    ):
        assert found.to_dicts() == [row for frame in frames for row in frame.to_dicts()]
        assert found["c"].dtype == dtype


@pytest.mark.parametrize("column", ["c", "deep"])
def test_a_stream_cannot_outgrow_its_enum(tmp_path, column):
    frames = [frame.select(column) for frame in enum_frames("ab", "abc")]
    dally.write(reversed(frames), tmp_path / "a.dally")
    with pytest.raises(ValueError, match=f"'{column}.*no member 'c'"):
        dally.write(iter(frames), tmp_path / "a.dally")


def periods(unit):
    return pa.array(pd.period_range("2024-01-01", periods=2, freq=unit).array)


def tensors(*shape):
    storage = pa.array([range(6)], pa.list_(pa.int8(), 6))
    return pa.ExtensionArray.from_storage(pa.fixed_shape_tensor(pa.int8(), shape), storage)


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize(
    "arrays",
    [
        (periods("M"), periods("D")),
        (tensors(2, 3), tensors(3, 2)),
        (pa.array([1], pa.bool8()), pa.array([5], pa.int8())),
    ],
)
def test_extension_types_that_differ_are_refused(tmp_path, arrays, is_nested):
    arrays = [pa.StructArray.from_arrays([one], ["x"]) if is_nested else one for one in arrays]
    folder = write_each([pa.table({"c": one}) for one in arrays], tmp_path / "d")
    for join in (
        lambda: dally.scan(folder).to_table(),
        lambda: dally.scan(folder, union_by_name=True).to_table(),
        lambda: dally.merge(folder, tmp_path / "out.dally"),
        lambda: dally.merge(folder, tmp_path / "out.dally", rewrite=True),
    ):
        with pytest.raises(ValueError, match=r'1\.dally: field "c'):
            join()


def test_parts_cannot_change_the_shape_of_a_tensor(tmp_path):
    with pytest.raises(ValueError, match="column 'c'"):
        dally.write([pa.table({"c": tensors(n, 6 // n)}) for n in (2, 3)], tmp_path / "a.dally")


def spelt(parameters):
    metadata = {"ARROW:extension:name": "unit", "ARROW:extension:metadata": parameters}
    return pa.table({"c": [1]}, pa.schema([pa.field("c", pa.int64(), metadata=metadata)]))


@pytest.mark.parametrize(
    "parts",
    [
        [spelt('{"a":[1,2],"b":"x y"}'), spelt('{ "b": "x y", "a": [1, 2], "c": null }')],
        [pa.table({"c": pa.array([b"x" * 16], kind)}) for kind in (pa.uuid(), pa.binary(16))],
        [
            pa.table({"c": tensors(2, 3)}),
            pa.table({"c": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((1, 2, 3), "i1"))}),
        ],
    ],
)
def test_extension_types_that_mean_the_same_are_joined(tmp_path, parts):
    folder = write_each(parts, tmp_path / "d")
    dally.merge(folder, tmp_path / "out.dally")
    for scan in (
        dally.scan(folder),
        dally.scan(folder, union_by_name=True),
        dally.scan(tmp_path / "out.dally"),
    ):
        assert scan.to_table().num_rows == 2


@needs_command
@pytest.mark.parametrize("source", ["parquet", "dally"])
@pytest.mark.parametrize("output", ["parquet", "arrow", "dally"])
def test_ordered_categories_get_one_order_or_a_note(tmp_path, source, output):
    for number, names in enumerate((["lo", "hi"], ["lo", "mid", "hi"])):
        clashing = ["a", "b"][:: 1 - 2 * number]
        frame = pd.DataFrame({"c": pd.Categorical(names, names, ordered=True)})
        frame["clash"] = pd.Categorical(["a"] * len(names), clashing, ordered=True)
        write = pq.write_table if source == "parquet" else dally.write
        (tmp_path / "d").mkdir(exist_ok=True)
        write(pa.table(frame), tmp_path / f"d/{number}.{source}")
    notes = run("convert", tmp_path / "d", tmp_path / f"out.{output}")
    readers = {
        "parquet": pd.read_parquet,
        "arrow": lambda path: pa.ipc.open_file(path).read_pandas(),
    }
    read = readers.get(output, lambda path: dally.scan(path).to_table().to_pandas())
    found = read(tmp_path / f"out.{output}")
    assert list(found["c"]) == ["lo", "hi", "lo", "mid", "hi"]
    assert (list(found["c"].cat.categories), found["c"].cat.ordered) == (names, True)
    assert not found["clash"].cat.ordered
    assert notes.count("becomes unordered") == notes.count('"clash"') == 1


@needs_command
def test_no_row_gets_the_label_of_another(tmp_path):
    frames = [pd.DataFrame({"c": range(n, n + 3)}, range(n + 10, n + 13)) for n in (0, 3)]
    folder, out = write_each(frames, tmp_path / "d"), tmp_path / "out.dally"
    merged = tmp_path / "merged.dally"
    dally.merge(folder, merged)
    assert list(dally.scan(merged, filter="c > 2").to_table().to_pandas().index) == [0, 1, 2]
    for command, labels in (
        (["partition", folder / "0.dally", out, "--by", "c", "--partitions", 4], [0, 1, 2]),
        (["scan", folder, "--where", "c > 2", "--output", out], [0, 1, 2]),
        (["scan", merged, "--where", "c > 2", "--output", out], [0, 1, 2]),
        (["scan", folder / "0.dally", "--output", out], [10, 11, 12]),
    ):
        out.unlink(missing_ok=True)
        run(*command)
        assert list(dally.scan(out).to_table().to_pandas().index) == labels, command


NOON = dt.datetime(2024, 1, 1, 12)


@pytest.mark.parametrize("nest", [lambda one: one, lambda one: [one], lambda one: {"t": [one]}])
@pytest.mark.parametrize(
    "values",
    [
        [NOON.date(), NOON],
        [NOON, NOON.replace(tzinfo=dt.UTC)],
        [1.5, True],
        [dt.time(tzinfo=dt.UTC)],
    ],
)
def test_objects_that_would_change_are_refused(tmp_path, values, nest):
    frame = pd.DataFrame({"c": pd.Series(map(nest, values), dtype=object)})
    with pytest.raises(ValueError, match="cannot write column 'c"):
        dally.write(frame, tmp_path / "a.dally")


@needs_command
def test_infinite_dates_are_found_and_utc_times_get_a_note(tmp_path):
    days = pa.array([2**31 - 1, 0, 1 - 2**31], pa.date32())
    times = pa.field("t", pa.time64("us"), metadata={"adjusted_to_utc": ""})
    schema = pa.schema([("id", pa.int8()), ("d", days.type), times])
    dally.write(pa.table([[0, 1, 2], days, [0] * 3], schema=schema), tmp_path / "a.dally")
    for word, row in (("infinity", 0), ("-infinity", 2)):
        found = dally.scan(tmp_path / "a.dally", columns=["id"], filter=f"d = '{word}'")
        assert found.to_table()["id"].to_pylist() == [row]
    assert "times in UTC" in run("convert", tmp_path / "a.dally", tmp_path / "a.csv")
