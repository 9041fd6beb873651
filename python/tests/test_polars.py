import datetime as dt
import itertools
import operator
import random
from decimal import Decimal
from zoneinfo import ZoneInfo

import polars as pl
import pyarrow as pa
import pytest
from polars import col
from polars.testing import assert_frame_equal
from tables import INF, NAN, PARIS, awkward

import dally
from dally._pushdown import Pushdown

MOMENT = dt.datetime(2024, 3, 31, 1, 30)
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
COMPARISONS += [pl.Expr.eq_missing, pl.Expr.ne_missing]
LITERALS = [
    (col("i"), [0, 1]),
    (col("big"), [2**53]),
    (col("u"), [2**63]),
    (col("f"), [0.1, 0.0, NAN, INF]),
    (col("d"), [0.1, -0.0, NAN, -INF]),
    (col("dec"), [Decimal("1.005"), Decimal("1.0"), 1]),
    (col("b"), [True]),
    (col("s"), ["a", "it's"]),
    (col("view"), ["ab"]),
    (col("cat"), ["b"]),
    (col("bin"), [b"a", b"\\x61"]),
    (col("day"), [MOMENT.date()]),
    (col("ts"), [MOMENT]),
    (col("zoned"), [pl.lit(MOMENT.replace(tzinfo=ZoneInfo(PARIS))).dt.cast_time_unit("ms")]),
    (col("clock"), [dt.time(12, 30)]),
    (col("span"), [dt.timedelta(0)]),
    (col("st").struct.field("x"), [1]),
    (col("m").map.get("a"), [0.0]),
    (col("mi").map.get(1), [2]),
]
COMPARED = [
    compare(column, value)
    for column, values in LITERALS
    for value, compare in itertools.product(values, COMPARISONS)
]
PUSHED = [
    col("b"),
    col("d").is_nan(),
    col("f").is_not_nan(),
    col("st").is_null(),
    col("i") < col("i"),
    col("d") <= col("m").map.get("b"),
    col("m").map.get("a").is_not_null(),
    col("m").map.contains_key("a"),
    col("mi").map.contains_key(-3),
    col("l").list.contains(2),
    *(col("i").is_between(0, 2, closed) for closed in ("both", "left", "right", "none")),
    *(
        col("i").is_in([1, 2, *null], nulls_equal=equal)
        for null in ([], [None])
        for equal in (False, True)
    ),
    col("d").is_in([0.0, NAN, 1.5]),
    col("s").is_in(["a", "it's", "é"]),
    *(col("s").str.starts_with(text) for text in ("a", "a%", "a_", "a\\", "")),
    col("view").str.ends_with("b"),
    col("s").str.contains("%", literal=True),
    col("s").str.contains("b"),
    pl.any_horizontal(col("b"), col("i") > 1),
]
# Whether Dally or Polars runs these is of no account.
OTHERS = [
    col("i") % 2 == 0,
    (col("i") & 1) == 1,
    col("i") > 1.5,
    col("i") > 2**40,
    col("u") > -1,
    col("big") == 2.0**53,
    col("big") == col("d"),
    col("f") == col("d"),
    col("f") == pl.lit(0.1, pl.Float64),
    col("dec") > 0.1,
    col("day") < MOMENT,
    col("secs") >= MOMENT,
    col("nanos") > dt.datetime(1970, 1, 1, tzinfo=dt.UTC),
    col("zoned").dt.hour() == 1,
    col("i") == pl.lit(None, pl.Int32),
    col("i").eq_missing(None),
    col("i").is_in([]),
    col("i").is_in([None]),
    col("i").is_in(col("l")),
    col("cat").is_in(["a", "z"]),
    col("dec").is_in([Decimal("1.005"), Decimal("0.1")]),
    col("l").list.contains(None),
    col("l").list.len() > 1,
    col("s").str.contains("^a.b$"),
    col("m").map.get(col("s")) > 0,
    col("mi").map.get(2**40).is_null(),
    (col("i") > 0) ^ col("b"),
    (col("i") > 0).is_null(),
    col("i") > col("i").mean(),
    col("i").map_batches(lambda values: values > 1, pl.Boolean, is_elementwise=True) & col("b"),
]


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    path = tmp_path_factory.mktemp("polars") / "a.dally"
    dally.write(awkward(), path, stripe_rows=40, maps="flat")
    return dally.scan_polars(path), pl.DataFrame(awkward()).lazy()


@pytest.fixture
def translated(monkeypatch):
    """For each filter that was offered, whether Dally took it."""
    outcomes, condition = [], Pushdown.condition

    def spy(*given):
        taken = condition(*given)
        outcomes.append(taken is not None)
        return taken

    monkeypatch.setattr(Pushdown, "condition", spy)
    return outcomes


def assert_same(frames, query):
    ours, theirs = (query(frame).collect() for frame in frames)
    assert_frame_equal(ours, theirs, check_exact=True)


def assert_same_rows(frames, condition):
    for one in (condition, ~condition):
        assert_same(frames, lambda frame, one=one: frame.filter(one).select("id"))


@pytest.mark.parametrize("condition", COMPARED + PUSHED, ids=str)
def test_a_pushed_filter_gives_polars_answer(frames, translated, condition):
    assert_same_rows(frames, condition)
    assert translated and all(translated)


@pytest.mark.parametrize("condition", OTHERS, ids=str)
def test_any_other_filter_gives_polars_answer(frames, condition):
    assert_same_rows(frames, condition)


def test_mixtures_give_polars_answer(frames):
    rng = random.Random(3)

    def draw(depth):
        if not depth:
            return rng.choice(rng.choice([COMPARED, PUSHED, OTHERS]))
        return rng.choice([operator.and_, operator.or_])(draw(depth - 1), ~draw(depth - 1))

    for _ in range(40):
        assert_same_rows(frames, draw(rng.choice([1, 2])))


def test_a_filter_too_deep_for_dally_is_still_applied(frames):
    condition = col("b")
    for level in range(40):
        condition = (condition | (col("id") == level)) & (col("id") != 100 + level)
    assert_same_rows(frames, condition)


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize(
    "query",
    [
        lambda frame: frame,
        lambda frame: frame.select(pl.len()),
        lambda frame: frame.select("s", "id").head(45),
        lambda frame: frame.head(45).filter(col("i") > -1),
        lambda frame: frame.filter(col("i") > 0).head(5),
        lambda frame: frame.filter(col("id") < 0),
        lambda frame: frame.tail(3).with_row_index(),
        lambda frame: frame.filter(col("b")).sort("id", descending=True).head(3),
        lambda frame: frame.select("id", "s").join(frame.filter(col("b")), on="id").sort("id"),
    ],
)
def test_queries_give_polars_answer(frames, query, engine):
    assert_frame_equal(query(frames[0]).collect(engine=engine), query(frames[1]).collect())


def test_only_the_columns_and_rows_in_use_are_read(path):
    whole, scan = dally.scan(path), dally.scan(path)
    whole.to_table()
    condition = (col("id") < 50) & (col("id") % 2 == 0) & col("tags").map.contains_key("name")
    assert 0 < len(dally.scan_polars(scan).filter(condition).select("dense").collect()) < 25
    read, all_of = scan.io_stats().columns, whole.io_stats().columns
    assert read["sparse"].bytes_read == 0
    assert 0 < read["dense"].bytes_read < all_of["dense"].bytes_read / 5


@pytest.mark.parametrize(
    ("options", "conditions"),
    [
        ({"columns": "id,m['a']"}, [col("m").map.get("b") > 0, col("m").map.contains_key("b")]),
        ({"columns": "m['a'],id"}, [col("m").map.get("a") > 0, col("m").is_null()]),
        ({"columns": "id,mi[1,-3]", "keys_as": "struct"}, [col("mi").struct.field("-3") == 7]),
        ({"limit": 100}, [col("i") > 0]),
        ({"filter": "b", "rows": range(30, 200)}, [col("i") > 0]),
    ],
)
def test_filters_see_what_the_scan_gives(tmp_path, options, conditions):
    dally.write(awkward(), tmp_path / "a.dally", stripe_rows=40)
    in_memory = pl.DataFrame(dally.scan(tmp_path, **options).to_table()).lazy()
    frames = dally.scan_polars(tmp_path, **options), in_memory
    for condition in conditions:
        assert_same_rows(frames, condition)
    assert_same(frames, lambda frame: frame.head(150))


def test_polars_own_types_keep_their_meaning(tmp_path):
    sizes = pl.Series(
        ["small", "large", None, "medium"], dtype=pl.Enum(["small", "medium", "large"])
    )
    frame = pl.DataFrame({"id": range(4), "size": sizes, "a,b": [1, 2, 3, 4]})
    dally.write(frame, tmp_path / "a.dally")
    frames = dally.scan_polars(tmp_path), frame.lazy()
    assert_same(frames, lambda frame: frame.select("a,b", "size"))
    for condition in (col("size") > "medium", col("size") == "large", col("size").is_in(["small"])):
        assert_same_rows(frames, condition)


def test_a_repeated_key_gives_polars_answer(tmp_path):
    maps = pa.array([[("a", 1), ("a", 2)], [("a", 2)]], pa.map_(pa.string(), pa.int64()))
    table = pa.table({"id": [0, 1], "m": maps})
    dally.write(table, tmp_path / "a.dally")
    frames = dally.scan_polars(tmp_path), pl.DataFrame(table).lazy()
    assert_same_rows(frames, col("m").map.get("a") == 2)


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_damage_in_the_middle_is_an_exception(damaged, engine):
    with pytest.raises(Exception, match="damaged file"):
        dally.scan_polars(damaged).collect(engine=engine)
