"""Text as plain strings, views or dictionaries, and maps whose keys may come in any order."""

import pickle
import random
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from polars.testing import assert_frame_equal

import dally
from dally.spark._options import WriteOptions
from dally.training import Shard

TEXTS = {
    "plain": pa.string(),
    "view": pa.string_view(),
    "dictionary": pa.dictionary(pa.int32(), pa.string()),
}
PAGES = [f"https://example.com/pages/{number}" for number in range(20)]
KEYS = ["a", "b", "c", "a key that a view cannot hold"]
# Batches are longer than DuckDB's vectors of 2,048 rows.
ROWS, STRIPE_ROWS = 5000, 4500


def schema_with(text):
    return pa.schema(
        {
            "id": pa.int64(),
            "page": text,
            "user": pa.struct({"name": text}),
            "path": pa.list_(text),
            "pair": pa.list_(text, 2),
            "tags": pa.map_(text, text),
            "lists": pa.map_(pa.int8(), pa.large_list(text)),
            "bytes": pa.binary(),
            "json": pa.json_(),
        }
    )


@pytest.fixture(scope="module")
def rows():
    rng = random.Random(3)

    def maybe(value):
        return value if rng.random() < 0.9 else None

    def text():
        return maybe(rng.choice([*PAGES, "", "é"]))

    def tags(number):
        rare = [(f"rare key number {number}", text())] if number % 500 == 0 else []
        return [(key, text()) for key in rng.sample(KEYS, rng.randrange(5))] + rare

    return [
        {
            "id": number,
            "page": text(),
            "user": maybe({"name": maybe(f"the user with the number {number}")}),
            "path": maybe([text() for _ in range(rng.randrange(3))]),
            "pair": maybe([text(), text()]),
            "tags": maybe(tags(number)),
            "lists": maybe([(1, [text()])]),
            "bytes": b"\xff",
            "json": "[]",
        }
        for number in range(ROWS)
    ]


@pytest.fixture(scope="module")
def spans(rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("spans") / "spans.dally"
    table = pa.Table.from_pylist(rows, schema_with(pa.string()))
    dally.write(table, path, stripe_rows=STRIPE_ROWS)
    return path


@pytest.mark.parametrize("form", TEXTS)
def test_every_way_of_reading_gives_the_form(spans, rows, form):
    scan = dally.scan(spans, strings=form)
    pieces = [pickle.loads(pickle.dumps(piece)) for piece in scan.splits(1)]
    for table in (
        scan.to_table(),
        pa.table(scan),
        pa.concat_tables(piece.to_table() for piece in pieces),
        pa.Table.from_batches(batch.to_batch() for batch in scan.lazy_batches()),
        dally.decode_blocks(dally.read_blocks(spans), strings=form).read_all(),
    ):
        table.validate(full=True)
        assert table.schema == scan.schema == schema_with(TEXTS[form])
        assert table.to_pylist() == rows
    taken = scan.take([4999, 0, 7])
    assert (taken.schema, taken.to_pylist()) == (scan.schema, [rows[4999], rows[0], rows[7]])


@pytest.mark.parametrize("form", TEXTS)
def test_chosen_keys_added_columns_and_predicates_have_the_form(spans, rows, form):
    text, seen = TEXTS[form], set()

    def has_page(batch):
        seen.update([batch["page"].type, batch.column_key("tags", "b").type])
        return batch["page"].is_valid()

    options = {"keys_as": "struct", "file_names": "file", "predicate": has_page}
    table = dally.scan(spans, "tags['a']", "id < 99", strings=form, **options).to_table()
    assert table.schema.types == [pa.struct({"a": text}), text]
    assert seen == {text}
    kept = [row["tags"] for row in rows[:99] if row["page"] is not None]
    expected = [None if tags is None else {"a": dict(tags).get("a")} for tags in kept]
    assert table["tags"].to_pylist() == expected


@pytest.mark.parametrize("form", TEXTS)
def test_each_form_can_be_written_again_and_shuffled(spans, rows, form, tmp_path):
    scan = dally.scan(spans, strings=form)
    dally.write(scan, tmp_path / "copy.dally")
    assert dally.scan(tmp_path / "copy.dally").schema == scan.schema
    assert dally.scan(tmp_path / "copy.dally").to_table().to_pylist() == rows
    shuffled = pa.Table.from_batches(Shard(scan, 1000, seed=1).batches(), scan.schema)
    assert sorted(shuffled.to_pylist(), key=lambda row: row["id"]) == rows


@pytest.mark.parametrize("form", TEXTS)
def test_a_frame_of_pandas_keeps_its_text(form, tmp_path):
    frame = pd.DataFrame({"page": [*PAGES, None]}, index=[*PAGES, "last"])
    frame["arrow"] = frame["page"].astype(pd.ArrowDtype(pa.string()))
    dally.write(frame, tmp_path / "frame.dally")
    back = dally.scan(tmp_path / "frame.dally", strings=form).to_table().to_pandas()
    assert list(back.index) == list(frame.index)
    for name in frame:
        assert list(back[name].dropna()) == PAGES


def test_by_default_text_is_as_it_was_written(tmp_path):
    kinds = [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), "string")]
    table = pa.table({str(kind): pa.array(PAGES, kind) for kind in kinds})
    dally.write(table, tmp_path / "kinds.dally")
    assert dally.scan(tmp_path / "kinds.dally").to_table() == table
    plain = dally.scan(tmp_path / "kinds.dally", strings="plain")
    assert plain.schema.types == [pa.string(), pa.large_string(), pa.string(), kinds[3]]


def test_bad_values_are_named(spans, tmp_path):
    for read in (
        lambda form: dally.scan(spans, strings=form),
        lambda form: dally.scan_polars(spans, strings=form),
        lambda form: dally.decode_blocks(dally.read_blocks(spans), strings=form),
    ):
        with pytest.raises(ValueError, match=r'strings must be one of .*"view".*, not "views"'):
            read("views")
        with pytest.raises(TypeError, match="strings"):
            read(True)
    with pytest.raises(TypeError, match="any_key_order"):
        dally.write(dally.scan(spans), tmp_path / "out.dally", any_key_order="yes")
    with pytest.raises(ValueError, match="any_key_order applies only with rewrite=True"):
        dally.merge(spans, tmp_path / "out.dally", any_key_order=True)
    with pytest.raises(ValueError, match="any_key_order cannot be 'yes'"):
        WriteOptions({"path": str(tmp_path), "anykeyorder": "yes"})


def test_polars_gets_views_and_shows_the_same_frame(spans):
    frame = dally.scan_polars(spans).collect()
    assert_frame_equal(frame, pl.DataFrame(dally.scan(spans).to_table()))
    pages = frame[:STRIPE_ROWS].to_arrow(compat_level=pl.CompatLevel.newest())["page"].chunk(0)
    assert sum(buffer.size for buffer in pages.buffers()[2:]) < len(pages)


@pytest.mark.parametrize("form", [None, *TEXTS])
def test_polars_filters_each_form(spans, rows, form):
    frame = dally.scan_polars(spans, strings=form)
    assert frame.collect_schema()["page"] == (pl.Categorical if form == "dictionary" else pl.String)
    found = frame.filter(pl.col("page") == PAGES[3], pl.col("id") % 2 == 0).collect()
    assert found["path"].to_list() == [row["path"] for row in rows[::2] if row["page"] == PAGES[3]]


@pytest.mark.parametrize("form", [None, "view", "dictionary"])
@pytest.mark.parametrize("condition", ["true", f"page = '{PAGES[3]}'", "id % 100 = 1"])
def test_duckdb_shows_the_same_relation_in_each_form(spans, form, condition):
    plain, found = (dally.scan_duckdb(spans, strings=one) for one in ("plain", form))
    assert found.types == plain.types
    assert pa.table(found.filter(condition)) == pa.table(plain.filter(condition))


def test_duckdb_looks_into_maps_of_views(spans, rows):
    found = dally.scan_duckdb(spans).project(f"tags['{KEYS[3]}']").fetchall()
    assert found == [(dict(row["tags"] or []).get(KEYS[3]),) for row in rows]


@pytest.mark.parametrize("kind", [pa.list_, pa.list_view, pa.large_list_view])
def test_views_pass_through_the_conversions_for_the_engines(kind, tmp_path):
    item = pa.struct({"text": pa.string(), "exact": pa.decimal256(9, 0)})
    one, bare = {"text": PAGES[0], "exact": Decimal(1)}, {"text": None, "exact": None}
    columns = {
        "lists": pa.array([[one], None, [None, bare, one]], kind(item)),
        "pairs": pa.array([[one, bare], None, [one, one]], pa.list_(item, 2)),
        "maps": pa.array([[(PAGES[1], one)], None, [("a", None)]], pa.map_(pa.string(), item)),
        "nulls": pa.nulls(3, item),
        "runs": pc.run_end_encode(pa.array(PAGES[:3])),
    }
    dally.write(pa.table(columns), path := tmp_path / "converted.dally")
    plain = dally.scan(path, strings="plain")
    assert_frame_equal(dally.scan_polars(path).collect(), dally.scan_polars(plain).collect())
    assert dally.scan_duckdb(path).fetchall() == dally.scan_duckdb(plain).fetchall()


def test_under_an_engine_a_predicate_sees_the_written_types(spans, rows):
    def is_chosen(batch):
        assert batch["page"].type == pa.string()
        return pc.match_substring(batch["page"], "pages/3")

    expected = sum(row["page"] == PAGES[3] for row in rows)
    scan = dally.scan(spans, "page", predicate=is_chosen, predicate_columns="page")
    assert dally.scan_polars(scan).collect().height == expected
    assert len(dally.scan_duckdb(scan, connection=duckdb.connect()).fetchall()) == expected


def test_every_writer_can_give_up_the_order_of_keys(spans, rows, tmp_path):
    scan, out = dally.scan(spans), tmp_path / "out.dally"

    def in_batches(**options):
        with dally.Writer(out, scan.schema, **options) as writer:
            writer.write(scan)

    def as_spark(any_key_order):
        options = WriteOptions({"path": str(tmp_path), "anykeyorder": str(any_key_order)})
        in_batches(**options.for_writer)

    def entries(maps):
        return [None if one is None else dict(one) for one in maps]

    written = [row["tags"] for row in rows]
    for write in (
        lambda **options: dally.write(scan, out, **options),
        lambda **options: dally.write(scan, out, partition_by="id", partitions=1, **options),
        lambda **options: dally.merge(spans, out, rewrite=True, **options),
        in_batches,
        as_spark,
    ):
        write(any_key_order=False)
        size = out.stat().st_size
        assert dally.scan(out).to_table()["tags"].to_pylist() == written
        write(any_key_order=True)
        assert out.stat().st_size < size
        assert entries(dally.scan(out).to_table()["tags"].to_pylist()) == entries(written)
