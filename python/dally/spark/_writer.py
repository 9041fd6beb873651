"""Writing, so that only the tasks that Spark accepts leave rows.

Each attempt at a task writes a file of its own in a folder that scans leave out. When all have
succeeded, the driver moves the accepted files into place.
"""

from __future__ import annotations

import itertools
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql.datasource import DataSourceArrowWriter, WriterCommitMessage
from pyspark.sql.types import StructType

from dally._native import folder_takes
from dally._write import Writer
from dally.spark._folder import folder_at
from dally.spark._options import WriteOptions
from dally.spark._types import conform, stored_schema

_MOVING_THREADS = 16


@dataclass
class _Staged(WriterCommitMessage):
    """The name of an attempt's file, unless it had no rows."""

    name: str | None


class JobWriter(DataSourceArrowWriter):
    def __init__(self, options: WriteOptions, schema: StructType, overwrite: bool) -> None:
        self._options = options.for_writer
        self._folder = folder_at(options.path, self._options["storage_options"])
        # As in Spark's own formats, so that a later job can append nulls.
        self._schema = stored_schema(schema.toNullable())
        self._overwrite = overwrite
        self._staging = f"_temporary-{uuid.uuid4().hex}"

    def write(self, iterator: Iterator[pa.RecordBatch]) -> WriterCommitMessage:
        first = next(iterator, None)
        if first is None:
            return _Staged(None)
        task = TaskContext.get()
        part = 0 if task is None else task.partitionId()
        return _Staged(self._stage(part, itertools.chain([first], iterator)))

    def _stage(self, part: int, batches: Iterable[pa.RecordBatch]) -> str:
        name = f"part-{part:05}-{uuid.uuid4().hex}.dally"
        path = self._folder.prepare(f"{self._staging}/{name}")
        with Writer(path, self._schema, **self._options) as writer:
            writer.write(conform(batch, self._schema) for batch in batches)
        return name

    def commit(self, messages: list[WriterCommitMessage | None]) -> None:
        new = [one.name for one in messages if isinstance(one, _Staged) and one.name]
        old = [name for name in self._names_if_deletable() if folder_takes(name)]
        if not new and (self._overwrite or not old):
            # It keeps the schema.
            new = [self._stage(0, [])]
        replaced = old if self._overwrite else []
        begun: list[str] = []

        def publish(name: str) -> None:
            begun.append(name)
            self._folder.move(f"{self._staging}/{name}", name)

        try:
            _each(new, publish)
            # Until one of the old files has gone, the job can still be undone.
            _each(replaced[:1], self._folder.delete)
        except BaseException as error:
            if left := _failures(begun, self._withdraw):
                error.add_note(f"These files of the failed job remain: {', '.join(left)}")
            raise
        if left := _failures(replaced[1:], self._folder.delete):
            message = f"the new rows are in place, but these old files remain: {', '.join(left)}"
            raise OSError(message) from next(iter(left.values()))
        self._clear_staging()

    def abort(self, messages: list[WriterCommitMessage | None]) -> None:
        self._clear_staging()

    def _names_if_deletable(self) -> list[str]:
        """A store moves by copying and deleting. One that cannot delete would keep the copies."""
        probe = f"{self._staging}/{self._stage(0, [])}"
        self._folder.delete(probe)
        names = self._folder.names()
        # A refusal can look like an object that was already gone.
        if probe in names:
            raise PermissionError(f"cannot commit the job, as the store does not delete {probe}")
        return names

    def _withdraw(self, name: str) -> None:
        """Takes the rows of a failed job out of the folder."""
        try:
            self._folder.delete(name)
        except OSError:
            Writer(self._folder.prepare(name), self._schema, **self._options).close()

    def _clear_staging(self) -> None:
        """Scans leave it out, so a failure here must not change how the job ended."""
        try:
            self._folder.delete_folder(self._staging)
        except OSError as error:
            warnings.warn(f"{self._staging} was left behind: {error}", stacklevel=1)


def _each(names: list[str], act: Callable[[str], None]) -> None:
    """Starts on no more names after a failure."""
    with ThreadPoolExecutor(_MOVING_THREADS) as pool:
        list(pool.map(act, names))


def _failures(names: list[str], act: Callable[[str], None]) -> dict[str, BaseException]:
    """Tries every name."""
    with ThreadPoolExecutor(_MOVING_THREADS) as pool:
        attempts = {name: pool.submit(act, name) for name in names}
    return {name: error for name, attempt in attempts.items() if (error := attempt.exception())}
