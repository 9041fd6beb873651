"""The chart of time over selectivity."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

STYLES = {
    "Deferred": ("Dally, deferred", "#0b6bcb", "o-"),
    "Eager": ("Dally, eager", "#6b7280", "s--"),
    "Best peer": ("Best peer at each point", "#d95f02", "^-"),
}


def draw(lines: dict[str, dict[float, float]], path: Path) -> None:
    """Each line maps a share of rows to seconds. Writes `path`, and a PNG beside it."""
    figure = Figure(figsize=(7.2, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, points in lines.items():
        if points:
            label, colour, style = STYLES[name]
            times = [1e3 * seconds for seconds in points.values()]
            axes.loglog(list(points), times, style, color=colour, label=label)
    axes.set_title("Reading all columns of the rows that pass a filter", loc="left")
    axes.set_xlabel("Rows that pass, scattered")
    axes.set_ylabel("Milliseconds (lower is better)")
    axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:,g}")
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.tick_params(which="minor", length=0)
    axes.grid(color="#e5e7eb")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper left")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "dally"}):
        figure.savefig(path, metadata={"Date": None})
    figure.savefig(path.with_suffix(".png"), dpi=150)
