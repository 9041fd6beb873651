"""Folders of files that different tools wrote."""

import datetime as dt

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from exchange import needs_command, run

import dally


@pytest.fixture
def days(tmp_path):
    (tmp_path / "days").mkdir()
    return tmp_path / "days"


@pytest.mark.parametrize("names", ["12", "21"])
def test_days_from_pyarrow_and_polars_are_one_table(days, names):
    columns = {
        "word": ["a", None],
        "nested": [{"words": ["b"]}, None],
        "seen": pa.array([1, None], pa.timestamp("us", "+00:00")),
        "kind": pa.array(["x", "y"]).dictionary_encode(),
    }
    table, merged = pa.table(columns), days.parent / "merged.dally"
    for name, data in zip(names, [table, pl.from_arrow(table)], strict=True):
        dally.write(data, days / f"{name}.dally")
    dally.merge(days, merged)
    for source in (days, merged):
        assert dally.scan(source).to_table().to_pylist() == table.to_pylist() * 2


def test_a_category_may_grow_from_day_to_day(days):
    shops = [[f"{count}-{shop}" for shop in range(count)] for count in (90, 300)]
    for day, names in enumerate(shops):
        dally.write(pd.DataFrame({"shop": pd.Categorical(names)}), days / f"{day}.dally")
    assert list(dally.scan(days).to_table().to_pandas().shop) == shops[0] + shops[1]


def test_a_first_file_with_a_bad_footer_is_skipped(days):
    (days / "0.dally").write_bytes(b"DALLY")
    dally.write(pa.table({"id": [1]}), days / "1.dally")
    with pytest.raises(dally.CorruptFileError, match=r"0\.dally"):
        dally.scan(days).count()
    skipped = []
    assert dally.scan(days, skip_damaged=skipped.append).count() == 1
    assert [(one.file, one.stripe) for one in skipped] == [(str(days / "0.dally"), None)]


@needs_command
@pytest.mark.parametrize("flags", [[], ["--union-by-name"]])
@pytest.mark.parametrize("years", [(2024, 9999), (9999, 2024)])
def test_int96_has_one_unit_in_all_files(days, years, flags):
    rows = [{"until": [dt.datetime(year, 12, 31)]} for year in years]
    for day, row in enumerate(rows):
        table, path = pa.Table.from_pylist([row]), days / f"{day}.parquet"
        pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    run("convert", days, days.parent / "all.dally", *flags)
    assert dally.scan(days.parent / "all.dally").to_table().to_pylist() == rows


@needs_command
@pytest.mark.parametrize("names", ["12", "21"])
def test_a_parquet_column_of_only_nulls_takes_the_others_type(days, names):
    parts = {names[0]: {"scores": [[0.5]], "n": [1]}, names[1]: {"n": [2], "scores": [[None]]}}
    for name, columns in parts.items():
        nested = {"use_compliant_nested_type": name == "1"}
        pq.write_table(pa.table(columns), days / f"{name}.parquet", **nested)
    run("convert", days, days.parent / "all.dally", "--union-by-name")
    table = dally.scan(days.parent / "all.dally").to_table().sort_by("n")
    assert table.to_pydict() == {"scores": [[0.5], [None]], "n": [1, 2]}
