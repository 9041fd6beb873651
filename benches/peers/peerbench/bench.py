"""Runs the contenders of a task in turn, each in a process of its own."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from . import baseline, check, memory, store
from .model import (
    COLD,
    FIRST,
    KEPT,
    STREAMED,
    WRITE,
    Cell,
    File,
    Order,
    Reader,
    Repeats,
    Results,
    Table,
)
from .programs import data_folder
from .query import Query
from .worker import CannotWrite, Sample, Worker

# A peer this many times slower than the best cannot decide a target, so it may stop early.
# A process's first run is its noisiest.
FAR_BEHIND_AT_FIRST, FAR_BEHIND = 2.5, 1.25
# Past its fair number of runs, a cell goes on while it has taken less than this in all.
CHEAP_SECONDS = 1.0
# A warm run that fetched more than this from storage found pages evicted, and is repeated.
STRAY_BYTES = 1 << 20
# The fresh memory that a run may need, as a multiple of the Arrow data that it keeps or writes.
FRESH_MEMORY = 1.5


@dataclass(frozen=True)
class Settings:
    threads: int
    runs: int
    all_runs: bool
    scale: float
    check: bool
    prepare_only: bool
    engines: Sequence[str]
    modes: Sequence[str]
    queries: Sequence[str]
    variants: bool
    seed: int
    shuffled: float
    corpus: Path | None
    unihan: Path | None
    debian: Path | None
    mdn: Path | None
    json_rows: int
    output: Path


@dataclass
class _Entrant:
    cell: Cell
    start: Callable[[], Worker]
    run: Callable[[Worker], Sample]
    repeats: Repeats = Repeats.WHILE_CLOSE
    worker: Worker | None = None


@dataclass
class Bench:
    settings: Settings
    results: Results = field(default_factory=Results)
    _warmed: set[Path] = field(default_factory=set)

    def scaled(self, rows: int) -> int:
        return max(1, round(rows * self.settings.scale))

    def path(self, file: File) -> Path | None:
        """Nothing if the options leave the file out, or its engine cannot write it."""
        return self._written(file) if self.is_chosen(file.engine, file.label) else None

    def sizes(
        self, name: str, files: Sequence[File], measure: Callable[[Path], int] = store.size
    ) -> None:
        paths = {file.label: self.path(file) for file in files}
        self.results.file_bytes[name] = {label: measure(p) for label, p in paths.items() if p}

    def read(self, table: Table, query: Query, mode: str, readers: Sequence[Reader]) -> None:
        settings = self.settings
        if mode not in settings.modes or query.name not in settings.queries:
            return
        rows = check.expected(table, query, Order()).rows
        kept_share = rows / store.rows(table) if mode == KEPT else 0
        contenders = []
        readers = [reader for reader in readers if self.is_chosen(reader.engine, reader.label)]
        readers += [reader.of_baseline() for reader in readers if baseline.can_read(reader, query)]
        for reader in readers:
            if not (path := self._written(reader.file)):
                continue
            if settings.check:
                check.verify(reader, path, table, query, reader.threads or settings.threads)
            contenders.append((reader, path, query))
        self.time_reads(contenders, mode, rows, kept_share * store.source(table).stat().st_size)

    def time_reads(
        self,
        contenders: Sequence[tuple[Reader, Path, Query]],
        mode: str,
        rows: int,
        kept_bytes: float = 0,
    ) -> None:
        """Each contender has its file and its wording of one query, which gives `rows` rows."""
        settings, entrants = self.settings, []
        for reader, path, query in contenders:
            threads = reader.threads or settings.threads
            if mode != COLD and path not in self._warmed and not settings.prepare_only:
                store.warm(path)
                self._warmed.add(path)
            mapped = reader.options_for(query).get("mapped", False)
            cell = Cell(query.name, mode, reader.label, reader.engine, mapped)
            start = partial(_attached, reader.engine, threads, path)
            run = partial(_read, reader, path, query, mode, rows)
            repeats = Repeats.FEW if mode == FIRST else reader.repeats
            entrants.append(_Entrant(cell, start, run, repeats))
        self._race(entrants, kept_bytes)
        if mode == COLD:
            self._warmed.clear()

    def write(self, writers: Sequence[tuple[File, int | None]], task: str = "Writing") -> None:
        """Times writing each file, on the given number of threads or else the run's."""
        if WRITE not in self.settings.modes:
            return
        chosen = [(file, n) for file, n in writers if self.is_chosen(file.engine, file.label)]
        chosen += [(file.of_baseline(), n) for file, n in chosen if baseline.can_write(file)]
        self._race(
            [
                _Entrant(
                    Cell(task, WRITE, file.label, file.engine),
                    partial(_loaded, file, threads or self.settings.threads),
                    partial(_write, file),
                )
                for file, threads in chosen
            ],
            max(store.source(file.table).stat().st_size for file, _ in writers),
        )

    def _written(self, file: File) -> Path | None:
        try:
            return store.path(file, self.settings.threads)
        except CannotWrite as error:
            self.results.failures[f"{file.label}, on `{file.table.name}`"] = str(error)
            return None

    def is_chosen(self, engine: str, label: str) -> bool:
        variant = engine == "dally" and label != "Dally"
        return engine in self.settings.engines and (self.settings.variants or not variant)

    def _race(self, entrants: list[_Entrant], arrow_bytes: float) -> None:
        if self.settings.prepare_only:
            return
        cells = [entrant.cell for entrant in entrants]
        with ExitStack() as workers:
            while entrants:
                for entrant in entrants:
                    is_first_scan = entrant.cell.mode == FIRST
                    if is_first_scan:
                        memory.let_free_go_cold(self.settings.scale)
                    entrant.worker = entrant.worker or workers.enter_context(entrant.start())
                    memory.touch_free(round(FRESH_MEMORY * arrow_bytes))
                    entrant.cell.samples.append(entrant.run(entrant.worker))
                    if is_first_scan or not self._goes_on(entrant, cells):
                        entrant.worker.close()  # its memory is better spent on the page cache
                        entrant.worker = None
                entrants = [entrant for entrant in entrants if self._goes_on(entrant, cells)]
        for cell in cells:
            runs = " ".join(f"{sample.seconds:.3f}" for sample in cell.samples)
            store.log(f"{cell.task} {cell.mode:8} {cell.label:32} {cell.median():7.3f} s  ({runs})")
        self.results.cells += cells

    def _goes_on(self, entrant: _Entrant, cells: list[Cell]) -> bool:
        times = [sample.seconds for sample in entrant.cell.samples]
        if entrant.repeats == Repeats.COUNTED:
            return len(times) < self.settings.runs
        is_cheap = sum(times) < CHEAP_SECONDS and entrant.cell.mode != FIRST
        if is_cheap and len(times) < 3 * self.settings.runs:
            return True
        if len(times) >= self.settings.runs:
            return False
        if self.settings.all_runs or not entrant.cell.is_peer:
            return True
        if entrant.repeats != Repeats.WHILE_CLOSE:
            return entrant.repeats == Repeats.ALL
        peers = [c.median() for c in cells if c.is_peer and c.samples]
        margin = FAR_BEHIND if len(times) > 1 else FAR_BEHIND_AT_FIRST
        return min(times) <= margin * min(peers)


def _read(reader: Reader, path: Path, query: Query, mode: str, rows: int, worker: Worker) -> Sample:
    asked, options = check.as_asked(reader, query), reader.options_for(query)

    def once() -> Sample:
        sample = worker.read(path, asked, options, keep=mode in (KEPT, FIRST))
        worker.release()
        return sample

    if mode == COLD:
        store.evict(path)
    sample = once()
    if mode in (STREAMED, KEPT) and sample.device_bytes > STRAY_BYTES:
        store.warm(path)
        sample = once()
    if sample.rows != rows:
        raise SystemExit(f"{query.name}: {reader.label} gave {sample.rows} rows, not {rows}")
    return sample


def _attached(engine: str, threads: int, path: Path) -> Worker:
    worker = Worker(engine, threads)
    worker.attach(path)
    return worker


def _loaded(file: File, threads: int) -> Worker:
    worker = Worker(file.engine, threads)
    worker.load(store.source(file.table), store.rows(file.table))
    return worker


def _write(file: File, worker: Worker) -> Sample:
    path = data_folder() / "files" / f"scratch.{file.engine}"
    store.remove(path)
    sample = worker.write(path, file.options)
    store.remove(path)
    return sample
