"""Keys as columns, aliases and casts, wherever a scan goes."""

import pickle

import duckdb
import polars as pl
import pyarrow as pa
import pytest
from tables import ids

import dally
from dally._duckdb import Source
from dally.training import Shard

TEXTS = pa.map_(pa.string(), pa.string())


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """Each of its four stripes has a key that the others lack."""
    rows = range(400)
    attrs = [
        {"http.status": ["200", "404", "n/a"][row % 3], f"only{row // 100}": "x", "it's": str(row)}
        for row in rows
    ]
    table = {
        "id": rows,
        "n": [-row for row in rows],
        "attrs": pa.array(attrs, TEXTS),
        "dense": pa.array([{row // 200 - 1: row} for row in rows], pa.map_(pa.int8(), pa.int64())),
        "s": pa.array(
            [{"x": row, "m": {f"k{row // 200}": "y"}} for row in rows],
            pa.struct({"x": pa.int64(), "m": TEXTS}),
        ),
        "v": dally.to_variant({"a": {"b": row if row % 2 else str(row)}, "l": [7]} for row in rows),
    }
    path = tmp_path_factory.mktemp("logs") / "logs.dally"
    dally.write(pa.table(table), path, stripe_rows=100, maps="flat", variant="v")
    return path


def test_each_key_is_a_column(logs):
    found = dally.scan(logs, keys_as="columns").to_table()
    keys = ["http.status", "it's", "only0", "only1", "only2", "only3"]
    names = ["id", "n", *(f"attrs.{key}" for key in keys), "dense.-1", "dense.0", "s", "v"]
    assert found.schema.names == names
    assert found["dense.0"].to_pylist() == [None] * 200 + list(range(200, 400))


CHOICES = [
    (None, "columns"),
    ("id, attrs[LIKE 'only%'], dense[*], s.m", "columns"),
    ("attrs[LIKE 'http%'] AS a, TRY_CAST(attrs[*] AS INT) AS b, attrs['none'], s.x", "columns"),
    ("id, attrs[LIKE 'none%']", "columns"),
    ("id, attrs[*], S.M[*], s.x", "struct"),
    ("id, attrs[LIKE 'only1'] AS one", "struct"),
    ("id, attrs[LIKE 'only%'], dense[*]", "map"),
    ("id AS n, n AS id, v['a','l'] AS w, v.a.b, v.l[0]::INT AS first, s.x AS x, s.m", "map"),
]


@pytest.mark.parametrize(("columns", "keys_as"), CHOICES)
def test_splits_and_engines_have_the_scans_columns(logs, columns, keys_as):
    scan = dally.scan(logs, columns, keys_as=keys_as)
    whole, splits = scan.to_table(), pickle.loads(pickle.dumps(scan.splits(1)))
    assert len(splits) == 4
    assert pa.concat_tables(split.to_table() for split in splits) == whole
    assert pa.Table.from_batches(Shard(scan, 50).batches()) == whole
    relation, frame = dally.scan_duckdb(scan), dally.scan_polars(scan)
    for name in whole.schema.names:
        found, expected = (one.select(f'"{name}"') for one in (relation, duckdb.from_arrow(whole)))
        assert found.fetchall() == expected.fetchall()
        assert frame.select(name).collect().rows() == pl.DataFrame(whole.select([name])).rows()


def test_a_pattern_that_finds_one_key_still_gives_a_struct(logs):
    scan = dally.scan(logs, "attrs[LIKE 'only1'] AS one", keys_as="struct")
    assert scan.schema.types == [pa.struct({"only1": pa.string()})]


def test_binary_keys_that_look_alike_are_told_apart(tmp_path):
    maps = pa.array([{b"\xff": 1, b"\\xFE": 2, b"a": 3}], pa.map_(pa.binary(), pa.int8()))
    dally.write(pa.table({"m": maps}), tmp_path / "a.dally")
    found = dally.scan(tmp_path / "a.dally", keys_as="columns").to_table()
    assert found.to_pylist() == [{"m.\\xFF": 1, "m.\\xFE": 2, "m.a": 3}]


def has_last_key(batch):
    return batch["attrs.only3"].is_valid()


def test_a_predicate_sees_all_keys_in_every_split(logs):
    scan = dally.scan(logs, "id", keys_as="columns", predicate=has_last_key)
    assert [split.count() for split in scan.splits(1)] == [0, 0, 0, 100]


def common_values(source):
    return duckdb.execute('SELECT "m.common" FROM source').fetchall()


def test_keys_are_listed_once_and_one_is_read(tmp_path):
    rows = [{"common": "a", "long": f"{row**9:x}", f"rare{row}": "b"} for row in range(2000)]
    dally.write(pa.table({"m": pa.array(rows, TEXTS)}), tmp_path / "a.dally")

    def bytes_for(query, **options):
        scan = dally.scan(tmp_path / "a.dally", keys_as="columns", **options)
        before = scan.io_stats().columns["m"].bytes_read
        assert query(scan) == [("a",)] * 2000
        return scan.io_stats().columns["m"].bytes_read - before

    for query in [
        lambda scan: dally.scan_duckdb(scan).select('"m.common"').fetchall(),
        lambda scan: common_values(dally.duckdb_source(scan)),
        lambda scan: dally.scan_polars(scan).select("m.common").collect().rows(),
    ]:
        assert bytes_for(query) <= bytes_for(query, columns="m['common']")


RENAMED = (
    "id AS n, n AS id, id AS row, attrs['http.status'], dense[*] AS d, s.x AS x, s AS t, "
    "TRY_CAST(attrs[LIKE 'http%'] AS INT) AS i, TRY_CAST(v.a.b AS BIGINT) AS b, "
    "n::VARCHAR AS attrs, v.a.b AS v"
)


@pytest.mark.parametrize(
    ("condition", "is_pushed"),
    [
        ("id < -390", True),
        ("n < 10", True),
        ("\"attrs.http.status\" = '404'", True),
        ('"d.0" > 390', True),
        ('"d.-1" IS NULL', True),
        ("x = 7", True),
        ("t.x = 7", True),
        ('"i.http.status" >= 400', True),
        ('"i.http.status" IS NULL', True),
        ("b < 10", True),
        ("attrs < '-2'", False),
        ("v IS NOT NULL", False),
    ],
)
def test_filters_on_new_columns_mean_those_columns(logs, condition, is_pushed, monkeypatch):
    scan, pushed, stream = dally.scan(logs, RENAMED, keys_as="columns"), [], Source.stream

    def watched(self, columns, filters):
        pushed.extend(filters)
        return stream(self, columns, filters)

    monkeypatch.setattr(Source, "stream", watched)
    whole = scan.to_table()
    duckdb.from_arrow(whole).query("whole", "CREATE OR REPLACE TEMP TABLE kept AS FROM whole")
    expected = duckdb.table("kept").filter(condition).select('"row"').fetchall()
    assert dally.scan_duckdb(scan).filter(condition).select('"row"').fetchall() == expected != []
    assert bool(pushed) == is_pushed
    if not condition.startswith(("t.", "v ")):
        found = dally.scan_polars(scan).filter(pl.sql_expr(condition)).select("row")
        assert found.collect().rows() == expected


def test_a_cast_is_not_tried_on_rows_that_the_scan_drops(logs):
    columns, numbers = "id, attrs['http.status']::INT AS status", "id % 3 != 2"
    relation = dally.scan_duckdb(logs, columns=columns, filter=numbers)
    assert ids(relation.filter("status = 404")) == list(range(1, 400, 3))


def test_keys_that_differ_in_case_keep_their_values_in_duckdb(tmp_path):
    rows = [{"A": "1", "a": "2", "a_1": "3"}, {"A": "2", "a": "3", "a_1": "1"}]
    dally.write(pa.table({"m": pa.array(rows, TEXTS)}), tmp_path / "a.dally")
    relation = dally.scan_duckdb(tmp_path / "a.dally", keys_as="columns")
    both = [tuple(row.values()) for row in rows]
    for place, name in enumerate(relation.columns):
        for row in both:
            assert relation.filter(f"\"{name}\" = '{row[place]}'").fetchall() == [row]


def test_a_filter_does_not_see_keys_left_out_of_a_maps_values(tmp_path):
    kind = pa.map_(pa.string(), TEXTS)
    table = pa.table({"m": pa.array([{"k": {"a": "1", "b": "2"}}], kind)})
    dally.write(table, tmp_path / "a.dally")
    frame = dally.scan_polars(tmp_path / "a.dally", columns="m['k']['a']")
    assert frame.filter(pl.col("m").map.get("k").map.get("b").is_null()).collect().height == 1


def test_all_partitions_have_the_same_columns(logs, tmp_path):
    dally.write(dally.scan(logs), tmp_path / "a.dally", partition_by="id", partitions=300)
    scan = dally.scan(tmp_path / "a.dally", keys_as="columns", partition=0)
    assert scan.schema == dally.scan(logs, keys_as="columns").schema


def test_the_keys_of_blocks_must_be_named(logs):
    found = dally.decode_blocks(dally.read_blocks(logs), "dense[0]", keys_as="columns").read_all()
    assert found == dally.scan(logs, "dense[0]", keys_as="columns").to_table()
    with pytest.raises(ValueError, match="name them in `columns`"):
        dally.decode_blocks(dally.read_blocks(logs), keys_as="columns")
