"""A scan as a source of DuckDB's Arrow scan.

Through a pyarrow data set, DuckDB withholds `x > 0.5` on floats, and every filter on a table with
string views. Its own protocol offers them all, and runs whichever we decline. Dally's filters have
DuckDB's semantics.
"""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa
from duckdb._sources import ArrowScanSource
from duckdb._sources.nodes import Binary, Col, In, Lit, Node, Postfix, Unary

from dally import _native
from dally._conversion import converted
from dally._engine_types import NoSuchType, readable_schema
from dally._native import Expr
from dally._pushdown import Operand, Pushdown, Untranslatable
from dally._scan import Scan
from dally._types import plain_type, retyped


class Source(ArrowScanSource):
    schema_is_stable = True

    def __init__(self, scan: Scan) -> None:
        super().__init__(scan)
        own = scan.schema
        self._schema = _readable_schema(own)
        self._needs_converting = self._schema != own
        self._names = own.names
        self._are_names_unique = len(set(self._names)) == len(self._names)
        self._pushdown = Pushdown(scan)

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self.stream(None, ())[0]

    def accepts(self, predicate: Node) -> bool:
        return self._pushdown.condition(self._translate, predicate) is not None

    def stream(self, columns: Sequence[int] | None, filters: Sequence[Node]) -> tuple[object, bool]:
        chosen = None
        if columns is not None and self._are_names_unique:
            chosen = [self._names[place] for place in columns]
        # DuckDB does not run a filter again once it has been accepted.
        scan = self._pushdown.narrowed(chosen, map(self._translate, filters))
        return _stream(scan) if self._needs_converting else scan.stream(), chosen is not None

    def _translate(self, node: Node) -> Expr:
        match node:
            case Binary(op="AND", left=left, right=right):
                return self._translate(left) & self._translate(right)
            case Binary(op="OR", left=left, right=right):
                return self._translate(left) | self._translate(right)
            case Unary(op="NOT", operand=inner):
                return ~self._translate(inner)
            case Postfix(op="IS NULL", operand=Col(parts=parts)):
                return self._pushdown.path(parts).expr.is_null()
            case Postfix(op="IS NOT NULL", operand=Col(parts=parts)):
                return ~self._pushdown.path(parts).expr.is_null()
            case Binary(op="=" | "!=" | "<" | "<=" | ">" | ">=", left=Col(parts=parts)):
                operand = self._pushdown.path(parts)
                return operand.expr.compare(node.op, Expr.scalar(_literals(operand, [node.right])))
            case In(operand=Col(parts=parts), values=values):
                operand = self._pushdown.path(parts)
                return operand.expr.is_in(_literals(operand, values))
        raise Untranslatable


def _readable_schema(schema: pa.Schema) -> pa.Schema:
    return readable_schema(schema, "DuckDB", _readable_type)


def _readable_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_union(kind) and kind.mode == "dense":
        raise NoSuchType
    if pa.types.is_fixed_size_list(kind):
        # There, DuckDB would give a dictionary's codes in place of its values.
        return pa.list_(retyped(kind.value_field, plain_type), kind.list_size)
    return pa.float32() if pa.types.is_float16(kind) else kind


def _stream(scan: _native.Scan) -> object:
    schema = _readable_schema(scan.schema)
    reader = pa.RecordBatchReader.from_batches(schema, converted(scan.batches(), schema))
    return reader.__arrow_c_stream__()


def _literals(operand: Operand, nodes: Sequence[Node]) -> pa.Array:
    constants = [node for node in nodes if isinstance(node, Lit)]
    if len(constants) < len(nodes):
        raise Untranslatable
    values, kind = [constant.value for constant in constants], operand.stored
    if not pa.types.is_timestamp(kind) or kind.tz is None:
        return operand.literals(values)
    # Instants come as microseconds, to which DuckDB cuts a finer column.
    if kind.unit == "ns" or not all(isinstance(value, int) for value in values):
        raise Untranslatable
    return pa.array(values, pa.timestamp("us", "UTC"))
