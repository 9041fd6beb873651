"""Results as Markdown tables."""

from collections.abc import Callable, Iterable, Sequence

from .model import Cell, Results, baseline_label

ABSENT = "n/a"
BASELINE_MARGIN = 1.05


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Nothing at all if there are no rows."""
    body = list(rows)
    lines = (f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *body])
    return f"### {title}\n\n{''.join(lines)}\n" if body else ""


def number(value: float) -> str:
    """Three significant digits, or all before the point."""
    decimals = 0 if value >= 99.95 or value == 0 else 1 if value >= 9.995 else 2
    return f"{value:,.{3 if 0 < value < 1 else decimals}f}"


def megabytes(count: float) -> str:
    return number(count / 1e6)


def milliseconds(cell: Cell, figure: str = "seconds") -> str:
    return number(cell.median(figure) * 1e3)


def time_and_runs(cell: Cell) -> str:
    return milliseconds(cell) + ("†" if len(cell.samples) < 3 else "")


def bytes_and_requests(cell: Cell) -> str:
    if cell.mapped:
        return ABSENT
    return f"{megabytes(cell.median('bytes_read'))} / {cell.median('requests'):,.0f}"


def round_trips(cell: Cell) -> str:
    return f"{cell.median('round_trips'):.0f}"


def cpu_and_memory(cell: Cell) -> str:
    return f"{milliseconds(cell, 'cpu_seconds')} / {megabytes(cell.median('peak_bytes'))}"


def time_and_device(cell: Cell) -> str:
    return f"{time_and_runs(cell)} / {megabytes(cell.median('device_bytes'))}"


def grid(title: str, results: Results, mode: str, show: Callable[[Cell], str]) -> str:
    """A row for each contender and a column for each task."""
    cells = {(cell.label, cell.task): cell for cell in results.cells if cell.mode == mode}
    labels = dict.fromkeys(label for label, _ in cells)
    tasks = list(dict.fromkeys(task for _, task in cells))
    rows = (
        [label, *(show(cells[label, task]) if (label, task) in cells else "" for task in tasks)]
        for label in sorted(labels, key=lambda label: not label.startswith("Dally"))
    )
    return table(title, ["", *tasks], rows)


def writing(results: Results) -> str:
    """A table for each task."""
    tasks: dict[str, list[list[str]]] = {}
    for cell in results.cells:
        if cell.mode == "write":
            row = [cell.label, time_and_runs(cell), cpu_and_memory(cell)]
            tasks.setdefault(cell.task, []).append(row)
    header = ["", "ms", "CPU ms / peak MB above the input"]
    return "".join(table(task, header, rows) for task, rows in tasks.items())


def sizes(results: Results) -> str:
    by_table = results.file_bytes.values()
    rows = (
        [label, *(megabytes(files[label]) if label in files else "" for files in by_table)]
        for label in dict.fromkeys(label for files in by_table for label in files)
    )
    return table("File size, MB", ["", *results.file_bytes], rows)


def against_baseline(results: Results) -> str:
    pairs = ((c, results.find(c.task, c.mode, baseline_label(c.label))) for c in results.cells)
    rows = (
        [
            *(cell.task, cell.mode, cell.label),
            *(milliseconds(cell), milliseconds(baseline)),
            f"{cell.median() / baseline.median():.2f}x",
            "yes" if cell.median() <= BASELINE_MARGIN * baseline.median() else "**no**",
            *(megabytes(c.median("peak_bytes")) for c in (cell, baseline)),
        ]
        for cell, baseline in pairs
        if baseline
    )
    within = f"Within {BASELINE_MARGIN - 1:.0%}"
    header = ["", "Mode", "", "ms", "Baseline ms", "Time", within, "Peak MB", "Baseline peak MB"]
    return table("Against the baseline", header, rows)


def figures(results: Results) -> str:
    """Every table for which the results have cells."""
    is_remote = any(cell.median("round_trips") for cell in results.cells)
    grids = [
        ("Streamed: ms", "streamed", time_and_runs),
        ("All output kept: ms", "kept", time_and_runs),
        ("First scan of a fresh process, output kept: ms", "first", time_and_runs),
        ("MB read / requests", "streamed", bytes_and_requests),
        *([("Round trips in sequence", "streamed", round_trips)] if is_remote else []),
        ("Streamed: CPU ms / peak MB", "streamed", cpu_and_memory),
        ("All output kept: CPU ms / peak MB", "kept", cpu_and_memory),
        ("Cold page cache, streamed: ms / MB from storage", "cold", time_and_device),
    ]
    return (
        "".join(grid(title, results, mode, show) for title, mode, show in grids)
        + writing(results)
        + sizes(results)
        + table("Could not be written", ["", "Why"], results.failures.items())
        + against_baseline(results)
    )
