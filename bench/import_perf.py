"""Importing perf.data with DWARF stacks, beside `perf report` and `samply import`."""

from collections.abc import Iterator
from pathlib import Path

from bench_peers import NO_NETWORK, absent, peers
from measure import WEFT, Figure, Word, fastest, timed
from profilers import PERF_RECORD, REPORT, count

WORK = """
import json, re, sys, time, zlib
while time.process_time() < float(sys.argv[1]):
    rows = json.loads(json.dumps([{"n": i, "s": str(i) * 5} for i in range(3000)]))
    zlib.compress(" ".join(re.findall(r"\\d+", str(rows))).encode())
"""
IMPORT: list[Word] = [WEFT, "import", "-q", "-f", "true", "-o", REPORT]


def record(cpu_seconds: int) -> Path:
    timed(*PERF_RECORD, "-e", "cpu-clock", "-F", 10000, "--call-graph", "dwarf", "-m", "16M",
          "/usr/bin/python3", "-c", WORK, cpu_seconds)
    return Path("perf.data").rename(f"{cpu_seconds}.data")


def figures() -> Iterator[Figure]:
    small, large = record(1), record(10)
    tenth = fastest(3, *IMPORT, small)
    ours = fastest(3, *IMPORT, large)
    samples = count("SELECT count(*) FROM COMPOSITE_EVENTS")
    work = f"Importing perf.data with {samples:,} DWARF stacks, {large.stat().st_size / 1e6:.0f} MB"

    report = fastest(2, "perf", "report", "--stdio", "-i", large)
    ratio = report.seconds / ours.seconds
    times = f"{ours.seconds:.2f} s, {report.seconds:.2f} s"
    yield Figure(work, f"{ratio:.1f}x as fast as `perf report --stdio` ({times})", "3x", ratio >= 3)

    if folder := peers():
        samply: list[Word] = [folder / "bin" / "samply", "import", "--save-only", "-o", "out.json"]
        peer = fastest(3, *NO_NETWORK, *samply, large)
        ratio = peer.seconds / ours.seconds
        result = f"{ratio:.1f}x as fast as `samply import` ({peer.seconds:.2f} s)"
        yield Figure("The same", result, "1x", ratio >= 1)
    else:
        yield absent(work, "samply")

    ratio = ours.seconds / tenth.seconds
    memory = f"{tenth.peak_mb:.0f} MB, then {ours.peak_mb:.0f} MB of memory"
    result = f"{ratio:.1f}x the time ({memory})"
    yield Figure("Ten times the perf.data", result, "12x", ratio <= 12)
    small.unlink()
    large.unlink()
