"""weft inside gVisor, whose kernel differs from Linux in many small ways."""

import os
import shlex
import tempfile

import pytest
from harness import BUILD, WEFT, run, sql
from pythons import WORK, names, python, samples
from recording import REPORT, calls, diagnostics, needs_root, program, range_counts, sampled_stacks

pytestmark = [pytest.mark.heavy, needs_root]


def inside(*command):
    """Runs a command in a sandbox that shares this machine's files."""
    with tempfile.TemporaryDirectory() as state:
        sandbox = "runsc", "--root", state, "--network=none", "--ignore-cgroups", "do"
        script = f"{shlex.join(map(str, command))} >out 2>err </dev/null; echo $? >status"
        options = "--force-overlay=false", "--cwd", os.getcwd()
        run(*sandbox, *options, "sh", "-c", script, timeout=300)
    with open("out") as out, open("err") as err, open("status") as status:
        assert status.read() == "0\n", err.read()
        return out.read()


def profile_inside(*command, flags=()):
    return inside(WEFT, "profile", "-o", "run", "-f", "true", *flags, "--", *command)


def test_the_demo_has_samples_calls_and_ranges():
    profile_inside(BUILD / "examples/pipeline")
    assert not any("[unresolved]" in stack for stack in sampled_stacks())
    assert any("compress" in stack for stack in sampled_stacks())
    assert calls("pthread_join") and range_counts()
    assert sql(REPORT, "SELECT sum(runningTime) FROM WEFT_THREADS")[0][0] > 100e6


@pytest.mark.parametrize("flags", [(), ("-t", "none")])
def test_timers_cut_no_sleep_short(flags):
    profile_inside(program("hard_signals.c"), "no_eintr", flags=flags)
    assert sampled_stacks()
    # Each sample stands for at least one step of gVisor's clock.
    assert sql(REPORT, "SELECT min(weight) FROM WEFT_SAMPLES")[0][0] >= 10


def test_python_has_its_frames_or_is_told_why_not():
    """Older releases of gVisor lack the call that reads them."""
    assert "heavy" in profile_inside(python(), WORK, "shares", 0.2)
    has_frames = any("heavy" in names(stack) for stack in samples())
    assert has_frames != ("process_vm_readv, which is refused" in diagnostics())


@pytest.mark.parametrize("source, mode, sleepers", [
    ("hard_processes.c", "forks_in_threads", 100),
    ("hard_processes.c", "clones", 5),
    ("hard_processes.c", "launches", 39),
    ("hard_processes.c", "exec_in_thread", 1),
    ("hard_threads.cpp", "cancel", None),
    ("hard_threads.cpp", "conditions", None),
    ("hard_signals.c", "all_signals", None),
    ("hard_memory.c", "odd_stacks", None),
    ("small_stacks.c", "guard_in_own_stack", None),
    ("small_stacks.c", "own_signal_stack", None),
])
def test_hard_programs(source, mode, sleepers):
    command = program(source), mode
    assert profile_inside(*command) == inside(*command)
    if sleepers:
        traced = [call for call in calls("usleep") if "leave_trace" in (call["stack"] or [])]
        assert len({call["pid"] for call in traced}) == sleepers
