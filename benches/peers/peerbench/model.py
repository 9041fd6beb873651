"""What a suite is made of: tables, the files written from them, and ways to read those."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from statistics import median

from .programs import DALLY_BUILDS
from .query import Options, Query
from .worker import Sample

STREAMED, KEPT, FIRST, COLD, WRITE = "streamed", "kept", "first", "cold", "write"
MODES = (STREAMED, KEPT, FIRST, COLD, WRITE)


def baseline_label(label: str) -> str:
    return f"{label}, baseline"


@dataclass(frozen=True)
class Table:
    """The file that `generate` writes, repeated to `rows` rows if that is given."""

    name: str
    generate: Callable[[Path], object]
    rows: int | None = None
    per_key: bool = False  # has a column for each key in place of the wide maps
    suffix: str = "arrow"  # or "jsonl", for a table that each engine loads from that many lines


@dataclass(frozen=True)
class Order:
    """Which of a table's orders an answer has."""

    of_rows: bool = True
    of_keys: bool = True  # within a row


@dataclass(frozen=True)
class File:
    """A table as one engine writes it."""

    label: str
    table: Table
    engine: str
    options: Options = field(default_factory=dict)
    order: Order = field(default_factory=Order)

    def of_baseline(self) -> "File":
        return replace(self, label=baseline_label(self.label), engine="baseline")


class Repeats(Enum):
    """How often a contender runs when its runs are not cheap."""

    ALL = auto()  # a target names it
    WHILE_CLOSE = auto()  # a target takes the best peer, which this may be
    FEW = auto()  # no target depends on it
    COUNTED = auto()  # targets concern only its traffic, so even cheap runs are not added to


@dataclass(frozen=True)
class Reader:
    """One way to read a file. `tuned` adds to `options` for the queries that it names."""

    label: str
    file: File
    options: Options = field(default_factory=dict)
    tuned: dict[str, Options] = field(default_factory=dict)
    other_engine: str | None = None  # if not the one that wrote the file
    threads: int | None = None  # if not the run's
    repeats: Repeats = Repeats.WHILE_CLOSE

    @property
    def engine(self) -> str:
        return self.other_engine or self.file.engine

    def options_for(self, query: Query) -> Options:
        return self.options | self.tuned.get(query.name, {})

    def of_baseline(self) -> "Reader":
        return replace(self, label=baseline_label(self.label), file=self.file.of_baseline())


@dataclass
class Cell:
    """The runs of one task by one contender."""

    task: str
    mode: str
    label: str
    engine: str
    mapped: bool = False
    samples: list[Sample] = field(default_factory=list)

    @property
    def is_peer(self) -> bool:
        return self.engine not in DALLY_BUILDS

    def median(self, figure: str = "seconds") -> float:
        return float(median(getattr(sample, figure) for sample in self.samples))


@dataclass
class Results:
    """All that a suite measured. Lookups give `None` for what the options left out."""

    cells: list[Cell] = field(default_factory=list)
    file_bytes: dict[str, dict[str, int]] = field(default_factory=dict)  # by table, then label
    failures: dict[str, str] = field(default_factory=dict)  # why a file could not be written

    def find(self, task: str, mode: str, label: str) -> Cell | None:
        wanted = (task, mode, label)
        return next((c for c in self.cells if (c.task, c.mode, c.label) == wanted), None)

    def peers(self, task: str, mode: str, engine: str | None = None) -> list[Cell]:
        cells = (c for c in self.cells if (c.task, c.mode) == (task, mode) and c.is_peer)
        return [cell for cell in cells if engine in (None, cell.engine)]

    def best_peer(self, task: str, mode: str, engine: str | None = None) -> Cell | None:
        return min(self.peers(task, mode, engine), key=Cell.median, default=None)
