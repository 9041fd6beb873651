"""Casts, arithmetic and functions mean what they do in DuckDB."""

import itertools

import duckdb
import pyarrow as pa
import pytest
from tables import ids

import dally

TEXTS = [None, "", "7", " 7 ", "+7", "-7", "007", "1.5", "2.5", "-0.5", "1e2", "1_000", "1f", "."]
TEXTS += ["0x1F", "300", "99999999999", "nan", "-inf", "true", "T", "no", "2024-02-29"]
TEXTS += ["2023-02-29", "2024-02-29 12:30:00", "ÀB", "ab%", "İx", "a\nb", "hello world 1234"]
COLUMNS = {
    "s": pa.array(TEXTS),
    "i": pa.array([None, 0, 1, -1, 7, -7, 128, 40_000, -300], pa.int32()),
    "u": pa.array([None, 0, 1, 5, 7, 300, 2**53 + 1], pa.uint64()),
    "f": pa.array([None, 0.0, 0.1, 1.5, 2.5, -2.5, 1e10, float("inf")], pa.float32()),
    "d": pa.array([None, 0.0, 0.5, 1.5, 2.5, -2.5, 0.1, 1e10, 1e20, float("nan"), float("-inf")]),
}
TYPES = ["BOOLEAN", "TINYINT", "UTINYINT", "INT", "BIGINT", "DOUBLE", "DECIMAL(9,1)", "VARCHAR"]
TYPES += ["UBIGINT", "FLOAT"]
CASTS = [*itertools.product(COLUMNS, TYPES), ("s", "DATE"), ("s", "TIMESTAMP")]
FILTERS = [
    *(f"i {sign} 2 > 0" for sign in "+-*/%"),
    *(f"d {sign} i < 1" for sign in "+-*/%"),
    "u - 5 < 0",
    "u % 10 - 5 < 1",
    "u + i > 7",
    "TRY_CAST(s AS UUID) IS NULL",
    "TRY_CAST(d AS HUGEINT) = 2",
    "i / 2 = 3.5",
    "i % 4 = -3",
    "-i = 7",
    "i * 0.5 = 3.5",
    "i + 1 IS NULL",
    "TRY_CAST(s AS INT) + i > 7",
    "CAST(i AS VARCHAR) = s",
    "lower(s) = 'àb'",
    "lower(s) = 'ix'",
    "lower(s) != s",
    "starts_with(s, '')",
    "NOT starts_with(s, 'ab%')",
    "starts_with(lower(s), 't')",
    "regexp_matches(s, '^[0-9]+$')",
    "regexp_matches(s, 'a.b')",
    "regexp_matches(s, '(?i)^àb|\\d\\.\\d')",
    "regexp_matches(s, '^\\w+$')",
]


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    rows = range(len(TEXTS) * 11)
    columns = {name: own.take([row % len(own) for row in rows]) for name, own in COLUMNS.items()}
    table, path = pa.table({"id": rows, **columns}), tmp_path_factory.mktemp("values") / "a.dally"
    dally.write(table, path, stripe_rows=100)
    connection = duckdb.connect()
    connection.from_arrow(table).create("t")
    return path, connection


@pytest.mark.parametrize(("column", "to"), CASTS)
def test_a_cast_gives_duckdbs_values(both, column, to):
    path, connection = both
    columns = f"{column}, TRY_CAST({column} AS {to}) AS x"
    # Arrow has no infinite dates.
    rows = "s != '-inf'" if to in ("DATE", "TIMESTAMP") else "true"
    expected = connection.sql(f"SELECT {columns} FROM t WHERE {rows}").to_arrow_table()
    found = dally.scan(path, columns, rows).to_table()
    assert found.schema.types == expected.schema.types
    # As text, in which NaN equals itself.
    assert set(map(repr, found.to_pylist())) == set(map(repr, expected.to_pylist()))


@pytest.mark.parametrize("filter", FILTERS)
def test_a_filter_keeps_duckdbs_rows(both, filter):
    path, connection = both
    expected = ids(connection.sql(f"SELECT id FROM t WHERE {filter} ORDER BY id"))
    assert ids(dally.scan(path, "id", filter)) == expected
