"""Python exits cleanly, whatever is still running. `DALLY_EXITS=100` repeats the races."""

import os
import subprocess
import sys

import pytest

PATIENCE = 120
PRELUDE = """
import atexit, os, sys, threading, time, warnings
atexit.register(lambda: at_exit())
at_exit = lambda: None
import dally, pyarrow as pa
path, damaged = sys.argv[1:]
paths = [path] * 100

def keep(rows):
    return [True] * len(rows["id"])

def in_a_daemon(items):
    def run():
        while True:
            for _ in items():
                started.set()
    started = threading.Event()
    threading.Thread(target=run, daemon=True).start()
    started.wait()

# Made here because pa.array, with or without Dally, can abort on a daemon thread as Python exits.
words = pa.array(["a", "b"] * 500).dictionary_encode()

def fresh_tables():
    while True:
        numbers = pa.Array.from_buffers(pa.int64(), 1000, [None, pa.py_buffer(os.urandom(8000))])
        yield pa.table({"word": words, "n": pa.DictionaryArray.from_arrays(words.indices, numbers)})

def written():
    with dally.Writer("out.dally", next(fresh_tables()).schema, stripe_rows=3000) as writer:
        yield from map(writer.write, fresh_tables())
"""
RACES = {
    "scan": "held = dally.scan(paths).batches(); next(held)",
    "predicate": "held = dally.scan(paths, predicate=keep).batches(); next(held)",
    "dropped predicate": "next(dally.scan(paths, predicate=keep).lazy_batches())",
    "stream": "next(held := pa.RecordBatchReader.from_stream(dally.scan(paths, predicate=keep)))",
    "damage": """
held = dally.scan([damaged] * 100, skip_damaged=lambda _: time.sleep(0.001)).batches()
[next(held) for _ in range(5)]""",
    "blocks": "next(dally.decode_blocks(b''.join(dally.read_blocks(path))))",
    "writer": "held = written(); next(held)",
    "daemon's scan": "in_a_daemon(dally.scan(paths, 'id', batch_rows=1).batches)",
    "daemon's predicate": "in_a_daemon(dally.scan(paths, 'id', predicate=keep).batches)",
    "daemon's writer": "in_a_daemon(written)",
}


@pytest.fixture
def run(path, damaged, tmp_path):
    def run(script):
        command = [sys.executable, "-c", PRELUDE + script, path, damaged]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=PATIENCE)
        assert (done.returncode, done.stderr.decode()) == (0, "")
        return done.stdout.decode().split()

    return run


@pytest.mark.parametrize("race", RACES)
def test_python_exits_while_work_is_under_way(run, race):
    for _ in range(int(os.environ.get("DALLY_EXITS", "1"))):
        run(RACES[race])


def test_the_exit_waits_for_a_predicate_and_a_fork_s_does_not(run):
    script = """
entered, exiting = threading.Event(), threading.Event()
at_exit = exiting.set

def slow(rows):
    entered.set()
    exiting.wait()
    time.sleep(0.2)
    print(len(rows["id"]))
    return keep(rows)

threading.Thread(target=dally.scan(path, rows=range(7), predicate=slow).count, daemon=True).start()
entered.wait()
warnings.simplefilter("ignore", DeprecationWarning)
if os.fork():
    print(os.wait()[1])
else:
    at_exit = lambda: None
"""
    assert run(script) == ["0", "7"]


def test_a_function_of_atexit_can_scan(run):
    assert run("at_exit = lambda: print(dally.scan(paths[:5], predicate=keep).count())") == ["5000"]
