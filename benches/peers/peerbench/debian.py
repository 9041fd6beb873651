"""Debian's package index as a table: a row for each stanza, which is one map."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

BATCH_ROWS = 65_536
FIELDS = pa.map_(pa.string(), pa.string())


def batches(packages: Path) -> Iterator[pa.RecordBatch]:
    """The list may be compressed, if its name says how."""
    with pa.input_stream(str(packages), compression="detect") as stream:
        text = stream.read().decode()
    stanzas = [_fields(stanza) for stanza in text.split("\n\n") if stanza.strip()]
    if not stanzas:
        raise SystemExit(f"{packages} lists no packages")
    for start in range(0, len(stanzas), BATCH_ROWS):
        yield pa.record_batch({"fields": pa.array(stanzas[start : start + BATCH_ROWS], FIELDS)})


def _fields(stanza: str) -> list[tuple[str, str]]:
    fields: list[tuple[str, str]] = []
    for line in stanza.strip().split("\n"):
        if line.startswith((" ", "\t")):  # goes on with the field before
            name, value = fields.pop()
            fields.append((name, f"{value}\n{line}"))
        else:
            name, _, value = line.partition(":")
            fields.append((name, value.strip()))
    return fields
