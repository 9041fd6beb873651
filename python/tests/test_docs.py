import re
import subprocess
import sys
from pathlib import Path

import pytest
from tables import features

import dally

ROOT = Path(__file__).parents[2]


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_readme_prints_what_it_says(tmp_path):
    (example,) = examples("README.md")
    printed = subprocess.check_output([sys.executable, "-c", example], cwd=tmp_path, text=True)
    assert example.endswith(f"# {printed}")


def test_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(one for one in examples("docs/python.md") if "spark" not in one), {})


def test_the_manual_on_spark(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, *others = examples("docs/python.md")
    (example,) = [one for one in others if "spark" in one]
    given = {
        "spark": spark,
        "path": str(tmp_path / "places.dally"),
        "folder": str(tmp_path / "out"),
    }
    exec(first + example, given)


def test_the_data_loader_resumes_where_it_stopped(tmp_path):
    pytest.importorskip("torch")
    names = {"dense": "dense_features", "sparse": "sparse_features"}
    dally.write(features(1300).rename_columns(names), tmp_path / "a.dally", stripe_rows=100)
    command = [sys.executable, ROOT / "python/examples/data_loader.py", "a.dally", "--epochs=1"]
    command += ["--batch-size=10", "--checkpoint=saved"]
    # The first run saves at step 100 of 130, and the second starts there.
    whole, resumed = (subprocess.check_output(command, cwd=tmp_path, text=True) for _ in range(2))
    assert whole.endswith("at step 130\n")
    assert resumed == whole
