"""Writing."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from types import TracebackType
from typing import Any, Literal, Self, TypedDict, Unpack

import pyarrow as pa

from dally import _native, _pandas_metadata
from dally._conversion import Converter
from dally._files import Path, StorageOptions, as_list
from dally._sources import open_source
from dally._variant import with_variants

# Ctrl-C is noticed between pieces.
_PIECE_ROWS = 1 << 17


class LayoutOptions(TypedDict, total=False):
    stripe_rows: int | None
    memory: int | None
    maps: Literal["auto", "flat", "plain"]
    any_key_order: bool
    compact: bool
    key_groups: Mapping[str, Sequence[Sequence[int | str | bytes]]] | None
    row_copy: bool
    index: str | Sequence[str] | None
    sort_by: str | Sequence[str] | None
    threads: int | None


class WriteOptions(LayoutOptions, total=False):
    variant: str | Sequence[str] | None
    partition_by: str | Sequence[str] | None
    partitions: int | None
    sync_stripes: bool
    storage_options: StorageOptions | None


class Writer:
    """Writes batches one by one to a path or a URL, where the file appears whole or not at all.

    Use it in a `with` block, or call `close`. After an error, nothing is written.

    Args:
        schema: The file's. Columns are matched to it by name and converted to its types. A value
            that would change is an error, except that a float is rounded to a narrower one.
        variant: Columns to store as Variants, whatever their type in `schema`. They may hold JSON
            text, Python's values in a pandas frame, or what `to_variant` gives.
        stripe_rows: The most rows in a stripe; by default, 131,072.
        memory: What the writer may hold; by default, 640 MiB.
        maps: `"flat"` gives streams to all the keys it can; `"plain"` keeps entries together.
        any_key_order: Lets a map's keys come back in another order than they were written in.
            Where rows differ in their order, the file is smaller and chosen keys are read faster.
        compact: Makes a smaller file, slower to write and to fetch scattered rows from.
        key_groups: For each map, lists of keys to store side by side.
        row_copy: Stores each stripe a second time as whole rows, so that a few rows take a few
            small reads. The file is usually two to three times as large.
        index: Columns and map keys to look up by `=`, `IN` and `map_contains`, as in
            `["trace_id", "attributes['user.id']"]`. Of a whole map, the keys are indexed.
        sort_by: Columns and map keys to sort each stripe by, as in `["service", "ts DESC"]`.
        threads: How many encode at once; by default, one for each core.
        partitions: How many partitions the file has.
        partition_by: The columns whose hash picks a row's partition. Without it, pass
            `partition_ids` to `write`.
        sync_stripes: Writes to the path followed by `.unfinished`, syncs that file after each
            stripe, and leaves it for `dally.recover` unless the writer is closed.
        storage_options: Settings for URLs, which override the environment's.
    """

    def __init__(self, path: Path, schema: pa.Schema, **options: Unpack[WriteOptions]) -> None:
        keys, schema = as_list(options.get("partition_by")), _as_schema(schema)
        schema = with_variants(schema, as_list(options.pop("variant", None)) or ())
        if options.get("partitions") is not None or options.get("sort_by"):
            schema = _pandas_metadata.with_corrected(schema, rows_have_moved=True)
        self._converter = Converter(schema, rounds_floats=True)
        self._writer = _native.Writer(path, schema, {**options, "partition_by": keys})
        self._is_done = False

    def write(self, data: Any, partition_ids: Iterable[int] | None = None) -> None:
        """Adds the rows of anything that `dally.write` takes, each with its partition if needed."""
        try:
            ids = None if partition_ids is None else _as_ids(partition_ids)
            done = 0
            for batch in open_source(data, self._converter.schema)[1]:
                for start in range(0, batch.num_rows, _PIECE_ROWS):
                    piece = self._converter.batch(batch.slice(start, _PIECE_ROWS))
                    self._writer.write(piece, None if ids is None else ids.slice(done, len(piece)))
                    done += len(piece)
            if ids is not None and len(ids) != done:
                raise ValueError(f"there are {len(ids)} ids for {done} rows")
        except BaseException:
            # Some of the rows may be missing.
            self._writer.abort()
            raise

    def end_stripe(self) -> None:
        """Ends the open stripe now, for example where a sort key changes."""
        self._writer.end_stripe()

    @property
    def bytes_written(self) -> int:
        """The bytes of the file so far, while it is open. Rows that are still held do not count."""
        return self._writer.bytes_written

    def insert_metadata(self, key: str, value: str) -> None:
        """Adds a pair to the metadata of the file's schema, or replaces the one with this key.

        It can be called at any time before `close`, so it suits totals and offsets.
        """
        self._writer.insert_metadata(key, value)

    def close(self) -> None:
        """Completes the file and puts it in place."""
        if not self._is_done:
            self._writer.finish()
            self._is_done = True

    def abort(self) -> None:
        """Discards what was written. An old file at the path stays as it was."""
        self._writer.abort()
        self._is_done = True

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if kind is None:
            self.close()
        else:
            self.abort()


def _as_schema(given: Any) -> pa.Schema:
    try:
        return given if isinstance(given, pa.Schema) else pa.schema(given)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"schema must be an Arrow schema, or a dict of Arrow types: {error}"
        ) from None


def _as_ids(given: Iterable[int]) -> pa.Array:
    ids = pa.array(given).cast(pa.uint32())
    if ids.null_count:
        raise ValueError("a partition id is null")
    return ids.combine_chunks() if isinstance(ids, pa.ChunkedArray) else ids


def write(
    data: Any, path: Path, *, schema: pa.Schema | None = None, **options: Unpack[WriteOptions]
) -> None:
    """Writes a file to a path or a URL, with the options of `Writer`. An old one is replaced.

    `data` is any Arrow table, stream or batch, such as those of pyarrow, Polars, DuckDB and pandas,
    or a pyarrow data set, a `Scan`, or an iterable of them. A stream is never held whole. Without
    a `schema`, the file has that of the data, or of its first part.
    """
    variants = as_list(options.get("variant")) or []
    wanted = None if schema is None else with_variants(_as_schema(schema), variants)
    own, batches = open_source(data, wanted, variants if wanted is None else ())
    if own is None and wanted is None:
        raise ValueError("there is no batch to take a schema from; pass schema, or an empty table")
    schema = own if wanted is None else _pandas_metadata.carried_over(own, wanted)
    with Writer(path, schema, **options) as writer:
        writer.write(batches)
