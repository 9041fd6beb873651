"""Spark's files read in Spark as they did before Dally had them."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from exchange import needs_command, out_and_back, run

pytestmark = needs_command

VALUES = [
    "true",
    "-1Y",
    "-1S",
    "-1",
    "-1L",
    "float('nan')",
    "-0.0D",
    "-1.5::DECIMAL(5, 2)",
    "-1.5::DECIMAL(18, 2)",
    "-1.5::DECIMAL(38, 9)",
    "'é'",
    "'a' COLLATE UTF8_LCASE",
    "X'00FF'",
    "DATE '1500-03-01'",
    "TIMESTAMP '2024-03-10 03:30:00.000001'",
    "TIMESTAMP '9999-12-31 00:00:00'",
    "TIMESTAMP '1500-03-01 12:00:00'",
    "TIMESTAMP_NTZ '2024-03-10 02:30:00'",
    "TIME '01:02:03.000004'",
    "INTERVAL '-1-2' YEAR TO MONTH",
    "INTERVAL '-1 02:03:04.000005' DAY TO SECOND",
    """parse_json('{"a": [1, "x"], "b": 2.5}')""",
    "st_geomfromwkb(X'0101000000000000000000F03F0000000000000040')",
    "st_geogfromwkb(X'0101000000000000000000F03F0000000000000040')",
    "NULL",
]


@pytest.fixture
def configure(spark):
    """Changes settings of the shared session for one test."""
    before = {}

    def change(settings):
        for key, value in settings.items():
            before.setdefault(key, spark.conf.get(key))
            spark.conf.set(key, value)

    yield change
    change(dict(before))


def write(spark, folder, columns):
    spark.range(1, numPartitions=1).selectExpr(*columns).write.parquet(str(folder))
    return folder


def in_spark(spark, path):
    """Each column's type and values."""
    frame = spark.read.parquet(str(path))
    types = {field.name: field.dataType for field in frame.schema}
    rows = frame._jdf.showString(9, 0, True).splitlines()
    return types, rows


def test_every_type(spark, configure, tmp_path):
    configure({"spark.sql.timeType.enabled": "true"})
    columns = []
    for number, value in enumerate(VALUES):
        columns.append(f"{value} AS alone_{number}")
        columns.append(f"array({value}, NULL) AS list_{number}")
        columns.append(f"map(1, named_struct('a', {value})) AS deep_{number}")
    source = write(spark, tmp_path / "spark", columns)
    assert in_spark(spark, out_and_back(source)) == in_spark(spark, source)


def test_a_projection_keeps_the_types_that_only_spark_knows(spark, tmp_path):
    columns = ["id", "named_struct('a', 1, 'term', INTERVAL '14' MONTH) AS s"]
    write(spark, tmp_path / "sales" / "day=7", columns)
    run("convert", tmp_path / "sales", tmp_path / "a.dally")
    run("scan", tmp_path / "a.dally", "--columns", "day,s.term", "--output", tmp_path / "a.parquet")
    found = spark.read.parquet(str(tmp_path / "a.parquet"))
    assert found.dtypes == [("day", "bigint"), ("s", "struct<term:interval month>")]


LEGACY = {
    "spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY",
    "spark.sql.parquet.int96RebaseModeInWrite": "LEGACY",
    "spark.sql.parquet.writeLegacyFormat": "true",
}


@pytest.mark.parametrize("stored_as", ["INT96", "TIMESTAMP_MICROS"])
def test_the_legacy_calendar(spark, configure, tmp_path, stored_as):
    configure(LEGACY | {"spark.sql.parquet.outputTimestampType": stored_as})
    old = write(spark, tmp_path / "old", ["array(TIMESTAMP '1850-01-01 00:00:00') AS at"])
    message = run("convert", old, tmp_path / "old.dally", status=1)
    flag = "legacyINT96" if stored_as == "INT96" else "legacyDateTime"
    assert 'column "at"' in message and f"org.apache.spark.{flag}" in message

    configure({"spark.sql.session.timeZone": "UTC"})
    days = ["0001-01-01", "0200-03-01", "1000-02-28", "1000-03-01", "1582-10-04", "1582-10-15"]
    columns = [
        f"array({', '.join(f'{kind} {day!r}' for day in days)}) AS {kind}s"
        for kind in ("date", "timestamp", "timestamp_ntz")
    ]
    source = write(spark, tmp_path / "utc", columns)
    back = out_and_back(source)
    assert in_spark(spark, back) == in_spark(spark, source)
    table = pq.read_table(back)
    assert table["timestamps"].type.value_type == pa.timestamp("us", "UTC")
    for column in table.columns:
        assert [value.isoformat()[:10] for value in column[0].as_py()] == days
