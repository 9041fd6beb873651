"""Ratios between figures of one run, beside what each is meant to reach.

Each function gives no target if the options left out a figure that it needs.
"""

from dataclasses import dataclass, replace
from math import inf

from . import markdown
from .markdown import megabytes, time_and_runs
from .model import FIRST, KEPT, Cell, Results

LIMIT = "A fixed limit"


@dataclass(frozen=True)
class Target:
    name: str
    ours: str
    against: str
    theirs: str
    ratio: float
    goal: str
    met: bool


def faster(name: str, ours: Cell | None, theirs: Cell | None, times: float) -> list[Target]:
    if not (ours and theirs):
        return []
    ratio = theirs.median() / ours.median()
    figures = (f"{time_and_runs(ours)} ms", theirs.label, f"{time_and_runs(theirs)} ms")
    goal = "no slower" if times == 1 else f"{times:g}x faster"
    return [Target(name, *figures, ratio, goal, ratio >= times)]


def time_within(name: str, ours: Cell | None, theirs: Cell | None, times: float) -> list[Target]:
    goal = f"at most {times:g}x as long ({1 / times:.2f}x)"
    return [replace(target, goal=goal) for target in faster(name, ours, theirs, 1 / times)]


def beats_best(results: Results, task: str, mode: str, times: float) -> list[Target]:
    """Dally with its default options against the best peer."""
    name = task + {KEPT: ", output kept", FIRST: ", first scan"}.get(mode, "")
    return faster(name, results.find(task, mode, "Dally"), results.best_peer(task, mode), times)


def keeps_up(name: str, ours: Cell | None, theirs: Cell | None, extra_ms: int) -> list[Target]:
    if not (ours and theirs):
        return []
    met = ours.median() <= 1.1 * theirs.median() + extra_ms / 1e3
    figures = (f"{time_and_runs(ours)} ms", theirs.label, f"{time_and_runs(theirs)} ms")
    goal = f"within 10% + {extra_ms} ms"
    return [Target(name, *figures, theirs.median() / ours.median(), goal, met)]


def fewer_bytes(name: str, ours: Cell | None, theirs: Cell | None, times: float) -> list[Target]:
    if not (ours and theirs):
        return []
    our_bytes, their_bytes = ours.median("bytes_read"), theirs.median("bytes_read")
    ratio = their_bytes / our_bytes
    figures = (f"{megabytes(our_bytes)} MB", theirs.label, f"{megabytes(their_bytes)} MB")
    goal = "no more" if times == 1 else f"{times:g}x fewer"
    return [Target(name, *figures, ratio, goal, ratio >= times)]


def bytes_within(name: str, ours: Cell | None, theirs: Cell | None, times: float) -> list[Target]:
    goal = f"at most {times:g}x as many ({1 / times:.2f}x)"
    return [replace(target, goal=goal) for target in fewer_bytes(name, ours, theirs, 1 / times)]


def bytes_under(name: str, ours: Cell | None, limit: int) -> list[Target]:
    if not ours:
        return []
    count = ours.median("bytes_read")
    figures = (f"{megabytes(count)} MB", LIMIT, f"{megabytes(limit)} MB")
    return [Target(name, *figures, limit / count, "under the limit", count < limit)]


def at_most(name: str, ours: float | None, limit: float, unit: str) -> list[Target]:
    if ours is None:
        return []
    figures = (f"{round(ours, 2):g} {unit}", LIMIT, f"{round(limit, 2):g} {unit}")
    return [Target(name, *figures, limit / ours if ours else inf, "no more", ours <= limit)]


def size_within(
    name: str, sizes: dict[str, int], label: str, times: float, against: str | None = None
) -> list[Target]:
    """Against the file named, or else the smallest that is not Dally's."""
    peers = [p for p in sizes if (p == against if against else not p.startswith("Dally"))]
    if label not in sizes or not peers:
        return []
    smallest = min(peers, key=sizes.__getitem__)
    ours, theirs = sizes[label], sizes[smallest]
    figures = (f"{megabytes(ours)} MB", smallest, f"{megabytes(theirs)} MB")
    goal = "no larger" if times == 1 else f"at most {times:g}x as large ({1 / times:.2f}x)"
    return [Target(name, *figures, theirs / ours, goal, ours <= times * theirs)]


def table(targets: list[Target]) -> str:
    header = ["", "Dally", "Against", "Theirs", "Theirs / Dally", "Target", "Met"]
    rows = (
        [
            t.name,
            t.ours,
            t.against,
            t.theirs,
            f"{t.ratio:.2f}x",
            t.goal,
            "yes" if t.met else "**no**",
        ]
        for t in targets
    )
    return markdown.table("Targets", header, rows)
