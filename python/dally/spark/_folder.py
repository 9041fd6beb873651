"""The folder that a job writes, on a shared disk or in an object store."""

from __future__ import annotations

import contextlib
import os
import shutil
from typing import Protocol

from dally import _native
from dally._files import StorageOptions


class Folder(Protocol):
    """Names are relative to it, with `/` between their parts."""

    def prepare(self, name: str) -> str:
        """The path or URL at which `name` can now be written."""

    def names(self) -> list[str]:
        """All its files, at any depth."""

    def move(self, name: str, target: str) -> None: ...

    def delete(self, name: str) -> None: ...

    def delete_folder(self, name: str) -> None: ...


def folder_at(path: str, storage_options: StorageOptions) -> Folder:
    local = _native.local_path(path) if _native.is_url(path) else path
    return _StoreFolder(path, storage_options) if local is None else _DiskFolder(local)


class _DiskFolder:
    def __init__(self, path: str) -> None:
        # Executors have other working folders.
        self._root = os.path.abspath(path)
        if os.path.isfile(self._root):
            raise NotADirectoryError(f"Spark writes a folder of files, but {path} is a file")

    def prepare(self, name: str) -> str:
        path = os.path.join(self._root, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return path

    def names(self) -> list[str]:
        paths = [os.path.join(at, name) for at, _, names in os.walk(self._root) for name in names]
        return [os.path.relpath(path, self._root).replace(os.sep, "/") for path in paths]

    def move(self, name: str, target: str) -> None:
        os.rename(os.path.join(self._root, name), os.path.join(self._root, target))

    def delete(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.remove(os.path.join(self._root, name))

    def delete_folder(self, name: str) -> None:
        # A task that is being killed may still be writing there.
        shutil.rmtree(os.path.join(self._root, name), ignore_errors=True)


class _StoreFolder:
    def __init__(self, url: str, storage_options: StorageOptions) -> None:
        self._root = url.rstrip("/")
        self._options = {"storage_options": storage_options}

    def prepare(self, name: str) -> str:
        return f"{self._root}/{name}"

    def names(self) -> list[str]:
        return _native.list_objects(self._root, self._options)

    def move(self, name: str, target: str) -> None:
        _native.rename_object(self.prepare(name), self.prepare(target), self._options)

    def delete(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            _native.delete_object(self.prepare(name), self._options)

    def delete_folder(self, name: str) -> None:
        for inner in _native.list_objects(self.prepare(name), self._options):
            self.delete(f"{name}/{inner}")
