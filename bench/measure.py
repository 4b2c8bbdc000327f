"""What every benchmark shares: timing a command, and a figure beside its target."""

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Optional, Union

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / os.environ.get("WEFT_BUILD", "build")
WEFT = BUILD / "bin" / "weft"

Word = Union[str, int, Path]


@dataclass
class Run:
    seconds: float
    peak_mb: float  # resident memory of the largest process
    stdout: str
    stderr: str
    cpu_seconds: float = 0


@dataclass
class Figure:
    work: str
    result: str  # the ratio, then the measurements behind it
    target: str = ""
    met: Optional[bool] = None


def timed(*command: Word, keeps_output: bool = True) -> Run:
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        result = subprocess.run(
            ["/usr/bin/time", "-f", "%M %U %S", "-o", peak.name, *map(str, command)],
            stdout=subprocess.PIPE if keeps_output else subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )
        seconds = time.perf_counter() - start
        if result.returncode != 0:
            raise RuntimeError(f"{command} failed:\n{result.stderr}")
        kib, user, system = map(float, peak.read().split())
        return Run(seconds, kib / 1000, result.stdout or "", result.stderr, user + system)


def fastest(repeats: int, *command: Word) -> Run:
    """Noise only ever adds time, so the best run is the steadiest figure."""
    return min((timed(*command) for _ in range(repeats)), key=lambda run: run.seconds)


def make_report(mix: str, events: int) -> Path:
    """Writes it in the current folder. make_report.c has the mixes."""
    path = Path(f"{mix}-{events}.sqlite")
    path.unlink(missing_ok=True)
    timed(BUILD / "bench" / "make_report", mix, events, path)
    return path


def empty_cache() -> "tempfile.TemporaryDirectory[str]":
    """A folder for XDG_CACHE_HOME, so that a run gains nothing from an earlier one."""
    return tempfile.TemporaryDirectory(prefix="cache-", dir=Path.cwd())


def fastest_cold(repeats: int, *command: Word) -> Run:
    """For a command that reads a report. Each run finds the cache empty."""
    runs = []
    for _ in range(repeats):
        with empty_cache() as cache:
            runs.append(timed("env", f"XDG_CACHE_HOME={cache}", *command))
    return min(runs, key=lambda run: run.seconds)
