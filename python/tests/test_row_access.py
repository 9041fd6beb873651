"""Row numbers, file names and reverse scans."""

import contextlib
import pickle
import uuid

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from tables import ids

import dally
from dally.training import Shard

ADDED = {"row_numbers": "row", "file_names": "file"}


@pytest.fixture
def files(tmp_path):
    """Two files of three stripes, in which `id` is 100 more than the row's number."""
    paths = [str(tmp_path / "a.dally"), str(tmp_path / "b.dally")]
    for path, first in zip(paths, (100, 106), strict=True):
        numbers = range(first, first + 6)
        dally.write(pa.table({"id": numbers, "x": [-n for n in numbers]}), path, stripe_rows=2)
    return paths


def expected(files, rows):
    return [{"id": 100 + row, "row": row, "file": files[row // 6]} for row in rows]


@pytest.mark.parametrize("reverse", [False, True])
def test_every_kind_of_run_has_them(files, reverse):
    scan = dally.scan(files, "id", "id <> 104", reverse=reverse, **ADDED)
    rows = expected(files, sorted(set(range(12)) - {4}, reverse=reverse))
    assert scan.schema.types == [pa.int64(), pa.uint64(), pa.string()]
    assert scan.to_table().to_pylist() == pa.table(scan).to_pylist() == rows
    assert pickle.loads(pickle.dumps(scan)).to_table().to_pylist() == rows
    assert [row for one in scan.lazy_batches() for row in one.to_batch().to_pylist()] == rows
    assert all({one.file} == set(one["file"].to_pylist()) for one in scan.lazy_batches())
    assert scan.count() == 11

    whole = dally.scan(files, "id", reverse=reverse, **ADDED)
    assert whole.take([7, 0, 7]).to_pylist() == expected(files, [7, 0, 7])


def test_they_go_with_other_choices_of_rows(files):
    def rows(**options):
        return dally.scan(files, "id", reverse=True, **ADDED, **options).to_table().to_pylist()

    assert rows(limit=3) == expected(files, [11, 10, 9])
    assert rows(rows=range(5, 8)) == expected(files, [7, 6, 5])
    odd = rows(predicate=lambda batch: [n % 2 == 1 for n in batch["id"].to_pylist()], limit=2)
    assert odd == expected(files, [11, 9])


def test_a_name_that_is_taken_is_refused_at_once(files):
    for options in ({"row_numbers": "id"}, {"row_numbers": "n", "file_names": "n"}):
        with pytest.raises(ValueError, match="already has a column"):
            dally.scan(files, **options)


def test_splits_keep_the_order_and_the_files(files):
    scan = dally.scan(files, reverse=True, file_names="file")
    pieces = pickle.loads(pickle.dumps(scan.splits(1)))
    assert len(pieces) == 6
    assert pa.concat_tables(piece.to_table() for piece in pieces) == scan.to_table()
    assert pa.Table.from_batches(Shard(scan, 4).batches()) == scan.to_table()
    with pytest.raises(ValueError, match="row_numbers"):
        dally.scan(files, row_numbers="row").splits()


def test_a_pickle_from_within_a_keyed_folder_keeps_its_columns(tmp_path):
    (tmp_path / "day=1").mkdir()
    with contextlib.chdir(tmp_path / "day=1"):
        dally.write(pa.table({"id": [5]}), "a.dally")
        sent = pickle.dumps(dally.scan(".", row_numbers="row"))
    assert pickle.loads(sent).to_table().to_pylist() == [{"id": 5, "row": 0}]


def test_pandas_gives_no_row_the_label_of_another(tmp_path):
    dally.write(pd.DataFrame({7: [1, 2, 3]}, index=range(10, 13)), tmp_path / "a.dally")
    frame = dally.scan(tmp_path, row_numbers="row").to_table().to_pandas()
    assert frame["row"].to_dict() == {10: 0, 11: 1, 12: 2}
    frame = dally.scan(tmp_path, row_numbers="row", reverse=True).to_table().to_pandas()
    assert frame["row"].to_dict() == {0: 2, 1: 1, 2: 0}


# `x` is also a stored column, with other values.
@pytest.mark.parametrize(("columns", "row"), [(None, "row"), ("id", "row"), ("id", "x")])
def test_engines_select_filter_and_limit_them(files, columns, row):
    scan = dally.scan(files, columns, reverse=True, row_numbers=row, file_names="file")
    frame, relation = dally.scan_polars(scan), dally.scan_duckdb(scan, connection=duckdb.connect())
    whole = pl.DataFrame(scan.to_table())
    for names in ([row], ["id"], ["file"], ["file", row, "id"], [row, "id"]):
        for condition in (f"{row} > 4 AND id < 109", f"file = '{files[0]}'", "id > 107"):
            wanted = whole.filter(pl.sql_expr(condition)).select(names).rows()
            assert wanted
            assert frame.filter(pl.sql_expr(condition)).select(names).collect().rows() == wanted
            assert relation.filter(condition).select(", ".join(names)).fetchall() == wanted
        assert frame.select(names).head(3).collect().rows() == whole.select(names).head(3).rows()
    assert frame.select(pl.len()).collect().rows() == relation.count("*").fetchall() == [(12,)]


def test_one_key_of_a_lazy_map_is_loaded_alone(tmp_path):
    rows = [{key: (row * 7919 + key) ** 3 for key in range(20) if row % 3} for row in range(200)]
    maps = pa.array(rows, pa.map_(pa.int32(), pa.int64()))
    dally.write(pa.table({"id": range(200), "m": maps}), tmp_path / "a.dally", maps="flat")
    scan = dally.scan(tmp_path, reverse=True)
    (batch,) = scan.lazy_batches()
    assert batch.column_key("m", 3).to_pylist() == [row.get(3) for row in reversed(rows)]
    assert batch.column_key(1, 99).null_count == 200
    one_key = scan.io_stats().columns["m"].bytes_read
    assert ids(batch.to_batch()) == list(range(199, -1, -1))
    assert one_key * 3 < scan.io_stats().columns["m"].bytes_read
    with pytest.raises(ValueError, match="not a map"):
        batch.column_key("id", 3)


def test_a_key_keeps_the_extension_type_of_its_values(tmp_path):
    value = uuid.UUID(int=1)
    values = pa.array([value.bytes], pa.binary(16)).cast(pa.uuid())
    maps = pa.MapArray.from_arrays([0, 1, 1], ["k"], values)
    dally.write(pa.table({"m": maps}), tmp_path / "a.dally")
    (batch,) = dally.scan(tmp_path).lazy_batches()
    assert batch.column_key("m", "k").to_pylist() == [value, None]
