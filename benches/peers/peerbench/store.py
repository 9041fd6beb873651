"""Tables, files and checksums, made on demand and kept between runs."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
import xxhash

from .arrays import read_batches, repeated
from .checksum import Answer
from .model import File, Table
from .programs import DALLY_BUILDS, dally_program, data_folder, native_sources
from .worker import CannotWrite, Worker

WHEELS = {
    "clickhouse": "chdb-core",
    "duckdb": "duckdb",
    "lance": "pylance",
    "polars": "polars",
    "vortex": "vortex-data",
}


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def source(table: Table) -> Path:
    path = data_folder() / "files" / f"{table.name}.{table.suffix}"
    if not path.exists():
        _create(path, table.generate)
    return path


def rows(table: Table) -> int:
    return table.rows or sum(batch.num_rows for batch in read_batches(source(table)))


def batches(table: Table) -> Iterator[pa.RecordBatch]:
    once = read_batches(source(table))
    return once if table.rows is None else repeated(once, table.rows)


def path(file: File, threads: int) -> Path:
    """The file, written again if its table or, for Dally, the library has changed."""

    def write(partial: Path) -> None:
        with Worker(file.engine, threads) as worker:
            worker.load(source(file.table), rows(file.table))
            worker.write(partial, file.options)

    return kept(file, write, dally_program(file.engine) if file.engine in DALLY_BUILDS else None)


def kept(file: File, write: Callable[[Path], object], program: Path | None) -> Path:
    """The file, which `write` makes unless it is newer than its table and than `program`.

    A peer that raised `CannotWrite` is not asked a second time.
    """
    settings = digest(file.options, WHEELS.get(file.engine) and build(file.engine))
    name = f"{file.table.name}-{rows(file.table)}-{settings[:6]}.{file.engine}"
    target = data_folder() / "files" / name
    inputs = [source(file.table), *([program] if program else [])]

    def is_current(made: Path) -> bool:
        return made.exists() and all(i.stat().st_mtime <= made.stat().st_mtime for i in inputs)

    failure = target.with_name(f"{name}.failed")
    if is_current(failure):
        raise CannotWrite(failure.read_text())
    if not is_current(target):
        try:
            _create(target, write)
        except CannotWrite as error:
            failure.write_text(str(error))
            raise
    return target


def build(engine: str) -> str:
    """Changes when the engine does."""
    if engine in DALLY_BUILDS:
        return stamp(dally_program(engine))
    return version(WHEELS[engine]) if engine in WHEELS else digest(native_sources())


def stamp(file: Path) -> str:
    return f"{file} {file.stat().st_mtime_ns}"


def digest(*parts: object) -> str:
    return xxhash.xxh3_64_hexdigest(repr(parts).encode())


def answer(key: str, compute: Callable[[], Answer]) -> Answer:
    record = data_folder() / "answers" / f"{key}.json"
    if not record.exists():
        record.parent.mkdir(exist_ok=True)
        record.write_text(json.dumps(asdict(compute())))
    return Answer(**json.loads(record.read_text()))


def size(file: Path) -> int:
    return sum(part.stat().st_size for part in _parts(file))


def remove(file: Path) -> None:
    if file.is_dir():
        shutil.rmtree(file)
    else:
        file.unlink(missing_ok=True)


def evict(file: Path) -> None:
    """Drops the file from the page cache."""
    for part in _parts(file):
        with part.open("rb") as stream:
            os.fsync(stream.fileno())  # dirty pages would stay
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def warm(file: Path) -> None:
    """Brings the file into the page cache, with no write-back left to disturb a run."""
    buffer = bytearray(1 << 20)
    for part in _parts(file):
        with part.open("rb", buffering=0) as stream:
            os.fsync(stream.fileno())
            while stream.readinto(buffer):
                pass


def _parts(file: Path) -> list[Path]:
    """A Lance dataset and a ClickHouse table are folders."""
    return [part for part in file.rglob("*") if part.is_file()] if file.is_dir() else [file]


def _create(target: Path, write: Callable[[Path], object]) -> None:
    """An interrupted run leaves nothing that the next would take for a whole file."""
    log(f"writing {target}")
    target.parent.mkdir(exist_ok=True)
    partial = target.with_name(f"partial-{target.name}")
    remove(partial)
    try:
        write(partial)
        remove(target)
        partial.rename(target)
    finally:
        remove(partial)
