"""What whole programs that switch, fork or block a lot pay, beside perf in the same run."""

import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from measure import ROOT, Figure, Word, timed
from profilers import PERF, PROFILE, WORKLOADS, losses

ROUNDS = 7
PERF_WITH_SWITCHES: list[Word] = [*PERF, "-e", "cpu-clock", "--switch-events"]

# Runs the program under a profiler, and gives a time that leaves out the profiler's start and end.
Work = Callable[[list[Word]], float]


def own_time(command: list[Word], profiler: list[Word]) -> float:
    run = timed(*profiler, *command)
    assert not losses(run.stderr), run.stderr
    return float(run.stdout)


def workload(*words: Word) -> Work:
    return partial(own_time, [WORKLOADS, *words])


def shell_loop(shell: str) -> Work:
    loop = "i=0; while [ $i -lt 2000 ]; do /bin/true; i=$((i + 1)); done"
    return workload("command", shell, "-c", loop)


def make() -> Work:
    """Compiles weft's own symbols folder."""
    Path("Makefile").write_text(
        f"VPATH = {ROOT}/src/symbols\n"
        f"CFLAGS := -O1 -D_GNU_SOURCE -I{ROOT}/src $(shell pkg-config --cflags glib-2.0)\n"
        "all: $(patsubst $(VPATH)/%.c,%.o,$(wildcard $(VPATH)/*.c))\n"
    )
    return workload("command", "env", "MAKEFLAGS=", "make", "-sB", "-j2")


def redis(profiler: list[Word]) -> float:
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


def slowdowns(work: Work) -> tuple[float, float]:
    """weft's and perf's. Each is taken within a round, which cancels the machine's drift."""
    profilers: list[list[Word]] = [[], PROFILE, PERF_WITH_SWITCHES]
    rounds = [[work(profiler) for profiler in profilers] for _ in range(ROUNDS)]
    return (
        median(weft / alone for alone, weft, _ in rounds),
        median(perf / alone for alone, _, perf in rounds),
    )


def least_for_a_preload() -> Figure:
    """No profiler that samples, and also wraps calls, can cost a new process less than this."""
    timed("cc", "-shared", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro",
          ROOT / "src/probe/empty.c", "-o", "empty.so")
    preloading: list[Word] = [*PERF_WITH_SWITCHES, "env", f"LD_PRELOAD={Path.cwd()}/empty.so"]
    loop = shell_loop("sh")
    ratio = median(loop(preloading) / loop([]) for _ in range(ROUNDS))
    return Figure("The loop in sh under perf, with an empty library preloaded", f"{ratio:.2f}x")


def figures() -> Iterator[Figure]:
    weft, perf = slowdowns(partial(own_time, ["taskset", "-c", 0, WORKLOADS, "ping_pong", 30000]))
    result = f"{weft / perf:.2f}x perf's time ({weft:.2f}x and {perf:.2f}x the time alone)"
    yield Figure("Ping-pong on one CPU", result, "at most 1.15x", weft <= 1.15 * perf)

    for name, work, target in (
        ("A loop of 2,000 `/bin/true` in sh, which uses vfork", shell_loop("sh"), 1.25),
        ("The same in bash, which uses fork", shell_loop("bash"), 1.25),
        ("`make -j2` with gcc", make(), 1.08),
        ("redis under redis-benchmark", redis, 1.08),
        ("2,000 threads at a barrier", workload("live_threads", 2000), 1.5),
    ):
        weft, perf = slowdowns(work)
        result = f"{weft:.2f}x the time alone (perf {perf:.2f}x)"
        yield Figure(name, result, f"at most {target}x", weft <= target)
    yield least_for_a_preload()
