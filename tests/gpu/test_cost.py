"""The recording benchmark, on all of this machine's cores at once."""

import os
import re
from pathlib import Path
from statistics import median

import pytest
from kit import PROGRAMS, alone, note, profile
from recording import REPORT, value

CORES = len(os.sched_getaffinity(0))
WORKLOADS = PROGRAMS / "workloads"


def on_all_cores(*words):
    return "sh", "-c", f'for i in $(seq {CORES}); do "$@" & done; wait', "sh", WORKLOADS, *words


def nanoseconds(result):
    times = list(map(float, result.stdout.split()))
    assert len(times) == CORES
    return median(times)


def losses(result):
    counts = re.findall(r"weft: (\d+) [^\n]*(?:dropped|lost|fell behind)", result.stderr)
    return sum(map(int, counts))


@pytest.mark.limit(60)
def test_ranges_on_all_cores(rehearsing):
    turns = (20_000 if rehearsing else 8_000_000) // CORES
    floor = nanoseconds(alone(*on_all_cores("floor_of_a_range", turns)))
    result = profile(*on_all_cores("ranges", turns))
    cost = nanoseconds(result)
    note(f"a push and pop takes {cost:.1f} ns on {CORES} cores, {cost / floor:.2f}x the floor")
    count = value("SELECT count(end) FROM NVTX_EVENTS")
    Path(REPORT).unlink()
    assert count == turns * CORES and not losses(result)


def test_sampling_on_all_cores(rehearsing):
    command = on_all_cores("compute", 20 if rehearsing else 500)
    rounds = [(alone(*command), profile(*command)) for _ in range(1 if rehearsing else 3)]
    bare, sampled = (median(map(nanoseconds, results)) for results in zip(*rounds))
    note(f"sampling {CORES} busy cores adds {100 * (sampled / bare - 1):.1f}%")
    assert value("SELECT count(*) FROM COMPOSITE_EVENTS") > 0


def test_more_busy_threads_than_cores(rehearsing):
    threads = 16 * CORES
    lost = losses(profile(WORKLOADS, "busy_threads", threads, 2 if rehearsing else 100))
    samples = value("SELECT count(*) FROM COMPOSITE_EVENTS")
    note(f"{lost} of {samples + lost} samples of {threads} threads were lost")
    assert samples and (rehearsing or lost < samples / 1000)
