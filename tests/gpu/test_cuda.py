"""CUDA programs whose work is known exactly, on a real driver, CUPTI and device."""

import shutil
from collections import Counter
from statistics import median

import pytest
from cuda_support import activity, holds, length, rows, toolkit_file, toolkit_library
from harness import WEFT, stats
from kit import (CLOCK_ERROR, HERE, alone, assert_no_losses, call_of, calls, calls_by_correlation,
                 execute, kernels, launches_inside, note, profile, read_it_all, recorded)
from recording import MS, REPORT, diagnostics, stacks, value

BYTES = 4 << 20
US = 1000


def cupti_version():
    return int(value("SELECT value FROM META_DATA_CAPTURE WHERE name = 'WEFT_CUPTI_VERSION'"))


def test_kernels_copies_and_calls(examples, rehearsing):
    assert recorded(examples, "basics") == ("0\n" if rehearsing else "10\n")
    path = value("SELECT value FROM META_DATA_CAPTURE WHERE name = 'WEFT_CUPTI_PATH'")
    note(f"CUPTI {cupti_version()}, {path}")
    read_it_all()
    adds = kernels("add")
    assert len(adds) == 10 and len(activity("KERNEL")) == 11
    for kernel in adds:
        holds(kernel, demangledName="void examples::add<float>(float*, float)", deviceId=0)
        holds(kernel, gridX=4096, gridY=1, blockX=256, blockZ=1, launchType=1, graphNodeId=None)
        assert 0 < kernel["registersPerThread"] <= 255 and length(kernel) > 0
        launch = call_of(kernel)
        assert "Launch" in launch["nameId"] and launch["start"] < kernel["start"] + CLOCK_ERROR
        assert launch["globalTid"] & 0xFFFFFF == kernel["globalPid"] >> 24 & 0xFFFFFF

    inward, outward = activity("MEMCPY")
    holds(inward, copyKind=1, bytes=BYTES, srcKind=0, dstKind=2)
    holds(outward, copyKind=2, bytes=BYTES, srcKind=2, dstKind=0)
    assert call_of(inward)["nameId"] == "cudaMemcpy_v3020"
    (fill,) = activity("MEMSET")
    assert fill["bytes"] == BYTES and fill["value"] & 0xFF == 7
    assert len(calls("cudaMalloc_")) == 1 and not calls("cudaGetLastError")
    # A driver call inside a runtime call would be counted twice in the summaries.
    assert len(calls_by_correlation()) == len(activity("RUNTIME"))


def test_the_gpu_and_the_cpu_share_one_clock(examples, rehearsing):
    count = 10 if rehearsing else 200
    recorded(examples, "clocks", count)
    ranges, spins, waits = rows("NVTX_EVENTS"), kernels("spin"), calls("cudaDeviceSynchronize")
    assert len(ranges) == len(spins) == len(waits) == count
    by_id = calls_by_correlation()
    launches = [by_id[spin["correlationId"]] for spin in spins]
    gaps = {
        "from a launch to its kernel": [k["start"] - c["start"] for c, k in zip(launches, spins)],
        "from a kernel to its wait's end": [w["end"] - k["end"] for k, w in zip(spins, waits)],
        "from a push to the launch": [c["start"] - r["start"] for r, c in zip(ranges, launches)],
        "from the wait to the pop": [r["end"] - w["end"] for w, r in zip(waits, ranges)],
    }
    for name, times in gaps.items():
        note(f"{name}: least {min(times) / US:.1f} us, median {median(times) / US:.1f} us")
    least = [min(times) for times in gaps.values()]
    assert min(least[:2]) > -CLOCK_ERROR
    assert min(least[2:]) > -(CLOCK_ERROR if rehearsing else 5 * US)
    # The first release of 13.0 has no record of such a wait.
    if cupti_version() != 130000:
        recorded_waits = {row["correlationId"]: row for row in activity("SYNCHRONIZATION")}
        holds(recorded_waits[waits[0]["correlationId"]], syncType=4, deviceId=0)


def test_times_agree_with_cuda_events(examples, rehearsing):
    theirs = list(map(int, recorded(examples, "events").split()))
    ours = [length(row) for row in kernels("spin")[1::2]]
    for our, their in zip(ours, theirs):
        note(f"weft {our / US:.1f} us, events {their / US:.1f} us")
    assert ours == pytest.approx([MS // 10, MS, 10 * MS, 100 * MS], rel=0.01, abs=40 * US)
    # The events also time the start of the kernel, and the stand-in's may come at any time.
    assert rehearsing or ours == pytest.approx(theirs, rel=0.005, abs=30 * US)


def test_the_cost_of_a_launch(examples, rehearsing):
    """test_frameworks.py holds it against torch.profiler."""
    batches = 3 if rehearsing else 100
    bare = median(map(int, alone(examples, "cost", batches).stdout.split()))
    note(f"a launch takes {bare:.0f} ns bare")
    for flags in "", "-t cuda -s none", "--cudabacktrace kernel:0":
        cost = median(map(int, recorded(examples, "cost", batches, flags=flags).split()))
        note(f"weft profile {flags or 'by default'} adds {cost - bare:.0f} ns")
        assert value("SELECT count(*) FROM CUPTI_ACTIVITY_KIND_KERNEL") == 250 * batches


def test_the_gpu_is_described(examples, device):
    recorded(examples, "basics")
    gpu = next(row for row in rows("TARGET_INFO_GPU") if row["cuDevice"] == 0)
    assert gpu["smCount"] == device["processors"] and gpu["computeMajor"] >= 5
    assert gpu["name"] and gpu["totalMemory"] > BYTES
    assert {row["Device"] for row in stats(REPORT, "cuda_gpu_trace")} == {f"{gpu['name']} (0)"}


def test_backtraces_and_memory_use(examples):
    recorded(examples, "basics", flags="--cudabacktrace all:0 --cuda-memory-usage true")
    (allocation,) = calls("cudaMalloc_")
    stack = stacks("CUDA_CALLCHAINS")[allocation["callchainId"]]
    assert stack.index("allocate_numbers") < stack.index("main")
    callers = {row["Name"]: row["Caller"] for row in stats(REPORT, "cuda_caller_sum")}
    assert callers["cudaMalloc"] == "allocate_numbers"
    launches = Counter(row["correlationId"] for row in calls("") if "Launch" in row["nameId"])
    assert [launches[kernel["correlationId"]] for kernel in activity("KERNEL")] == [1] * 11
    ours = [row for row in rows("CUDA_GPU_MEMORY_USAGE_EVENTS") if row["bytes"] == BYTES]
    assert [(row["memoryOperationType"], row["memKind"]) for row in ours] == [(0, 2), (1, 2)]


def test_many_launches_from_four_threads_and_a_reset(examples, rehearsing):
    each = 2500 if rehearsing else 25_000
    recorded(examples, "many", each)
    matched = """SELECT count(*) FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE correlationId IN
                 (SELECT correlationId FROM CUPTI_ACTIVITY_KIND_RUNTIME)"""
    assert value(matched) == 4 * each
    assert value("SELECT count(DISTINCT globalTid) FROM CUPTI_ACTIVITY_KIND_RUNTIME") == 4


def test_graphs_whole(examples):
    recorded(examples, "graph")
    if cupti_version() < 24:
        pytest.skip("before CUDA 12.6, weft traces graphs by node")
    runs = activity("GRAPH_TRACE")
    assert len(runs) == 5 and not kernels("add")
    assert all(call_of(row)["nameId"].startswith("cudaGraphLaunch") for row in runs)
    assert runs[0]["graphId"] in {row["graphId"] for row in rows("CUDA_GRAPH_EVENTS")}


def test_graphs_by_node(examples):
    recorded(examples, "graph", flags="--cuda-graph-trace node")
    nodes = Counter(row["graphNodeId"] for row in kernels("add"))
    assert sorted(nodes.values()) == [5, 5, 5] and not activity("GRAPH_TRACE")
    assert nodes.keys() <= {row["graphNodeId"] for row in rows("CUDA_GRAPH_EVENTS")}


def migrations_of(device, *command, flags=""):
    if not device["pages_on_demand"]:
        pytest.skip("this GPU does not move pages on demand")
    assert alone(*command).stdout == recorded(*command, flags=flags)
    if "UM_PROFILING_NOT_SUPPORTED" in diagnostics():
        pytest.skip(diagnostics())
    (kernel,) = kernels("add")
    inward = [row for row in activity("MEMCPY") if row["copyKind"] == 11]
    assert sum(row["bytes"] for row in inward) >= BYTES // 2
    assert all(abs(row["start"] - kernel["start"]) < length(kernel) + 1000 * MS for row in inward)


def test_migrations_of_managed_memory(examples, device):
    migrations_of(device, examples, "managed")


def test_migrations_of_a_managed_variable(compile_cuda, device, rehearsing):
    if rehearsing:
        pytest.skip("the stand-in has no managed variables")
    migrations_of(device, compile_cuda("managed_variable"))


def test_page_faults_of_managed_memory(examples, device):
    flags = "--cuda-um-cpu-page-faults true --cuda-um-gpu-page-faults true"
    migrations_of(device, examples, "managed", flags=flags)
    assert rows("CUDA_UM_GPU_PAGE_FAULT_EVENTS")
    assert str(examples) in {row["module"] for row in rows("CUDA_UM_CPU_PAGE_FAULT_EVENTS")}


def test_gpu_metrics(examples, rehearsing):
    flags = "--gpu-metrics-devices cuda-visible"
    recorded(examples, "busy", 5 if rehearsing else 20, flags=flags)
    assert "metrics" not in diagnostics()
    execute(WEFT, "stats", "-r", "gpu_metric_sum", REPORT)
    read_it_all()
    found = stats(REPORT, "gpu_metric_sum")
    gpu = max(found, key=lambda row: (row["Name"] == "GPU Utilization", float(row["Max"])))["GPU"]
    most = {row["Name"]: float(row["Max"]) for row in found if row["GPU"] == gpu}
    note(", ".join(f"{name} {number:g}" for name, number in most.items()))
    assert most["GPU Utilization"] >= 80 and most["Memory Used"] > 4 and most["Power"] > 1
    assert "Throttled by Power Cap" in most
    if shutil.which("nvidia-smi") and not rehearsing:
        query = "--query-gpu=enforced.power.limit,clocks.max.sm"
        said = alone("nvidia-smi", "-i", gpu, query, "--format=csv,noheader,nounits").stdout
        limit, clock = map(float, said.split(","))
        assert most["Power Limit"] == pytest.approx(limit, abs=1)
        assert clock / 3 < most["SM Clock"] <= clock


def test_context_switches(examples, rehearsing):
    """Two processes take turns on one GPU."""
    both = "sh", "-c", '"$0" busy "$1" & "$0" busy "$1"; wait $!', examples, 1 if rehearsing else 20
    profile(*both, flags="--gpuctxsw true")
    if cupti_version() < 130100:
        pytest.skip("context switches need the CUPTI of CUDA 13.1")
    assert_no_losses()
    note(execute(WEFT, "stats", "-r", "gpu_ctxsw_sum", REPORT).stdout)
    ours = {str(row["globalPid"] >> 24 & 0xFFFFFF) for row in kernels("spin")}
    times = Counter()
    for row in stats(REPORT, "gpu_ctxsw_sum"):
        times[row["PID"]] += int(row["Total Time (ns)"])
    assert len(ours) == 2 and all(times[pid] > 200 * MS for pid in ours)


def test_a_copy_between_gpus(examples, device):
    if not device["peers"]:
        pytest.skip("there are no two GPUs that reach each other's memory")
    recorded(examples, "peer")
    holds(*activity("MEMCPY"), copyKind=10, srcDeviceId=0, dstDeviceId=1, bytes=BYTES)
    holds(*kernels("add"), deviceId=1)


def test_the_profiler_api(examples, rehearsing):
    recorded(examples, "capture", flags="-c cudaProfilerApi --capture-range-end stop")
    (spin,) = activity("KERNEL")
    assert spin["shortName"] == "spin" and length(spin) > 49 * MS
    # A stop that takes a whole second has waited for a buffer that CUPTI would not give up.
    assert rehearsing or value("SELECT duration FROM ANALYSIS_DETAILS") < 900 * MS


def test_records_come_without_an_exit(examples):
    profile(examples, "abrupt", status=137)
    if cupti_version() == 130000:
        pytest.skip("weft does not flush the first release of 13.0 before the end")
    assert len(kernels("spin")) == 1 and "latest CUDA records may be missing" in diagnostics()


def test_a_window_ends_while_the_gpu_is_busy(examples):
    profile(examples, "endless", flags=["-c", "nvtx", "-p", "five kernels"])
    assert len(kernels("spin")) in (5, 6)
    assert_no_losses()


def test_cublas(compile_cuda, rehearsing):
    library, headers = toolkit_library("cublas"), toolkit_file("include/cublas_v2.h").parent
    linking = [library, toolkit_library("cudart"), f"-Wl,-rpath,{library.parent}"]
    execute("cc", "-O2", f"-I{headers}", HERE / "blas.c", *linking, "-o", "blas")
    if rehearsing:
        pytest.skip("the stand-in cannot run NVIDIA's libraries")
    assert recorded("./blas", flags="-t cublas") == "256\n"
    products = [row for row in rows("CUBLAS_EVENTS") if row["nameId"] == "cublasSgemm_v2"]
    assert len(products) == 5 and all(launches_inside(products))
