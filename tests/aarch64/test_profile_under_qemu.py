"""The aarch64 weft profiling aarch64 programs, each in its own qemu. See docs/aarch64.md.

Only a program's first thread is recorded there, as qemu cannot map a second ring.
"""

import functools
from collections import Counter
from pathlib import Path

import pytest

from cuda_support import rows
from harness import BUILD, ROOT, WEFT, run
from recording import MS, SOURCES, calls, program, range_counts, sampled_stacks, share

BUILDS = [
    "-fno-omit-frame-pointer",
    "-fomit-frame-pointer",
    "-mbranch-protection=pac-ret+leaf",
]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@functools.cache
def qemu():
    sysroot = run(ROOT / "scripts/fetch-sysroot").stdout.strip()
    return ["qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", sysroot]


def built(source, *flags):
    driver = "g++" if source.endswith(".cpp") else "gcc"
    return program(source, *flags, compiler=f"aarch64-linux-gnu-{driver}")


def profile(*command, flags=""):
    gaps = ["-E", f"LD_PRELOAD={BUILD}/tests/aarch64/libqemu_gaps.so"]
    words = ["profile", "-o", "run", "--wait", "primary", *flags.split()]
    # weft would keep the probes from qemu, which is for another processor. This file hides that.
    Path("start").write_text('exec "$@"\n')
    Path("start").chmod(0o755)
    return run(*qemu(), *gaps, WEFT, *words, "--", "./start", *qemu(), *command).stdout


@pytest.mark.parametrize("flag", BUILDS)
def test_a_sleep_has_its_callers(flag):
    profile(built("planted.c", flag), "waits")
    (sleep,) = calls("nanosleep")
    assert sleep["end"] - sleep["start"] >= 50 * MS
    assert sleep["stack"][:4] == ["nanosleep", "sleep_50_ms", "waits", "main"]
    assert sleep["stack"][-1] == "_start"


@pytest.mark.parametrize("flag", BUILDS)
def test_sampled_stacks_150_frames_deep_are_whole(flag):
    profile(built("planted.c", flag), "deep", 150)
    found = [stack for stack in sampled_stacks() if "at_bottom" in stack]
    assert len(found) > 100
    assert share(found, lambda s: s.count("descend") == 150 and s[-1] == "_start") >= 0.99


def test_nvtx_counts_are_exact():
    profile(built("planted.c", BUILDS[0]), "reused_name")
    assert range_counts() == {"n" * length + last: 2 for length in range(79) for last in "ab"}


def test_each_sort_of_wrapper_passes_arguments_and_results():
    printed = "1 2 3 4 5 6 7 8.5 nine\n"
    fortified = built("os_calls.c", "-D_FORTIFY_SOURCE=2")
    assert profile(fortified, "all", flags="--osrt-threshold 0") == printed
    expected = {"write": [11], "__printf_chk": [len(printed)], "futex": [-1], "sem_wait": [0]}
    assert {name: [call["returnValue"] for call in calls(name)] for name in expected} == expected


def test_threads_can_be_cancelled_while_their_timers_run():
    assert profile(built("hard_threads.cpp"), "cancel") == "100 50\n"


def test_library_calls_of_any_signature_and_their_exceptions_pass_through():
    library = Path("libcublas.so.13").resolve()
    compiler = ["aarch64-linux-gnu-g++", "-O1"]
    run(*compiler, "-fPIC", "-shared", "-DVERSION=13", SOURCES / "cuda_library.cpp", "-o", library)
    run(*compiler, SOURCES / "cuda_library_user.cpp", library, "-o", "user")
    said = profile("./user", flags="-t cublas,nccl -s none")
    assert said == run(*qemu(), "./user").stdout and "thrown" in said
    assert Counter(row["nameId"] for row in rows("CUBLAS_EVENTS")) == dict(
        cublasGemmStridedBatchedEx=2, cublasZdotu=1, cublasSgemm_v2=1
    )
