"""What recording costs the program, and what it takes to get a report."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench_overhead import redis
from measure import BUILD, WEFT, Figure, Word, fastest, timed
from profilers import PERF, PERF_RECORD, PROFILE, REPORT, WORKLOADS, count, losses

TURNS = 2_000_000
ROUNDS = 9

PYTHON_WORK = """
import json, zlib
for _ in range(150):
    zlib.compress(json.dumps([{"n": i, "s": str(i)} for i in range(10000)]).encode())
"""


def alternating(*commands: list[Word], rounds: int = ROUNDS) -> list[float]:
    """The median of what each command prints. Taking turns spreads the machine's drift evenly."""
    printed: list[list[float]] = [[] for _ in commands]
    for _ in range(rounds):
        for times, command in zip(printed, commands):
            run = timed(*command)
            assert not losses(run.stderr), run.stderr
            times.append(float(run.stdout))
    return [median(times) for times in printed]


def probes() -> Iterator[Figure]:
    floor_command: list[Word] = [WORKLOADS, "floor_of_a_range", TURNS]
    for work, mode, target in (
        ("NVTX push and pop", "ranges", 1.25),
        ("Added to an `fwrite` that stays in its buffer", "quick_fwrites", 1.5),
        ("Added to such an `fputs`", "quick_fputses", 1.5),
        ("Added to such an `fprintf`", "quick_fprintfs", 1.5),
        ("Added to such an `fgets`", "quick_fgetses", 1.5),
        ("Added to an empty `write` to a pipe", "quick_writes", 1.5),
        ("Added to an uncontended lock and unlock", "free_locks", 0.5),
    ):
        command: list[Word] = [WORKLOADS, mode, TURNS]
        floor, alone, traced = alternating(floor_command, command, PROFILE + command)
        cost = traced if mode == "ranges" else traced - alone
        result = f"{cost / floor:.2f}x the floor ({cost:.1f} ns, {floor:.1f} ns)"
        yield Figure(work, result, f"at most {target}x", cost <= target * floor)


def sampling() -> Iterator[Figure]:
    command: list[Word] = [WORKLOADS, "compute", 500]
    alone, weft, perf, timer = alternating(
        command, PROFILE + command, PERF + command, [*PROFILE, "--sampler", "timer", *command]
    )
    ours, theirs, timers = (100 * (each / alone - 1) for each in (weft, perf, timer))
    yield Figure(
        "Time that sampling at 1 kHz adds",
        f"{ours:.1f}% (perf {theirs:.1f}%; the timer sampler {timers:.1f}%)",
        "within 2 points of perf",
        ours <= theirs + 2,
    )

    python: list[Word] = ["/usr/bin/python3", "-c", PYTHON_WORK]
    ours = fastest(3, *PROFILE, "--stats", "true", *python).seconds
    theirs = fastest(3, *PERF, *python).seconds
    report = "perf report -i perf.data --stdio --no-inline -g none"
    theirs += fastest(3, *report.split()).seconds
    result = f"{ours / theirs:.2f}x perf record and report ({ours:.2f} s, {theirs:.2f} s)"
    yield Figure("From launch to a printed summary, Python", result, "less", ours < theirs)


def as_ordinary_user() -> list[Word]:
    """Copies weft and the workloads to the current folder, where any user can run them."""
    for folder in "bin", "lib":
        shutil.copytree(BUILD / folder, folder)
    shutil.copy(WORKLOADS, ".")
    subprocess.run(["chmod", "-R", "a+rwX", "."], check=True)
    root = os.geteuid() == 0
    return ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if root else []


def overload() -> Iterator[Figure]:
    threads = 16 * len(os.sched_getaffinity(0))
    user = as_ordinary_user()
    command: list[Word] = ["./workloads", "busy_threads", threads, 200]
    lost = losses(timed(*user, "bin/weft", *PROFILE[1:], *command).stderr)
    samples = count("SELECT count(*) FROM COMPOSITE_EVENTS")
    yield Figure(
        f"Samples lost with {threads} busy threads, as an ordinary user",
        f"{100 * lost / (samples + lost):.2f}% ({lost} of {samples + lost:,})",
        "under 0.1%",
        lost < samples / 1000,
    )
    timed(*user, *PERF, "--user-callchains", "-o", "busy.data", *command)
    ours, theirs = (Path(name).stat().st_size / 1e6 for name in (REPORT, "busy.data"))
    result = f"{ours / theirs:.3f}x perf.data ({ours:.1f} MB, {theirs:.0f} MB)"
    yield Figure("Report size for that run", result, "at most 0.1x", ours <= theirs / 10)


def journal_of(ranges: int) -> None:
    """Leaves a whole journal at kept.weft-journal, by linking to it while it is written."""
    command = [*PROFILE, "sh", "-c", f'"$0" ranges {ranges}; ln run.weft-journal "$1"']
    timed(*command, WORKLOADS, "kept.weft-journal")


def disk_seconds(path: str) -> float:
    """To copy the file and wait for the disk, as weft must before it removes a journal."""
    run = timed("dd", f"if={path}", "of=copy", "bs=4M", "conv=fsync")
    os.remove("copy")
    return run.seconds


def building() -> Iterator[Figure]:
    rows = 5_000_000
    journal_of(rows)
    recoveries, inserts, copies = [], [], []
    for _ in range(5):
        os.link("kept.weft-journal", "again.weft-journal")
        recoveries.append(timed(WEFT, "recover", "again"))
        copies.append(disk_seconds("again.sqlite"))
        inserts.append(timed(BUILD / "bench" / "plain_inserts", "plain.sqlite", rows))
        os.remove("again.sqlite")
        os.remove("plain.sqlite")
    ours, theirs = (min(run.seconds for run in runs) for runs in (recoveries, inserts))
    yield Figure(
        "Building the report, and waiting for the disk",
        f"{theirs / ours:.1f}x as fast as one-row inserts, which do not wait ({ours:.2f} s, "
        f"{theirs:.2f} s; a copy of the file takes {min(copies):.2f} s)",
        "at least 8x",
        theirs >= 8 * ours,
    )
    ours, theirs = (min(run.cpu_seconds for run in runs) for runs in (recoveries, inserts))
    rates = f"{rows / ours / 1e6:.1f} and {rows / theirs / 1e6:.1f} million rows a CPU second"
    result = f"{theirs / ours:.1f}x as fast ({rates})"
    yield Figure("The same in CPU time", result, "at least 8x", theirs >= 8 * ours)


def launch_to_report() -> Iterator[Figure]:
    ranges = 20_000_000
    rounds = []
    for _ in range(5):
        Path(REPORT).unlink(missing_ok=True)
        run = timed(*PROFILE, WORKLOADS, "ranges", ranges)
        assert count("SELECT max(rowid) FROM NVTX_EVENTS") == ranges
        own = float(run.stdout) * ranges / 1e9
        rounds.append((run.seconds / own, run.seconds, own))
    ratio, whole, own = sorted(rounds)[len(rounds) // 2]
    yield Figure(
        "20 million ranges, from launch to report",
        f"{ratio:.1f}x the traced program's own time ({whole:.2f} s, {own:.2f} s; a copy of the "
        f"{Path(REPORT).stat().st_size / 1e6:,.0f} MB takes {disk_seconds(REPORT):.2f} s)",
        "at most 4x",
        ratio <= 4,
    )


def report_size() -> Iterator[Figure]:
    if not shutil.which("redis-server"):
        yield Figure("Report size for a redis request", "not measured: redis is not installed")
        return
    redis(PROFILE)
    calls = count("SELECT count(*) FROM OSRT_API")
    call_bytes = count("SELECT sum(pgsize) FROM dbstat WHERE name = 'OSRT_API'")
    requests = 100_000
    yield Figure(
        "Report size for a redis request",
        f"{Path(REPORT).stat().st_size / requests:.0f} bytes, of which {calls / requests:.1f} rows "
        f"of OSRT_API at {call_bytes / calls:.0f} bytes each",
    )


def start_and_memory() -> Iterator[Figure]:
    def from_cold(*command: Word) -> float:
        """The kernel takes a while to turn perf events on, and turns them off after a second."""
        times = []
        for _ in range(5):
            time.sleep(1.5)
            times.append(timed(*command).seconds)
        return median(times)

    ours, theirs = from_cold(*PROFILE, "true"), from_cold(*PERF_RECORD, "true")
    result = f"{ours / theirs:.2f}x perf record ({ours * 1e3:.0f} ms, {theirs * 1e3:.0f} ms)"
    yield Figure("`weft profile true`", result, "at most 0.5x", ours <= theirs / 2)

    few, many, most = (timed(*PROFILE, WORKLOADS, "ranges", n * TURNS).peak_mb for n in (1, 10, 30))
    yield Figure(
        "Recorder memory at 2, 20 and 60 million ranges",
        f"{few:.0f} MB, {many:.0f} MB and {most:.0f} MB",
        "under 200 MB, and flat from the second on",
        most < min(200, 1.1 * many),
    )


def figures() -> Iterator[Figure]:
    groups = probes, sampling, overload, building, launch_to_report, report_size, start_and_memory
    for group in groups:
        yield from group()
