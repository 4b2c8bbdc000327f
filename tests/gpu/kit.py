"""What the checks share. All that a check runs is logged in its folder, which is kept."""

import re
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from cuda_support import activity
from harness import BUILD, WEFT
from recording import MS, REPORT, diagnostics, profile_command

HERE = Path(__file__).resolve().parent
PROGRAMS = BUILD / "programs"
# CUPTI matches the GPU's clock to the CPU's by interpolation.
CLOCK_ERROR = MS // 5
LONGEST_LOGGED = 100_000

notes = []


def note(text):
    """Adds a figure to the summary. Do it before judging the figure."""
    notes.append(text)


def execute(*command, status=0, env=None):
    """Output goes to files, since a stray descendant would keep a pipe open."""
    words = [str(word) for word in command]
    with open("log.txt", "a") as log, tempfile.TemporaryFile() as out:
        print("$", shlex.join(words), file=log, flush=True)
        began, offset = time.monotonic(), log.tell()
        streams = dict(stdin=subprocess.DEVNULL, stdout=out, stderr=log)
        try:
            ended = subprocess.call(words, env=env, **streams)
        finally:
            out.seek(0)
            said = out.read().decode(errors="replace")
            errors = Path("log.txt").read_bytes()[offset:].decode(errors="replace")
            print(said[:LONGEST_LOGGED], file=log)
        print(f"[status {ended} after {time.monotonic() - began:.1f} s]\n", file=log)
    assert status is None or ended == status, f"status {ended}: {errors[-2000:]}"
    return subprocess.CompletedProcess(words, ended, said, errors)


def profile(*command, flags="", status=0, env=None):
    """Leaves its report as REPORT. If the program fails without weft too, that is no fault."""
    if Path(REPORT).exists():
        shutil.move(REPORT, f"earlier-{len(list(Path().glob('*.sqlite')))}.sqlite")
    result = execute(*profile_command(command, flags), status=None, env=env)
    if result.returncode and not status:
        alone(*command, env=env)
    assert result.returncode == status, f"status {result.returncode}: {result.stderr[-2000:]}"
    return result


def alone(*command, env=None):
    result = execute(*command, status=None, env=env)
    if result.returncode:
        last_line = result.stderr.strip().rpartition("\n")[2]
        pytest.skip(f"the program fails without weft, with status {result.returncode}: {last_line}")
    return result


def assert_no_losses():
    """Migrations have checks of their own."""
    lines = diagnostics().splitlines()
    about_gpu = [line for line in lines if re.search("CUDA|CUPTI|GPU records|unmatched", line)]
    assert not [line for line in about_gpu if "unified memory are not recorded" not in line]


def recorded(*command, flags="", env=None):
    said = profile(*command, flags=flags, env=env).stdout
    assert_no_losses()
    return said


def read_it_all():
    """Each command's verdict on a real recording goes in the log."""
    for command in "stats", "why", "analyze":
        execute(WEFT, command, REPORT)


def kernels(name):
    return [row for row in activity("KERNEL") if row["shortName"] == name]


def calls(prefix):
    return [row for row in activity("RUNTIME") if row["nameId"].startswith(prefix)]


def calls_by_correlation():
    """The outermost call with each id."""
    return {row["correlationId"]: row for row in reversed(activity("RUNTIME"))}


def call_of(work):
    return calls_by_correlation()[work["correlationId"]]


def launches_inside(spans):
    """How many calls that launched a kernel lie in each of these spans of a thread."""
    launched = {row["correlationId"] for row in activity("KERNEL")}
    launches = [row for row in activity("RUNTIME") if row["correlationId"] in launched]
    return [
        sum(
            call["globalTid"] == span["globalTid"] and span["start"] <= call["start"] <= span["end"]
            for call in launches
        )
        for span in spans
    ]
