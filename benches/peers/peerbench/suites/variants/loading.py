"""From JSON Lines to each contender's finished file, timed."""

import os
import re
import select
import subprocess
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

from ... import memory, store
from ...bench import FRESH_MEMORY, Bench
from ...model import WRITE, Cell, File
from ...programs import dally_command, data_folder
from ...worker import CannotWrite, Sample, Worker

# A peer may take this long for a megabyte of JSON, and no less than the least in all.
SECONDS_PER_MEGABYTE = {"clickhouse": 0.6, "duckdb": 0.1}
LEAST_SECONDS = 20
POLL_SECONDS = 0.02


def load_all(
    bench: Bench, task: str, files: Sequence[File], raced: Sequence[File]
) -> dict[str, Path]:
    """The files by label, without those that the options leave out or that cannot be written.

    Making a file counts as a run. The raced ones are loaded until they have all their runs.
    """
    settings, paths = bench.settings, {}
    files = [file for file in files if bench.is_chosen(file.engine, file.label)]
    cells = {file.label: Cell(task, WRITE, file.label, file.engine) for file in files}

    def load(file: File, path: Path) -> None:
        sample = _load(file, path, settings.threads)
        cells[file.label].samples.append(sample)
        store.log(f"{task} {file.label:48} {sample.seconds:7.3f} s")

    for file in files:
        program = dally_command() if file.engine == "dally" else None
        try:
            paths[file.label] = store.kept(file, partial(load, file), program)
        except CannotWrite as error:
            bench.results.failures[f"{file.label}, on `{file.table.name}`"] = str(error)
    if WRITE not in settings.modes or settings.prepare_only:
        return paths
    for run in range(settings.runs):
        for file in raced:
            if file.label in paths and len(cells[file.label].samples) == run:
                scratch = data_folder() / "files" / f"scratch.{file.engine}"
                store.remove(scratch)
                load(file, scratch)
                store.remove(scratch)
    bench.results.cells += [cell for cell in cells.values() if cell.samples]
    return paths


def _load(file: File, path: Path, threads: int) -> Sample:
    source = store.source(file.table)
    store.warm(source)
    fresh_bytes = round(FRESH_MEMORY * store.size(source))
    if file.engine == "dally":
        memory.touch_free(fresh_bytes)
        return _run([dally_command(), "convert", source, path, *file.options["arguments"]])
    limit = round(SECONDS_PER_MEGABYTE[file.engine] * store.size(source) / 1e6)
    with Worker(file.engine, threads) as worker:
        if file.engine == "clickhouse":
            path.mkdir()
            worker.attach(path)
        memory.touch_free(fresh_bytes)
        return worker.load_json(source, path, file.options, max(limit, LEAST_SECONDS))


def _run(command: list[str | Path]) -> Sample:
    """The whole life of a process, which takes a thread for each CPU that it may use."""
    peak_bytes, start = 0, time.perf_counter()
    with TemporaryFile("w+") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        ending = os.pidfd_open(process.pid)
        # The peak that `wait4` gives would include this process's own.
        while not select.select([ending], [], [], POLL_SECONDS)[0]:
            if peak := re.search(
                r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()
            ):
                peak_bytes = int(peak[1]) * 1024
        seconds = time.perf_counter() - start
        os.close(ending)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{log.read()}")
    return Sample(
        seconds=seconds,
        rows=0,
        cpu_seconds=usage.ru_utime + usage.ru_stime,
        bytes_read=0,
        requests=0,
        round_trips=0,
        device_bytes=usage.ru_inblock * 512,
        peak_bytes=peak_bytes,
    )
