"""No way back from a scan's functions or their exceptions keeps the scan alive."""

import contextlib
import gc
import os
import time
import weakref

import pyarrow as pa
import pytest

import dally

pytestmark = pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs /proc")


class Marker:
    """It stands for whatever a frame or a function holds."""


def is_open(path):
    names = (f"/proc/self/fd/{number}" for number in os.listdir("/proc/self/fd"))
    return str(path.resolve()) in map(os.path.realpath, names)


def assert_freed(use, path):
    marker = Marker()
    weak = weakref.ref(marker)
    with contextlib.suppress(KeyError, pa.ArrowException):
        use(marker)
    del marker
    # Other threads may still be finishing a stripe.
    for _ in range(200):
        # Rust hands back what it dropped without the GIL at the next call.
        dally._native.is_url("")
        gc.collect()
        if weak() is None and not is_open(path):
            return
        time.sleep(0.05)
    pytest.fail(f"the marker is {weak()}, and the file is open: {is_open(path)}")


@pytest.fixture
def file(tmp_path):
    dally.write(pa.table({"id": range(40)}), tmp_path / "a.dally", stripe_rows=10)
    return tmp_path / "a.dally"


READERS = {
    "table": dally.Scan.to_table,
    "count": dally.Scan.count,
    "lazy": lambda scan: list(scan.lazy_batches()),
    "stream": pa.table,
    "write": lambda scan: dally.write(scan, "copy.dally"),
}


@pytest.mark.parametrize("reader", READERS)
def test_a_predicate_that_raises(file, reader):
    def use(marker):
        def predicate(batch):
            raise KeyError(marker)

        READERS[reader](dally.scan(file, predicate=predicate))

    assert_freed(use, file)


@pytest.mark.parametrize("start", [dally.Scan.batches, dally.Scan.lazy_batches])
def test_an_exception_that_is_never_reached(file, start):
    def use(marker):
        def predicate(batch):
            if batch["id"][0].as_py():
                raise KeyError(marker, held)
            return [True] * len(batch)

        held = []
        held.append(start(dally.scan(file, predicate=predicate, threads=2)))
        next(held[0])

    assert_freed(use, file)


@pytest.mark.parametrize("argument", ["predicate", "skip_damaged"])
def test_a_function_that_holds_its_own_scan(file, argument):
    def use(marker):
        def function(batch):
            return [marker is not None] * len(batch)

        marker.scan = dally.scan(file, **{argument: function})
        marker.batches = marker.scan.batches()
        next(marker.batches)

    assert_freed(use, file)


def test_a_damage_report_that_raises(damaged, monkeypatch):
    told = []
    monkeypatch.setattr("sys.unraisablehook", lambda unraisable: told.append(unraisable.exc_type))

    def use(marker):
        def report(damage):
            raise KeyError(marker, scan)

        scan = dally.scan(damaged, skip_damaged=report)
        scan.to_table()

    assert_freed(use, damaged)
    assert set(told) == {KeyError}


@pytest.mark.parametrize("is_blocks", [False, True])
def test_a_source_that_raises(file, is_blocks):
    def use(marker):
        def failing(items):
            yield next(items)
            raise KeyError(marker)

        if is_blocks:
            dally.decode_blocks(failing(dally.read_blocks(file))).read_all()
        dally.write(failing(dally.scan(file).batches()), "copy.dally")

    assert_freed(use, file)
