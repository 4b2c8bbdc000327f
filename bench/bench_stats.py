"""Summaries and traces of large reports, beside the sqlite3 shell on the same file."""

import csv
import io
import os
import sqlite3
from contextlib import closing
from typing import Iterator

from measure import WEFT, Figure, Run, fastest_cold, timed

SPANS = 5_000_000
THREAD = 1 << 48 | 100 << 24 | 100
GROUP_BY = """
    SELECT value, sum(end - start), count(*), avg(end - start), min(end - start), max(end - start)
    FROM OSRT_API JOIN StringIds ON id = nameId GROUP BY nameId ORDER BY 2 DESC"""


def create(path: str, count: int, script: str) -> str:
    """`script` selects from n(i, r): the numbers below `count`, and a scrambling of each."""
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"""
            PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
            CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
            CREATE TEMP VIEW n AS WITH RECURSIVE c(i, r) AS (
                SELECT 0, 1 UNION ALL SELECT i + 1, r * 48271 % 2147483647 FROM c LIMIT {count}
            ) SELECT * FROM c;
            INSERT INTO StringIds SELECT i, 'function_' || i FROM n LIMIT 200;
            {script}""")
    return path


def os_calls(count: int) -> str:
    return create(f"os-{count}.sqlite", count, f"""
        CREATE TABLE OSRT_API AS SELECT i * 1000 AS start, i * 1000 + r / 200 % 90000 AS end,
            27 AS eventClass, {THREAD} + i % 8 AS globalTid, r % 200 AS nameId, 0 AS returnValue,
            0 AS nestingLevel, 0 AS callchainId FROM n""")


def ranges_and_kernels(count: int) -> str:
    """Each range launches one kernel."""
    return create(f"gpu-{count}.sqlite", count, f"""
        CREATE TABLE NVTX_EVENTS AS SELECT i * 1000 AS start, i * 1000 + 500 + r % 400 AS end,
            59 AS eventType, 'step ' || (r % 50) AS text, {THREAD} AS globalTid FROM n;
        CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME AS SELECT i * 1000 + 100 AS start,
            i * 1000 + 300 AS end, {THREAD} AS globalTid, i AS correlationId, 0 AS nameId FROM n;
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS SELECT i * 1000 + 700 AS start,
            i * 1000 + 800 + r % 700 AS end, {THREAD >> 24 << 24} AS globalPid, i AS correlationId,
            r % 200 AS demangledName, r % 200 AS shortName FROM n""")


def stats(path: str, report: str, repeats: int = 5) -> Run:
    return fastest_cold(repeats, WEFT, "stats", "--format", "csv", "--report", report, path)


def growth(work: str, small: Run, large: Run) -> Figure:
    ratio = large.seconds / small.seconds
    result = f"{ratio:.1f}x the time ({large.seconds:.3f} s, {small.seconds:.3f} s)"
    return Figure(f"{work}, ten times the rows", result, "at most 12x", ratio <= 12)


def summary_figures() -> Iterator[Figure]:
    path = os_calls(SPANS)
    ours, peer = stats(path, "osrt_sum"), timed("sqlite3", "-csv", path, GROUP_BY)
    totals = {row[-1]: row[1] for row in list(csv.reader(io.StringIO(ours.stdout)))[1:]}
    if totals != {row[0]: row[1] for row in csv.reader(io.StringIO(peer.stdout))}:
        raise RuntimeError("weft and sqlite3 disagree")
    ratio = peer.seconds / ours.seconds
    yield Figure(
        "Summary of 5 million spans, against `sqlite3` GROUP BY without a median",
        f"{ratio:.0f}x as fast ({ours.seconds:.3f} s, {peer.seconds:.2f} s)",
        "at least 15x",
        ratio >= 15,
    )
    yield Figure("Its peak memory", f"{ours.peak_mb:.0f} MB", "under 150 MB", ours.peak_mb < 150)
    yield growth("Summary", stats(os_calls(SPANS // 10), "osrt_sum"), ours)
    os.remove(path)


def gpu_figures() -> Iterator[Figure]:
    small, large = ranges_and_kernels(100_000), ranges_and_kernels(1_000_000)
    report = "nvtx_gpu_proj_sum"
    yield growth("Projecting 1 million ranges", stats(small, report), stats(large, report, 3))

    trace = timed(WEFT, "stats", "--report", "cuda_gpu_trace", "--output", "trace", large)
    dump = timed("sqlite3", "-csv", large, ".once dump.csv", """
        SELECT start, end - start, correlationId, 0, 0, 0, 0, 0, 0, 0, 0.0, 0.0, NULL, NULL, NULL,
            NULL, 'GPU (0)', 0, NULL, 0, value
        FROM CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds ON id = demangledName ORDER BY start""")
    yield Figure(
        "Trace of 1 million kernels as CSV, against `sqlite3` writing the same columns",
        f"{dump.seconds / trace.seconds:.1f}x as fast "
        f"({trace.seconds:.2f} s, {dump.seconds:.2f} s), {trace.peak_mb:.0f} MB",
    )


def figures() -> Iterator[Figure]:
    yield from summary_figures()
    yield from gpu_figures()
