"""Building the programs of tests/programs, profiling them, and reading the result."""

import functools
import hashlib
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from harness import BUILD, ROOT, WEFT, run, sql, weft

SOURCES = ROOT / "tests" / "programs"
REPORT = "run.sqlite"
BROKEN = "[Broken backtraces]"
NOBODY = 65534
MS = 1_000_000

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")


@functools.cache
def program(source, *flags, compiler=None):
    """Compile a program, unless the build folder has it already."""
    sources = [SOURCES / source, *sorted(SOURCES.glob("*.h")), ROOT / "examples/mini_nvtx.h"]
    key = repr((flags, compiler)).encode() + b"".join(path.read_bytes() for path in sources)
    output = BUILD / "programs" / hashlib.sha1(key).hexdigest()[:12] / Path(source).stem
    if not output.exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        compiler = compiler or ("g++" if source.endswith(".cpp") else "gcc")
        # Another test process may be making the same one, or already running it.
        with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
            made = Path(scratch) / output.name
            run(compiler, "-O2", "-D_GNU_SOURCE", "-pthread", sources[0], *flags, "-o", made)
            with suppress(FileExistsError):
                os.link(made, output)
    return output


@functools.cache
def perf_works():
    return weft("status").stdout.splitlines()[0].split()[4] == "yes"


def launcher(sampler):
    """What starts weft: "perf" as it is, "timer" in a sandbox that denies perf events."""
    if sampler == "timer":
        return [program("deny_perf.c"), WEFT]
    if sampler == "perf" and not perf_works():
        pytest.skip("this system refuses perf events")
    return [WEFT]


both_samplers = pytest.mark.parametrize("sampler", ["perf", "timer"])


def profile_command(command, flags="", sampler=None):
    words = flags.split() if isinstance(flags, str) else flags
    return [*launcher(sampler), "profile", "-o", "run", "-f", "true", *words, "--", *command]


def profile(*command, flags="", sampler=None, **options):
    return run(*profile_command(command, flags, sampler), **options)


@contextmanager
def profiling(*command, flags="", sampler=None):
    """A recording in the background, in a process group of its own."""
    process = subprocess.Popen(
        [str(word) for word in profile_command(command, flags, sampler)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    with process:
        try:
            yield process
        except BaseException:
            os.killpg(process.pid, 9)
            raise


def unharmed(*command, flags="", sampler=None, **options):
    """The program prints and returns the same with and without weft."""
    alone = run(*command, **options)
    profiled = profile(*command, flags=flags, sampler=sampler, **options)
    assert profiled.stdout == alone.stdout
    return profiled


@contextmanager
def public_copy(*programs):
    """weft and some programs in a folder that another user can use."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(BUILD / "lib", folder / "lib")
        shutil.copytree(BUILD / "bin", folder / "bin")
        for path in programs:
            shutil.copy(path, folder)
        run("chmod", "-R", "a+rX", folder)
        folder.chmod(0o777)
        yield folder


AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


def in_namespaces(*flags):
    """The words that start a command in private namespaces."""
    words = ["unshare", "--user", "--map-root-user", *flags]
    if run(*words, "true", status=None).returncode:
        pytest.skip("this system refuses user namespaces")
    return words


def has_table(name, report=REPORT):
    return bool(sql(report, "SELECT 1 FROM sqlite_master WHERE name = ?", name))


def value(query, *parameters, report=REPORT):
    return sql(report, query, *parameters)[0][0]


def diagnostics(report=REPORT):
    if not has_table("DIAGNOSTIC_EVENT", report):
        return ""
    return "\n".join(text for (text,) in sql(report, "SELECT text FROM DIAGNOSTIC_EVENT"))


def stacks(table, report=REPORT):
    """Function names by callchain id, innermost first, without the kernel's."""
    found = {}
    for key, name in sql(
        report,
        f"""SELECT c.id, s.value FROM {table} c JOIN StringIds s ON s.id = c.symbol
            WHERE NOT kernelMode ORDER BY c.id, stackDepth""",
    ):
        found.setdefault(key, []).append(name)
    return found


def sampled_stacks(report=REPORT):
    """Each sample's stack, as many times as its weight."""
    by_id = stacks("SAMPLING_CALLCHAINS", report)
    weights = sql(report, "SELECT id, weight FROM WEFT_SAMPLES")
    return [by_id.get(key, []) for key, weight in weights for _ in range(weight)]


def share(items, condition):
    assert items
    return sum(map(bool, map(condition, items))) / len(items)


def calls(name, report=REPORT):
    """The OSRT_API rows of one function, as dictionaries."""
    by_id = stacks("OSRT_CALLCHAINS", report) if has_table("OSRT_CALLCHAINS", report) else {}
    columns = ["start", "end", "eventClass", "globalTid", "returnValue", "callchainId"]
    rows = sql(
        report,
        f"""SELECT {", ".join(columns)} FROM OSRT_API JOIN StringIds s ON s.id = nameId
            WHERE s.value = ? ORDER BY start""",
        name,
    )
    return [
        dict(zip(columns, row), stack=by_id.get(row[5]), pid=row[3] >> 24 & 0xFFFFFF)
        for row in rows
    ]


def range_counts(report=REPORT):
    """How many NVTX ranges of each name ended."""
    query = "SELECT text, count(end) FROM NVTX_EVENTS WHERE eventType = 59 GROUP BY text"
    return dict(sql(report, query))
