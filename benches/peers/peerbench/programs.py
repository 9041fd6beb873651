"""The command that starts each engine's worker, built when first needed."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

PEERS = Path(__file__).resolve().parent.parent
WORKSPACE = PEERS.parent.parent
# The engines that are no peers.
DALLY_BUILDS = ("dally", "baseline")


def data_folder() -> Path:
    return Path(os.environ["DALLY_PEERS_DATA"])


def baseline_folder() -> Path | None:
    """Another checkout of Dally, which runs beside this one."""
    folder = os.environ.get("DALLY_PEERS_BASELINE")
    return Path(folder).resolve() if folder else None


def worker_command(engine: str) -> list[str]:
    if engine in DALLY_BUILDS:
        return [str(dally_program(engine)), "serve"]
    if engine == "parquet":
        return [str(native_program())]
    return [sys.executable, "-m", "peerbench.engines", engine]


@cache
def dally_program(build: str = "dally") -> Path:
    """A default release build, of this checkout or of the baseline."""
    arguments = ["--package", "dally-benches", "--bin", "worker"]
    if build == "baseline" and (folder := baseline_folder()):
        return _build(folder, [*arguments, "--target-dir", str(folder / "target")], {})
    return _given("DALLY_PEERS_WORKER") or _build(WORKSPACE, arguments, {})


@cache
def dally_command() -> Path:
    """A default release build of the `dally` command."""
    arguments = ["--package", "dally-cli", "--bin", "dally"]
    return _given("DALLY_PEERS_COMMAND") or _build(WORKSPACE, arguments, {})


@cache
def native_program() -> Path:
    """Built for this machine's CPU, which the `parquet` crate needs for its fast paths."""
    builds = Path(os.environ.get("CARGO_TARGET_DIR", WORKSPACE / "target"))
    arguments = ["--target-dir", str(builds / "native")]
    return _build(PEERS / "native", arguments, {"RUSTFLAGS": "-Ctarget-cpu=native"})


@cache
def native_sources() -> list[bytes]:
    """What that program is built from, which unlike its time is the same in every checkout."""
    native, shared = PEERS / "native", WORKSPACE / "benches/src"
    files = [*native.glob("Cargo.*"), *native.glob("src/*.rs")]
    files += [shared / "network.rs", shared / "bin/worker/protocol.rs"]
    return [file.read_bytes() for file in sorted(files)]


def _given(variable: str) -> Path | None:
    if not (program := os.environ.get(variable)):
        return None
    if not Path(program).is_file():
        raise SystemExit(f"${variable} names {program}, which is not a file")
    return Path(program).resolve()


def _build(folder: Path, arguments: list[str], variables: dict[str, str]) -> Path:
    command = ["cargo", "build", "--release", "--message-format=json-render-diagnostics"]
    output = subprocess.check_output(command + arguments, cwd=folder, env=os.environ | variables)
    programs = (json.loads(line).get("executable") for line in output.splitlines())
    return Path(next(filter(None, programs)))
