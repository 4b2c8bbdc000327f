"""The filters by process, thread, rank and instance, on events whose answers are known."""

import json
import random

import pytest
from harness import sql, stats, weft
from planting import MS, Planted, process, thread
from stats_support import report_names

MAIN, LOADER, OTHER = thread(100), thread(101), thread(200, pid=200)
PROCESSES = [(100, "python3", "python3 train.py", 0), (200, "cc1", "cc1 a/slow.c", 1)]
STEPS = [(0, 10), (20, 30), (40, 70), (80, 90)]


@pytest.fixture
def job():
    """Each thread has a call, a sample and a kernel of its own name in every millisecond."""
    with Planted() as report:
        for pid, name, command, rank in PROCESSES:
            report.add("PROCESSES", globalPid=process(pid), pid=pid, name=name)
            report.add("WEFT_COMMANDS", globalPid=process(pid), command=command)
            report.add("WEFT_PROCESSES", globalPid=process(pid), rank=rank, rankVariable="RANK")
        for who, name in (MAIN, "trainer"), (LOADER, "loader, 1"), (OTHER, "compiler"):
            report.name_thread(name, who)
            report.samples(100, ["main", name], start=MS // 2, who=who)
            for start in range(MS // 2, 100 * MS, MS):
                report.os_call(name, start, start + 10, who=who)
                launch = report.new_id()
                report.span("CUPTI_ACTIVITY_KIND_RUNTIME", start + 20, 10, globalTid=who,
                            nameId="cudaLaunchKernel", correlationId=launch)
                report.span("CUPTI_ACTIVITY_KIND_KERNEL", start + 40, 10, globalPid=who >> 24 << 24,
                            demangledName=name, shortName=name, correlationId=launch)
        for start, end in STEPS:
            report.add("NVTX_EVENTS", start=start * MS, end=end * MS, eventType=59, text="step",
                       globalTid=MAIN)
    return report.path


def counts(job, *flags):
    """Events by name. Summaries, traces, samples and an export must all agree on them."""
    def tally(names):
        names = list(names)
        return {name: names.count(name) for name in names}

    calls = {row["Name"]: int(row["Num Calls"]) for row in stats(job, "osrt_sum", *flags)}
    kernels = stats(job, "cuda_gpu_kern_sum", *flags)
    assert {row["Name"]: int(row["Instances"]) for row in kernels} == calls
    assert tally(row["Name"] for row in stats(job, "cuda_gpu_trace", *flags)) == calls
    leaves = [row for row in stats(job, "cpu_tree", *flags) if row["Depth"] == "1"]
    assert {row["Name"]: int(row["Samples"]) for row in leaves} == calls
    trace = json.loads(weft("export", "-t", "chrome", "-o", "-", *flags, job).stdout)
    drawn = tally(event["name"] for event in trace["traceEvents"] if event["ph"] == "X")
    assert drawn["cudaLaunchKernel"] == sum(calls.values())
    return calls


@pytest.mark.parametrize("flags, names", [
    ("--filter-process=100", ["trainer", "loader, 1"]),
    ("--filter-process=train.py", ["trainer", "loader, 1"]),
    ("--filter-process=slow.c", ["compiler"]),
    ("--filter-process=cc?,python*", ["trainer", "loader, 1", "compiler"]),
    ("--filter-thread=101", ["loader, 1"]),
    ("--filter-thread=loader, 1", ["loader, 1"]),
    ("--filter-thread=main", ["trainer", "compiler"]),
    ("--filter-thread=main;--filter-rank=0", ["trainer"]),
    ("--filter-rank=1-5", ["compiler"]),
])
def test_who(job, flags, names):
    assert counts(job, *flags.split(";")) == dict.fromkeys(names, 100)


@pytest.mark.parametrize("which, count", [("", 10), ("/2", 30), ("/slowest", 30), ("/1-2", 40),
                                          ("/2-", 40), ("/*", 60)])
def test_which_instances(job, which, count):
    flags = "--filter-nvtx", "step" + which, "--filter-thread", "loader*"
    assert counts(job, *flags) == {"loader, 1": count}
    said = weft("stats", "-r", "osrt_sum", *flags, job).stderr
    assert ("took the first of 4 instances" in said) == (which == "")
    assert ("slowest of 4 instances of 'step', number 2" in said) == (which == "/slowest")


def test_the_path_leaves_out_the_time_between_instances(job):
    flags = "--filter-nvtx", "step/*", "--filter-time", "5ms/"
    path = stats(job, "critical_path_sum", *flags)
    assert sum(int(row["Total Time (ns)"]) for row in path) == 55 * MS


def test_overlapping_instances_count_each_moment_once():
    chance = random.Random(3)
    starts = chance.sample(range(2000), 60)
    ranges = sorted((start, start + chance.randrange(40)) for start in starts)
    with Planted() as report:
        for start, end in ranges:
            report.range("job", start, end, MAIN, eventType=60)
        for time in range(2100):
            report.os_call("read", time, time)
    for first, last in (0, 59), (7, 31):
        inside = {time for start, end in ranges[first:last + 1] for time in range(start, end + 1)}
        row, = stats(report.path, "osrt_sum", "--filter-nvtx", f"job/{first}-{last}")
        assert int(row["Num Calls"]) == len(inside)


@pytest.mark.parametrize("flag, status, text", [
    ("--filter-process=100,ld", 1, "has no process 'ld'; 'weft stats -r process_sum' lists"),
    ("--filter-thread=7", 1, "has no thread '7'"),
    ("--filter-rank=2", 1, "has no rank '2'"),
    ("--filter-rank=one", 2, "takes ranks such as"),
    ("--filter-process=", 2, "take ids or names"),
    ("--filter-nvtx=step/2-4", 1, "is number 3"),
    ("--filter-nvtx=step/2-1", 2, "ends before it starts"),
])
def test_mistakes(job, flag, status, text):
    for command in ["stats"], ["why"], ["analyze"], ["annotate"], ["export", "-t", "folded"]:
        assert text in weft(*command, flag, job, status=status).stderr


def test_what_cannot_obey_says_so(job):
    noted = weft("stats", "-r", "diagnostics", "-f", "csv", "--filter-rank=0", job)
    assert "cannot be filtered" in noted.stderr
    refused = weft("export", "-t", "json", "--filter-thread=main", job, status=2)
    assert "--filter-thread" in refused.stderr


def test_no_report_on_an_export_ignores_a_filter_in_silence(exports):
    """With a thread that made no CUDA call, whatever is left must differ, or carry a note."""
    export = exports / "2025.3-cupy.sqlite"
    (idle,), = sql(export, """SELECT min(globalTid) & 0xffffff FROM OSRT_API
        WHERE globalTid & 0xffffff AND globalTid NOT IN
        (SELECT globalTid FROM CUPTI_ACTIVITY_KIND_RUNTIME)""")
    names = ",".join(report_names())
    whole, part = (weft("stats", "-r", names, "-f", "json", *flags, export)
                   for flags in ([], [f"--filter-thread={idle}"]))
    pairs = zip(json.loads(whole.stdout), json.loads(part.stdout), strict=True)
    same = [a["name"] for a, b in pairs if a["rows"] and a["rows"] == b["rows"]]
    for name in same:
        assert f"{name}: This report cannot be filtered" in part.stderr
