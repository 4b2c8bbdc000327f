"""weft beside the fastest tools for each of its jobs: Tracy, uftrace, samply and DuckDB."""

import csv
import io
import json
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from functools import cache, partial
from operator import attrgetter
from pathlib import Path
from statistics import median, median_low
from typing import Optional

from bench_record import PYTHON_WORK, TURNS, alternating
from bench_stats import SPANS
from measure import BUILD, ROOT, WEFT, Figure, Run, Word, empty_cache, make_report, timed
from profilers import PERF_RECORD, PROFILE, WORKLOADS, count, losses

# Tracy's client is built to announce itself by broadcast. The peers get a network with no devices.
NO_NETWORK: list[Word] = ["unshare", "--map-root-user", "--net"]
PACED_RANGES = BUILD / "bench" / "paced_ranges"
RANGES_A_SECOND = 500_000

TIMED_LOOP = """
#include <chrono>
#include <cstdio>
int main() {
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < TURNS; i++) { TURN; }
    std::chrono::duration<double, std::nano> length = std::chrono::steady_clock::now() - start;
    std::printf("%f\\n", length.count() / TURNS);
}"""
TRACY_ZONE = '#include <tracy/Tracy.hpp>\n#define TURN ZoneScopedN("a plain string")'
PLAIN_CALL = '[[gnu::noipa]] void callee() { asm(""); }\n#define TURN callee()'

# The rows that make_report.c writes. The two summaries must then agree.
DUCKDB_CALLS = """
    CREATE TABLE names AS SELECT i AS id, 'function_' || i AS value FROM range(200) t(i);
    CREATE TABLE calls AS SELECT i * 1000 AS start, i * 1000 + r // 200 % 90000 AS "end",
        r % 200 AS nameId
    FROM (SELECT i, i * i % 2147483647 * 48271 % 2147483647 AS r FROM range({spans}) t(i))"""
DUCKDB_SUMMARY = """
    SELECT value, total, calls, mean, middle, least, most, deviation FROM (
        SELECT nameId, sum(d) AS total, count(*) AS calls, avg(d) AS mean, median(d) AS middle,
            min(d) AS least, max(d) AS most, stddev(d) AS deviation
        FROM (SELECT nameId, "end" - start AS d FROM calls) GROUP BY nameId
    ) JOIN names ON id = nameId ORDER BY total DESC"""


@cache
def peers() -> Optional[Path]:
    """The folder of those from conda-forge, or None if they cannot be had or kept offline."""
    if subprocess.run([*map(str, NO_NETWORK), "true"]).returncode != 0:
        return None
    fetched = subprocess.run([ROOT / "scripts" / "fetch-peers"], stdout=subprocess.PIPE, text=True)
    return Path(fetched.stdout.strip()) if fetched.returncode == 0 else None


def absent(work: str, peer: str) -> Figure:
    return Figure(work, f"not measured: {peer} needs `scripts/fetch-peers` and `unshare` to work")


def timed_loop(name: str, turn: str, *flags: Word) -> str:
    Path(f"{name}.cpp").write_text(turn + TIMED_LOOP)
    timed("g++", "-O2", f"-DTURNS={TURNS}", "-o", name, f"{name}.cpp", *flags)
    return f"./{name}"


def ranges() -> Iterator[Figure]:
    commands: dict[str, list[Word]] = {
        "floor": [WORKLOADS, "floor_of_a_range", TURNS],
        "weft": [*PROFILE, WORKLOADS, "ranges", TURNS],
    }
    if folder := peers():
        zones = timed_loop(
            "zones", TRACY_ZONE, "-DTRACY_ENABLE", f"-I{folder}/include/tracy", f"-L{folder}/lib",
            f"-Wl,-rpath,{folder}/lib", "-lTracyClient")
        quiet = ["env", "TRACY_ONLY_LOCALHOST=1", "TRACY_NO_SYS_TRACE=1"]
        commands["Tracy"] = [*NO_NETWORK, *quiet, zones]
    if shutil.which("uftrace"):
        commands["uftrace"] = ["uftrace", "record", timed_loop("calls", PLAIN_CALL, "-pg")]
    costs = dict(zip(commands, alternating(*commands.values(), rounds=7)))
    ours = costs["weft"]

    def beside(name: str, what: str) -> str:
        return f"{ours / costs[name]:.2f}x {what} ({ours:.1f} ns, {costs[name]:.1f} ns)"

    met = ours <= 1.4 * costs["floor"]
    yield Figure("An NVTX range", beside("floor", "the floor"), "at most 1.4x", met)
    work = "Beside Tracy, with no viewer attached"
    if "Tracy" in costs:
        yield Figure(work, beside("Tracy", "a zone"), "less", ours < costs["Tracy"])
    else:
        yield absent(work, "Tracy")
    result = beside("uftrace", "a call") if "uftrace" in costs else "not measured: not installed"
    yield Figure("Beside uftrace", result)


def own_cpu_seconds(*command: Word) -> float:
    """Of all the command's threads and none of its children, read before it is reaped."""
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        seconds = time.clock_gettime(~process.pid << 3 | 2)
    if process.returncode != 0:
        raise RuntimeError(f"{command} failed")
    return seconds


def weft_on_samples(frequency: int, program: list[Word]) -> tuple[float, int]:
    seconds = own_cpu_seconds(*PROFILE, "-t", "none", "--sampling-frequency", frequency, *program)
    return seconds, count("SELECT count(*) FROM COMPOSITE_EVENTS")


def samply_on_samples(folder: Path, frequency: int, program: list[Word]) -> tuple[float, int]:
    data = Path(f"{hash((frequency, *program)):x}.data".lstrip("-"))
    if not data.exists():
        timed(*PERF_RECORD, "-F", frequency, "--call-graph", "dwarf", "-m", "8M", *program)
        Path("perf.data").rename(data)
    command: list[Word] = [folder / "bin" / "samply", "import", "--save-only", "-o", "samply.json"]
    seconds = own_cpu_seconds(*NO_NETWORK, *command, data)
    threads = json.loads(Path("samply.json").read_text())["threads"]
    return seconds, sum(thread["samples"]["length"] for thread in threads)


def samples() -> Iterator[Figure]:
    work = "CPU to unwind and store one more sample of Python"
    if not (folder := peers()):
        yield absent(work, "samply")
        return
    program: list[Word] = ["/usr/bin/python3", "-c", PYTHON_WORK]
    tools = partial(weft_on_samples, program=program), partial(
        samply_on_samples, folder, program=program
    )
    # Python threads are sampled at no more than 5 kHz.
    rounds = [[[tool(rate) for rate in (1000, 5000)] for tool in tools] for _ in range(7)]
    # Each tool's median run at each rate: both take turns, and get as many tries.
    ours, theirs = ([median_low(runs) for runs in zip(*turns)] for turns in zip(*rounds))
    our_cost, their_cost = (
        1e6 * (many[0] - few[0]) / (many[1] - few[1]) for few, many in (ours, theirs)
    )
    costs = f"{our_cost:.1f} µs, {their_cost:.1f} µs"
    result = f"{our_cost / their_cost:.2f}x `samply import` ({costs})"
    yield Figure(work, result, "less", our_cost < their_cost)
    for rate, (seconds, taken), (peer_seconds, peer_taken) in zip((1, 5), ours, theirs):
        ratio = seconds / taken / (peer_seconds / peer_taken)
        yield Figure(
            f"All of weft's CPU at {rate} kHz, with draining, names and source lines",
            f"{ratio:.2f}x for each sample "
            f"({seconds:.3f} s for {taken:,}, {peer_seconds:.3f} s for {peer_taken:,})",
            "less",
            ratio < 1,
        )


def longer_samples() -> Iterator[Figure]:
    """samply's start counts for less here, and weft's waking up to drain for more."""
    work = "The same at 1 kHz, over a run five times as long"
    if not (folder := peers()):
        yield absent(work, "samply")
        return
    program: list[Word] = ["/usr/bin/python3", "-c", PYTHON_WORK.replace("150", "750")]
    rounds = [
        (weft_on_samples(1000, program), samply_on_samples(folder, 1000, program)) for _ in range(3)
    ]
    (seconds, taken), (peer_seconds, peer_taken) = (median_low(runs) for runs in zip(*rounds))
    ratio = seconds / taken / (peer_seconds / peer_taken)
    costs = f"{seconds:.3f} s for {taken:,}, {peer_seconds:.3f} s for {peer_taken:,}"
    yield Figure(work, f"{ratio:.2f}x for each sample ({costs})", "less", ratio < 1)


def paced(prefix: list[Word], threads: int, seconds: int, steps: int) -> tuple[float, float]:
    """How long the program ran, and how long after its end the command returned."""
    run = timed(*prefix, PACED_RANGES, threads, seconds * RANGES_A_SECOND // threads, steps)
    now = time.monotonic()
    assert not losses(run.stderr), run.stderr
    length, end = map(float, run.stdout.split())
    return length, now - end


def finishing() -> Iterator[Figure]:
    steps = int(1000 / min(paced(PROFILE, 1, 1, 1000)[0] for _ in range(2)))
    length, wait = paced(PROFILE, 1, 10, steps)
    rows = count("SELECT count(*) FROM NVTX_EVENTS")
    yield Figure(
        "From exit to a finished report, with a core to spare",
        f"{wait:.2f} s, after {rows:,} ranges in {length:.1f} s",
        "under 0.5 s",
        wait < 0.5,
    )

    cores = len(os.sched_getaffinity(0))
    prefixes: list[list[Word]] = [[], PROFILE]
    runs = [[paced(each, cores, 10, steps * cores) for each in prefixes] for _ in range(3)]
    alone, profiled = (median(run[which][0] for run in runs) for which in (0, 1))
    yield Figure(
        "The same rate from a program that uses every core",
        f"{profiled / alone:.2f}x the time ({profiled:.2f} s, {alone:.2f} s); the report comes "
        f"{median(run[1][1] for run in runs):.2f} s later",
        "at most 1.04x",
        profiled <= 1.04 * alone,
    )


def summary_beside_duckdb(spans: int, repeats: int, target: int) -> Figure:
    work = f"Summary of {spans / 1e6:,g} million spans, beside DuckDB on its own format"
    if not (folder := peers()):
        return absent(work, "DuckDB")
    path = make_report("calls", spans)
    duckdb: list[Word] = [*NO_NETWORK, folder / "bin" / "duckdb", "-init", os.devnull]
    timed(*duckdb, "spans.duckdb", DUCKDB_CALLS.format(spans=spans))
    os.sync()

    def take_turn() -> tuple[Run, Run]:
        with empty_cache() as cache:
            return (timed(*NO_NETWORK, "env", f"XDG_CACHE_HOME={cache}", WEFT, "stats",
                          "--format", "csv", "--report", "osrt_sum", path),
                    timed(*duckdb, "-readonly", "-csv", "spans.duckdb", DUCKDB_SUMMARY))

    rounds = [take_turn() for _ in range(repeats)]
    path.unlink()
    os.remove("spans.duckdb")
    ours, theirs = (min(runs, key=attrgetter("seconds")) for runs in zip(*rounds))
    our_rows, their_rows = (list(csv.reader(io.StringIO(run.stdout)))[1:] for run in (ours, theirs))
    if {row[-1]: (row[1], float(row[4])) for row in our_rows} != {
        row[0]: (row[1], float(row[4])) for row in their_rows
    }:
        raise RuntimeError("weft and DuckDB disagree on totals or medians")
    result = (
        f"{theirs.seconds / ours.seconds:.2f}x as fast ({ours.seconds:.3f} s, "
        f"{theirs.seconds:.3f} s), in {ours.peak_mb:.0f} MB and {theirs.peak_mb:.0f} MB"
    )
    return Figure(work, result, f"at least {target}x", target * ours.seconds <= theirs.seconds)


def summaries() -> Iterator[Figure]:
    yield summary_beside_duckdb(SPANS, repeats=9, target=1)


def figures() -> Iterator[Figure]:
    for group in ranges, samples, longer_samples, finishing, summaries:
        yield from group()
