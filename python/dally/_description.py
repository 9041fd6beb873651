"""What `Scan.describe` gives."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from dally import _native
from dally._display import html_table, python_value, shortened, type_name

if TYPE_CHECKING:
    import pandas as pd

_SHOWN = 60


@dataclass(frozen=True)
class Summary:
    """The values of a column, a struct's field, a map's key, or a Variant's path of one type."""

    column: str
    key: int | str | bytes | None
    type: str
    num_rows: int
    coverage: float
    null_count: int
    min: Any
    max: Any


_NAMES = [field.name for field in fields(Summary)]


class Description:
    """A `Summary` for each part of a scan's output. `num_rows` is how many rows the scan gives."""

    def __init__(self, scan: _native.Scan) -> None:
        self.num_rows, found = scan.describe()
        self._summaries = []
        for column, key, kind, rows, nulls, *ends in found:
            name = kind if isinstance(kind, str) else type_name(kind.field(0))
            least, greatest = (None if end is None else python_value(end[0]) for end in ends)
            coverage = rows / max(self.num_rows, 1)
            self._summaries.append(
                Summary(column, key, name, rows, coverage, nulls, least, greatest)
            )

    def __len__(self) -> int:
        return len(self._summaries)

    def __iter__(self) -> Iterator[Summary]:
        return iter(self._summaries)

    def __getitem__(self, position: int) -> Summary:
        return self._summaries[position]

    def to_pandas(self) -> pd.DataFrame:
        """A row for each summary. Keys, minima and maxima stay Python's objects, and so exact."""
        import pandas as pd

        rows = [[getattr(one, name) for name in _NAMES] for one in self._summaries]
        frame = pd.DataFrame(rows, columns=_NAMES, dtype=object)
        return frame.astype({"num_rows": "int64", "coverage": "float64", "null_count": "int64"})

    def _cells(self) -> list[list[str]]:
        def cells(one: Summary) -> list[str]:
            counts = [f"{one.num_rows:,}", f"{one.coverage:.1%}", f"{one.null_count:,}"]
            parts = [one.column, one.key, one.type, *counts, one.min, one.max]
            return ["" if part is None else shortened(part) for part in parts]

        return [cells(one) for one in self._summaries[:_SHOWN]]

    def _note(self) -> str:
        more = len(self) - _SHOWN
        rows = "1 row" if self.num_rows == 1 else f"{self.num_rows:,} rows"
        return rows + (f"; {more:,} more summaries" if more > 0 else "")

    def _repr_html_(self) -> str:
        return html_table([_NAMES], self._cells(), self._note())

    def __repr__(self) -> str:
        rows = [list(_NAMES)]
        rows += [[c if c.isprintable() else repr(c) for c in row] for row in self._cells()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, self._note()])
