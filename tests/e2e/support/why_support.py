"""Reading `weft why` and its two reports."""

import os
from pathlib import Path

import pytest
from harness import stats, weft
from planting import MS
from recording import REPORT, value


def waits(report=REPORT, *flags):
    return [(row["Kind"], row["Waiter"], row["Cause"], int(row["Total Time (ns)"]))
            for row in stats(report, "wait_sum", *flags)]


def path(report=REPORT, *flags):
    rows = stats(report, "critical_path_sum", *flags)
    assert list(rows[0]) == ["Time (%)", "Total Time (ns)", "Kind", "Name"]
    return {(row["Kind"], row["Name"]): int(row["Total Time (ns)"]) for row in rows}


def whole_path(report=REPORT):
    times = path(report)
    assert sum(times.values()) == value("SELECT max(duration) FROM ANALYSIS_DETAILS", report=report)
    return times


def stolen_time():
    """For how long a hypervisor has kept this machine's CPUs from running."""
    return int(Path("/proc/stat").read_text().split()[8]) * 1000 * MS // os.sysconf("SC_CLK_TCK")


@pytest.fixture(autouse=True)
def note_stolen_time():
    global stolen_before
    stolen_before = stolen_time()


def about(milliseconds):
    """The programs count CPU time, which leaves out what is stolen. The path has to include it."""
    half_stolen = (stolen_time() - stolen_before) / 2
    return pytest.approx(milliseconds * MS + half_stolen, abs=milliseconds * MS / 10 + half_stolen)


def check_slow_then_afterwards(report=REPORT):
    times = whole_path(report)
    assert times["CPU", "slow"] == about(200) and times["CPU", "afterwards"] == about(100)


def said(report=REPORT, *flags):
    output = weft("why", *flags, report).stdout
    assert len(output.splitlines()) <= 40
    return " ".join(output.split())
