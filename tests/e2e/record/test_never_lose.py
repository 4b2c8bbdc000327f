"""Runs that end badly, and machines that are short of something, still give a report."""

import gzip
import itertools
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
from harness import ROOT, WEFT, longer_and_longer, run, sql, stats, weft
from recording import (
    MS,
    REPORT,
    both_samplers,
    calls,
    diagnostics,
    has_table,
    in_namespaces,
    profile,
    profile_command,
    profiling,
    program,
    range_counts,
    value,
)

JOURNAL = "run.weft-journal"


def endings():
    return program("endings.c")


def assert_sound():
    assert sql(REPORT, "PRAGMA integrity_check") == [("ok",)]


@both_samplers
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV, signal.SIGABRT, 0])
def test_a_sudden_end_loses_no_event(sampler, number):
    profile(endings(), "sudden", int(number), sampler=sampler, status=128 + number if number else 7)
    assert range_counts() == {"last": 1000, "open": 0}
    (read,) = calls("read")
    assert read["eventClass"] == 31 and read["stack"][1] == "read_forever"
    assert read["end"] >= value("SELECT max(end) FROM NVTX_EVENTS")
    assert "partial" not in diagnostics()


@both_samplers
def test_a_deadlock_shows_where_each_thread_is_stuck(sampler):
    for seconds in longer_and_longer(0.5):
        flags = f"-d {seconds} --stats true"
        shown = profile(endings(), "deadlock", flags=flags, sampler=sampler).stdout
        stuck = calls("pthread_mutex_lock")
        if len(stuck) == 2 and all(call["start"] < seconds * 500 * MS for call in stuck):
            break
    assert {(call["eventClass"], call["end"]) for call in stuck} == {(31, seconds * 1000 * MS)}
    assert sorted(call["stack"][1:3] for call in stuck) == [
        ["take_two", "deadlock"],
        ["take_two", "right_then_left"],
    ]
    assert "osrt_unfinished" in shown and len(stats(REPORT, "osrt_unfinished")) == 2
    assert range_counts() == {"stuck": 0}


def tick_for_a_while(recorder):
    """Returns the program's pid."""
    pid = int(recorder.stdout.readline())
    for _ in range(100):
        recorder.stdout.readline()
    return pid


@both_samplers
@pytest.mark.parametrize("flags", ["", "--capture-output true"], ids=["plain", "captured"])
def test_when_weft_is_killed_the_program_runs_on_and_the_run_recovers(sampler, flags):
    with profiling(endings(), "ticking", flags=flags, sampler=sampler) as recorder:
        tick_for_a_while(recorder)
        assert "still running" in weft("recover", "run", status=1).stderr
        assert os.stat(JOURNAL).st_mode & 0o777 == 0o600
        recorder.kill()
        recorder.stdin.close()
        assert recorder.stdout.read().endswith("unharmed\n")

    assert "weft recover run" in weft("profile", "-o", "run", "true", status=1).stderr
    assert "partial" in weft("recover", "run").stderr and "partial" in diagnostics()
    assert range_counts()["tick"] >= 100 - 250 // 5
    assert [call["stack"][1] for call in calls("read") if call["eventClass"] == 31] == [
        "read_forever"
    ]
    assert os.listdir() == [REPORT]


def test_when_both_are_killed_the_run_recovers_from_its_own_folder(monkeypatch):
    os.mkdir("scratch")
    monkeypatch.setenv("WEFT_JOURNAL_DIR", "scratch")
    with profiling(endings(), "ticking") as recorder:
        tick_for_a_while(recorder)
        os.killpg(recorder.pid, signal.SIGKILL)
    assert os.listdir("scratch") == [JOURNAL]
    weft("recover", "run.nsys-rep")
    assert range_counts()["tick"] >= 50


def test_a_stopped_recorder_stalls_the_program_once_and_the_drops_are_counted():
    with profiling(endings(), "ticking") as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        recorder.stdin.close()
        while recorder.stdout.readline() != "unharmed\n":
            pass
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait(60) == 0
    dropped = int(re.search(r"(\d+) events were dropped", diagnostics())[1])
    assert 0 <= dropped + 2 * range_counts()["flood"] - 2 * 500000 < 10


def test_a_full_ring_makes_the_thread_wait_and_says_so():
    with profiling(endings(), "ticking") as recorder:
        pid = int(recorder.stdout.readline())
        recorder.send_signal(signal.SIGSTOP)
        recorder.stdin.close()
        while Path(f"/proc/{pid}/syscall").read_text().split()[0] != "202":  # futex
            time.sleep(0.005)
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait(60) == 0
    assert range_counts()["flood"] == 500000
    assert "Waiting for room in the ring" in {row["Name"] for row in stats(REPORT, "overhead_sum")}
    path = {(row["Kind"], row["Name"]) for row in stats(REPORT, "critical_path_sum")}
    assert ("Profiler overhead", "Waiting for room in the ring") in path


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_program_once_and_gives_a_report(number, send):
    with profiling(endings(), "count_signals", int(number)) as recorder:
        recorder.stdout.readline()
        send(recorder.pid, number)
        assert recorder.stdout.read() == "1\n" and recorder.wait(60) == 0
    assert len(calls("usleep")) >= 30


def test_sigterm_that_ends_the_program_gives_its_status_and_a_report():
    with profiling(endings(), "ticking") as recorder:
        tick_for_a_while(recorder)
        recorder.terminate()
        assert recorder.wait(60) == 128 + signal.SIGTERM
    assert range_counts()["tick"] >= 100 and "partial" not in diagnostics()


@pytest.mark.parametrize("lasting", [{}, {"FAIL_LASTS": "1"}], ids=["once", "for-good"])
def test_failing_the_nth_write_for_every_n(lasting):
    shim = program("fail_write.c", "-shared", "-fPIC")
    command = program("planted.c"), "ranges", 1, 100
    for number in itertools.count(1):
        environment = {**os.environ, "LD_PRELOAD": str(shim), "FAIL_AT": str(number), **lasting}
        result = profile(*command, flags="-s none -e LD_PRELOAD=", env=environment, status=None)
        if "was not started" in result.stderr:
            assert result.returncode == 1 and os.listdir() == ["fault fired"]
            os.remove("fault fired")
            continue
        if result.returncode:
            assert result.returncode == 1 and "weft recover" in result.stderr
            assert sorted(os.listdir()) == ["fault fired", JOURNAL]
            weft("recover", "run")
        assert_sound()
        if "partial" in diagnostics():
            assert lasting and "No space left" in result.stderr
            assert "end of the run is lost" in result.stderr and "kept" not in result.stderr
        else:
            assert range_counts() == {"outer": 50, "inner": 50}
        os.remove(REPORT)
        if not os.path.exists("fault fired"):
            break
        os.remove("fault fired")
    assert number > 8  # the journal, the pages, the first page and what SQLite adds


def with_mounts(mounts, command, **options):
    script = f'{mounts} && exec "$@"'
    return run(*in_namespaces("--mount"), "sh", "-c", script, "-", *command, **options)


def test_a_full_disk_for_the_journal_loses_nothing_that_fits_in_memory(monkeypatch):
    os.mkdir("tiny")
    monkeypatch.setenv("WEFT_JOURNAL_DIR", "tiny")
    command = profile_command([program("planted.c"), "ranges", 1, 100000])
    assert "No space left" in with_mounts("mount -t tmpfs -o size=16k x tiny", command).stderr
    assert range_counts() == {"outer": 50000, "inner": 50000}


@pytest.mark.heavy
def test_a_disk_that_stays_full_has_its_losses_counted(monkeypatch):
    os.mkdir("tiny")
    monkeypatch.setenv("WEFT_JOURNAL_DIR", "tiny")
    command = profile_command([program("planted.c"), "ranges", 1, 6_000_000])
    with_mounts("mount -t tmpfs -o size=16k x tiny", command)
    assert "because the journal could not be written" in diagnostics()
    os.remove(REPORT)


def test_a_full_disk_for_the_report_keeps_the_journal_and_the_programs_output(monkeypatch):
    os.mkdir("tiny")
    monkeypatch.setenv("WEFT_JOURNAL_DIR", ".")
    command = [WEFT, "profile", "-o", "tiny/run", program("planted.c"), "steps", 3]
    result = with_mounts("mount -t tmpfs -o size=16k x tiny", command, status=1)
    assert result.stdout == "all steps done\n" and "No space left" in result.stderr
    weft("recover", JOURNAL)
    assert range_counts()["work"] == 3 and "partial" not in diagnostics()


def test_a_disk_that_is_full_already_is_refused_before_the_program_runs():
    os.mkdir("tiny")
    fill = "mount -t tmpfs -o size=16k x tiny && head -c 16k /dev/zero >tiny/fill"
    script = '"$@"; echo $?; ls tiny'
    command = ["sh", "-c", script, "-", WEFT, "profile", "-o", "tiny/run", "echo", "ran"]
    result = with_mounts(fill, command)
    assert result.stdout == "1\nfill\n"
    assert "No space left" in result.stderr and "kept" not in result.stderr


def test_a_run_that_outgrows_its_disk_is_kept_whole_in_another_folder(monkeypatch, tmp_path):
    os.mkdir("tiny")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [WEFT, "profile", "-o", "tiny/run", program("planted.c"), "ranges", 1, 100000]
    result = with_mounts("mount -t tmpfs -o size=16k x tiny", command, status=1)
    journal = Path(re.search("'weft recover (.*)'", result.stderr)[1])
    assert journal.parent == tmp_path and journal.stat().st_mode & 0o777 == 0o600
    journal.rename(JOURNAL)
    weft("recover", "run")
    assert range_counts() == {"outer": 50000, "inner": 50000} and "partial" not in diagnostics()


def test_the_report_and_its_folder_are_synced_before_the_journal_goes():
    shim = program("file_calls.c", "-shared", "-fPIC")
    environment = {**os.environ, "LD_PRELOAD": str(shim), "LOG_CALLS": "1"}
    said = profile("true", flags="-e LD_PRELOAD=", env=environment).stderr
    steps = re.findall(r"^(sync \w+|linkat run.sqlite|unlink run.weft-journal)$", said, re.M)
    assert steps == ["sync file", f"linkat {REPORT}", "sync folder", f"unlink {JOURNAL}"]


def test_a_tiny_dev_shm_and_a_noexec_tmp_do_not_matter(tmp_path):
    mounts = f"mount -t tmpfs -o size=4k x /dev/shm && mount -t tmpfs -o noexec x '{tmp_path}/tmp'"
    os.mkdir("tmp")
    command = profile_command([program("planted.c"), "ranges", 4, 50000])
    with_mounts(mounts, command, env={**os.environ, "TMPDIR": f"{tmp_path}/tmp"})
    assert range_counts() == {"outer": 100000, "inner": 100000}


@pytest.mark.parametrize("limit", range(8, 24, 2))
def test_few_descriptors_give_a_report_or_a_refusal(limit):
    command = profile_command([program("planted.c"), "steps", 1])
    result = run("prlimit", f"--nofile={limit}", *command, status=None)
    if result.returncode == 0:
        assert result.stdout == "all steps done\n"
        assert has_table("NVTX_EVENTS") or re.search("did not load|cannot be", diagnostics())
    else:
        assert result.returncode == 1 and "Too many open files" in result.stderr


def test_a_limit_on_file_size_is_no_crash():
    command = profile_command([program("planted.c"), "crowd", 4, 1])
    run("prlimit", f"--fsize={5 << 20}", *command)
    assert "events were dropped" in diagnostics()
    run("prlimit", f"--fsize={1 << 20}", *command)
    assert "ulimit -f" in diagnostics()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("memory", ["weft-arena", "weft-session"])
def test_scribbling_on_shared_memory_is_survived_and_shown(memory, seed):
    assert profile(program("hard_memory.c"), "scribble", memory, seed).stdout == "alive\n"
    assert_sound()
    assert "overwrote" in diagnostics()


@pytest.mark.parametrize("setting", [{}, {"NO_TMPFILE": "1"}], ids=["unnamed", "named"])
def test_a_program_that_cleans_its_folder_still_gets_a_report(setting):
    os.mkdir("out")
    shim = program("file_calls.c", "-shared", "-fPIC")
    weft("profile", "-o", "out/run", "-e", "LD_PRELOAD=", "sh", "-c", "sleep 0.2; rm -r out",
         env={**os.environ, "LD_PRELOAD": str(shim), **setting})
    assert value("SELECT count(*) FROM PROCESSES", report="out/run.sqlite") == 3


@pytest.mark.heavy
def test_under_nohup_a_hangup_does_not_end_the_recording():
    run("nohup", WEFT, "profile", "-o", "run", "sh", "-c", "kill -HUP $PPID; sleep 5.3")
    assert value("SELECT duration FROM ANALYSIS_DETAILS") > 5300 * MS


def test_the_call_of_a_killed_child_ends_with_it():
    script = """import subprocess, time
child = subprocess.Popen(["sleep", "60"])
while "nanosleep" not in open(f"/proc/{child.pid}/wchan").read(): time.sleep(0.01)
time.sleep(0.2); child.kill(); time.sleep(1.5)"""
    profile("/usr/bin/python3", "-c", script, sampler="perf")
    ((end,),) = sql(REPORT, "SELECT end FROM OSRT_API WHERE eventClass = 31")
    assert end < value("SELECT duration FROM ANALYSIS_DETAILS") - 1000 * MS


def test_recover_names_what_is_wrong():
    assert "run.weft-journal: No such file" in weft("recover", "run", status=1).stderr
    Path(JOURNAL).write_text("some other file")
    assert "not a weft journal" in weft("recover", "run", status=1).stderr
    Path(JOURNAL).write_bytes(b"weft-jnl\x63\0\0\0")
    assert "version 99" in weft("recover", "run", status=1).stderr
    assert os.listdir() == [JOURNAL]


def test_a_damaged_journal_gives_what_comes_before_and_is_kept():
    damaged = bytearray((ROOT / "tests/data/version-1.weft-journal").read_bytes())
    damaged[-3] ^= 1
    Path(JOURNAL).write_bytes(damaged)
    assert "damaged" in weft("recover", "run").stderr
    assert os.path.exists(JOURNAL) and "partial" in diagnostics()


def test_a_journal_of_version_1_still_recovers():
    shutil.copy(ROOT / "tests/data/version-1.weft-journal", JOURNAL)
    weft("recover", "run")
    assert range_counts().items() >= {"work": 3, "step 2": 1, "idle all along": 0}.items()
    assert len(calls("nanosleep")) == 6 and calls("pause")[0]["stack"][1] == "idle_in_range"
    # As many rows as the release that wrote it recovers.
    rows = {"SAMPLING_CALLCHAINS": 234, "OSRT_CALLCHAINS": 62, "COMPOSITE_EVENTS": 39,
            "SCHED_EVENTS": 84, "OSRT_API": 30, "NVTX_EVENTS": 11, "WEFT_THREADS": 5,
            "PROCESSES": 4, "PROFILER_OVERHEAD": 4, "ProcessStreams": 1}
    assert {table: value(f"SELECT count(*) FROM {table}") for table in rows} == rows


def test_a_report_of_version_1_still_opens():
    packed = (ROOT / "tests/data/version-1.sqlite.gz").read_bytes()
    Path(REPORT).write_bytes(gzip.decompress(packed))
    assert stats(REPORT, "cpu_func_sum")[0]["Self Samples"] == "28"
    assert {row["Range"]: row["Instances"] for row in stats(REPORT, "nvtx_sum")}[":work"] == "3"
    assert stats(REPORT, "osrt_unfinished")[0]["Caller"] == "idle_in_range"
    assert len(stats(REPORT, "thread_sum")) == 5
