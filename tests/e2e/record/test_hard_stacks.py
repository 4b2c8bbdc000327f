"""Stacks with frames larger than a stack copy, and code that the program has moved."""

import pytest
from recording import BROKEN, both_samplers, calls, profile, program, sampled_stacks, share

COMPUTE, SLEEP, BLOCK = range(3)
CALLERS = {
    "one": ["large", "one", "main"],
    "several": ["large", "larger", "largest", "several", "main"],
    "on_a_thread": ["variable", "run_variable"],
}
both_builds = pytest.mark.parametrize(
    "flags", [(), ("-fno-omit-frame-pointer",)], ids=["plain", "frame-pointers"]
)


def has_callers(stack, function, callers):
    after = stack.index(function) + 1
    return stack[after:][:len(callers)] == callers and BROKEN not in stack


def stacks_in(function):
    return [stack for stack in sampled_stacks() if function in stack]


@both_samplers
@both_builds
@pytest.mark.parametrize("mode", CALLERS)
def test_large_frames_do_not_break_a_sample(sampler, flags, mode):
    profile(program("large_frames.c", *flags), mode, COMPUTE, sampler=sampler)
    assert share(stacks_in("compute"), lambda s: has_callers(s, "compute", CALLERS[mode])) > 0.98


@both_samplers
@pytest.mark.parametrize("mode", CALLERS)
def test_large_frames_do_not_break_a_blocked_call(sampler, mode):
    profile(program("large_frames.c"), mode, BLOCK, sampler=sampler, status=None)
    (call,) = calls("pause")
    assert has_callers(call["stack"], "end_while_blocked", CALLERS[mode])


@both_samplers
@pytest.mark.parametrize("mode", ["one", "on_a_thread"])
def test_a_large_frame_does_not_break_a_call_just_before_the_exit(sampler, mode):
    profile(program("large_frames.c"), mode, SLEEP, sampler=sampler)
    (call,) = calls("nanosleep")
    assert has_callers(call["stack"], "sleep_briefly", CALLERS[mode])


@both_samplers
@pytest.mark.parametrize("turn_ms", [0.3, 150])
def test_callers_that_change_are_right_or_said_to_be_unknown(sampler, turn_ms):
    profile(program("large_frames.c"), "alternating", int(10 * turn_ms), sampler=sampler)
    for own, other in ("left", "right"), ("right", "left"):
        found = stacks_in(f"for_{own}")
        assert share(found, lambda stack: "alternating" in stack) > 0.95
        assert share(found, lambda stack: other in stack) < 0.15
        assert all(own in s or other in s or "[unknown callers]" in s or BROKEN in s for s in found)
        if turn_ms > 100:
            assert share(found, lambda stack: own in stack) > 0.6


@both_samplers
def test_a_stack_of_many_small_frames_is_whole(sampler):
    profile(program("planted.c"), "deep", 2000, sampler=sampler)
    found = stacks_in("at_bottom")
    assert share(found, lambda s: s.count("descend") == 2000 and s[-1] == "_start") > 0.8


def profile_moving(mode, sampler):
    library = program("moved_code.c", "-shared", "-fPIC", "-DLIBRARY")
    profile(program("moved_code.c", "-fPIE", "-pie", "-ldl"), mode, library, sampler=sampler)


@both_samplers
@pytest.mark.parametrize(
    "mode", ["program_by_mremap", "program_by_memfd", "library_by_mremap", "library_by_mmap"]
)
def test_moved_code_keeps_its_names(sampler, mode):
    profile_moving(mode, sampler)
    assert share(sampled_stacks(), lambda s: {"hot_loop", mode, "main"} <= set(s)) > 0.9


@both_samplers
def test_generated_code_does_not_take_the_names_of_a_library_that_is_gone(sampler):
    profile_moving("generated_in_its_place", sampler)
    assert len(sampled_stacks()) > 100 and not stacks_in("hot_loop")
