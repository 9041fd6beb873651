"""A columnar file format for wide maps that defers a column's I/O until it is used.

`dally.training` and `dally.spark` are imported on their own.
"""

from dally import _native
from dally._blocks import decode_blocks, merge, read_blocks
from dally._engines import duckdb_source, scan_duckdb, scan_polars
from dally._native import CorruptFileError, Damage, LazyBatch
from dally._scan import Scan, scan
from dally._stats import IoCounts, IoStats
from dally._variant import from_variant, to_variant, variant_field
from dally._write import Writer, write

__all__ = [
    "CorruptFileError",
    "Damage",
    "IoCounts",
    "IoStats",
    "LazyBatch",
    "Scan",
    "Writer",
    "decode_blocks",
    "duckdb_source",
    "from_variant",
    "merge",
    "read_blocks",
    "scan",
    "scan_duckdb",
    "scan_polars",
    "to_variant",
    "variant_field",
    "write",
]
__version__ = _native.VERSION
