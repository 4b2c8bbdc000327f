"""weft's own declarations of CUPTI, held against each version's real headers and library."""

import re
from pathlib import Path

import pytest
from cuda_support import READ_ONLY_VERSIONS, VERSIONS, real_cupti, stand_in, without_comments
from harness import ROOT, run
from recording import diagnostics, has_table

OWN_HEADERS = [ROOT / "src/wire/cupti.h", ROOT / "src/probe/cuda/interface.h"]
FIRST_VERSIONS = {"12.2": 20, "12.4": 22, "12.8": 26, "13.1": 130100}

all_headers = pytest.mark.parametrize("version", VERSIONS + READ_ONLY_VERSIONS)


def own_text(cupti):
    """Our declarations, without the lines that are marked as newer than this CUPTI."""
    lines = [line for path in OWN_HEADERS for line in path.read_text().splitlines()]
    marks = [re.search(r"/\* from (1\d\.\d) \*/", line) for line in lines]
    firsts = [FIRST_VERSIONS[mark[1]] if mark else 0 for mark in marks]
    kept = [line for line, first in zip(lines, firsts) if first <= cupti.version]
    return without_comments("\n".join(kept))


@all_headers
def test_every_offset_size_and_value_is_the_real_one(version):
    cupti = real_cupti(version)
    own = own_text(cupti)
    checks = [f"OWN_{name} == (long){name}" for name in re.findall(r"(CUPTI_\w+) =", own)]
    for body, family in re.findall(r"typedef struct \{([^{}]*)\} Cupti(\w+);", own):
        ours, real = f"Cupti{family}", cupti.newest(family)
        if not real and family == "ComputeEngineCtxSwitch" and cupti.version < 130100:
            continue
        for name in re.findall(r"(\w+)(?:\[\d+\])?[,;]", body):
            checks.append(f"offsetof({ours}, {name}) == offsetof({real}, {name})")
            checks.append(f"sizeof(({ours} *)0)->{name} == sizeof(({real} *)0)->{name}")
        checks.append(f"sizeof({ours}) <= sizeof({real})")
    checks.append("sizeof(CuptiUnifiedMemoryCounterConfig) == 16")
    checks.append("sizeof(CUpti_ActivityUnifiedMemoryCounterConfig) == 16")
    if cupti.version >= FIRST_VERSIONS["12.2"]:
        message = "offsetof(CUpti_StateData, notification.message)"
        checks.append(f"offsetof(StateNotification, message) == {message}")
    assert len(checks) > 400

    declarations = re.sub(r"#pragma once|#include \".*", "", own).replace("CUPTI_", "OWN_CUPTI_")
    asserts = "".join(f'_Static_assert({check}, "{check}");\n' for check in checks)
    Path("check.c").write_text(f"#include <cupti.h>\n{declarations}\n{asserts}")
    run("gcc", "-fsyntax-only", *cupti.flags, "check.c")


@all_headers
def test_every_function_exists_with_as_many_parameters(version):
    cupti = real_cupti(version)
    exported = run("nm", "-D", "--defined-only", cupti.library).stdout
    headers = ["cupti_activity.h", "cupti_callbacks.h", "cupti_result.h", "cupti_version.h"]
    real = "".join(map(cupti.header, headers))
    required, optional = own_text(cupti).split("OPTIONAL_FUNCTIONS")
    for text in required, optional if cupti.version >= FIRST_VERSIONS["12.8"] else "":
        for name, parameters in re.findall(r"F\((\w+),[\s\\]*(\(.*\))\)", text):
            assert re.search(rf" cupti{name}\b", exported)
            declared = re.search(rf"CUPTIAPI cupti{name}\s*\((.*?)\);", real, re.S)[1]
            assert declared.count(",") == parameters.count(","), name


@pytest.mark.parametrize("version", VERSIONS)
def test_the_real_library_without_a_driver_is_reported_and_the_program_runs(version):
    cupti = real_cupti(version)
    if "libcuda.so.1 " in run("/sbin/ldconfig", "-p").stdout:
        pytest.skip("this machine has a driver")
    played = stand_in(cupti).play(["start", "call cudaFree_v3020"], WEFT_CUPTI=str(cupti.library))
    assert played.stdout == "done\n"
    assert f"CUPTI did not start: {cupti.library} (CUPTI_ERROR_" in diagnostics()
    assert not has_table("CUPTI_ACTIVITY_KIND_RUNTIME")
