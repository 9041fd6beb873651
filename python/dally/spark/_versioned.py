"""Writing to a versioned data set, in one commit of the files of the tasks that Spark accepts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql.datasource import DataSourceArrowWriter, WriterCommitMessage
from pyspark.sql.types import StructType

from dally._versioned import open_versioned
from dally.spark._options import WriteOptions
from dally.spark._types import conform, stored_schema


@dataclass
class _Written(WriterCommitMessage):
    """What describes an attempt's files."""

    files: bytes


class CommitWriter(DataSourceArrowWriter):
    def __init__(self, options: WriteOptions, schema: StructType, overwrite: bool) -> None:
        if options.where is not None and not overwrite:
            raise ValueError("the option where applies only to the mode overwrite")
        self._folder = options.absolute_path
        self._options = {**options.for_writer, **options.for_data_set}
        self._where = (options.where or "TRUE") if overwrite else None
        # As in Spark's own formats, so that a later job can append nulls.
        self._schema = stored_schema(schema.toNullable())
        self._job = open_versioned(self._folder, self._options).begin_job(self._schema)

    def write(self, iterator: Iterator[pa.RecordBatch]) -> WriterCommitMessage:
        data = self._schema, (conform(batch, self._schema) for batch in iterator)
        return _Written(open_versioned(self._folder, self._options).write_for_job(self._job, data))

    def commit(self, messages: list[WriterCommitMessage | None]) -> None:
        written = [one.files for one in messages if isinstance(one, _Written)]
        open_versioned(self._folder, self._options).commit_job(self._job, written, self._where)

    def abort(self, messages: list[WriterCommitMessage | None]) -> None:
        open_versioned(self._folder, self._options).abort_job(self._job)
