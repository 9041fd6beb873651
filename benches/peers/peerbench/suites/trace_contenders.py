"""How each contender writes and reads the trace table."""

from dataclasses import replace

from ..model import STREAMED, File, Order, Reader, Table
from ..query import VIEWS, Options, Query
from . import full_scan

ANY_ORDER = "Dally, any key order"
MAPPED = {"mapped": True}
# The keys that a schema's author would know beforehand, and whether each has few values.
KNOWN_KEYS = {
    **dict.fromkeys(["http.method", "http.route", "http.status_code", "http.user_agent"], True),
    **dict.fromkeys(["db.system", "db.name", "db.statement", "net.peer.name"], True),
    **dict.fromkeys(["rpc.system", "rpc.service", "rpc.method"], True),
    **dict.fromkeys(["messaging.system", "messaging.destination"], True),
    **dict.fromkeys(["http.url", "http.response_size", "request.id", "user.id", "db.rows"], False),
    **dict.fromkeys(["messaging.message_id", "messaging.size"], False),
}

ATTRIBUTE_VALUES = "attributes.entries.value"
LARGE_LEAVES = ["ts", "trace_id", "span_id", "duration_us", ATTRIBUTE_VALUES]
PAGES: Options = {"group_rows": 65_536, "page_bytes": 1 << 20}
FOR_SCANS = PAGES | {"group_rows": 8192, "plain_leaves": LARGE_LEAVES, "no_statistics": True}
FOR_LOOKUPS = {
    "group_rows": 16_384,
    "page_bytes": 16 << 10,
    "plain_leaves": LARGE_LEAVES,
    "bloom_leaves": ["trace_id", ATTRIBUTE_VALUES],
}
LOOKUP = {"bloom": True, "selectors": True, "views": True, "batch_rows": 1024}
VARIANT = {
    "variant": "attributes",
    "shredded_keys": list(KNOWN_KEYS),
    "group_rows": 65_536,
    "memory_limit": "8GB",
}

CLICKHOUSE_MAP = "Map(LowCardinality(String), String)"
BLOOM_FILTERS = {
    "indexes": [
        "trace_id TYPE bloom_filter(0.001) GRANULARITY 1",
        "mapValues(attributes) TYPE bloom_filter(0.01) GRANULARITY 1",
    ],
    "settings": {"index_granularity": 1024, "min_compress_block_size": 16 << 10},
}
BUCKETS = {
    "settings": {
        "map_serialization_version": "with_buckets",
        "map_serialization_version_for_zero_level_parts": "with_buckets",
        # By default, maps as short as these get one bucket.
        "map_buckets_min_avg_size": 0,
        "map_buckets_strategy": "constant",
        "max_buckets_in_map": 32,
    }
}


def clickhouse_columns(attributes: str, codec: str) -> Options:
    plain = {
        "trace_id": "String",
        "span_id": "String",
        "service": "LowCardinality(String)",
        "operation": "LowCardinality(String)",
    }
    maps = {
        "resource": "Map(LowCardinality(String), LowCardinality(String))",
        "attributes": attributes,
    }
    columns = {
        "ts": f"DateTime64(6, 'UTC') CODEC(Delta, {codec})",
        **{name: f"{kind} CODEC({codec})" for name, kind in plain.items()},
        "duration_us": f"Int64 CODEC(T64, {codec})",
        **{name: f"{kind} CODEC({codec})" for name, kind in maps.items()},
    }
    return {"columns": columns}


def clickhouse_json(dynamic_paths: int) -> str:
    """The known keys are typed paths, which are read faster than dynamic ones."""
    types = {True: "LowCardinality(Nullable(String))", False: "Nullable(String)"}
    paths = ", ".join(f"`{key}` {types[has_few]}" for key, has_few in KNOWN_KEYS.items())
    return f"JSON(max_dynamic_paths={dynamic_paths}, {paths})"


class Files:
    def __init__(self, table: Table) -> None:
        def clickhouse(label: str, attributes: str, codec: str, options: Options) -> File:
            options = clickhouse_columns(attributes, codec) | options
            return File(f"ClickHouse, {label}", table, "clickhouse", options, Order(of_rows=False))

        self.dally = File("Dally", table, "dally")
        self.any_order = File(
            ANY_ORDER, table, "dally", {"any_key_order": True}, Order(of_keys=False)
        )
        self.parquet = File("`parquet`", table, "parquet", PAGES)
        self.smallest = File(
            "`parquet`, smallest encodings",
            table,
            "parquet",
            PAGES | {"smallest": True, "delta_text": True},
        )
        self.for_scans = File("`parquet`, few dictionaries", table, "parquet", FOR_SCANS)
        self.uncompressed = File(
            "`parquet`, uncompressed", table, "parquet", FOR_SCANS | {"uncompressed": True}
        )
        self.for_lookups = File(
            "`parquet`, 16 KiB pages, Bloom filters", table, "parquet", FOR_LOOKUPS
        )
        self.uncompressed_for_lookups = File(
            f"{self.for_lookups.label}, uncompressed",
            table,
            "parquet",
            FOR_LOOKUPS | {"uncompressed": True},
        )
        self.vortex = File("Vortex", table, "vortex")
        self.compact_vortex = File("Vortex, compact", table, "vortex", {"compact": True})
        self.lance = File("Lance", table, "lance")
        self.indexed_lance = File("Lance, B-tree", table, "lance", {"btree": "trace_id"})
        self.polars = File(
            "Polars, uncompressed",
            table,
            "polars",
            {"compression": "uncompressed", "statistics": False},
        )
        self.variant = File("DuckDB, shredded Variant", table, "duckdb", VARIANT)
        self.maps = clickhouse("maps, Bloom filters", CLICKHOUSE_MAP, "LZ4", BLOOM_FILTERS)
        self.buckets = clickhouse("bucketed maps", CLICKHOUSE_MAP, "ZSTD(1)", BUCKETS)
        self.json = clickhouse("JSON", clickhouse_json(256), "ZSTD(1)", {})
        self.sorted_json = clickhouse(
            "JSON, LZ4, sorted", clickhouse_json(0), "LZ4", {"order_by": "(service, operation, ts)"}
        )

    def compared_in_size(self) -> list[File]:
        return list(vars(self).values())

    def compared_in_writing(self) -> list[File]:
        """The likely winners go first, so that the others can be seen to be far behind."""
        peers = [self.uncompressed, self.polars, self.lance, self.for_scans, self.vortex]
        return [self.dally, self.any_order, *peers]


def readers(files: Files, query: Query, mode: str) -> list[Reader]:
    found = [Reader("Dally", files.dally)]
    if mode == STREAMED:
        found.append(Reader(ANY_ORDER, files.any_order))
    if query.strings:
        parquets = [
            files.uncompressed,
            files.parquet if query.strings == VIEWS else files.for_scans,
        ]
        engines = full_scan.Files(files.vortex, files.lance, parquets, files.maps)
        return found + full_scan.peers(engines, query, mode)
    if query.keys_as_struct:
        return found + key_readers(files, query)
    # Keys as a map are compared with Dally's own struct.
    return found if query.keys else found + row_readers(files, query)


def key_readers(files: Files, query: Query) -> list[Reader]:
    json = {"json": True, "settings": {"output_format_arrow_low_cardinality_as_dictionary": 1}}
    parquet = full_scan.PARQUET | {"views": True}
    return [
        Reader(files.sorted_json.label, files.sorted_json, json),
        Reader(files.json.label, files.json, json),
        Reader(files.variant.label, files.variant, {"variant": True}),
        Reader(files.buckets.label, files.buckets),
        Reader(
            f"{files.uncompressed.label}, mapped",
            files.uncompressed,
            parquet,
            {"T3": {"afterwards": True}},
        ),
        Reader("Vortex, mapped", files.vortex, MAPPED, {"T3": {"batch_rows": 65_536}}),
        Reader("Lance", files.lance),
        Reader("Polars", files.uncompressed, other_engine="polars"),
        Reader("DuckDB", files.uncompressed, other_engine="duckdb"),
    ]


def row_readers(files: Files, query: Query) -> list[Reader]:
    lance = files.indexed_lance if query.name == "T1" else files.lance
    # DuckDB makes a join of a long list of row numbers, which loses their order.
    unordered = replace(files.for_lookups, order=Order(of_rows=False))
    return [
        *(
            Reader(f"{file.label}, mapped", file, LOOKUP | MAPPED)
            for file in (files.uncompressed_for_lookups, files.for_lookups)
        ),
        Reader(files.for_lookups.label, files.for_lookups, LOOKUP),
        Reader("Vortex, mapped", files.vortex, MAPPED | {"batch_rows": 1 << 20}),
        Reader(files.maps.label, files.maps),
        Reader(lance.label, lance),
        Reader("DuckDB", unordered, other_engine="duckdb"),
        Reader("Polars", files.for_lookups, other_engine="polars"),
    ]
