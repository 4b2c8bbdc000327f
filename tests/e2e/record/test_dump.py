"""weft dump, on programs whose stacks and waits are known."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from attaching import (
    RUNNING_PY, children, dump, functions, running, running_c, tell, wait_until_blocked,
)
from harness import WEFT, run, wait_until, weft
from pythons import each_python, python
from recording import AS_NOBODY, SOURCES, in_namespaces, launcher, needs_root, program, public_copy

BLOCKED_IN_ASSORTED = 12


def by_name(dumped):
    return {thread["name"]: thread for thread in dumped["threads"]}


def line_of(source, text):
    return next(n for n, line in enumerate(source.read_text().splitlines(), 1) if text in line)


def check_assorted(dumped):
    threads = by_name(dumped)
    address = f"tcp:127.0.0.1:{Path('port').read_text()}"
    waits = {name: thread["wait"] for name, thread in threads.items() if thread["wait"]}
    with_files = [name for name in waits if name.startswith(("reads", "serves", "locks"))]
    assert {name: waits[name]["file"] for name in with_files} == {
        "reads_tcp": address, "reads_unix": "unix:local.sock", "serves": f"{address} (listening)",
        "reads_fifo": str(Path("fifo").resolve()), "locks_file": str(Path("locked").resolve()),
    }
    assert waits["locks_file"]["processes"] == [threads["holder"]["pid"]]
    assert waits["holder"]["call"] == "sem_wait"
    assert waits["queuer"]["call"] == "pthread_mutex_lock"
    assert waits["queuer"]["holder"] == threads["holder"]["tid"]
    for name in ("serves", "reads_fifo", "locks_file", "holder", "queuer", "pool_worker"):
        assert name in functions(threads[name])
    assert not any(thread["is_cut"] for thread in dumped["threads"])
    assert dumped["deadlocks"] == []


def test_it_tells_each_threads_stack_and_what_it_waits_for():
    launcher("perf")
    with running(running_c(), "assorted", "--password", "hunter2") as target:
        wait_until_blocked(target.pid, BLOCKED_IN_ASSORTED)
        dumped, text = dump(target.pid), weft("dump", target.pid).stdout
        unsampled = by_name(dump(target.pid, weft=launcher("timer")))
        wait_until(lambda: "spinner" in functions(by_name(dump(target.pid))["spinner"]))
        os.kill(target.pid, signal.SIGSTOP)
        wait_until(lambda: {each["state"] for each in dump(target.pid)["threads"]} == {"stopped"})
    check_assorted(dumped)
    assert by_name(dumped)["spinner"]["state"] == "running"
    assert "seccomp" in unsampled["spinner"]["no_native_frames"]
    assert functions(unsampled["queuer"]) == ["queuer"]
    frame = next(each for each in by_name(dumped)["locks_file"]["frames"] if each["file"])
    assert frame["line"] == line_of(SOURCES / "running.c", 'flock(open("locked"')

    pool = [thread for thread in dumped["threads"] if thread["name"] == "pool_worker"]
    assert len({thread["group"] for thread in pool}) == 1
    assert len(re.findall(r"^ +pool_worker ", text, re.M)) == 1
    assert "4 threads are waiting in pthread_cond_wait" in text
    assert "hunter2" not in text + str(dumped) and "--password" in text


def test_a_static_program_has_its_locks_told_by_their_fields():
    with running(running_c("-static"), "assorted") as target:
        wait_until_blocked(target.pid, BLOCKED_IN_ASSORTED)
        check_assorted(dump(target.pid))


def test_it_names_the_deadlocks_and_nothing_else():
    with running(running_c(), "deadlocks") as target:
        wait_until_blocked(target.pid, 12)
        dumped, text = dump("--children", target.pid), weft("dump", "--children", target.pid).stdout
        assert len(dump(target.pid)["processes"]) == 1
    threads = {thread["tid"]: thread for thread in dumped["threads"]}
    cycles = [sorted(functions(threads[tid])[0] for tid in cycle) for cycle in dumped["deadlocks"]]
    assert sorted(cycles) == [
        ["joins_under_lock", "reads_table"], ["locks_twice"],
        ["never_reads_child", "never_reads_child"], ["takes_both", "takes_both"],
    ]
    assert text.count("Deadlock: ") == 4 and "left behind by a fork" in text
    timed = next(each for each in threads.values() if functions(each)[0] == "gives_up_in_time")
    assert timed["wait"]["has_timeout"] and timed["wait"]["holder"] == timed["pid"]


@pytest.mark.parametrize("flags", ["-O0", "-fno-omit-frame-pointer -fstack-clash-protection"])
def test_a_missing_frame_pointer_is_found_or_else_the_stack_is_cut(flags):
    with running(running_c(*flags.split()), "frames") as target:
        wait_until_blocked(target.pid, 5)
        threads = by_name(dump(target.pid))
    found = {name: functions(threads[name], "native") for name in threads}
    assert found["direct"] == ["growing_frame", "calls_directly"]
    assert found["fixed"] == ["large_frame", "calls_by_pointer"]
    assert found["deep"] == ["recurses"] * 2001
    assert not any(threads[name]["is_cut"] for name in ("direct", "fixed", "deep"))
    # Nothing tells this caller's return address from those of earlier calls.
    whole = ["growing_frame", "calls_by_pointer"]
    assert found["growing"] == (whole[:1] if threads["growing"]["is_cut"] else whole)


@each_python
def test_a_hung_python_job(version):
    with running(python(version), RUNNING_PY, "stuck") as target:
        wait_until_blocked(target.pid, 5)
        wait_until(lambda: len(dump(target.pid)["deadlocks"]) == 2)
        dumped = dump(target.pid)
        target.stdin.write("x")
        target.stdin.close()
        wait_until(lambda: functions(dump(target.pid)["threads"][0], "python")[0] == "counts")
    threads = {thread["tid"]: thread for thread in dumped["threads"]}
    cycles = [sorted(threads[tid]["name"] for tid in cycle) for cycle in dumped["deadlocks"]]
    assert sorted(cycles) == [["joins_under_lock", "takes"], ["pay", "pay"]]
    assert functions(threads[target.pid], "python") == ["stuck", "<module>"]
    frame = next(each for each in by_name(dumped)["pay"]["frames"] if each["kind"] == "python")
    assert (frame["function"], frame["line"]) == ("Account.pay", line_of(RUNNING_PY, "crossing"))
    assert not any(thread["is_cut"] for thread in threads.values())


def test_a_deadlock_of_a_mutex_and_the_gil():
    with running(python(), RUNNING_PY, "gil_and_mutex") as target:
        wait_until(lambda: dump(target.pid)["deadlocks"])
        told = f"GIL, which thread {target.pid} holds"
        wait_until(lambda: told in weft("dump", target.pid).stdout)


def test_a_process_in_other_mount_and_pid_namespaces():
    Path("inside").mkdir()
    run("objcopy", "--only-keep-debug", running_c(), "job.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=job.debug", running_c(), "job")
    script = "mount -t tmpfs none inside && mv job job.debug inside && exec inside/job assorted"
    with running(*in_namespaces("--mount-proc", "--pid", "--fork"), "sh", "-c", script) as outer:
        wait_until_blocked(outer.pid, 1 + BLOCKED_IN_ASSORTED)
        assert not Path("inside/job").exists()
        check_assorted(dump(*children(outer.pid)))


def test_python_in_another_pid_namespace():
    with running(*in_namespaces("--pid", "--fork"), python(), RUNNING_PY, "stuck") as outer:
        wait_until(lambda: len(dump("--children", outer.pid)["deadlocks"]) == 2)


@needs_root
def test_a_program_and_a_library_that_were_replaced():
    """Only root may open a library that is gone, so its copy in memory has to do."""
    libc = re.search(r"/\S+/libc\.so\.6", run("ldd", running_c()).stdout)[0]
    with public_copy(running_c(), libc) as folder:
        environment = {"PATH": os.environ["PATH"], "LD_LIBRARY_PATH": str(folder)}
        with running(*AS_NOBODY, folder / "running", "frames", env=environment) as target:
            wait_until_blocked(target.pid, 5)
            for name in ("running", "libc.so.6"):
                (folder / name).unlink()
                shutil.copy("/bin/true", folder / name)
            thread = by_name(dump(target.pid, weft=[*AS_NOBODY, folder / "bin/weft"]))["direct"]
    assert [each["function"] for each in thread["frames"] if each["kind"] == "native"][:3] == [
        "pause", "growing_frame", "calls_directly"]
    assert thread["frames"][0]["module"] == str(folder / "libc.so.6") and not thread["is_cut"]


def test_a_process_whose_main_thread_has_ended():
    with running(running_c(), "without_main") as target:
        wait_until(lambda: "State:\tZ" in Path(f"/proc/{target.pid}/status").read_text())
        wait_until_blocked(target.pid, 1)
        (thread,) = dump(target.pid)["threads"]
        assert "outlives_main" in functions(thread)
        assert dump(thread["tid"])["processes"][0]["pid"] == target.pid
        assert tell(target)


@needs_root
@pytest.mark.parametrize("command", [["dump"], ["profile", "-d", "1", "--pid"]])
def test_a_refusal_names_its_cause_and_the_fix(command):
    launcher("perf")
    with public_copy(running_c()) as folder:
        def refusal(target, *wrapper):
            words = [*wrapper, folder / "bin/weft", *command, target.pid]
            return run(*words, cwd=folder, status=1).stderr

        with running(running_c(), "idle") as roots:
            assert "another user, root; run weft as that user" in refusal(roots, *AS_NOBODY)
            said = refusal(roots, program("deny_reading.c"), program("deny_perf.c"))
            assert "seccomp filter denies process_vm_readv" in said and "SYS_PTRACE" in said
            assert "seccomp filter denies perf_event_open" in said and "PERFMON" in said
        with running(*AS_NOBODY, folder / "running", "undumpable") as hidden:
            assert "undumpable; run weft with sudo" in refusal(hidden, *AS_NOBODY)
            said = refusal(hidden, "setpriv", "--bounding-set=-sys_ptrace,-perfmon,-sys_admin")
            assert "another user, nobody" in said and "--cap-add SYS_PTRACE" in said
        assert not list(folder.glob("report*"))


def test_what_is_no_running_process():
    assert "'redis' is not a process id" in weft("dump", "redis", status=2).stderr
    assert "there is no process 2147483647" in weft("dump", 2**31 - 1, status=1).stderr
    assert "is weft itself" in run("sh", "-c", f"exec {WEFT} dump $$", status=1).stderr
    with running(running_c(), "idle") as target:
        target.kill()
        os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
        assert "has ended" in weft("dump", target.pid, status=1).stderr
