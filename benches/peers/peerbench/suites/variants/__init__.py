"""JSON documents as Variants, against ClickHouse's JSON type and DuckDB's Variant in Parquet."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ... import store
from ...bench import Bench
from ...generated import generated
from ...model import STREAMED, WRITE, File, Reader
from ...query import Query
from ...targets import Target, beats_best, faster, size_within, time_within
from . import contenders, documents, loading, queries, wording
from .answers import Answers
from .contenders import Contender
from .documents import TYPED_MAPS, Documents
from .paths import PathQuery

TITLE = "JSON as Variants"
QUERY_NAMES = ["V1", "V2", "V3", "V4", *(q.name for q in queries.OF_MDN), *queries.KEY_QUERY_NAMES]
TYPED = "Dally, typed maps"
# Reading a key takes about a millisecond, so a narrow margin needs this many times the runs.
MORE_RUNS = 10
WORDINGS = {"clickhouse": wording.clickhouse, "duckdb": wording.duckdb}


def run(bench: Bench) -> list[Target]:
    settings = bench.settings
    table = generated("traces", bench.scaled(settings.json_rows), settings.seed, settings.shuffled)
    traces, typed = documents.traces(table), documents.typed_maps(table)
    asked, of_keys = queries.of_traces(typed), queries.of_keys(typed)
    contest = Contest(bench, traces, Answers(traces, asked + of_keys))
    rivals = contenders.of_traces(traces, settings.threads)
    found = contest.against_peers(rivals, asked)
    found += contest.against_maps(rivals[0].file, File(TYPED, typed, "dally"), of_keys)
    if settings.mdn is None:
        store.log("skipping MDN: no --mdn")
        return found
    mdn = documents.mdn(settings.mdn, settings.scale)
    contest = Contest(bench, mdn, Answers(mdn, queries.OF_MDN))
    return found + contest.against_peers(contenders.of_mdn(mdn, settings.threads), queries.OF_MDN)


class Contest:
    """All that is measured on one data set."""

    def __init__(self, bench: Bench, data: Documents, answers: Answers) -> None:
        self._bench, self._data, self._answers = bench, data, answers
        self._paths: dict[str, Path] = {}

    def against_peers(self, rivals: list[Contender], asked: list[PathQuery]) -> list[Target]:
        results, title = self._bench.results, self._data.title
        task = f"{title}, loading"
        files, raced = [r.file for r in rivals], [r.file for r in rivals if r.is_raced]
        self._paths = loading.load_all(self._bench, task, files, raced)
        sizes = {label: store.size(path) for label, path in self._paths.items()}
        results.file_bytes[title] = sizes
        found = []
        for query in asked:
            able = [r for r in rivals if (r.reads_whole if query.whole else r.reads_paths)]
            self._time(self._bench, query, [self._worded(rival, query) for rival in able])
            found += beats_best(results, query.name, STREAMED, 1 if query.whole else 5)
        found += size_within(f"{title}, file size", sizes, "Dally", 1)
        quickest = results.best_peer(task, WRITE, "clickhouse")
        return found + faster(task, results.find(task, WRITE, "Dally"), quickest, 1)

    def against_maps(self, variants: File, maps: File, asked: list[PathQuery]) -> list[Target]:
        """Follows `against_peers`, which loads the Variants."""
        if not (path := self._bench.path(maps)):
            return []
        self._paths[maps.label] = path
        settings = self._bench.settings
        patient = replace(self._bench, settings=replace(settings, runs=MORE_RUNS * settings.runs))
        found = []
        for query in asked:
            on_variant = (Reader(variants.label, variants), query.on_variant(self._data.column))
            self._time(
                patient, query, [on_variant, (Reader(maps.label, maps), query.on_maps(TYPED_MAPS))]
            )
            cells = (
                self._bench.results.find(query.name, STREAMED, f.label) for f in (variants, maps)
            )
            found += time_within(query.name, next(cells), next(cells), 1.3)
        return found

    def _worded(self, rival: Contender, query: PathQuery) -> tuple[Reader, Query]:
        file, column = rival.file, self._data.column
        if file.engine == "dally":
            return Reader(file.label, file), query.on_variant(column)
        options = WORDINGS[file.engine](query, column, rival.known)
        return Reader(file.label, file, options), Query(query.name)

    def _time(
        self, bench: Bench, query: PathQuery, readers: Sequence[tuple[Reader, Query]]
    ) -> None:
        settings = bench.settings
        if STREAMED not in settings.modes or query.name not in settings.queries:
            return
        entrants = [(r, self._paths[r.label], q) for r, q in readers if r.label in self._paths]
        if settings.check:
            for reader, path, worded in entrants:
                self._answers.verify(query, reader, path, worded, settings.threads)
        bench.time_reads(entrants, STREAMED, self._answers.expected(query).rows)
