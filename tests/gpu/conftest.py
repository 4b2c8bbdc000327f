"""Runs the kit's checks, each within its time, and writes their results."""

import json
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e/support"))
pytest.register_assert_rewrite("kit", "cuda_support")

import kit  # noqa: E402
import limits  # noqa: E402
import results  # noqa: E402
from cuda_support import toolkit  # noqa: E402
from harness import WEFT  # noqa: E402

# The most valuable first, in case time runs out.
ORDER = "test_cuda", "test_frameworks", "test_graphics", "test_cost"
USUAL_SECONDS = 45
FIND_GPU = """
from ctypes import *
cuda, count = CDLL("libcuda.so.1"), c_int()
error = cuda.cuInit(0) or cuda.cuDeviceGetCount(byref(count))
assert not error and count.value, f"cuInit gives error {error}"
"""

machine, checks = [], {}


def pytest_addoption(parser):
    parser.addoption("--results", default=".", help="the folder for the summary and the archive")
    parser.addoption("--rehearse", metavar="FOLDER", help="run on the stand-in there, not a GPU")


def output_of(*command):
    """With its status first."""
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired) as error:
        return 1, str(error)
    return result.returncode, (result.stdout + result.stderr).strip()


def pytest_configure(config):
    config.addinivalue_line("markers", "limit(seconds): how long the check may take")
    config.results = Path(config.getoption("--results")).resolve()
    config.scratch = Path(tempfile.mkdtemp(prefix="weft-gpu-kit-"))
    config.add_cleanup(lambda: shutil.rmtree(config.scratch, ignore_errors=True))


def pytest_sessionstart(session):
    """A run that finds no GPU must not look like one that passed, so this ends it."""
    if session.config.getoption("--rehearse"):
        machine.append("A rehearsal on a stand-in, which says nothing about a GPU.")
    else:
        status, said = output_of(sys.executable, "-c", FIND_GPU)
        if status:
            pytest.exit(f"nothing was checked: CUDA finds no GPU ({said.splitlines()[-1]})", 1)
        query = "--query-gpu=name,driver_version,memory.total"
        machine.append(output_of("nvidia-smi", query, "--format=csv,noheader")[1])
    status, said = output_of(WEFT, "--version")
    if status:
        pytest.exit(f"nothing was checked: weft does not run here ({said})", 1)
    cores = len(os.sched_getaffinity(0))
    machine.append(f"{said}, {platform.platform()}, {cores} cores, Python {sys.version.split()[0]}")
    machine.append(output_of(WEFT, "status")[1])
    session.config.results.mkdir(parents=True, exist_ok=True)
    limits.adopt_orphans()
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: ORDER.index(item.module.__name__))


def check_of(name):
    name = name.rpartition("::")[2].removeprefix("test_")
    return checks.setdefault(name, results.Check(name))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_setup(item):
    check = check_of(item.name)
    check.folder = item.config.scratch / check.name
    check.folder.mkdir()
    os.chdir(check.folder)
    kit.notes = check.notes
    with limits.time_limit(2 * USUAL_SECONDS):
        yield


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item):
    marker = item.get_closest_marker("limit")
    with limits.time_limit(marker.args[0] if marker else USUAL_SECONDS):
        yield


@pytest.fixture(autouse=True)
def in_time():
    limits.skip_if_late()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report, check = (yield).get_result(), check_of(item.name)
    check.seconds += report.duration
    if report.failed:
        check.outcome, check.failure = "FAILED", report.longreprtext
    elif report.skipped:
        check.outcome = "not run"
        check.notes.append(report.longrepr[2].removeprefix("Skipped: "))
    if report.when == "teardown":
        check.has_ended = True
        results.write_summary(item.config.results, machine, checks.values())


def pytest_sessionfinish(session):
    os.chdir(session.config.results)
    for check in checks.values():
        if not check.has_ended:
            check.outcome = "FAILED"
            check.notes.append("the kit was interrupted")
    if not checks:
        return
    limits.end_descendants()
    results.write_summary(session.config.results, machine, checks.values())
    results.write_archive(session.config.results, checks.values())
    if not session.exitstatus and all(check.outcome != "passed" for check in checks.values()):
        session.exitstatus = 1


def pytest_terminal_summary(terminalreporter, config):
    if checks:
        terminalreporter.write(f"\n{results.summary(machine, checks.values())}")
        terminalreporter.write_line(f"The results are in {config.results / results.ARCHIVE}")


@pytest.fixture(scope="session")
def rehearsing(request):
    """The stand-in's folder, or None."""
    return request.config.getoption("--rehearse")


@pytest.fixture(scope="session")
def frameworks_python():
    return os.environ.get("WEFT_TORCH_PYTHON", sys.executable)


@pytest.fixture(scope="session")
def compile_cuda(request, rehearsing, frameworks_python):
    """Builds a source file of this folder."""
    nvcc, flags = toolkit() / "bin/nvcc", ["-arch=native"]
    if rehearsing:
        flags = ["-cudart=none", f"-L{rehearsing}", "-lcudart-stand-in"]
        flags += ["-Xlinker", f"-rpath={rehearsing}"]
    elif "install CUDA's CUPTI" in output_of(WEFT, "status")[1]:
        # A small toolkit has no CUPTI, but PyTorch's packages bring one.
        ask = "import sysconfig; print(sysconfig.get_path('platlib'))"
        packages = Path(output_of(frameworks_python, "-c", ask)[1])
        found = sorted(packages.glob("nvidia/*/lib/libcupti.so.*"))
        if not found:
            pytest.skip("no CUPTI is installed")
        os.environ["WEFT_CUPTI"] = str(found[-1])

    def build(name):
        program = request.config.scratch / name
        kit.execute(nvcc, "-O2", kit.HERE / f"{name}.cu", *flags, "-ldl", "-o", program)
        return program

    return build


@pytest.fixture(scope="session")
def examples(compile_cuda):
    return compile_cuda("examples")


@pytest.fixture(scope="session")
def device(examples):
    return json.loads(kit.alone(examples, "describe").stdout)
