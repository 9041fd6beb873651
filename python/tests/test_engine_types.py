"""Polars's and DuckDB's types come back as they were, or are refused by name."""

import datetime as dt
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal
from tables import every_type

import dally

SQL_NESTINGS = ["$", "[$, NULL]", "{'x': $}", "MAP {1: [$]}", "array_value($)"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.dally"


@pytest.fixture(scope="module")
def connection():
    return duckdb.connect(config={"autoinstall_known_extensions": False})


def relation(connection, value, nesting):
    return connection.sql(f"SELECT {nesting.replace('$', value)} AS c UNION ALL SELECT NULL")


def shown(relation, columns="typeof(c), c::TEXT"):
    return relation.project(columns).fetchall()


@pytest.mark.parametrize("nesting", SQL_NESTINGS)
@pytest.mark.parametrize(
    "value",
    [
        "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::UUID",
        "'[1, 2]'::JSON",
        "'101'::BIT",
        "INTERVAL '14 months 3 days -1 microsecond'",
        "TIMESTAMPTZ '2024-03-31 02:30:00+02'",
        "'infinity'::DATE",
    ],
)
def test_duckdbs_types_come_back(connection, out, value, nesting):
    given = relation(connection, value, nesting)
    dally.write([given, given], out)
    assert shown(dally.scan_duckdb(out, connection=connection)) == shown(given) * 2


@pytest.mark.parametrize("nesting", SQL_NESTINGS)
@pytest.mark.parametrize("value", ["'a'::ENUM('z', 'a')", f"{10**38 - 1}::HUGEINT"])
def test_enums_and_huge_integers_keep_their_values(connection, out, value, nesting):
    given = relation(connection, value, nesting)
    dally.write(given, out)
    found = dally.scan_duckdb(out, connection=connection)
    assert shown(found, "c::TEXT") == shown(given, "c::TEXT")


LOSSY = ["'12:00:00+02'::TIMETZ", f"{10**38}::HUGEINT", f"{2**128 - 1}::UHUGEINT"]


@pytest.mark.parametrize("nesting", [*SQL_NESTINGS, "union_value(x := $)"])
@pytest.mark.parametrize("value", [*LOSSY, "INTERVAL '3000000 hours'"])
def test_what_duckdb_exports_wrongly_is_refused(connection, out, value, nesting):
    with pytest.raises(ValueError, match="column 'c'"):
        dally.write(relation(connection, value, nesting), out)


@pytest.mark.parametrize("value", LOSSY)
def test_a_lossless_connection_keeps_them(out, value):
    connection = duckdb.connect(config={"arrow_lossless_conversion": True})
    given = relation(connection, value, "[$]")
    dally.write(given, out)
    assert shown(dally.scan_duckdb(out, connection=connection)) == shown(given)


def test_a_schema_can_keep_a_uuid_as_text(connection, out):
    given = connection.sql("SELECT 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::UUID AS c")
    dally.write(given, out, schema=pa.table(given).schema)
    assert dally.scan(out).to_table() == pa.table(given)


POLARS_NESTINGS = {
    "top": pl.col("c"),
    "array": pl.col("c").implode().list.to_array(2),
    "lists and a struct": pl.struct(pl.col("c").implode()).implode(),
}


@pytest.mark.parametrize("nesting", POLARS_NESTINGS)
@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        ("a", pl.Enum(["z", "a", "m"])),
        ("a", pl.Categorical),
        (1, pl.Datetime("ns", "Asia/Tokyo")),
        (1, pl.Duration("ms")),
        (dt.time(1), pl.Time),
        (Decimal("1.50"), pl.Decimal(9, 2)),
        ({"a": 1}, pl.Map(pl.String, pl.Int8)),
    ],
)
def test_polars_types_come_back(out, value, dtype, nesting):
    frame = pl.Series("c", [value, None], dtype).to_frame().select(POLARS_NESTINGS[nesting])
    for given in (frame, frame.lazy()):
        dally.write(given, out)
        assert_frame_equal(dally.scan_polars(out).collect(), frame)


def test_what_polars_cannot_export_is_refused(out):
    for column in (
        pl.Series([object()], dtype=pl.Object),
        pl.Series([[1]], dtype=pl.List(pl.Int128)),
    ):
        with pytest.raises(TypeError, match="column 'c'"):
            dally.write(pl.DataFrame({"c": column}), out)


def other_types():
    table = every_type()
    words = pa.array(["a", "b", "a", None, "c"]).dictionary_encode()
    table = table.append_column("pairs", pa.FixedSizeListArray.from_arrays(words, 1))
    return table.append_column("exact", table["c0"].cast(pa.decimal256(20, 2)))


READERS = {
    "Polars": lambda path: dally.scan_polars(path).collect().to_series().to_list(),
    "DuckDB": lambda path: pa.table(dally.scan_duckdb(path))[0].to_pylist(),
}


@pytest.mark.parametrize(
    ("engine", "kept", "refused"),
    [
        ("Polars", ["view", "run_end", "fixed_size_list"], ["union", "interval", "(50, 3)"]),
        ("DuckDB", ["halffloat", "run_end", "fixed_size_list"], ["dense_union", "(50, 3)"]),
    ],
)
def test_a_type_that_an_engine_lacks_is_converted_or_refused(out, engine, kept, refused):
    table = other_types()
    for field in table.schema:
        dally.write(table.select([field.name]), out)
        if any(word in str(field.type) for word in refused):
            with pytest.raises(TypeError, match=f"{engine} cannot read '{field.name}'"):
                READERS[engine](out)
        elif any(word in str(field.type) for word in [*kept, "(20, 2)"]):
            assert READERS[engine](out) == table[field.name].to_pylist(), field


def test_a_filter_on_a_converted_column_keeps_its_meaning(out):
    dally.write(other_types().select(["c2", "c22", "exact"]), out)
    found = dally.scan_polars(out).filter(pl.col("c22") == "z", pl.col("exact") > 3)
    assert found.collect()["c2"].to_list() == [5]
    assert dally.scan_duckdb(out).filter("c2 > 3.0001 AND c22 = 'z'").fetchall() == [(5, "z", 5)]


def test_counting_reads_at_most_one_column(path):
    for count in (
        lambda scan: dally.scan_polars(scan).select(pl.len()).collect().item(),
        lambda scan: dally.scan_duckdb(scan).count("*").fetchall()[0][0],
    ):
        scan = dally.scan(path)
        assert count(scan) == 1000
        assert sum(one.bytes_read > 0 for one in scan.io_stats().columns.values()) <= 1
    scan = dally.scan(path, [])
    assert dally.scan_polars(scan).select(pl.len()).collect().item() == 1000
    assert [len(batch) for batch in scan.batches()] == [100] * 10
    assert not any(one.bytes_read for one in scan.io_stats().columns.values())
