import json
import multiprocessing
import os
import pickle
import shutil
import signal
import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from tables import ids

import dally
from dally.training import Loader, TensorOptions


def order(loader):
    return [ids(batch) for batch in loader.batches()]


def days(first, end):
    return pa.table({"id": range(100 * first, 100 * end)})


def tensors(tmp_path, columns, options=None, names=None):
    """The only batch of a table, in its order."""
    table = pa.table(columns)
    dally.write(table, tmp_path / "a.dally", stripe_rows=2)
    (batch,) = Loader(dally.scan(tmp_path / "a.dally", names), len(table)).tensors(options)
    return batch


def test_a_state_is_json_and_resumes_on_other_ranks_and_workers(path):
    scan = dally.scan(path, "id", "id % 7 > 0")
    alone = Loader(scan, 60, seed=1, sample={"id < 500": 0.5})
    alone.set_epoch(2)
    state = json.loads(json.dumps(alone.state_dict(batches_used=3)))
    ranks = [
        Loader(scan, 20, seed=1, sample={"id < 500": 0.5}, rank=at, world_size=3) for at in range(3)
    ]
    for rank in ranks:
        rank.load_state_dict(state)
        rank.set_epoch(2)
        assert (rank.epoch, len(rank)) == (2, len(alone) - 3)
    workers = [
        [pickle.loads(pickle.dumps(rank)).batches(worker=at, num_workers=2) for at in (0, 1)]
        for rank in ranks
    ]
    for step, expected in enumerate(order(alone)[3:]):
        assert [row for own in workers for row in ids(next(own[step % 2]))] == expected


def test_files_that_land_later_change_nothing(folder):
    for day in (1, 2):
        dally.write(days(day, day + 1), f"{folder}/{day}.dally")
    before = Loader(dally.scan(folder, "id"), 10, seed=1)
    dally.write(days(0, 1), f"{folder}/0.dally")
    after = Loader(dally.scan(folder, "id"), 10, seed=1)
    assert len(after) == 30
    after.load_state_dict(before.state_dict(5))
    assert order(after) == order(before)[5:]
    assert order(pickle.loads(pickle.dumps(after))) == order(after)


def serve_epochs(loader, pipe):
    while pipe.recv():
        pipe.send(order(loader))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_worker_that_persists_follows_the_epochs(path, method, monkeypatch):
    monkeypatch.syspath_prepend(os.path.dirname(__file__))
    loader = Loader(dally.scan(path, "id"), 100, seed=1)
    loader.load_state_dict(loader.state_dict(7))
    own, other = multiprocessing.Pipe()
    worker = multiprocessing.get_context(method).Process(
        target=serve_epochs, args=(loader, other), daemon=True
    )
    worker.start()
    other.close()
    for epoch, batches in [(0, 3), (1, 10), (0, 10)]:
        loader.set_epoch(epoch)
        own.send(True)
        assert (own.recv(), len(loader)) == (order(loader), batches)
    own.send(False)
    worker.join()


def test_a_file_that_lands_cannot_change_the_columns(tmp_path):
    def land(key):
        column = pa.array([{key: 1.0}], pa.map_(pa.int32(), pa.float32()))
        dally.write(pa.table({"m": column}), tmp_path / f"{key}.dally")

    def loader(columns):
        return Loader(dally.scan(tmp_path, columns, keys_as="struct"), 1)

    land(1)
    state = loader("m[*]").state_dict(0)
    land(0)
    with pytest.raises(ValueError, match="both the files and the columns have changed"):
        loader("m[*]").load_state_dict(state)
    loader("m[1]").load_state_dict(state)


def test_a_state_tells_partitions_with_equal_files_apart(tmp_path):
    def land(day):
        (tmp_path / f"day={day}").mkdir()
        dally.write(days(0, 1), tmp_path / f"day={day}/a.dally")
        return Loader(dally.scan(tmp_path), 100)

    state, loader = land(1).state_dict(0), land(0)
    loader.load_state_dict(state)
    assert [batch["day"].unique().to_pylist() for batch in loader.batches()] == [[1]]


def test_rows_that_grow_are_read_a_few_at_a_time(tmp_path):
    lengths = np.where(np.arange(12_000) < 2000, 0, 100)
    items = np.random.default_rng(1).random(lengths.sum())
    lists = pa.ListArray.from_arrays(np.append(0, lengths.cumsum()), items)
    table = pa.table({"lists": lists})
    dally.write(table, tmp_path / "a.dally", stripe_rows=200)
    loader = Loader(dally.scan(tmp_path), 100, memory=2 << 20)
    batches = loader.batches()
    first = [next(batches), next(batches)]
    assert loader.io_stats().bytes_read < items.nbytes / 2
    assert pa.Table.from_batches([*first, *batches]) == table


def test_files_may_move_but_not_change_or_go(tmp_path):
    for day in (1, 2):
        (tmp_path / "here").mkdir(exist_ok=True)
        dally.write(days(day, day + 1), tmp_path / f"here/{day}.dally")
    before = Loader(dally.scan(tmp_path / "here"), 10, seed=1)
    there = shutil.copytree(tmp_path / "here", tmp_path / "there")

    def resumed():
        loader = Loader(dally.scan(there), 10, seed=1)
        loader.load_state_dict(before.state_dict(5))
        return order(loader)

    assert resumed() == order(before)[5:]
    dally.write(days(5, 6), there / "2.dally")
    with pytest.raises(ValueError, match=r'"2\.dally" has changed'):
        resumed()
    (there / "2.dally").unlink()
    with pytest.raises(ValueError, match=r'"2\.dally" is missing'):
        resumed()


def test_a_state_pins_the_version(folder):
    data = dally.versioned(f"{folder}/days")
    data.append(days(0, 2))
    before = Loader(data.scan(), 10, seed=1)
    expected, state = order(before)[5:], before.state_dict(5)
    data.append(days(2, 3))
    data.delete("id < 50")
    after = Loader(data.scan(), 10, seed=1)
    after.load_state_dict(state)
    assert order(after) == expected
    assert after.io_stats().bytes_read > 0
    data.vacuum(keep=1)
    with pytest.raises((OSError, ValueError), match="vacuum"):
        Loader(data.scan(), 10, seed=1).load_state_dict(state)


def test_partitions_and_predicates_work_as_in_a_scan(table, tmp_path):
    with dally.Writer(tmp_path / "a.dally", table.schema, partitions=3, partition_by="id") as out:
        out.write(table)
    odd = {"predicate": lambda batch: pc.equal(pc.bit_wise_and(batch["id"], 1), 1)}
    scan = dally.scan(tmp_path, "id", partition=1, predicate_columns=["id"], **odd)
    found = [row for batch in order(Loader(scan, 16, seed=1, drop_last=False)) for row in batch]
    assert sorted(found) == sorted(ids(scan.to_table())) != found


def test_single_rows_come_from_a_row_copy(tmp_path):
    numbers = np.random.default_rng(1).random((40, 20_000))
    table = pa.table({"id": range(20_000)} | {f"x{at}": own for at, own in enumerate(numbers)})
    dally.write(table, tmp_path / "a.dally", row_copy=True)
    loader = Loader(dally.scan(tmp_path), 8, seed=1, run_rows=1)
    batch = next(loader.batches())
    assert batch.to_pylist() == table.take(ids(batch)).to_pylist()
    assert loader.io_stats().row_copy.bytes_read > 0


@pytest.mark.parametrize("memory", [None, 20_000])
def test_tensors_agree_with_the_rows(path, table, memory):
    scan = dally.scan(path, ["id", "score", "dense[7,99,3]", "sparse[4,99,0]"])
    options = {"dense": TensorOptions(fill={7: -1}), "sparse": TensorOptions(max_length=2)}
    loader, all_rows = Loader(scan, 96, seed=1, drop_last=False, memory=memory), table.to_pylist()
    for batch, expected in zip(loader.tensors(options), order(loader), strict=True):
        rows, sparse = [all_rows[at] for at in expected], batch["sparse"]
        assert batch["id"].tolist() == expected
        assert batch["score"].tolist() == [row["score"] for row in rows]
        fills = {7: -1, 99: 0, 3: 0}
        dense = [[dict(row["dense"]).get(*one) for one in fills.items()] for row in rows]
        assert batch["dense"].tolist() == dense
        lists = [dict(row["sparse"]).get(key, [])[:2] for key in (4, 99, 0) for row in rows]
        assert (sparse.keys, sparse.weights) == (["4", "99", "0"], None)
        assert sparse.lengths.tolist() == [len(one) for one in lists]
        assert sparse.values.tolist() == [item for one in lists for item in one]
        for array in (batch["id"], batch["dense"], sparse.values, sparse.lengths):
            assert array.flags.writeable and array.flags.c_contiguous and array.flags.aligned


@pytest.mark.parametrize("size", [3, 700])
def test_wide_matrices_agree_with_the_rows(tmp_path, size):
    numbers = np.random.default_rng(1).random((2100, 16), np.float32)
    rows = [{key: own for key, own in enumerate(row) if own > 0.5} for row in numbers.tolist()]
    columns = {
        "id": range(2100),
        "embedding": pa.FixedSizeListArray.from_arrays(numbers.ravel(), 16),
        "m": pa.array(rows, pa.map_(pa.int32(), pa.float32())),
    }
    dally.write(pa.table(columns), tmp_path / "a.dally", stripe_rows=1000)
    loader = Loader(dally.scan(tmp_path, ["id", "embedding", f"m{list(range(11))}"]), size, seed=1)
    batches = list(loader.tensors({"m": TensorOptions(fill=-1)}))
    assert len(batches) == 2100 // size
    for batch in batches:
        expected = numbers[batch["id"]]
        assert np.array_equal(batch["embedding"], expected)
        assert np.array_equal(batch["m"], np.where(expected > 0.5, expected, -1)[:, :11])


def test_ids_have_weights(tmp_path):
    pair = pa.struct({"id": pa.int64(), "weight": pa.float32()})
    rows = [{1: [(5, 0.5), (6, 1.5), (7, 2.5)], 2: [(8, 3.5)]}, None, {1: [(9, 4.5)], 2: None}]
    column = pa.array(rows, pa.map_(pa.int32(), pa.list_(pair)))
    options = {"m": TensorOptions(max_length=2, keep_last=True, dtype=np.int32)}
    found = tensors(tmp_path, {"m": column}, options, "m[*]")["m"]
    assert (found.keys, found.lengths.tolist()) == (["1", "2"], [2, 0, 1, 1, 0, 0])
    assert (found.values.dtype, found.values.tolist()) == (np.int32, [6, 7, 9, 8])
    assert (found.weights.dtype, found.weights.tolist()) == (np.float32, [1.5, 2.5, 4.5, 3.5])


def test_embeddings_lists_and_labels(tmp_path):
    vectors = [[1, 2], None, [3, 4]]
    columns = {
        "fixed": pa.array(vectors, pa.list_(pa.float16(), 2)),
        "even": pa.array(vectors, pa.large_list(pa.int8())),
        "history": [[1, 2, 3], None, [4]],
        "clicked": [True, False, True],
        "category": pa.array([7, 7, 2**60 + 1]).dictionary_encode(),
        "time": pa.array([1, 2, 3], pa.timestamp("ms")),
    }
    options = {"fixed": TensorOptions(fill=0), "even": TensorOptions(width=2, fill=-1)}
    found = tensors(tmp_path, columns, options)
    history = found.pop("history")
    assert (history.values.tolist(), history.lengths.tolist()) == ([1, 2, 3, 4], [3, 0, 1])
    assert {name: (str(own.dtype), own.tolist()) for name, own in found.items()} == {
        "fixed": ("float16", [[1, 2], [0, 0], [3, 4]]),
        "even": ("int8", [[1, 2], [-1, -1], [3, 4]]),
        "clicked": ("uint8", [1, 0, 1]),
        "category": ("int64", [7, 7, 2**60 + 1]),
        "time": ("int64", [1, 2, 3]),
    }


@pytest.mark.parametrize(
    ("column", "options", "cause"),
    [
        (["a"], {}, "where numbers should be"),
        ([1, None], {}, "give it a fill"),
        ([1, None], {"fill": 0.5}, "cannot hold the fill"),
        ([300], {"dtype": np.int8}, "300"),
        ([70_000], {"dtype": np.float16}, "too large"),
        ([1], {"fill": 2**53 + 1}, "cannot hold the fill"),
        ([[{"weight": 0.5, "id": 7}]], {}, "the id first"),
        ([0.5], {"dtype": np.int64}, "cannot hold"),
        ([[1], [1, 2]], {"width": 2}, "length"),
        ([1], {"max_length": 2}, "only lists"),
        ([{"a": 1, "b": 0.5}], {}, "one type"),
        ([{"a": 1}], {"fill": {"b": 1}}, "not read"),
    ],
)
def test_what_would_be_a_wrong_number_is_refused(tmp_path, column, options, cause):
    with pytest.raises(ValueError, match=f'tensor of "x".*{cause}'):
        tensors(tmp_path, {"x": column}, {"x": TensorOptions(**options)})


def test_a_rank_may_get_an_empty_last_batch(path):
    scan = dally.scan(path, ["id", "dense[1,2]", "sparse[1]"], "id < 1")
    loader = Loader(scan, 4, world_size=2, drop_last=False)
    (batch,) = loader.tensors()
    assert (order(loader), batch["dense"].shape, len(batch["sparse"].values)) == ([[]], (0, 2), 0)


def test_strict_refuses_a_key_that_no_file_has(path):
    assert len(Loader(dally.scan(path, ["dense[1]", "tags['name']"]), 10, strict=True)) == 100
    with pytest.raises(ValueError, match="no file has these keys of tags: 'nmae'"):
        Loader(dally.scan(path, ["dense[1]", "tags['nmae']"]), 10, strict=True)
    with pytest.raises(ValueError, match="no row meets the condition"):
        Loader(dally.scan(path), 10, seed=1, sample={"dense[99] = 0": 0.1}, strict=True)


def test_its_reads_show_in_io_stats(path):
    loader = Loader(dally.scan(path, "dense[1]"), 10, seed=1)
    assert loader.io_stats().columns["dense"].bytes_read == 0
    list(loader.tensors())
    assert loader.io_stats().columns["dense"].bytes_read > 0


def test_ctrl_c_stops_the_predicate_that_a_state_runs_again(tmp_path):
    calls, is_armed = [], False

    def predicate(batch):
        if is_armed:
            calls.append(batch.num_rows)
            if len(calls) == 1:
                signal.raise_signal(signal.SIGINT)
            time.sleep(0.01)
        return [True] * batch.num_rows

    def loader():
        return Loader(dally.scan(tmp_path, predicate=predicate, batch_rows=1, threads=1), 100)

    dally.write(days(0, 10), tmp_path / "a.dally")
    state = loader().state_dict(1)
    dally.write(days(10, 11), tmp_path / "b.dally")
    later, is_armed = loader(), True
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        later.load_state_dict(state)
    signal.signal(signal.SIGINT, usual)
    seen = 0
    while seen < len(calls):
        seen = len(calls)
        time.sleep(0.2)
    assert seen < 500
    is_armed = False
    assert len(order(later)) == 11
    later.load_state_dict(state)
    assert len(order(later)) == 9
