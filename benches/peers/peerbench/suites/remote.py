"""The six queries over a modelled network, with pruning off."""

from dataclasses import replace

from ..bench import Bench
from ..model import STREAMED, File, Reader, Repeats
from ..targets import Target, fewer_bytes, keeps_up
from . import features

ROUND_TRIP_MS = 30
SMALL_STRIPE_ROWS = 8192
TITLE = (
    f"Object store: {ROUND_TRIP_MS} ms a request, 100 MB/s a connection, 16 connections, no pruning"
)
QUERY_NAMES = features.QUERY_NAMES


def run(bench: Bench) -> list[Target]:
    files = features.Files(bench)
    label = f"Dally, stripes of {SMALL_STRIPE_ROWS:,} rows"
    small = File(label, files.table, "dally", {"stripe_rows": SMALL_STRIPE_ROWS})
    bench.sizes("Feature table", [files.dally, small, files.parquet, files.small_pages])

    remote = {"round_trip_ms": ROUND_TRIP_MS}
    deferred = remote | {"no_prune": True}
    readers = []
    for file in (files.dally, small):
        readers.append(Reader(file.label, file, deferred))
        readers.append(Reader(f"{file.label}, eager", file, deferred | {"eager": True}))
    for peer in features.peers(files, features.SELECTIVE, features.BROAD).values():
        if peer.engine == "parquet":
            label, options = f"{peer.label}, async", peer.options | remote
            readers.append(replace(peer, label=label, options=options, repeats=Repeats.FEW))

    found = []
    for query in features.QUERIES:
        bench.read(files.table, query, STREAMED, readers)
        for file, times in ((files.dally, 3), (small, 20)):
            name = query.name + file.label.removeprefix("Dally")
            ours = bench.results.find(query.name, STREAMED, file.label)
            eager = bench.results.find(query.name, STREAMED, f"{file.label}, eager")
            found += keeps_up(name, ours, eager, 2 * ROUND_TRIP_MS)
            if query.name == "Q1":
                found += fewer_bytes(f"{name}, bytes", ours, eager, times)
    return found
