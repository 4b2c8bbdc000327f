"""Whether `weft diff` finds a planted slowdown and passes identical runs, and how long it takes."""

import csv
import io
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench_why import KINDS
from measure import ROOT, WEFT, Figure, make_report, timed

COMPARISONS = 20
RUNS = 5
SIDES = {"old": 0, "same": 0, "slower": 30}


def record(folder: Path) -> None:
    """The sides take turns, as they should, so that a drift of the machine meets them alike."""
    for run in range(RUNS):
        for side, percent in SIDES.items():
            (folder / side).mkdir(parents=True, exist_ok=True)
            timed(WEFT, "profile", "-t", "osrt,nvtx", "-o", folder / side / str(run), "./work",
                  percent)


def check(old: Path, new: Path) -> tuple[bool, list[dict[str, str]]]:
    """Whether the check failed, and the rows."""
    result = subprocess.run([WEFT, "diff", "--fail-over", "10", "-f", "csv", old, new],
                            capture_output=True, text=True)
    if not result.stdout:
        raise RuntimeError(result.stderr)
    return result.returncode == 1, list(csv.DictReader(io.StringIO(result.stdout)))


def accuracy() -> Iterator[Figure]:
    timed("cc", "-O2", "-pthread", ROOT / "bench/diff_work.c", "-o", "work")
    first = caught = failed = alarms = 0
    folders = [Path(f"runs-{comparison}") for comparison in range(COMPARISONS)]
    # Two at a time is quicker, and adds the noise of a shared machine.
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(record, folders))
    for folder in folders:
        has_failed, rows = check(folder / "old", folder / "slower")
        first += rows[0]["Name"] == "transform"
        caught += has_failed
        has_failed, rows = check(folder / "old", folder / "same")
        failed += has_failed
        alarms += any(row["Verdict"] != "noise" for row in rows)
    yield Figure(
        "`weft diff` of five runs with five, one function 30% slower",
        f"named first in {first} of {COMPARISONS}; `--fail-over 10` failed in {caught}",
        "first in at least 19",
        first >= 19,
    )
    yield Figure(
        "The same with identical runs",
        f"failed in {failed} of {COMPARISONS}; any entry beyond noise in {alarms}",
        "fails at most once",
        failed <= 1,
    )


def speed() -> Iterator[Figure]:
    for mix, name in KINDS.items():
        paths = (make_report(mix, count) for count in (10**6, 10**7))
        small, large = (timed(WEFT, "diff", path, path) for path in paths)
        yield Figure(
            f"`weft diff` of two reports, each with 10 million {name}",
            f"{large.seconds:.1f} s and {large.peak_mb:.0f} MB; "
            f"{large.seconds / small.seconds:.1f}x the time for a tenth of them",
            "at most 10 s",
            large.seconds <= 10,
        )


def figures() -> Iterator[Figure]:
    yield from accuracy()
    yield from speed()
