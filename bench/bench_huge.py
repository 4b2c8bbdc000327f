"""Reports of 100 million events: speed beside DuckDB and commit 8c79946, windows and memory.

WEFT_BENCH_EVENTS sets another size. A report takes 55 bytes of disk an event, and weft may use
twice as much. WEFT_BENCH_RELEASE names a built weft of that commit, which is otherwise built here.
With WEFT_BENCH_ALONE=1, only weft's commands run, on one report of mixed events, under a 2 GB cap.
"""

import os
import sqlite3
import subprocess
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import bench_viewer
from bench_peers import summary_beside_duckdb
from measure import ROOT, WEFT, Figure, Run, Word, empty_cache, make_report, timed

EVENTS = int(os.environ.get("WEFT_BENCH_EVENTS", 100_000_000))
NAMES = min(EVENTS, 3_000_000)
RELEASE = "8c79946"
SPEEDUPS = {"stats": 3, "why": 2, "analyze": 2}
READERS = [*SPEEDUPS, "diff", "export"]
MIXES = {"mixed": "mixed events", "waits": "events that are all waits",
         "launches": "launches and kernels"}
MOST_MB = 1000
CAP_BYTES = 2_000_000_000
WINDOW_NS = 100_000_000


def released_weft() -> Path:
    if named := os.environ.get("WEFT_BENCH_RELEASE"):
        return Path(named)
    downloads = Path(os.environ.get("WEFT_DOWNLOADS", Path.home() / ".cache" / "weft-tests"))
    folder = downloads / f"weft-{RELEASE}"
    weft = folder / "build" / "bin" / "weft"
    if not weft.exists():
        folder.mkdir(parents=True, exist_ok=True)
        sources = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
        subprocess.run(["tar", "-x", "-C", folder], input=sources, check=True)
        timed("cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja")
        timed("cmake", "--build", folder / "build", "--target", "weft")
    return weft


def written(mix: str, events: int) -> Path:
    """It is put in the page cache, and no write to the disk is left to disturb a timing."""
    path = make_report(mix, events)
    os.sync()
    timed("cat", path, keeps_output=False)
    return path


def read(reader: str, path: Path, cache: str, *flags: Word) -> Run:
    more: dict[str, list[Word]] = {"diff": [path], "export": ["-t", "perfetto", "-o", "-"]}
    return timed("env", f"XDG_CACHE_HOME={cache}", "prlimit", f"--data={CAP_BYTES}",
                 WEFT, reader, *flags, *more.get(reader, []), path, keeps_output=False)


def read_cold(reader: str, path: Path) -> Run:
    with empty_cache() as cache:
        return read(reader, path, cache)


def millions(count: int) -> str:
    return f"{count / 1e6:,g} million"


def speedup(work: str, ours: Run, theirs: Run, target: int, remark: str = "") -> Figure:
    ratio = theirs.seconds / ours.seconds
    result = f"{ratio:.1f}x as fast ({ours.seconds:.3g} s, {theirs.seconds:.3g} s){remark}"
    return Figure(work, result, f"at least {target}x", ratio >= target)


def memory(what: str, runs: dict[str, Run]) -> Figure:
    costs = (f"`{name}` {run.peak_mb:.0f} MB, {run.seconds:.1f} s" for name, run in runs.items())
    return Figure(f"Peak memory on {what}", "; ".join(costs), f"at most {MOST_MB:,} MB",
                  all(run.peak_mb <= MOST_MB for run in runs.values()))


def growth(what: str, runs: dict[str, Run], tenth: Path) -> Figure:
    ratios = {name: run.seconds / read_cold(name, tenth).seconds for name, run in runs.items()}
    return Figure(f"Time on {what}, against a tenth of them",
                  "; ".join(f"`{name}` {ratio:.1f}x" for name, ratio in ratios.items()),
                  "at most 12x", max(ratios.values()) <= 12)


def middle_window(path: Path) -> str:
    with closing(sqlite3.connect(path)) as db:
        (duration,) = db.execute("SELECT duration FROM ANALYSIS_DETAILS").fetchone()
    return f"{duration // 2}/{duration // 2 + WINDOW_NS}"


def windows(path: Path, runs: dict[str, Run]) -> Iterator[Figure]:
    """Each reads the whole file first, and that run goes in `runs`."""
    for reader in "stats", "why":
        with empty_cache() as cache:
            runs[reader] = read(reader, path, cache)
            window = read(reader, path, cache, "--filter-time", middle_window(path))
            again = read(reader, path, cache)
        yield speedup(f"`{reader}` on 100 ms, against its first run on the whole file", window,
                      runs[reader], 50, f"; the whole file again takes {again.seconds:.3g} s")


def mix_figures(mix: str, is_alone: bool) -> Iterator[Figure]:
    what = f"{millions(EVENTS)} {MIXES[mix]}"
    path = written(mix, EVENTS)
    runs: dict[str, Run] = {}
    if mix == "mixed":
        yield from windows(path, runs)
    runs = {reader: runs.get(reader) or read_cold(reader, path) for reader in READERS}
    yield memory(f"{what} ({path.stat().st_size / 1e9:.1f} GB)", runs)
    if is_alone:
        return
    tenth = written(mix, EVENTS // 10)
    yield growth(what, runs, tenth)
    tenth.unlink()
    if mix == "mixed":
        for reader, target in SPEEDUPS.items():
            before = timed(released_weft(), reader, path)
            yield speedup(f"`{reader}` on {what}, beside {RELEASE}", runs[reader], before, target,
                          f", which took {before.peak_mb:.0f} MB")
        yield from bench_viewer.reopened(path)
    path.unlink()


def name_figures() -> Iterator[Figure]:
    for mix, how in ("names", "in the rows"), ("registered", "in StringIds"):
        path = written(mix, NAMES)
        yield memory(f"{millions(NAMES)} distinct names {how}",
                     {reader: read_cold(reader, path) for reader in READERS})
        path.unlink()


def figures() -> Iterator[Figure]:
    if os.environ.get("WEFT_BENCH_ALONE"):
        yield from mix_figures("mixed", is_alone=True)
        return
    yield summary_beside_duckdb(EVENTS, repeats=3, target=2)
    for mix in MIXES:
        yield from mix_figures(mix, is_alone=False)
    yield from name_figures()
