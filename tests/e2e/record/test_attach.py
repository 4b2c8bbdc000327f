"""weft profile --pid, on programs that were running before it began."""

import os
import signal
import subprocess
import time
from pathlib import Path

from attaching import (
    RUNNING_PY, attached, background, children, journal_has, let_it_work, running,
    running_c, tell, wait_until_blocked,
)
from harness import WEFT, sql, stats, wait_until, weft
from pythons import each_python, names, python, samples
from recording import (
    BROKEN, MS, REPORT, calls, diagnostics, launcher, program, sampled_stacks, share, value,
)

UNCERTAIN = "[uncertain Python frames]"


def waits(report=REPORT):
    rows = [row for row in stats(report, "wait_sum") if row["Kind"] != "No free CPU"]
    return {(row["Waiter"], row["Target"]): row for row in rows}


def record_assorted(*flags, weft):
    """Its lock changes hands and it forks a child, while everything else stays blocked."""
    with running(running_c(), "assorted") as target:
        wait_until_blocked(target.pid, 12)
        with attached(target.pid, *flags, weft=weft) as recorder:
            wait_until(lambda: journal_has("queuer", "pthread_mutex_lock", "local.sock"))
            let_it_work(target.pid, 50)
            tell(target)
            wait_until(lambda: children(target.pid) and journal_has("newcomer"))
            wait_until_blocked(*children(target.pid), 1)
            let_it_work(target.pid, 150)
        assert target.poll() is None
    return target.pid, recorder.said


def check_waits_of_assorted():
    address = f"tcp:127.0.0.1:{Path('port').read_text()}"
    expected = [
        ("reads_socket", address), ("reads_socket", "unix:local.sock"),
        ("serves", f"{address} (listening)"), ("reads_fifo", str(Path("fifo").resolve())),
        ("locks_file", str(Path("locked").resolve())),
    ]
    assert set(expected) <= set(waits())
    assert waits()["pool_worker", ""]["Count"] == "4"
    assert waits()["queuer", ""]["Cause"] == "holder"
    assert value("SELECT count(*) FROM WEFT_PROCESSES WHERE parentPid IS NOT NULL") == 1
    told = "".join(weft("why", REPORT).stdout.split())
    for waiter, target in expected:  # Of a long path, only the end is told.
        assert waiter in told and target.replace(" ", "")[-40:] in told


def test_it_records_samples_scheduling_and_waits_that_began_before_it():
    pid, _ = record_assorted("--counters", "task-clock", weft=launcher("perf"))
    check_waits_of_assorted()
    (lock,) = calls("pthread_mutex_lock")
    (flock,) = calls("flock")
    assert lock["start"] == flock["start"] == 0 and lock["end"] < flock["end"]
    assert lock["eventClass"] != flock["eventClass"]
    assert "queuer" in lock["stack"] and BROKEN not in lock["stack"]
    stacks = sampled_stacks()
    assert sum("spinner" in stack for stack in stacks) > 50
    assert sum("newcomer" in stack for stack in stacks) > 5
    assert share(stacks, lambda stack: BROKEN in stack) < 0.02
    (process,) = [row for row in stats(REPORT, "process_sum") if row["PID"] == str(pid)]
    assert process["Command"].endswith("running assorted") and process["Threads"] == "13"
    assert int(process["CPU Time (ns)"]) > 100 * MS
    assert value("SELECT count(*) FROM WEFT_COUNTER_METRICS WHERE value > 0")


def test_without_perf_events_it_still_records_the_waits():
    _, said = record_assorted(weft=launcher("timer"))
    check_waits_of_assorted()
    assert "seccomp filter denies perf_event_open" in said


def test_without_the_right_to_read_memory_it_still_samples():
    with running(running_c(), "busy") as target:
        with attached(target.pid, weft=[program("deny_reading.c"), *launcher("perf")]):
            let_it_work(target.pid, 100)
    assert "seccomp filter denies process_vm_readv" in diagnostics()
    assert share(sampled_stacks(), lambda stack: "spinner" in stack and BROKEN not in stack) > 0.9


def test_threads_that_begin_while_it_attaches_are_recorded_once():
    with running(running_c(), "churning") as target:
        with attached(target.pid, "--backtrace", "none", weft=launcher("perf")):
            let_it_work(target.pid, 100)
    assert value("SELECT count(*) FROM WEFT_THREADS") > 20
    # A birth that is reported just after weft has listed the thread gives one a second id.
    assert value("SELECT count(tid) FROM WEFT_THREADS") <= 1
    switches = sql(REPORT, "SELECT globalTid, isSchedIn FROM SCHED_EVENTS ORDER BY 1, start")
    assert sum(first == second for first, second in zip(switches, switches[1:])) <= 4


def test_it_ends_with_its_processes_or_its_duration_and_kills_nothing():
    with running(running_c(), "idle") as first, running(running_c(), "idle") as second:
        pids = f"{first.pid},{second.pid}"
        timed = weft("profile", "--pid", pids, "-d", "0.05", "--kill", "sigkill", "-o", "timed")
        assert "--kill has no effect" in timed.stderr and tell(first) and tell(second)
        assert sorted(sql("timed.sqlite", "SELECT pid FROM PROCESSES")) == sorted(
            [(first.pid,), (second.pid,)])
        with attached(pids) as recorder:
            first.kill()
            assert tell(second) and recorder.poll() is None
            second.kill()
            recorder.wait(timeout=60)
    assert Path(REPORT).exists()


def test_a_wait_for_a_child_that_was_there_before_is_for_that_child():
    with running("sh", "-c", f"{running_c()} idle; exit") as shell:
        wait_until_blocked(shell.pid, 2)
        with attached(shell.pid, weft=launcher("perf")) as recorder:
            wait_until(lambda: journal_has("obey_input", "wait"))
            shell.stdin.close()
            recorder.wait(timeout=60)
    (wait,) = [row for row in stats(REPORT, "wait_sum") if row["Kind"] == "Child process"]
    assert wait["Cause"] == "obey_input"
    last_end = value("SELECT max(end) FROM WEFT_THREADS")
    assert value("SELECT duration FROM ANALYSIS_DETAILS") == last_end


def test_each_report_of_a_session_has_the_waits_that_outlast_it(monkeypatch):
    monkeypatch.setenv("WEFT_SESSIONS_DIR", "sessions")
    with running(running_c(), "assorted") as target:
        wait_until_blocked(target.pid, 12)
        with background(WEFT, "launch", "--session-new", "it", "--pid", target.pid) as session:
            wait_until(lambda: "it" in weft("sessions", "list").stdout.split())
            for name in ("first", "second"):
                weft("start", "-o", name)
                let_it_work(target.pid, 50)
                weft("stop")
                assert ("reads_socket", "unix:local.sock") in waits(f"{name}.sqlite")
            weft("shutdown")
            assert session.wait(timeout=60) == 0
        assert tell(target)


def test_flags_that_need_a_launch_are_refused():
    pid = ["profile", "--pid", os.getpid()]
    assert "not both" in weft(*pid, "true", status=2).stderr
    assert "cannot go with --pid" in weft(*pid, "--sampler", "timer", status=2).stderr
    assert "cannot go with --pid" in weft(*pid, "-c", "nvtx", "-p", "step", status=2).stderr


def test_killing_weft_at_any_instant_leaves_the_target_undisturbed():
    with running(running_c(), "counting") as target:
        wait_until_blocked(target.pid, 4)
        for turn in range(24):
            command = ["dump"] if turn % 3 == 0 else ["profile", "-o", f"run{turn}", "--pid"]
            with background(WEFT, *command, target.pid, stderr=subprocess.DEVNULL):
                time.sleep(0.002 * turn)
        with attached(target.pid):
            wait_until(lambda: journal_has("is_interruptible"))
        weft("dump", target.pid)
        assert tell(target).split()[0] == "0"
        assert "TracerPid:\t0" in Path(f"/proc/{target.pid}/status").read_text()
        # The count does see a stop, as ptrace would cause.
        target.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, target.pid, os.WSTOPPED)
        target.send_signal(signal.SIGCONT)
        wait_until(lambda: int(tell(target).split()[0]) > 1)


def test_why_names_the_deadlock_of_a_hung_python_job():
    with running(python(), RUNNING_PY, "stuck") as target:
        wait_until_blocked(target.pid, 5)
        with attached(target.pid):
            wait_until(lambda: journal_has("Account.pay"))
    rows = [row for row in stats(REPORT, "wait_sum") if row["Kind"] == "Deadlock"]
    assert sorted(row["Waiter"].split()[0] for row in rows) == [
        "Account.pay", "Account.pay", "joins_under_lock", "takes"]


def record_alternating(version, weft):
    with running(python(version), RUNNING_PY, "alternating") as target:
        with attached(target.pid, weft=weft):
            wait_until(lambda: journal_has("compresses", "adds"))
            let_it_work(target.pid, 250)
    return samples()


@each_python
def test_python_frames_that_may_lag_their_native_ones_are_marked(version):
    stacks = record_alternating(version, launcher("perf"))
    assert share(stacks, lambda stack: "<module>" in names(stack)) > 0.95
    in_zlib = [names(stack) for stack in stacks if "deflate" in [frame.name for frame in stack]]
    assert share(in_zlib, lambda stack: "compresses" in stack or UNCERTAIN in stack) > 0.95
    assert any("compresses" in stack and UNCERTAIN not in stack for stack in in_zlib)


def test_without_perf_events_python_is_still_sampled():
    stacks = record_alternating("debian", launcher("timer"))
    assert share(stacks, lambda stack: names(stack)[-2:] == ["alternating", "<module>"]) > 0.9
