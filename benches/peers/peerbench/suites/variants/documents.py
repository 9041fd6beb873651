"""The data sets as JSON Lines, and the trace table's attributes as typed maps."""

import gzip
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ... import store
from ...arrays import entries, write_batches
from ...model import Table

INTEGER = r"^-?(0|[1-9][0-9]{0,17})$"
LITERAL = r"^(-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?|true|false)$"
TYPED_MAPS: dict[type, str] = {int: "integers", str: "texts"}


@dataclass(frozen=True)
class Documents:
    """JSON Lines, of which `column` is the Variant."""

    title: str
    table: Table
    column: str


def traces(table: Table) -> Documents:
    def generate(path: Path) -> None:
        with path.open("w") as lines:
            for batch in store.batches(table):
                lines.writelines(_lines(batch).to_pylist())

    as_json = Table(f"{table.name}-json", generate, store.rows(table), suffix="jsonl")
    return Documents("Traces", as_json, "attributes")


def mdn(original: Path, scale: float) -> Documents:
    """Another file, or a newer one, gives another table. A trial takes the first lines."""

    def opened() -> IO[bytes] | gzip.GzipFile:
        return gzip.open(original) if original.suffix == ".gz" else original.open("rb")

    def generate(path: Path) -> None:
        with opened() as lines:
            path.write_bytes(b"".join(islice(lines, rows)))

    with opened() as lines:
        rows = max(1, round(sum(1 for _ in lines) * min(1, scale)))
    name = f"mdn-{store.digest(store.stamp(original.resolve()), rows)[:6]}"
    return Documents("MDN", Table(name, generate, rows, suffix="jsonl"), "compat")


def typed_maps(table: Table) -> Table:
    """The trace table with a map of its integer attributes and one of its text attributes."""

    def split(batch: pa.RecordBatch) -> pa.RecordBatch:
        offsets, pairs = entries(batch["attributes"])
        keys, values = pairs.flatten()
        batch = batch.drop_columns("attributes")
        for kind, is_kept, value_type in [
            (int, pc.match_substring_regex(values, INTEGER), pa.int64()),
            (str, pc.invert(pc.match_substring_regex(values, LITERAL)), pa.string()),
        ]:
            kept = np.flatnonzero(is_kept.to_numpy(zero_copy_only=False))
            ends = np.searchsorted(kept, offsets).astype(np.int32)
            maps = pa.MapArray.from_arrays(
                ends, keys.take(kept), values.take(kept).cast(value_type)
            )
            batch = batch.append_column(TYPED_MAPS[kind], maps)
        return batch

    return Table(
        f"{table.name}-typed", lambda path: write_batches(path, map(split, store.batches(table)))
    )


def _lines(batch: pa.RecordBatch) -> pa.Array:
    fields = [
        _joined(f'"{name}":', _json(batch[name], is_typed=name == "attributes"))
        for name in batch.schema.names
    ]
    return _joined("{", pc.binary_join_element_wise(*fields, ","), "}\n")


def _json(column: pa.Array, is_typed: bool) -> pa.Array:
    if pa.types.is_map(column.type):
        offsets, pairs = entries(column)
        keys, values = pairs.flatten()
        members = _joined(_quoted(keys), ":", _json(values, is_typed))
        return _joined("{", pc.binary_join(pa.ListArray.from_arrays(offsets, members), ","), "}")
    if pa.types.is_timestamp(column.type):
        return _quoted(pc.strftime(column, "%Y-%m-%dT%H:%M:%SZ"))
    if pa.types.is_integer(column.type):
        return column.cast(pa.string())
    if is_typed:
        return pc.if_else(pc.match_substring_regex(column, LITERAL), column, _quoted(column))
    return _quoted(column)


def _quoted(texts: pa.Array) -> pa.Array:
    """The generator makes no text that needs escapes."""
    return _joined('"', texts, '"')


def _joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")
