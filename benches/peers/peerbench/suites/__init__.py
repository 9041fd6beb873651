"""The suites, most of them a module each."""

from typing import Protocol

from ..bench import Bench
from ..targets import Target


class Suite(Protocol):
    TITLE: str
    QUERY_NAMES: list[str]

    def run(self, bench: Bench) -> list[Target]:
        """Measures, and gives the targets that the results bear on."""
