"""Long work shows progress, stops on Ctrl-C, and says so when the disk is full."""

import os
import pty
import select
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from harness import WEFT, run, wait_until
from stats_support import weft_ddl

ERASE = b"\r\x1b[K"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / "names.sqlite"
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"""
            PRAGMA synchronous = OFF; BEGIN; {weft_ddl()};
            WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT 40000)
            INSERT INTO NVTX_EVENTS (start, end, eventType, text, globalTid, domainId)
                SELECT i * 1000, i * 1000 + i % 900, 59, 'request ' || i, 1 << 24 | 1, 0 FROM n;
            COMMIT""")
    return path


@pytest.fixture(autouse=True)
def small_memory_and_own_folders(monkeypatch):
    monkeypatch.setenv("WEFT_MEMORY_MB", "1")
    for variable, folder in ("TMPDIR", "scratch"), ("XDG_CACHE_HOME", "cache"):
        os.mkdir(folder)
        monkeypatch.setenv(variable, os.path.abspath(folder))


def test_progress_follows_a_result_and_ctrl_c_ends_it(report):
    terminal, its_end = pty.openpty()
    shown = bytearray()

    def shows_progress_after_the_result():
        if select.select([terminal], [], [], 0)[0]:
            shown.extend(os.read(terminal, 1 << 16))
        return b"\rWorking (" in shown.partition(b"the first answer")[2]

    with subprocess.Popen([WEFT, "query", report, f"SELECT 'the first answer' AS a; {ENDLESS}"],
                          stdout=its_end, stderr=its_end,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as weft:
        try:
            wait_until(shows_progress_after_the_result)
        finally:
            weft.send_signal(signal.SIGINT)
    os.close(terminal)
    os.close(its_end)
    assert weft.returncode == -signal.SIGINT
    before = shown.partition(b"the first answer")[0]
    assert b"Working" not in before.rpartition(ERASE)[2]


def test_ctrl_c_leaves_none_of_the_files_that_were_in_use(report):
    """Nobody reads the pipe, so weft is still at work when its first rows have come."""
    with subprocess.Popen([WEFT, "stats", "-r", "nvtx_sum", "-f", "csv", report],
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as weft:
        try:
            assert weft.stdout.read(1)
            process = Path(f"/proc/{weft.pid}")
            in_use = (process / "maps").read_text() + "".join(
                os.path.realpath(link) for link in (process / "fd").iterdir())
        finally:
            weft.send_signal(signal.SIGINT)
        assert weft.wait() == -signal.SIGINT and weft.stderr.read() == b""
    assert "(deleted)" in in_use
    assert os.listdir("scratch") == []
    kept = {path.name for path in Path("cache").glob("weft/*")}
    assert all(f"{name.removesuffix('.record')}.record" in kept for name in kept)


@pytest.mark.parametrize("command", [("stats", "-r", "nvtx_sum"), ("diff", "{}")])
def test_a_disk_without_room_is_named_as_the_cause(report, command):
    words = (word.format(report) for word in command)
    result = run("prlimit", "--fsize=20000", WEFT, *words, report, status=1)
    assert "temporary file in" in result.stderr and "TMPDIR" in result.stderr
    assert os.listdir("scratch") == []
