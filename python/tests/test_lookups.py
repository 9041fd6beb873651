"""The row copy, indexes and sorted stripes."""

import pickle

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dally

ROWS = 30_000


def name(row):
    return f"{row * 0x9E3779B97F4A7C15 % 2**64:016x}"


@pytest.fixture(scope="module")
def spans(tmp_path_factory):
    tags = [[("user", name(row + 1)), (f"key{row % 7}", "x")] for row in range(ROWS)]
    table = pa.table(
        {
            "row": range(ROWS),
            "id": [name(row) for row in range(ROWS)],
            "tags": pa.array(tags, pa.map_(pa.string(), pa.string())),
        }
    )
    path = str(tmp_path_factory.mktemp("lookups") / "spans.dally")
    dally.write(table, path, stripe_rows=ROWS // 3, row_copy=True, index=["id", "tags['user']"])
    return path, table


@pytest.mark.parametrize("copy", ["row_copy", "columns"])
@pytest.mark.parametrize("test", [f"id = '{name(77)}'", f"tags['user'] IN ('{name(78)}', '')"])
def test_a_lookup_uses_the_index_and_the_chosen_copy(spans, test, copy):
    path, table = spans
    scan = pickle.loads(pickle.dumps(dally.scan(path, filter=test, read_from=copy)))
    assert scan.to_table() == table.slice(77, 1)
    stats = scan.io_stats()
    assert stats.indexes.bytes_read > 0
    assert (stats.row_copy.bytes_read > 0) == (copy == "row_copy")


def test_the_engines_push_lookups_down(spans):
    of_duckdb, of_polars = dally.scan(spans[0]), dally.scan(spans[0])
    found = dally.scan_duckdb(of_duckdb).filter(f"id = '{name(5)}'").project("row")
    assert found.fetchall() == [(5,)]
    found = dally.scan_polars(of_polars).filter(pl.col("id").is_in([name(5), name(6)]))
    assert found.collect()["row"].to_list() == [5, 6]
    assert all(scan.io_stats().indexes.bytes_read > 0 for scan in (of_duckdb, of_polars))


def test_sorted_rows_do_not_keep_a_range_of_labels(tmp_path):
    frame = pd.DataFrame({"x": [1, 3, 2]}, index=pd.RangeIndex(10, 13))
    written, merged = tmp_path / "a.dally", tmp_path / "b.dally"
    dally.write(frame, written, sort_by="x DESC")
    dally.write(frame, merged)
    dally.merge(merged, merged, rewrite=True, sort_by="x DESC")
    for path in (written, merged):
        assert dally.scan(path).to_table().to_pandas()["x"].to_dict() == {0: 3, 1: 2, 2: 1}


def test_a_bad_name_leaves_no_file(tmp_path):
    with pytest.raises(ValueError, match="cannot index y"):
        dally.write(pa.table({"x": [1]}), tmp_path / "a.dally", index="y")
    assert not list(tmp_path.iterdir())
