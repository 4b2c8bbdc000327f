"""What `weft why` says of CPU quotas, swap and the OOM killer, on planted reports."""

import pytest
from planting import MS, PID, Planted, process, thread
from why_support import path, said, waits

MAIN = thread(PID)
MB = 1_000_000


def reading(report, time, resident, who=process(), **more):
    report.add("WEFT_PROCESS_USAGE", start=time * MS, globalPid=who, residentBytes=resident * MB,
               **more)


def test_a_quota_is_told_from_other_programs():
    """In each period it runs, loses 5 ms to another program, runs, and is throttled for 60."""
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=500 * MS)
        reading(report, 1, 1, cgroupPid=process())
        for start in range(0, 500 * MS, 100 * MS):
            for time, state in (0, "in"), (15, "preempted"), (20, "in"), (40, "preempted"):
                report.switch(start + time * MS, state, MAIN)
            report.samples(15, ["main", "solve"], start, MAIN)
            report.samples(20, ["main", "solve"], start + 20 * MS, MAIN)
            report.add("WEFT_CGROUP_CPU", start=start + MS, end=start + 101 * MS, quota=0.35,
                       globalPid=process(), periods=1, throttledPeriods=1, throttledTime=60 * MS)
        report.switch(500 * MS, "in", MAIN)
        report.switch(500 * MS, "ended", MAIN)
    assert path(report.path) == {("CPU quota", "solve"): 300 * MS, ("CPU", "solve"): 175 * MS,
                                 ("No free CPU", "[preempted]"): 25 * MS}
    assert waits(report.path)[0] == ("CPU quota", "solve", "[CPU quota]", 300 * MS)
    text = said(report.path)
    assert "60% 300.0 ms held back by its cgroup's CPU quota, mostly in solve" in text
    assert "Raise the CPU quota" in text and "0.35 CPUs ran out in 5 of 5 periods" in text


def test_without_scheduling_events_a_quota_explains_what_samples_do_not():
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=500 * MS)
        report.add("META_DATA_CAPTURE", name="WEFT_SAMPLE_PERIOD_NS", value=str(MS))
        report.add("WEFT_THREADS", globalTid=MAIN, start=0, end=500 * MS)
        for start in range(0, 500 * MS, 100 * MS):
            report.samples(40, ["main", "solve"], start, MAIN)
            report.add("WEFT_CGROUP_CPU", start=start, end=start + 100 * MS, quota=0.4,
                       globalPid=process(), periods=1, throttledPeriods=1, throttledTime=60 * MS)
    assert path(report.path) == {("CPU quota", "solve"): 300 * MS, ("CPU", "solve"): 200 * MS}


@pytest.mark.parametrize("swapped, hits, advice", [
    (0, 0, "Run it again with a warm cache"),
    (300, 0, "walk waits for memory to come back from swap. Use less, or give it more. (Seen: "
             "about 20 faults on the path, with up to 300 MB in swap.)"),
    (0, 9, "walk reads pages from storage while its cgroup is at its memory limit"),
])
def test_major_faults_are_blamed_on_what_was_seen(swapped, hits, advice):
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=200 * MS)
        for start in range(0, 200 * MS, 10 * MS):
            report.switch(start, "in", MAIN)
            report.samples(1, ["main", "walk"], start, MAIN)
            report.switch(start + MS, "blocked", MAIN)
        report.switch(200 * MS - 1, "in", MAIN)
        report.switch(200 * MS, "ended", MAIN)
        report.add("WEFT_PAGE_FAULTS", start=0, end=200 * MS, globalTid=MAIN, majorFaults=20)
        reading(report, 50, 100, swappedBytes=swapped * MB, cgroupPid=process())
        report.add("WEFT_CGROUP_MEMORY", start=50 * MS, globalPid=process(), usedBytes=100 * MB,
                   limitBytes=100 * MB, limitHits=hits)
    assert advice in said(report.path)


def test_the_process_that_grew_is_named_beside_the_victim():
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=500 * MS)
        for pid, name, sizes in (PID, "server", (600, 600, 600)), (101, "worker", (10, 200, 400)):
            report.add("PROCESSES", globalPid=process(pid), pid=pid, name=name)
            report.switch(0, "in", thread(pid, pid))
            report.switch(500 * MS, "ended", thread(pid, pid))
            for time, size in zip((100, 200, 300), sizes):
                reading(report, time, size, process(pid))
        report.samples(20, ["main", "hoard"], 150 * MS, thread(101, 101))
        report.add("WEFT_PAGE_FAULTS", start=150 * MS, end=170 * MS, globalTid=thread(101, 101),
                   minorFaults=5000)
        report.add("WEFT_OOM_KILLS", start=350 * MS, globalPid=process(), limitBytes=1000 * MB)
    assert ("Out of memory: The OOM killer ended server after 350.0 ms, in a cgroup with a limit "
            "of 1.00 GB. server had 600 MB when it was last read. "
            "worker grew from 10.0 MB to 400 MB in the last 250.0 ms. Its page faults then were "
            "mostly in hoard.") in said(report.path)
    assert "Out of memory" not in said(report.path, "--filter-time", "/300ms")


@pytest.mark.parametrize("resident, is_told", [(90, True), (10, False)])
def test_a_recording_that_is_cut_off_at_the_limit_says_so(resident, is_told):
    """With little of it resident, the rest is page cache, which fills any limit."""
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=200 * MS)
        report.add("DIAGNOSTIC_EVENT", severity=2, text="this report is partial")
        report.switch(0, "in", MAIN)
        reading(report, 50, 1, cgroupPid=process())
        reading(report, 150, resident, cgroupPid=process())
        report.add("WEFT_CGROUP_MEMORY", start=150 * MS, globalPid=process(), usedBytes=99 * MB,
                   limitBytes=100 * MB)
    assert ("cut off when its cgroup had used 99.0 MB of" in said(report.path)) == is_told
