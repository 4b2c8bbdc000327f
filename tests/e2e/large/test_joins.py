"""Ranges joined with launches, and the rules about an idle GPU, against what was planted."""

import csv
import io
import os
import random
from collections import defaultdict, namedtuple

import pytest
from harness import stats, weft
from stats_support import MAIN, PROCESS, MadeReport, assert_statistics, weft_ddl

Launch = namedtuple("Launch", "call start end kernel")
Range = namedtuple("Range", "start end name thread level children launches")
SECOND = 10**9
STEPS = 2400
# Long, so that the table is read in several parts.
NAMES = [f"{name} {'.' * 40}" for name in ("load", "forward", "backward", "update")]


class Program:
    """Threads that nest ranges at random, pause for seconds halfway, and launch kernels."""

    def __init__(self):
        self.dice = random.Random(1)
        self.ranges, self.launches = [], defaultdict(list)
        for thread in range(MAIN, MAIN + 3):
            self.now = 1000
            self.add_range(thread, "run", 0, STEPS)

    def add_range(self, thread, name, level, steps):
        start, launches = self.now, self.launches[thread]
        first, children = len(launches), []
        for step in range(steps):
            self.now += self.dice.randrange(1, 2000) + (5 * SECOND if step == STEPS // 2 else 0)
            if level == 0 or (level < 4 and self.dice.random() < 0.4):
                name_inside = self.dice.choice(NAMES)
                child = self.add_range(thread, name_inside, level + 1, self.dice.randrange(7))
                children.append(child)
            else:
                kernel = self.now + self.dice.randrange(20_000)
                launches.append(Launch(self.now, kernel, kernel + self.dice.randrange(1, 300),
                                       self.dice.choice("ab")))
        self.now += 1
        self.ranges.append(Range(start, self.now, name, thread, level, children, launches[first:]))
        return self.ranges[-1]

    def save(self, path):
        made = MadeReport(weft_ddl(), path)
        by_end, by_start, shuffled = (
            [each for each in self.ranges if each.thread == thread] for thread in self.launches)
        by_start.sort()
        self.dice.shuffle(shuffled)
        rows = [(i / len(own), each.start, each.end, each.name, each.thread)
                for own in (by_end, by_start, shuffled) for i, each in enumerate(own)]
        made.db.executemany("INSERT INTO NVTX_EVENTS (start, end, text, globalTid, eventType) "
                            "VALUES (?, ?, ?, ?, 59)", [row[1:] for row in sorted(rows)])
        made.db.executescript("""
            DROP TABLE CUPTI_ACTIVITY_KIND_RUNTIME; DROP TABLE CUPTI_ACTIVITY_KIND_KERNEL;
            CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId);
            CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, correlationId, demangledName,
                shortName, globalPid, deviceId, contextId, streamId)""")
        launches = list(enumerate(sorted(
            (each, thread) for thread, own in self.launches.items() for each in own), 1))
        made.db.executemany(
            "INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (?, ?, ?, ?, ?)",
            [(each.call, each.call + 1, thread, id, made.string("cudaLaunchKernel"))
             for id, (each, thread) in launches])
        made.db.executemany(
            "INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (?, ?, ?, ?4, ?4, ?5, 0, 1, 7)",
            [(each.start, each.end, id, made.string(each.kernel), PROCESS)
             for id, (each, _) in launches])
        self.path = made.save()
        return self


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return Program().save(tmp_path_factory.mktemp("joins") / "joins.sqlite")


@pytest.fixture(scope="module", params=["whole", "window"])
def window(request):
    """The ends, and the flags for them."""
    if request.param == "whole":
        return 0, 100 * SECOND, []
    return 3_000_000, 5 * SECOND + 10**7, ["--filter-time", f"3000000/{5 * SECOND + 10**7}"]


def rows_of(program, *command):
    """The same in memory, and with little of it both before and after the cache is filled."""
    small = {**os.environ, "WEFT_MEMORY_MB": "1"}
    first, *others = (weft(*command, "-q", "-f", "csv", program.path, env=env).stdout
                      for env in (None, small, small))
    assert others == [first, first]
    return list(csv.DictReader(io.StringIO(first)))


def launching(ranges, window):
    return sorted(each for each in ranges
                  if each.launches and each.start <= window[1] and each.end >= window[0])


def test_projections_in_any_order_of_rows(program, window):
    by_name = defaultdict(list)
    for each in launching(program.ranges, window):
        by_name[f":{each.name}"].append(each)
    for row in rows_of(program, "stats", "-r", "nvtx_gpu_proj_sum", *window[2]):
        ranges = by_name.pop(row["Range"])
        assert int(row["Range Instances"]) == len(ranges)
        assert int(row["Total Range Time (ns)"]) == sum(each.end - each.start for each in ranges)
        assert int(row["Total GPU Ops"]) == sum(len(each.launches) for each in ranges)
        levels = sum(each.level for each in ranges)
        children = sum(len(launching(each.children, window)) for each in ranges)
        assert [float(row["Avg Range Lvl"]), float(row["Avg Num Child"])] == pytest.approx(
            [levels / len(ranges), children / len(ranges)], abs=0.0501)
        assert_statistics(row, [max(launch.end for launch in each.launches)
                                - min(launch.start for launch in each.launches)
                                for each in ranges], "Proj ")
    assert not by_name


def test_a_kernel_counts_once_for_each_name_around_it(program, window):
    kernels, instances = defaultdict(set), defaultdict(int)
    for each in launching(program.ranges, window):
        for kernel in "ab":
            key = f":{each.name}", each.thread & 0xffffff, kernel
            known = len(kernels[key])
            kernels[key].update(launch for launch in each.launches if launch.kernel == kernel)
            instances[key] += len(kernels[key]) > known
    for row in rows_of(program, "stats", "-r", "nvtx_kern_sum", *window[2]):
        key = row["NVTX Range"], int(row["TID"]), row["Kernel Name"]
        times = [launch.end - launch.start for launch in kernels.pop(key)]
        assert (int(row["NVTX Inst"]), int(row["Kern Inst"]), int(row["Total Time (ns)"])) == (
            instances[key], len(times), sum(times))
    assert not kernels


def test_launches_count_from_their_call(program, window):
    expected = defaultdict(int)
    for thread, launches in program.launches.items():
        for each in launches:
            expected[thread & 0xffffff, each.kernel] += (
                each.call <= window[1] and each.end >= window[0])
    rows = rows_of(program, "stats", "-r", "cuda_kern_exec_sum", *window[2])
    assert {(int(row["TID"]), row["Kernel Name"]): int(row["Count"]) for row in rows} == expected


def test_a_gap_is_found_from_a_window_inside_it(program):
    launches = [each for own in program.launches.values() for each in own]
    start = max(each.end for each in launches if each.end < SECOND)
    end = min(each.start for each in launches if each.start > SECOND)
    gap, = rows_of(program, "analyze", "-r", "gpu_gaps", "--filter-time", "2s/3s")
    assert (int(gap["Start (ns)"]), int(gap["Duration (ns)"])) == (start, end - start)
    low, = rows_of(program, "analyze", "-r", "gpu_time_util", "--filter-time", "2s/3s")
    assert (float(low["In-Use (%)"]), int(low["Duration (ns)"])) == (0, SECOND)


def test_the_overview_shares_its_reading_of_the_ranges(program):
    alone = weft("stats", "-q", "-f", "csv", "-r", "nvtx_sum", program.path).stdout
    assert len(alone.splitlines()) == len(NAMES) + 2
    assert alone in weft("stats", "-q", "-f", "csv", program.path).stdout


@pytest.mark.parametrize("length", [2**32 - 2, 2**32 - 1, 2**32])
def test_a_kernel_of_seconds_is_projected_whole(length):
    made = MadeReport(weft_ddl())
    made.span("NVTX_EVENTS", 0, 100, eventType=59, text="solve", globalTid=MAIN)
    for id, took in enumerate([5, length], 1):
        made.span("CUPTI_ACTIVITY_KIND_RUNTIME", id, 1, globalTid=MAIN, correlationId=id)
        made.span("CUPTI_ACTIVITY_KIND_KERNEL", 50, took, globalPid=PROCESS, correlationId=id,
                  demangledName="k()")
    row, = stats(made.save(), "nvtx_gpu_proj_sum")
    assert int(row["Total Proj Time (ns)"]) == length
