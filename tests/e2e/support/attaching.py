"""Starting a program for weft to attach to, and looking at it."""

import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import WEFT, run, wait_until
from recording import SOURCES, program

RUNNING_PY = SOURCES / "python" / "running.py"


def running_c(*flags):
    return program("running.c", "-g", *flags)


@contextmanager
def background(*command, **options):
    """A command in a process group of its own, all of which is killed afterwards."""
    with subprocess.Popen(
        [str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
        text=True, start_new_session=True, **options,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def running(*command, **options):
    """The same, once it has printed its first line."""
    with background(*command, **options) as process:
        assert process.stdout.readline()
        yield process


def tell(process):
    """Sends it a byte, and returns its answer."""
    process.stdin.write("x")
    process.stdin.flush()
    return process.stdout.readline()


def children(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for path in lists for child in path.read_text().split()]


def family(pid):
    return [pid] + [member for child in children(pid) for member in family(child)]


def wait_until_blocked(pid, count):
    """Until that many threads of its family sleep, and have not run since the last look."""
    earlier = set()

    def have_settled():
        nonlocal earlier
        threads = [path for each in family(pid) for path in Path(f"/proc/{each}/task").iterdir()]
        asleep = {
            (thread.name, (thread / "schedstat").read_text())
            for thread in threads if "\nState:\tS" in (thread / "status").read_text()
        }
        settled, earlier = len(asleep & earlier), asleep
        return settled >= count

    wait_until(have_settled)


def dump(*arguments, weft=(WEFT,)):
    return json.loads(run(*weft, "dump", "--format", "json", *arguments).stdout)


def functions(thread, *kinds):
    """Innermost first, without libc's."""
    return [
        frame["function"] for frame in thread["frames"]
        if frame["kind"] in (kinds or ("native", "inlined", "python"))
        and "/libc.so" not in frame["module"]
    ]


def journal_has(*texts):
    with suppress(FileNotFoundError):
        written = b"".join(path.read_bytes() for path in Path().glob("run*journal*"))
        return all(text.encode() in written for text in texts)
    return False


@contextmanager
def attached(pid, *flags, weft=(WEFT,)):
    """Records into run.sqlite until the block is left. Yields the recorder."""
    command = [*weft, "profile", "-o", "run", "-f", "true", "--pid", pid, *flags]
    with background(*command, stderr=subprocess.PIPE) as recorder:
        wait_until(lambda: journal_has("WEFT_ATTACHED") or recorder.poll() is not None)
        yield recorder
        recorder.send_signal(signal.SIGINT)
        recorder.said = recorder.communicate(timeout=60)[1]
        assert recorder.returncode == 0 and "runtime error" not in recorder.said, recorder.said


def cpu_ns(pid):
    """By the process's own CPU-time clock, whose id is made of its pid."""
    return time.clock_gettime_ns(~pid << 3 | 2)


def let_it_work(pid, milliseconds):
    goal = cpu_ns(pid) + milliseconds * 1_000_000
    wait_until(lambda: cpu_ns(pid) >= goal)
