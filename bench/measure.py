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


def timed(*command: Word) -> Run:
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        result = subprocess.run(
            ["/usr/bin/time", "-f", "%M %U %S", "-o", peak.name, *map(str, command)],
            capture_output=True,
            text=True,
            errors="replace",
        )
        seconds = time.perf_counter() - start
        if result.returncode != 0:
            raise RuntimeError(f"{command} failed:\n{result.stderr}")
        kib, user, system = map(float, peak.read().split())
        return Run(seconds, kib / 1000, result.stdout, result.stderr, user + system)


def fastest(repeats: int, *command: Word) -> Run:
    """Noise only ever adds time, so the best run is the steadiest figure."""
    return min((timed(*command) for _ in range(repeats)), key=lambda run: run.seconds)
