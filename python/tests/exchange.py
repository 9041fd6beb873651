"""Takes files into Dally and out again with the command that `DALLY` names."""

import os
import subprocess

import pytest

needs_command = pytest.mark.skipif("DALLY" not in os.environ, reason="DALLY is not set")
COMMAND = os.path.abspath(os.environ.get("DALLY", "dally"))


def run(*arguments, status=0):
    """Gives what the command wrote on standard error."""
    done = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr


def out_and_back(source, *flags, suffix=None):
    """Gives the exported file, which lies beside the Dally file and `source`."""
    stored = source.with_suffix(".dally")
    exported = source.with_name(f"{source.stem}-back{suffix or source.suffix or '.parquet'}")
    run("convert", source, stored, *flags)
    run("convert", stored, exported)
    return exported
