"""Editing and recovering single files."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from dally import _native, _pandas_metadata
from dally._columns import Columns, column_texts
from dally._conversion import Converter
from dally._files import Files, Path, StorageOptions, as_list
from dally._sources import Batches, open_source
from dally._variant import is_variant, with_variants


def fitted(
    data: Any, table: pa.Schema | None, variant: str | Sequence[str] | None, key: str | None = None
) -> tuple[pa.Schema, Batches]:
    """The schema and batches of `data`, with the table's types for the columns that it has.

    The `key` column keeps its own, so that a key which does not fit is one that does not match.
    """
    variants = as_list(variant) or []
    known = {field.name: field.with_nullable(True) for field in table or () if field.name != key}
    for name in variants:
        if name in known and not is_variant(known[name]):
            raise ValueError(
                f"variant names the column {name!r}, which the table has as {known[name].type}; "
                "a column keeps its type, so leave variant out, or add it under another name"
            )
    guide = None if table is None else pa.schema(known.values())
    new = [name for name in variants if name not in known]
    own, batches = open_source(data, guide, new)
    if own is None and table is None:
        raise ValueError("there is no batch to take a schema from; pass an empty table")
    if own is None:
        return table, iter(())
    fields = [known.get(field.name, field) for field in own]
    schema = with_variants(pa.schema(fields, own.metadata), variants)
    schema = _pandas_metadata.with_corrected(schema, rows_have_moved=True)
    return schema, map(Converter(schema, rounds_floats=True).batch, batches)


def edit(
    path: Path, output: Path | None = None, *, storage_options: StorageOptions | None = None
) -> Edit:
    """Prepares to change one file, by copying all that the change does not touch.

    The result replaces the file, or goes to `output`. It appears whole or not at all.
    """
    return Edit(path, path if output is None else output, storage_options)


class Edit:
    """A file to change, from `dally.edit`. Each method reads it and writes the output."""

    def __init__(self, path: Path, output: Path, storage_options: StorageOptions | None) -> None:
        self._path, self._output, self._store = path, output, storage_options

    def _schema(self) -> pa.Schema:
        files = Files.at(self._path, hive_partitioning=False, storage_options=self._store)
        return files.dataset.schema

    def _run(self, **change: Any) -> None:
        _native.edit(self._path, self._output, {**change, "storage_options": self._store})

    def add(
        self, data: Any, on: str | None = None, *, variant: str | Sequence[str] | None = None
    ) -> None:
        """Adds the columns of anything that `dally.write` takes, or replaces their values.

        A map that the file has gets the new entries and keeps its others. Rows are matched `on` a
        column, or else by position. Those that `data` does not name stay as they are.
        """
        self._run(add=fitted(data, self._schema(), variant, key=on), on=on)

    def drop(self, columns: Columns) -> None:
        """Drops columns and map keys, named as in a scan: `["label", "dense[3,17]"]`."""
        self._run(drop=column_texts(columns, self._schema))

    def delete(self, where: str) -> None:
        """Deletes the rows that meet a SQL condition."""
        self._run(delete=where)


@dataclass(frozen=True)
class Loss:
    """Bytes of a broken file that held no whole stripe, with their rows if those are known."""

    start: int
    end: int
    num_rows: int | None


@dataclass(frozen=True)
class Recovered:
    """What `recover` saved. Without a footer, nothing tells how many rows were still to come."""

    num_rows: int
    num_stripes: int
    had_footer: bool
    losses: list[Loss]


def recover(
    broken: Path, output: Path, *, storage_options: StorageOptions | None = None
) -> Recovered:
    """Writes a new file of the whole stripes of one that was cut off or is damaged."""
    options = {"storage_options": storage_options}
    rows, stripes, had_footer, losses = _native.recover(broken, output, options)
    return Recovered(rows, stripes, had_footer, [Loss(*loss) for loss in losses])
