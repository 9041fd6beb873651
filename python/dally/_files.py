"""The files of a scan, in a form that can be pickled."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from dally import _native

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Iterable[Path]
StorageOptions: TypeAlias = Mapping[str, str | int | bool]


def as_list(names: str | Iterable[str] | None) -> list[str] | None:
    """One string is one name, and not its characters."""
    if names is None:
        return None
    return [names] if isinstance(names, str) else list(names)


def _as_texts(paths: Paths) -> list[str]:
    if isinstance(paths, str | os.PathLike):
        return [os.fsdecode(paths)]
    # A file's contents are iterable too.
    if isinstance(paths, bytes) or hasattr(paths, "read") or not isinstance(paths, Iterable):
        raise TypeError(f"expected a path or a URL, or several, not {type(paths).__name__}")
    return [os.fsdecode(path) for path in paths]


def _is_relative(name: str) -> bool:
    return not os.path.isabs(name) and not _native.is_url(name)


def is_same_file_as(name: Path) -> Callable[[Path], bool]:
    def place(path: Path) -> str:
        name = os.fsdecode(path)
        local = _native.local_path(name) if _native.is_url(name) else name
        return _native.url_name(name) if local is None else os.path.realpath(local)

    wanted = place(name)
    return lambda other: place(other) == wanted


class Files:
    """A data set, or one split of it. A copy in another process opens the same files when used."""

    def __init__(
        self, source: list[str] | bytes, options: dict[str, Any], split_rows: int | None = None
    ) -> None:
        self.split_rows = split_rows
        self._source = source
        self._options = options
        self._folder = os.getcwd() if self._has_relative_paths() else None
        self._dataset: _native.Dataset | None = None

    @classmethod
    def at(cls, paths: Paths, **options: Any) -> Files:
        return cls(_as_texts(paths), options)

    @property
    def dataset(self) -> _native.Dataset:
        if self._dataset is None:
            self._dataset = self._open()
        return self._dataset

    @property
    def may_gain_columns(self) -> bool:
        """Whether a copy in another working folder would find `key=value` folders in this one's."""
        return "=" in (self._folder or "")

    @property
    def is_one_file(self) -> bool:
        is_listed = isinstance(self._source, list) and self.dataset.version is None
        return is_listed and len(self.dataset.files) == 1

    def includes_among_others(self, path: Path) -> bool:
        """Whether the file at `path` is one of them, unless it is all that was named."""
        named = self._source if isinstance(self._source, list) else []
        is_it = is_same_file_as(path)
        return any(map(is_it, self.dataset.files)) and list(map(is_it, named)) != [True]

    def has_folder_columns(self) -> bool:
        """Whether some file may get a value from a `key=value` folder."""
        in_folders = any("=" in os.path.dirname(name) for name in self.dataset.files)
        return in_folders and self.dataset.version is None

    def count(self) -> int:
        """The rows of all the files, from their footers."""
        return sum(rows for _, rows in self.dataset.splits(sys.maxsize))

    def splits(self, size: int) -> list[Files]:
        return [Files(split, self._options, rows) for split, rows in self.dataset.splits(size)]

    def openable_names(self) -> list[str]:
        """Each file as it was listed, with the query or password that an HTTP URL was given."""
        names = self.dataset.files
        if isinstance(self._source, bytes):
            return names
        secret = [path for path in self._source if _may_hold_secret(path)]
        given = {_native.url_name(url): url for url in secret}
        return [given.get(name, name) for name in names]

    def _has_relative_paths(self) -> bool:
        return isinstance(self._source, list) and any(map(_is_relative, self._source))

    def _open(self) -> _native.Dataset:
        if isinstance(self._source, bytes):
            return _native.Dataset.of_split(self._source, self._options)
        paths, folder = self._source, self._folder
        if folder is not None and folder != os.getcwd():
            paths = [os.path.join(folder, path) if _is_relative(path) else path for path in paths]
        return _native.Dataset(paths, self._options)

    def __getstate__(self) -> dict[str, Any]:
        if self._dataset is not None and self._dataset.version is not None:
            options = {**self._options, "version": self._dataset.version}
            return {**self.__dict__, "_options": options, "_dataset": None}
        is_listed = self._dataset is not None and isinstance(self._source, list)
        source = self.openable_names() if is_listed else self._source
        return {**self.__dict__, "_source": source, "_dataset": None}


def _may_hold_secret(path: str) -> bool:
    return path.lower().startswith(("http://", "https://"))
