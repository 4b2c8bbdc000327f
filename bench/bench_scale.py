"""Many threads, many processes, a long run, and real programs beside perf and strace."""

import os
import re
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from measure import ROOT, Figure, Word, timed
from profilers import PERF, PROFILE, STRACE, WORKLOADS, count, losses

LONG_RUN_SECONDS = int(os.environ.get("WEFT_LONG_RUN_SECONDS", 600))


def crowds() -> Iterator[Figure]:
    for work, mode, size, table in (
        ("2,000 live threads", "live_threads", 2000, "ThreadNames"),
        ("10,000 short-lived processes", "short_processes", 10000, "PROCESSES"),
    ):
        alone = float(timed(WORKLOADS, mode, size).stdout)
        perf = float(timed(*PERF, WORKLOADS, mode, size).stdout)
        run = timed(*PROFILE, WORKLOADS, mode, size)
        found, lost = count(f"SELECT count(*) - 1 FROM {table}"), losses(run.stderr)
        yield Figure(
            work,
            f"{float(run.stdout) / alone:.2f}x the time (perf {perf / alone:.2f}x); "
            f"{found:,} recorded, {lost} events lost; {run.peak_mb:.0f} MB",
            "all recorded",
            found == size and not lost,
        )


def make_seconds(profiler: list[Word]) -> float:
    """Compiles weft's own symbols folder. Only make is timed, not the profiler's start and end."""
    Path("Makefile").write_text(
        f"VPATH = {ROOT}/src/symbols\n"
        f"CFLAGS := -O1 -D_GNU_SOURCE -I{ROOT}/src $(shell pkg-config --cflags glib-2.0)\n"
        "all: $(patsubst $(VPATH)/%.c,%.o,$(wildcard $(VPATH)/*.c))\n"
    )
    script = "TIMEFORMAT='took %R'; time MAKEFLAGS= make -sB -j2"
    return float(re.findall(r"took ([\d.]+)", timed(*profiler, "bash", "-c", script).stderr)[0])


def redis_seconds(profiler: list[Word]) -> float:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = ["-h", "127.0.0.1", "-p", str(probe.getsockname()[1])]
    server = ["redis-server", "--bind", "127.0.0.1", "--port", address[-1], "--save", ""]
    quiet = subprocess.DEVNULL
    with subprocess.Popen([*map(str, profiler), *server], stdout=quiet, stderr=quiet):
        for _ in range(200):
            if not subprocess.run(["redis-cli", *address, "ping"], capture_output=True).returncode:
                break
            time.sleep(0.05)
        try:
            return timed("redis-benchmark", *address, "-n", 100000, "-t", "set", "-q").seconds
        finally:
            subprocess.run(["redis-cli", *address, "shutdown", "nosave"], check=True)


def slowdown(work: str, seconds: Callable[[list[Word]], float]) -> Figure:
    profilers: list[list[Word]] = [[], PROFILE, PERF, STRACE]
    rounds = [[seconds(profiler) for profiler in profilers] for _ in range(5)]
    alone, weft, perf, strace = (median(times) for times in zip(*rounds))
    peers = f"perf {perf / alone:.2f}x, strace -f {strace / alone:.2f}x"
    return Figure(work, f"{weft / alone:.2f}x the time ({peers})")


def long_run() -> Figure:
    command = [*map(str, PROFILE), str(WORKLOADS), "steady", str(LONG_RUN_SECONDS)]
    sizes = []
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as recorder:
        for pause in 0.1, 0.89:
            time.sleep(pause * LONG_RUN_SECONDS)
            pages = Path(f"/proc/{recorder.pid}/statm").read_text().split()[1]
            sizes.append(int(pages) * os.sysconf("SC_PAGE_SIZE") / 1e6)
    early, late = sizes
    return Figure(
        f"Recorder memory in a run of {LONG_RUN_SECONDS} s",
        f"{early:.0f} MB after a tenth of it, {late:.0f} MB at its end",
        "flat",
        late < 1.25 * early,
    )


def figures() -> Iterator[Figure]:
    yield from crowds()
    yield slowdown("`make -j2` with gcc", make_seconds)
    yield slowdown("redis under redis-benchmark", redis_seconds)
    yield long_run()
