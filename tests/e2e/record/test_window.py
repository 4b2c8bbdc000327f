"""--delay, --duration, --kill and --capture-range."""

import pytest
from harness import longer_and_longer, sql, stats
from recording import (
    MS,
    REPORT,
    both_samplers,
    calls,
    diagnostics,
    has_table,
    profile,
    program,
    range_counts,
    value,
)

DONE = "all steps done\n"


def steps(count, flags, **options):
    return profile(program("planted.c"), "steps", count, flags=flags, **options)


def duration():
    return value("SELECT duration FROM ANALYSIS_DETAILS")


def open_ranges():
    return dict(sql(REPORT, "SELECT text, start FROM NVTX_EVENTS WHERE end IS NULL"))


@both_samplers
def test_delay_and_duration_cut_the_run_and_end_it(sampler):
    for delay in longer_and_longer(0.3):
        assert steps(1000, f"-y {delay} -d 0.2", sampler=sampler).stdout == ""
        counts = range_counts() if has_table("NVTX_EVENTS") else {}
        if counts.get("work") and "step 0" not in counts:
            break
    assert duration() == 200 * MS and counts["work"] <= 11
    assert open_ranges().items() >= {"run": 0, "idle all along": 0}.items()
    assert [(call["start"], call["end"]) for call in calls("pause")] == [(0, 200 * MS)]
    assert sql(REPORT, "SELECT min(start), max(end) FROM OSRT_API") == [(0, 200 * MS)]
    for row in stats(REPORT, "thread_sum"):
        states = "Running", "Preempted", "Blocked"
        assert sum(int(row[f"{state} (ns)"]) for state in states) == 200 * MS


def test_kill_none_lets_the_program_finish_with_its_own_status():
    script = "sleep 0.4; echo late; exit 3"
    result = profile("sh", "-c", script, flags="-d 0.1 --kill none", status=3)
    assert result.stdout == "late\n" and duration() == 100 * MS


def test_the_kill_reaches_children_and_sigkill_the_stubborn():
    assert profile("sh", "-c", "sleep 100; echo survived", flags="-d 0.2").stdout == ""
    for seconds in longer_and_longer(0.2):
        script = "trap '' TERM; echo stubborn; sleep 100; echo survived"
        if said := profile("sh", "-c", script, flags=f"-d {seconds} --kill sigkill").stdout:
            break
    assert said == "stubborn\n"


def test_a_window_that_never_opens_is_explained():
    assert "--delay" in steps(1, "-y 60").stderr
    assert not has_table("NVTX_EVENTS")
    steps(1, "-c nvtx -p work@elsewhere")
    assert "'work' never began in the elsewhere domain" in diagnostics()


@pytest.mark.parametrize(
    "end, count, recorded, output",
    [
        ("stop-shutdown", 1000, 1, ""),
        ("stop", 4, 1, DONE),
        ("repeat", 4, 4, DONE),
        ("repeat-shutdown:2", 1000, 2, ""),
    ],
)
def test_a_capture_range_is_recorded_exactly(end, count, recorded, output):
    assert steps(count, f"-c nvtx -p work --capture-range-end {end}").stdout == output
    ended = {name: count for name, count in range_counts().items() if count and name != "run"}
    assert ended == {"work": recorded, **{f"step {i}": 1 for i in range(recorded)}}
    work = sql(REPORT, "SELECT min(start), max(end) FROM NVTX_EVENTS WHERE text = 'work'")
    assert work == [(0, duration())]
    assert len(calls("nanosleep")) == recorded


def test_capture_range_end_none_records_to_the_end():
    steps(3, ["-c", "nvtx", "-p", "step 1@*", "--capture-range-end", "none"])
    assert range_counts().items() >= {"step 1": 1, "step 2": 1, "prepare": 1, "run": 1}.items()
    assert "step 0" not in range_counts()


def test_a_capture_range_that_repeats_faster_than_weft_looks():
    profile(program("planted.c"), "quick_steps", flags="-c nvtx -p work --capture-range-end repeat")
    assert range_counts() == {"work": 20000}
