"""Shows that the specification is enough to read the golden versioned data sets."""

from pathlib import Path

import pytest
from cursor import FormatError
from manifests import read_columns, read_manifest, read_versions

FOLDER = Path(__file__).parents[1] / "golden" / "log1"
EDITED = FOLDER.with_name("log1_edits")


def test_each_version_has_its_rows() -> None:
    found = {}
    for manifest in read_versions(FOLDER):
        entries = manifest.listed + manifest.own
        assert all(set(entry.bounds) == {0, 1, 3} for entry in entries)
        files = [read_columns(FOLDER, manifest, entry) for entry in entries]
        ids = [int.from_bytes(id_, "little") for file in files for id_ in file["id"]]
        found[manifest.version] = manifest.operation, ids
    assert found == {
        1: ("append", [0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11]),
        2: ("delete", [0, 3, 6, 9, 1, 7, 10, 2, 5, 8, 11]),
        3: ("append", [0, 3, 6, 9, 1, 7, 10, 2, 5, 8, 11, 12, 13]),
    }


def test_the_latest_has_every_part_of_a_manifest() -> None:
    latest = read_versions(FOLDER)[0]
    assert (len(latest.listed), len(latest.own)) == (3, 1)
    assert latest.tokens == [("first", "append", 1), ("last", "append", 3)]
    assert (latest.partition_by, latest.indexed, latest.sorted_by) == (
        ["day"],
        ["id"],
        ["id"],
    )


def test_each_version_has_its_edits() -> None:
    def number(value: bytes | None) -> int | None:
        return None if value is None else int.from_bytes(value, "little")

    found = {}
    for manifest in read_versions(EDITED):
        files = [read_columns(EDITED, manifest, entry) for entry in manifest.own]
        rows = [dict(zip(file, row)) for file in files for row in zip(*file.values())]
        found[manifest.version] = (
            manifest.operation,
            [number(row["id"]) for row in rows],
            [number(row["label"]) for row in rows if "label" in row],
            {key for row in rows for key, _ in row["tags"]},
            "score" in rows[0],
        )
    keys, labels = {b"k0", b"k1", b"k2"}, [None, 20, None, None]
    assert found == {
        1: ("append", [0, 2, 1, 3], [], keys, True),
        2: ("add", [0, 2, 1, 3], labels, keys, True),
        3: ("drop", [0, 2, 1, 3], labels, {b"k1", b"k2"}, False),
        4: ("overwrite", [0, 2, 4, 5], labels, {b"k0", b"k1"}, False),
        5: ("compact", [0, 2, 4, 5], labels, {b"k0", b"k1"}, False),
    }


def test_the_latest_with_edits_has_the_other_parts_of_a_manifest() -> None:
    latest = read_versions(EDITED)[0]
    assert latest.row_copy and latest.writer_features == ["example"]
    assert latest.sections == [("example", b"\1\2\3")]
    nulls = {own for entry in latest.own for own, _ in entry.bounds.values()}
    assert nulls == {0, 1, 2}


def test_a_changed_byte_is_refused() -> None:
    data = min((FOLDER / "_versions").iterdir()).read_bytes()
    for at in range(len(data)):
        with pytest.raises(FormatError):
            read_manifest(FOLDER, data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
