import datetime as dt
import math
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import dally


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.dally"


def back(frame, out, **options):
    dally.write(frame, out, **options)
    return dally.scan(out).to_table()


def column(cells, out):
    return back(pd.DataFrame({"c": pd.Series(cells, dtype=object)}), out)["c"]


def test_dicts_whose_keys_are_not_text_are_maps(out):
    cells = [{2: 0.5, np.int32(1): None}, None, {}, math.nan, pd.NA, {3: math.nan, 4: pd.NA}]
    maps = column(cells, out)
    assert maps.type == pa.map_(pa.int64(), pa.float64())
    expected = [[(2, 0.5), (1, None)], None, [], None, None, [(3, math.nan), (4, None)]]
    assert repr(maps.to_pylist()) == repr(expected)
    assert column([{b"\xff": "a"}], out).type == pa.map_(pa.binary(), pa.string())
    nested = column([[{"name": "a", "ids": {1: np.array([2, 3])}}]], out)
    assert nested.to_pylist() == [[{"name": "a", "ids": [(1, [2, 3])]}]]


def test_sparse_dicts_of_very_many_keys_are_maps(out):
    cells = [{f"key{n}": n} for n in range(201)]
    assert column(cells, out).to_pylist() == [list(cell.items()) for cell in cells]
    assert pa.types.is_struct(column(cells[:200], out).type)
    assert pa.types.is_struct(column([*cells, {"text": "a"}], out).type)


@pytest.mark.parametrize(
    "cells",
    [
        [{"b": 1, "a": "x"}, None, {"c": [1.5, math.nan]}, {"b": math.nan}],
        [{}, None],
        [{f"key{n}": n for n in range(300)}] * 2,
        [[{"a": {"b": Decimal("1.5")}}], [], math.nan, ({"a": None},)],
        [np.array([1.5, math.nan], np.float32), None, np.array([], np.float32)],
        [np.array(["a"]), np.array(["bc"])],
        [np.array([1]), [2.5]],
        [[], None],
        [[1], {2}],
        [{"at": dt.datetime(2024, 1, 1, tzinfo=dt.UTC)}, {"at": pd.NaT}],
    ],
)
def test_other_objects_are_written_as_pyarrow_infers_them(out, cells):
    assert column(cells, out).chunk(0) == pa.array(pd.Series(cells, dtype=object))


@pytest.mark.parametrize("cells", [[{1: 1}, {"a": 1}], [{1: 1.5}, {2: True}], [{1: 1}, "a"]])
def test_a_mixture_is_refused_by_name(out, cells):
    with pytest.raises(ValueError, match="column 'c"):
        column(cells, out)


def test_the_callers_frame_is_untouched(out):
    frame = pd.DataFrame({"f": [{1: 1}, {2: 2}]}, index=[7, 3])
    before = frame.copy()
    dally.write(frame, out, schema={"f": pa.map_(pa.int8(), pa.int8())})
    assert_frame_equal(frame, before)


def typed_frame():
    frame = pd.DataFrame(
        {
            "count": pd.array([2**60 + 1, None, 3], "Int64"),
            "flag": pd.array([True, None, False], "boolean"),
            "text": ["a", None, "é"],
            "at": pd.date_range("2024-03-31", periods=3, freq="h", tz="Europe/Paris"),
            "span": pd.to_timedelta([1, None, 3]),
            "month": pd.period_range("2024-01", periods=3, freq="M"),
            "bin": pd.interval_range(0, 3),
            "arrow": pd.array([1, None, 3], "int8[pyarrow]"),
            "size": pd.Categorical(["L", None, "S"], ["S", "M", "L"], ordered=True),
            "shop": pd.Categorical([30, 10, 10], [30, 20, 10]),
            "record": [{"a": 1.5}, None, {"a": 2.5}],
        }
    )
    frame.attrs = {"source": "a test"}
    return frame


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(3),
        pd.RangeIndex(10, 16, 2, name="row"),
        pd.Index([7, 3, 5]),
        pd.Index(list("xyz"), name="key"),
        pd.MultiIndex.from_arrays([[1, 1, 2], list("xyz")], names=["n", None]),
    ],
)
def test_a_frame_comes_back_with_its_index(out, index):
    frame = typed_frame().set_axis(index)
    found = back(frame, out).to_pandas()
    assert_frame_equal(found, frame)
    assert found.attrs == frame.attrs


def test_a_schema_keeps_an_index_that_it_names_and_misses_no_other(out):
    frame = pd.DataFrame({"n": pd.array([1, None], "Int64")}, pd.Index(["a", "b"], name="key"))
    found = back(frame, out, schema={"key": pa.string(), "n": pa.uint8()}).to_pandas()
    assert_frame_equal(found, frame.astype("UInt8"))
    with pytest.raises(ValueError, match="no column 'key'"):
        dally.write(frame, out, schema={"n": pa.int8()})
    with pytest.raises(ValueError, match="periods"):
        dally.write(typed_frame()[["month"]], out, schema={"month": pa.int64()})
    frame.index = pd.RangeIndex(5, 7, name="key")
    assert back(frame, out, schema={"key": pa.int8(), "n": pa.int8()})["key"].to_pylist() == [5, 6]


def test_a_projection_reads_into_pandas(out):
    frame = typed_frame().set_axis(pd.Index(list("xyz"), name="key"))
    frame["lists"] = pd.array([[1], [], None], pd.ArrowDtype(pa.list_(pa.int8())))
    dally.write(frame, out)
    columns = "bin.left,count"
    scan = dally.scan(out, columns)
    for table in (
        scan.to_table(),
        pa.table(scan),
        scan.take([0, 1, 2]),
        next(scan.lazy_batches()).to_batch(),
        next(dally.decode_blocks(dally.read_blocks(out), columns)),
    ):
        found = table.to_pandas()
        assert found["bin"].tolist() == [{"left": n} for n in range(3)]
        assert found["count"].array.equals(frame["count"].array)
    assert list(dally.scan(out, "lists,key").to_table().to_pandas().index) == list("xyz")


def test_rows_that_move_do_not_take_the_labels_of_others(tmp_path, out):
    frame = pd.DataFrame({"id": [10, 11, 12]}, pd.RangeIndex(10, 13))
    dally.write(frame, out)
    dally.write(frame + 3, tmp_path / "second.dally")
    moved = [dally.scan(out).take([2, 0, 1]), dally.scan(tmp_path, filter="id > 12").to_table()]
    moved.append(back(frame, out, partition_by="id", partitions=2))
    assert [list(table.to_pandas().index) for table in moved] == [[0, 1, 2]] * 3


def test_a_folder_column_joins_columns_that_are_numbered(tmp_path):
    (tmp_path / "day=1").mkdir()
    dally.write(pd.DataFrame([[5, 6]]), tmp_path / "day=1" / "a.dally")
    assert list(dally.scan(tmp_path).to_table().to_pandas()) == ["0", "1", "day"]
