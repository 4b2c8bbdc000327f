"""What holds for every file that a command writes: who may read it, and that nothing is left."""

import gzip
import os
import shutil
import signal
import struct
from pathlib import Path

import pytest
from harness import ROOT, run, weft
from hexagon_logs import call, ret, write_log
from recording import AS_NOBODY, NOBODY, needs_root, profiling, program, public_copy

INPUTS = {"in.sqlite", "in.weft-journal", "in.log"}
WRITERS = [
    "export -t json -o out in.sqlite",
    "export -t sqlite -o out in.sqlite",
    "export -t perfetto -o out in.sqlite",
    "export -t flamegraph -o out in.sqlite",
    "export -t json -o out in.weft-journal",
    "stats -r osrt_sum -o out in.sqlite",
    "stats -r osrt_sum --total true -o out in.sqlite in.sqlite",
    "query -o out in.sqlite SELECT(1)",
    "diff -f markdown -o out --flamegraph out.svg in.sqlite in.sqlite",
    "merge -o out in.sqlite",
    "import -o out in.log",
    "recover out.weft-journal",
]
ACL = "system.posix_acl_access"

each_writer = pytest.mark.parametrize("command", WRITERS)
both_file_systems = pytest.mark.parametrize(
    "kind", [{}, {"NO_TMPFILE": "1"}], ids=["unnamed", "named"])


@pytest.fixture(autouse=True)
def inputs(scratch_folder):
    usual = os.umask(0o022)
    Path("in.sqlite").write_bytes(
        gzip.decompress((ROOT / "tests/data/version-1.sqlite.gz").read_bytes()))
    shutil.copyfile(ROOT / "tests/data/version-1.weft-journal", "in.weft-journal")
    write_log([call(1, 0x1000, 0x2000), ret(9, 0x2004, 0x1004)], "in.log")
    yield
    os.umask(usual)


def shimmed(**settings):
    shim = program("file_calls.c", "-shared", "-fPIC")
    return {**os.environ, "LD_PRELOAD": str(shim), **settings}


def outputs():
    return sorted(set(os.listdir()) - INPUTS - {"out.weft-journal"})


def write(command, **options):
    if command.startswith("recover"):
        os.link("in.weft-journal", "out.weft-journal")
    return weft(*command.split(), **options)


def mode_of(path):
    return os.stat(path).st_mode & 0o777


@each_writer
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644])
def test_an_output_has_no_more_readers_than_its_input(command, mode):
    for name in INPUTS:
        os.chmod(name, mode)
    write(command)
    assert {mode_of(name) for name in outputs()} == {mode}


@both_file_systems
@pytest.mark.parametrize("source, umask, expected",
                         [(0o444, 0o022, 0o644), (0o644, 0o002, 0o664), (0o666, 0o077, 0o600),
                          (0o660, 0o022, 0o640), (0o400, 0o022, 0o600)])
def test_the_umask_still_counts_and_the_owner_can_write(kind, source, umask, expected):
    os.chmod("in.sqlite", source)
    write(WRITERS[0], umask=umask, env=shimmed(**kind))
    assert outputs() == ["out"] and mode_of("out") == expected


@both_file_systems
@pytest.mark.parametrize("command", ["profile -f true -o out -e LD_PRELOAD= true",
                                     "merge -f true -o out in.sqlite"])
def test_a_replaced_file_gains_no_readers(kind, command):
    Path("out.sqlite").touch(0o600)
    write(command, env=shimmed(**kind))
    assert outputs() == ["out.sqlite"] and os.path.getsize("out.sqlite")
    assert mode_of("out.sqlite") == 0o600


@needs_root
def test_an_input_for_one_group_gives_that_group_and_inputs_for_two_give_none():
    shutil.copy("in.sqlite", "other.sqlite")
    for name, group in ("in.sqlite", 1234), ("other.sqlite", 4321):
        os.chown(name, -1, group)
        os.chmod(name, 0o640)
    write("merge -o one in.sqlite")
    write("merge -o two in.sqlite other.sqlite")
    assert (os.stat("one.sqlite").st_gid, mode_of("one.sqlite")) == (1234, 0o640)
    assert mode_of("two.sqlite") == 0o600


@needs_root
def test_a_group_that_the_user_is_not_in_gives_a_private_file():
    with public_copy("in.sqlite") as folder:
        os.chown(folder / "in.sqlite", NOBODY, 1234)
        os.chmod(folder / "in.sqlite", 0o640)
        run(*AS_NOBODY, folder / "bin/weft", *WRITERS[0].split(), cwd=folder)
        assert mode_of(folder / "out") == 0o600


def set_acl(path, attribute):
    """The owner and one other user may read."""
    entries = [(1, 6, -1), (2, 4, NOBODY), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(path, attribute, acl)
    except OSError:
        pytest.skip("this file system has no access lists")
    return acl


def test_an_inputs_access_list_is_passed_on_and_the_folders_is_not():
    os.mkdir("shared")
    acl = set_acl("shared", "system.posix_acl_default")
    os.chmod("in.sqlite", 0o640)
    write("merge -o shared/out in.sqlite")
    assert ACL not in os.listxattr("shared/out.sqlite")
    set_acl("in.sqlite", ACL)
    write("merge -o out in.sqlite")
    assert os.getxattr("out.sqlite", ACL) == acl


@each_writer
def test_a_command_that_is_killed_leaves_nothing(command):
    write(command, env=shimmed(KILL_AT="linkat"), status=-signal.SIGKILL)
    assert outputs() == []


@pytest.mark.parametrize("kind", [{"KILL_AT": "rename"}, {"NO_TMPFILE": "1", "KILL_AT": "linkat"}])
def test_the_next_run_removes_a_named_temporary_file_and_no_other(kind):
    kept = ["film.part-000001", "out.sqlite", "r.sqlite.weft-0ther000.part-abcdef"]
    for name in kept:
        Path(name).touch()
    write("merge -f true -o out in.sqlite", env=shimmed(**kind), status=-signal.SIGKILL)
    assert len(outputs()) == len(kept) + 1
    write("merge -o next in.sqlite", env=shimmed(NO_TMPFILE="1"))
    assert outputs() == sorted([*kept, "next.sqlite"])


def test_the_temporary_file_of_a_running_recording_is_private_and_left_alone(monkeypatch):
    for name, value in shimmed(NO_TMPFILE="1").items():
        monkeypatch.setenv(name, value)
    with profiling("sh", "-c", "echo; cat", flags="-e LD_PRELOAD=") as recorder:
        recorder.stdout.readline()
        (part,) = Path().glob("*.part-*")
        write("merge -o out in.sqlite")
        assert mode_of(part) == 0o600
        recorder.stdin.close()
        assert recorder.wait(60) == 0
    assert outputs() == ["out.sqlite", "run.sqlite"] and mode_of("run.sqlite") == 0o644
