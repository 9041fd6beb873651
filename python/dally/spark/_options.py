"""Spark's options, which are all text, as Dally's."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from dally import _native
from dally._scan import Scan, scan

_STORAGE = "storage."


def _flag(text: str) -> bool:
    return {"true": True, "false": False}[text.lower()]


_Parsers = Mapping[str, Callable[[str], Any]]
_READ: _Parsers = {
    "path": str,
    "paths": json.loads,
    "split_bytes": int,
    "version": int,
    "push_filters": _flag,
    **dict.fromkeys(["columns", "filter", "keys_as", "file_names"], str),
    **dict.fromkeys(["union_by_name", "hive_partitioning", "mmap", "prune", "reverse"], _flag),
    **dict.fromkeys(["threads", "batch_bytes", "batch_rows", "memory", "prefetch"], int),
}
_WRITE: _Parsers = {
    "path": str,
    "maps": str,
    "index": str,
    "sort_by": str,
    **dict.fromkeys(["any_key_order", "compact", "row_copy"], _flag),
    "key_groups": json.loads,
    **dict.fromkeys(["stripe_rows", "memory", "threads", "file_bytes"], int),
    "versioned": _flag,
    "partition_by": lambda text: [name.strip() for name in text.split(",")],
    **dict.fromkeys(["where", "token"], str),
}


def _parse(options: Mapping[str, str], parsers: _Parsers) -> dict[str, Any]:
    # Spark lowers the case, so `keysAs` comes as `keysas`.
    names = {name.replace("_", ""): name for name in parsers}
    # Spark runs a task on each core already.
    parsed: dict[str, Any] = {"threads": 1, "storage_options": {}}
    for key, text in options.items():
        if key.startswith(_STORAGE):
            parsed["storage_options"][key.removeprefix(_STORAGE)] = text
        elif (name := names.get(key.replace("_", ""))) is None:
            raise ValueError(f"there is no option {key!r}; the options are {', '.join(parsers)}")
        else:
            try:
                parsed[name] = parsers[name](text)
            except (KeyError, ValueError):
                raise ValueError(f"the option {name} cannot be {text!r}") from None
    return parsed


def _as_url(path: str) -> str:
    """Hadoop writes `file:/folder`."""
    return re.sub("^file:/(?!/)", "file:///", path)


class ReadOptions:
    def __init__(self, options: Mapping[str, str]) -> None:
        self._options = given = _parse(options, _READ)
        self.split_bytes: int = given.pop("split_bytes", 128 << 20)
        self.push_filters: bool = given.pop("push_filters", False)
        self._paths = [given.pop("path")] if "path" in given else []
        self._paths += given.pop("paths", [])
        if not self._paths:
            raise ValueError("give the files to read, as in load(path)")

    def scan(self) -> Scan:
        opened = scan(map(_as_url, self._paths), **self._options)
        # So that keys are listed only once, and the columns stay those that Spark was told of.
        self._options["columns"] = opened._options["columns"]
        self._options["version"] = opened.version
        return opened


class WriteOptions:
    def __init__(self, options: Mapping[str, str]) -> None:
        self.for_writer = _parse(options, _WRITE)
        if not self.for_writer.get("path"):
            raise ValueError("give the folder to write, as in save(path)")
        self.path = _as_url(self.for_writer.pop("path"))
        self.where: str | None = self.for_writer.pop("where", None)
        self._asks_for_versions = self.for_writer.pop("versioned", False) or self.where is not None
        own = self.for_writer.keys() & {"partition_by", "token", "file_bytes"}
        self.for_data_set = {name: self.for_writer.pop(name) for name in own}

    @property
    def absolute_path(self) -> str:
        """Executors have other working folders."""
        return self.path if _native.is_url(self.path) else os.path.abspath(self.path)

    def is_versioned(self) -> bool:
        """Whether the folder is a versioned data set, or an option needs it to become one."""
        if self._asks_for_versions or self.for_data_set:
            return True
        store = {"storage_options": self.for_writer["storage_options"]}
        return _native.Versioned(self.path, store).version() is not None
