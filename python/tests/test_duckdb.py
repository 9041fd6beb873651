import itertools
import random
import sys

import duckdb
import pyarrow as pa
import pytest
from tables import awkward

import dally
from dally._duckdb import Source

LITERALS = {
    "i": ["0", "1"],
    "big": ["9007199254740992"],
    "u": ["9223372036854775808::UBIGINT"],
    "f": ["0.1::FLOAT", "0"],
    "d": ["0.1", "-0.0::DOUBLE"],
    "dec": ["1.01"],
    "s": ["'a'", "'it''s'"],
    "view": ["'ab'"],
    "cat": ["'b'"],
    "bin": ["'a'::BLOB", "'\\xFF'::BLOB"],
    "day": ["DATE '2024-03-31'"],
    "ts": ["TIMESTAMP '2024-03-31 01:30'"],
    "zoned": ["TIMESTAMPTZ '2024-03-31 03:30+02'", "'2024-03-30 21:30:00.0005'"],
    "clock": ["TIME '12:30'"],
    "st.x": ["1"],
}
PUSHED = [
    f"{column} {operator} {value}"
    for column, values in LITERALS.items()
    for value, operator in itertools.product(values, ["=", "<>", "<", "<=", ">", ">="])
]
PUSHED += ["i IN (1, 100, -1)", "d IN (0, 1.5, 7)", "s IN ('a', 'é')", "d IS NULL", "st IS NULL"]
PUSHED += ["i BETWEEN 0 AND 2", "i = 1 OR s = 'b'"]
# Whether Dally or DuckDB runs these is of no account.
OTHERS = [
    "b",
    "b = false",
    "i % 2 = 0",
    "i > 1.5",
    "i IN (1, NULL)",
    "i IS DISTINCT FROM 1",
    "big = 9007199254740992::DOUBLE",
    "f = 0.1::DOUBLE",
    "d = 'NaN'",
    "d < 'NaN'",
    "f >= 'Infinity'",
    "d IN ('NaN', -1, 4)",
    "dec > 1.005",
    "s LIKE 'a%'",
    "s COLLATE NOCASE = 'a'",
    "day < 'infinity'",
    "day < TIMESTAMP '2024-03-31 01:30'",
    "ts < TIMESTAMPTZ '2024-03-31 05:00+00'",
    "secs > '2024-03-31 01:30:00'",
    "secs >= TIMESTAMP '2024-03-31 01:30:00.5'",
    "nanos = TIMESTAMPTZ '1970-01-01 00:00+00'",
    "span > INTERVAL 0 SECONDS",
    "l IS NULL",
    "list_contains(l, 2)",
    "m['a'] >= 0",
    "m IS NULL",
]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("duckdb") / "a.dally"
    dally.write(awkward(), path, stripe_rows=40, maps="flat")
    return path


def connect(scan):
    """`ours` is the scan, and `theirs` is DuckDB's own table of its rows."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET TimeZone = 'America/New_York'")
    dally.scan_duckdb(scan, connection=connection).create_view("ours")
    connection.from_arrow(scan.to_table()).create("theirs")
    return connection


@pytest.fixture(scope="module")
def connection(file):
    return connect(dally.scan(file))


@pytest.fixture
def pushed(monkeypatch):
    filters, stream = [], Source.stream

    def spy(self, columns, given):
        filters.extend(given)
        return stream(self, columns, given)

    monkeypatch.setattr(Source, "stream", spy)
    return filters


def assert_same(connection, query):
    ours, theirs = (
        connection.sql(f"SELECT COLUMNS(*)::TEXT FROM ({query.replace('$t', name)})").fetchall()
        for name in ("ours", "theirs")
    )
    assert ours == theirs, query


def assert_same_rows(connection, condition):
    for one in (condition, f"NOT ({condition})"):
        assert_same(connection, f"SELECT id FROM $t WHERE {one} ORDER BY id")


@pytest.mark.parametrize("condition", PUSHED)
def test_a_pushed_filter_gives_duckdbs_answer(connection, pushed, condition):
    assert_same_rows(connection, condition)
    assert pushed


@pytest.mark.parametrize("condition", OTHERS)
def test_any_other_filter_gives_duckdbs_answer(connection, condition):
    assert_same_rows(connection, condition)


def test_mixtures_give_duckdbs_answer(connection):
    rng = random.Random(4)

    def draw(depth):
        if not depth:
            return rng.choice(rng.choice([PUSHED, OTHERS]))
        return f"({draw(depth - 1)}) {rng.choice(['AND', 'OR'])} NOT ({draw(depth - 1)})"

    for _ in range(40):
        assert_same_rows(connection, draw(rng.choice([1, 2])))


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM $t",
        "SELECT count(*) FROM $t",
        "SELECT count(*) FROM $t WHERE i > 0",
        "SELECT s, id, s AS again FROM $t LIMIT 45",
        "SELECT id FROM $t WHERE b ORDER BY d DESC, id LIMIT 3",
        "SELECT a.id, b.s FROM $t a JOIN $t b ON a.id = b.i WHERE b.d > 0 ORDER BY ALL",
    ],
)
def test_queries_give_duckdbs_answer(connection, query):
    assert_same(connection, query)


def test_a_default_collation_is_kept(file):
    connection = connect(dally.scan(file))
    connection.execute("SET default_collation = 'nocase'")
    for condition in ("s = 'a'", "s IN ('a', 'zz')", "s > 'A'"):
        assert_same_rows(connection, condition)


def test_chosen_keys_are_filtered_as_struct_fields(file, pushed):
    connection = connect(dally.scan(file, "id,m['a','z'],mi[-3]", keys_as="struct"))
    for condition in ("m.a >= 0", "m.z IS NULL", 'mi."-3" = 7'):
        pushed.clear()
        assert_same_rows(connection, condition)
        assert pushed


def test_filters_come_after_the_scans_limit(file):
    assert_same_rows(connect(dally.scan(file, limit=100)), "i > 0")


def test_names_are_only_names(tmp_path):
    names = ["id", "a,b", 'x"[1]', "id"]
    for count in (3, 4):
        dally.write(
            pa.table([[1, 2], [3, 4], [5, 6], [7, 8]][:count], names[:count]), tmp_path / "a"
        )
        relation = dally.scan_duckdb(tmp_path / "a").filter('"a,b" = 4 AND id = 2')
        assert relation.project('"x""[1]"').fetchall() == [(6,)]


def test_only_the_columns_and_rows_in_use_are_read(path):
    whole, scan = dally.scan(path), dally.scan(path)
    whole.to_table()
    found = dally.scan_duckdb(scan).filter("id < 50 AND id % 2 = 0").project("dense").fetchall()
    assert len(found) == 25
    read, all_of = scan.io_stats().columns, whole.io_stats().columns
    assert read["sparse"].bytes_read == 0
    assert 0 < read["dense"].bytes_read < all_of["dense"].bytes_read / 5


def test_without_duckdbs_protocol_the_rows_are_the_same(path, monkeypatch):
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="cannot push"):
        patch.delitem(sys.modules, "dally._duckdb")
        patch.setitem(sys.modules, "duckdb._sources.nodes", None)
        relation = dally.scan_duckdb(path)
    assert relation.filter("id < 2").project("id").fetchall() == [(0,), (1,)]


def test_damage_in_the_middle_is_an_exception(damaged):
    with pytest.raises(duckdb.Error, match="damaged file"):
        dally.scan_duckdb(damaged).fetchall()
