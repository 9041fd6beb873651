"""Eager, deferred and the best peer over selectivity, on the feature table."""

from .. import chart
from ..bench import Bench
from ..model import STREAMED, Reader
from ..query import Condition, Query
from ..targets import Target
from . import features

TITLE = "Selectivity: all columns where `score < x`, with the rows scattered"
# `score` is uniform from 0 to 1.
SHARES = {f"{100 * share:g}%": share for share in (1e-5, 1e-4, 1e-3, 0.01, 0.1, 0.5, 1.0)}
QUERY_NAMES = list(SHARES)
# A peer that takes this long, and twice as long as the best, is left out from there on.
SLOW_SECONDS = 1.0


def run(bench: Bench) -> list[Target]:
    files, results = features.Files(bench), bench.results
    dally = [Reader("Dally", files.dally), Reader("Dally, eager", files.dally, {"eager": True})]
    tuned = features.peers(files, QUERY_NAMES[:4], QUERY_NAMES[4:])
    labels = ("Vortex, mapped", "Lance", features.MAPPED_PAGES, features.SMALL_PAGES)
    peers = [tuned[label] for label in labels]
    lines: dict[str, dict[float, float]] = {"Eager": {}, "Best peer": {}, "Deferred": {}}
    for name, share in SHARES.items():
        query = Query(name, conditions=(Condition("score", "<", f"{share:f}"),))
        bench.read(files.table, query, STREAMED, dally + peers)
        best = results.best_peer(name, STREAMED)
        eager, deferred = (
            results.find(name, STREAMED, label) for label in ("Dally, eager", "Dally")
        )
        for line, cell in zip(lines.values(), (eager, best, deferred), strict=True):
            if cell:
                line[share] = cell.median()
        if best:
            limit = max(SLOW_SECONDS, 2 * best.median())
            slow = {cell.label for cell in results.peers(name, STREAMED) if cell.median() > limit}
            peers = [peer for peer in peers if peer.label not in slow]
    if any(lines.values()):
        chart.over_selectivity(lines, bench.settings.output / "selectivity.svg")
    return []
