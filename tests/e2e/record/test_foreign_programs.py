"""Programs that cannot load the probes. They run as they do alone, and weft says why."""

import os
import platform
import re
import shutil
from pathlib import Path

import pytest
from harness import BUILD, ROOT, run
from recording import (
    AS_NOBODY,
    both_samplers,
    calls,
    diagnostics,
    in_namespaces,
    launcher,
    needs_root,
    profile,
    program,
    public_copy,
    sampled_stacks,
)

WAYS = "execve execvp execl execveat fexecve syscall posix_spawn posix_spawnp system popen".split()
SHOWING = {**os.environ, "SHOW_VARIABLES": "1", "ASAN_OPTIONS": "verbosity=0"}
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="this is no x86-64 machine")


def starter(*flags):
    return program("launcher.c", f"-I{ROOT}/src", *flags)


def old_glibc_guest():
    fetched = run(ROOT / "scripts/fetch-old-glibc", status=None, timeout=600)
    if fetched.returncode:
        pytest.skip(f"an older glibc could not be fetched: {fetched.stderr.strip()}")
    root = Path(fetched.stdout.strip())
    loader = f"-Wl,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2,-rpath,{root}/lib64"
    return program("guest.c", f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64",
                   loader)


GUESTS = {
    "musl": lambda: program("guest.c", compiler="musl-gcc"),
    "32-bit": lambda: program("guest.c", "-m32", "-idirafter", "/usr/include/x86_64-linux-gnu"),
    "older glibc": old_glibc_guest,
}
each_guest = pytest.mark.parametrize("kind", GUESTS)


def same_output(*command, **options):
    """Both streams are the same with and without weft."""
    words = "sh", "-c", 'exec "$@" 2>&1', "sh", *command
    sampler = options.pop("sampler", None)
    alone = run(*words, **options).stdout
    assert "hello" in alone and profile(*words, sampler=sampler, **options).stdout == alone


def reason_for(name):
    (line,) = [line for line in diagnostics().splitlines() if re.match(rf"(.*, )?{name}\b", line)]
    return line


@on_x86
@both_samplers
@each_guest
def test_started_directly(kind, sampler):
    guest = GUESTS[kind]()
    result = profile(guest, sampler=sampler, env=SHOWING)
    assert result.stdout == "- verbosity=0 0\nhello\n"
    assert all(line.startswith("weft: ") for line in result.stderr.splitlines())
    assert kind in reason_for("guest")
    assert sampler == "timer" or len(sampled_stacks()) > 5


@on_x86
@each_guest
def test_started_by_each_call_of_libc(kind):
    script = "; ".join(f'"$0" {way} "$1"' for way in WAYS)
    same_output("sh", "-c", script, starter(), GUESTS[kind](), env=SHOWING)
    assert kind in reason_for("guest")


@on_x86
@each_guest
def test_found_in_the_path_and_as_an_interpreter(kind):
    guest = GUESTS[kind]()
    Path("script").write_text(f"#! {guest} argument\n")
    Path("script").chmod(0o755)
    environment = {**SHOWING, "PATH": f"/none::{guest.parent}:{os.environ['PATH']}"}
    same_output("sh", "-c", "env guest; ./script", env=environment)
    assert kind in reason_for("guest") and kind in reason_for("script")


@on_x86
@each_guest
@pytest.mark.parametrize("linking", [(), ("-static",)], ids=["dynamic", "static"])
def test_started_by_a_launcher_that_bypasses_libc(kind, linking):
    same_output(starter(*linking), "raw", GUESTS[kind]())


def test_a_preload_of_the_users_own_is_kept():
    guest = program("guest.c")
    limited = "env", "LD_PRELOAD=libm.so.6", "prlimit", "--as=64000000", guest
    same_output(*limited, env=SHOWING)


def test_ldd_lists_no_probes():
    guest = program("guest.c")
    alone, profiled = run("ldd", guest).stdout, profile("ldd", guest).stdout
    assert re.findall(r"lib\S+", profiled) == re.findall(r"lib\S+", alone)


@needs_root
def test_where_the_probes_are_mounted_without_exec():
    script = 'mount --bind "$0" "$0" && mount -o remount,bind,noexec "$0" && exec "$1"'
    same_output(*in_namespaces("--mount"), "sh", "-c", script, BUILD / "lib", program("guest.c"))
    assert "run what is in it" in reason_for("guest")


def small_root():
    """A folder with the guest, a shell and their libraries."""
    for binary, name in (program("guest.c"), "guest"), ("/bin/sh", "bin/sh"):
        libraries = re.findall(r"/\S+", run("ldd", binary).stdout)
        for source, target in [(binary, name), *((path, path[1:]) for path in libraries)]:
            Path("root", target).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, Path("root", target))
    return "root"


@both_samplers
def test_in_a_chroot(sampler):
    script = "; ".join(f'"$0" {way} /guest {small_root()}' for way in WAYS)
    same_output(*in_namespaces(), "sh", "-c", script, starter(), sampler=sampler)
    assert "chroot" in reason_for("guest")


@pytest.mark.parametrize("flags, reason", [
    (["--bind", "root", "/", "--clearenv", "/guest"], "lacks weft's folder"),
    (["--bind", "/", "/", "--unshare-net", "root/guest"], "network namespace"),
])
def test_under_bubblewrap(flags, reason):
    in_namespaces()
    small_root()
    same_output("bwrap", *flags)
    assert reason in reason_for("guest")


@needs_root
def test_as_a_user_who_cannot_read_the_folder():
    with public_copy(program("guest.c")) as folder:
        (folder / "lib").chmod(0o700)
        result = run(folder / "bin/weft", "profile", "-o", "run", *AS_NOBODY, folder / "guest")
    assert result.stdout == "hello\n" and "ld.so" not in result.stderr
    assert "cannot read weft's folder" in reason_for("guest")


def test_a_launch_that_fails_is_not_reported_and_a_static_launcher_passes_the_probes_on():
    shutil.copy(program("guest.c", "-static"), "busy")
    with open("busy", "ab"):
        profile("sh", "-c", "./busy; true")
    assert "busy" not in diagnostics()
    Path("nap").write_text("#!/bin/sh\nsleep 0.01\n")
    Path("nap").chmod(0o755)
    profile(starter("-static"), "raw", "./nap")
    assert "linked statically" in reason_for("launcher")
    assert calls("nanosleep") or calls("clock_nanosleep")


def test_a_huge_environment_is_changed_too():
    many = [f"V{i}=1" for i in range(9000)]
    profile("env", "-i", *many, "/bin/sleep", "0.01")
    assert calls("nanosleep") or calls("clock_nanosleep")


@pytest.mark.heavy
@both_samplers
@pytest.mark.parametrize("tool", ["helgrind", "drd", "memcheck"])
def test_valgrind_finds_nothing_new(sampler, tool):
    launcher(sampler)
    command = "valgrind", "-q", f"--tool={tool}", "--error-exitcode=9"
    profile(*command, program("hard_processes.c"), "threads", sampler=sampler)
    assert "Valgrind" in diagnostics()
