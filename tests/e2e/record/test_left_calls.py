"""A call that is left without returning ends where it was left."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from attaching import journal_has
from harness import run, stats, wait_until, weft
from recording import MS, REPORT, both_samplers, calls, profile, profiling, program, value

FINISHED = 27
JOURNAL = "run.weft-journal"
WAYS = ["by_longjmp", "by_siglongjmp", "from_a_lower_stack", "from_a_higher_stack",
        "by_setcontext", "by_swapcontext", "by_exception", "by_cancellation", "by_pthread_exit"]


def check_the_read_ends_before_computing():
    (read,) = calls("read")
    assert (read["eventClass"], read["returnValue"]) == (FINISHED, -1)
    assert read["stack"][1] == "wait_for_ever()"
    assert read["end"] - read["start"] > 40 * MS
    assert value("SELECT duration FROM ANALYSIS_DETAILS") - read["end"] > 140 * MS
    assert not stats(REPORT, "osrt_unfinished")


@both_samplers
@pytest.mark.parametrize("way", WAYS)
def test_a_call_ends_where_it_is_left(sampler, way):
    profile(program("left_calls.cpp", "-U_FORTIFY_SOURCE"), way, sampler=sampler)
    check_the_read_ends_before_computing()


def journal_has_the_end_of_the_read():
    Path("copy.sqlite").unlink(missing_ok=True)
    shutil.copy(JOURNAL, JOURNAL.replace("run", "copy"))
    weft("recover", "copy")
    return [read["eventClass"] for read in calls("read", "copy.sqlite")] == [FINISHED]


@both_samplers
def test_the_recorder_notices_a_jump_that_the_probe_cannot_see(sampler):
    command = program("left_calls.cpp", "-U_FORTIFY_SOURCE"), "by_builtin"
    with profiling(*command, sampler=sampler) as recorder:
        pid = int(recorder.stdout.readline())
        wait_until(lambda: journal_has("wait_for_ever"))
        os.kill(pid, signal.SIGALRM)
        wait_until(journal_has_the_end_of_the_read)
        os.kill(pid, signal.SIGUSR1)
        assert recorder.wait(60) == 0
    check_the_read_ends_before_computing()


def test_a_fortified_jump_ends_it_too():
    fortified = program("left_calls.cpp", "-D_FORTIFY_SOURCE=2")
    assert "__longjmp_chk" in run("nm", "-D", fortified).stdout
    profile(fortified, "by_siglongjmp")
    check_the_read_ends_before_computing()


@both_samplers
def test_a_jump_within_a_handler_leaves_only_the_handlers_call(sampler):
    profile(program("left_calls.cpp", "-U_FORTIFY_SOURCE"), "inside_the_handler", sampler=sampler)
    (outer,), (inner,) = calls("read"), calls("sigsuspend")
    assert (outer["returnValue"], inner["returnValue"]) == (1, -1)
    assert outer["start"] < inner["start"] < inner["end"] < outer["end"] - 25 * MS


def test_the_scanf_of_glibc_2_38_is_traced():
    """A library stands in for that glibc, with the same name and version for the function."""
    Path("newer.map").write_text("GLIBC_2.38 { __isoc23_*; };")
    Path("newer.c").write_text(
        """#include <stdarg.h>
           int usleep(unsigned);
           int __isoc23_vfscanf(void *file, const char *format, va_list rest) {
               usleep(2000); *va_arg(rest, int *) = 42; return 1; }
           int __isoc23_fscanf(void) { return 0; }"""
    )
    Path("user.c").write_text(
        """int __isoc23_fscanf(void *, const char *, ...);
           int main(void) { int n = 0; return __isoc23_fscanf(0, "%d", &n) != 1 || n != 42; }"""
    )
    run("gcc", "-shared", "-fPIC", "newer.c", "-Wl,--version-script=newer.map", "-o", "newer.so")
    run("gcc", "user.c", "./newer.so", "-o", "user")
    profile("./user")
    assert [call["returnValue"] for call in calls("__isoc23_fscanf")] == [1]
