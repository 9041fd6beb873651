import os
import random

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
from tables import every_type, ids

import dally


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.dally"


@pytest.mark.parametrize("start", [0, 1, 3, 5])
@pytest.mark.parametrize("name", every_type().column_names)
def test_every_type_comes_back_from_any_slice(out, name, start):
    table = every_type().select([name]).slice(start)
    dally.write(table, out)
    for back in (dally.scan(out).to_table(), pa.table(dally.scan(out))):
        back.validate(full=True)
        assert back.schema.equals(table.schema, check_metadata=True)
        assert back.to_pylist() == table.to_pylist()


SOURCES = {
    "batch": lambda table: table.to_batches()[0],
    "reader": lambda table: table.to_reader(7),
    "generator": lambda table: (table.slice(start, 300) for start in range(0, 1000, 300)),
    "data set": pyarrow.dataset.dataset,
    "polars": pl.DataFrame,
    "lazy polars": lambda table: pl.DataFrame(table).lazy(),
    "duckdb": duckdb.from_arrow,
}


@pytest.mark.parametrize("source", SOURCES)
def test_any_arrow_source_is_written(table, out, source):
    dally.write(SOURCES[source](table), out)
    assert dally.scan(out).to_table().to_pylist() == table.to_pylist()


def test_a_file_can_be_rewritten_from_its_own_scan(table, folder):
    path = f"{folder}/a.dally"
    dally.write(table, path, stripe_rows=100)
    dally.write(dally.scan(path, filter="id < 500"), path)
    assert dally.scan(path).to_table() == table.slice(0, 500)


def test_an_upload_takes_a_part_size(s3):
    rng, path = random.Random(1), f"{s3}/a.dally"
    table = pa.table({"blob": [rng.randbytes(1 << 20) for _ in range(6)]})
    dally.write(table, path, storage_options={"part_size": 5 << 20})
    assert dally.scan(path).to_table() == table
    with pytest.raises(ValueError, match="part_size"):
        dally.write(table, path, storage_options={"part_size": "1MiB"})


def test_the_batches_of_a_scan_without_rows_keep_their_schema(path, table, out):
    dally.write(dally.scan(path, filter="id < 0").batches(), out)
    assert dally.scan(out).to_table() == table.slice(0, 0)


def test_a_batch_larger_than_a_piece_keeps_its_rows_and_ids(out):
    table = pa.table({"id": pa.arange(0, 300_000)})
    with dally.Writer(out, table.schema, partitions=3) as writer:
        writer.write(table, [row // 100_000 for row in range(300_000)])
    assert dally.scan(out, partition=2).to_table() == table.slice(200_000)


def test_the_writer_publishes_at_close(table, out):
    with dally.Writer(out, table.schema) as writer:
        writer.write(table.slice(0, 10))
        writer.end_stripe()
        writer.write(table.slice(10).to_batches()[0])
        assert not out.exists()
    writer.close()
    assert [split.count() for split in dally.scan(out).splits(1)] == [10, 990]
    with pytest.raises(ValueError, match="closed"):
        writer.write(table)


@pytest.mark.parametrize("wrap", [lambda _, batches: batches, pa.RecordBatchReader.from_batches])
def test_a_source_that_fails_leaves_the_old_file(table, out, wrap):
    def batches():
        yield from table.to_batches(100)
        raise ZeroDivisionError

    dally.write(table.slice(0, 3), out)
    with pytest.raises(ZeroDivisionError):
        dally.write(wrap(table.schema, batches()), out, stripe_rows=50)
    assert ids(dally.scan(out)) == [0, 1, 2]
    assert os.listdir(out.parent) == [out.name]


def test_a_failed_or_dropped_writer_leaves_nothing(table, out):
    writer = dally.Writer(out, table.schema)
    with pytest.raises(ValueError, match="column"):
        writer.write(pa.table({"other": [1]}))
    with pytest.raises(ValueError, match="closed"):
        writer.close()
    dally.Writer(out, table.schema).write(table)
    assert os.listdir(out.parent) == []


def test_layout_options_take_effect(table, out):
    def written(**options):
        dally.write(table, out, **options)
        scan = dally.scan(out, "dense[3]")
        scan.to_table()
        assert dally.scan(out).to_table() == table
        return out.read_bytes(), scan.io_stats().columns["dense"].bytes_read

    flat, plain = written(maps="flat"), written(maps="plain")
    assert flat[1] * 5 < plain[1]
    assert written(maps="flat", threads=1) == flat
    assert written(maps="flat", key_groups={"dense": [[17, 3]], "tags": [["name"]]})[0] != flat[0]
    assert written(maps="flat", compact=True)[0] != flat[0]
    written(memory=64 << 10)
    assert len(dally.scan(out).splits(1)) > 1


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"stripe_rows": 0}, ValueError, "stripe"),
        ({"stripe_rows": -1}, ValueError, "stripe_rows"),
        ({"memory": "1GB"}, TypeError, "memory"),
        ({"maps": "round"}, ValueError, "flat"),
        ({"stripes": 3}, TypeError, "no option 'stripes'"),
        ({"key_groups": {"dense": [1, 2]}}, TypeError, "key_groups"),
        ({"partition_by": "id"}, ValueError, "number of partitions"),
        ({"partition_by": "nope", "partitions": 2}, ValueError, "nope"),
        ({"partitions": 2}, ValueError, "id"),
    ],
)
def test_bad_options_are_named(table, out, options, error, words):
    with pytest.raises(error, match=words):
        dally.write(table, out, **options)
    assert os.listdir(out.parent) == []


def test_bad_data_and_places_are_refused(table, out):
    for data in ("text", {"a": [1]}, [1, 2], None):
        with pytest.raises(TypeError, match="Arrow"):
            dally.write(data, out)
    with pytest.raises(ValueError, match="schema"):
        dally.write([], out)
    with pytest.raises(FileNotFoundError, match="missing"):
        dally.write(table, out.parent / "missing" / "a.dally")


@pytest.mark.parametrize("given", [[0], [0, 1, 0], [0, 2], [0, -1], [0, None]])
def test_bad_partition_ids_are_refused(table, out, given):
    with pytest.raises(ValueError), dally.Writer(out, table.schema, partitions=2) as writer:
        writer.write(table.slice(0, 2), given)
    assert not out.exists()


@pytest.mark.parametrize("rows", [0, 3, 4])
def test_a_table_whose_columns_are_chunked_differently_comes_back(out, rows):
    numbers = pa.chunked_array([[0, 1], [], [2, None, 4]], pa.int64())
    words = pa.chunked_array([["a"], ["b", "c", "d"], [None]], pa.string())
    given = pa.table({"n": numbers, "word": words}, metadata={"k": "v"}).slice(1, rows)
    dally.write(given, out)
    assert pa.table(dally.scan(out)).equals(given, check_metadata=True)


@pytest.mark.parametrize("options", [{}, {"partition_by": "id", "partitions": 2}])
def test_a_writer_tells_its_size_and_takes_late_metadata(table, tmp_path, options):
    schema = table.schema.with_metadata({"kept": "1", "rows": "0"})
    with dally.Writer(tmp_path / "a.dally", schema, **options) as writer:
        before = writer.bytes_written
        writer.write(table)
        writer.end_stripe()
        size = writer.bytes_written
        writer.insert_metadata("rows", "1000")
    assert before < 300 < (tmp_path / "a.dally").stat().st_size / 2 < size
    assert size < (tmp_path / "a.dally").stat().st_size
    assert dally.scan(tmp_path).schema.metadata == {b"kept": b"1", b"rows": b"1000"}
    with pytest.raises(ValueError, match="closed"):
        writer.insert_metadata("rows", "0")
