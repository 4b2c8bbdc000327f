"""Exports and rules on large reports, beside the sqlite3 shell doing the plainest form of each."""

import os
from typing import Iterator

from bench_stats import THREAD, create, growth, ranges_and_kernels
from measure import WEFT, Figure, Run, fastest_cold, timed

RANGES = 3_000_000
# Chrome events with no sorting, nesting, tracks or details.
BARE_TRACE = """
    SELECT json_object('ph', 'X', 'pid', globalTid >> 24 & 16777215, 'tid', globalTid & 16777215,
        'ts', start / 1e3, 'dur', (end - start) / 1e3, 'name', text) || ',' FROM NVTX_EVENTS"""
BARE_ROWS = """
    SELECT json_object('table', 'NVTX_EVENTS', 'start', start, 'end', end, 'eventType', eventType,
        'text', text, 'globalTid', globalTid) FROM NVTX_EVENTS"""
BARE_STACKS = """
    SELECT stack, count(*) FROM (
        SELECT group_concat(value, ';') AS stack FROM (
            SELECT c.id, value FROM SAMPLING_CALLCHAINS c JOIN StringIds s ON s.id = symbol
            ORDER BY c.id, stackDepth DESC)
        GROUP BY id)
    GROUP BY stack"""


def nested_ranges(count: int) -> str:
    """As a recorder writes them: eight threads in blocks, and each range after those inside it."""
    return create(f"nvtx-{count}.sqlite", count, f"""
        CREATE TABLE NVTX_EVENTS AS SELECT base + 400 - 100 * level AS start,
            base + 500 + 100 * level + r % 90 AS end, 59 AS eventType, 'step ' || (r % 50) AS text,
            {THREAD} + i / 4000 % 8 AS globalTid
        FROM (SELECT i, r, i % 4 AS level, (i / 32000 * 1000 + i % 4000 / 4) * 1000 AS base FROM n)
    """)


def samples(count: int) -> str:
    """In Nsight's layout, 20 frames deep."""
    return create("samples.sqlite", count * 20, f"""
        CREATE TABLE COMPOSITE_EVENTS AS SELECT i AS id, i * 1000000 AS start,
            {THREAD} AS globalTid, 1 AS cpuCycles FROM n LIMIT {count};
        CREATE TABLE SAMPLING_CALLCHAINS AS SELECT i / 20 AS id, i % 20 AS stackDepth,
            i % 20 * 10 + (i % 20 < 4) * (r % 10) AS symbol, 0 AS module FROM n""")


def export(kind: str, path: str, repeats: int = 3) -> Run:
    return fastest_cold(repeats, WEFT, "export", "-t", kind, "-f", "true", "-o", "out", path)


def shell(path: str, query: str) -> Run:
    return timed("sqlite3", path, ".once out", query)


def against(work: str, ours: Run, peer: Run) -> Figure:
    return Figure(
        work,
        f"{peer.seconds / ours.seconds:.1f}x as fast ({ours.seconds:.2f} s, {peer.seconds:.2f} s), "
        f"{ours.peak_mb:.0f} MB of memory, {os.path.getsize('out') / 1e6:.0f} MB written",
    )


def trace_figures() -> Iterator[Figure]:
    small, large = nested_ranges(RANGES // 10), nested_ranges(RANGES)
    peer = shell(large, BARE_TRACE)
    work = "3 million ranges as `{}`, against `sqlite3` printing {}"
    yield against(work.format("chrome", "unsorted events"), export("chrome", large), peer)
    ours = export("perfetto", large)
    yield against(work.format("perfetto", "unsorted events"), ours, peer)
    tenth = export("perfetto", small)
    yield growth("`perfetto`", tenth, ours)
    yield Figure("Its peak memory, at ten times the rows and before",
                 f"{ours.peak_mb:.0f} MB, {tenth.peak_mb:.0f} MB", "at most 1.5x",
                 ours.peak_mb <= 1.5 * tenth.peak_mb)
    peer = shell(large, BARE_ROWS)
    yield against(work.format("json", "the same objects"), export("json", large), peer)
    os.remove(large)


def figures() -> Iterator[Figure]:
    yield from trace_figures()

    path = samples(100_000)
    peer = shell(path, BARE_STACKS)
    yield against("100,000 stacks of 20 frames as `folded`, against `sqlite3`",
                  export("folded", path), peer)

    small, large = (fastest_cold(3, WEFT, "analyze", ranges_and_kernels(count))
                    for count in (100_000, 1_000_000))
    yield growth("Every rule on 1 million kernels", small, large)
