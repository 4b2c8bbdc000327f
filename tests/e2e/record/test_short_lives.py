"""Threads and processes that are short, that reuse an id, or that end with ranges open."""

import re

import pytest
from harness import run, sql, stats, weft
from recording import (
    MS,
    REPORT,
    both_samplers,
    diagnostics,
    in_namespaces,
    profile,
    profile_command,
    program,
)


def short_lives():
    return program("short_lives.c")


def shares(column):
    return {row["Name"]: float(row[column]) for row in stats(REPORT, "cpu_func_sum")}


def cpu_ms_by_thread():
    return [(row, float(row["Running (ns)"]) / MS) for row in stats(REPORT, "thread_sum")]


@both_samplers
def test_short_threads_get_their_share(sampler):
    profile(short_lives(), "short_threads", sampler=sampler)
    total = shares("Total (%)")
    assert total["briefest"] / total["long_work"] == pytest.approx(1 / 3, abs=0.1)
    assert total["brief"] / total["long_work"] == pytest.approx(2 / 3, abs=0.15)
    assert shares("Self (%)")["briefest [unsampled]"] > 0.8 * total["briefest"]
    assert "samples cover" not in diagnostics()


@both_samplers
def test_short_processes_get_their_share(sampler):
    profile(short_lives(), "short_processes", sampler=sampler)
    used = [ms for _, ms in cpu_ms_by_thread()]
    childrens = 100 * (1 - max(used) / sum(used))
    assert childrens > 15
    total = shares("Total (%)")
    shown = total["short_lives [unsampled]"] + total.get("briefest", 0)
    assert shown == pytest.approx(childrens, abs=5)


@both_samplers
def test_a_long_thread_has_no_unsampled_time(sampler):
    profile(program("planted.c"), "split", 8, sampler=sampler)
    assert not [name for name in shares("Self (%)") if "unsampled" in name]


@both_samplers
@pytest.mark.parametrize("mode, pause_ms", [("same_pid", 0), ("same_tid", 0), ("same_pid", 1400),
                                            ("same_tid", 1400)])
def test_the_owners_of_one_id_stay_apart(sampler, mode, pause_ms):
    command = profile_command([short_lives(), mode, pause_ms], sampler=sampler)
    run(*in_namespaces("--pid", "--fork", "--mount-proc"), *command)
    owners = {row["Name"]: (row, ms) for row, ms in cpu_ms_by_thread() if "owner" in row["Name"]}
    assert len(owners) == 6
    for turn in range(1, 7):
        row, ms = owners[f"owner {turn}"]
        assert ms == pytest.approx(20 * turn, rel=0.25, abs=8)
        assert row["TID"] == "500" and (row["PID"] == "500") == (mode == "same_pid")

    named = "JOIN ThreadNames USING (globalTid) JOIN StringIds s ON s.id = ThreadNames.nameId"
    ranges = sql(REPORT, f"SELECT text, s.value FROM NVTX_EVENTS {named}")
    assert sorted(ranges) == [(name, name) for name in sorted(owners)]
    outside = """SELECT count(*) FROM {} e JOIN WEFT_THREADS t USING (globalTid)
                 WHERE e.start NOT BETWEEN t.start - 1e6 AND t.end + 1e6"""
    assert sql(REPORT, outside.format("OSRT_API")) == [(0,)]
    assert sql(REPORT, outside.format("COMPOSITE_EVENTS")) == [(0,)]
    on_path = re.search(r"([\d.]+) ms +computing in live", weft("why", REPORT).stdout)
    assert float(on_path[1]) == pytest.approx(420, rel=0.2)


@both_samplers
def test_a_range_ends_with_its_thread_and_unmatched_ones_are_counted(sampler):
    said = profile(short_lives(), "unmatched", sampler=sampler).stderr
    query = "SELECT text, e.end, t.end FROM NVTX_EVENTS e JOIN WEFT_THREADS t USING (globalTid)"
    ends = {text: (end, thread_end) for text, end, thread_end in sql(REPORT, query)}
    assert ends.pop("to the end")[0] is None
    assert set(ends) == {"task", "in a child", "started in a child"}
    assert all(end == thread_end for end, thread_end in ends.values())
    assert "3 unmatched pushes" in said and "2 unmatched pops" in diagnostics()
