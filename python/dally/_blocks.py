"""Stripes as blocks: merging, and sending them undecoded."""

from __future__ import annotations

import itertools
import os
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias, Unpack

import pyarrow as pa

from dally import _native, _pandas_metadata
from dally._columns import Columns, column_texts
from dally._files import Files, Path, Paths, StorageOptions
from dally._scan import KeysAs, Strings
from dally._write import LayoutOptions

Buffer: TypeAlias = bytes | bytearray | memoryview


def merge(
    paths: Paths,
    output: Path,
    *,
    rewrite: bool = False,
    buffer_bytes: int | None = None,
    storage_options: StorageOptions | None = None,
    **options: Unpack[LayoutOptions],
) -> None:
    """Joins files, in order, by copying their stripes. `output` may be one of them.

    It warns if `output` is among the inputs, as when a merge is run twice, unless named alone.

    `rewrite` decodes the rows instead and writes them with the options of `Writer`, which turns
    small stripes into full ones and lets the schemas differ.
    """
    if options and not rewrite:
        raise ValueError(f"{next(iter(options))} applies only with rewrite=True")
    files = Files.at(paths, hive_partitioning=False, storage_options=storage_options)
    try:
        names = files.dataset.files
    except ValueError:
        # A versioned folder's schema differs from the first file's, which is the merge's to judge.
        files = files.united_by_name()
        names = files.dataset.files
    if files.dataset.version is None and len(set(map(_keyed_folders, names))) > 1:
        advice = "dally.write(dally.scan(paths), output) keeps them"
        warnings.warn(f"merging leaves out the values of key=value folders; {advice}", stacklevel=2)
    if files.includes_among_others(output):
        cause = f"the inputs include the output {_public_name(output)}"
        warnings.warn(f"{cause}, so the rows already in it are merged too", stacklevel=2)
    own: dict[str, Any] = {"rewrite": rewrite, "buffer_bytes": buffer_bytes}
    own["storage_options"] = storage_options
    if options.get("sort_by"):
        entry = _pandas_metadata.corrected(files.dataset.schema, rows_have_moved=True)
        own["metadata"] = entry and (_pandas_metadata.KEY, entry)
    _native.merge(files.inputs(), output, {**own, **options})


def _public_name(path: Path) -> str:
    """Without the password or signature that a URL may have."""
    name = os.fsdecode(path)
    is_remote = _native.is_url(name) and _native.local_path(name) is None
    return _native.url_name(name) if is_remote else name


def _keyed_folders(name: str) -> tuple[str, ...]:
    return tuple(folder for folder in name.replace(os.sep, "/").split("/")[:-1] if "=" in folder)


def read_blocks(
    path: Path,
    partition: int | None = None,
    *,
    mmap: bool = False,
    storage_options: StorageOptions | None = None,
) -> Iterator[memoryview]:
    """A file, or one partition, as a block stream: a head with the schema, then each stripe."""
    options = {"partition": partition, "mmap": mmap, "storage_options": storage_options}
    blocks = _native.Blocks(path, options)
    return (memoryview(block.buffers()[1]).toreadonly().cast("B") for block in blocks)


def decode_blocks(
    data: Buffer | Iterable[Buffer],
    columns: Columns | None = None,
    filter: str | None = None,
    *,
    keys_as: KeysAs = "map",
    strings: Strings | None = None,
    threads: int | None = None,
    batch_bytes: int | None = None,
    batch_rows: int | None = None,
) -> pa.RecordBatchReader:
    """Decodes a block stream from one buffer, or from many that are cut anywhere.

    A block that lies whole in a read-only buffer is decoded where it is. A writable buffer is
    copied, so it can be reused. The other arguments are those of `dally.scan`.
    """
    buffers = _buffers(data)

    def stored_schema() -> pa.Schema:
        nonlocal buffers
        head: list[pa.Array] = []
        schema = _read_head(_native.BlockDecoder({}), _recorded(buffers, head))
        buffers = itertools.chain(head, buffers)
        return schema

    options = {
        "columns": column_texts(columns, stored_schema),
        "filter": filter,
        "keys_as": keys_as,
        "strings": strings,
    }
    if keys_as != "map" and _native.needs_keys(stored_schema(), options):
        raise ValueError("the keys of a stream are not known beforehand; name them in `columns`")
    sizes = {"threads": threads, "batch_bytes": batch_bytes, "batch_rows": batch_rows}
    decoder = _native.BlockDecoder({**options, **sizes})
    schema = _pandas_metadata.with_corrected(_read_head(decoder, buffers))

    def batches() -> Iterator[pa.RecordBatch]:
        yield from iter(decoder.next_batch, None)
        for buffer in buffers:
            decoder.push(buffer)
            yield from iter(decoder.next_batch, None)
        decoder.finish()

    described = (batch.replace_schema_metadata(schema.metadata) for batch in batches())
    is_corrected = not schema.equals(decoder.schema, check_metadata=True)
    return pa.RecordBatchReader.from_batches(schema, described if is_corrected else batches())


def _read_head(decoder: _native.BlockDecoder, buffers: Iterator[pa.Array]) -> pa.Schema:
    for buffer in buffers:
        decoder.push(buffer)
        if decoder.schema is not None:
            break
    else:
        decoder.finish()
    return decoder.schema


def _recorded(buffers: Iterator[pa.Array], record: list[pa.Array]) -> Iterator[pa.Array]:
    for buffer in buffers:
        record.append(buffer)
        yield buffer


def _buffers(data: Any) -> Iterator[pa.Array]:
    try:
        parts = [memoryview(data)]
    except TypeError:
        parts = data
    for part in parts:
        view = memoryview(part)
        buffer = pa.py_buffer(view if view.readonly and view.c_contiguous else view.tobytes())
        yield pa.Array.from_buffers(pa.uint8(), buffer.size, [None, buffer])
