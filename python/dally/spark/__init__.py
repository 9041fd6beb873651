"""A Spark data source: `register(spark)`, then `spark.read.format("dally")`."""

from dally.spark._source import register

__all__ = ["register"]
