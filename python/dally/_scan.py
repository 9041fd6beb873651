"""Reading."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import pyarrow as pa

from dally import _display, _native, _pandas_metadata
from dally._columns import Columns, column_texts
from dally._description import Description
from dally._files import Files, Paths, StorageOptions
from dally._native import Damage, LazyBatch
from dally._stats import IoStats, io_stats

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

_SHOWN_ROWS, _SHOWN_COLUMNS = 5, 30
# The display applies a filter only to the first rows. Finding those reads every footer.
_SEARCHED_ROWS, _SEARCHED_FILES = 100_000, 100

KeysAs: TypeAlias = Literal["map", "struct", "columns"]
Strings: TypeAlias = Literal["plain", "view", "dictionary"]


def scan(
    paths: Paths,
    columns: Columns | None = None,
    filter: str | None = None,
    *,
    keys_as: KeysAs = "map",
    strings: Strings | None = None,
    predicate: Callable[[LazyBatch], Any] | None = None,
    predicate_columns: Columns | None = None,
    rows: Iterable[int] | None = None,
    limit: int | None = None,
    reverse: bool = False,
    row_numbers: str | None = None,
    file_names: str | None = None,
    partition: int | None = None,
    skip_damaged: Callable[[Damage], object] | None = None,
    version: int | None = None,
    union_by_name: bool = False,
    hive_partitioning: bool = True,
    mmap: bool = False,
    storage_options: StorageOptions | None = None,
    io: Literal["deferred", "eager"] = "deferred",
    prune: bool = True,
    read_from: Literal["columns", "row_copy"] | None = None,
    threads: int | None = None,
    batch_bytes: int | None = None,
    batch_rows: int | None = None,
    memory: int | None = None,
    prefetch: int | None = None,
) -> Scan:
    """Opens files as one table, and describes what to read of it.

    Only a footer is read yet, unless keys must be listed to become columns or a struct's fields.

    Args:
        paths: A file, folder, glob or URL, or several.
        columns: Columns, struct fields and map keys, as in `["id", "user.city", "tags['name']"]`,
            or a dict of the keys to read of each, as in `{"id": None, "dense": [3, 17]}`.
            Text may also have `AS`, casts, `tags[*]`, `tags[LIKE 'a%']` and paths in Variants.
        filter: A SQL condition, which may use columns that are not read out.
        keys_as: Whether chosen keys come back as a map, as a struct, or as columns named like
            `tags.name`. As columns, a map whose keys are not chosen gives all of them.
        strings: The type of text at any depth, in map keys and for `predicate` too; by default,
            as it was written. Views and dictionaries do not copy a string for each of its rows.
        predicate: Gives a boolean for each row of a `LazyBatch`. It runs after `filter`, on
            several threads, and only the columns that it touches are loaded.
        predicate_columns: What `predicate` can ask for; by default, every column.
        rows: Starts from only these row numbers. They come in the order of the files, once each.
        limit: Stops after this many rows have passed the filters.
        reverse: Gives the rows last first, so that with `limit` only the end is read.
        row_numbers: Adds a column of this name with each row's number, as `rows` and `Scan.take`
            count them. A run then reads every footer first.
        file_names: Adds a column of this name with the path or URL of each row's file.
        partition: Reads this partition of every file.
        skip_damaged: Leaves out each stripe in which the scan meets damage, and is called for it,
            on any thread. That about doubles the time. What it raises is printed and ignored. For
            a file whose footer is damaged, `stripe` is None and `num_rows` is 0.
        version: The version of a versioned data set; by default, the latest at this call.
        union_by_name: Lets the files' schemas differ.
        hive_partitioning: Makes columns of `key=value` folders.
        mmap: Maps local files. If one is then cut short, the system ends the process.
        storage_options: Settings for URLs, which override the environment's. Among them,
            `concurrency` bounds the requests in flight, and ranges within `max_gap` become one.
        io: `"eager"` reads every column whole before filtering, for comparison.
        prune: Whether statistics and indexes may rule out stripes and chunks.
        read_from: Which copy to read where a file has a row copy; by default, the cheaper.
        threads: How many decode at once; by default, one for each core.
        batch_bytes: The size to keep a batch under; by default, 4 MiB.
        batch_rows: The most rows in a batch; by default, 65,536.
        memory: What the scan may hold as it reads ahead; by default, 512 MiB.
        prefetch: Files and stripes under way at once; by default, 64 for URLs and else 20.
    """
    files = Files.at(
        paths,
        version=version,
        union_by_name=union_by_name,
        hive_partitioning=hive_partitioning,
        mmap=mmap,
        storage_options=None if storage_options is None else dict(storage_options),
    )
    options: dict[str, Any] = {
        "columns": column_texts(columns, lambda: files.dataset.schema),
        "filter": filter,
        "keys_as": keys_as,
        "strings": strings,
        "predicate": predicate,
        "predicate_columns": column_texts(predicate_columns, lambda: files.dataset.schema),
        "limit": limit,
        "reverse": reverse,
        "row_numbers": row_numbers,
        "file_names": file_names,
        "partition": partition,
        "skip_damaged": skip_damaged,
        "io": io,
        "prune": prune,
        "read_from": read_from,
        "threads": threads,
        "batch_bytes": batch_bytes,
        "batch_rows": batch_rows,
        "memory": memory,
        "prefetch": prefetch,
    }
    if isinstance(rows, range) and rows.step == 1:
        options["row_range"] = (rows.start, rows.stop)
    elif rows is not None:
        options["rows"] = _numbers(rows)
    opened = Scan(files, options)
    # Mistakes are raised here, and not at first use.
    bound = opened._bound
    # Copies and splits must have the same columns, whichever keys their own rows have.
    options.update(bound.listed_options())
    return opened


def _numbers(rows: Iterable[int]) -> list[int]:
    # Arrow's and NumPy's arrays convert themselves far faster than they iterate.
    convert = getattr(rows, "to_pylist", None) or getattr(rows, "tolist", None)
    return list(rows if convert is None else convert())


def _described_for_pandas(scan: _native.Scan, *, rows_have_moved: bool) -> _native.Scan:
    if not scan.has_metadata(_pandas_metadata.KEY):
        return scan
    entry = _pandas_metadata.corrected(scan.schema, rows_have_moved=rows_have_moved)
    return scan if entry is None else scan.with_metadata(_pandas_metadata.KEY, entry)


def _table(scan: _native.Scan) -> pa.Table:
    batches = scan.batches()
    return pa.Table.from_batches(batches, batches.schema)


class Scan:
    """What to read, from `dally.scan`. It can be run many times, on any threads, and pickled."""

    def __init__(self, files: Files, options: dict[str, Any]) -> None:
        self._files = files
        self._options = options
        self._opened: _native.Scan | None = None

    @property
    def _bound(self) -> _native.Scan:
        # Not a `cached_property`, which in Python 3.11 has a lock that a fork could leave held.
        if self._opened is None:
            opened = self._files.dataset.scan(self._options)
            have_moved = self._is_reversed or not self._files.is_one_file
            if not have_moved and opened.has_metadata(_pandas_metadata.KEY):
                have_moved = _pandas_metadata.labels_other_rows(opened.schema, self._files.count)
            self._opened = _described_for_pandas(opened, rows_have_moved=have_moved)
        return self._opened

    @property
    def _with_rows_moved(self) -> _native.Scan:
        return _described_for_pandas(self._bound, rows_have_moved=True)

    @property
    def _is_reversed(self) -> bool:
        return bool(self._options.get("reverse"))

    def _given(self, *names: str) -> list[str]:
        """Which of these arguments of `scan` it has."""
        options = {
            **self._options,
            "rows": self._options.get("rows", self._options.get("row_range")),
        }
        return [name for name in names if options.get(name) is not None]

    @property
    def schema(self) -> pa.Schema:
        """The schema of the batches."""
        return self._bound.schema

    @property
    def files(self) -> list[str]:
        """The path or URL of each file, in the order of their rows' numbers."""
        return self._files.dataset.files

    @property
    def version(self) -> int | None:
        """Which version it reads, if its files are a versioned data set."""
        return self._files.dataset.version

    def to_table(self) -> pa.Table:
        """All rows."""
        return _table(self._bound)

    def head(self, rows: int = 5) -> pa.Table:
        """The first rows. Reading stops once it has them."""
        return _table(self._first(rows))

    def _first(self, rows: int) -> _native.Scan:
        if operator.index(rows) < 0:
            raise ValueError(f"head needs 0 rows or more, not {rows}")
        own = self._options.get("limit")
        return self._bound.limit(rows if own is None else min(rows, own))

    def to_pandas(self, **options: Any) -> pd.DataFrame:
        """All rows. The options are those of `pyarrow.Table.to_pandas`."""
        return self.to_table().to_pandas(**options)

    def to_polars(self) -> pl.DataFrame:
        """All rows, with the types that `scan_polars` gives."""
        from dally._polars import data_frame

        return data_frame(self)

    def describe(self) -> Description:
        """The coverage, nulls, minimum and maximum of each column, field, key and path.

        They are exact, and cover the scan's own rows and keys. Stripes whose rows all pass the
        filter are answered from metadata, as far as that tells.
        """
        return Description(self._bound)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The rows in batches, which other threads decode ahead. None is empty."""
        return self._bound.batches()

    def lazy_batches(self) -> Iterator[LazyBatch]:
        """The rows in batches whose columns load when they are first used."""
        return self._bound.lazy_batches()

    def take(self, rows: Iterable[int]) -> pa.Table:
        """The rows with these numbers, in this order. The scan must not choose rows otherwise."""
        return pa.Table.from_batches([self._with_rows_moved.take(_numbers(rows))])

    def count(self) -> int:
        """How many rows. Without a filter, this reads only footers."""
        return self._bound.count()

    def splits(self, size: int = 128 << 20) -> list[Scan]:
        """Divides the scan, in order, into pieces of about `size` bytes of file for other workers.

        A piece is at least one stripe and at most one file. It fails if its file has changed.
        """
        if self._given("limit", "rows", "partition"):
            raise ValueError("a scan with limit, rows or partition cannot be split")
        if self._given("row_numbers"):
            raise ValueError("a scan with row_numbers cannot be split; each piece would start at 0")
        pieces = [Scan(files, self._options) for files in self._files.splits(size)]
        return pieces[::-1] if self._is_reversed else pieces

    def map_keys(
        self,
        column: str,
        *,
        filter: str | None = None,
        prefix: str = "",
        metadata_only: bool = False,
    ) -> dict[Any, int]:
        """A map's keys in all of the files, most common first, with how many rows have each.

        For a Variant, each key is a path and a type, such as `("user.age", "integer")`. It ignores
        the scan's own choice of rows and keys, and warns if there is one.

        Args:
            filter: Counts only the rows that meet this SQL condition.
            prefix: Lists only the keys or paths that start with this.
            metadata_only: Reads no data, and so misses the keys that have no streams of their own.
                It cannot go with a filter.
        """
        rows = self._files.dataset.scan({"filter": filter})
        keys = rows.map_keys(column, prefix, metadata_only)
        ignored = self._given("filter", "predicate", "rows", "limit", "partition", "skip_damaged")
        if self._bound.chooses_keys_of(column):
            ignored.append("choice of keys")
        if ignored:
            parts = " and ".join(ignored)
            warnings.warn(
                f"map_keys ignores the scan's {parts}; it counts whole files", stacklevel=2
            )
        return keys

    def io_stats(self) -> IoStats:
        """What all runs of this scan have read so far, in this process."""
        return io_stats(self._files.dataset.io_stats())

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        """Starts a new run. As the protocol allows, a requested schema is left to the caller."""
        return self._bound.stream()

    def __getstate__(self) -> dict[str, Any]:
        options = self._options
        if self._files.may_gain_columns and options["columns"] is None:
            options = {**options, "columns": self._files.dataset.schema.names}
        return {"_files": self._files, "_options": options, "_opened": None}

    def _place(self) -> str:
        first, *others = [repr(name) for name in self.files] or ["no files"]
        return f"{first} and {len(others)} more" if others else first

    def _preview(self) -> tuple[Scan | None, str]:
        """A scan whose first rows take little reading, if there is one, and what to say of them."""
        if not self._given("filter", "predicate", "skip_damaged"):
            return self, "The first rows."
        is_plain = not (self._given("predicate", "skip_damaged", "rows") or self._is_reversed)
        if not is_plain or len(self.files) > _SEARCHED_FILES:
            return None, "Finding rows may take long; head() gives them."
        start = Scan(self._files, {**self._options, "row_range": (0, _SEARCHED_ROWS)})
        return start, f"The first matches among the first {_SEARCHED_ROWS:,} rows."

    def _repr_html_(self) -> str:
        fields = list(self.schema)
        shown, (preview, note) = fields[:_SHOWN_COLUMNS], self._preview()
        names, rows = [field.name for field in shown], []
        if preview is not None:
            first = preview._first(_SHOWN_ROWS)
            # Columns that share a name cannot be chosen by it.
            if len(shown) < len(fields) == len({field.name for field in fields}):
                first = first.select(names)
            rows = _display.rows_of(_table(first).select(range(len(shown))))
        count = f"{len(shown)} of {len(fields):,} columns. " if len(shown) < len(fields) else ""
        heads = [names, [_display.type_name(field) for field in shown]]
        return _display.html_table(heads, rows, f"Scan of {self._place()}. {count}{note}")

    def __repr__(self) -> str:
        return f"<dally.Scan of {self._place()}: {', '.join(self.schema.names)}>"
