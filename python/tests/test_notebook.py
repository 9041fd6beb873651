"""`head`, `to_pandas`, `to_polars`, `describe` and the HTML display."""

import datetime
import decimal
import math
from dataclasses import astuple
from pathlib import Path

import pyarrow as pa
import pytest

import dally

ROWS = 4000


@pytest.fixture
def path(tmp_path: Path) -> Path:
    rows = range(ROWS)
    dense = [{1: row / 2, 2: None} if row % 2 else {1: -1.0} for row in rows]
    table = pa.table(
        {
            "id": rows,
            "user": [{"name": f"n{row:04}"} if row % 4 else None for row in rows],
            "dense": pa.array(dense, pa.map_(pa.int32(), pa.float32())),
            "doc": [f'{{"ms": {row}}}' for row in rows],
        }
    )
    dally.write(table, tmp_path / "a.dally", stripe_rows=1000, maps="flat", variant="doc")
    return tmp_path / "a.dally"


def test_head_and_frames_keep_to_the_scan(path: Path) -> None:
    scan = dally.scan(path, "id", "id % 2 = 1", limit=3, reverse=True)
    last = [3999, 3997, 3995]
    assert [scan.head(rows)["id"].to_pylist() for rows in (0, 2, 9)] == [[], last[:2], last]
    assert scan.to_pandas()["id"].tolist() == scan.to_polars()["id"].to_list() == last
    assert dally.scan(path).head().num_rows == 5
    assert dally.scan(path).to_polars().equals(dally.scan_polars(path).collect())
    assert dally.scan(path, filter="id < 0").to_polars().shape == (0, 4)
    assert dally.scan(path).to_pandas(maps_as_pydicts="strict")["dense"][0] == {1: -1.0}
    with pytest.raises(ValueError, match="not -1"):
        scan.head(-1)


@pytest.mark.parametrize("keys_as", ["map", "struct", "columns"])
def test_whole_stripes_are_described_from_metadata(path: Path, keys_as: str) -> None:
    scan = dally.scan(path, filter="id >= 2000", keys_as=keys_as, row_numbers="row")
    before = scan.io_stats().columns
    found = scan.describe()
    assert found.num_rows == 2000
    assert list(map(astuple, found)) == [
        ("id", None, "int64", 2000, 1.0, 0, 2000, 3999),
        ("user.name", None, "string", 2000, 1.0, 500, "n2001", "n3999"),
        ("dense", 1, "float", 2000, 1.0, 0, -1.0, 1999.5),
        ("dense", 2, "float", 1000, 0.5, 1000, None, None),
        ("doc", "ms", "integer", 2000, 1.0, 0, 2000, 3999),
    ]
    assert scan.io_stats().columns == before
    assert found.to_pandas()["key"].tolist() == [None, None, 1, 2, "ms"]
    assert "50.0%" in repr(found)


def test_describe_obeys_a_predicate_and_passes_on_its_error(path: Path) -> None:
    def is_seven(batch: dally.LazyBatch) -> list[bool]:
        return [one == 7 for one in batch["id"].to_pylist()]

    (seven,) = dally.scan(path, "id", predicate=is_seven).describe()
    assert astuple(seven)[3:] == (1, 1.0, 0, 7, 7)
    with pytest.raises(ZeroDivisionError):
        dally.scan(path, predicate=lambda _: 1 / 0).describe()
    assert astuple(dally.scan(path, "id", "id < 0").describe()[0])[3:] == (0, 0.0, 0, None, None)


@pytest.mark.parametrize("filter", [None, "hash(id) % 1 = 0"])
def test_ends_are_exact_for_each_type(tmp_path: Path, filter: str | None) -> None:
    day, long = datetime.date(2026, 1, 2), "é" * 40
    noon = datetime.datetime(2026, 1, 2, 12, tzinfo=datetime.UTC)
    cases = [
        (pa.uint64(), 1, 2**64 - 1),
        (pa.bool_(), False, True),
        (pa.float16(), -2.0, 0.5),
        (pa.decimal256(50, 2), decimal.Decimal("-1.25"), decimal.Decimal("1e40")),
        (pa.string_view(), long + "a", long + "b"),
        (pa.large_binary(), b"", b"\xff"),
        (pa.binary(2), b"ab", b"\xff\0"),
        (pa.date32(), day, day.replace(day=3)),
        (pa.timestamp("ms", "UTC"), noon, noon.replace(hour=13)),
        (pa.dictionary(pa.int8(), pa.string()), "a", "b"),
        (pa.run_end_encoded(pa.int32(), pa.int64()), -1, 1),
        (pa.null(), None, None),
    ]
    columns = {f"c{at}": pa.array([b, None, a], kind) for at, (kind, a, b) in enumerate(cases)}
    odd = {"nan": [1.0, math.nan, 2.0], "far": pa.array([0, 1, 2**31 - 2], pa.date32())}
    dally.write(pa.table({**columns, **odd, "id": [1, 2, 3]}), tmp_path / "a.dally")
    scan = dally.scan(tmp_path / "a.dally", filter=filter)
    *found, nan, far, _ = description = scan.describe()
    assert [(one.min, one.max) for one in found] == [case[1:] for case in cases]
    assert [one.null_count for one in found] == [1] * (len(cases) - 1) + [3]
    assert nan.min == 1.0
    assert math.isnan(nan.max)
    assert far.max.value == 2**31 - 2
    assert str(2**31 - 2) in description._repr_html_()
    assert str(2**31 - 2) in scan._repr_html_()


def test_displays_escape_text(tmp_path: Path) -> None:
    text = "<b>&"
    tags = pa.array([{text: text}], pa.map_(pa.string(), pa.string()))
    table = pa.table({text: [text], "tags": tags, "s": [{text: [text]}], "doc": [f'"{text}"']})
    dally.write(table, tmp_path / "<b>.dally", variant="doc")
    scan = dally.scan(tmp_path / "<b>.dally")
    for shown in (scan._repr_html_(), scan.describe()._repr_html_()):
        assert "<b>" not in shown
        assert "<td>&lt;b&gt;&amp;</td>" in shown


def test_the_display_reads_little(path: Path, tmp_path: Path) -> None:
    scan, whole = dally.scan(path), dally.scan(path)
    assert scan._repr_html_().count("<tr>") == 2 + 5
    whole.to_table()
    for name, own in scan.io_stats().columns.items():
        assert own.bytes_read < whole.io_stats().columns[name].bytes_read / 2

    assert "<td>3000</td>" in dally.scan(path, filter="id >= 3000")._repr_html_()
    assert "<td>" not in dally.scan(path, predicate=lambda _: 1 / 0)._repr_html_()
    dally.write(pa.table({"id": range(300_000)}), tmp_path / "long.dally")
    assert "<td>" not in dally.scan(tmp_path / "long.dally", filter="id > 200000")._repr_html_()

    dally.write(pa.table({f"c{at}": [at] for at in range(40)}), tmp_path / "wide.dally")
    wide = dally.scan(tmp_path / "wide.dally")
    assert "30 of 40 columns" in wide._repr_html_()
    assert wide.io_stats().columns["c39"].bytes_read == 0
