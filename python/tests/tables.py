"""The tables that tests share."""

import datetime as dt
import math
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

NAN, INF = math.nan, math.inf
PARIS = "Europe/Paris"


def features(rows):
    rng = random.Random(1)

    def entries(keys, value):
        return [[(key, value()) for key in keys if rng.random() < 0.5] for _ in range(rows)]

    def items():
        return [rng.getrandbits(60) for _ in range(rng.randrange(4))]

    return pa.table(
        {
            "id": range(rows),
            "score": pa.array([rng.random() for _ in range(rows)], pa.float32()),
            "user": [
                {"city": rng.choice(["Oslo", "Lima"]), "age": row % 90} for row in range(rows)
            ],
            "tags": pa.array(
                entries(["amenity", "name", "it's"], lambda: rng.choice(["cafe", "bank"])),
                pa.map_(pa.string(), pa.string()),
            ),
            "dense": pa.array(entries(range(20), rng.random), pa.map_(pa.int32(), pa.float32())),
            "sparse": pa.array(entries(range(5), items), pa.map_(pa.int32(), pa.list_(pa.int64()))),
        }
    )


def ids(data):
    return pa.table(data)["id"].to_pylist()


# Values on which engines have been known to disagree.
_MOMENTS = [dt.datetime(2024, 3, 31, hour, 30) for hour in (0, 1, 2)] + [dt.datetime(1969, 12, 31)]
_TEXTS = ["", "a", "A", "ab", "b", "a%b", "a_b", "a\\b", "it's", "é", "x" * 300, "a\nb"]
_FLOATS = [NAN, -NAN, -0.0, 0.0, 0.1, 1.5, -1.0, INF, -INF, 2.0**53]
_AWKWARD = {
    "i": (pa.int32(), [-(2**31), -1, 0, 1, 2, 100, 2**31 - 1]),
    "big": (pa.int64(), [0, 1, 2**53, 2**53 + 1, 2**63 - 1]),
    "u": (pa.uint64(), [0, 1, 2**63, 2**64 - 1]),
    "f": (pa.float32(), _FLOATS),
    "d": (pa.float64(), _FLOATS),
    "dec": (pa.decimal128(10, 2), [Decimal(text) for text in ["-1.00", "0.10", "1.00", "1.01"]]),
    "b": (pa.bool_(), [True, False]),
    "s": (pa.string(), _TEXTS),
    "view": (pa.string_view(), _TEXTS),
    "cat": (pa.dictionary(pa.int32(), pa.string()), ["b", "a", "c"]),
    "bin": (pa.binary(), [b"", b"a", b"\\x61", b"\xff"]),
    "day": (pa.date32(), [moment.date() for moment in _MOMENTS]),
    "ts": (pa.timestamp("us"), _MOMENTS),
    "secs": (pa.timestamp("s"), _MOMENTS),
    "zoned": (pa.timestamp("ms", PARIS), _MOMENTS),
    "nanos": (pa.timestamp("ns", "UTC"), [0, 1, 999, 1000, 1001]),
    "clock": (pa.time64("us"), [dt.time(0), dt.time(12, 30, 0, 1)]),
    "span": (pa.duration("us"), [-1, 0, 10**6]),
    "st": (pa.struct({"x": pa.int64()}), [{"x": 1}, {"x": 2}, {"x": None}]),
    "l": (pa.list_(pa.int64()), [[], [1], [None, 2], [2, 1]]),
    "m": (
        pa.map_(pa.string(), pa.float64()),
        [[], [("a", 1.0)], [("a", None)], [("b", NAN), ("a", -0.0)], [("b", 2.0), ("c", 1.0)]],
    ),
    "mi": (pa.map_(pa.int32(), pa.int64()), [[], [(1, 1)], [(2, 5), (1, 2)], [(-3, 7)]]),
}


def awkward(without=()):
    """Sorted runs, which statistics can prune, and then a mixture."""
    rng, columns = random.Random(2), {"id": range(240)}
    for name, (kind, values) in _AWKWARD.items():
        values = [*values, None]
        runs = [values[row * len(values) // 120] for row in range(120)]
        if name not in without:
            columns[name] = pa.array(runs + rng.choices(values, k=120), kind)
    return pa.table(columns)


def every_type():
    numbers = pa.array([1, None, 3, 3, 5])
    texts = pa.array(["a", None, "a long text that a view cannot hold", "", "é"])
    lists = [[1, None], None, [], [4], [5, 6]]
    tags = pa.array([0, 1, 0, 1, 1], pa.int8())
    plain = [pa.int8(), pa.uint64(), pa.float16(), pa.float64(), pa.bool_(), pa.decimal256(50, 3)]
    plain += [pa.timestamp("us", PARIS), pa.duration("ms"), pa.time64("us")]
    arrays = [numbers.cast(kind) for kind in plain]
    arrays += [texts.cast(kind) for kind in (pa.large_string(), pa.string_view(), pa.binary())]
    kinds = (pa.list_, pa.large_list, pa.list_view)
    arrays += [pa.array(lists, kind(pa.int32())) for kind in kinds]
    arrays += [
        pa.nulls(5),
        pa.array([[1, 2], None, [3, 4], [5, None], [7, 8]], pa.list_(pa.int8(), 2)),
        pa.array([bytes([n]) * 16 for n in range(5)], pa.uuid()),
        pa.array([(1, 2, 3), None, (0, 0, 0), (4, 5, 6), None], pa.month_day_nano_interval()),
        pa.array([{"a": {"b": 1}}, None, {"a": None}, {"a": {"b": 4}}, {"a": {"b": 5}}]),
        pa.array(
            [[("a", 1), ("a", 2)], None, [], [("b", None)], [("c", 5)]],
            pa.map_(pa.string(), pa.int8(), keys_sorted=True),
        ),
        pa.DictionaryArray.from_arrays([1, 0, None, 1, 0], ["low", "high"], ordered=True),
        pa.RunEndEncodedArray.from_arrays([2, 3, 5], ["x", None, "z"]),
        pa.LargeListViewArray.from_arrays([2, 0, 1, 0, 4], [3, 2, 0, 5, 1], texts),
        pa.ListArray.from_arrays([0, 1, 1, 3, 4, 5], texts.dictionary_encode()),
        pa.StructArray.from_arrays([pc.run_end_encode(numbers), arrays[14]], ["runs", "views"]),
        pa.UnionArray.from_sparse(tags, [numbers, texts]),
        pa.UnionArray.from_dense(tags, pa.array([0, 0, 1, 1, 2], pa.int32()), [numbers, texts]),
    ]
    fields = [pa.field(f"c{n}", one.type, metadata={"n": str(n)}) for n, one in enumerate(arrays)]
    return pa.table(arrays, schema=pa.schema(fields, {"owner": "tests"}))
