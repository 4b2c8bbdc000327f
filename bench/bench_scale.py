"""Whether crowds of threads and processes are recorded whole, and the memory of a long run."""

import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from measure import Figure, timed
from profilers import PROFILE, WORKLOADS, count, losses

LONG_RUN_SECONDS = int(os.environ.get("WEFT_LONG_RUN_SECONDS", 600))


def crowds() -> Iterator[Figure]:
    for work, mode, size, table in (
        ("2,000 live threads", "live_threads", 2000, "ThreadNames"),
        ("10,000 short-lived processes", "short_processes", 10000, "PROCESSES"),
    ):
        run = timed(*PROFILE, WORKLOADS, mode, size)
        found, lost = count(f"SELECT count(*) - 1 FROM {table}"), losses(run.stderr)
        yield Figure(
            work,
            f"{found:,} recorded, {lost} events lost; {run.peak_mb:.0f} MB",
            "all recorded",
            found == size and not lost,
        )


def long_run() -> Figure:
    command = [*map(str, PROFILE), str(WORKLOADS), "steady", str(LONG_RUN_SECONDS)]
    sizes = []
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as recorder:
        for pause in 0.1, 0.89:
            time.sleep(pause * LONG_RUN_SECONDS)
            pages = Path(f"/proc/{recorder.pid}/statm").read_text().split()[1]
            sizes.append(int(pages) * os.sysconf("SC_PAGE_SIZE") / 1e6)
    early, late = sizes
    return Figure(
        f"Recorder memory in a run of {LONG_RUN_SECONDS} s",
        f"{early:.0f} MB after a tenth of it, {late:.0f} MB at its end",
        "flat",
        late < 1.25 * early,
    )


def figures() -> Iterator[Figure]:
    yield from crowds()
    yield long_run()
