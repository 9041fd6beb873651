"""A query in each peer's own words, as the options of its reader."""

from collections.abc import Callable, Collection

from ...query import Options
from .paths import SQL_TYPES, PathQuery, TypedPath

CLICKHOUSE_TYPES = {str: "String", int: "Int64", bool: "Bool"}
# Without these, a dotted key comes back as nested objects, and an absent typed path as a null.
FAITHFUL = {"json_type_escape_dots_in_keys": 1, "type_json_skip_null_typed_paths": 1}
PARSING = FAITHFUL | {
    "date_time_input_format": "best_effort",
    "input_format_try_infer_dates": 0,
    "input_format_try_infer_datetimes": 0,
    "min_chunk_bytes_for_parallel_parsing": 1 << 20,  # so that a small file keeps all threads busy
}
# By default, tables this small are read by one thread.
ALL_THREADS = {
    "merge_tree_min_rows_for_concurrent_read": 1,
    "merge_tree_min_bytes_for_concurrent_read": 1,
    "merge_tree_min_read_task_size": 1,
}


def clickhouse_path(path: TypedPath) -> str:
    return ".".join(f"`{step.replace('.', '%2E')}`" for step in path.steps)


def clickhouse(query: PathQuery, column: str, typed: Collection[TypedPath]) -> Options:
    def value(path: TypedPath) -> str:
        subcolumn = "" if path in typed else f".:{CLICKHOUSE_TYPES[path.kind]}"
        return f"{column}.{clickhouse_path(path)}{subcolumn}"

    settings = FAITHFUL | ALL_THREADS | {"output_format_arrow_low_cardinality_as_dictionary": 1}
    options = _worded(query, value, value)
    if query.whole:
        # Its binary form, which comes about eight times as fast as JSON text.
        options["outputs"].append(f"formatRow('RowBinary', {column}) AS {column}")
        settings |= {"max_block_size": 8192, "output_format_arrow_string_as_string": 0}
    return options | {"settings": settings, "in_blocks": query.whole}


def duckdb(query: PathQuery, column: str, apart: Collection[TypedPath]) -> Options:
    """If some paths are `apart`, the column has only those, and `others` has the rest."""

    def variant(path: TypedPath) -> str:
        holder = "others" if apart and path not in apart else column
        return holder + "".join(f'."{step}"' for step in path.steps)

    def value(path: TypedPath) -> str:
        return f"{variant(path)}::{SQL_TYPES[path.kind]}"

    def operand(path: TypedPath) -> str:
        """The only boolean that is tested shares its path with text, which a cast would refuse."""
        return variant(path) if path.kind is bool else value(path)

    options = _worded(query, value, operand)
    if query.whole:
        options["outputs"].append(column)
    return options | {"at_once": True}


def _worded(
    query: PathQuery,
    value: Callable[[TypedPath], str],
    operand: Callable[[TypedPath], str],
) -> Options:
    paths = [f"{value(path)} AS {path.name}" for path in query.paths]
    return {
        "outputs": [*query.columns, *paths],
        "tests": [query.condition(operand(query.tested)).sql()] if query.tested else [],
    }
