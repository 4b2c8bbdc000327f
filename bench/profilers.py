"""The command lines that the recording benchmarks compare."""

import re
import sqlite3
from contextlib import closing

from measure import BUILD, WEFT, Word

WORKLOADS = BUILD / "bench" / "workloads"
REPORT = "run.sqlite"

PROFILE: list[Word] = [WEFT, "profile", "-o", REPORT, "-f", "true"]
PERF_RECORD: list[Word] = ["perf", "record", "-q", "--no-bpf-event", "-o", "perf.data"]
PERF: list[Word] = [*PERF_RECORD, "-F", 1000, "--call-graph", "dwarf"]


def count(query: str) -> int:
    with closing(sqlite3.connect(REPORT)) as db:
        return int(db.execute(query).fetchone()[0])


def losses(said: str) -> int:
    """All that `weft profile` said it dropped or lost."""
    return sum(map(int, re.findall(r"weft: (\d+) [^\n]*(?:dropped|lost|fell behind)", said)))
