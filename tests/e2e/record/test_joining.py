"""How a new process gets its memory from the recorder: a spare arena, or through the socket."""

import os
import re
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import WEFT, sql, wait_until
from recording import REPORT, calls, diagnostics, in_namespaces, profile, profiling, program


def spare_arenas(recorder):
    count = 0
    for path in Path(f"/proc/{recorder.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            count += "memfd:weft-arena" in os.readlink(path)
    return count


def pids_that_ran(command):
    query = "SELECT pid FROM WEFT_COMMANDS JOIN PROCESSES USING (globalPid) WHERE command = ?"
    return {pid for pid, in sql(REPORT, query, command)}


@contextmanager
def shell_with_spares():
    """A shell that runs each line that it is given, and answers when that has ended."""
    script = '/bin/true; while read -r it; do eval "$it"; echo; done'
    # Without perf events, the recorder must look at each process while it waits.
    with profiling("bash", "-c", script, sampler="perf") as weft:
        def ask(line):
            print(line, file=weft.stdin, flush=True)
            assert weft.stdout.readline() == "\n"

        ask(":")
        # The last may not be ready yet.
        wait_until(lambda: spare_arenas(weft) > 3)
        yield weft, ask
        weft.stdin.close()
        assert weft.wait(60) == 0


def test_a_new_process_does_not_wait_for_the_recorder():
    with shell_with_spares() as (weft, ask):
        weft.send_signal(signal.SIGSTOP)
        try:
            ask("sleep 0.01")
        finally:
            weft.send_signal(signal.SIGCONT)
    (call,) = calls("nanosleep") + calls("clock_nanosleep")
    assert pids_that_ran("sleep 0.01") == {call["pid"]} and "could not reach" not in diagnostics()


def test_a_process_in_a_pid_namespace_takes_no_spare_under_its_inner_id():
    words = [*in_namespaces("--pid", "--fork"), program("hard_processes.c"), "threads"]
    with shell_with_spares() as (_, ask):
        ask(" ".join(map(str, words)))
    assert len(calls("usleep")) == 4 and all(call["pid"] > 3 for call in calls("usleep"))


def test_a_burst_of_processes_that_outruns_the_spares_is_recorded_whole():
    with shell_with_spares() as (_, ask):
        ask("for i in {1..150}; do sleep 0.001 & done; wait")
    sleepers = {call["pid"] for call in calls("nanosleep") + calls("clock_nanosleep")}
    assert len(sleepers) == 150 and pids_that_ran("sleep 0.001") == sleepers


def test_a_program_sees_the_same_preload_whoever_starts_it():
    script = 'printenv LD_PRELOAD; grep -az ^LD_PRELOAD= /proc/self/environ | cut -zd= -f2'
    first = profile("printenv", "LD_PRELOAD", sampler="perf").stdout.strip()
    assert "${PLATFORM}" in first and ":" not in first
    assert profile("sh", "-c", script, sampler="perf").stdout == f"{first}\n{first}\0"


def test_a_weft_inside_another_may_trace_something_else():
    inner = WEFT, "profile", "-o", "inner", "-t", "nvtx"
    maps = profile(*inner, "cat", "/proc/self/maps").stdout
    assert set(re.findall(r"libweft-\w+", maps)) == {"libweft-core"}
