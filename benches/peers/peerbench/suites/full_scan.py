"""The peers that read a whole table of text maps, for each type of string."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..model import FIRST, File, Reader
from ..query import VIEWS, Options, Query

PARQUET: Options = {"mapped": True, "batch_rows": 1024}
VORTEX = {"batch_rows": 8192}


@dataclass(frozen=True)
class Files:
    vortex: File
    lance: File
    parquets: Sequence[File]  # DuckDB and Polars read the first
    clickhouse: File


def peers(files: Files, query: Query, mode: str) -> list[Reader]:
    """Those that can return the query's strings, with the likely winners first."""
    views = query.strings == VIEWS
    found = [
        *(Reader(f"{f.label}, mapped", f, PARQUET | {"views": views}) for f in files.parquets),
        Reader("Vortex, mapped", files.vortex, VORTEX | {"mapped": True}),
    ]
    if views:
        found.append(Reader("Polars", files.parquets[0], {"batches": True}, other_engine="polars"))
    else:
        found.append(Reader("Lance", files.lance, {"batch_rows": 4096}))
    if mode == FIRST:
        return found
    found.append(Reader("Vortex", files.vortex, VORTEX))
    found.append(Reader("DuckDB", files.parquets[0], other_engine="duckdb"))
    if not views:
        found.append(Reader(files.clickhouse.label, files.clickhouse, {"in_blocks": True}))
    return found
