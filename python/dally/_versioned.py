"""Versioned data sets."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Unpack

from dally import _native
from dally._columns import Columns, column_texts
from dally._edit import fitted
from dally._files import Files, Path, StorageOptions, as_list
from dally._scan import Scan, scan
from dally._write import LayoutOptions


@dataclass(frozen=True)
class Version:
    """One version in the history of a data set."""

    number: int
    time: datetime
    operation: str
    num_files: int
    num_rows: int
    token: str | None


@dataclass(frozen=True)
class Vacuumed:
    """What a vacuum removed, and how many unfinished writers it spared."""

    num_versions: int
    num_files: int
    num_bytes: int
    writers_under_way: int


def versioned(
    folder: Path,
    *,
    file_bytes: int | None = None,
    storage_options: StorageOptions | None = None,
    **options: Unpack[LayoutOptions],
) -> Versioned:
    """The versioned data set in a folder or at a URL. The first append or overwrite makes it.

    Args:
        file_bytes: A file ends with the stripe that takes it to this size; by default, 256 MiB.
        storage_options: Settings for URLs, which override the environment's.
        options: Those of `Writer` for the layout of new files. The data set records `row_copy`,
            `index` and `sort_by`, so that later writers do the same.
    """
    if name := min(options.keys() - LayoutOptions.__annotations__.keys(), default=None):
        is_of_change = name in ("partition_by", "token", "variant")
        hint = "; pass it to a change, such as append" if is_of_change else ""
        raise TypeError(f"dally.versioned has no option {name!r}{hint}")
    return Versioned(folder, {**options, "file_bytes": file_bytes}, storage_options)


def open_versioned(folder: Path, options: Mapping[str, Any]) -> _native.Versioned:
    lists = {name: as_list(options.get(name)) for name in ("partition_by", "index", "sort_by")}
    return _native.Versioned(folder, {**options, **lists})


def _names_files(data: Any) -> bool:
    several = data if isinstance(data, list | tuple) and data else [data]
    return all(isinstance(one, str | os.PathLike) for one in several)


class Versioned:
    """A folder of files that changes by atomic commits, from `dally.versioned`.

    Each change returns the number of the version that it made, or of the latest if there was
    nothing to do. With a `token`, a change happens once, however often it is tried. One that
    cannot follow another writer's raises `ConflictError`, and changes nothing.
    """

    def __init__(
        self, folder: Path, options: dict[str, Any], storage_options: StorageOptions | None
    ) -> None:
        name = os.fsdecode(folder)
        self._folder = name if _native.is_url(name) else os.path.abspath(name)
        self._store = None if storage_options is None else dict(storage_options)
        self._options = options
        # Mistakes are raised here, and not at first use.
        self._open()

    def _open(self, **more: Any) -> _native.Versioned:
        options = {**self._options, **more, "storage_options": self._store}
        return open_versioned(self._folder, options)

    @property
    def version(self) -> int | None:
        """The number of the latest version, or None if there is none yet."""
        return self._open().version()

    def scan(
        self, columns: Columns | None = None, filter: str | None = None, **options: Any
    ) -> Scan:
        """As `dally.scan` of its folder."""
        return scan(self._folder, columns, filter, **{"storage_options": self._store, **options})

    def append(
        self,
        data: Any,
        *,
        partition_by: str | Sequence[str] | None = None,
        variant: str | Sequence[str] | None = None,
        token: str | None = None,
    ) -> int:
        """Adds the rows of anything that `dally.write` takes, or of Dally files by their paths.

        The first rows give the data set its schema, its Variants and its partitions. Later ones
        are converted to its types, and are null in the columns that they lack.
        """
        return self._put(data, None, variant, partition_by=partition_by, token=token)

    def overwrite(
        self,
        data: Any,
        where: str,
        *,
        partition_by: str | Sequence[str] | None = None,
        variant: str | Sequence[str] | None = None,
        token: str | None = None,
    ) -> int:
        """Deletes the rows that meet a SQL condition and appends `data`, in one commit."""
        if not isinstance(where, str):
            raise TypeError('where must be a SQL condition, such as "TRUE" for all rows')
        return self._put(data, where, variant, partition_by=partition_by, token=token)

    def _put(
        self, data: Any, where: str | None, variant: str | Sequence[str] | None, **more: Any
    ) -> int:
        own = self._open(**more)
        if done := own.already_done("append" if where is None else "overwrite"):
            return done
        if _names_files(data):
            files = Files.at(data, union_by_name=True, storage_options=self._store)
            # The values of `key=value` folders are in no stripe that could be copied.
            if variant is None and not files.has_folder_columns():
                return own.append_files(files.inputs(), where)
            data = scan(data, union_by_name=True, storage_options=self._store)
        return own.append(fitted(data, own.schema(), variant), where)

    def add(
        self,
        data: Any,
        on: str | None = None,
        *,
        version: int | None = None,
        variant: str | Sequence[str] | None = None,
        token: str | None = None,
    ) -> int:
        """Adds or replaces columns and map keys in all files, as `dally.edit` does in one.

        `version` is the one that `data` was computed from. If the files have changed since, this
        raises `ConflictError`. An add by position needs it, unless `data` is a scan of this folder.
        """
        if version is None and on is None and isinstance(data, Scan):
            version = data._files.version_of(self._folder)
        own = self._open(token=token, version=version)
        if done := own.already_done("add"):
            return done
        return own.add(fitted(data, own.schema(), variant, key=on), on)

    def drop(self, columns: Columns, *, token: str | None = None) -> int:
        """Drops columns and map keys, named as in a scan: `["label", "dense[3,17]"]`."""
        own = self._open(token=token)
        return own.drop(column_texts(columns, lambda: self.scan().schema) or [])

    def delete(self, where: str, *, token: str | None = None) -> int:
        """Deletes the rows that meet a SQL condition. Old versions have them until a `vacuum`."""
        return self._open(token=token).delete(where)

    def compact(self, *, token: str | None = None) -> int:
        """Joins the small files of each partition, and makes full stripes of their rows."""
        return self._open(token=token).compact()

    def history(self) -> list[Version]:
        """The versions that no vacuum has removed, the oldest first."""
        return [Version(*entry) for entry in self._open().history()]

    def vacuum(self, keep: int, *, abandon_after: timedelta | None = None) -> Vacuumed:
        """Removes all but the latest `keep` versions, and the files that none of those has.

        It spares what a writer needs until that is `abandon_after` old; by default, 24 hours.
        """
        return Vacuumed(*self._open(abandon_after=abandon_after).vacuum(keep))

    def __repr__(self) -> str:
        is_remote = _native.is_url(self._folder) and _native.local_path(self._folder) is None
        return (
            f"<dally.Versioned {_native.url_name(self._folder) if is_remote else self._folder!r}>"
        )
