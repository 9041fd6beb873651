"""The tables that Dally's worker generates."""

import subprocess
from pathlib import Path

from .model import Table
from .programs import dally_program


def generated(kind: str, *parameters: float) -> Table:
    """`kind` is one of the worker's commands."""
    arguments = [kind, *map(str, parameters)]

    def generate(path: Path) -> None:
        subprocess.check_call([dally_program(), *arguments, path])

    return Table("-".join(arguments), generate)
