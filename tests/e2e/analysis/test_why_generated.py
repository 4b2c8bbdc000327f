"""`weft why` on a few of the random programs of bench/bench_why_programs.py, and that judge."""

from collections import Counter
from pathlib import Path

import pytest
from bench_why_programs import RIGHT, UNKNOWN, WRONG, judge, trials
from why_answer import read_answer
from why_generator import MECHANISMS, Program, generate
from why_truth import cpu_time_on_path

# A futex that is called without libc is only inferred, so weft may well not know.
FOLLOWED = [mechanism for mechanism in MECHANISMS if mechanism != "futex_asm"]


@pytest.fixture(scope="module")
def runner():
    with trials() as runner:
        yield runner


@pytest.mark.heavy
@pytest.mark.parametrize("mechanism", FOLLOWED)
def test_the_leading_function_is_named(runner, mechanism):
    """As in the benchmark, weft may now and then not know, but may never be wrong."""
    for seed in range(3):
        result = runner.attempt(generate(seed, [mechanism]))
        assert result.verdict != WRONG, f"seed {seed} {result.reason}\n{result.details}"
        if result.verdict == RIGHT:
            return
    pytest.fail(f"no seed was answered rightly; the last: {result.verdict}\n{result.details}")


@pytest.mark.parametrize("lines, verdict", [
    ("70%  70.0 ms  computing in leader\n 10%  10.0 ms  computing in tail", RIGHT),
    ("90%  90.0 ms  cause not recorded\n 10%  10.0 ms  computing in tail", UNKNOWN),
    ("90%  90.0 ms  waiting for I/O: read\n 10%  10.0 ms  computing in tail", WRONG),
    ("10%  10.0 ms  computing in tail\n 1%  1.0 ms  cause not recorded", WRONG),
    ("50%  50.0 ms  cause not recorded\n 40%  40.0 ms  computing in decoy", WRONG),
    ("90%  90.0 ms  cause not recorded\n leader has the most CPU time, 70.0 ms, but is off\n"
     " that path: making it faster gains little.", WRONG),
    ("70%  70.0 ms  computing in leader\n\nWhat would shorten it:\n"
     " up to  70.0 ms  Make decoy faster.", WRONG),
])
def test_the_judge(lines, verdict):
    program = Program("", "leader", 70_000_000, ["leader", "tail", "decoy"], [])
    truth = Counter(leader=70_000_000, tail=10_000_000)
    answer = read_answer(f"The run took 100.0 ms.\n\nThis is the critical path:\n {lines}\n")
    assert judge(program, truth, answer).verdict == verdict


@pytest.mark.parametrize("wait, times", [
    ("5 - 0 60 1", {"other": 50, "tail": 7}),
    ("5 - 55 60 0", {"head": 3, "tail": 7}),
    ("5 - 55 60 1", None),
])
def test_the_true_path_crosses_only_a_wait_that_blocked(wait, times):
    Path("log").write_text("0 compute -1 head 0 0 3\n1 compute -1 other 0 50 50\n"
                           f"1 wake 5 - 50 50 0\n0 wait {wait}\n0 compute -1 tail 60 67 7\n")
    assert cpu_time_on_path(Path("log")) == times
