"""PyTorch, Triton, JAX and CuPy, with torch.profiler as a peer."""

import functools
import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest
from cuda_support import activity, length, rows
from frameworks import LAUNCHES, STEPS
from harness import WEFT, stats
from kit import (HERE, alone, assert_no_losses, calls_by_correlation, execute, kernels,
                 launches_inside, note, profile, read_it_all)
from recording import REPORT, diagnostics, value


class Frameworks:
    def __init__(self, python, caches):
        self.python = python
        names = "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH"
        self.environment = {**os.environ, **{name: str(caches / name) for name in names}}
        self.environment["TORCHINDUCTOR_COMPILE_THREADS"] = "1"

    @functools.cache
    def lacks(self, package):
        ask = f"import importlib.util as u; assert u.find_spec('{package}')"
        return execute(self.python, "-c", ask, status=None).returncode

    def result(self, way, work, package, **options):
        if self.lacks(package):
            pytest.skip(f"{self.python} has no {package}; WEFT_TORCH_PYTHON can name another")
        command = self.python, HERE / "frameworks.py", work
        said = way(*command, env=self.environment, **options).stdout
        return json.loads(re.search("^result (.*)", said, re.M)[1])

    @functools.cache
    def alone(self, work):
        return self.result(alone, work, "torch")

    def profiled(self, work, flags="", package="torch"):
        return self.result(profile, work, package, flags=flags)


@pytest.fixture(scope="session")
def frameworks(request, frameworks_python):
    return Frameworks(frameworks_python, request.config.scratch)


def measured(table):
    """The work that calls inside the range "measured" caused."""
    (span,) = [row for row in rows("NVTX_EVENTS") if row["text"] == "measured"]
    calls = calls_by_correlation()
    return [
        work
        for work in activity(table)
        if span["start"] <= calls[work["correlationId"]]["start"] <= span["end"]
    ]


def names(timed):
    """Demanglers differ in their spaces."""
    return Counter(name.replace(" ", "") for name, _ in timed)


@pytest.mark.limit(120)
def test_kernels_agree_with_torch_profiler(frameworks):
    theirs = frameworks.alone("steps_in_torch_profiler")
    frameworks.profiled("steps")
    # torch.profiler leaves the longest names mangled.
    their_names = names(theirs)
    ours = [
        (row["mangledName" if row["mangledName"] in their_names else "demangledName"], length(row))
        for row in measured("KERNEL")
    ]
    Path("kernels.txt").write_text(json.dumps({"torch.profiler": theirs, "weft": ours}, indent=1))
    our_time, their_time = (sum(time for _, time in timed) for timed in (ours, theirs))
    note(f"weft: {len(ours)} kernels of {len(names(ours))} names in {our_time / 1e6:.3f} ms; "
         f"torch.profiler: {len(theirs)} of {len(their_names)} in {their_time / 1e6:.3f} ms")
    note(value("SELECT value FROM META_DATA_CAPTURE WHERE name = 'WEFT_CUPTI_PATH'"))
    assert_no_losses()
    assert ours and names(ours) == their_names
    assert our_time == pytest.approx(their_time, rel=0.1)


@pytest.mark.limit(90)
def test_a_launch_costs_no_more_than_in_torch_profiler(frameworks):
    bare, cuda_only, theirs = frameworks.alone("launch_costs_without_weft")
    note(f"an operator takes {bare:.0f} ns bare; torch.profiler adds {theirs - bare:.0f} ns, "
         f"or {cuda_only - bare:.0f} ns for CUDA alone")
    ours = frameworks.profiled("launch_cost")
    note(f"weft adds {ours - bare:.0f} ns")
    assert_no_losses()
    with_stacks = frameworks.profiled("launch_cost", "--cudabacktrace kernel:0")
    note(f"with --cudabacktrace kernel, it adds {with_stacks - bare:.0f} ns")
    assert ours <= theirs


@pytest.mark.limit(60)
def test_torch_profiler_works_under_weft(frameworks):
    inside = frameworks.profiled("steps_in_torch_profiler")
    note(diagnostics())
    assert inside and names(inside) == names(frameworks.alone("steps_in_torch_profiler"))
    assert activity("KERNEL") and "its own profiler" in diagnostics()
    assert "never gave back" not in diagnostics()


@pytest.mark.limit(60)
def test_a_training_step(frameworks, rehearsing):
    if rehearsing:
        pytest.skip("the stand-in cannot run NVIDIA's libraries")
    has_nccl = frameworks.profiled("training", "-t +cublas,cudnn,nccl --cudabacktrace kernel:0")
    read_it_all()
    callers = execute(WEFT, "stats", "-r", "cuda_kern_caller_sum", REPORT).stdout
    assert_no_losses()
    (step,) = [row for row in stats(REPORT, "nvtx_gpu_proj_sum") if row["Range"].endswith("step")]
    assert int(step["Range Instances"]) == STEPS and int(step["Total GPU Ops"]) >= 2 * STEPS
    for table in "CUBLAS_EVENTS", "CUDNN_EVENTS":
        work = [row for row in rows(table) if re.search("emm|Matmul$|Execute|Forw", row["nameId"])]
        assert any(launches_inside(work)), table
    assert "training_step" in callers
    if has_nccl:
        sums = [row for row in rows("WEFT_NCCL_EVENTS") if row["nameId"] == "ncclAllReduce"]
        assert [row["bytes"] for row in sums] == [4000] * STEPS
        payloads = [json.loads(row["jsonText"] or "{}") for row in rows("NVTX_EVENTS")]
        assert sum(each.get("Message size [bytes]") == 4000 for each in payloads) == STEPS


def test_a_graph_of_pytorch(frameworks):
    assert frameworks.profiled("graph") == 2 * LAUNCHES
    assert_no_losses()
    nodes = [row for row in measured("KERNEL") if row["graphNodeId"]]
    assert (len(measured("GRAPH_TRACE")), len(nodes)) in ((LAUNCHES, 0), (0, 2 * LAUNCHES))


@pytest.mark.limit(60)
def test_triton(frameworks):
    assert frameworks.profiled("triton_kernel", package="triton") == LAUNCHES
    assert_no_losses()
    calls = calls_by_correlation()
    launches = [calls[row["correlationId"]]["nameId"] for row in kernels("add_one")]
    assert len(launches) == LAUNCHES and all("Launch" in name for name in launches)


def test_cupy(frameworks):
    assert frameworks.profiled("cupy_kernel", package="cupy") == LAUNCHES
    assert_no_losses()
    assert [(row["gridX"], row["blockX"]) for row in kernels("add_one")] == [(4096, 256)] * LAUNCHES


@pytest.mark.limit(60)
def test_jax(frameworks):
    """XLA chooses the kernel's name, and whether to run it in a graph."""
    assert frameworks.profiled("jax_function", "--cuda-graph-trace node", "jax") == LAUNCHES
    counts = Counter(row["shortName"] for row in activity("KERNEL"))
    note(str(dict(counts)))
    assert_no_losses()
    assert LAUNCHES in counts.values()


@pytest.mark.limit(100)
def test_torch_compile(frameworks):
    assert frameworks.profiled("compiled") == 3
    read_it_all()
    assert_no_losses()
    launched = [row["shortName"] for row in measured("KERNEL")]
    assert len(launched) == LAUNCHES and all(name.startswith("triton_") for name in launched)
