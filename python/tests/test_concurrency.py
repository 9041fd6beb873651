"""Threads, forks and signals. Only a test that has failed waits for its time-outs."""

import http.server
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from tables import ids

import dally

PATIENCE = 120


def in_forks(count, work):
    context = multiprocessing.get_context("fork")
    pipes = [context.Pipe(duplex=False) for _ in range(count)]

    def run(number):
        try:
            pipes[number][1].send(work(number))
        except Exception as error:
            pipes[number][1].send(error)

    workers = [context.Process(target=run, args=(number,)) for number in range(count)]
    try:
        for worker in workers:
            worker.start()
        assert all(answers.poll(PATIENCE) for answers, _ in pipes)
        return [answers.recv() for answers, _ in pipes]
    finally:
        for worker in workers:
            worker.kill()
            worker.join()


def test_eight_threads_finish_whole_and_dropped_scans(table, folder):
    dally.write(table, f"{folder}/a.dally", stripe_rows=100)
    shared = dally.scan(folder)

    def work(number):
        for scan in (shared, dally.scan(folder, predicate=lambda batch: [True] * len(batch))):
            halves = scan.batches(), scan.lazy_batches(), pa.RecordBatchReader.from_stream(scan)
            assert [len(next(half)) for half in halves] == [100] * 3
            del halves
            assert scan.to_table() == table
        return number

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8), timeout=PATIENCE)) == list(range(8))


def test_threads_can_share_one_iterator(path):
    batches = dally.scan(path, "id", batch_rows=7).batches()
    with ThreadPoolExecutor(8) as pool:
        parts = pool.map(lambda _: [row for one in batches for row in ids(one)], range(8))
        assert sorted(row for part in parts for row in part) == list(range(1000))


def test_forked_workers_read_after_their_parent(table, folder):
    dally.write(table, f"{folder}/a.dally", stripe_rows=100)
    inherited = dally.scan(folder)
    assert inherited.to_table() == table

    def work(number):
        own = dally.scan(f"{folder}/a.dally", filter=f"id >= {number * 100}")
        return inherited.to_table(), own.to_table()

    assert in_forks(4, work) == [(table, table.slice(number * 100)) for number in range(4)]
    assert inherited.to_table() == table


def test_a_child_leaves_its_parents_work_alone(path, table, tmp_path):
    held = [dally.scan(path).batches(), dally.Writer(tmp_path / "a.dally", table.schema)]
    held[1].write(next(held[0]))

    def work(_):
        with pytest.raises(RuntimeError, match="forked"):
            next(held[0])
        held.clear()

    assert in_forks(1, work) == [None]
    held[1].write(held[0])
    held[1].close()
    assert dally.scan(tmp_path).to_table() == table


@pytest.mark.parametrize("read", [dally.Scan.to_table, dally.Scan.count, pa.table])
def test_ctrl_c_stops_a_local_scan_that_yields_no_batch(path, read):
    copies, options = 20_000, {"filter": "score < 0", "prune": False, "threads": 1}
    once, scan = dally.scan(path, **options), dally.scan([path] * copies, **options)
    once.count()
    each = once.io_stats().bytes_read

    def interrupt():
        # This thread runs during the scan only if the GIL is released.
        while scan.io_stats().bytes_read < 2 * each and not ended.wait(0.001):
            pass
        signal.raise_signal(signal.SIGINT)

    ended, usual = threading.Event(), signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), ThreadPoolExecutor(1) as pool:
        pool.submit(interrupt)
        try:
            read(scan)
        finally:
            ended.set()
    signal.signal(signal.SIGINT, usual)
    assert scan.io_stats().bytes_read < each * copies / 2


SLOW_FILTER = """
import signal, sys, threading, time, dally, pyarrow as pa

signal.signal(signal.SIGINT, signal.default_int_handler)
scan = dally.scan(sys.argv[1], filter=f"text LIKE '%{'a_' * 2000}b%'", prune=False)

def interrupt():
    while not scan.io_stats().columns["text"].bytes_read:
        time.sleep(0.01)
    time.sleep(0.2)
    signal.raise_signal(signal.SIGINT)

def is_busy():
    before = time.process_time()
    time.sleep(0.2)
    return time.process_time() - before > 0.002

threading.Thread(target=interrupt).start()
try:
    try:
        CALL
    finally:
        len([0 for _ in range(9)])
except KeyboardInterrupt:
    # The traceback keeps the run alive, as in a notebook.
    while is_busy():
        pass
    sys.exit(42)
"""


@pytest.mark.parametrize(
    "call",
    [
        "scan.to_table()",
        "scan.count()",
        "next(kept := scan.batches())",
        "next(kept := scan.lazy_batches())",
        "(kept := pa.RecordBatchReader.from_stream(scan)).read_all()",
    ],
)
def test_ctrl_c_stops_every_thread_within_a_filter_that_would_take_minutes(tmp_path, call):
    texts = [f"{'a' * 1_000_000}{row}" for row in range(40)]
    dally.write(pa.table({"text": texts}), tmp_path / "a.dally", stripe_rows=20)
    command = [sys.executable, "-c", SLOW_FILTER.replace("CALL", call), tmp_path / "a.dally"]
    assert subprocess.run(command, timeout=PATIENCE / 2, check=False).returncode == 42


def test_an_interrupted_run_never_passes_for_a_whole_one(path, table):
    def predicate(batch):
        if interrupts:
            raise interrupts.pop()
        return [True] * len(batch)

    interrupts, scan = [KeyboardInterrupt], dally.scan(path, predicate=predicate, threads=1)
    batches = scan.batches()
    with pytest.raises(KeyboardInterrupt):
        list(batches)
    with pytest.raises(ValueError):
        next(batches)
    assert scan.to_table() == table


@pytest.fixture
def server(tmp_path, table):
    """Serves a file over HTTP from this process, which shows that a scan does not hold the GIL."""
    big = pa.table({"id": range(400), "blob": [os.urandom(4096) for _ in range(400)]})
    dally.write(big, tmp_path / "a.dally", stripe_rows=100)
    data, stalled, ended = (tmp_path / "a.dally").read_bytes(), threading.Event(), threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            first, last = self.headers["Range"].removeprefix("bytes=").split("-")
            if self.path.endswith("?never") or (self.path.endswith("?footer") and first):
                stalled.set()
                ended.wait(PATIENCE)
                return
            if not self.path.endswith(("?footer", "?signature=secret")):
                self.send_error(403)
                return
            start, end = (
                (int(first), int(last) + 1) if first else (len(data) - int(last), len(data))
            )
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {start}-{end - 1}/{len(data)}")
            self.send_header("Content-Length", str(end - start))
            self.end_headers()
            self.wfile.write(data[start:end])

        def log_message(self, *_):
            pass

    class Server(http.server.ThreadingHTTPServer):
        request_queue_size = 256

    with Server(("127.0.0.1", 0), Handler) as serving:
        threading.Thread(target=serving.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{serving.server_port}/a.dally", stalled
        ended.set()
        serving.shutdown()


def test_a_signed_url_is_read_pickled_and_merged(server, tmp_path):
    scan = dally.scan(f"{server[0]}?signature=secret")
    assert "secret" not in repr(scan)
    dally.merge(f"{server[0]}?signature=secret", tmp_path / "copy.dally")
    for one in (scan, pickle.loads(pickle.dumps(scan)), dally.scan(tmp_path / "copy.dally")):
        assert ids(one.to_table()) == list(range(400))


def test_the_gap_and_the_concurrency_are_storage_options(server):
    url = f"{server[0]}?signature=secret"
    scan = dally.scan(url, storage_options={"max_gap": "64KiB", "concurrency": 2})
    assert ids(scan.to_table()) == list(range(400))
    for key, value in [("concurrency", 0), ("concurrency", 1.5), ("max_gap", -1)]:
        with pytest.raises(ValueError, match=f"{key} or DALLY_{key.upper()}"):
            dally.scan(url, storage_options={key: value})


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_predicate_can_scan_while_every_thread_is_in_it(server, tmp_path, is_remote):
    file = f"{server[0]}?signature=secret" if is_remote else str(tmp_path / "a.dally")
    script = f"""
import time, dally
inner = dally.scan({file!r}, "id", "id = 5", prune=False)

def predicate(batch):
    time.sleep({1 if is_remote else 0.01})
    assert inner.count() == 1
    return [True] * len(batch)

outer = dally.scan([{file!r}] * 40, "id", "id >= 0", predicate=predicate, prefetch=200, prune=False)
assert outer.count() == 40 * 400
"""
    subprocess.run([sys.executable, "-c", script], timeout=PATIENCE / 2, check=True)


def interrupted(call, wait):
    script = f"""
import signal, sys, dally, pyarrow as pa
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    try:
        print(flush=True)
        {call}
    finally:
        len([0 for _ in range(9)])
except KeyboardInterrupt:
    sys.exit(42)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            assert wait()
            child.send_signal(signal.SIGINT)
            return child.wait(PATIENCE / 2) == 42
        finally:
            child.kill()


@pytest.mark.parametrize(
    "call",
    [
        "dally.scan('URL?never')",
        "dally.scan('URL?footer').to_table()",
        "dally.scan('URL?footer').take([0])",
        "dally.scan('URL?footer', filter=\"blob = 'x'\", prune=False).count()",
        "pa.table(dally.scan('URL?footer'))",
        "next(dally.scan('URL?footer').lazy_batches())['blob']",
    ],
)
def test_ctrl_c_stops_a_scan_that_would_never_end(server, call):
    url, stalled = server
    assert interrupted(call.replace("URL", url), lambda: stalled.wait(PATIENCE))
