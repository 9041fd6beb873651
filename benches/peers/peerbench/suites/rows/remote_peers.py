"""How each peer reads a few rows over the modelled network."""

from ...model import File, Reader, Repeats
from .. import features, trace_contenders

MIB = 1 << 20
# The first run of Lance or Vortex also starts its runtime, so it must not be the only one.
ALL = Repeats.ALL
# Few row groups keep the metadata small, and the request for it brings the filters too.
FOR_STORES = trace_contenders.FOR_LOOKUPS | {
    "group_rows": 65_536,
    "bloom_leaves": ["trace_id"],
    "bloom_at_end": True,
    "no_statistics": True,
}


def of_features(files: features.Files, query: str) -> list[Reader]:
    def parquet(file: File, gap: int, request: int) -> Reader:
        label = f"{file.label}, gaps of {gap} MiB, requests of {request} MiB"
        limits = {"max_gap": gap * MIB, "max_request": request * MIB}
        return Reader(label, file, features.PARQUET | features.PARQUET_FEW_ROWS | limits)

    if query == "Q2":
        # Wide gaps and long requests pay where connections are few.
        found = [parquet(files.small_pages, *limits) for limits in ((1, 8), (1, 2), (3, 8))]
        found.append(Reader("Lance, gaps of 1 MiB", files.lance, {"max_gap": MIB}, repeats=ALL))
    else:
        found = [parquet(file, 1, 1) for file in (files.small_pages, files.parquet)]
    vortex = Reader("Vortex", files.vortex, features.VORTEX_FEW_ROWS, repeats=ALL)
    return [*found, Reader("Lance", files.lance, repeats=ALL), vortex]


def of_traces(files: trace_contenders.Files) -> list[Reader]:
    label = f"{files.for_lookups.label} at the end"
    for_stores = File(label, files.for_lookups.table, "parquet", FOR_STORES)
    parquet = trace_contenders.LOOKUP | {"max_gap": 256 << 10, "max_request": MIB}
    return [
        *(Reader(f.label, f, parquet) for f in (for_stores, files.for_lookups)),
        Reader(files.indexed_lance.label, files.indexed_lance),
        Reader("Vortex", files.vortex, {"batch_rows": 1 << 20}),
    ]
