"""Programs that have broken profilers. Each must behave as it does alone, and still be recorded."""

import glob
import os
import re
import shlex
import shutil
import signal
import subprocess

import pytest
from harness import BUILD, ROOT, run, sql
from recording import (
    BROKEN,
    REPORT,
    SOURCES,
    both_samplers,
    calls,
    diagnostics,
    has_table,
    in_namespaces,
    profile,
    profile_command,
    program,
    range_counts,
    sampled_stacks,
    share,
    unharmed,
    value,
)

EVERY_CALL = "--osrt-threshold 0 --osrt-backtrace-threshold 0"
LIBRARY = ("-shared", "-fPIC")
PROBES = BUILD / "lib/weft"


def with_variables(**variables):
    return {**os.environ, **{name: str(text) for name, text in variables.items()}}


def samples_in(function):
    return sum(function in stack for stack in sampled_stacks())


@both_samplers
def test_jemalloc_with_many_new_threads(sampler):
    (jemalloc,) = glob.glob("/usr/lib/*/libjemalloc.so.2")
    command = ["env", f"LD_PRELOAD={jemalloc}", program("hard_memory.c"), "allocating_threads"]
    unharmed(*command, flags=EVERY_CALL, sampler=sampler)
    assert len(calls("pthread_join")) == 15 * 32


@both_samplers
@pytest.mark.parametrize("order", ["{0}:$LD_PRELOAD", "$LD_PRELOAD:{0}"], ids=["before", "after"])
def test_an_allocator_that_calls_wrappers_while_it_starts(sampler, order):
    preload = order.format(program("allocator.c", *LIBRARY, "-fno-builtin"))
    script = f"LD_PRELOAD={preload} exec '{program('hard_processes.c')}' threads"
    unharmed("sh", "-c", script, flags=EVERY_CALL, sampler=sampler)
    assert len(calls("usleep")) == 5


@both_samplers
@pytest.mark.parametrize("mode", ["conditions", "old_conditions", "c11_threads"])
def test_condition_variables_and_lock_kinds(sampler, mode):
    unharmed(program("hard_threads.cpp"), mode, sampler=sampler, timeout=20)
    if mode == "conditions":
        assert [call["returnValue"] for call in calls("pthread_cond_timedwait")] == [110]


@both_samplers
def test_cancelled_threads_clean_up_and_sampling_goes_on(sampler):
    assert unharmed(program("hard_threads.cpp"), "cancel", sampler=sampler).stdout == "100 50\n"
    assert samples_in("shapes::Circle<double>::area(double)") > 100


@both_samplers
def test_closing_every_descriptor(sampler):
    unharmed(program("hard_processes.c"), "close_all", sampler=sampler)
    assert len({call["pid"] for call in calls("usleep")}) == 2


def test_a_child_with_no_descriptor_to_spare_is_counted():
    unharmed(program("hard_processes.c"), "no_descriptors")
    assert "1 forked processes could not reach weft" in diagnostics()


@both_samplers
def test_every_way_to_launch_with_a_replaced_environment(sampler):
    unharmed(program("hard_processes.c"), "launches", sampler=sampler)
    assert len({call["pid"] for call in calls("usleep")}) == 13 * 3


@both_samplers
def test_vfork_and_raw_clone_keep_events_in_the_right_process(sampler):
    unharmed(program("hard_processes.c"), "clones", sampler=sampler)
    (parent,) = {call["pid"] for call in calls("nanosleep")}
    assert len(calls("nanosleep")) == 6
    assert parent not in {call["pid"] for call in calls("usleep")}
    assert len({call["pid"] for call in calls("usleep") if "leave_trace" in call["stack"]}) == 5


@both_samplers
@pytest.mark.parametrize("mode, count", [("forks_in_threads", 100), ("exec_in_thread", 1)])
def test_fork_and_exec_from_threads(sampler, mode, count):
    unharmed(program("hard_processes.c"), mode, sampler=sampler)
    assert len({call["pid"] for call in calls("usleep")}) == count
    assert all(call["stack"][1] == "leave_trace" for call in calls("usleep"))


@both_samplers
def test_a_daemon_does_not_hold_weft_up_unless_asked(sampler):
    profile(program("hard_processes.c"), "daemonize", 3000, sampler=sampler)
    assert "--wait all" in diagnostics() and not calls("usleep")
    profile(program("hard_processes.c"), "daemonize", 1200, flags="--wait all", sampler=sampler)
    assert len(calls("usleep")) == 1


@both_samplers
def test_orphans_are_waited_for_and_killed_even_without_the_probes(sampler):
    static = program("hard_processes.c", "-static")
    profile(static, "daemonize", 1200, flags="--wait all", sampler=sampler)
    assert sql(REPORT, "SELECT duration FROM ANALYSIS_DETAILS")[0][0] > 1200e6
    # The orphan holds the output open, so this returns only once it has been killed.
    script = f"(setsid '{static}' threads; sleep 600 &); sleep 600"
    profile("sh", "-c", script, flags="-d 0.5 --kill sigkill", sampler=sampler)


@both_samplers
def test_an_orphan_sees_init_become_its_parent(sampler):
    weft = profile_command([program("hard_processes.c"), "orphan"], sampler=sampler)
    init = "sh", "-c", '"$@"; exit', "sh"
    run(*in_namespaces("--pid", "--kill-child", "--mount-proc"), *init, *weft, timeout=60)


def test_ctrl_c_ends_a_shell_loop():
    weft = shlex.join(map(str, profile_command(["sh", "-c", "echo began; exec sleep 600"])))
    loop = ["bash", "-c", f"for round in 1 2; do {weft}; echo went on; done"]
    with subprocess.Popen(loop, stdout=subprocess.PIPE, text=True, start_new_session=True,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as shell:
        assert shell.stdout.readline() == "began\n"
        os.killpg(shell.pid, signal.SIGINT)
        after = shell.stdout.readline()
        if after:
            os.killpg(shell.pid, signal.SIGKILL)
        assert not after and shell.wait() == -signal.SIGINT and has_table("ANALYSIS_DETAILS")


@both_samplers
def test_a_pid_namespace_keeps_ids_that_mean_something_outside(sampler):
    command = [*in_namespaces("--pid", "--fork"), program("hard_processes.c"), "threads"]
    unharmed(*command, sampler=sampler)
    threads = {call["globalTid"] for call in calls("usleep")}
    assert len(calls("usleep")) == 4 and len(threads) == 2
    assert all(thread & 0xFFFFFF > 3 for thread in threads)


def test_a_waker_in_a_pid_namespace_is_known_after_it_has_ended():
    command = *in_namespaces("--pid", "--fork"), program("hard_processes.c")
    profile(*command, "woken_by_other_process", flags=EVERY_CALL)
    (writer,) = {call["globalTid"] for call in calls("usleep")}
    (read,) = calls("read")
    waker = value("SELECT max(wakerTid) FROM WEFT_WAITS WHERE start = ?", read["start"])
    assert waker == writer and writer & 0xFFFFFF > 4
    joined = sql(REPORT, "SELECT object FROM WEFT_WAITS WHERE kind = 7")
    assert set(joined) <= {(writer & 0xFFFFFF,)}


def test_dlopen_still_sees_its_caller():
    os.mkdir("libraries")
    shutil.copy(program("plugin.c", *LIBRARY), "libraries/libsibling.so")
    shutil.copy(program("plugin.c", *LIBRARY, "-Wl,-rpath,$ORIGIN"), "libraries/libfirst.so")
    unharmed(program("hard_memory.c"), "sibling", "libraries/libfirst.so", "keep")


@both_samplers
@pytest.mark.parametrize("fate", ["unlink", "replace"])
def test_a_library_that_goes_is_named_rightly_or_not_at_all(sampler, fate):
    shutil.copy(program("plugin.c", *LIBRARY), "libplugin.so")
    shutil.copy(program("plugin.c", *LIBRARY, "-DWORK=impostor"), "other.so")
    profile(program("hard_memory.c"), "plugin", "./libplugin.so", fate, "other.so", sampler=sampler)
    assert not samples_in("impostor")
    assert samples_in("original_work") > 100 or "libplugin.so" in diagnostics()
    assert not sql(REPORT, "SELECT 1 FROM WEFT_MODULES WHERE path LIKE '%deleted%'")


@both_samplers
def test_a_library_in_a_memory_file(sampler):
    library = program("plugin.c", *LIBRARY)
    profile(program("hard_memory.c"), "plugin_from_memory", library, "keep", sampler=sampler)
    assert samples_in("original_work") > 100


@both_samplers
def test_no_extra_eintr(sampler):
    unharmed(program("hard_signals.c"), "no_eintr", flags="-t none", sampler=sampler)
    assert sampled_stacks()


@both_samplers
def test_a_program_that_handles_and_blocks_every_signal_is_sampled(sampler):
    unharmed(program("hard_signals.c"), "all_signals", sampler=sampler)
    assert samples_in("all_signals") > 300


def test_a_program_that_goes_past_libc_to_reset_every_signal_is_sampled():
    unharmed(program("hard_signals.c"), "resets_signals", sampler="timer")
    assert samples_in("resets_signals") > 50


def test_a_raw_child_keeps_its_own_timer():
    unharmed(program("hard_signals.c"), "timer_in_raw_child", flags="-t none", sampler="timer")


def test_spawning_takes_little_of_a_small_stack():
    unharmed(program("hard_memory.c", "-Wl,-z,now"), "spawn_on_small_stack")


@both_samplers
def test_events_inside_signal_handlers(sampler):
    result = profile(program("hard_signals.c"), "busy_handlers", flags=EVERY_CALL, sampler=sampler)
    handled = int(re.search(r"handled (\d+)", result.stderr)[1])
    assert range_counts() == {"interrupted": 300000, "in handler": handled}
    assert len(calls("write")) == handled > 0


@both_samplers
def test_errno_and_dlerror_are_kept(sampler):
    unharmed(program("hard_signals.c"), "keeps_errno", flags=EVERY_CALL, sampler=sampler)
    assert range_counts() == {"errno": 40000}


def test_calls_left_by_longjmp_do_not_pile_up():
    unharmed(program("hard_signals.c"), "jumps")
    assert [call["returnValue"] for call in calls("pause")] == [-1] * len(calls("pause"))
    assert len(calls("pause")) >= 15 and value("SELECT max(nestingLevel) FROM OSRT_API") == 0


@both_samplers
def test_coroutines_and_tiny_stacks(sampler):
    unharmed(program("hard_memory.c"), "odd_stacks", sampler=sampler)
    assert [call["stack"][1] for call in calls("nanosleep")] == ["on_odd_stack"] * 3


@both_samplers
@pytest.mark.parametrize("mode", ["shrinking_neighbour", "tiny_signal_stack"])
def test_stacks_with_no_room_around_them(sampler, mode):
    unharmed(program("hard_memory.c"), mode, sampler=sampler)


@both_samplers
@pytest.mark.parametrize("mode", ["guard_in_own_stack", "tiny_coroutine", "own_signal_stack",
                                  "changes_user"])
def test_sampling_needs_nothing_of_the_programs_stacks(sampler, mode):
    unharmed(program("small_stacks.c", "-Wl,-z,now"), mode, sampler=sampler)
    assert samples_in("spin") > 20


def test_a_child_in_a_sandbox_that_kills_for_sockets_is_left_alone():
    unharmed(program("hard_processes.c"), "sandboxed_fork")
    assert len(calls("usleep")) == 1 and "1 forked processes" in diagnostics()


def test_thread_sanitizer_still_finds_an_inversion():
    command = "setarch", "-R", program("hard_memory.c", "-fsanitize=thread"), "inversion"
    assert "lock-order-inversion" in profile(*command, status=66).stderr


def test_weft_maps_little_into_a_program_that_locks_its_memory():
    unharmed(program("hard_memory.c"), "lock_memory")


@both_samplers
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_address_sanitizer_runs_and_still_catches_overflows(sampler, compiler):
    binary = program("hard_memory.c", "-fsanitize=address", compiler=compiler)
    unharmed("env", "-i", binary, "overflow", 0, sampler=sampler)
    assert "main" in calls("nanosleep")[0]["stack"]
    caught = profile(binary, "overflow", 8, sampler=sampler, status=1)
    assert "heap-buffer-overflow" in caught.stderr


def test_a_static_program_is_sampled_with_a_note():
    unharmed(program("hard_signals.c", "-static", "-w"), "all_signals", sampler="perf")
    assert samples_in("all_signals") > 300
    assert "hard_signals did not load weft's probes" in diagnostics()


@pytest.mark.parametrize("through_shell", [False, True])
def test_a_static_program_runs_without_perf_events_too(through_shell):
    static = program("hard_processes.c", "-static")
    command = ["sh", "-c", f"'{static}' threads; true"] if through_shell else [static, "threads"]
    unharmed(*command, sampler="timer")
    assert "did not load weft's probes" in diagnostics()


@pytest.mark.heavy
@pytest.mark.parametrize("kind, sampler", [("pure", "perf"), ("cgo", "perf"), ("cgo", "timer")])
def test_go_programs(kind, sampler):
    environment = with_variables(GOCACHE=BUILD / "go-cache", GOPATH=BUILD / "go-path")
    run("go", "build", "-o", kind, SOURCES / "go" / kind / "main.go", env=environment)
    unharmed(f"./{kind}", sampler=sampler)
    # On a busy machine, samples also fall in Go's signal handler, which has a stack of its own.
    spinning = [stack for stack in sampled_stacks() if stack[0] == "main.spin"]
    assert len(spinning) > 50 and share(spinning, lambda stack: BROKEN not in stack) > 0.9
    if kind == "cgo":
        assert any(call["end"] - call["start"] >= 2e6 for call in calls("usleep"))
    else:
        assert "pure did not load weft's probes" in diagnostics()


def symbols(library, kind):
    listing = run("nm", "-D", "--without-symbol-versions", kind, library).stdout.splitlines()
    return {line.split()[-1] for line in listing if line.split()[-2] not in "wA"}


def test_probes_import_nothing_that_could_allocate_lock_or_exit():
    allowed = set(
        """environ __environ stdin stdout _r_debug __libc_stack_end __errno_location
           __register_atfork pthread_self program_invocation_short_name __progname""".split()
    )
    for library in (PROBES / f"libweft-{name}.so" for name in ("core", "osrt", "nvtx", "pause")):
        imports = symbols(library, "--undefined-only")
        assert {name for name in imports if not name.startswith("weft_")} <= allowed
        needed = set(re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", library).stdout))
        assert needed <= {"libc.so.6", "libweft-core.so", "ld-linux-x86-64.so.2"}


def test_probes_export_only_what_they_interpose():
    lists = "".join((ROOT / "src/wire" / name).read_text() for name in ("os_calls.h", "waits.h"))
    listed = set(re.findall(r"\bX\((\w+),", lists)) - {"name"}
    jumps = {"longjmp", "_longjmp", "siglongjmp", "__longjmp_chk", "setcontext", "swapcontext"}
    untimed = set(
        """socket socketpair bind pipe pipe2 eventfd timerfd_create epoll_create epoll_create1
           epoll_ctl dup dup2 dup3 closedir close_range closefrom chdir fchdir shmdt sem_open
           sem_close kill killpg tgkill sigqueue pthread_kill pthread_sigqueue""".split()
    )
    others = jumps | untimed | {"syscall"}
    assert symbols(PROBES / "libweft-nvtx.so", "--defined-only") == {
        "InitializeInjectionNvtx2", "InitializeInjectionNvtxExtension"
    }
    core = symbols(PROBES / "libweft-core.so", "--defined-only")
    assert symbols(PROBES / "libweft-osrt.so", "--defined-only") == listed | others | core
    assert {name for name in core if not name.startswith("weft_")} == set(
        """execve execv execvp execvpe execl execle execlp execveat fexecve posix_spawn
           posix_spawnp system popen vfork clone pthread_create
           pthread_key_create pthread_setspecific thrd_create _Fork mlockall
           sigaction sigaltstack getrlimit getrlimit64 setrlimit setrlimit64 prlimit prlimit64
           _exit _Exit prctl syscall __asan_default_options""".split()
    )
    (libc,) = glob.glob("/usr/lib/*-gnu/libc.so.6")
    since_2_38 = {name for name in listed if name.startswith("__isoc23_")}
    assert listed - since_2_38 <= symbols(libc, "--defined-only")
