"""`weft why` says the same whatever the memory limit and whatever the cache holds."""

import os
import random
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from harness import BUILD, WEFT, run, stats, weft
from pythons import DEBIANS, python
from stats_support import MAIN, PROCESS

TINY = "--memory-limit", "1M"
WINDOW = "--filter-time", "11ms/12ms"


@pytest.fixture(autouse=True)
def own_folders(monkeypatch):
    monkeypatch.delenv("WEFT_MEMORY_MB", raising=False)
    for variable, folder in ("TMPDIR", "scratch"), ("XDG_CACHE_HOME", "cache"):
        os.mkdir(folder)
        monkeypatch.setenv(variable, os.path.abspath(folder))


def files_of(kind):
    (record,) = [path for path in Path("cache").glob("weft/*.record")
                 if path.read_text().startswith(f"{kind}\n")]
    return sorted(set(record.parent.glob(f"{record.stem}*")) - {record})


def answers(report, *flags):
    return [weft("why", *flags, *window, report).stdout for window in ((), WINDOW)]


@pytest.mark.parametrize("mix", ["mixed", "waits"])
def test_spilled_and_archived_waits_give_the_answers_of_those_in_memory(mix, monkeypatch):
    run(BUILD / "bench" / "make_report", mix, 60000, "r.sqlite")
    expected = answers("r.sqlite")
    assert "critical path" in expected[1] and not list(Path("cache").glob("weft/*"))
    assert answers("r.sqlite", *TINY) == expected
    content, annex = files_of("waits")[0], files_of("waits")[-1]
    written = content.stat().st_ino, content.stat().st_ctime_ns
    assert answers("r.sqlite", *TINY) == expected
    assert (content.stat().st_ino, content.stat().st_ctime_ns) == written

    with annex.open("r+b") as file:
        file.write(b"\xff" * 4096)
    assert answers("r.sqlite", *TINY) == expected
    annex.unlink()
    assert answers("r.sqlite", *TINY) == expected
    weft("cache", "clear")
    assert not list(Path("cache").glob("weft/*")) and not os.listdir("scratch")
    monkeypatch.setenv("WEFT_CACHE_MB", "0")
    assert answers("r.sqlite", *TINY) == expected


def test_any_one_entry_may_be_built_again_by_other_threads():
    """Two threads meet the kernels of the second GPU at once, and one thread meets them last."""
    run(BUILD / "bench" / "make_report", "launches", 200000, "r.sqlite")
    with closing(sqlite3.connect("r.sqlite")) as db, db:
        db.execute("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET deviceId = 1, streamId = 99 "
                   "WHERE rowid > 40000")
    flags = "--filter-time", "50ms/60ms", "r.sqlite"
    expected = weft("why", *flags).stdout
    small = "--memory-limit", "50M"
    weft("why", *small, "r.sqlite")
    records = list(Path("cache").glob("weft/*.record"))
    assert files_of("GPU work") and files_of("GPU order")
    for record in records:
        record.unlink()
        one_cpu = "taskset", "-c", min(os.sched_getaffinity(0))
        assert run(*one_cpu, WEFT, "why", *small, *flags).stdout == expected


def test_what_fits_in_memory_needs_no_room_on_the_disk():
    run(BUILD / "bench" / "make_report", "launches", 200000, "r.sqlite")
    limited = run("prlimit", "--fsize=1000000", WEFT, "why", "--memory-limit", "120M", "r.sqlite")
    assert limited.stdout == weft("why", "r.sqlite").stdout


def test_a_window_sees_the_gaps_of_a_gpu_whose_operations_lie_far_outside_it():
    """One GPU is busy throughout. The other works early and late, and once for very long."""
    dice = random.Random(1)
    kernels = [(i * 1000, i * 1000 + dice.randrange(100, 900), 0) for i in range(1, 40000)]
    kernels += [(2000, 9_000_000, 1), (3000, 4000, 1), (39_000_000, 39_000_500, 1)]
    with closing(sqlite3.connect("r.sqlite")) as db:
        db.executescript(f"""
            CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
            INSERT INTO StringIds VALUES (1, 'work');
            CREATE TABLE ANALYSIS_DETAILS AS SELECT 40000000 AS duration;
            CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME AS SELECT 0 AS start, 1 AS end,
                {MAIN} AS globalTid, 1 AS correlationId, 1 AS nameId;
            CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, globalPid,
                correlationId, demangledName, shortName, contextId, streamId)""")
        db.executemany(
            f"INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (?, ?, ?, {PROCESS}, 2, 1, 1, 1, 7)",
            kernels)
        db.commit()
    for start, end in (8_950_000, 9_050_000), (25_000_950, 25_100_950):
        rows = stats("r.sqlite", "gpu_use_sum", "--filter-time", f"{start}/{end}", *TINY)
        busy = sum(max(min(end, b) - max(start, a), 0) for a, b, _ in kernels) / 2
        by_state = {}
        for row in rows:
            by_state[row["GPU"]] = by_state.get(row["GPU"], 0) + int(row["Total Time (ns)"])
        assert by_state == pytest.approx({"Kernels": busy, "Idle between": end - start - busy},
                                         abs=3)


@pytest.mark.heavy
def test_archived_waits_follow_python_sources_and_the_choice_of_frames():
    source = Path("app.py")
    source.write_text("import threading, time\n"
                      "lock = threading.Lock()\n"
                      "def take():\n"
                      "    lock.acquire()\n"
                      "lock.acquire()\n"
                      "thread = threading.Thread(target=take)\n"
                      "thread.start()\n"
                      "time.sleep(0.3)\n"
                      "lock.release()\n"
                      "thread.join()\n")
    weft("profile", "-o", "r", python(DEBIANS), source)

    def kinds(*flags):
        rows = stats("r.sqlite", "wait_sum", *flags)
        assert stats("r.sqlite", "wait_sum", *flags, *TINY) == rows and files_of("waits")
        return {row["Kind"] for row in rows if row["Waiter"].startswith("take (")}

    assert "Mutex" in kinds()
    source.unlink()
    without_source = kinds()
    assert without_source and "Mutex" not in without_source
    kinds("--frames", "native")


@pytest.mark.parametrize("size", ["12", "0M", "lots", "-1G", "5K"])
def test_a_limit_that_is_no_size_is_refused(size):
    assert "such as 500M or 8G" in weft("why", f"--memory-limit={size}", "r", status=2).stderr
