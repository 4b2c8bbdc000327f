"""The viewer in headless Chromium, at 1920 by 1080, on reports of 1 and 10 million events.

WEFT_BENCH_EVENTS=100000000 measures that size instead; it needs 12 GB of disk.
"""

import json
import os
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measure import ROOT, WEFT, Figure, empty_cache, make_report, timed
from viewer_analyses import costs_of_analyses

TARGET_SIZE = 10_000_000
ANALYSES_SHOWN = 7

# What one screen of the NVTX lanes alone costs without an index.
LONGEST_PER_PIXEL = """
    SELECT count(*) FROM (
        SELECT max(end - start) FROM NVTX_EVENTS
        GROUP BY globalTid, start * 1680 / (SELECT duration FROM ANALYSIS_DETAILS))"""


def percentiles(milliseconds: list[float]) -> tuple[float, str]:
    high = statistics.quantiles(milliseconds, n=20)[-1]
    return high, f"{high:.1f} ms (median {statistics.median(milliseconds):.1f} ms)"


def open_in_browser(report: Path, cache: str, *more: str) -> Any:
    script = ROOT / "web/bench/measure.js"
    run = timed("env", f"XDG_CACHE_HOME={cache}", "node", script, WEFT, report, *more)
    return json.loads(run.stdout)


def reopened(path: Path) -> Iterator[Figure]:
    """Opens the report twice: with an empty cache, and then with what that left there."""
    with empty_cache() as cache:
        first, again = open_in_browser(path, cache), open_in_browser(path, cache)
    seconds = again["complete"]
    result = f"{seconds:.2f} s; the first time, {first['complete']:.1f} s"
    yield Figure("Viewer, opened again: every lane", result, "at most 1 s", seconds <= 1)
    answer, text = percentiles(again["answers"])
    work = "Viewer, opened again: zoom or pan answered, 95th percentile"
    yield Figure(work, text, "at most 30 ms", answer <= 30)
    peaks = first["serverPeak"], again["serverPeak"]
    result = f"{peaks[0]:.0f} MB the first time; {peaks[1]:.0f} MB opened again"
    work = "Viewer: server's peak memory, with the Why panel"
    yield Figure(work, result, "at most 1,000 MB", max(peaks) <= 1000)


def figures_at(events: int) -> Iterator[Figure]:
    report = make_report("mixed", events)
    os.sync()
    with empty_cache() as cache:
        run = open_in_browser(report, cache, "panels")
    sql_seconds = timed("sqlite3", report, LONGEST_PER_PIXEL).seconds
    with empty_cache() as cache:
        analyses = costs_of_analyses(report, cache)
    file_mb = report.stat().st_size / 1e6
    report.unlink()
    waits = make_report("waits", events)
    with empty_cache() as cache:
        among_waits = costs_of_analyses(waits, cache)
    waits.unlink()

    def figure(work: str, result: str, value: float = 0, limit: int = 0, unit: str = "") -> Figure:
        work = f"Viewer, {events / 1e6:g} million events: {work}"
        if events != TARGET_SIZE or not limit:
            return Figure(work, result)
        return Figure(work, result, f"under {limit} {unit}", value < limit)

    paint, server, page = run["firstPaint"], run["serverPeak"], run["pagePeak"]
    everything = f"every lane after {run['complete']:.2f} s"
    yield figure("first paint", f"{paint:.2f} s; {everything}", paint, 3, "s")
    answer, text = percentiles(run["answers"])
    versus = f"{1000 * sql_seconds / answer:,.0f}x faster than sqlite3's {sql_seconds:.1f} s"
    yield figure("zoom or pan answered, 95th percentile", f"{text}; {versus}", answer, 30, "ms")
    yield figure("the same until it is drawn", percentiles(run["drawn"])[1])
    summary = f"{run['summaryPeak']:.0f} MB after a summary"
    result = f"{server:.0f} MB for a file of {file_mb:.0f} MB; {summary}"
    yield figure("server's peak memory", result, run["summaryPeak"], 500, "MB")
    peak = run["findingsPeak"]
    yield figure("the same after the findings", f"{peak:.0f} MB", peak, 500, "MB")
    for title, costs in ("in each analysis", analyses), ("where all are waits", among_waits):
        costs.sort(key=lambda cost: -cost.peak_mb)
        shown = [f"{c.work} {c.peak_mb:.0f} MB, {c.seconds:.1f} s" for c in costs[:ANALYSES_SHOWN]]
        result = f"{'; '.join(shown)}; {len(costs) - len(shown)} others less"
        yield figure(f"the same {title}", result, costs[0].peak_mb, 500, "MB")
    yield figure("page's peak memory", f"{page:.0f} MB", page, 200, "MB")


def figures() -> Iterator[Figure]:
    for events in os.environ.get("WEFT_BENCH_EVENTS", f"1000000 {TARGET_SIZE}").split():
        yield from figures_at(int(events))
