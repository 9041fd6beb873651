import collections
import os
import pickle
import subprocess
import sys
import uuid

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from tables import every_type, ids

import dally
from dally.training import Shard


def test_columns_keys_and_filter(path, table):
    scan = dally.scan(path, ["id", "user.age", "tags['name']"], "tags['amenity'] = 'cafe'")
    assert scan.to_table().to_pylist() == [
        {
            "id": row["id"],
            "user": {"age": row["user"]["age"]},
            "tags": [entry for entry in row["tags"] if entry[0] == "name"],
        }
        for row in table.to_pylist()
        if ("amenity", "cafe") in row["tags"]
    ]
    assert scan.count() == len(scan.to_table())
    assert scan.io_stats().columns["sparse"] == dally.IoCounts(0, 0, 0)
    assert dally.scan(path, "dense[3,1]", keys_as="struct").schema.field(0).type.names == ["3", "1"]


@pytest.mark.parametrize(
    ("given", "text"),
    [
        ({"id": None, "dense": [3, 1]}, "id,dense[3,1]"),
        ({"id": True, "dense": np.array([3, 1], np.uint8)}, "id,dense[3,1]"),
        (["id", {"dense": np.int64(3), "sparse": range(2)}], "id,dense[3],sparse[0,1]"),
        ({"dense": pa.array([3]), "tags": "it's"}, "dense[3],tags['it''s']"),
        ({"tags": np.array(["name", "1"]), "dense": []}, "tags['name','1'],dense[]"),
        ({"user": ["age"]}, "user.age"),
        ({"user": {"age": None}, "user.city": None}, "user.age,user.city"),
        ("user['age']", "user.age"),
    ],
)
def test_columns_in_other_forms(path, given, text):
    found, expected = (dally.scan(path, one, keys_as="struct").to_table() for one in (given, text))
    assert found == expected


def test_a_dict_of_columns_takes_any_name_and_key(tmp_path):
    maps = pa.array([{b"\xff'": 1, b"b": 2}], pa.map_(pa.binary(), pa.int8()))
    name, path = 'a.b,"[c]', tmp_path / "a.dally"
    dally.write(pa.table({name: maps, "s": pa.StructArray.from_arrays([maps], ["m"])}), path)
    columns = {name: [b"\xff'"], "s": {"m": [b"b"]}}
    expected = [{name: [(b"\xff'", 1)], "s": {"m": [(b"b", 2)]}}]
    assert dally.scan(path, columns).to_table().to_pylist() == expected
    assert dally.decode_blocks(dally.read_blocks(path), columns).read_all().to_pylist() == expected


@pytest.mark.parametrize("number", [np.int8, np.int64, np.uint64])
def test_numpys_integers_are_integers(table, tmp_path, number):
    path, groups = tmp_path / "a.dally", {"dense": np.array([[3, 1]], number)}
    sizes = {"stripe_rows": number(100), "threads": number(1), "partitions": number(2)}
    with dally.Writer(path, table.schema, key_groups=groups, **sizes) as writer:
        writer.write(table, np.ones(1000, number))
    scan = dally.scan(path, partition=number(1), rows=[number(7), number(9)], limit=number(1))
    assert ids(scan) == [7]
    assert ids(dally.scan(path).take(np.array([9, 7], number))) == [9, 7]
    batch = next(dally.scan(path, batch_rows=number(9)).lazy_batches())
    assert batch.column(number(0), np.array([8, 2], number)).to_pylist() == [8, 2]
    shard = Shard(dally.scan(path, "id"), number(100), rank=number(1), world_size=number(2))
    assert ids(next(shard.batches(number(0), number(4)))) == list(range(900, 1000))


def test_rows_limit_and_take(path, table):
    assert ids(dally.scan(path, rows=range(95, 2000), limit=7)) == list(range(95, 102))
    for rows in ([700, 3, 3], np.array([700, 3]), pa.array([3, 700]), range(3, 701, 697)):
        assert ids(dally.scan(path, rows=rows)) == [3, 700]
    assert dally.scan(path).take([700, 3, 3]) == table.take([700, 3, 3])
    assert dally.scan(path).take([]) == table.slice(0, 0)
    assert dally.scan(path, filter="id < 0").to_table() == table.slice(0, 0)
    assert dally.scan(path, []).to_table().shape == (1000, 0)
    for rows, error in [([1000], ValueError), ([-1], ValueError), ([True, False], TypeError)]:
        with pytest.raises(error, match="row"):
            dally.scan(path).take(rows)


def test_options_change_the_reading_and_not_the_rows(path, table):
    def bytes_read(**options):
        scan = dally.scan(path, filter="id = 5", **options)
        assert scan.to_table() == table.slice(5, 1)
        return scan.io_stats().bytes_read

    assert bytes_read() < bytes_read(prune=False) < bytes_read(prune=False, io="eager") / 2
    assert bytes_read(mmap=True, threads=1, memory=1, prefetch=0) > 0
    assert max(map(len, dally.scan(path, batch_rows=30).batches())) == 30
    assert max(map(len, dally.scan(path, batch_bytes=1).batches())) == 1


def test_the_stream_can_be_consumed_many_times(path, table):
    scan = dally.scan(path)
    assert pa.table(scan) == pa.table(scan) == table
    assert pa.schema(scan) == table.schema
    assert pl.DataFrame(scan).equals(pl.DataFrame(table))
    assert duckdb.sql("SELECT count(*) FROM scan a JOIN scan b USING (id)").fetchall() == [(1000,)]


def test_batches_are_not_copied_into_pyarrow(path):
    before = pa.total_allocated_bytes()
    table = dally.scan(path).to_table()
    assert pa.total_allocated_bytes() - before < table.nbytes / 10


def test_paths_of_every_kind(table, tmp_path):
    for day in (1, 2):
        (tmp_path / f"day={day}").mkdir()
        dally.write(table.slice(day, 1), tmp_path / f"day={day}" / "a b.dally")
    first, second = sorted(tmp_path.glob("*/*"))
    for paths in (tmp_path, f"{tmp_path}/*/*.dally", [first, str(second)], tmp_path.as_uri()):
        scan = dally.scan(paths, "id,day")
        assert scan.to_table().to_pydict() == {"id": [1, 2], "day": [1, 2]}
    assert dally.scan(iter([second, first])).files == [str(second), str(first)]
    assert "day" not in dally.scan(first, hive_partitioning=False).schema.names
    with first.open("rb") as file:
        for contents in (file, first.read_bytes()):
            with pytest.raises(TypeError, match="expected a path"):
                dally.scan(contents)


def test_folders_and_globs_with_differing_schemas(folder):
    dally.write(pa.table({"id": [1]}), f"{folder}/a.dally")
    dally.write(pa.table({"id": [2], "x": ["new"]}), f"{folder}/b.dally")
    assert ids(dally.scan(f"{folder}/b*")) == [2]
    assert dally.scan(folder, union_by_name=True).to_table()["x"].to_pylist() == [None, "new"]
    with pytest.raises(ValueError, match=r"b\.dally"):
        dally.scan(folder).to_table()
    with pytest.raises(FileNotFoundError, match=r"c\.dally"):
        dally.scan(f"{folder}/c.dally")


def test_files_from_several_libraries_are_one_table(tmp_path):
    table = pa.table({"word": ["a"], "items": [["b"]]})
    for month, data in [("01", table), ("02", pl.DataFrame(table)), ("11", table.to_pandas())]:
        (tmp_path / f"month={month}").mkdir()
        dally.write(data, tmp_path / f"month={month}" / "a.dally")
    scan, months = dally.scan(tmp_path), ["01", "02", "11"]
    expected = [{"word": "a", "items": ["b"], "month": month} for month in months]
    assert scan.to_table().to_pylist() == expected
    assert [row for split in scan.splits() for row in split.to_table().to_pylist()] == expected
    assert dally.scan(tmp_path, filter="month >= 2").to_table().to_pylist() == expected[1:]
    # An engine's filter compares the text that the engine is given.
    assert dally.scan_polars(scan).filter(pl.col("month") < "1").collect().height == 2
    assert dally.scan_polars(scan).filter(pl.col("month") == "1").collect().height == 0
    assert dally.scan_duckdb(scan).filter("month < '1'").count("*").fetchall() == [(2,)]


def test_a_printed_id_finds_its_row(tmp_path):
    wanted, path = uuid.UUID(int=2**127 + 7), tmp_path / "a.dally"
    traces = pa.array([bytes(16), wanted.bytes], pa.binary(16))
    dally.write(pa.table({"id": [0, 1], "trace": traces}), path)
    for text in (wanted.hex, str(wanted)):
        assert ids(dally.scan(path, filter=f"trace = '{text}'")) == [1]
    # An engine's bytes are only bytes.
    found = dally.scan_polars(path).filter(pl.col("trace") == wanted.hex.encode())
    assert found.collect().height == 0


def test_storage_options_override_the_environment(table, s3):
    dally.write(table, f"{s3}/a.dally", storage_options={"max_retries": 0, "allow_http": True})
    with pytest.raises(PermissionError):
        dally.scan(f"{s3}/a.dally", storage_options={"secret_access_key": "wrong"})


def test_lazy_batches_read_only_what_is_touched(path, table):
    scan = dally.scan(path)
    first = next(scan.lazy_batches())
    assert (len(first), first.num_rows, first.schema) == (100, 100, table.schema)
    assert first.estimated_bytes > 0
    assert first["tags"] == first.column(3) == table["tags"].chunk(0)[:100]
    assert first.column("dense", [9, 2]) == table["dense"].chunk(0).take([9, 2])
    assert first.to_batch(["tags", 0]) == table.select(["tags", "id"]).to_batches(100)[0]
    assert scan.io_stats().columns["sparse"].bytes_read == 0
    assert first.to_batch() == table.to_batches(100)[0]
    with pytest.raises(KeyError, match="nope"):
        first["nope"]
    with pytest.raises(IndexError):
        first[6]
    assert first.to_batch("id") == first.to_batch([0])
    with pytest.raises(TypeError, match="mask"):
        first.column("id", [True, False] * 50)


def test_lazy_columns_keep_every_type(tmp_path):
    table = every_type()
    dally.write(table, tmp_path / "a.dally")
    batch = next(dally.scan(tmp_path).lazy_batches())
    assert [batch[name].type for name in table.column_names] == table.schema.types


def has_many_tags(batch):
    return np.diff(batch["tags"].offsets) > 2


def test_a_predicate_loads_only_what_it_touches(path, table):
    expected = [row["id"] for row in table.to_pylist() if len(row["tags"]) > 2 and row["id"] > 50]
    scan = dally.scan(path, "id", "id > 50", predicate=has_many_tags)
    assert ids(scan.to_table()) == ids(scan) == pl.DataFrame(scan)["id"].to_list() == expected
    assert scan.count() == len(expected)
    assert scan.io_stats().columns["dense"].bytes_read == 0
    assert ids(pickle.loads(pickle.dumps(scan))) == expected
    with pytest.raises(KeyError, match="tags"):
        dally.scan(path, predicate=has_many_tags, predicate_columns="id").count()


@pytest.mark.parametrize(
    ("predicate", "error"),
    [
        (lambda batch: 1 / 0, ZeroDivisionError),
        (lambda batch: batch["id"], TypeError),
        (lambda batch: [True], ValueError),
    ],
)
def test_a_bad_predicate_raises(path, predicate, error):
    with pytest.raises(error):
        dally.scan(path, predicate=predicate).to_table()


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"columns": ["nope"]}, ValueError, "nope"),
        ({"columns": [1]}, TypeError, "columns"),
        ({"columns": {"dense": [1.5]}}, TypeError, "key of"),
        ({"columns": {"dense": np.array([True])}}, TypeError, "key of"),
        ({"columns": {"id": [1]}}, ValueError, "not a map"),
        ({"filter": "id >"}, ValueError, "filter"),
        ({"filter": "nope = 1"}, ValueError, "nope"),
        ({"filter": pc.field("id") > 1}, TypeError, "filter"),
        ({"limit": -1}, ValueError, "limit"),
        ({"rows": np.array([True, False])}, TypeError, "mask"),
        ({"predicate": "id > 1"}, TypeError, "function"),
        ({"predicate": len, "predicate_columns": "nope"}, ValueError, "nope"),
        ({"predicate_columns": "id"}, ValueError, "needs a predicate"),
        ({"keys_as": "list"}, ValueError, "struct"),
    ],
)
def test_mistakes_are_raised_at_once(path, options, error, words):
    with pytest.raises(error, match=words):
        dally.scan(path, **options)


def test_damage_in_the_middle_is_an_exception(damaged, tmp_path):
    batches = dally.scan(damaged).batches()
    assert len(next(batches)) == 100
    for _ in range(2):
        with pytest.raises(dally.CorruptFileError, match=r"damaged\.dally"):
            list(batches)
    for read in (pa.table, pl.DataFrame, lambda scan: duckdb.from_arrow(scan).fetchall()):
        with pytest.raises(Exception, match="damaged file"):
            read(dally.scan(damaged))
    (tmp_path / "text.dally").write_text("not a Dally file, though long enough to be one")
    with pytest.raises(dally.CorruptFileError) as raised:
        dally.scan(tmp_path / "text.dally")
    assert type(pickle.loads(pickle.dumps(raised.value))) is dally.CorruptFileError


def test_damaged_stripes_can_be_skipped_and_are_reported(damaged, table):
    reports = []
    scan = dally.scan(damaged, skip_damaged=reports.append)
    found, lost = scan.to_table(), {damage.stripe for damage in reports}
    assert 0 < len(lost) < 5
    assert found == table.filter([row // 100 not in lost for row in range(1000)])
    assert {(damage.file, damage.num_rows) for damage in reports} == {(str(damaged), 100)}
    assert "damaged file" in str(reports[0])
    assert scan.count() == len(pl.DataFrame(scan)) == len(found)
    assert pa.Table.from_batches(Shard(scan, 50).batches()) == found
    with pytest.raises(TypeError, match="function"):
        dally.scan(damaged, skip_damaged=True)


def test_a_pickled_scan_reads_the_same_files(table, folder):
    dally.write(table, f"{folder}/b.dally")
    scan = dally.scan(folder, "id", "id < 3")
    pickled = pickle.dumps(scan)
    dally.write(table, f"{folder}/a.dally")
    assert ids(pickle.loads(pickled)) == [0, 1, 2]


def test_a_pickled_scan_outlasts_the_working_folder(table, tmp_path, monkeypatch):
    (tmp_path / "rate=0.1").mkdir()
    monkeypatch.chdir(tmp_path / "rate=0.1")
    dally.write(table, "a.dally")
    scan = dally.scan("*.dally")
    pickled = pickle.dumps(scan)
    monkeypatch.chdir(tmp_path)
    assert pickle.loads(pickled).to_table() == scan.to_table() == table


def test_splits_cover_the_scan(path):
    scan = dally.scan(path, "id", "score > 0.5")
    splits = pickle.loads(pickle.dumps(scan.splits(os.path.getsize(path) // 3)))
    assert len(splits) == 3
    assert [row for split in splits for row in ids(split)] == ids(scan)
    with pytest.raises(ValueError, match="limit"):
        dally.scan(path, limit=5).splits()


def test_map_keys_are_counted(path, table):
    expected = pc.value_counts(table["dense"].chunk(0).keys).to_pylist()
    assert dally.scan(path).map_keys("dense") == {one["values"]: one["counts"] for one in expected}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"filter": "id < 5", "limit": 0}, "filter and limit"),
        ({"predicate": has_many_tags}, "predicate"),
        ({"rows": [1]}, "rows"),
        ({"rows": range(5)}, "rows"),
        ({"skip_damaged": print}, "skip_damaged"),
        ({"columns": "id,dense[1]"}, "choice of keys"),
    ],
)
def test_map_keys_warns_of_what_it_ignores(path, options, words):
    for columns in ("id", "dense", "dense,dense[1]", "sparse[1]"):
        assert len(dally.scan(path, columns).map_keys("dense")) == 20
    with pytest.warns(UserWarning, match=f"ignores the scan's {words};"):
        assert len(dally.scan(path, **options).map_keys("dense")) == 20


def test_map_keys_takes_a_filter_and_a_prefix(path):
    rows = dally.scan(path, "dense", filter="id < 5").to_table()["dense"].to_pylist()
    expected = collections.Counter(key for row in rows for key, _ in row)
    assert dally.scan(path).map_keys("dense", filter="id < 5") == expected
    ones = {key: count for key, count in expected.items() if str(key).startswith("1")}
    assert dally.scan(path).map_keys("dense", filter="id < 5", prefix="1") == ones


def test_map_keys_from_metadata_alone(path):
    scan = dally.scan(path)
    assert scan.map_keys("tags", metadata_only=True) == dally.scan(path).map_keys("tags")
    assert scan.io_stats().columns["tags"].loads == 0
    with pytest.raises(ValueError, match="metadata cannot tell"):
        scan.map_keys("tags", filter="id < 5", metadata_only=True)


def test_the_package_needs_only_pyarrow(path):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["polars", "duckdb", "numpy", "pandas", "pyspark", "torch"]))
import dally
import pyarrow as pa
dally.write(dally.scan({str(path)!r}, {{"id": None}}), "copy.dally", schema={{"id": pa.int16()}})
print(dally.scan("copy.dally").to_table().num_rows)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1000\n"
