"""Attaching to running programs: how soon, at what cost to them, and how long a dump takes."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from measure import BUILD, WEFT, Figure, Word, fastest
from profilers import PERF, PROFILE, count
from sessions import session_figures

WORK = BUILD / "bench" / "attach_work"
ROUNDS = int(os.environ.get("WEFT_ROUNDS", 9))
# Time for a profiler to have attached.
SETTLING_SECONDS = 0.3

PYTHON_WORK = """
import sys, time
def step(n):
    return sum(k * k for k in range(n))
for line in sys.stdin:
    start = time.perf_counter_ns()
    for _ in range(60_000):
        step(100)
    print(time.perf_counter_ns() - start, flush=True)
"""

HUNG_JOB = """
import multiprocessing, threading
def worker(meeting, queue):
    threading.Thread(target=threading.Event().wait).start()
    meeting.wait()
    queue.get()
meeting, queue = multiprocessing.Barrier(16), multiprocessing.Queue()
for _ in range(15):
    multiprocessing.Process(target=worker, args=(meeting, queue)).start()
meeting.wait()
print(0, flush=True)
queue.get()
"""


@contextmanager
def started(*command: Word) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(
        [str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
        preexec_fn=os.setpgrp,
    ) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def one_round(target: "subprocess.Popen[str]") -> int:
    assert target.stdin and target.stdout
    print(file=target.stdin, flush=True)
    return int(target.stdout.readline())


@contextmanager
def recording(*command: Word) -> Iterator[None]:
    with subprocess.Popen([str(word) for word in command], stderr=subprocess.DEVNULL) as profiler:
        try:
            yield
        finally:
            profiler.send_signal(signal.SIGINT)


def first_sample() -> Figure:
    """From before weft is started to the time of its first sample."""
    delays = []
    with started(WORK, 98, "busy") as target:
        for _ in range(5):
            before = time.time_ns()
            with recording(*PROFILE, "--pid", target.pid):
                one_round(target)
            origin = count("SELECT utcEpochNs FROM TARGET_INFO_SESSION_START_TIME")
            first = origin + count("SELECT min(start) FROM COMPOSITE_EVENTS")
            delays.append((first - before) / 1e6)
    threads, delay = count("SELECT count(*) FROM WEFT_THREADS"), median(delays)
    return Figure(
        f"The first sample after attaching to {threads} threads",
        f"{delay:.0f} ms; at most {max(delays):.0f} ms", "200 ms", delay <= 200)


def slowdown(work: str, *command: Word) -> Figure:
    """Each ratio is to the bare round just before it, since this machine's speed drifts."""
    profilers: dict[str, list[Word]] = {"weft": [*PROFILE, "--pid"]}
    if shutil.which("perf"):
        profilers["perf"] = [*PERF, "-p"]
        if "handoffs" in command:
            profilers["perf with switches"] = [*PERF, "--switch-events", "-p"]
    ratios: dict[str, list[float]] = {name: [] for name in profilers}
    with started(*command) as target:
        one_round(target)
        for _ in range(ROUNDS):
            for name, profiler in profilers.items():
                bare = one_round(target)
                with recording(*profiler, target.pid):
                    time.sleep(SETTLING_SECONDS)
                    ratios[name].append(one_round(target) / bare)
    percent = {name: 100 * (median(each) - 1) for name, each in ratios.items()}
    return Figure(
        f"Slowdown while attached: {work}",
        "; ".join(f"{name} {value:+.1f}%" for name, value in percent.items()),
        "perf's plus 2 points",
        percent["weft"] <= percent["perf"] + 2 if "perf" in percent else None)


def dump() -> Figure:
    Path("hung.py").write_text(HUNG_JOB)
    with started(sys.executable, "hung.py") as job:
        assert job.stdout and job.stdout.readline()
        run = fastest(5, WEFT, "dump", "--children", job.pid)
    processes = sum(line.startswith("Process ") for line in run.stdout.splitlines())
    return Figure(
        f"`weft dump --children` on a hung Python job of {processes} processes",
        f"{1000 * run.seconds:.0f} ms", "1 s", run.seconds < 1)


def figures() -> Iterator[Figure]:
    yield first_sample()
    yield slowdown("computing, beside 99 blocked threads", WORK, 98, "busy")
    one_cpu = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    yield slowdown("two threads that wake each other on one CPU", *one_cpu, WORK, 0, "handoffs")
    yield slowdown("Python", sys.executable, "-c", PYTHON_WORK)
    yield dump()
    yield from session_figures()
