"""The GPU kit, unpacked elsewhere and run on the stand-in, so that it cannot rot unseen."""

import json
import os
import re
import sys
import tarfile
from pathlib import Path

import pytest
from cuda_support import nvml_stand_in, real_cupti, record, script, stand_in
from graphics import need_programs, software_rendering
from harness import BUILD, ROOT, run
from rendering import need_probe

pytestmark = pytest.mark.heavy

NOT_RUN = {
    "the stand-in has no managed variables",
    "the stand-in cannot run NVIDIA's libraries",
    "context switches need the CUPTI of CUDA 13.1",
}
HANG = """
import pytest
from kit import execute

@pytest.mark.limit(1)
def test_planted_hang():
    execute("sh", "-c", "setsid sleep 1000 & sleep 1000")

def test_planted_sequel():
    execute("true")
"""


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    need_programs("patchelf")
    need_probe("vulkan")
    need_probe("opengl", "EGL/egl.h", "GL/gl.h")
    folder = tmp_path_factory.mktemp("kit")
    run(ROOT / "scripts/make-gpu-kit", BUILD, folder / "kit.tar.gz", timeout=600)
    assert (folder / "kit.tar.gz").stat().st_size < 50e6
    run("tar", "-C", folder, "-xzf", folder / "kit.tar.gz")
    return folder / "weft-gpu-kit"


def run_kit(kit, *flags, **variables):
    environment = dict(software_rendering(), PYTHON=sys.executable, **variables)
    return run(kit / "run", *flags, env=environment, status=None, timeout=900)


def imitate_python(gpu):
    """An interpreter that answers for tests/gpu/frameworks.py, and plays its GPU work."""

    def launches(count, name, kind="CONCURRENT_KERNEL"):
        work = record(kind, name=name, start=0, end=1000, gridX=4096, blockX=256)
        launch = ["call cuLaunchKernel", "mark", work]
        return ["push measured", *launch * count, "until 2000", "pop"]

    with_own_profiler = [*launches(1, "warm"), ["subscribe", gpu.cupti]]
    seven = launches(7, "add_one"), 7
    works = {
        "steps": (launches(2, "_Z1fIiEvv"), None),
        "steps_in_torch_profiler": (with_own_profiler, [["void f<int>()", 1000]] * 2),
        "launch_cost": ([], 5000),
        "launch_costs_without_weft": ([], [4000, 6000, 7000]),
        "graph": (launches(7, "", "GRAPH_TRACE"), 14),
        "compiled": (launches(7, "triton_poi_fused"), 3),
        **dict.fromkeys(("triton_kernel", "cupy_kernel", "jax_function"), seven),
    }
    cases = "".join(
        f"{name}) '{gpu.player}' '{Path(script(['start', *lines], name)).resolve()}' &&\n"
        f"    echo 'result {json.dumps(result)}';;\n"
        for name, (lines, result) in works.items()
    )
    Path("python").write_text(f"#!/bin/sh\ncase $2 in\n{cases}esac\n")
    Path("python").chmod(0o755)
    return str(Path("python").resolve())


def test_weft_needs_only_glibc_from_the_machine(kit):
    libraries = run("ldd", kit / "bin/weft").stdout
    outside = re.findall(rf"(\S+) => (?!{re.escape(str(kit))})", libraries)
    assert set(outside) == {"libc.so.6", "libm.so.6"}


def test_the_checks_pass_on_the_stand_in(kit):
    gpu = stand_in(real_cupti("toolkit"))
    variables = dict(WEFT_CUPTI=str(gpu.cupti), LD_LIBRARY_PATH=str(nvml_stand_in()))
    variables["WEFT_TORCH_PYTHON"] = imitate_python(gpu)
    result = run_kit(kit, f"--rehearse={gpu.folder}", "--results=out", **variables)
    assert result.returncode == 0, result.stdout
    summary = Path("out/weft-gpu-summary.txt").read_text()
    assert int(re.search(r"(\d+) passed, 0 FAILED", summary)[1]) >= 29
    assert set(re.findall(r"^not run.*\n +(.*)", summary, re.M)) <= NOT_RUN
    with tarfile.open("out/weft-gpu-results.tar") as archive:
        assert "weft-gpu-results/vulkan/run.sqlite.gz" in archive.getnames()
    assert os.path.getsize("out/weft-gpu-results.tar") < 16e6


def test_a_hang_loses_no_other_check(kit):
    checks = kit / "tests/gpu/test_cost.py"
    original = checks.read_text()
    checks.write_text(HANG)
    try:
        result = run_kit(kit, "--rehearse=none", "-k", "planted_hang or planted_sequel")
    finally:
        checks.write_text(original)
    assert result.returncode == 1 and "it took over 1 s" in result.stdout
    assert "1 passed, 1 FAILED, 0 not run" in Path("weft-gpu-summary.txt").read_text()


def test_without_a_gpu_it_fails(kit):
    result = run_kit(kit, CUDA_VISIBLE_DEVICES="")
    assert result.returncode == 1 and "CUDA finds no GPU" in result.stdout + result.stderr
    assert not list(Path().iterdir())
