"""Memory, page faults and I/O over time, and the limits of made-up cgroups."""

import mmap
from pathlib import Path

import pytest
from harness import run, sql, stats, weft
from recording import (REPORT, both_samplers, has_table, in_namespaces, profile, profile_command,
                       program)
from viewing import Viewer

MIB = 1 << 20
ROOT = "/sys/fs/cgroup"


def said():
    return " ".join(weft("why", REPORT).stdout.split())


@both_samplers
def test_each_process_has_its_own_memory_faults_and_io(sampler):
    profile(program("usage.c"), "amounts", sampler=sampler)
    parent, child = sql(REPORT, """
        SELECT max(residentBytes), sum(minorFaults), sum(readBytes), sum(writtenBytes), globalPid
        FROM WEFT_PROCESS_USAGE GROUP BY globalPid ORDER BY min(start)""")
    assert 48 * MIB < parent[0] < 64 * MIB and child[0] < 16 * MIB
    assert parent[1] == pytest.approx(48 * MIB / mmap.PAGESIZE, abs=1500)
    # The kernel adds the child's 40 MiB to its parent's count.
    assert [round(size / MIB) for size in (parent[2], parent[3], child[2])] == [5, 3, 40]
    assert child[3] is None
    sizes = [size for (size,) in sql(
        REPORT, "SELECT residentBytes FROM WEFT_PROCESS_USAGE WHERE globalPid = ?", parent[4])]
    assert sizes[-1] == 0 and [size for size in sizes if size][-1] < 16 * MIB
    assert float(stats(REPORT, "process_sum")[0]["Peak RSS (MB)"]) * 1e6 > 48 * MIB
    assert not has_table("WEFT_OOM_KILLS")

    with Viewer(REPORT) as viewer:
        outline = str(viewer.outline())
    assert all(lane in outline for lane in ("Resident memory", "Page faults", "I/O read"))
    assert "Swapped memory" not in outline


# The limits are on an ancestor, and the leaf has looser ones or none.
TREES = {
    "v2": ("0::/pod/job\n", "pod/cpu.stat", "pod/job/memory.events", {
        "pod/cpu.max": "50000 100000", "pod/memory.max": 90 * MIB, "pod/memory.high": "max",
        "pod/memory.current": 7 * MIB, "pod/job/memory.max": 200 * MIB,
        "pod/job/cpu.max": "max 100000"}),
    "v1": ("4:memory:/pod/job\n2:cpu,cpuacct:/pod/job\n", "cpu/pod/cpu.stat",
           "memory/pod/job/memory.oom_control", {
               "cpu/pod/cpu.cfs_quota_us": 50000, "cpu/pod/cpu.cfs_period_us": 100000,
               "cpu/pod/job/cpu.cfs_quota_us": -1, "memory/pod/memory.limit_in_bytes": 90 * MIB,
               "memory/pod/memory.usage_in_bytes": 7 * MIB,
               "memory/pod/job/memory.limit_in_bytes": 9223372036854771712}),
}
either_version = pytest.mark.parametrize("version", TREES)


def in_made_up_cgroup(version, mode, *arguments, status=0, flags=""):
    membership, cpu_stat, kills, files = TREES[version]
    counters = {cpu_stat: "nr_periods 7\nnr_throttled 6\nthrottled_usec 1000\n"
                          "throttled_time 1000000", kills: "oom_kill 3"}
    for name, text in {**files, **counters}.items():
        Path("tree", name).parent.mkdir(parents=True, exist_ok=True)
        Path("tree", name).write_text(f"{text}\n")
    Path("membership").write_text(membership)
    join = 'mount --bind membership /proc/$$/cgroup && exec "$@"'
    command = ["sh", "-c", join, "sh", program("usage.c"), mode,
               f"{ROOT}/{cpu_stat if mode == 'throttled' else kills}"]
    if mode == "child-killed":
        command = ["sh", "-c", '"$@"; true', "sh", *command]
    return run(*in_namespaces("--mount"), "sh", "-c", f'mount --bind tree {ROOT} && exec "$@"',
               "sh", *profile_command([*command, *arguments], flags), status=status)


@either_version
def test_the_tightest_limits_and_the_throttling_are_recorded(version):
    in_made_up_cgroup(version, "throttled")
    assert sql(REPORT, """SELECT max(quota), sum(periods), sum(throttledPeriods), sum(throttledTime)
                          FROM WEFT_CGROUP_CPU""") == [(0.5, 10, 9, 30_000_000)]
    [(used, limit, path)] = sql(REPORT, """SELECT DISTINCT usedBytes, limitBytes, value
                                           FROM WEFT_CGROUP_MEMORY JOIN StringIds ON id = pathId""")
    assert (used, limit) == (7 * MIB, 90 * MIB) and path.endswith("/pod")


@either_version
def test_a_kill_that_the_cgroup_counted_is_the_oom_killers(version):
    assert "the OOM killer ended process" in in_made_up_cgroup(version, "killed", 4, 9,
                                                               status=137).stderr
    [(resident, limit, is_inferred)] = sql(
        REPORT, "SELECT residentBytes, limitBytes, isInferred FROM WEFT_OOM_KILLS")
    assert resident > 40 * MIB and (limit, is_inferred) == (90 * MIB, 0)
    assert "Out of memory: The OOM killer ended usage" in said()
    assert "with a limit of 94.4 MB. usage" in said() and " grew from " in said()


def test_of_a_descendant_that_is_inferred_and_a_heap_names_the_holder():
    in_made_up_cgroup("v2", "child-killed", 4, 9, flags="-t +heap")
    assert "grow held the most of its heap, 41.9 MB." in said()
    assert sql(REPORT, "SELECT isInferred FROM WEFT_OOM_KILLS") == [(1,)]
    assert "The OOM killer ended usage" in said() and "(inferred)" in said()


@pytest.mark.parametrize("mode, kills, signal, status", [
    ("killed", 3, 9, 137), ("killed", 4, 15, 143), ("child-killed", 4, 0, 0)])
def test_other_endings_are_not_the_oom_killers(mode, kills, signal, status):
    in_made_up_cgroup("v2", mode, kills, signal, status=status)
    assert not has_table("WEFT_OOM_KILLS") and "Out of memory" not in said()
