"""A time limit for each check, and one for all of them."""

import ctypes
import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from harness import WEFT

PR_SET_CHILD_SUBREAPER = 36
# Leaves time to pack the results within eight minutes.
SECONDS_FOR_ALL = 440
LEAST_WORTH_STARTING = 10
DUMP_SECONDS = 3

deadline = time.monotonic() + SECONDS_FOR_ALL


def adopt_orphans():
    """So that all that a check starts stays among this process's descendants."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def descendants():
    """Those that are still running, each after its parent."""
    children = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, ValueError):
            state, parent = path.read_bytes().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                children.setdefault(int(parent), []).append(int(path.parent.name))
    found = [os.getpid()]
    for pid in found:
        found += children.get(pid, [])
    return found[1:]


def end_descendants():
    for pid in descendants():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def save_stacks():
    """Where a hang is, for those who cannot try it again."""
    with open("hang.txt", "ab") as out:
        for pid in descendants()[-2:]:
            dump = subprocess.Popen([WEFT, "dump", str(pid)], stdout=out, stderr=out)
            with suppress(subprocess.TimeoutExpired):
                dump.wait(DUMP_SECONDS)


@contextmanager
def time_limit(seconds):
    seconds = min(seconds, max(deadline - time.monotonic(), 1))
    rings = []

    def expire(*_):
        rings.append(1)
        if len(rings) == 1:
            save_stacks()
        end_descendants()
        pytest.fail(f"it took over {seconds:.0f} s, and was ended", pytrace=False)

    signal.signal(signal.SIGALRM, expire)
    # It rings again, since the clean-up may wait for a process that is stuck in the driver.
    signal.setitimer(signal.ITIMER_REAL, seconds, 3 * DUMP_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        end_descendants()


def skip_if_late():
    if deadline - time.monotonic() < LEAST_WORTH_STARTING:
        pytest.skip("the kit's time ran out")
