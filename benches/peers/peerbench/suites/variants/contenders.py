"""How each contender loads the documents, and which queries it is asked."""

import json
from dataclasses import dataclass

from ... import store
from ...model import File, Order
from ...query import Options
from ..trace_contenders import KNOWN_KEYS, clickhouse_columns
from .documents import Documents
from .paths import SQL_TYPES, TypedPath, path
from .queries import FLAGS, MDN_URL, SOURCE_FILE
from .wording import CLICKHOUSE_TYPES, PARSING, clickhouse_path

INTEGER_KEYS = {"http.status_code", "http.response_size", "db.rows", "messaging.size"}
# The paths that a schema's author would know beforehand, and whether each has few values.
TRACE_PATHS = {
    path(int if key in INTEGER_KEYS else str, key): has_few and key not in INTEGER_KEYS
    for key, has_few in KNOWN_KEYS.items()
}
MDN_PATHS = {SOURCE_FILE: True, MDN_URL: False, **dict.fromkeys(FLAGS, False)}
DUCKDB_TRACE_COLUMNS = {
    "ts": "TIMESTAMP",
    **dict.fromkeys(["trace_id", "span_id", "service", "operation"], "VARCHAR"),
    "duration_us": "BIGINT",
    "resource": "MAP(VARCHAR, VARCHAR)",
    "attributes": "JSON",
}
GROUP_ROWS, SMALL_GROUP_ROWS = 65_536, 2048


@dataclass(frozen=True)
class Contender:
    file: File
    known: tuple[TypedPath, ...] = ()  # ClickHouse's typed paths, or DuckDB's paths apart
    reads_paths: bool = True
    reads_whole: bool = True
    is_raced: bool = False  # may be the quickest to load


def of_traces(documents: Documents, threads: int) -> list[Contender]:
    def clickhouse(label: str, codec: str, dynamic: int, shared: str, more: Options) -> File:
        columns = clickhouse_columns(_json_type(TRACE_PATHS, dynamic), codec)
        return _clickhouse(documents, label, shared, columns | more)

    def duckdb(label: str, options: Options) -> File:
        return _duckdb(documents, threads, label, {"columns": DUCKDB_TRACE_COLUMNS} | options)

    known = tuple(TRACE_PATHS)
    types = {key.steps[0]: SQL_TYPES[key.kind] for key in known}
    fields = ", ".join(f'"{key}" {kind}' for key, kind in types.items())
    removal = json.dumps(dict.fromkeys(types))
    # DuckDB reads a path alone only from a Variant in which nothing is left unshredded.
    apart = {
        "select": f"""* REPLACE (
            json_transform(attributes, '{json.dumps(types)}')::VARIANT AS attributes),
            json_merge_patch(attributes, '{removal}')::VARIANT AS others""",
        "shredding": {"attributes": f"STRUCT({fields})", "others": "NULL"},
    }
    by_service = {"order_by": "(service, operation, ts)"}
    in_parts = _in_parts(documents, threads)
    return [
        _dally(documents, "--map", "resource"),
        Contender(clickhouse("LZ4, in parts", "LZ4", 0, "map", in_parts), known, is_raced=True),
        Contender(
            clickhouse("1,024 dynamic paths", "ZSTD(1)", 1024, "advanced", {}),
            known,
            reads_whole=False,
        ),
        Contender(
            clickhouse("buckets", "ZSTD(1)", 0, "map_with_buckets", {}), known, reads_whole=False
        ),
        Contender(
            clickhouse("LZ4, advanced, sorted", "LZ4", 0, "advanced", by_service),
            known,
            reads_whole=False,
        ),
        Contender(duckdb("all shredded", {"group_rows": SMALL_GROUP_ROWS})),
        Contender(duckdb("known keys apart", apart), known, reads_whole=False),
        Contender(duckdb("unshredded", {"shredding": {"attributes": "NULL"}}), reads_paths=False),
    ]


def of_mdn(documents: Documents, threads: int) -> list[Contender]:
    def clickhouse(label: str, codec: str, dynamic: int, more: Options) -> File:
        types = {"feature": "String", "compat": _json_type(MDN_PATHS, dynamic)}
        columns = {name: f"{kind} CODEC({codec})" for name, kind in types.items()}
        return _clickhouse(documents, label, "map", {"columns": columns} | more)

    def duckdb(label: str, options: Options) -> File:
        columns = {"feature": "VARCHAR", "compat": "JSON"}
        return _duckdb(documents, threads, label, {"columns": columns} | options)

    known, in_parts = tuple(MDN_PATHS), _in_parts(documents, threads)
    return [
        _dally(documents),
        Contender(clickhouse("LZ4, in parts", "LZ4", 0, in_parts), known, is_raced=True),
        Contender(clickhouse("1,024 dynamic paths", "ZSTD(1)", 1024, {}), known),
        Contender(clickhouse("LZ4, 1,024 dynamic paths", "LZ4", 1024, {}), known, is_raced=True),
        Contender(duckdb("all shredded", {})),
        Contender(duckdb("unshredded", {"shredding": {"compat": "NULL"}}), reads_paths=False),
    ]


def _dally(documents: Documents, *arguments: str) -> Contender:
    options = {"arguments": ["--variant", documents.column, *arguments]}
    return Contender(File("Dally", documents.table, "dally", options), is_raced=True)


def _json_type(known: dict[TypedPath, bool], dynamic_paths: int) -> str:
    hints = [f"max_dynamic_paths={dynamic_paths}"]
    for key, has_few in known.items():
        kind = f"Nullable({CLICKHOUSE_TYPES[key.kind]})"
        hints.append(f"{clickhouse_path(key)} {f'LowCardinality({kind})' if has_few else kind}")
    return f"JSON({', '.join(hints)})"


def _in_parts(documents: Documents, threads: int) -> Options:
    """Several parts a thread, so that writing overlaps parsing."""
    return {"part_rows": _share(documents, 4 * threads)}


def _clickhouse(documents: Documents, label: str, shared_data: str, options: Options) -> File:
    settings = {
        "object_shared_data_serialization_version": shared_data,
        "object_shared_data_serialization_version_for_zero_level_parts": shared_data,
        "max_bytes_to_merge_at_max_space_in_pool": 0,  # no merge may run beside a timed query
    }
    options = options | {"settings": settings, "parsing": PARSING}
    return File(
        f"ClickHouse, {label}", documents.table, "clickhouse", options, Order(of_rows=False)
    )


def _duckdb(documents: Documents, threads: int, label: str, options: Options) -> File:
    defaults = {
        "select": f"* REPLACE ({documents.column}::VARIANT AS {documents.column})",
        "group_rows": min(GROUP_ROWS, _share(documents, threads)),
        "memory_limit": "8GB",
    }
    return File(f"DuckDB, {label}", documents.table, "duckdb", defaults | options)


def _share(documents: Documents, ways: int) -> int:
    return -(-store.rows(documents.table) // ways)
