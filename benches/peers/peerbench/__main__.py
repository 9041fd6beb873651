"""Times Dally beside other columnar formats, and prints Markdown tables.

Tables, files, checksums and wheels are kept in $DALLY_PEERS_DATA, by default
target/peers. If $DALLY_PEERS_BASELINE names another checkout of Dally, its build
runs beside this one. $DALLY_PEERS_WORKER and $DALLY_PEERS_COMMAND name programs to
use in place of building `worker` and `dally`. Linux only.
"""

import json
import os
import platform
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from . import chart, markdown, store, targets
from .bench import Bench, Settings
from .model import MODES
from .programs import data_folder
from .suites import (
    Suite,
    features,
    impressions,
    maps,
    remote,
    sweep,
    text_maps,
    tpch,
    traces,
    variants,
)
from .suites.rows import local as local_rows
from .suites.rows.remote import RemoteRows

SUITES: dict[str, Suite] = {
    "features": features,
    "traces": traces,
    "impressions": impressions,
    "tpch": tpch,
    "maps": maps,
    "text-maps": text_maps,
    "variants": variants,
    "sweep": sweep,
    "remote": remote,
    "rows": local_rows,
    "rows-16": RemoteRows(connections=16),
    "rows-64": RemoteRows(connections=64),
}
ENGINES = ("dally", "parquet", "vortex", "lance", "duckdb", "polars", "clickhouse")
QUERIES = list(dict.fromkeys(name for suite in SUITES.values() for name in suite.QUERY_NAMES))


def some_of(choices: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for name in text.split(","):
            if name not in choices:
                raise ArgumentTypeError(f"{name!r} is not one of {', '.join(choices)}")
        return text.split(",")

    return parse


def arguments() -> Namespace:
    parser = ArgumentParser(prog="benches/peers/run", description=__doc__)
    add = parser.add_argument
    lists = {"suites": list(SUITES), "engines": ENGINES, "modes": MODES, "queries": QUERIES}
    for name, choices in lists.items():
        shown = ",".join(choices).replace("%", "%%")
        add(f"--{name}", type=some_of(choices), default=choices, help=f"some of {shown}")
    add("--corpus", type=Path, help="the folder of real maps; without it that suite is skipped")
    add("--unihan", type=Path, help="Unihan as a Parquet file; without it that table is skipped")
    add("--debian", type=Path, help="apt's Packages list; without it that table is skipped")
    add("--mdn", type=Path, help="MDN's data as JSON Lines; without it that table is skipped")
    add("--json-rows", type=int, default=262_144, help="of the trace table as JSON (262144)")
    add("--seed", type=int, default=1, help="of the feature, trace and impression tables (1)")
    add("--shuffled", type=float, default=0.3, help="share of services with no key order (0.3)")
    add("--threads", type=int, default=2, help="threads and CPUs for every engine (2)")
    add("--runs", type=int, default=3, help="runs of Dally and of the peers near the best (3)")
    add("--all-runs", action="store_true", help="give slow peers as many runs as the rest")
    add("--scale", type=float, default=1.0, help="multiplies the rows of every table (1)")
    add("--no-check", action="store_true", help="check row counts only, not contents")
    add("--no-variants", action="store_true", help="run Dally with its default settings only")
    add("--prepare", action="store_true", help="write and check the files, and time nothing")
    add("--output", type=Path, help="the folder for results.md, results.json and the charts")
    options = parser.parse_args()
    if not 1 <= options.threads <= len(os.sched_getaffinity(0)):
        parser.error(f"--threads must be from 1 to {len(os.sched_getaffinity(0))}")
    if options.runs < 1 or options.json_rows < 1 or options.scale <= 0:
        parser.error("--runs, --json-rows and --scale must be positive")
    if not (0 <= options.seed < 2**64 and 0 <= options.shuffled <= 1):
        parser.error("--seed must be an unsigned 64-bit number, and --shuffled from 0 to 1")
    for given in (options.unihan, options.debian, options.mdn):
        if given and not given.is_file():
            parser.error(f"{given} is not a file")
    return options


def describe(settings: Settings) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    wheels = ", ".join(f"{wheel} {version(wheel)}" for wheel in store.WHEELS.values())
    return (
        f"{next(models, platform.machine())}, {settings.threads} threads, {memory:.0f} GiB, "
        f"Linux {platform.release()}; {wheels}. Scale {settings.scale:g}, "
        f"seed {settings.seed}, {settings.shuffled:.0%} of services shuffled. "
        f"{'Contents' if settings.check else 'Only row counts'} checked. "
        "Medians of interleaved runs, opening included; † marks fewer than three runs."
    )


def main() -> None:
    options = arguments()
    settings = Settings(
        threads=options.threads,
        runs=options.runs,
        all_runs=options.all_runs,
        scale=options.scale,
        check=not options.no_check,
        prepare_only=options.prepare,
        engines=options.engines,
        modes=options.modes,
        queries=options.queries,
        variants=not options.no_variants,
        seed=options.seed,
        shuffled=options.shuffled,
        corpus=options.corpus,
        unihan=options.unihan,
        debian=options.debian,
        mdn=options.mdn,
        json_rows=options.json_rows,
        output=options.output or data_folder() / "results",
    )
    # Workers inherit this, so no engine's helper threads get more CPUs than another's.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: settings.threads])
    settings.output.mkdir(parents=True, exist_ok=True)

    text = f"{describe(settings)}\n\n"
    record: dict[str, object] = {"setup": describe(settings)}
    for name in options.suites:
        bench, start = Bench(settings), time.monotonic()
        found = SUITES[name].run(bench)
        store.log(f"{name} took {time.monotonic() - start:.0f} s")
        if tables := targets.table(found) + markdown.figures(bench.results):
            text += f"## {SUITES[name].TITLE}\n\n{tables}"
        chart.by_query(bench.results, SUITES[name].TITLE, settings.output / f"{name}.svg")
        record[name] = asdict(bench.results) | {"targets": [asdict(target) for target in found]}
        # After each suite, so that a later failure loses nothing.
        (settings.output / "results.md").write_text(text)
        (settings.output / "results.json").write_text(json.dumps(record, indent=1))
    print(text, end="")
    store.log(f"results are in {settings.output}")


main()
