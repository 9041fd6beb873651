import functools
import os
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql import functions as f
from tables import awkward, every_type, ids

import dally
from dally.spark._options import ReadOptions, WriteOptions
from dally.spark._source import DallySource
from dally.spark._types import arrow_schema, conform, spark_schema
from dally.spark._writer import JobWriter


def read(spark, path, **options):
    return spark.read.format("dally").options(**options).load(str(path))


def save(frame, path, mode="append", **options):
    frame.write.format("dally").mode(mode).options(**options).save(str(path))


def test_openstreetmap_matches_parquet(spark, tmp_path):
    source = Path(os.environ.get("DALLY_CORPUS", "missing"), "osm")
    if not source.is_dir():
        pytest.skip("no corpus")
    files = sorted(map(str, source.glob("*.parquet")))
    parquet = spark.read.parquet(*files)
    save(parquet, tmp_path, stripe_rows=50_000)

    def rows(frame):
        order = ["kind", "id", "lat"]
        return frame.toArrow().sort_by([(name, "ascending") for name in order])

    ours = read(spark, tmp_path, split_bytes=1)
    assert ours.schema == parquet.schema
    found = rows(ours)
    assert len(found) == sum(pq.read_metadata(file).num_rows for file in files)
    assert found == rows(parquet)
    assert ours.rdd.getNumPartitions() == len(dally.scan(tmp_path).splits(1)) > 4
    assert spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() == 1 + 2

    cafes = "tags['amenity'] = 'cafe'"
    ours = read(spark, tmp_path, columns="kind,id,lat,tags['name']", keysAs="struct", filter=cafes)
    ours = ours.where("tags.name IS NOT NULL AND lat > 43").select("kind", "id", "lat", "tags.name")
    theirs = parquet.where(cafes).selectExpr("kind", "id", "lat", "tags['name'] AS name")
    found = rows(ours)
    assert found == rows(theirs.where("name IS NOT NULL AND lat > 43"))
    assert len(found) > 10


def test_sparks_types_come_back(spark, tmp_path):
    frame = spark.range(0, 3, 1, 1).selectExpr(
        "tinyint(id) AS small",
        "CAST(id / 3 AS decimal(30, 10)) AS exact",
        "timestamp_micros(id) AS instant",
        "TIMESTAMP_NTZ '2024-03-10 02:30:00' AS clock",
        "date_from_unix_date(int(id * -400000)) AS day",
        "make_dt_interval(id) AS span",
        "binary(string(nullif(id, 1))) AS bytes",
        "array(named_struct('a', nullif(id, 1)), NULL) AS items",
        "map(id, array(float(id))) AS features",
        "parse_json(to_json(struct(id))) AS variant",
        "NULL AS nothing",
    )
    save(frame, tmp_path)
    back = read(spark, tmp_path)
    assert back.dtypes == frame.dtypes
    assert back.toArrow().cast(frame.toArrow().schema) == frame.toArrow()


PUSHED = [
    "i >= 1 AND big <> 9007199254740992",
    "NOT (i <=> 1) AND u > 9223372036854775807",
    "d = 0 AND f < float('NaN')",
    "d > 1.5D AND f <> float(0.1)",
    "d = double('NaN') AND dec <= 1.00",
    "s LIKE 'a%' AND view LIKE '%b' AND bin <> X'61'",
    "contains(s, '_') AND cat IN ('a', 'b')",
    "day = DATE '2024-03-31' AND ts > TIMESTAMP_NTZ '2024-03-31 00:30:00'",
    "zoned <= TIMESTAMP '2024-03-30 21:30:00' AND secs < TIMESTAMP_NTZ '2024-03-31 02:30:00'",
    "st.x = 1 AND l IS NULL",
    "i NOT IN (1, 2) AND b = true",
]
OTHERS = [
    "i % 2 = 0 AND d < 1",
    "m['a'] >= 0 OR i = 1",
    "i IN (1, NULL)",
    "d NOT IN (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, double('NaN'))",
    "s COLLATE UTF8_LCASE = 'a'",
    "span > INTERVAL 0 SECONDS",
]


def test_filters_give_sparks_answer(spark, tmp_path):
    dally.write(awkward(without=["nanos", "clock"]), tmp_path / "a.dally", stripe_rows=40)
    conditions = PUSHED + OTHERS
    answers = read(spark, tmp_path).selectExpr(*conditions).collect()
    expected = [(n, id) for n in range(len(conditions)) for id, row in enumerate(answers) if row[n]]
    assert {n for n, _ in expected} == set(range(len(conditions)))

    frames = [read(spark, tmp_path, push_filters=True).where(one) for one in conditions]
    parts = [frame.select(f.lit(n), "id") for n, frame in enumerate(frames)]
    found = functools.reduce(DataFrame.union, parts)
    assert sorted(map(tuple, found.collect())) == expected
    plan = found._jdf.queryExecution().executedPlan().toString()
    assert plan.count("- Filter ") <= len(OTHERS)


def test_a_pushed_filter_spares_reading_and_damage_is_an_exception(spark, tmp_path):
    damaged, blobs = tmp_path / "a.dally", [random.Random(n).randbytes(4000) for n in range(20)]
    dally.write(pa.table({"id": range(20), "blob": blobs}), damaged, stripe_rows=10)
    damaged.write_bytes(damaged.read_bytes().replace(blobs[15][-16:], bytes(16)))
    assert read(spark, damaged, push_filters=True).where("id < 10").count() == 10
    with pytest.raises(Exception, match="damaged file"):
        read(spark, damaged).count()


def test_by_default_a_filter_does_not_outlive_its_query(spark, path):
    frame = read(spark, path, columns="id")
    assert [frame.where("id < 10").count(), frame.count()] == [10, 1000]
    assert frame.where("id < 10").union(frame).union(frame.where("id >= 900")).count() == 1110


def test_a_schema_of_the_users_own_picks_and_casts(spark, path):
    reader = spark.read.format("dally").schema("id string").option("pushFilters", True)
    frame = reader.load([str(path), f"file:{path}"])
    assert frame.where("id > '997'").toArrow()["id"].to_pylist() == ["998", "999"] * 2


def test_save_modes(spark, folder):
    save(spark.range(0, 4, 1, 2), folder)
    save(spark.range(4, 6, 1, 3).selectExpr("nullif(id, 5) AS id"), folder)
    assert sorted(ids(dally.scan(folder)), key=str) == [0, 1, 2, 3, 4, None]
    for mode in ("errorifexists", "ignore"):
        with pytest.raises(Exception, match=r"(?i)mode"):
            save(spark.range(1), folder, mode)
    save(read(spark, folder).where("id < 2"), folder, "overwrite")
    assert sorted(ids(dally.scan(folder))) == [0, 1]
    save(spark.range(0), folder, "overwrite")
    assert read(spark, folder).toArrow().to_pydict() == {"id": []}


def save_with_crashes(spark, folder, attempts, marks):
    """In their first `attempts`, one task dies part-way, and one when its file is whole."""

    class Crashing(JobWriter):
        def write(self, iterator):
            task = TaskContext.get()

            def crash(part):
                if task.partitionId() == part and task.attemptNumber() < attempts:
                    Path(marks, f"crashed-{part}").touch()
                    os._exit(1)

            def batches():
                yield next(iterator)
                crash(1)
                yield from iterator

            staged = super().write(batches())
            crash(2)
            return staged

    class Source(DallySource):
        @classmethod
        def name(cls):
            return "crashing"

        def writer(self, schema, overwrite):
            return Crashing(WriteOptions(self.options), schema, overwrite)

    spark.dataSource.register(Source)
    writer = spark.range(0, 60_000, 1, 3).write.format("crashing").option("stripe_rows", 1000)
    writer.mode("overwrite").save(str(folder))


def test_retried_tasks_leave_their_rows_once(spark, tmp_path):
    save_with_crashes(spark, tmp_path / "out", 1, tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["crashed-1", "crashed-2", "out"]
    assert ids(dally.scan(tmp_path / "out")) == list(range(60_000))
    assert len(os.listdir(tmp_path / "out")) == 3


def test_a_failed_job_leaves_the_old_rows(spark, tmp_path):
    (out := tmp_path / "out").mkdir()
    dally.write(pa.table({"id": [-1]}), out / "old.dally")
    with pytest.raises(Exception, match="failed 2 times"):
        save_with_crashes(spark, out, 2, tmp_path)
    assert ids(dally.scan(out)) == [-1]


def job(folder, overwrite):
    batch = pa.record_batch({"id": [1]})
    writer = JobWriter(WriteOptions({"path": folder}), spark_schema(batch.schema), overwrite)
    return writer, [writer.write(iter([batch])) for _ in range(3)]


def test_only_accepted_attempts_are_committed(folder):
    dally.write(pa.table({"id": [0]}), f"{folder}/old.dally")
    (writer, attempts), (aborted, others) = job(folder, False), job(folder, True)
    assert ids(dally.scan(folder)) == [0]
    aborted.abort(others)
    writer.commit(attempts[:2])
    assert ids(dally.scan(folder)) == [0, 1, 1]
    assert len(writer._folder.names()) == 3


def test_a_commit_that_fails_is_undone(folder):
    dally.write(pa.table({"id": [0]}), f"{folder}/old.dally")
    writer, attempts = job(folder, True)
    writer._folder.delete(f"{writer._staging}/{attempts[1].name}")
    with pytest.raises(OSError):
        writer.commit(attempts)
    assert ids(dally.scan(folder)) == [0]


@pytest.mark.parametrize("name", every_type().column_names)
def test_a_type_keeps_its_values_or_is_refused(name):
    table = every_type().select([name])
    kind = str(table[0].type)
    if any(word in kind for word in ("union", "interval", "decimal256")):
        with pytest.raises(TypeError, match=f"cannot read '{name}'"):
            spark_schema(table.schema)
        return
    (batch,), schema = table.slice(1).to_batches(), arrow_schema(spark_schema(table.schema))
    expected = batch[0].storage if "extension" in kind else batch[0]
    conform(batch, schema).validate(full=True)
    assert conform(batch, schema)[0].to_pylist() == expected.to_pylist()


def test_nanoseconds_are_not_rounded():
    batch = pa.record_batch({"at": pa.array([1000, 1001], pa.timestamp("ns"))})
    schema = arrow_schema(spark_schema(batch.schema))
    assert conform(batch[:1], schema)[0][0].value == 1
    with pytest.raises(ValueError, match="lose data"):
        conform(batch, schema)


def test_bad_options_are_named(path):
    for options, words in [({"filtre": "x"}, "filtre"), ({"mmap": "perhaps"}, "mmap")]:
        with pytest.raises(ValueError, match=words):
            ReadOptions({"path": str(path), **options})
    with pytest.raises(ValueError, match="folder"):
        WriteOptions({})
    with pytest.raises(NotADirectoryError):
        job(str(path), True)


def test_file_names_are_a_column_that_spark_filters(spark, tmp_path):
    paths = [str(tmp_path / f"{number}.dally") for number in range(2)]
    for number, path in enumerate(paths):
        dally.write(pa.table({"id": range(number * 3, number * 3 + 3)}), path, stripe_rows=2)
    options = {"file_names": "file", "reverse": "true", "push_filters": "true", "split_bytes": 1}
    frame = read(spark, tmp_path, **options).where((f.col("file") == paths[1]) & (f.col("id") < 5))
    assert [tuple(row) for row in frame.collect()] == [(4, paths[1]), (3, paths[1])]


def test_variants_go_both_ways(spark, tmp_path):
    texts = ['{"a":{"b":1},"c":[1.5,"x",null]}', None, "null", '{"a":"text"}']
    rows = spark.createDataFrame(pa.table({"id": range(4), "text": texts})).coalesce(1)
    parsed = rows.selectExpr("id", "parse_json(text) v")
    frame = parsed.selectExpr("*", "array(v) l", "map('k', v) m", "if(id < 3, struct(v), null) s")
    save(frame, tmp_path)
    assert ids(dally.scan(tmp_path, filter="v.a.b = 1 AND s.v.c[1] = 'x'")) == [0]
    back = read(spark, tmp_path)
    assert back.schema == frame.schema.toNullable()
    shown = back.selectExpr(*(f"to_json({one})" for one in ["v", "l[0]", "m['k']", "s.v"]))
    expected = [(text, text, text, text if row < 3 else None) for row, text in enumerate(texts)]
    assert list(map(tuple, shown.collect())) == expected


def test_keys_are_columns_in_every_task(spark, tmp_path):
    maps = pa.array([{f"k.{row // 2}": row} for row in range(4)], pa.map_(pa.string(), pa.int64()))
    table = pa.table({"id": range(4), "m": maps, "v": ['{"a":1}', None, '{"a":[]}', "{}"]})
    dally.write(table, tmp_path / "a.dally", stripe_rows=2, variant="v")
    options = {"keys_as": "columns", "split_bytes": 1, "push_filters": True}
    frame = read(spark, tmp_path, columns="m, id AS row, id::INT, v.a", **options)
    assert frame.columns == ["m.k.0", "m.k.1", "row", "id", "v.a"]
    found = frame.where("`m.k.0` IS NULL AND row < 3").selectExpr("`m.k.1`", "to_json(`v.a`)")
    assert list(map(tuple, found.collect())) == [(2, "[]")]
