"""Public files of Variants and of JSON, through the command."""

import gzip
import json
import os
import subprocess
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from variant_bytes import meaning, meanings

import dally

SAMPLES = Path(os.environ.get("DALLY_CORPUS", "corpus")).absolute().parent / "samples"
SHREDDED = SAMPLES / "parquet-variant/shredded_variant"
# DuckDB 2.0 fails on these originals, which leave out a `value`.
BEYOND_DUCKDB = {41, 88, 131, 132, 138}

pytestmark = pytest.mark.skipif(
    not SHREDDED.is_dir() or "DALLY" not in os.environ, reason="no samples, or no command"
)


def command(*arguments, check=True):
    done = subprocess.run([os.environ["DALLY"], *arguments], capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stderr
    return done


def cases():
    listed = SHREDDED / "cases.json"
    found = json.loads(listed.read_text()) if listed.exists() else []
    return [pytest.param(one, id=str(one["case_number"])) for one in found if "parquet_file" in one]


def in_duckdb(path):
    """Each value with its type, of whatever width."""
    kind = "regexp_replace(variant_typeof(var), '^U?INT.*|[(].*', '')"
    return duckdb.sql(f"SELECT var::VARCHAR, {kind} FROM '{path}'").fetchall()


@pytest.mark.parametrize("case", cases())
def test_a_parquet_case_has_its_value_or_is_refused(case, tmp_path):
    original, ours = SHREDDED / case["parquet_file"], tmp_path / "a.dally"
    done = command("convert", original, ours, check=False)
    # The notes say that a reader may either refuse the file or give its value.
    if "error_message" in case or ("notes" in case and done.returncode):
        assert done.returncode == 1 and not ours.exists()
        message = done.stderr.replace(str(original), "")
        assert "var" in message.lower() and "panic" not in message
        return
    assert done.returncode == 0, done.stderr
    names = case.get("variant_files") or [case["variant_file"]]
    expected = [name and meaning((SHREDDED / name).read_bytes()) for name in names]
    assert meanings(dally.scan(ours).to_table()["var"]) == expected
    command("convert", ours, tmp_path / "a.parquet")
    assert meanings(pq.read_table(tmp_path / "a.parquet")["var"]) == expected
    found = in_duckdb(tmp_path / "a.parquet")
    if "notes" not in case and case["case_number"] not in BEYOND_DUCKDB:
        assert found == in_duckdb(original)


@pytest.mark.parametrize("maps", ["flat", "plain"])
def test_each_encoded_example_comes_back(maps, tmp_path):
    rows = [
        {"metadata": path.with_suffix(".metadata").read_bytes(), "value": path.read_bytes()}
        for path in sorted(SAMPLES.glob("parquet-variant/variant/*.value"))
    ]
    assert len(rows) == 29
    dally.write(pa.table({"v": rows}), tmp_path / "a.dally", variant="v", maps=maps)
    found = dally.scan(tmp_path / "a.dally").to_table()["v"]
    assert meanings(found) == [meaning(**row) for row in rows]


def test_the_encoded_examples_have_their_stated_values():
    folder = SAMPLES / "parquet-variant/variant"
    # It ends with a comma.
    stated = json.loads((folder / "data_dictionary.json").read_text().rstrip(",}\n") + "}")
    # These are stated in other words than ours, or rounded.
    stated |= {
        "primitive_float": 1234568000.0,
        "primitive_time": "12:33:54.123456",
        "primitive_timestamp": "2025-04-16T16:34:56.780+00:00",
        "primitive_timestampntz": "2025-04-16T12:34:56.780000",
    }
    for name, value in stated.items():
        row = {part: (folder / f"{name}.{part}").read_bytes() for part in ("metadata", "value")}
        (text,) = dally.from_variant(pa.array([row]), json=True)
        assert json.loads(text or "null") == value, name


def test_browser_data_comes_back_and_is_queried(tmp_path):
    original, ours = SAMPLES / "mdn-compat.jsonl.gz", tmp_path / "mdn.dally"
    command("convert", original, ours, "--variant", "compat")
    command("convert", ours, tmp_path / "back.jsonl")
    with gzip.open(original) as given, open(tmp_path / "back.jsonl") as back:
        for one, other in zip(given, back, strict=True):
            # As text, in which false is not 0.
            one, other = (json.dumps(json.loads(line), sort_keys=True) for line in (one, other))
            assert one == other
    assert dally.scan(ours, filter="compat.support.firefox.version_added = false").count() == 3909
