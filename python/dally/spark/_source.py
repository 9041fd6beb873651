"""The data source, as Spark sees it."""

from __future__ import annotations

from functools import cached_property

from pyspark.sql import SparkSession
from pyspark.sql.datasource import DataSource, DataSourceReader, DataSourceWriter
from pyspark.sql.types import StructType

from dally.spark._options import ReadOptions, WriteOptions
from dally.spark._reader import PushingReader, Reader
from dally.spark._types import spark_schema
from dally.spark._versioned import CommitWriter
from dally.spark._writer import JobWriter


class DallySource(DataSource):
    @classmethod
    def name(cls) -> str:
        return "dally"

    @cached_property
    def _read_options(self) -> ReadOptions:
        """Spark pickles the source after `schema`, and with it what that has found out."""
        return ReadOptions(self.options)

    def schema(self) -> StructType:
        return spark_schema(self._read_options.scan().schema)

    def reader(self, schema: StructType) -> DataSourceReader:
        options = self._read_options
        return (PushingReader if options.push_filters else Reader)(options, schema)

    def writer(self, schema: StructType, overwrite: bool) -> DataSourceWriter:
        options = WriteOptions(self.options)
        return (CommitWriter if options.is_versioned() else JobWriter)(options, schema, overwrite)


def register(spark: SparkSession) -> None:
    """Adds the format `dally` to a session."""
    spark.dataSource.register(DallySource)
