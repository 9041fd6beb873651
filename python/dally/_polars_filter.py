"""Polars's filters as Dally's.

The two agree on NaN, signed zero and three-valued logic. Polars has already brought both sides of
a comparison to one type; where that takes a cast of the column, the filter stays with Polars.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl
import pyarrow as pa

from dally._native import Expr
from dally._pushdown import Operand, Pushdown, Untranslatable

_OPERATORS = {
    "Eq": "=",
    "NotEq": "!=",
    "Lt": "<",
    "LtEq": "<=",
    "Gt": ">",
    "GtEq": ">=",
    "EqValidity": "<=>",
}
_BOUNDS = {"Both": (">=", "<="), "Left": (">=", "<"), "Right": (">", "<="), "None": (">", "<")}


@dataclass(frozen=True)
class _Node:
    """An expression with its JSON, which names each operation but rounds or drops floats."""

    expr: pl.Expr
    tree: Any

    @classmethod
    def of(cls, expr: pl.Expr) -> _Node:
        try:
            return cls(expr, json.loads(expr.meta.serialize(format="json")))
        except (pl.exceptions.PolarsError, RecursionError):
            return cls(expr, None)

    def inputs(self) -> list[_Node]:
        match self.tree:
            case {"BinaryExpr": {"left": left, "right": right}}:
                trees = [left, right]
            case {"Function": {"input": trees}}:
                pass
            case _:
                return []
        nodes = [_Node.of(expr) for expr in reversed(self.expr.meta.pop())]
        # Polars does not promise this order.
        return nodes if [node.tree for node in nodes] == trees else []

    def parts(self) -> tuple[Any, list[_Node]]:
        """The operator or function, and its inputs."""
        match self.tree:
            case {"BinaryExpr": {"op": operation}} | {"Function": {"function": operation}}:
                return operation, self.inputs()
        return None, []

    def is_literal(self) -> bool:
        match self.tree:
            case {"Literal": {"Scalar": _} | {"Dyn": _}}:
                return True
        return False

    def literal(self) -> pl.Series:
        if not self.is_literal():
            raise Untranslatable
        return pl.select(self.expr).to_series()


def conjuncts(predicate: pl.Expr) -> Iterator[pl.Expr]:
    """The filters that must all hold."""
    pending = [_Node.of(predicate)]
    while pending:
        node = pending.pop()
        match node.parts():
            case "And" | "LogicalAnd", [left, right]:
                pending += [right, left]
            case _:
                yield node.expr


def _family(dtype: pl.DataType) -> object:
    """Values of one family compare in Polars as they do in Dally."""
    if isinstance(dtype, pl.String | pl.Categorical):
        return "text"
    if dtype.is_decimal():
        return "decimal"
    if dtype.is_numeric() or dtype.is_temporal() or isinstance(dtype, pl.Boolean | pl.Binary):
        return dtype
    raise Untranslatable


def _to_arrow(values: pl.Series) -> pa.Array:
    if isinstance(values.dtype, pl.Int128 | pl.UInt128):
        raise Untranslatable
    return values.rechunk().to_arrow()


class Translator:
    def __init__(self, pushdown: Pushdown, schema: pl.Schema) -> None:
        self._pushdown = pushdown
        self._schema = schema

    def translate(self, predicate: pl.Expr) -> Expr:
        return self._condition(_Node.of(predicate))

    def _condition(self, node: _Node) -> Expr:
        match node.parts():
            case "And" | "LogicalAnd", [left, right]:
                return self._condition(left) & self._condition(right)
            case "Or" | "LogicalOr", [left, right]:
                return self._condition(left) | self._condition(right)
            case {"Boolean": "Not"}, [inner]:
                return ~self._condition(inner)
            case "NotEqValidity", [left, right]:
                return ~self._compare(left, "<=>", right)
            case str(name), [left, right] if name in _OPERATORS:
                return self._compare(left, _OPERATORS[name], right)
            case {"Boolean": {"IsBetween": {"closed": closed}}}, [value, low, high]:
                above, below = _BOUNDS[closed]
                return self._compare(value, above, low) & self._compare(value, below, high)
            case {"Boolean": {"IsIn": {"nulls_equal": nulls_equal}}}, [value, members]:
                return self._is_in(value, members.literal(), nulls_equal)
            case {"Boolean": "IsNull"}, [value]:
                return self._operand(value).expr.is_null()
            case {"Boolean": "IsNotNull"}, [value]:
                return ~self._operand(value).expr.is_null()
            case {"Boolean": "IsNan" | "IsNotNan" as name}, [value]:
                operand = self._operand(value)
                nan = Expr.scalar(operand.literals([float("nan")]))
                return operand.expr.compare("=" if name == "IsNan" else "!=", nan)
            case {"MapExpr": "ContainsKey"}, [value, key]:
                return self._operand(value).contains_key(key.literal().item())
            case {"ListExpr": {"Contains": _}}, [value, item]:
                return self._list_contains(value, item)
            case {"StringExpr": function}, [value, text]:
                return _search(self._operand(value), function, text.literal().item())
        operand = self._operand(node)
        if not pa.types.is_boolean(operand.stored):
            raise Untranslatable
        return operand.expr

    def _operand(self, node: _Node) -> Operand:
        match node.tree:
            case {"Column": name}:
                return self._pushdown.column(name)
        match node.parts():
            case {"StructExpr": {"FieldByName": name}}, [struct]:
                return self._operand(struct).field(name)
            case {"MapExpr": "Get"}, [entries, key]:
                return self._operand(entries).key(key.literal().item())
        raise Untranslatable

    def _dtype(self, node: _Node) -> pl.DataType:
        used = {name: self._schema[name] for name in node.expr.meta.root_names()}
        return pl.LazyFrame(schema=used).select(node.expr).collect_schema().dtypes()[0]

    def _value(self, node: _Node) -> Expr:
        if node.is_literal():
            return Expr.scalar(_to_arrow(node.literal()))
        return self._operand(node).expr

    def _compare(self, left: _Node, operator: str, right: _Node) -> Expr:
        sides = self._value(left), self._value(right)
        dtypes = [self._dtype(left), self._dtype(right)]
        if operator in ("=", "!=", "<=>"):
            dtypes = [_unordered(dtype) for dtype in dtypes]
        if _family(dtypes[0]) != _family(dtypes[1]):
            raise Untranslatable
        return sides[0].compare(operator, sides[1])

    def _is_in(self, node: _Node, lists: pl.Series, nulls_equal: bool) -> Expr:
        value = self._operand(node).expr
        if not isinstance(lists.dtype, pl.List) or lists.has_nulls():
            raise Untranslatable
        members = lists[0]
        if _family(_unordered(self._dtype(node))) != _family(_unordered(members.dtype)):
            raise Untranslatable
        known = members.drop_nulls()
        # An empty list is null for a null in Polars, and so is this.
        found = value.is_in(_to_arrow(known)) if len(known) else value.compare("!=", value)
        if not nulls_equal:
            return found
        return found | value.is_null() if members.has_nulls() else found & ~value.is_null()

    def _list_contains(self, node: _Node, item: _Node) -> Expr:
        lists, dtype, wanted = self._operand(node), self._dtype(node), item.literal()
        if not isinstance(dtype, pl.List) or wanted.has_nulls():
            raise Untranslatable
        if _family(pl.Series(dtype=dtype.inner).dtype) != _family(wanted.dtype):
            raise Untranslatable
        return lists.expr.list_contains(self._value(item))


def _unordered(dtype: pl.DataType) -> pl.DataType:
    """An `Enum` has an order of its own, but is equal as text is."""
    return pl.String() if isinstance(dtype, pl.Enum) else dtype


def _search(operand: Operand, function: Any, text: object) -> Expr:
    match function:
        case "StartsWith":
            return operand.like(text, start=True, end=False)
        case "EndsWith":
            return operand.like(text, start=False, end=True)
        case {"Contains": {"literal": literal}} if literal or re.fullmatch(r"[\w ]*", str(text)):
            return operand.like(text, start=False, end=False)
    raise Untranslatable
