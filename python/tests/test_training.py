import itertools
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from tables import every_type, ids

import dally
from dally.training import Shard, dense, ragged


def test_dense_keys_are_one_array(path, table):
    keys = [7, 3, 99]
    column = dally.scan(path, f"dense{keys}", keys_as="struct").to_table()["dense"]
    expected = [[dict(row).get(key, -1) for key in keys] for row in table["dense"].to_pylist()]
    array = dense(column, fill=-1)
    assert (array.dtype, array.flags.c_contiguous) == (np.float32, True)
    assert array.tolist() == expected
    assert dense(column.chunk(1)[5:], -1, np.float64).tolist() == expected[105:200]
    assert dense(column[:0]).shape == (0, 3)


def test_dense_values_stay_exact():
    assert dense(pa.array([{"a": 2**60 + 1}, {"a": None}, None]), 7).tolist() == [
        [2**60 + 1],
        [7],
        [7],
    ]
    assert dense(pa.array([{"a": True}, {"a": None}])).tolist() == [[True], [False]]
    assert np.isnan(dense(pa.array([{"a": np.nan}, {"a": None}]), 1)).tolist() == [[True], [False]]
    assert np.isnan(dense(pa.array([{"a": 1}, None]), np.nan, "f4")).tolist() == [[False], [True]]


def test_encoded_values_are_decoded():
    numbers = pa.array([5, 5, None, 7])
    for values in (numbers.dictionary_encode(), pc.run_end_encode(numbers)):
        column = pa.StructArray.from_arrays([values], ["a"])
        assert dense(pa.chunked_array([column[1:], column[:1]])).tolist() == [[5], [0], [7], [5]]
        views = pa.ListViewArray.from_arrays([3, 0], [1, 3], values)
        found = ragged(pa.StructArray.from_arrays([views], ["a"]))["a"]
        assert (found.values.tolist(), found.offsets.tolist()) == ([7, 5, 5, 0], [0, 1, 4])


def test_list_keys_are_values_and_offsets(path, table):
    column = dally.scan(path, "sparse[4,0,99]", keys_as="struct").to_table()["sparse"][3:]
    found = ragged(column)
    assert list(found) == ["4", "0", "99"]
    for key, (values, offsets) in found.items():
        assert (values.dtype, offsets.dtype) == (np.int64, np.int64)
        lists = [values[start:end].tolist() for start, end in itertools.pairwise(offsets)]
        assert lists == [dict(row).get(int(key), []) for row in table["sparse"][3:].to_pylist()]
    values, offsets = ragged(pa.array([{"a": [1, None]}, None, {"a": [3]}]), fill=-1)["a"]
    assert (values.tolist(), offsets.tolist()) == ([1, -1, 3], [0, 2, 2, 3])


def test_other_columns_are_refused(table):
    with pytest.raises(TypeError, match="keys_as"):
        dense(table["dense"])
    with pytest.raises(TypeError, match="city holds string"):
        dense(table["user"])
    with pytest.raises(TypeError, match="not lists"):
        ragged(table["user"])
    with pytest.raises(ValueError, match="300"):
        dense(pa.array([{"a": 300}]), dtype=np.uint8)
    for fill in (np.nan, 0.5, 2**70):
        with pytest.raises(ValueError, match="fill"):
            dense(pa.array([{"a": 1}]), fill)


def loaded(shard, num_workers=1, **position):
    """The ids of each batch, taken from the workers in turn as a `DataLoader` does."""
    workers = [
        shard.batches(worker=n, num_workers=num_workers, **position) for n in range(num_workers)
    ]
    turns = itertools.chain.from_iterable(itertools.zip_longest(*workers))
    return [ids(batch) for batch in turns if batch is not None]


@pytest.mark.parametrize("filter", [None, "id < 130 OR score > 0.9", "id = 5", "id < 0"])
@pytest.mark.parametrize(("world_size", "num_workers"), [(1, 1), (3, 2), (13, 3)])
@pytest.mark.parametrize("seed", [None, 5])
@pytest.mark.parametrize("drop_last", [True, False])
def test_ranks_get_equal_counts_of_distinct_rows(
    path, filter, world_size, num_workers, seed, drop_last
):
    scan = dally.scan(path, "id", filter)
    options = {"world_size": world_size, "seed": seed, "shuffle_rows": 50, "drop_last": drop_last}
    shards = [Shard(scan, 7, rank=rank, **options) for rank in range(world_size)]
    ranks = [loaded(shard, num_workers) for shard in shards]
    assert {len(batches) for batches in ranks} == {len(shards[0])}
    batches = [batch for rank in ranks for batch in rank]
    rows, every = [row for batch in batches for row in batch], ids(scan)
    if drop_last:
        assert all(len(batch) == 7 for batch in batches)
        assert len(set(rows) & set(every)) == len(every) - len(every) % (7 * world_size)
    else:
        assert all(len(batch) <= 7 for batch in batches)
        assert sorted(rows) == every


def test_rows_are_whole_and_without_a_seed_in_order(path, table):
    scan = dally.scan(path)
    assert pa.Table.from_batches(Shard(scan, 64, drop_last=False).batches()) == table
    assert pa.Table.from_batches(Shard(scan, 50, seed=0).batches()).sort_by("id") == table


@pytest.mark.parametrize("name", every_type().column_names)
def test_every_type_can_be_shuffled(tmp_path, name):
    table = every_type().select([name]).append_column("id", pa.array(range(5)))
    dally.write(table, tmp_path / "a.dally", stripe_rows=2)
    (batch,) = Shard(dally.scan(tmp_path), 5, seed=1).batches()
    assert sorted(batch.to_pylist(), key=lambda row: row["id"]) == table.to_pylist()


def test_the_order_follows_the_seed_and_the_epoch(path):
    scan = dally.scan(path, "id")
    shard = Shard(scan, 50, seed=1, shuffle_rows=300)
    first = loaded(shard)
    assert loaded(pickle.loads(pickle.dumps(shard))) == first
    assert loaded(Shard(dally.scan(path, batch_rows=9), 50, seed=1, shuffle_rows=300)) == first
    assert loaded(shard, epoch=1) != first
    assert loaded(Shard(scan, 50, seed=2, shuffle_rows=300)) != first
    assert all(len({row // 100 for row in batch}) > 1 for batch in first[:18])


@pytest.mark.parametrize("num_workers", [1, 3])
def test_an_epoch_resumes_from_any_position(path, num_workers):
    scan = dally.scan(path, "id", "score > 0.3")
    shard = Shard(scan, 21, rank=1, world_size=2, seed=9, shuffle_rows=84)
    whole = loaded(shard, num_workers, epoch=4)
    assert len(whole) % 3
    for start in range(len(shard) + 1):
        assert loaded(shard, num_workers, epoch=4, start=start) == whole[start:]


@pytest.mark.parametrize("later", [True, False])
def test_a_predicate_that_changes_its_mind_is_an_error(path, later):
    answer = []
    scan = dally.scan(path, "id", predicate=lambda rows: answer or [True, False] * 50)
    shard = Shard(scan, 10)
    answer += [later] * 100
    with pytest.raises(ValueError, match="same rows"):
        loaded(shard)


def test_bad_positions_are_refused(path):
    scan = dally.scan(path, "id")
    with pytest.raises(ValueError, match="rank must be from 0 to 1"):
        Shard(scan, 10, rank=2, world_size=2)
    with pytest.raises(ValueError, match="batch_size"):
        Shard(scan, 0)
    for position in ({"start": 101}, {"epoch": -1}, {"worker": 1}):
        with pytest.raises(ValueError, match=next(iter(position))):
            Shard(scan, 10).batches(**position)


@pytest.mark.parametrize("seed", [None, 1])
def test_a_category_keeps_its_codes_in_every_batch(tmp_path, seed):
    words = pa.array([f"word {n}" for n in range(100, 0, -1)])
    codes = pa.array([n * 7 % 90 for n in range(300)], pa.int8())
    category = pa.DictionaryArray.from_arrays(codes, words, ordered=True)
    dally.write(pa.table({"code": codes, "c": category}), tmp_path / "a.dally", stripe_rows=40)
    batches = list(Shard(dally.scan(tmp_path), 30, seed=seed).batches())
    assert len(batches) == 10
    for batch in batches:
        assert (batch["c"].dictionary, batch["c"].indices) == (words, batch["code"])


def test_categories_that_outgrow_their_keys_are_shuffled(tmp_path):
    words, kind = [str(n) for n in range(300)], pa.dictionary(pa.int8(), pa.string())
    for start in (0, 100, 200):
        part = pa.table({"c": pa.array(words[start : start + 100], kind)})
        dally.write(part, tmp_path / f"{start}.dally")
    (batch,) = Shard(dally.scan(tmp_path), 300, seed=1).batches()
    assert sorted(batch["c"].to_pylist()) == sorted(words)
    assert dally.scan(tmp_path).take(range(300))["c"].to_pylist() == words
