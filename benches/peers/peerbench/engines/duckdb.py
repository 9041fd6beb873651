"""DuckDB on Parquet, with maps as they are or as shredded Variants."""

from collections.abc import Iterable

import duckdb
import pyarrow as pa

from ..per_key import column_name
from ..query import VIEWS, Condition, Options, Query
from ..worker import CannotWrite


def start(threads: int) -> None:
    duckdb.execute(f"SET threads = {threads}")
    duckdb.execute("SET enable_external_file_cache = false")
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.execute("SET autoinstall_known_extensions = false")


def read(path: str, query: Query, options: Options, keep: bool) -> Iterable[pa.RecordBatch]:
    """`outputs` and `tests` among the options are the query in DuckDB's own words."""
    settings = options.get("settings", {})
    if query.strings == VIEWS:
        settings = settings | {"arrow_output_version": "1.4", "produce_arrow_string_view": True}
    for name, value in settings.items():
        duckdb.execute(f"SET {name} = {value!r}")
    relation = duckdb.read_parquet(path)
    tests = options.get("tests") or [_test(condition, options) for condition in query.conditions]
    if query.rows:
        tests.append(f"file_row_number IN ({', '.join(map(str, query.rows))})")
    if tests:
        relation = relation.filter(" AND ".join(tests))
    relation = relation.select(", ".join(options.get("outputs") or _outputs(query, options)) or "*")
    # Threads wait for the reader of a stream, which holds back a query that computes much.
    batches: Iterable[pa.RecordBatch] = (
        relation.to_arrow_table().to_batches()
        if options.get("at_once")
        else relation.to_arrow_reader()
    )
    return batches


def _outputs(query: Query, options: Options) -> Iterable[str]:
    for name in query.columns:
        if name in query.keys and query.keys_as_struct:
            for key in query.keys[name]:
                yield f'{_lookup(name, str(key), options)} AS "{column_name(name, key)}"'
        else:
            yield name


def _lookup(column: str, key: str, options: Options) -> str:
    return f'{column}."{key}"::VARCHAR' if options.get("variant") else f"{column}['{key}']"


def _test(condition: Condition, options: Options) -> str:
    if condition.key is None or not options.get("variant"):
        return condition.sql()
    return f"{_lookup(condition.column, condition.key, options)} {condition.test_sql()}"


def adopt(table: pa.Table) -> pa.Table:
    return table


def write(path: str, table: pa.Table, options: Options) -> None:
    """Splits one map in two: a shredded Variant of the given keys, and a map of the others.

    DuckDB reads a path alone only if the Variant is fully shredded, with every key in every row.
    With the whole map in one Variant, it rebuilds every value for each path, 200 times as slowly.
    """
    column, keys = options["variant"], options["shredded_keys"]
    fields = ", ".join(f"'{key}': {column}['{key}']" for key in keys)
    types = ", ".join(f'"{key}" VARCHAR' for key in keys)
    others = f"list_filter(map_entries({column}), lambda entry: entry.key NOT IN {keys})"
    duckdb.register("source", table)
    rows = f"""SELECT * REPLACE ({{{fields}}}::VARIANT AS {column}),
        map_from_entries({others}) AS other_{column} FROM source"""
    _copy(rows, path, options | {"shredding": {column: f"STRUCT({types})"}})


def load_json(source: str, path: str, options: Options) -> None:
    lines = f"read_json('{source}', format = 'newline_delimited', columns = {options['columns']})"
    _copy(f"SELECT {options['select']} FROM {lines}", path, options)


def _copy(rows: str, path: str, options: Options) -> None:
    """Without `shredding` among the options, DuckDB chooses what to shred."""
    duckdb.execute(f"SET memory_limit = '{options['memory_limit']}'")
    duckdb.execute("SET temp_directory = ''")
    settings = f"FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE {options['group_rows']}"
    if "shredding" in options:
        settings += f", SHREDDING {options['shredding']}"
    try:
        duckdb.execute(f"COPY ({rows}) TO '{path}' ({settings})")
    except duckdb.OutOfMemoryException as error:
        raise CannotWrite(f"Out of memory, with a limit of {options['memory_limit']}") from error
