"""--ftrace. Each test has tracefs in a mount namespace of its own."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from counting import with_tracefs
from harness import WEFT, longer_and_longer, run, sql, stats
from recording import AS_NOBODY, REPORT, diagnostics, has_table, program, public_copy, value


def trace(tracepoints, *command, flags="", inside=(), mounted=True, **options):
    return run(*with_tracefs(mounted), *inside, WEFT, "profile", "-o", "run", "-f", "true",
               "--ftrace", tracepoints, *flags.split(), "--", *command, **options)


def events(name):
    """The fields of each event of one type, with its thread and time."""
    rows = sql(REPORT, """SELECT e.data, globalTid, timestamp FROM GENERIC_EVENTS e
                          JOIN GENERIC_EVENT_TYPES t USING (typeId)
                          WHERE t.data ->> 'Name' = ? ORDER BY e.rowid""", name)
    decoded = [json.loads(data) for data, _, _ in rows]
    assert all(isinstance(field, str) for fields in decoded for field in fields.values())
    return [dict(fields, tid=row[1] & 0xFFFFFF, time=row[2]) for fields, row in zip(decoded, rows)]


def test_every_call_is_there_once_in_order_with_its_arguments():
    trace("syscalls/sys_enter_lseek,syscalls:*_lseek", program("eventful.c"), "seeks", 5000)
    entries = [event for event in events("syscalls:sys_enter_lseek") if event["fd"] == "999"]
    assert [event["offset"] for event in entries] == [str(i) for i in range(5000)]
    assert [event["ret"] for event in events("syscalls:sys_exit_lseek")][-5000:] == ["-9"] * 5000
    duration = value("SELECT duration FROM ANALYSIS_DETAILS")
    assert 0 < entries[0]["time"] < entries[-1]["time"] < duration
    assert {event["tid"] for event in entries} == {value("SELECT pid FROM PROCESSES")}
    rows = {row["Name"]: row for row in stats(REPORT, "generic_sum")}
    assert rows["syscalls:sys_exit_lseek"]["Source"] == "FTrace"
    kind = json.loads(value("SELECT data FROM GENERIC_EVENT_TYPES WHERE data LIKE '%enter%'"))
    assert "whence" in [field["Name"] for field in kind["Fields"]] and "REC->fd" in kind["Format"]


@pytest.mark.parametrize("inside", [(), ("unshare", "--pid", "--fork", "--mount-proc")],
                         ids=["host", "pid namespace"])
def test_a_wakeup_names_the_waker_and_the_woken(inside):
    said = trace("sched_waking", program("eventful.c"), "wakeups", inside=inside,
                 flags="-t none").stdout
    main, waker = map(int, said.split())
    wakeups = events("sched:sched_waking")
    of_main = [event for event in wakeups if (event["tid"], event["pid"]) == (waker, str(main))]
    # The waker's end may wake the main thread too, and so may a lock of the kernel's.
    assert 5 <= len(of_main) < 10 and {event["comm"] for event in of_main} == {"eventful"}
    by_timer = [event for event in wakeups if event["comm"] == 'wa"ker\n' and not event["tid"]
                and event["common_context"] in ("irq", "softirq")]
    assert by_timer and {event["pid"] for event in by_timer} == {str(waker)}


def test_other_processes_are_never_named():
    cpu = str(min(os.sched_getaffinity(0)))
    shutil.copy(shutil.which("yes"), "private-matter")
    with subprocess.Popen(["taskset", "-c", cpu, "./private-matter"],
                          stdout=subprocess.DEVNULL) as other:
        try:
            trace("sched/sched_switch,sched/sched_stat_runtime,signal/signal_generate",
                  "taskset", "-c", cpu, "sh", "-c",
                  f"for i in 1 2 3 4 5 6 7 8 9; do sleep 0.01; kill -CONT {other.pid}; done")
        finally:
            other.kill()
    assert b"private-matter" not in Path(REPORT).read_bytes()
    signals = [event for event in events("signal:signal_generate") if event["sig"] == "18"]
    assert [(event["pid"], event["comm"]) for event in signals] == [(str(other.pid), "<other>")] * 9
    ours = {str(tid & 0xFFFFFF) for (tid,) in sql(REPORT, "SELECT globalTid FROM WEFT_THREADS")}
    switches = events("sched:sched_switch")
    assert all({event["prev_pid"], event["next_pid"]} & ours for event in switches)
    assert {"sleep", "<other>"} <= {event["prev_comm"] for event in switches}
    assert "sleep" in {event["next_comm"] for event in switches}


def test_block_requests_are_seen_to_their_completion():
    trace("block/block_rq_issue,block/block_rq_complete",
          "dd", "if=/dev/zero", "of=file", "bs=64k", "count=4", "conv=fsync")
    issued = events("block:block_rq_issue") if has_table("GENERIC_EVENTS") else []
    if not Path(f"/sys/dev/block/{os.major(os.stat('.').st_dev)}:"
                f"{os.minor(os.stat('.').st_dev)}").exists():
        pytest.skip("the temporary folder is not on a block device")
    completed = {event["sector"] for event in events("block:block_rq_complete")}
    assert any("W" in event["rwbs"] and event["sector"] in completed for event in issued)


def test_the_window_holds_and_the_systems_tracing_is_left_alone():
    state = "cd /sys/kernel/tracing && cat set_event current_tracer tracing_on && ls instances"
    before = run(*with_tracefs(), "sh", "-c", state).stdout
    for delay in longer_and_longer(0.3):
        script = f"{state}; sleep {2 * delay}; exec echo"
        during = trace("sched/sched_process_exec", "sh", "-c", script, flags=f"--delay {delay}")
        assert during.stdout == before + "\n"
        names = [Path(event["filename"]).name for event in events("sched:sched_process_exec")]
        assert names[-1] == "echo"
        if "sh" not in names:
            break


def test_a_tracepoint_can_be_listed_counted_and_sampled():
    name = "syscalls:sys_enter_lseek"
    assert name in run(*with_tracefs(), WEFT, "events", "syscalls/*lseek").stdout
    assert re.search(r"Tracepoints +yes +\d+", run(*with_tracefs(), WEFT, "status").stdout)
    trace("none", program("eventful.c"), "seeks", 40,
          flags=f"--counters {name} --sample-event {name} -t none")
    assert stats(REPORT, "counter_sum")[0]["Value"] == "40"
    rows = {row["Name"]: row["Total Samples"] for row in stats(REPORT, "cpu_func_sum")}
    assert rows["main"] == "40" and not has_table("GENERIC_EVENT_TYPES")


def test_a_counted_tracepoint_may_be_written_with_a_slash_in_a_list():
    trace("none", program("eventful.c"), "seeks", 40,
          flags="--counters syscalls/sys_enter_lseek,software/config=2/,syscalls/sys_exit_lseek")
    counts = {row["Name"]: row["Value"] for row in stats(REPORT, "counter_sum")}
    assert counts["syscalls/sys_enter_lseek"] == counts["syscalls/sys_exit_lseek"] == "40"
    assert len(counts) == 3


def test_too_many_tracepoints_leave_descriptors_for_the_rest():
    limit = f"--nofile={256 + 5 * os.sysconf('SC_NPROCESSORS_CONF')}"
    said = trace("syscalls/*", "sleep", "0.01", inside=["prlimit", limit]).stderr
    assert re.search(r"cannot record .* and \d+ more: .*ulimit -n", said)
    assert value("SELECT count(*) FROM GENERIC_EVENT_TYPES") >= 3 and has_table("OSRT_API")


def test_an_unknown_tracepoint_is_refused_before_the_program_starts():
    said = trace("sched/sched_switch,sched/bogus", "touch", "ran", status=2).stderr
    assert "no tracepoint 'sched/bogus'" in said and not os.listdir()


def test_without_tracefs_the_run_goes_on_and_says_what_to_do():
    result = trace("sched/sched_switch", "cat", "/proc/self/mounts", mounted=False)
    assert "mount -t tracefs" in result.stderr and "mount -t tracefs" in diagnostics()
    assert "tracefs" not in result.stdout
    status = run(*with_tracefs(False), WEFT, "status").stdout
    assert re.search("Tracepoints +no +.*mount -t", status)


def test_without_the_right_it_says_what_to_do():
    with public_copy() as folder:
        said = run(*with_tracefs(), *AS_NOBODY, "bin/weft", "profile", "--ftrace", "sched/*",
                   "true", cwd=folder).stderr
    if "--ftrace" not in said:
        pytest.skip("this system lets anyone trace")
    assert "kernel.perf_event_paranoid=-1" in said
