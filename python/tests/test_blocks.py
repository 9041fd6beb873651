import os

import pyarrow as pa
import pytest
from tables import ids

import dally


def test_files_are_merged_in_order(table, folder):
    dally.write(table.slice(0, 400), f"{folder}/a.dally")
    dally.write(table.slice(400), f"{folder}/b.dally")
    with pytest.warns(UserWarning, match=r"include the output .*a\.dally"):
        dally.merge(folder, f"{folder}/a.dally", buffer_bytes=1 << 10)
    merged = dally.scan(f"{folder}/a.dally")
    assert merged.to_table() == table
    assert len(merged.splits(1)) == 2


@pytest.mark.filterwarnings("error")
def test_a_merge_warns_only_if_its_output_is_found_among_the_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("d")
    os.symlink("d", "link")
    dally.write(pa.table({"id": [1]}), "d/1.dally")
    dally.merge("d", "d/all.dally")
    dally.merge(["d/all.dally"], tmp_path / "d/all.dally")
    listed = ["d/all.dally", "d/1.dally"]
    for inputs in ("d", "./d/*.dally", "link", (tmp_path / "d").as_uri(), listed):
        with pytest.raises(UserWarning, match="include the output"):
            dally.merge(inputs, "d/all.dally")
    assert ids(dally.scan("d/all.dally")) == [1]


def test_a_rewrite_unites_schemas_and_stripes(tmp_path):
    paths, out = [tmp_path / "a.dally", tmp_path / "b.dally"], tmp_path / "out.dally"
    dally.write(pa.table({"id": [1]}), paths[0])
    dally.write(pa.table({"id": [2], "x": [True]}), paths[1])
    with pytest.raises(ValueError, match=r"b\.dally"):
        dally.merge(paths, out)
    with pytest.raises(ValueError, match="rewrite"):
        dally.merge(paths, out, compact=True)
    assert sorted(os.listdir(tmp_path)) == ["a.dally", "b.dally"]
    dally.merge(paths, out, rewrite=True, compact=True)
    assert dally.scan(out).to_table().to_pydict() == {"id": [1, 2], "x": [None, True]}
    assert len(dally.scan(out).splits(1)) == 1


def test_a_merge_warns_that_it_leaves_out_folder_columns(table, tmp_path):
    for day in ("day=1", "day=2"):
        (tmp_path / day).mkdir()
        dally.write(table, tmp_path / day / "a.dally")
    with pytest.warns(UserWarning, match="key=value"):
        dally.merge(tmp_path, tmp_path / "all.dally")


def test_partitions_are_scanned_and_sent(table, folder):
    path = f"{folder}/a.dally"
    dally.write(table, path, partition_by="id", partitions=4)
    parts = [dally.scan(path, partition=number).to_table() for number in range(4)]
    assert all(map(len, parts))
    assert pa.concat_tables(parts).sort_by("id") == table
    assert dally.decode_blocks(dally.read_blocks(path, 2)).read_all() == parts[2]
    with pytest.raises(ValueError, match="no partition 4"):
        dally.read_blocks(path, 4)


def reused(data):
    buffer = bytearray(999)
    for start in range(0, len(data), len(buffer)):
        piece = data[start : start + len(buffer)]
        buffer[: len(piece)] = piece
        yield memoryview(buffer)[: len(piece)]


@pytest.mark.parametrize("form", [bytes, bytearray, memoryview, pa.py_buffer, reused])
def test_blocks_are_decoded_from_any_buffer(path, form):
    data = b"".join(dally.read_blocks(path, mmap=True))
    asked = {"columns": ["id", {"dense": [3]}], "filter": "score > 0.5", "keys_as": "struct"}
    assert (
        dally.decode_blocks(form(data), **asked).read_all() == dally.scan(path, **asked).to_table()
    )


def test_a_stream_that_is_cut_or_damaged_is_an_exception(path):
    blocks = list(dally.read_blocks(path))
    assert ids(dally.decode_blocks(blocks[:3]).read_next_batch()) == list(range(100))
    for wrong in (b"", blocks[0][:-1], blocks[:-1], blocks[:2] + blocks[3:], blocks + blocks[-1:]):
        with pytest.raises(dally.CorruptFileError):
            dally.decode_blocks(wrong).read_all()
    with pytest.raises(TypeError, match="bytes-like"):
        dally.decode_blocks("text")
