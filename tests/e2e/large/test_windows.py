"""A window of a large report has the same answer whatever the cache holds."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from harness import sql, stats, weft
from stats_support import weft_ddl

RANGES = 30000


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("windows") / "steps.sqlite"
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"""
            PRAGMA synchronous = OFF; BEGIN; {weft_ddl()};
            CREATE TEMP TABLE n AS WITH RECURSIVE c(i) AS (
                SELECT 0 UNION ALL SELECT i + 1 FROM c LIMIT {RANGES}) SELECT i FROM c;
            INSERT INTO StringIds SELECT i, 'call_' || i FROM n LIMIT 5;
            INSERT INTO NVTX_EVENTS (start, end, eventType, text, globalTid, domainId)
                SELECT i * 1000, i * 1000 + 900, 59, iif(i = 77, 'step/3', 'step'), 1 << 24 | 1, 0
                FROM n;
            INSERT INTO OSRT_API (start, end, eventClass, globalTid, nameId, returnValue,
                                  callchainId)
                SELECT i * 1000 + 100, i * 1000 + iif(i % 7000, 200 + i % 601, 6000000), 27,
                    1 << 24 | 1, i % 5, 0, 0 FROM n;
            COMMIT""")
    return path


@pytest.fixture(autouse=True)
def small_memory_and_own_cache(monkeypatch):
    monkeypatch.setenv("WEFT_MEMORY_MB", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", os.path.abspath("cache"))


def entries(kind):
    return [record.with_suffix("") for record in Path("cache").glob("weft/*.record")
            if record.read_text().startswith(kind)]


def check(report, flag, value, start, end):
    rows = stats(report, "osrt_sum", flag, value)
    found = {row["Name"]: (int(row["Num Calls"]), int(row["Total Time (ns)"])) for row in rows}
    expected = sql(report, """
        SELECT value, count(*), sum(end - start) FROM OSRT_API JOIN StringIds ON id = nameId
        WHERE start <= ? AND end >= ? GROUP BY 1""", end, start)
    assert found and found == {name: (count, total) for name, count, total in expected}


def test_a_window_is_the_same_with_an_empty_full_damaged_or_absent_cache(report, monkeypatch):
    window = report, "--filter-time", "19ms/19.5ms", 19_000_000, 19_500_000
    check(*window)
    (index,) = entries("index of OSRT_API")
    check(*window)
    check(report, "--filter-time", "0/1us", 0, 1000)
    index.write_bytes(bytes(index.stat().st_size))
    check(*window)
    monkeypatch.setenv("WEFT_CACHE_MB", "0")
    check(*window)


def test_the_instances_of_a_name_are_found_once(report):
    check(report, "--filter-nvtx", "step/20000", 20_001_000, 20_001_900)
    kept = sorted(entries("instances of step"))
    assert kept
    check(report, "--filter-nvtx", "step/20000", 20_001_000, 20_001_900)
    check(report, "--filter-nvtx", "step", 0, 900)
    assert sorted(entries("instances of step")) == kept
    # A range of that very name comes before the instance of that number.
    check(report, "--filter-nvtx", "step/3", 77_000, 77_900)
    assert "no NVTX range 'stop'" in weft("stats", "--filter-nvtx", "stop/3", report,
                                          status=1).stderr
