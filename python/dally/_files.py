"""The files of a scan, in a form that can be pickled."""

from __future__ import annotations

import hashlib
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

    # In a copy of a scan of versioned data: the digest of its files, and its columns.
    _pinned: tuple[bytes, list[str]] | None = None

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
            self._dataset = self._checked(self._open())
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

    def united_by_name(self) -> Files:
        return Files(self._source, {**self._options, "union_by_name": True})

    def inputs(self) -> list[tuple[str, bool]]:
        """Each path, and whether it is one file. A versioned folder brings its own schema."""
        assert isinstance(self._source, list)
        files = set(self.openable_names())
        return [(path, path in files) for path in self._source]

    def version_of(self, folder: Path) -> int | None:
        """The version that it reads, if it is of the versioned data set in `folder`."""
        version = self.dataset.version
        return version if version and is_same_file_as(folder)(self._paths()[0]) else None

    def _checked(self, dataset: _native.Dataset) -> _native.Dataset:
        if self._pinned is not None:
            digest, columns = self._pinned
            if digest != _digest(dataset):
                raise ValueError("the data set was made anew after this scan was pickled")
            if lost := set(columns) - set(dataset.schema.names):
                raise ValueError(f"no file of this pickled scan has the column {min(lost)!r}")
        return dataset

    def _has_relative_paths(self) -> bool:
        return isinstance(self._source, list) and any(map(_is_relative, self._source))

    def _open(self) -> _native.Dataset:
        if isinstance(self._source, bytes):
            return _native.Dataset.of_split(self._source, self._options)
        return _native.Dataset(self._paths(), self._options)

    def _paths(self) -> list[str]:
        assert isinstance(self._source, list)
        paths, folder = self._source, self._folder
        if folder is not None and folder != os.getcwd():
            paths = [os.path.join(folder, path) if _is_relative(path) else path for path in paths]
        return paths

    def __getstate__(self) -> dict[str, Any]:
        state, dataset = {**self.__dict__, "_dataset": None}, self._dataset
        if dataset is None or isinstance(self._source, bytes):
            return state
        if dataset.version is not None or any("/_data/" in name for name in dataset.files):
            state["_pinned"] = _digest(dataset), dataset.schema.names
        if dataset.version is not None:
            return {**state, "_options": {**self._options, "version": dataset.version}}
        return {**state, "_source": self.openable_names()}


def _digest(dataset: _native.Dataset) -> bytes:
    """No two files of versioned data sets have the same name."""
    names = "/".join(map(os.path.basename, dataset.files))
    return hashlib.sha256(os.fsencode(names)).digest()


def _may_hold_secret(path: str) -> bool:
    return path.lower().startswith(("http://", "https://"))
