"""Fails a skip that the list named by WEFT_ALLOWED_SKIPS lacks. unit/unit.h does so for cmocka."""

import os
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

# Read now, since tests change the environment and the current folder.
LIST = os.environ.get("WEFT_ALLOWED_SKIPS")
LINES = Path(LIST).read_text().splitlines() if LIST else []
PATTERNS = [line for line in LINES if not line.startswith("#")]


def fail_unlisted_skip(report):
    if not (LIST and report.skipped):
        return
    is_xfail = hasattr(report, "wasxfail")
    reason = report.wasxfail if is_xfail else report.longrepr[2].removeprefix("Skipped: ")
    skip = f"{report.nodeid}: {reason}"
    if any(fnmatchcase(skip, pattern) for pattern in PATTERNS):
        return
    report.outcome = "failed"
    report.longrepr = f"this skip is not in {LIST}: {skip}"
    if is_xfail:
        del report.wasxfail  # With it, pytest would not count the failure.


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    fail_unlisted_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report():
    fail_unlisted_skip((yield).get_result())
