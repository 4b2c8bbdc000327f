"""Programs under seccomp, under limits on memory, and with their memory locked."""

import pytest
from harness import run
from recording import (
    AS_NOBODY,
    both_samplers,
    calls,
    diagnostics,
    launcher,
    needs_root,
    profile_command,
    program,
    public_copy,
    sampled_stacks,
    unharmed,
)

MIB = 1 << 20


def confined(*flags):
    return program("confined.c", "-lseccomp", *flags)


@both_samplers
@pytest.mark.parametrize("mode, reads", [("allow_list", 100), ("all_threads", 200)])
def test_a_filter_that_kills_for_all_else_still_leaves_the_calls(sampler, mode, reads):
    unharmed(confined(), mode, sampler=sampler)
    assert len(calls("read")) == reads
    assert "confined installed a seccomp filter" in diagnostics()


@both_samplers
@pytest.mark.parametrize("way", range(4))
def test_strict_mode_and_a_counter_that_is_turned_off(sampler, way):
    launcher(sampler)
    # Strict mode cannot follow the filter that denies perf events.
    assert unharmed(confined(), "strict", way, flags=f"--sampler {sampler}").stdout == "done\n"
    assert len(calls("nanosleep")) == 1 and not calls("read")
    assert "confined forbade reading the clock" in diagnostics()


@both_samplers
def test_a_filter_that_forbids_nothing_of_wefts_costs_nothing(sampler):
    unharmed(confined(), "lenient", sampler=sampler)
    assert [call["stack"][1] for call in calls("usleep")][:2] == ["sleep_briefly"] * 2
    assert len(calls("usleep")) == 4 and len(sampled_stacks()) > 50
    assert "installed" not in diagnostics()


@both_samplers
@pytest.mark.parametrize("linking", [(), ("-static",)], ids=["dynamic", "static"])
def test_a_program_that_is_started_under_a_filter_that_kills(sampler, linking):
    assert unharmed(confined(*linking), "launch", 1, "/bin/echo", "ran", sampler=sampler).stdout
    assert linking or "seccomp filter that could kill it" in diagnostics()


@both_samplers
def test_a_shell_that_is_started_under_a_filter_that_kills(sampler):
    assert unharmed(confined(), "shell", sampler=sampler).stdout == "by system\nby popen\n"


@both_samplers
def test_a_program_under_filters_that_only_refuse_is_traced(sampler):
    twice = [confined(), "launch_leniently"] * 2
    unharmed(*twice, program("hard_processes.c"), "threads", sampler=sampler)
    assert len(calls("usleep")) == 4
    unharmed(confined(), "launch", 0, "/bin/echo", "ran", sampler=sampler)
    assert "could not reach weft" in diagnostics()


def least_space(threads, mebibytes):
    """What `fill` maps, with a little to spare."""
    at_start = int(run(confined(), "print_size").stdout)
    return at_start + threads * (132 << 10) + mebibytes * MIB + 400_000


@both_samplers
@pytest.mark.parametrize("how", ["prlimit", "ulimit", "itself", "syscall"])
def test_a_program_that_only_just_fits_its_address_space(sampler, how):
    limit = least_space(100, 40)
    command = {
        "prlimit": ["prlimit", f"--as={limit}", confined(), "fill"],
        "ulimit": ["sh", "-c", f'ulimit -v {limit >> 10}; ulimit -v; "$0" fill "$@"', confined()],
        "itself": [confined(), "limit_and_fill"],
        "syscall": [confined(), "limit_by_system_call_and_fill"],
    }[how]
    assert "fits" in unharmed(*command, 100, 40, limit, sampler=sampler).stdout
    assert "limit on address space" in diagnostics()
    assert "fits" not in run(*command, 100, 41, limit, status=None).stdout


@pytest.mark.heavy  # a sanitizer needs terabytes of address space
@pytest.mark.parametrize("limit", [f"{80 * MIB}", f"{40 * MIB}:unlimited"], ids=["hard", "soft"])
def test_weft_itself_fits_a_limit_that_it_shares_with_the_program(limit):
    run("prlimit", f"--as={limit}", *profile_command([program("planted.c"), "split", 5]))
    assert sum("three_parts" in stack for stack in sampled_stacks()) > 100


@pytest.mark.heavy
def test_under_too_tight_a_limit_weft_refuses_before_the_program_runs():
    result = run("prlimit", f"--as={40 * MIB}", *profile_command(["echo", "ran"]), status=1)
    assert not result.stdout and f"prlimit --as={40 * MIB} PROGRAM" in result.stderr


@both_samplers
def test_a_roomy_limit_leaves_the_threads_traced(sampler):
    unharmed("prlimit", f"--as={4096 * MIB}", confined(), "fill", 24, 4040, sampler=sampler)
    assert len(calls("usleep")) == 24


@needs_root
@both_samplers
def test_a_program_that_only_just_fits_its_locked_memory(sampler):
    launcher(sampler)
    with public_copy(confined(), program("deny_perf.c")) as folder:
        sandbox = ["./deny_perf"] if sampler == "timer" else []
        limited = ["prlimit", f"--memlock={least_space(4, 0)}", *AS_NOBODY]
        command = "./confined", "lock_and_fill", 4, 0
        weft = *sandbox, "bin/weft", "profile", "-o", "run"
        assert run(*limited, *command, cwd=folder).stdout == "fits\n"
        assert run(*limited, *weft, *command, cwd=folder).stdout == "fits\n"
        assert len(calls("usleep", folder / "run.sqlite")) == 4
