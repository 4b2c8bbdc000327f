"""OS calls, NVTX and scheduling, on workloads whose events are known."""

import os
from pathlib import Path

import pytest
from cuda_support import toolkit_file
from harness import ROOT, run, sql, stats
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
    stacks,
    value,
)


def planted():
    return program("planted.c")


@both_samplers
def test_a_sleep_and_a_contended_mutex_have_their_callers(sampler):
    profile(planted(), "waits", sampler=sampler)
    (sleep,) = calls("nanosleep")
    assert sleep["end"] - sleep["start"] >= 50 * MS
    assert sleep["stack"][:4] == ["nanosleep", "sleep_50_ms", "waits", "main"]
    assert sleep["stack"][-1] == "_start"

    (lock,) = calls("pthread_mutex_lock")
    assert lock["start"] < sleep["end"] <= lock["end"]
    assert lock["stack"][:2] == ["pthread_mutex_lock", "want_lock"]
    name = "SELECT value FROM ThreadNames JOIN StringIds ON id = nameId WHERE globalTid = ?"
    assert value(name, lock["globalTid"]) == "wanter"


def test_each_sort_of_wrapper_passes_arguments_and_results():
    fortified = program("os_calls.c", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64")
    printed = "1 2 3 4 5 6 7 8.5 nine\n"
    assert profile(fortified, "all", flags="--osrt-threshold 0").stdout == printed
    expected = {
        "open64": [3],
        "write": [11],
        "__pread64_chk": [7],
        "__read_chk": [-1],
        "fopen64": [-1],
        "getc": [ord("0")],
        "__fread_chk": [7],
        "__printf_chk": [len(printed)],
        "sendto": [3],
        "poll": [1],
        "mmap64": [0],
        "futex": [-1],
        "pthread_rwlock_rdlock": [0],
        "sem_wait": [0],
        "pthread_join": [0],
        "pthread_mutex_lock": [],
    }
    assert {name: [call["returnValue"] for call in calls(name)] for name in expected} == expected
    assert sorted(call["returnValue"] for call in calls("pthread_barrier_wait")) == [-1, 0]


def test_both_thresholds():
    flags = f"--osrt-threshold {5 * MS} --osrt-backtrace-threshold {3600_000 * MS}"
    profile(planted(), "steps", 2, flags=flags)
    assert value("SELECT min(end - start) FROM OSRT_API WHERE eventClass = 27") >= 4.99 * MS
    assert [call["stack"] for call in calls("nanosleep")] == [None] * 4


@pytest.mark.parametrize(
    "threads, each", [(8, 50_000), pytest.param(8, 1_250_000, marks=pytest.mark.heavy)]
)
def test_nvtx_counts_are_exact(threads, each):
    profile(planted(), "ranges", threads, each)
    counts = {row["Range"]: int(row["Instances"]) for row in stats(REPORT, "nvtx_sum")}
    assert counts == {":outer": threads * each // 2, ":inner": threads * each // 2}
    assert value("SELECT count(*) FROM NVTX_EVENTS") == threads * each
    assert "dropped" not in diagnostics()
    os.remove(REPORT)


def test_a_reused_buffer_gives_each_range_its_own_name():
    profile(planted(), "reused_name")
    assert range_counts() == {"n" * length + last: 2 for length in range(79) for last in "ab"}


@pytest.mark.heavy
def test_ranges_keep_to_the_programs_own_clock_for_seconds():
    printed = profile(planted(), "slow_ranges").stdout.splitlines()
    ends = [end / 1e9 for end, in sql(REPORT, "SELECT end FROM NVTX_EVENTS ORDER BY rowid")]
    assert len(ends) == len(printed) == 100
    earliest, latest = zip(*(
        [float(time) - end for time in line.split()] for line, end in zip(printed, ends)))
    assert max(earliest) < min(latest) + 0.001


def test_ranges_nest_deeper_than_sixteen_bits():
    profile(planted(), "deep_ranges", 66_000)
    spans = sql(REPORT, "SELECT start, end FROM NVTX_EVENTS ORDER BY start, end DESC")
    ends = [end for _, end in spans]
    assert len(ends) == 66_000 and ends == sorted(ends, reverse=True) and spans[-1][0] <= ends[-1]


@both_samplers
def test_calls_and_samples_lie_inside_their_range(sampler):
    profile(planted(), "nested", flags="--osrt-threshold 0", sampler=sampler)
    query = "SELECT start, end FROM NVTX_EVENTS WHERE text = ? ORDER BY start"
    for name, call_name, count in ("step", "usleep", 15), ("tight", "sched_yield", 20000):
        pairs = list(zip(sql(REPORT, query, name), calls(call_name), strict=True))
        assert len(pairs) == count
        assert all(start <= call["start"] <= call["end"] <= end for (start, end), call in pairs)

    steps, by_id = sql(REPORT, query, "step"), stacks("SAMPLING_CALLCHAINS")
    seen = {
        (function, any(start <= time <= end for start, end in steps))
        for key, time in sql(REPORT, "SELECT id, start FROM COMPOSITE_EVENTS")
        for function in {"inside", "outside"} & set(by_id.get(key, []))
    }
    assert seen == {("inside", True), ("outside", False)}


def nvtx_program(*flags):
    folder = os.environ.get("WEFT_NVTX_INCLUDE") or toolkit_file("include/nvtx3").parent
    return program("nvtx_all.cpp", f"-I{folder}", *flags)


def fetched_nvtx_2():
    result = run(ROOT / "scripts/fetch-nvtx2", status=None, timeout=600)
    if result.returncode:
        pytest.skip(f"NVTX v2 could not be fetched: {result.stderr[-300:]}")
    return result.stdout.strip()


def nvtx_2_program():
    library = os.environ.get("WEFT_NVTX2_LIBRARY") or fetched_nvtx_2()
    return nvtx_program("-DNVTX_NO_IMPL", library, f"-Wl,-rpath,{Path(library).parent}")


@pytest.mark.parametrize("build", [nvtx_program, nvtx_2_program], ids=["v3", "v2"])
def test_all_of_nvtx(build):
    profile(build())

    def rows(columns, condition):
        return sql(REPORT, f"SELECT {columns} FROM NVTX_EVENTS WHERE {condition} ORDER BY start")

    marks = rows("text", "eventType = 34 AND text != 'payload'")
    assert marks == [("mark",), ("wide é€🧵",), ("not \ufffd UTF-8",)]
    payloads = rows(
        "uint64Value, int64Value, doubleValue, uint32Value, int32Value, floatValue",
        "text = 'payload'",
    )
    for place, expected in enumerate([1 << 40, -(1 << 40), 0.1, 4000000000, -7, 1.5]):
        assert payloads[place] == tuple(expected if i == place else None for i in range(6))

    assert rows("text, domainId", "eventType = 75") == [("physics", 1)] * 2  # parent and child
    assert rows("domainId", "eventType = 76") == [(1,)]
    assert rows("text, category, domainId", "eventType = 33") == [("solver", 3, 1)]
    registered = "textId = (SELECT id FROM StringIds WHERE value = 'registered')"
    assert rows("eventType, text, category, color, domainId", registered) == [
        (kind, None, 3, 0xFF00FF00, 1) for kind in (59, 34)
    ]
    first, second = rows("start, end", "eventType = 59 AND end")
    assert first[0] < second[0] < first[1] < second[1] - MS

    ((ender,),) = rows("globalTid", "eventType = 39 AND text = 'ender'")
    assert rows("text, endGlobalTid", "eventType = 60 AND end AND rangeId") == [("across", ender)]
    assert "ender" in {row["Name"] for row in stats(REPORT, "thread_sum")}
    unended = rows("text", "eventType IN (59, 60) AND end IS NULL")
    assert unended == [("never ended",), ("never popped",)]


@both_samplers
def test_preempted_is_told_from_blocked(sampler):
    profile(planted(), "one_cpu", sampler=sampler)
    assert has_table("SCHED_EVENTS") == (sampler == "perf")
    rivals = [row for row in stats(REPORT, "thread_sum") if row["Name"] == "rival"]
    assert len(rivals) == 2
    for row in rivals:
        # Time that the hypervisor takes counts as running to the scheduler's events alone.
        assert 135 * MS < int(row["Running (ns)"]) < 250 * MS
        assert int(row["Preempted (ns)"]) > 75 * MS
        assert 85 * MS < int(row["Blocked (ns)"]) < 200 * MS


@both_samplers
def test_every_process_and_thread_is_named(sampler):
    profile("sh", "-c", f"sleep 0.01; '{planted()}' crowd 200 2; true", sampler=sampler)
    assert sorted(sql(REPORT, "SELECT name FROM PROCESSES")) == [("planted",), ("sh",), ("sleep",)]
    assert value("SELECT count(*) FROM ThreadNames") == 403
    assert value("SELECT count(DISTINCT globalTid) FROM NVTX_EVENTS WHERE end") == 400
    unnamed = "SELECT globalTid FROM OSRT_API EXCEPT SELECT globalTid FROM ThreadNames"
    assert not sql(REPORT, unnamed)
    assert value("SELECT count(DISTINCT globalTid) FROM PROFILER_OVERHEAD") == 3


def test_without_perf_events_a_busy_worker_is_not_called_blocked():
    profile(program("planted.c"), "workers", sampler="timer")
    _, exited, killed = sorted(stats(REPORT, "thread_sum"), key=lambda row: int(row["PID"]))
    assert int(exited["Running (ns)"]) >= 60 * MS
    assert int(exited["Blocked (ns)"]) < 30 * MS and int(killed["Blocked (ns)"] or 0) < 30 * MS
