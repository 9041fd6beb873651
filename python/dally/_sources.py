"""Whatever can be written, as a schema and batches."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import pyarrow as pa

from dally import _duckdb_types, _enums, _native
from dally._conversion import converted
from dally._scan import Scan
from dally._variant import with_variants

Batches: TypeAlias = Iterator[pa.RecordBatch]


def open_source(
    data: Any, wanted: pa.Schema | None, variants: Collection[str] = ()
) -> tuple[pa.Schema | None, Batches]:
    """The data's own schema, unless it is an empty iterable, and its batches.

    If a schema is `wanted`, it guides the reading of Python objects, and the caller converts the
    batches to it. If not, they all have the schema that is returned, in which the columns named in
    `variants` are Variants.
    """
    schema, batches = _open(data, wanted, variants)
    if schema is None or not variants:
        return schema, batches
    schema = with_variants(schema, variants)
    return schema, converted(batches, schema)


def _open(
    data: Any, wanted: pa.Schema | None, variants: Collection[str]
) -> tuple[pa.Schema | None, Batches]:
    # These are read directly, since a C stream would reduce their exceptions to text.
    if isinstance(data, Scan):
        return data.schema, data.batches()
    if isinstance(data, pa.RecordBatchReader | _native.Batches):
        return data.schema, iter(data)
    if isinstance(data, pa.RecordBatch):
        return data.schema, iter([data])
    # Not as a stream: on a daemon thread, dropping pyarrow's reader can abort Python's exit.
    if isinstance(data, pa.Table):
        return data.schema, iter(data.to_batches())
    if _is_a(data, "pandas", "DataFrame"):
        from dally._pandas import to_table

        return open_source(to_table(data, wanted, variants), wanted)
    if _is_a(data, "duckdb", "DuckDBPyRelation"):
        return _open_relation(data, wanted)
    if _is_a(data, "polars", "DataFrame"):
        for name, dtype in data.schema.items():
            _check_polars_type(name, dtype)
    if hasattr(data, "collect_batches"):
        return _open_lazy_frame(data)
    if hasattr(data, "__arrow_c_stream__"):
        return open_source(pa.RecordBatchReader.from_stream(data), wanted)
    if hasattr(data, "__arrow_c_array__"):
        return open_source(pa.record_batch(data), wanted)
    if hasattr(data, "scanner"):
        return open_source(data.scanner().to_reader(), wanted)
    if isinstance(data, str | bytes | Mapping) or not isinstance(data, Iterable):
        kind = type(data).__name__
        raise TypeError(f"expected an Arrow table, stream or batch, or several, not {kind}")
    if wanted is None and isinstance(data, list | tuple) and data and all(map(_is_table, data)):
        return _open_tables(data, variants)
    return _open_parts(iter(data), wanted, variants)


def _is_a(data: object, library: str, name: str) -> bool:
    """Without importing the library."""
    return isinstance(data, getattr(sys.modules.get(library), name, ()))


def _is_table(data: object) -> bool:
    """Whether it can be opened twice, at no cost."""
    return isinstance(data, pa.Table | pa.RecordBatch) or _is_a(data, "polars", "DataFrame")


def _open_tables(
    tables: Sequence[Any], variants: Collection[str]
) -> tuple[pa.Schema | None, Batches]:
    """Their schemas are known beforehand, so an enum can have the members of all."""
    schema: pa.Schema = open_source(tables[0], None, variants)[0]
    if any(map(_enums.has_enum, schema)):
        schema = _enums.widened(schema, (open_source(table, None)[0] for table in tables[1:]))
    return schema, converted(_open_parts(iter(tables), schema)[1], schema)


def _open_parts(
    parts: Iterator[Any], wanted: pa.Schema | None, variants: Collection[str] = ()
) -> tuple[pa.Schema | None, Batches]:
    opened = (open_source(part, wanted, variants) for part in parts)
    schema, first = next((one for one in opened if one[0] is not None), (None, iter(())))
    guide = schema if wanted is None else wanted
    rest: Batches = (batch for part in parts for batch in open_source(part, guide)[1])
    if wanted is None:
        rest = converted(rest, schema)
    return schema, itertools.chain(first, rest)


def _open_relation(relation: Any, wanted: pa.Schema | None) -> tuple[pa.Schema, Batches]:
    types, reader = relation.types, pa.RecordBatchReader.from_stream(relation)
    batches = _duckdb_types.checked(iter(reader), types)
    if wanted is not None:
        return reader.schema, batches
    schema = _duckdb_types.restored_schema(reader.schema, types)
    return schema, converted(batches, schema)


def _open_lazy_frame(frame: Any) -> tuple[pa.Schema | None, Batches]:
    schema, _ = open_source(frame.clear().collect(), None)
    parts = (open_source(part, None)[1] for part in frame.collect_batches())
    return schema, itertools.chain.from_iterable(parts)


def _check_polars_type(name: str, dtype: Any) -> None:
    """Polars would export an object's address, and these integers in a type that Arrow lacks."""
    if dtype.base_type().__name__ in ("Object", "Int128", "UInt128"):
        raise TypeError(f"column {name!r} holds {dtype}, for which Arrow has no type; cast it")
    inner = [getattr(dtype, part) for part in ("inner", "key", "value") if hasattr(dtype, part)]
    for child in inner + [field.dtype for field in getattr(dtype, "fields", ())]:
        _check_polars_type(name, child)
