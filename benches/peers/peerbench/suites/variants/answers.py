"""Compares every engine's answer with a plain evaluation of the query on the parsed lines."""

import json
from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from ... import store
from ...arrays import sort_rows, with_canonical_types
from ...checksum import Answer, summarize
from ...model import Reader
from ...query import Query
from ...worker import Worker
from . import decoding
from .documents import Documents
from .paths import PathQuery

BATCH_ROWS = 8192
ARROW_TYPES = {str: pa.string(), int: pa.int64(), bool: pa.bool_()}
# Tells 1 from 1.0 and from true, but ignores spaces, escapes and the order of keys.
canonical_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode


class Answers:
    def __init__(self, documents: Documents, queries: list[PathQuery]) -> None:
        self._documents, self._queries = documents, queries
        self._evaluated: dict[PathQuery, list[pa.RecordBatch]] = {}

    def expected(self, query: PathQuery, in_order: bool = True) -> Answer:
        key = store.digest(store.stamp(store.source(self._documents.table)), query, in_order)
        return store.answer(key, lambda: _summary(self._evaluation(query), in_order))

    def verify(
        self, query: PathQuery, reader: Reader, path: Path, asked: Query, threads: int
    ) -> None:
        """Runs the query, untimed, unless this engine has answered it from this file before."""
        in_order = reader.file.order.of_rows

        def run() -> Answer:
            store.log(f"checking {query.name}, {reader.label}")
            with Worker(reader.engine, threads) as worker:
                worker.attach(path)
                if not worker.read(path, asked, reader.options, keep=True).rows:
                    return summarize([])
                batches = (self._comparable(batch, reader) for batch in worker.held_batches())
                return _summary(batches, in_order)

        engine = (reader.engine, store.build(reader.engine), threads, reader.options)
        found = store.answer(store.digest(store.stamp(path), engine, asked, in_order), run)
        if found != (wanted := self.expected(query, in_order)):
            raise SystemExit(f"{query.name}: {reader.label} gave {found}, not {wanted}")

    def _comparable(self, batch: pa.RecordBatch, reader: Reader) -> pa.RecordBatch:
        name = self._documents.column
        if name in batch.schema.names:
            if reader.engine == "clickhouse":
                texts = decoding.row_binary(batch[name], reader.file.options["columns"][name])
            else:
                texts = decoding.variants(batch[name])
            texts = [canonical_json(json.loads(text)) for text in texts]
            batch = batch.drop_columns(name).append_column(name, pa.array(texts, pa.string()))
            # ClickHouse gives the names beside its binary documents as binary too.
            batch = batch.cast(pa.schema((name, pa.string()) for name in batch.schema.names))
        return with_canonical_types(batch)

    def _evaluation(self, query: PathQuery) -> list[pa.RecordBatch]:
        """Parsing is the slow part, so one pass answers all queries."""
        if not self._evaluated:
            self._evaluated = {each: [] for each in self._queries}
            with store.source(self._documents.table).open() as lines:
                while rows := [json.loads(line) for line in islice(lines, BATCH_ROWS)]:
                    for each, batches in self._evaluated.items():
                        batches.append(_evaluate(each, rows, self._documents.column))
        return self._evaluated[query]


def _evaluate(query: PathQuery, rows: list[dict[str, Any]], column: str) -> pa.RecordBatch:
    if query.tested:
        values = ((row, query.tested.value_in(row[column])) for row in rows)
        rows = [row for row, value in values if value is not None and query.value in (None, value)]
    answer = {}
    for name in query.columns:
        cells = [row[name] for row in rows]
        answer[name] = pa.array(map(datetime.fromisoformat, cells) if name == "ts" else cells)
    for path in query.paths:
        cells = [path.value_in(row[column]) for row in rows]
        answer[path.name] = pa.array(cells, ARROW_TYPES[path.kind])
    if query.whole:
        answer[column] = pa.array([canonical_json(row[column]) for row in rows])
    return pa.record_batch(answer)


def _summary(batches: Iterable[pa.RecordBatch], in_order: bool) -> Answer:
    filled = (batch for batch in batches if batch.num_rows)
    if in_order:
        return summarize(filled)
    held = list(filled)
    return summarize(sort_rows(pa.Table.from_batches(held)) if held else [])
