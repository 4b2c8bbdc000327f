"""Builds the examples for this machine's GPU, or with --rehearse for the stand-in."""

import json
from pathlib import Path

import pytest

from cuda_support import built_once, real_cupti, stand_in, toolkit
from harness import run

HERE = Path(__file__).resolve().parent


def pytest_addoption(parser):
    parser.addoption("--rehearse", action="store_true", help="run on the stand-in, not a GPU")


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def rehearsing(request):
    return request.config.getoption("--rehearse")


def build_examples(*flags):
    nvcc, source = toolkit() / "bin/nvcc", HERE / "examples.cu"

    def build(folder):
        run(nvcc, "-O2", source, *flags, "-ldl", "-o", folder / "examples", timeout=600)

    return built_once((nvcc, flags), [source], build) / "examples"


@pytest.fixture(scope="session")
def examples(rehearsing):
    """A run that finds no GPU must not look like one that passed, so this ends it."""
    if rehearsing:
        gpu = stand_in(real_cupti("toolkit"))
        linking = [f"-L{gpu.folder}", "-lcudart-stand-in", "-Xlinker", f"-rpath={gpu.folder}"]
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("WEFT_CUPTI", str(gpu.cupti))
            yield build_examples("-cudart=none", *linking)
        return
    try:
        program = build_examples("-arch=native")
    except pytest.skip.Exception as missing:
        pytest.exit(f"nothing was tested: {missing}", returncode=1)
    found = run(program, "describe", status=None)
    if found.returncode:
        pytest.exit(f"nothing was tested: CUDA finds no GPU ({found.stderr.strip()})", returncode=1)
    yield program


@pytest.fixture(scope="session")
def device(examples):
    return json.loads(run(examples, "describe").stdout)
