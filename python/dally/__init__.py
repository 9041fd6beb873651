"""A columnar file format for wide maps that defers a column's I/O until it is used.

`dally.training` and `dally.spark` are imported on their own.
"""

from dally import _native
from dally._blocks import decode_blocks, merge, read_blocks
from dally._description import Description, Summary
from dally._edit import Edit, Loss, Recovered, edit, recover
from dally._engines import duckdb_source, scan_duckdb, scan_polars
from dally._native import ConflictError, CorruptFileError, Damage, LazyBatch
from dally._scan import Scan, scan
from dally._stats import IoCounts, IoStats
from dally._variant import from_variant, to_variant, variant_field
from dally._versioned import Vacuumed, Version, Versioned, versioned
from dally._write import Writer, write

__all__ = [
    "ConflictError",
    "CorruptFileError",
    "Damage",
    "Description",
    "Edit",
    "IoCounts",
    "IoStats",
    "LazyBatch",
    "Loss",
    "Recovered",
    "Scan",
    "Summary",
    "Vacuumed",
    "Version",
    "Versioned",
    "Writer",
    "decode_blocks",
    "duckdb_source",
    "edit",
    "from_variant",
    "merge",
    "read_blocks",
    "recover",
    "scan",
    "scan_duckdb",
    "scan_polars",
    "to_variant",
    "variant_field",
    "versioned",
    "write",
]
__version__ = _native.VERSION
