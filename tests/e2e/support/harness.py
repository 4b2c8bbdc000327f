"""Running weft and reading what it wrote."""

import csv
import io
import os
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / os.environ.get("WEFT_BUILD", "build")
WEFT = BUILD / "bin" / "weft"


def run(*command, status=0, timeout=120, **options):
    """Run a command and check its exit status, unless `status` is None."""
    result = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        timeout=timeout,
        **options,
    )
    assert "runtime error:" not in result.stderr, result.stderr
    assert status is None or result.returncode == status, result.stderr
    return result


def weft(*arguments, **options):
    return run(WEFT, *arguments, **options)


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"still waiting after {timeout} s"
        time.sleep(0.02)


def longer_and_longer(seconds):
    """For --delay and --duration, which cannot wait for a program on a busy machine.

    Leave the loop once the program got far enough in the time given.
    """
    while seconds < 15:
        yield seconds
        seconds *= 2
    raise AssertionError("the program never got far enough")


def stats(report, name, *flags):
    """One report of `weft stats`, as a list of rows keyed by column header."""
    output = weft("stats", "--format", "csv", "--report", name, *flags, report).stdout
    return list(csv.DictReader(io.StringIO(output, newline="")))


def sql(report, query, *parameters):
    """Rows straight from SQLite, with none of weft's code in between."""
    uri = Path(report).resolve().as_uri() + "?immutable=1"
    with closing(sqlite3.connect(uri, uri=True)) as db:
        return db.execute(query, parameters).fetchall()
