import os
import re
import subprocess
import sys
from pathlib import Path

import pyarrow
import pytest
from tables import features

import dally

ROOT = Path(__file__).parents[2]


def examples(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_readme_prints_what_it_says(tmp_path):
    (example,) = examples("README.md")
    printed = subprocess.check_output([sys.executable, "-c", example], cwd=tmp_path, text=True)
    assert example.endswith(f"# {printed}")


def test_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(one for one in examples("docs/python.md") if "spark" not in one), {})


def test_the_page_on_training(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join([examples("docs/python.md")[0], *examples("docs/training.md")]), {})


@pytest.mark.parametrize("page", ["docs/guide-features.md", "docs/guide-traces.md"])
def test_a_guide_prints_what_it_says(page, tmp_path):
    command = [sys.executable, "-c", "\n".join(examples(page))]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert printed == "".join(examples(page, "text"))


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
    """`TORCH_PYTHON` may name another interpreter of the same version, which has torch."""
    python = os.environ.get("TORCH_PYTHON") or (pytest.importorskip("torch") and sys.executable)
    packages = [str(Path(module.__file__).parents[1]) for module in (dally, pyarrow)]
    names = {"dense": "dense_features", "sparse": "sparse_features"}
    dally.write(features(1300).rename_columns(names), tmp_path / "a.dally", stripe_rows=100)
    command = [python, ROOT / "python/examples/data_loader.py", "a.dally", "--epochs=1"]
    command += ["--global-batch-size=10", "--checkpoint=saved"]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(packages)}
    # The first run saves at step 100 of 130, and the second starts there with other workers.
    whole, resumed = (
        subprocess.check_output([*command, workers], cwd=tmp_path, text=True, env=env)
        for workers in ("--workers=2", "--workers=1")
    )
    assert whole.startswith("rank 0, epoch 0: loss")
    assert whole.endswith("after 130 batches\n")
    assert resumed == whole.replace("130 batches", "30 batches")
