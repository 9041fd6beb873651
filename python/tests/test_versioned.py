import multiprocessing
import os
import pickle
import shutil
import signal
from datetime import UTC, datetime, timedelta

import duckdb
import pandas as pd
import pyarrow as pa
import pytest

import dally

DENSE = pa.map_(pa.int32(), pa.float32())


def day(name, ids):
    dense = pa.array([{1: 0.5, 2: id} for id in ids], DENSE)
    return pa.table({"id": pa.array(ids, pa.int64()), "day": [name] * len(ids), "dense": dense})


def ids(path, **options):
    return sorted(dally.scan(path, "id", **options).to_table()["id"].to_pylist())


def test_each_change_makes_a_version_that_stays_readable(folder):
    log = dally.versioned(folder, index="id")
    assert log.version is None
    assert log.append(day("mon", [1, 2]), partition_by="day") == 1
    assert log.append(day("tue", [3, 4]).to_batches()) == 2
    assert log.overwrite(day("tue", [5]), where="day = 'tue'", token="rerun") == 3
    assert log.overwrite(day("tue", [6]), where="day = 'tue'", token="rerun") == 3
    # Python's dicts and doubles take the map's types.
    backfill = pd.DataFrame({"id": [5, 1], "dense": [{9: 0.1}, {2: 7}], "label": [True, False]})
    assert log.add(backfill, on="id") == 4
    assert log.drop({"dense": [1]}) == 5
    assert log.delete("id = 2") == 6
    assert log.scan().to_table().sort_by("id").to_pylist() == [
        {"id": 1, "day": "mon", "dense": [(2, 7.0)], "label": False},
        {"id": 5, "day": "tue", "dense": [(2, 5.0), (9, pytest.approx(0.1))], "label": True},
    ]
    assert [ids(folder, version=n) for n in (1, 2, 3)] == [[1, 2], [1, 2, 3, 4], [1, 2, 5]]
    third = log.history()[2]
    assert third == dally.Version(3, third.time, "overwrite", 2, 3, "rerun")
    assert abs(datetime.now(UTC) - third.time) < timedelta(hours=1)

    assert log.append(day("mon", [7])) == 7
    assert (log.compact(), len(log.scan().files)) == (8, 2)
    assert log.vacuum(keep=1).num_versions == 7
    assert ids(folder) == [1, 5, 7]
    with pytest.raises(ValueError, match=r"version 3 .* vacuum"):
        dally.scan(folder, version=3)


def test_a_scan_its_pickle_and_the_engines_keep_their_version(tmp_path):
    log = dally.versioned(tmp_path)
    log.append(day("mon", []).cast(day("mon", [1]).schema))
    assert (log.scan().count(), log.scan().files) == (0, [])
    assert "id, day, dense" in repr(log.scan())
    log.append(day("mon", [1, 2]))
    scan, lazy = log.scan(), dally.scan_polars(tmp_path)
    relation, copy = dally.scan_duckdb(tmp_path, connection=duckdb.connect()), pickle.dumps(scan)
    log.overwrite(day("mon", [9]), "TRUE")
    assert (scan.version, pickle.loads(copy).version, log.scan().version) == (2, 2, 3)
    assert pickle.loads(copy).to_table() == scan.to_table() == day("mon", [1, 2])
    assert [split.count() for split in scan.splits()] == [2]
    assert lazy.select("id").collect()["id"].to_list() == [1, 2]
    assert relation.aggregate("sum(id)").fetchall() == [(3,)]


def test_files_are_appended_by_their_paths_with_the_values_of_their_folders(tmp_path):
    (tmp_path / "in/day=wed").mkdir(parents=True)
    dally.write(day("mon", [1, 2]), tmp_path / "a.dally", stripe_rows=1)
    dally.write(day("wed", [3]).drop_columns("day"), tmp_path / "in/day=wed/b.dally")
    log = dally.versioned(tmp_path / "log")
    log.append([tmp_path / "a.dally"])
    assert len(log.scan().splits(1)) == 2
    log.append(str(tmp_path / "in"))
    assert log.scan().to_table() == pa.concat_tables([day("mon", [1, 2]), day("wed", [3])])


def test_bad_input_and_exceptions_change_nothing(tmp_path):
    log = dally.versioned(tmp_path)
    log.append(day("mon", [1, 2]))
    before = sorted(tmp_path.rglob("*.dally"))

    def failing(error):
        yield day("tue", [3])
        error()

    def meddling():
        yield pa.table({"id": [1], "x": [1]})
        log.append(day("tue", [3]))

    for change, error, message in [
        (lambda: log.append(failing(lambda: 1 / 0)), ZeroDivisionError, "zero"),
        (
            lambda: log.append(failing(lambda: signal.raise_signal(signal.SIGINT))),
            KeyboardInterrupt,
            None,
        ),
        (lambda: log.append(pa.table({"id": ["a"]})), ValueError, "column 'id'"),
        (lambda: log.append(pa.table({"other": [1]})), ValueError, 'no field "other"'),
        (lambda: log.add(pa.table({"id": [1, 1], "x": [1, 2]}), "id"), ValueError, "repeated"),
        (lambda: log.add(pa.table({"id": [8], "x": [1]}), "id"), ValueError, "id = 8"),
        (lambda: log.overwrite(day("mon", [1]), None), TypeError, "where"),
        (lambda: log.add(pa.table({"x": [1, 2]})), ValueError, "needs the version"),
        (lambda: log.vacuum(-1), ValueError, "keep"),
        (lambda: dally.edit(before[0]).delete("id = 1"), ValueError, "belongs to a versioned"),
        (lambda: dally.write(day("mon", [1]), before[0]), ValueError, "belongs to a versioned"),
        (lambda: log.drop("nothing"), ValueError, "no column nothing"),
        (lambda: dally.versioned(tmp_path, colour=1), TypeError, "colour"),
        (lambda: dally.versioned(tmp_path, partition_by="day"), TypeError, "such as append"),
        (lambda: dally.versioned(tmp_path, variant="day"), TypeError, "such as append"),
        (lambda: log.append(day("mon", [1]), variant="day"), ValueError, "the table has as string"),
    ]:
        with pytest.raises(error, match=message):
            change()
    assert (log.version, sorted(tmp_path.rglob("*.dally"))) == (1, before)
    with pytest.raises(dally.ConflictError, match="another writer"):
        log.add(meddling(), on="id")
    assert log.scan().schema.names == ["id", "day", "dense"]


def test_an_add_by_position_is_tied_to_the_version_that_was_read(tmp_path):
    log = dally.versioned(tmp_path / "log")
    log.append(pa.table({"id": [1, 2], "d": ["a", "b"]}), partition_by="d")
    log.append(pa.table({"id": [3, 4], "d": ["a", "b"]}))
    scan = log.scan("id AS copy")
    log.compact()
    for data, version in [(scan, None), (scan.to_table(), scan.version)]:
        with pytest.raises(dally.ConflictError, match="since version 2"):
            log.add(data, version=version)
    other = dally.versioned(tmp_path / "other")
    other.append(scan)
    with pytest.raises(ValueError, match="needs the version"):
        log.add(other.scan())
    assert log.add(log.scan("id AS copy")) == 4
    assert log.scan(filter="id = copy").count() == 4


def test_a_dropped_key_leaves_no_value_for_a_delete_to_miss(tmp_path):
    log, values = dally.versioned(tmp_path), pa.array(["SECRET", "ok"]).dictionary_encode()
    for id, key in [(0, "a"), (2, "b")]:
        maps = pa.MapArray.from_arrays([0, 1, 2], [key, "z"], values)
        log.append(pa.table({"id": [id, id + 1], "m": maps}))
    assert all(b"SECRET" in file.read_bytes() for file in tmp_path.rglob("*.dally"))
    log.drop("m['a']")
    log.delete("id = 2")
    log.vacuum(1)
    assert log.scan().to_table()["m"].to_pylist() == [[], [("z", "ok")], [("z", "ok")]]
    assert not any(b"SECRET" in file.read_bytes() for file in tmp_path.rglob("*.dally"))


@pytest.mark.parametrize("in_map", [False, True])
def test_replaced_values_leave_room_in_a_narrow_dictionary(tmp_path, in_map):
    def rows(prefix, count):
        texts = pa.array([f"{prefix}{id}" for id in range(count)])
        column = texts.dictionary_encode().cast(pa.dictionary(pa.int8(), pa.string()))
        if in_map:
            column = pa.MapArray.from_arrays(list(range(count + 1)), ["k"] * count, column)
        return pa.table({"id": range(count), "c": column})

    log, path = dally.versioned(tmp_path / "log"), tmp_path / "a.dally"
    log.append(rows("old", 100))
    dally.write(rows("old", 100), path)
    log.add(rows("new", 60), on="id")
    dally.edit(path).add(rows("new", 60), on="id")
    expected = rows("new", 60).to_pylist() + rows("old", 100).to_pylist()[60:]
    assert log.scan().to_table().to_pylist() == dally.scan(path).to_table().to_pylist() == expected


def test_values_that_outgrow_a_dictionary_are_named_as_the_cause(tmp_path):
    def rows(texts):
        column = pa.array(texts).dictionary_encode().cast(pa.dictionary(pa.int8(), pa.string()))
        return pa.table({"id": range(len(texts)), "c": column})

    log = dally.versioned(tmp_path)
    log.append(rows(["old"] * 100 + [f"old{id}" for id in range(100)]))
    with pytest.raises(ValueError, match='"c": the rows have more values than their keys'):
        log.add(rows([f"new{id}" for id in range(100)]), on="id")


def test_a_folder_as_an_input_brings_its_schema_and_a_retry_needs_no_input(tmp_path):
    source, out, plain = tmp_path / "source", tmp_path / "out.dally", tmp_path / "plain.dally"
    log, copy = dally.versioned(source), dally.versioned(tmp_path / "copy")
    log.append(pa.table({"id": [1]}))
    log.append(pa.table({"id": [2]}))
    log.add(pa.table({"id": [2], "x": [7]}), on="id")
    log.add(pa.table({"id": [2], "z": [7]})[:0], on="id")
    expected = [{"id": 1, "x": None, "z": None}, {"id": 2, "x": 7, "z": None}]
    dally.merge(source, out)
    assert dally.scan(out).to_table().to_pylist() == expected
    dally.write(pa.table({"id": [3]}), plain)
    dally.merge([source, plain], out, rewrite=True)
    united = dally.scan([source, plain], union_by_name=True)
    for scan in (united, dally.scan(out)):
        assert scan.to_table().to_pylist() == [*expected, {"id": 3, "x": None, "z": None}]
    with pytest.raises(ValueError, match="column 'z'"):
        pickle.loads(pickle.dumps(united)).count()

    assert copy.append(source, token="once") == 1
    shutil.rmtree(source)
    assert copy.append(source, token="once") == 1
    assert copy.scan().to_table().to_pylist() == expected


def test_a_pickle_does_not_read_another_data_set_in_the_same_folder(tmp_path):
    log = dally.versioned(tmp_path / "log")
    log.append(day("mon", [1]))
    copy = pickle.dumps(log.scan())
    shutil.rmtree(tmp_path / "log")
    log.append(day("mon", [2]))
    with pytest.raises(ValueError, match="made anew"):
        pickle.loads(copy).to_table()


def test_a_column_of_only_nulls_says_how_to_get_a_type(tmp_path):
    log = dally.versioned(tmp_path)
    log.append(pd.DataFrame({"id": [1], "x": [None]}))
    with pytest.raises(ValueError, match="drop it"):
        log.append(pa.table({"id": [2], "x": [5]}))


def test_a_writer_of_partitions_refuses_to_sync_its_stripes(tmp_path):
    options = {"sync_stripes": True, "partitions": 2, "partition_by": "id"}
    with pytest.raises(ValueError, match="sync_stripes cannot be used with partitions"):
        dally.Writer(tmp_path / "a.dally", day("mon", [1]).schema, **options)
    assert not list(tmp_path.iterdir())


def test_a_single_file_is_edited_in_place_or_to_another(folder):
    path, other = f"{folder}/a.dally", f"{folder}/b.dally"
    dally.write(day("mon", [1, 2, 3]), path)
    dally.edit(path).add(pa.table({"doc": ['{"a":1}', None, "2"]}), variant="doc")
    dally.edit(path).drop(["day", "dense[1]"])
    dally.edit(path, other).delete("doc.a = 1")
    assert dally.scan(path).count() == 3
    rest = dally.scan(other).to_table()
    assert rest["dense"].to_pylist() == [[(2, 2.0)], [(2, 3.0)]]
    assert dally.from_variant(rest["doc"]) == [None, 2]


def write_and_die(path):
    rows = day("mon", list(range(25)))
    writer = dally.Writer(path, rows.schema, stripe_rows=10, sync_stripes=True)
    writer.write(rows)
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_killed_writer_loses_only_its_open_stripe(tmp_path):
    path, unfinished = tmp_path / "a.dally", tmp_path / "a.dally.unfinished"
    process = multiprocessing.get_context("fork").Process(target=write_and_die, args=[path])
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert dally.recover(unfinished, path) == dally.Recovered(20, 2, False, [])
    assert ids(path) == list(range(20))
    os.truncate(unfinished, unfinished.stat().st_size - 1)
    (loss,) = dally.recover(unfinished, path).losses
    assert (loss.end, ids(path)) == (unfinished.stat().st_size, list(range(10)))
    with pytest.raises(ValueError, match="another output"):
        dally.recover(unfinished, unfinished)


def test_spark_writes_one_commit_with_partitions_and_reads_a_version(spark, folder):
    def save(frame, mode, **options):
        frame.write.format("dally").mode(mode).options(**options).save(folder)

    rows = spark.range(0, 10, 1, 3).selectExpr("id", "string(id % 2) AS day", "map(1, id) AS m")
    save(rows, "append", partition_by="day")
    first = spark.read.format("dally").load(folder)
    save(rows.where("id = 1"), "overwrite", where="day = '1'")
    with pytest.raises(Exception, match="boom"):
        save(rows.where("id < 9 OR raise_error('boom') IS NULL"), "overwrite")

    history = dally.versioned(folder).history()
    assert [(one.operation, one.num_rows) for one in history] == [("append", 10), ("overwrite", 6)]
    assert all("/day=" in file for file in dally.scan(folder).files)
    assert ids(folder) == [0, 1, 2, 4, 6, 8]
    assert first.count() == 10
    assert spark.read.format("dally").option("version", 2).load(folder).count() == 6
    assert dally.versioned(folder).vacuum(1).writers_under_way == 0
