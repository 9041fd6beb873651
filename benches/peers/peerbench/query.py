"""Queries, in a form that every engine can translate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Options = dict[str, Any]

NOT_NULL = "IS NOT NULL"
PLAIN, VIEWS = "plain", "views"


@dataclass(frozen=True)
class Condition:
    """`column op value`, or `column[key] op value`. Keys and values are text."""

    column: str
    op: str
    value: str = ""
    key: str | None = None
    value_type: str = "number"  # or "string" or "date"
    key_type: str = "string"  # or "number"

    def key_sql(self) -> str:
        return f"'{self.key}'" if self.key_type == "string" else str(self.key)

    def test_sql(self) -> str:
        """The operator and its right-hand side."""
        if self.op == NOT_NULL:
            return self.op
        template = {"number": "{}", "string": "'{}'", "date": "DATE '{}'"}[self.value_type]
        return f"{self.op} {template.format(self.value)}"

    def sql(self) -> str:
        subscript = "" if self.key is None else f"[{self.key_sql()}]"
        return f"{self.column}{subscript} {self.test_sql()}"


@dataclass(frozen=True)
class Query:
    """`columns` (all if empty) of the rows where every condition holds."""

    name: str
    columns: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()
    keys: Mapping[str, Sequence[int | str]] = field(default_factory=dict)  # of maps not read whole
    keys_as_struct: bool = False
    rows: tuple[int, ...] = ()  # only the rows with these numbers, which ascend
    strings: str | None = None  # PLAIN or VIEWS, if an engine may not choose

    def where(self) -> str:
        return " AND ".join(condition.sql() for condition in self.conditions)

    def key_condition(self) -> Condition | None:
        """The condition on a map key. A query that has one has no other."""
        on_keys = [condition for condition in self.conditions if condition.key is not None]
        if on_keys and len(self.conditions) > 1:
            raise ValueError(f"{self.name} mixes a condition on a key with others")
        return on_keys[0] if on_keys else None

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "Query":
        conditions = tuple(Condition(**condition) for condition in fields["conditions"])
        columns, rows = tuple(fields["columns"]), tuple(fields["rows"])
        return Query(
            fields["name"],
            columns,
            conditions,
            fields["keys"],
            fields["keys_as_struct"],
            rows,
            fields["strings"],
        )
