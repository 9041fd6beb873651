"""Charts of times: by query for each engine, and over selectivity."""

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from .model import FIRST, STREAMED, Cell, Results

STYLES = {
    "Deferred": ("Dally, deferred", "#0b6bcb", "o-"),
    "Eager": ("Dally, eager", "#6b7280", "s--"),
    "Best peer": ("Best peer at each point", "#d95f02", "^-"),
}
# Dally's are by label, and the peers' by engine. Each has its name, its colour and its marker.
MARKS = {
    "Dally": ("Dally", "#0b6bcb", "o"),
    "Dally, row copy": ("Dally, row copy", "#063a70", "*"),
    "parquet": ("parquet", "#d95f02", "^"),
    "vortex": ("Vortex", "#1b9e77", "s"),
    "lance": ("Lance", "#7570b3", "D"),
    "clickhouse": ("ClickHouse", "#c99700", "v"),
    "duckdb": ("DuckDB", "#6b7280", "P"),
    "polars": ("Polars", "#e7298a", "X"),
}


def by_query(results: Results, title: str, path: Path) -> None:
    """A line for each streamed query and first scan that a peer ran, with each engine's best."""

    def task(cell: Cell) -> str:
        return f"{cell.task}, first scan" if cell.mode == FIRST else cell.task

    cells = [cell for cell in results.cells if cell.mode in (STREAMED, FIRST)]
    tasks = list(dict.fromkeys(task(cell) for cell in cells if cell.is_peer))
    best: dict[str, dict[int, float]] = {mark: {} for mark in MARKS}
    for cell in sorted(cells, key=Cell.median, reverse=True):
        mark = cell.engine if cell.is_peer else cell.label
        if mark in best and task(cell) in tasks:
            best[mark][tasks.index(task(cell))] = 1e3 * cell.median()
    if not tasks:
        return
    figure = Figure(figsize=(7.2, 1.3 + 0.28 * len(tasks)), layout="constrained")
    axes = figure.subplots()
    for mark, times in best.items():
        if times:
            name, colour, marker = MARKS[mark]
            # Dally's marks are drawn first and larger, so a peer that is level shows on top.
            size = 11 if mark.startswith("Dally") else 6
            points = (list(times.values()), list(times), marker)
            axes.semilogx(*points, color=colour, label=name, markersize=size)
    axes.set_yticks(range(len(tasks)), tasks)
    axes.set_ylim(len(tasks) - 0.5, -0.5)
    _as_milliseconds(axes.xaxis)
    figure.legend(
        frameon=False, loc="outside lower center", ncols=7, handletextpad=0, columnspacing=1
    )
    _save(figure, axes, title, path)


def over_selectivity(lines: dict[str, dict[float, float]], path: Path) -> None:
    """Each line maps a share of rows to seconds."""
    figure = Figure(figsize=(7.2, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, points in lines.items():
        if points:
            label, colour, style = STYLES[name]
            times = [1e3 * seconds for seconds in points.values()]
            axes.loglog(list(points), times, style, color=colour, label=label)
    axes.set_xlabel("Rows that pass, scattered")
    axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    _as_milliseconds(axes.yaxis)
    axes.legend(frameon=False, loc="upper left")
    _save(figure, axes, "Reading all columns of the rows that pass a filter", path)


def _as_milliseconds(axis: Axis) -> None:
    axis.set_label_text("Milliseconds (less is better)")
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:,g}")
    axis.set_minor_formatter(NullFormatter())


def _save(figure: Figure, axes: Axes, title: str, path: Path) -> None:
    """Writes `path`, and a PNG beside it."""
    axes.set_title(title, loc="left", wrap=True)
    axes.tick_params(which="minor", length=0)
    axes.grid(color="#e5e7eb")
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "dally"}):
        figure.savefig(path, metadata={"Date": None})
    figure.savefig(path.with_suffix(".png"), dpi=150)
