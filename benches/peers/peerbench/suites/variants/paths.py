"""Queries on the paths of JSON documents, in a form that every engine can translate."""

import json
from dataclasses import dataclass
from typing import Any

from ...query import NOT_NULL, Condition, Query

SQL_TYPES = {str: "VARCHAR", int: "BIGINT", bool: "BOOLEAN"}


@dataclass(frozen=True)
class TypedPath:
    """The values of one type at a path."""

    steps: tuple[str, ...]
    kind: type

    @property
    def name(self) -> str:
        return "_".join(self.steps).replace(".", "_")

    def value_in(self, document: Any) -> Any:  # noqa: ANN401
        for step in self.steps:
            document = document.get(step) if isinstance(document, dict) else None
        return document if type(document) is self.kind else None

    def subscripts(self) -> str:
        return "".join(f"['{step}']" for step in self.steps)


def path(kind: type, *steps: str) -> TypedPath:
    return TypedPath(steps, kind)


@dataclass(frozen=True)
class PathQuery:
    """Plain columns and paths, of the rows in which `tested` has `value`, or else any value."""

    name: str
    columns: tuple[str, ...] = ()
    paths: tuple[TypedPath, ...] = ()
    tested: TypedPath | None = None
    value: str | int | bool | None = None
    whole: bool = False  # the documents too

    def condition(self, operand: str) -> Condition:
        if self.value is None:
            return Condition(operand, NOT_NULL)
        if isinstance(self.value, str):
            return Condition(operand, "=", self.value, value_type="string")
        return Condition(operand, "=", json.dumps(self.value))

    def on_variant(self, column: str) -> Query:
        """For Dally."""
        outputs = [
            f"CAST({column}{path.subscripts()} AS {SQL_TYPES[path.kind]}) AS {path.name}"
            for path in self.paths
        ]
        return self._for_dally([*outputs, column] if self.whole else outputs, column)

    def on_maps(self, maps: dict[type, str]) -> Query:
        """For Dally, given the name of the map that holds each type."""
        keys = [f"{maps[p.kind]}{p.subscripts()} AS {p.name}" for p in self.paths]
        return self._for_dally(keys, maps[self.tested.kind] if self.tested else "")

    def _for_dally(self, outputs: list[str], tested_column: str) -> Query:
        columns = (*self.columns, *outputs)
        if not self.tested:
            return Query(self.name, columns)
        operand = tested_column + self.tested.subscripts()
        return Query(self.name, columns, (self.condition(operand),))
