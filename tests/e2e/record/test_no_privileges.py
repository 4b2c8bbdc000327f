"""weft as an ordinary user, and where perf events are refused."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import WEFT, run
from recording import (
    AS_NOBODY,
    both_samplers,
    calls,
    diagnostics,
    launcher,
    needs_root,
    profile,
    profiling,
    program,
    public_copy,
    sampled_stacks,
    share,
)


def paranoid():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def test_a_seccomp_filter_is_named_as_the_cause():
    said = profile("true", sampler="timer").stderr
    assert "sampling on timers" in said and "seccomp" in said and "seccomp" in diagnostics()
    assert re.search("perf events +no .*seccomp", run(*launcher("timer"), "status").stdout)
    refused = profile("touch", "ran", flags="--sampler perf", sampler="timer", status=1)
    assert "seccomp" in refused.stderr and not os.path.exists("ran")


@needs_root
@both_samplers
def test_an_ordinary_user_gets_whole_stacks(sampler):
    launcher(sampler)
    with public_copy(program("planted.c"), program("deny_perf.c")) as folder:
        sandbox = ["./deny_perf"] if sampler == "timer" else []
        command = "bin/weft", "profile", "./planted", "deep", 150
        run(*AS_NOBODY, *sandbox, *command, cwd=folder)
        report = folder / "report1.sqlite"
        assert ("on timers" in diagnostics(report)) == (sampler == "timer" or paranoid() > 2)
        assert share(sampled_stacks(report), lambda stack: stack.count("descend") == 150) > 0.95
        assert calls("nanosleep", report)[0]["stack"].count("descend") == 150


@needs_root
def test_two_recordings_with_little_locked_memory_shrink_and_say_so():
    launcher("perf")
    with public_copy(program("planted.c")) as folder:
        command = ["prlimit", "--memlock=65536", *AS_NOBODY, "bin/weft", "profile", "./planted"]
        both = [subprocess.Popen([*command, "split", "10"], cwd=folder) for _ in range(2)]
        assert [process.wait(60) for process in both] == [0, 0]
        for report in folder / "report1.sqlite", folder / "report2.sqlite":
            assert ("ulimit -l" if paranoid() <= 2 else "paranoid is") in diagnostics(report)
            assert share(sampled_stacks(report), lambda stack: "three_parts" in stack) > 0.5


@needs_root
def test_a_program_that_uses_io_uring_keeps_its_locked_memory():
    """Not every kernel counts the two together, so the rings are measured too."""
    launcher("perf")
    as_stranger = [word.replace("65534", "54322") for word in AS_NOBODY]
    limited = "prlimit", f"--memlock={1 << 20}", *as_stranger
    with public_copy(program("io_uring.c")) as folder:
        if run(*limited, "./io_uring", cwd=folder, status=None).returncode:
            pytest.skip("this system refuses io_uring")
        recorders_maps = run(*limited, "bin/weft", "profile", "./io_uring", cwd=folder).stdout
    rings = re.findall(r"^(\w+)-(\w+) .*perf_event", recorders_maps, re.M)
    assert sum(int(end, 16) - int(start, 16) for start, end in rings) <= 1 << 18


@needs_root
@pytest.mark.parametrize("command", [["./id", "-u"], ["sh", "-c", "./id -u; true"]])
def test_a_setuid_program_keeps_its_rights_and_gets_a_note(command):
    with public_copy(shutil.which("id")) as folder:
        os.chown(folder / "id", 1, 1)
        (folder / "id").chmod(0o4755)
        alone = run(*AS_NOBODY, *command, cwd=folder).stdout
        if alone != "1\n":
            pytest.skip("the temporary folder is mounted nosuid")
        result = run(*AS_NOBODY, "bin/weft", "profile", *command, cwd=folder)
        assert result.stdout == alone and "setuid" in diagnostics(folder / "report1.sqlite")


@needs_root
def test_a_program_that_drops_root_is_still_traced():
    with public_copy() as folder:
        run(folder / "bin/weft", "profile", "-o", "run", *AS_NOBODY, "sleep", "0.01")
    assert calls("nanosleep") or calls("clock_nanosleep")


@needs_root
@pytest.mark.heavy
def test_too_few_threads_is_a_clean_refusal():
    as_stranger = [word.replace("65534", "54321") for word in AS_NOBODY]
    with public_copy() as folder:
        command = "prlimit", "--nproc=5", "bin/weft", "profile", "true"
        assert "ulimit -u" in run(*as_stranger, *command, cwd=folder, status=1).stderr
        assert sorted(os.listdir(folder)) == ["bin", "lib"]


ASK_FOR_MEMORY = """
import socket, struct, sys
client = socket.socket(socket.AF_UNIX)
client.connect("\\0" + sys.argv[1])
try:
    client.send(struct.pack("QQ", 1, int(sys.argv[2])))
except BrokenPipeError:
    pass
print(len(socket.recv_fds(client, 1, 2)[1]))
"""


@needs_root
def test_another_user_gets_nothing_from_the_socket():
    with profiling("sh", "-c", "echo $WEFT_SESSION; cat") as recorder:
        name, key = recorder.stdout.readline().strip().split("/")
        ask = "/usr/bin/python3", "-c", ASK_FOR_MEMORY, name
        assert run(*ask, 0).stdout == "2\n"
        assert run(*AS_NOBODY, *ask, 0, cwd="/").stdout == "0\n"
        assert run(*AS_NOBODY, *ask, key, cwd="/").stdout == "2\n"
        shared = [
            path for path in Path(f"/proc/{recorder.pid}/fd").iterdir()
            if "memfd:weft" in os.readlink(path)
        ]
        assert {path.stat().st_mode & 0o777 for path in shared} == {0o600}
        recorder.stdin.close()
        assert recorder.wait(60) == 0


def test_weft_can_profile_itself_profiling():
    profile(WEFT, "profile", "-o", "inner", "sleep", "0.01")
    assert calls("nanosleep", "inner.sqlite") or calls("clock_nanosleep", "inner.sqlite")
    assert calls("ppoll")
