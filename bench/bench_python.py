"""What Python frames cost beside py-spy and austin, and how true they are on each version."""

import sqlite3
import subprocess
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from measure import ROOT, WEFT, Figure, Word, timed

WORK = ROOT / "bench" / "python_work.py"
DEBIANS = Path("/usr/bin/python3")
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"]
PROFILE: list[Word] = [WEFT, "profile", "-o", "run", "-f", "true"]
ROUNDS, REPEATS, DEPTH = 400, 7, 30
# Enough samples that chance alone stays well under 3 points.
ROUNDS_FOR_SHARES = 1200

# For each stack of the two planted functions: the function, its weight, and whether it is whole.
STACKS = f"""
    WITH frames AS (
        SELECT s.id AS stack, n.value AS name, f.kind, f.specialEntry FROM WEFT_STACKS s
        JOIN WEFT_STACK_FRAMES p ON p.id >= s.firstFrame AND p.id < s.firstFrame + s.depth
        JOIN WEFT_FRAMES f ON f.id = p.frameId JOIN StringIds n ON n.id = f.symbol),
    stacks AS (
        SELECT stack, max(name = 'light') AS is_light, max(name = 'heavy') AS is_heavy,
            total(kind = 1) = {DEPTH} AND NOT max(specialEntry) AS is_whole,
            max(specialEntry) AS is_broken FROM frames GROUP BY stack)
    SELECT total(weight * is_light) / total(weight * (is_light OR is_heavy)),
        total(weight * is_whole) / total(weight * (is_light OR is_heavy OR is_broken))
    FROM WEFT_SAMPLES JOIN stacks ON stack = stackId"""


def fetch(name: str) -> Path:
    found = subprocess.check_output([str(ROOT / "scripts" / "fetch-python"), name], text=True)
    return Path(found.strip()) / "bin"


def work(*launcher: Word, python: Path = DEBIANS, rounds: int = ROUNDS) -> tuple[float, float]:
    """As the program itself measures them, so that no profiler's start or end counts."""
    printed = timed(*launcher, python, WORK, rounds).stdout
    seconds, light = printed.partition("measured:")[2].split()[:2]
    return float(seconds), float(light)


def costs() -> Iterator[Figure]:
    peers = fetch("profilers")
    # py-spy often fails once it finds that the program has ended.
    spy = f"{peers}/py-spy record --native -r 1000 -f raw -o spy.txt -- \"$@\" || true"
    launchers: dict[str, list[Word]] = {
        "alone": [],
        "native": [*PROFILE, "--python-sampling", "false", "--"],
        "weft": [*PROFILE, "--"],
        "py-spy": ["sh", "-c", spy, "sh"],
        "austin": [peers / "austin", "-i", "1000", "-o", "austin.mojo"],
    }
    # In turns, so that a slow minute is not one profiler's alone.
    turns = [{name: work(*words)[0] for name, words in launchers.items()} for _ in range(REPEATS)]
    best = {name: min(turn[name] for turn in turns) for name in launchers}
    added = best["weft"] / best["native"] - 1
    yield Figure(
        f"Python frames at 1 kHz, {DEPTH} deep",
        f"{added:+.1%}; {best['weft']:.3f} s, and {best['native']:.3f} s with native frames only",
        "at most 3%",
        added <= 0.03,
    )
    slowed = {name: seconds / best["alone"] for name, seconds in best.items()}
    yield Figure(
        "That program's time under each profiler",
        f"weft {slowed['weft']:.3f}x, `py-spy record --native` {slowed['py-spy']:.3f}x, "
        f"austin {slowed['austin']:.3f}x with no native frames",
        "less than py-spy",
        slowed["weft"] < slowed["py-spy"],
    )


def truth(name: str, python: Path) -> Figure:
    _, planted = work(*PROFILE, "--", python=python, rounds=ROUNDS_FOR_SHARES)
    with closing(sqlite3.connect("run.sqlite")) as report:
        light, whole = report.execute(STACKS).fetchone()
    return Figure(
        f"Shares and stacks on {name}",
        f"{100 * abs(light - planted):.1f} points off; {whole:.1%} whole",
        "3 points; 99%",
        abs(light - planted) <= 0.03 and whole >= 0.99,
    )


def figures() -> Iterator[Figure]:
    yield from costs()
    yield truth("Debian's Python", DEBIANS)
    for version in VERSIONS:
        yield truth(f"Python {version}", fetch(version) / "python")
