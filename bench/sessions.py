"""Sessions and the flight recorder, for bench_attach.py."""

import os
import shutil
import signal
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import median

from measure import BUILD, WEFT, Figure, Word, fastest, timed
from profilers import PROFILE, WORKLOADS

WORK = BUILD / "bench" / "steady_work"
ROUNDS = int(os.environ.get("WEFT_ROUNDS", 9))
LONG_RUN_SECONDS = int(os.environ.get("WEFT_LONG_RUN_SECONDS", 600))
KEPT_SECONDS = 30
TURNS = 20_000_000


@contextmanager
def running(*command: Word) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(
        [str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def range_outside_window() -> Iterator[Figure]:
    floor = float(fastest(3, WORKLOADS, "floor_of_a_range", TURNS).stdout)
    ways: dict[str, list[Word]] = {
        "in a session that is not recording": ["launch"],
        "before a capture range": [*PROFILE[1:], "-c", "nvtx", "-p", "late"],
    }
    for way, flags in ways.items():
        cost = float(fastest(3, WEFT, *flags, WORKLOADS, "ranges", TURNS).stdout)
        yield Figure(
            f"An NVTX range {way}", f"{cost:.1f} ns: {cost / floor:.2f}x the floor", "0.5x",
            cost <= floor / 2)


def idle_redis() -> Figure:
    """Over Unix sockets, where a request costs least, with the client on a CPU of its own.

    Short turns cancel this machine's drift. Two starts of one program differ by a few percent, so
    there are several servers of each kind.
    """
    cpus = sorted(os.sched_getaffinity(0))
    sockets = [f"{kind}{number}" for number in range(3) for kind in ("bare", "idle")]

    def seconds(socket: str) -> float:
        return timed("taskset", "-c", cpus[-1], "redis-benchmark", "-s", socket, "-n", 6000,
                     "-t", "set", "-q").seconds

    with ExitStack() as servers:
        for socket in sockets:
            launcher: list[Word] = [WEFT, "launch"] if socket.startswith("idle") else []
            servers.enter_context(running(
                *launcher, "taskset", "-c", cpus[0], "redis-server", "--port", 0, "--unixsocket",
                socket, "--save", ""))
        while not all(Path(socket).exists() for socket in sockets):
            time.sleep(0.05)
        turns = [[seconds(socket) for socket in sockets] for _ in range(4 * ROUNDS)]
    percent = 100 * (median(sum(turn[1::2]) / sum(turn[::2]) for turn in turns) - 1)
    return Figure(
        "redis under load, in a session that is not recording", f"{percent:+.1f}%", "2%",
        percent <= 2)


def flight_recorder(name: str, *work: Word) -> list[Word]:
    return [WEFT, "profile", "-o", name, "--session-new", name, "--keep-last", KEPT_SECONDS, *work]


def snapshot() -> Figure:
    with running(*flight_recorder("fast", WORK, "steady", 30_000)):
        time.sleep(KEPT_SECONDS + 5)
        runs = [timed(WEFT, "snapshot", "--session", "fast", "-o", "now", "-f", "true")
                for _ in range(5)]
    with closing(sqlite3.connect("now.sqlite")) as report:
        ranges = report.execute("SELECT count(*) FROM NVTX_EVENTS").fetchone()[0]
    seconds = median(run.seconds for run in runs)
    return Figure(
        f"A snapshot of {KEPT_SECONDS} s with {ranges / KEPT_SECONDS:,.0f} ranges a second",
        f"{seconds:.2f} s", "1 s", seconds <= 1)


def resident_mb(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def long_run() -> Iterator[Figure]:
    """The highest of the second fifth of the run, against that of the last."""
    memory, disk = [], []
    with running(*flight_recorder("long", WORK, "changing", 100)) as recorder:
        for _ in range(LONG_RUN_SECONDS):
            time.sleep(1)
            memory.append(resident_mb(recorder.pid))
            disk.append(Path("long.weft-journal").stat().st_size / 1e6)
    fifth = LONG_RUN_SECONDS // 5
    for what, sizes in ("memory", memory), ("disk", disk):
        early, late = max(sizes[fifth:2 * fifth]), max(sizes[-fifth:])
        yield Figure(
            f"The flight recorder's {what} over {LONG_RUN_SECONDS} s of new names, stacks, files "
            "and threads", f"{late / early:.2f}x: {early:.1f} MB, then {late:.1f} MB", "Flat",
            late <= 1.1 * early)


def session_figures() -> Iterator[Figure]:
    os.environ["WEFT_SESSIONS_DIR"] = str(Path("sessions").resolve())
    yield from range_outside_window()
    if shutil.which("redis-benchmark"):
        yield idle_redis()
    yield snapshot()
    yield from long_run()
