"""What -t +heap costs beside heaptrack and memray, and how true its estimates are."""

import csv
import io
import subprocess
from collections.abc import Iterator
from pathlib import Path

from measure import BUILD, ROOT, WEFT, Figure, Word, timed
from profilers import PROFILE, REPORT

WORK = BUILD / "bench" / "heap_work"
SAMPLED: list[Word] = [*PROFILE, "-t", "+heap", "--"]
EXACT: list[Word] = [*PROFILE, "-t", "+heap", "--heap-interval", 0, "--"]
HEAPTRACK: list[Word] = ["heaptrack", "-o", "heaptrack"]
REPEATS, PEER_REPEATS = 7, 2
LOOPS, EXACT_LOOPS = 100_000_000, 5_000_000
# Times the rest of the command from inside, so that no profiler's start or end counts.
STOPWATCH: list[Word] = ["bash", "-c", 'TIMEFORMAT="measured: %R"; time "$@"', "bash"]


def seconds(*command: Word) -> float:
    run = timed(*command)
    return float((run.stdout + run.stderr).partition("measured:")[2].split()[0])


def in_turns(commands: dict[str, list[Word]], repeats: int) -> dict[str, float]:
    """So that a slow minute is not one profiler's alone."""
    turns = [{name: seconds(*words) for name, words in commands.items()} for _ in range(repeats)]
    return {name: min(turn[name] for turn in turns) for name in commands}


def costs(work: str, target: float, command: list[Word], peers: dict[str, list[Word]],
          share: float = 1) -> Iterator[Figure]:
    """The slow profilers in `peers` do that share of the work."""
    best = in_turns({"alone": command, "without": [*PROFILE, "--", *command],
                     "weft": [*SAMPLED, *command]}, REPEATS)
    theirs = in_turns(peers, PEER_REPEATS)
    slow = {name: time / share / best["alone"] for name, time in theirs.items()}
    exact, ratio = slow.pop("exact"), best["weft"] / best["alone"]
    others = ", ".join(f"{name} {times:.2f}x" for name, times in slow.items())
    yield Figure(
        f"{work}, with `-t +heap`",
        f"{ratio:.2f}x its {best['alone']:.2f} s, and {best['without'] / best['alone']:.2f}x "
        f"without `+heap`; {others}",
        f"{target}x, and below the peers",
        ratio <= target and ratio < min(slow.values()),
    )
    yield Figure(f"{work}, with `--heap-interval 0`",
                 f"{exact:.2f}x; heaptrack {slow['heaptrack']:.2f}x", "below heaptrack",
                 exact < slow["heaptrack"])


def loop() -> Iterator[Figure]:
    short: list[Word] = [WORK, "loop", EXACT_LOOPS]
    yield from costs("A loop of `malloc` and `free`", 1.3, [WORK, "loop", LOOPS],
                     {"exact": [*EXACT, *short], "heaptrack": [*HEAPTRACK, *short]},
                     EXACT_LOOPS / LOOPS)


def pandas() -> Iterator[Figure]:
    found = subprocess.check_output([str(ROOT / "scripts" / "fetch-python"), "memray"], text=True)
    python, script = Path(found.strip()) / "bin" / "python", ROOT / "bench" / "heap_frames.py"
    memray: list[Word] = [python, "-m", "memray", "run", "--native", "-q", "-f", "-o", "memray.bin"]
    yield from costs("pandas", 1.05, [python, script],
                     {"exact": [*EXACT, python, script], "heaptrack": [*HEAPTRACK, python, script],
                      "`memray --native`": [*memray, script]})


def compiler() -> Iterator[Figure]:
    Path("regex.cpp").write_text('#include <regex>\nbool f(char *s) { return std::regex_match(s, '
                                 'std::regex("a*")); }\n')
    # heaptrack follows no child, so clang does its work in one process and is timed from outside.
    clang: list[Word] = ["clang++", "-fintegrated-cc1", "-O1", "-c", "regex.cpp"]
    yield from costs("clang on `<regex>`", 1.05, [*STOPWATCH, *clang],
                     {"exact": [*STOPWATCH, *EXACT, *clang],
                      "heaptrack": [*STOPWATCH, *HEAPTRACK, *clang]})


def accuracy() -> Figure:
    errors = []
    for _ in range(5):
        timed(*SAMPLED, WORK, "sites")
        text = timed(WEFT, "stats", "--format", "csv", "-r", "heap_sum", REPORT).stdout
        rows = {row["Name"]: row for row in csv.DictReader(io.StringIO(text))}
        for n in range(3, 11):
            errors.append(abs(float(rows[f"site_{n}"]["Allocated (MB)"]) / (16 * n) - 1))
    return Figure("The bytes of sites with over 5% of all, in 5 runs",
                  f"{max(errors):.1%} off at worst, {sum(errors) / len(errors):.1%} on average",
                  "10%", max(errors) <= 0.1)


def memory() -> Figure:
    few, many = (timed(*EXACT, WORK, "loop", count).peak_mb for count in (2_000_000, 20_000_000))
    return Figure("The recorder's memory for 10 times the allocations, all recorded",
                  f"{many / few:.2f}x; {few:.0f} MB and {many:.0f} MB",
                  "no growth", many < 1.3 * few)


def figures() -> Iterator[Figure]:
    yield from loop()
    yield from pandas()
    yield from compiler()
    yield accuracy()
    yield memory()
