"""What the OpenGL and Direct3D 12 tests share."""

import os
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from harness import BUILD, sql
from recording import REPORT, diagnostics, profile_command, value

QUIET = "-s none --cpuctxsw none"


def need_probe(name, *headers):
    if not (BUILD / "lib" / "weft" / f"libweft-{name}.so").exists():
        pytest.skip(f"weft was built without its {name} probe")
    for header in headers:
        if not Path("/usr/include", header).exists():
            pytest.skip(f"{header} is not installed")


def call_counts(table):
    query = f"SELECT value, count(*) FROM {table} JOIN StringIds s ON s.id = nameId GROUP BY value"
    return Counter(dict(sql(REPORT, query)))


def check_calls_follow_each_other(table):
    """For a program of one thread."""
    times = [time for call in sql(REPORT, f"SELECT start, end FROM {table}") for time in call]
    assert times == sorted(times)


def troubles(api):
    return [line for line in diagnostics().splitlines() if line.startswith(api)]


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def profile_for_a_while(*command, flags, env):
    """For a demo that never ends. Going by CPU time gives as many frames on a busy machine."""
    shell = ["sh", "-c", 'echo $$; exec "$@" >/dev/null', "sh", *command]
    words = [str(word) for word in profile_command(shell, flags)]
    with subprocess.Popen(words, env=env, stdout=subprocess.PIPE, text=True) as weft:
        pid = int(weft.stdout.readline())
        try:
            deadline = time.monotonic() + 100
            while cpu_seconds(pid) < 1 and time.monotonic() < deadline:
                time.sleep(0.02)
        finally:
            os.kill(pid, signal.SIGTERM)
    assert weft.returncode == 128 + signal.SIGTERM


def check_frames(api, event_class, least):
    """Each frame has work, which lies after the call that submitted it and overlaps no other."""
    frames = value("SELECT count(*) FROM WEFT_PRESENTS WHERE eventClass = ?", event_class)
    assert frames >= least
    work = sql(REPORT, f"""SELECT start, end, frameId, correlationId FROM {api}_WORKLOAD
                           WHERE eventClass = ? ORDER BY start""", {2: 5, 41: 42}[event_class])
    calls = {key: (start, frame) for key, start, frame in sql(
        REPORT, f"SELECT correlationId, min(start), frameId FROM {api}_API GROUP BY 1")}
    for start, end, frame, key in work:
        assert calls[key][0] <= start <= end and calls[key][1] == frame
    assert all(before[1] <= after[0] + 50_000 for before, after in zip(work, work[1:]))
    # A program that is killed takes the times of its last few milliseconds with it.
    timed = {frame for _, _, frame, _ in work}
    assert timed >= set(range(1, max(timed) + 1)) and max(timed) >= frames * 0.8
    return frames
