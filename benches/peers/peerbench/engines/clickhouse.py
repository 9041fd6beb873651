"""ClickHouse, embedded through chDB: a folder that holds one MergeTree table in one part.

Its threads give rows in no fixed order, and it is not asked to sort them.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import chdb
import pyarrow as pa

from ..arrays import write_batches
from ..per_key import column_name
from ..query import NOT_NULL, Condition, Options, Query

CONFIG = Path(__file__).with_name("clickhouse.xml")
SESSION = {
    "use_query_condition_cache": 0,  # it would remember which rows passed the run before
    "output_format_arrow_compression_method": "none",
    "output_format_arrow_use_native_writer": 1,  # two to four times as fast as the Arrow library's
    "local_filesystem_read_method": "pread",  # no hand-over to other threads
}
# One block becomes one part, with the rows in their order and no merge to wait for.
ONE_BLOCK = {
    "max_threads": 1,
    "min_insert_block_size_rows": 1 << 40,
    "min_insert_block_size_bytes": 1 << 40,
    "max_insert_block_size": 1 << 40,
}

_threads = 1
_connection: Any = None


def start(threads: int) -> None:
    global _threads
    _threads = threads


def attach(path: str) -> None:
    global _connection
    # One level down, so that starting up does not change the time of the folder itself.
    _connection = chdb.connect(f"{path}/data?config-file={CONFIG}")
    _connection.query(f"SET {_settings(SESSION | {'max_threads': _threads})}")


def read(path: str, query: Query, options: Options, keep: bool) -> Iterable[pa.RecordBatch]:
    """`outputs` and `tests` among the options are the query in ClickHouse's own words."""
    outputs = options.get("outputs") or _outputs(query, options)
    statement = f"SELECT {', '.join(outputs) or '*'} FROM default.t"
    tests = options.get("tests") or [_test(condition, options) for condition in query.conditions]
    if query.rows:
        tests.append(f"_part_offset IN {list(query.rows)}")
    if tests:
        statement += f" WHERE {' AND '.join(tests)}"
    if "settings" in options:
        statement += f" SETTINGS {_settings(options['settings'])}"
    if options.get("in_blocks"):  # one buffer is quicker only for a small answer
        results = _connection.send_query(statement, "ArrowStream")
    else:
        results = [_connection.query(statement, "ArrowStream")]
    for result in results:
        if len(result):
            yield from pa.RecordBatchReader.from_stream(result)


def _outputs(query: Query, options: Options) -> Iterable[str]:
    for name in query.columns:
        if name not in query.keys or not query.keys_as_struct:
            yield name
            continue
        for key in query.keys[name]:
            value = _lookup(name, str(key), options)
            # A map gives the empty string for an absent key, and no stored value is empty.
            value = value if options.get("json") else f"nullIf({value}, '')"
            yield f"{value} AS `{column_name(name, key)}`"


def _lookup(column: str, key: str, options: Options) -> str:
    return f"{column}.`{key}`" if options.get("json") else f"{column}['{key}']"


def _test(condition: Condition, options: Options) -> str:
    if condition.key is None:
        return condition.sql()
    if condition.op == NOT_NULL:
        return f"mapContains({condition.column}, {condition.key_sql()})"
    return f"{_lookup(condition.column, condition.key, options)} {condition.test_sql()}"


def _settings(settings: Options) -> str:
    return ", ".join(f"{name} = {value!r}" for name, value in settings.items())


def adopt(table: pa.Table) -> pa.Table:
    return table


def write(path: str, table: pa.Table, options: Options) -> None:
    Path(path).mkdir()
    attach(path)
    _create_table(options)
    source = Path(path, "source.arrow")
    write_batches(source, iter(table.to_batches()))
    _connection.query(f"SET {_settings(ONE_BLOCK)}")
    _connection.query(f"INSERT INTO default.t SELECT * FROM file('{source}', Arrow)")
    source.unlink()
    _connection.close()


def load_json(source: str, path: str, options: Options) -> None:
    """Makes one part, unless the options give `part_rows`: then all threads write parts."""
    settings = ONE_BLOCK | {"max_threads": _threads} | options["parsing"]
    if rows := options.get("part_rows"):
        sizes = ["min_insert_block_size_rows", "max_insert_block_size"]
        settings |= dict.fromkeys(sizes, rows) | {"max_insert_threads": _threads}
    _connection.query(f"SET {_settings(settings)}")
    _create_table(options)
    _connection.query(f"INSERT INTO default.t SELECT * FROM file('{source}', JSONEachRow)")


def _create_table(options: Options) -> None:
    columns = [f"{name} {kind}" for name, kind in options["columns"].items()]
    indexes = [f"INDEX i{n} {index}" for n, index in enumerate(options.get("indexes", []))]
    settings = {"min_bytes_for_wide_part": 0} | options.get("settings", {})
    _connection.query(
        f"CREATE TABLE default.t ({', '.join(columns + indexes)}) ENGINE = MergeTree "
        f"ORDER BY {options.get('order_by', 'tuple()')} SETTINGS {_settings(settings)}"
    )
