"""Recording CUDA, with a stand-in for the driver and the device."""

import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
from agreement import assert_readers_agree
from cuda_support import (
    VERSIONS,
    activity,
    any_cupti,
    holds,
    length,
    real_cupti,
    record,
    rows,
    script,
    stand_in,
)
from harness import WEFT, run, stats, weft
from recording import (
    MS,
    REPORT,
    diagnostics,
    has_table,
    in_namespaces,
    profile,
    profile_command,
    profiling,
    stacks,
    value,
)

LAUNCH = "call cudaLaunchKernel_v7000"
MANGLED = "_ZN2at6native12_GLOBAL__N_15scaleIfLi4EEEvPT_i"


def kernel(name="work", start=0, end=1000, **members):
    return record("CONCURRENT_KERNEL", name=name, start=start, end=end, **members)


def launch(name="work", ns=1000):
    """A call, and a kernel that starts after it."""
    return [LAUNCH, "mark", kernel(name, end=ns)]


def kernel_names():
    return [row["shortName"] for row in activity("KERNEL")]


def cuda_notes():
    return [line for line in diagnostics().splitlines() if "CUDA" in line or "CUPTI" in line]


@pytest.fixture
def gpu():
    return stand_in(any_cupti())


ON_STREAM = dict(deviceId=1, contextId=2, streamId=13, correlationId=77)
SHAPE = dict(gridX=3, gridY=4, gridZ=5, blockX=6, blockY=7, blockZ=8, clusterX=2, clusterY=9)
RESOURCES = dict(
    registersPerThread=40,
    staticSharedMemory=1024,
    dynamicSharedMemory=2048,
    localMemoryPerThread=16,
    sharedMemoryExecuted=8192,
    gridId=11,
    graphId=12,
    graphNodeId=1 << 33,
)
PEERS = dict(srcDeviceId=1, srcContextId=2, dstDeviceId=3, dstContextId=4)
PAGE = 0x7F00_0000_1000


def unified(kind, start, **members):
    members = dict(dict(value=4096, address=PAGE, end=start + 5), **members)
    return record("UNIFIED_MEMORY_COUNTER", counterKind=kind, start=start, **members)


MANAGED = "call cudaMallocManaged_v6000 0 cuMemAllocManaged"
EVERY_RECORD = [
    "start",
    record("SYNCHRONIZATION", start=1, end=31, type=3, cudaEventId=5, cudaEventSyncId=6)
    + ["contextId=2", "streamId=13", "correlationId=77"],
    record("DEVICE", id=1, name="Big GPU", isCudaVisible=1, uuid=0xAB, numMultiprocessors=132)
    + ["coreClockRate=1500000", "globalMemoryBandwidth=7", f"globalMemorySize={80 << 30}"],
    record("DEVICE", id=2, name="Hidden GPU", uuid=0xCD),
    record("CONTEXT", contextId=2, deviceId=1, nullStreamId=7, parentContextId=1),
    record("STREAM", contextId=2, streamId=13, priority=5, flag=2),
    record("RUNTIME", cbid="cudaFree_v3020", start=2, end=42, correlationId=77, returnValue=2),
    record("DRIVER", cbid="cuMemFree_v2", start=3, end=53, correlationId=78),
    kernel(MANGLED, 100, 350, **ON_STREAM, **SHAPE, **RESOURCES)
    + ["launchType=1", "cacheConfig=0x21", f"localMemoryTotal_v2={5 << 32}"],
    record("MEMCPY", start=400, end=460, bytes=5 << 32, copyKind=1, srcKind=2, dstKind=3)
    + record("copyCount=3", **ON_STREAM),
    record("MEMCPY2", start=500, end=570, bytes=9, copyKind=10, srcKind=3, **ON_STREAM, **PEERS),
    record("MEMSET", start=600, end=680, bytes=10, value=255, memoryKind=5, **ON_STREAM),
    unified(1, 700, dstId=1, flags=2),
    unified(2, 710, srcId=1, flags=1),
    unified(8, 720, srcId=1, dstId=3),
    unified(3, 730, value="touch_managed_memory", end="none"),
    unified(4, 740, value=3, srcId=1, flags=2),
    record("MEMORY2", timestamp=800, memoryOperationType=1, memoryKind=6, bytes=64, name="table")
    + record(f"address={PAGE}", **ON_STREAM),
    record("MEMORY2", timestamp=810, memoryOperationType=2, memoryKind=3, bytes=64),
    record("OVERHEAD", start=900, end=990, overheadKind=2 << 16, correlationId=77),
    "graph 9 4 0 0 0 0",
    "graph 11 5 4 0 0 0",
    "graph 18 4 0 0 0 6",
    record("GRAPH_TRACE", start=1000, end=1110, graphId=6, **ON_STREAM),
    "until 2000",
]


@pytest.mark.parametrize("version", VERSIONS)
def test_every_kind_of_record_reaches_its_table(version):
    gpu = stand_in(real_cupti(version))
    is_recent = gpu.real.version >= 26
    faults = "--cuda-um-cpu-page-faults true --cuda-um-gpu-page-faults true"
    gpu.play(EVERY_RECORD, f"--cuda-memory-usage true {faults}", sampled=True)
    assert not cuda_notes()
    used = value("SELECT value FROM META_DATA_CAPTURE WHERE name = 'WEFT_CUPTI_VERSION'")
    assert int(used) == gpu.real.version

    runtime, driver = activity("RUNTIME")
    holds(runtime, nameId="cudaFree_v3020", eventClass=0, correlationId=77, returnValue=2)
    holds(driver, nameId="cuMemFree_v2", eventClass=1, globalTid=runtime["globalTid"])
    pid = runtime["globalTid"] >> 24 & 0xFFFFFF
    assert runtime["globalTid"] == 1 << 48 | pid << 24 | pid
    zero = runtime["start"] - 2
    place = dict(ON_STREAM, globalPid=1 << 48 | pid << 24)

    def at(start, end):
        return dict(start=zero + start, end=zero + end)

    (work,) = activity("KERNEL")
    holds(work, **at(100, 350), **place, **SHAPE, **RESOURCES, launchType=2, cacheConfig=2)
    holds(work, shortName="scale", mangledName=MANGLED, localMemoryTotal=5 << 32)
    full_name = "void at::native::(anonymous namespace)::scale<float, 4>(float*, int)"
    assert work["demangledName"] == full_name

    copy, peer, inward, outward, across = activity("MEMCPY")
    holds(copy, **at(400, 460), **place, bytes=5 << 32, copyKind=1, srcKind=1, dstKind=2)
    holds(copy, graphNodeId=None, copyCount=3 if is_recent else None)
    holds(peer, **at(500, 570), **place, **PEERS, bytes=9, copyKind=10, srcKind=2, dstKind=7)
    holds(inward, **at(700, 705), copyKind=11, deviceId=1, migrationCause=2, virtualAddress=PAGE)
    holds(outward, copyKind=12, deviceId=1, srcDeviceId=1, dstDeviceId=None, bytes=4096)
    holds(across, copyKind=13, srcDeviceId=1, dstDeviceId=3, correlationId=None)
    (fill,) = activity("MEMSET")
    holds(fill, **at(600, 680), **place, bytes=10, value=255, memKind=4)
    (wait,) = activity("SYNCHRONIZATION")
    holds(wait, **at(1, 31), **place, syncType=3, eventId=5, eventSyncId=6 if is_recent else None)
    (overhead,) = activity("OVERHEAD")
    holds(overhead, **at(900, 990), overheadType=4, nameId="Instrumentation (Profiler)")
    holds(overhead, correlationId=77 if is_recent else None)
    assert "Starting CUPTI" in [row["nameId"] for row in rows("PROFILER_OVERHEAD")]

    (fault,) = rows("CUDA_UM_CPU_PAGE_FAULT_EVENTS")
    holds(fault, address=PAGE, CpuInstruction="touch_managed_memory", module=str(gpu.player))
    (faults,) = rows("CUDA_UM_GPU_PAGE_FAULT_EVENTS")
    holds(faults, **at(740, 745), deviceId=1, numberOfPageFaults=3, faultAccessType=2)
    taken, given = rows("CUDA_GPU_MEMORY_USAGE_EVENTS")
    holds(taken, start=zero + 800, memoryOperationType=0, memKind=5, name="table", address=PAGE)
    holds(given, memoryOperationType=1, bytes=64, name=None)

    created, cloned, instantiated = rows("CUDA_GRAPH_EVENTS")
    holds(created, nameId="Graph Creation", graphId=4, globalTid=runtime["globalTid"])
    holds(cloned, nameId="Graph Clone", graphId=5, originalGraphId=4)
    holds(instantiated, graphId=4, graphExecId=6 if is_recent else None)
    if is_recent:
        holds(*activity("GRAPH_TRACE"), **at(1000, 1110), **place, graphId=4, graphExecId=6)

    (device,) = rows("TARGET_INFO_GPU")
    holds(device, id=1, name="Big GPU", smCount=132, clockRate=1_500_000_000, memoryBandwidth=7000)
    holds(device, totalMemory=80 << 30, uuid="ab000000-0000-0000-0000-000000000000")
    assert rows("TARGET_INFO_CUDA_DEVICE") == [dict(gpuId=1, cudaId=1, pid=pid)]
    (context,) = rows("TARGET_INFO_CUDA_CONTEXT_INFO")
    holds(context, processId=pid, deviceId=1, nullStreamId=7, parentContextId=int(is_recent))
    holds(*rows("TARGET_INFO_CUDA_STREAM"), streamId=13, contextId=2, priority=5, flag=2)
    assert {row["Device"] for row in stats(REPORT, "cuda_gpu_trace")} == {"Big GPU (1)", "GPU (3)"}
    assert_readers_agree(REPORT, "CUDA", "CUDA API")


def test_what_costs_extra_is_off_unless_asked_for(gpu):
    gpu.play(EVERY_RECORD + ["graph 13 0 0 8 0 0", "call cudaGetDevice_v3020"])
    for table in "GPU_MEMORY_USAGE_EVENTS", "UM_CPU_PAGE_FAULT_EVENTS", "CALLCHAINS":
        assert not has_table(f"CUDA_{table}")
    assert len(activity("MEMCPY")) == 2 and len(activity("RUNTIME")) == 2
    assert len(rows("CUDA_GRAPH_EVENTS")) == 3
    gpu.play(["start", "call cudaGetDevice_v3020"], "--cuda-trace-all-apis true")
    holds(*activity("RUNTIME"), nameId="cudaGetDevice_v3020")


@pytest.fixture
def recent_gpu():
    return stand_in(real_cupti("12.9"))


def test_a_graph_that_begins_on_the_host_belongs_to_the_gpu_where_it_ends(recent_gpu):
    begins = dict(deviceId=2**31 - 1, contextId=2**31 - 1)
    graph = record("GRAPH_TRACE", start=0, end=1, **begins, endDeviceId=3, endContextId=4)
    recent_gpu.play(["start", graph])
    holds(*activity("GRAPH_TRACE"), deviceId=3, contextId=4)


def test_a_query_that_finds_work_unfinished_is_no_wait(recent_gpu):
    not_ready = record("SYNCHRONIZATION", start=0, end=1, cudaEventId=1, returnValue=600)
    wait = record("SYNCHRONIZATION", start=2, end=3, cudaEventId=2)
    recent_gpu.play(["start", not_ready, wait])
    assert [row["eventId"] for row in activity("SYNCHRONIZATION")] == [2]


def test_an_overheads_data_is_left_alone(recent_gpu):
    """`free` would crash at this address."""
    full = record("OVERHEAD", start=0, end=1, overheadKind=6 << 16, overheadData=16)
    assert recent_gpu.play(["start", full]).stdout == "done\n"
    assert len(activity("OVERHEAD")) == 1


def test_graph_nodes_take_the_place_of_whole_graphs(gpu):
    nodes = ["graph 13 0 0 8 0 0", "graph 20 0 0 9 8 0"]
    gpu.play(["start", *nodes, record("GRAPH_TRACE", start=0, end=1)], "--cuda-graph-trace=node")
    first, clone = rows("CUDA_GRAPH_EVENTS")
    holds(first, nameId="Graph Node Creation", graphNodeId=8, originalGraphNodeId=None)
    holds(clone, graphNodeId=9, originalGraphNodeId=8)
    assert not activity("GRAPH_TRACE")


@pytest.mark.parametrize("clock", [{}, {"STAND_IN_WSL": "0"}], ids=["ours", "dates"])
def test_cuda_and_nvtx_share_one_clock(gpu, clock):
    step = ["push step", "mark", "until 50000", *launch(), "until 50000", "pop"]
    gpu.play(["start", *(step + ["until 20000000"]) * 8], **clock)
    ranges, calls, kernels = rows("NVTX_EVENTS"), activity("RUNTIME"), activity("KERNEL")
    assert len(ranges) == len(calls) == len(kernels) == 8
    for around, call, work in zip(ranges, calls, kernels):
        assert around["start"] < call["start"] < around["end"] and work["end"] < around["end"]
        assert work["correlationId"] == call["correlationId"]
        # The date may be slewed, and then a length changes with it.
        assert length(work) == pytest.approx(1000, rel=0.01 if clock else 0)
    total = str(sum(map(length, kernels)))
    holds(*stats(REPORT, "nvtx_gpu_proj_sum"), **{"Total Proj Time (ns)": total})


@pytest.mark.parametrize("namespace", [False, True], ids=["plain", "pid namespace"])
def test_calls_keep_their_threads(gpu, namespace):
    lines = ["start", f"threads 4 repeat 5000 {LAUNCH}", LAUNCH]
    prefix = in_namespaces("--pid", "--fork") if namespace else []
    said = profile(*prefix, gpu.player, script(lines), env=gpu.environment()).stdout.split()
    counts = {}
    for call in activity("RUNTIME"):
        counts[call["globalTid"]] = counts.get(call["globalTid"], 0) + 1
    assert sorted(counts.values()) == [1, 5000, 5000, 5000, 5000]
    main = min(counts, key=counts.get)
    assert main & 0xFFFFFF == main >> 24 & 0xFFFFFF
    if not namespace:
        assert {thread & 0xFFFFFF for thread in counts if thread != main} == set(map(int, said[:4]))


def test_processes_that_number_gpus_differently_agree_on_them(gpu):
    for name, order in ("a", [10, 11]), ("b", [11]):
        devices = [
            record("DEVICE", id=number, uuid=uuid, name=f"GPU {uuid}", isCudaVisible=1)
            for number, uuid in enumerate(order)
        ]
        script(["start", *devices, kernel(name), "until 2000"], name)
    profile("sh", "-c", f"'{gpu.player}' a; '{gpu.player}' b", env=gpu.environment())
    assert [(row["id"], row["name"]) for row in rows("TARGET_INFO_GPU")] == [
        (0, "GPU 10"),
        (1, "GPU 11"),
    ]
    trace = stats(REPORT, "cuda_gpu_trace")
    assert {row["Name"]: row["Device"] for row in trace} == {"a": "GPU 10 (0)", "b": "GPU 11 (0)"}


def test_long_and_odd_kernel_names(gpu):
    template = "_Z4gemmI" + "N7cutlass5ShapeILi128EEE" * 100 + "Evv"
    names = [template, "plain_c_name", "_Znonsense", "_Z" + "P" * 30000, "_Z1f" + "P" * 8000 + "i"]
    gpu.play(["start", *(kernel(name, i, i + 1) for i, name in enumerate(names)), "until 2000"])
    assert kernel_names() == ["gemm", *names[1:4], "f"]
    assert activity("KERNEL")[0]["demangledName"].count("cutlass::Shape<128>") == 100


def test_backtraces_follow_the_groups_and_thresholds(gpu):
    calls = [
        "call cudaMalloc_v3020 2000000 cuMemAlloc_v2 2",
        "call cuMemAlloc_v2 2000000",
        "call cudaDeviceSynchronize_v3020",
        LAUNCH + " 2000000",
    ]
    gpu.play(["start", *calls], f"--cudabacktrace memory:1000000,sync:{60_000 * MS}")
    outer, driver, wait, other = activity("RUNTIME")
    holds(outer, nameId="cudaMalloc_v3020", returnValue=2, correlationId=1, eventClass=0)
    holds(driver, nameId="cuMemAlloc_v2", correlationId=2, eventClass=1)
    assert wait["callchainId"] is None and other["callchainId"] is None
    assert outer["globalTid"] == other["globalTid"] and length(outer) >= 2 * MS
    stack = stacks("CUDA_CALLCHAINS")[outer["callchainId"]]
    assert stack.index("driver_leave") < stack.index("make_call") < stack.index("main")
    assert [row["Caller"] for row in stats(REPORT, "cuda_caller_sum")] == ["make_call"] * 2


def test_memory_usage_takes_the_stack_of_every_allocation(gpu):
    calls = ["call cudaMalloc_v3020 0 cuMemAlloc_v2", "call cudaFree_v3020", "call cuMemCreate"]
    gpu.play(["start", *calls], "--cuda-memory-usage true")
    assert [row["callchainId"] is not None for row in activity("RUNTIME")] == [True, False, True]


def test_the_profiler_api_opens_and_closes_the_window(gpu):
    start = "call cudaProfilerStart_v4000 0 cuProfilerStart"
    stop = "call cudaProfilerStop_v4000 0 cuProfilerStop"
    before = ["start", *launch("before"), "until 1000000"]
    still_running_at_stop = [start, *launch("inside", 30 * MS), stop]
    lines = [*before, *still_running_at_stop, "mark", "until 1000000", *launch("after")]
    gpu.play([*lines, f"until {100_000 * MS}"], "-t nvtx -c cudaProfilerApi")
    assert kernel_names() == ["inside"] and length(*activity("KERNEL")) == 30 * MS
    assert not cuda_notes()
    assert not [call for call in activity("RUNTIME") if "Stop" in call["nameId"]]

    again = ["until 1000000", *still_running_at_stop]
    gpu.play(lines + again, "-c cudaProfilerApi --capture-range-end repeat")
    assert kernel_names() == ["inside", "inside"]
    gpu.play(before, "-c cudaProfilerApi")
    assert "no call to cudaProfilerStart" in diagnostics() and not kernel_names()


def test_a_window_that_ends_gets_the_records_that_cupti_still_holds(gpu):
    never_finishes = kernel("endless", end=1000_000 * MS)
    lines = ["start", "push hot", *launch("held"), never_finishes, "until 1000000", "pop"]
    flags = "-c nvtx -p hot --capture-range-end stop --cuda-flush-interval 0"
    assert gpu.play([*lines, "wait_until_untraced"], flags).stdout == "done\n"
    assert kernel_names() == ["held"] and not cuda_notes()


def test_exit_waits_a_little_for_the_gpu_and_counts_what_is_left(gpu):
    left = kernel("endless", end=1000_000 * MS), record("OVERHEAD", start=0, end="none")
    gpu.play(["start", *launch("late", 20 * MS), *left])
    assert kernel_names() == ["late"]
    assert cuda_notes()[0].endswith("work still running at exit: 1")


def test_a_process_that_skips_its_exit_handlers_keeps_its_records(gpu):
    gpu.play(["start", *launch("late", 20 * MS), "_exit"], "--cuda-flush-interval 0")
    assert kernel_names() == ["late"] and not cuda_notes()


@pytest.mark.heavy
def test_exit_from_inside_cupti_does_not_hang(gpu):
    gpu.play(["start", record("MEMSET", start=0, end=1)], status=7, STAND_IN_EXITS_AT_MEMSET="1")
    assert "exited from inside CUDA: 1" in diagnostics()


def test_status_names_cupti_and_outlives_one_that_crashes(gpu):
    def status_with(path):
        return weft("status", env=gpu.environment(WEFT_CUPTI=str(path))).stdout

    assert f"or else {gpu.real.library}" in status_with(gpu.real.library)
    assert "WEFT_CUPTI names /absent.so, which cannot be loaded" in status_with("/absent.so")
    Path("bad.c").write_text("__attribute__((constructor)) void f(void) { __builtin_trap(); }")
    run("gcc", "-shared", "bad.c", "-o", "bad.so")
    assert "crashed" in status_with("./bad.so")


def test_a_killed_program_loses_only_its_last_moments(gpu, monkeypatch):
    monkeypatch.setenv("WEFT_CUPTI", str(gpu.cupti))
    lines = ["start", *launch("early_kernel"), "announce", "wait_for_input"]
    with profiling(gpu.player, script(lines)) as recording:
        pid = int(recording.stdout.readline())
        deadline = time.monotonic() + 60
        while b"early_kernel" not in next(Path().glob("*journal")).read_bytes():
            assert time.monotonic() < deadline
            time.sleep(0.02)
        os.kill(pid, signal.SIGKILL)
        assert recording.wait(60) == 128 + signal.SIGKILL
    assert kernel_names() == ["early_kernel"]
    assert "latest CUDA records may be missing" in diagnostics()


def test_a_forked_child_does_not_repeat_its_parents_records(gpu):
    gpu.play(["start", *launch(), "until 2000", "fork"], "--cuda-flush-interval 0")
    assert kernel_names() == ["work"] and not cuda_notes()


@pytest.mark.heavy
def test_many_buffers_lose_nothing(gpu):
    gpu.play(["start", "until 2000", ["repeat", 100_000, *kernel(MANGLED)]])
    assert value("SELECT count(*) FROM CUPTI_ACTIVITY_KIND_KERNEL") == 100_000
    assert not cuda_notes()


@pytest.mark.parametrize(
    "variable, setting, note, kernels",
    [
        ("STAND_IN_DROPPED", "12", "CUPTI dropped for lack of room: 12", 1),
        ("STAND_IN_REFUSED_KIND", "10", "refused to record kernels (CUPTI_ERROR_NOT_COMPAT", 0),
        ("STAND_IN_REFUSED_KIND", "25", "unified memory are not recorded: CUPTI_ERROR_NOT", 1),
        ("STAND_IN_KEEPS_BUFFERS", "1", "CUPTI never gave back", 0),
        ("STAND_IN_VERSION", "17", "is neither (its API version is 17)", 0),
        ("STAND_IN_VERSION", "140000", "is neither (its API version is 140000)", 0),
        ("WEFT_CUPTI", "/missing/libcupti.so", "cannot load CUPTI: /missing/libcupti.so", 0),
        ("WEFT_CUPTI", "libm.so.6", "libm.so.6 is neither", 0),
    ],
)
def test_trouble_with_cupti_is_told_and_the_program_runs(gpu, variable, setting, note, kernels):
    played = gpu.play(["start", MANAGED, *launch()], **{variable: setting})
    assert played.stdout == "done\n" and note in played.stderr and note in diagnostics()
    assert len(activity("KERNEL")) == kernels


def test_another_profiler_keeps_cupti(gpu):
    assert gpu.play([["subscribe", gpu.cupti], "start"]).stdout == "done\n"
    assert "another profiler or debugger holds CUPTI" in diagnostics()
    command = "sh", "-c", "echo $CUDA_INJECTION64_PATH"
    assert profile(*command, flags="-e CUDA_INJECTION64_PATH=/x.so").stdout == "/x.so\n"
    assert "already names another tool, /x.so" in diagnostics()


def test_a_fatal_error_of_cupti_is_passed_on(gpu):
    gpu.play(["start", "fail"])
    (note,) = cuda_notes()
    assert note.endswith("CUPTI stopped in the middle of the run: the GPU fell off the bus")


def test_unified_memory_is_set_up_at_the_first_context_if_not_before(gpu):
    flags = "--cuda-um-gpu-page-faults true"
    gpu.play(["start", unified(1, 0), "until 2000"], flags, STAND_IN_NO_INIT_CALLBACK="1")
    holds(*activity("MEMCPY"), copyKind=11)


def test_migrations_are_counted_only_once_there_is_managed_memory(gpu):
    gpu.play(["start", unified(1, 0, value=1), MANAGED, unified(1, 0, value=2), "until 2000"])
    holds(*activity("MEMCPY"), bytes=2)
    Path("managed.c").write_text('__attribute__((section("__nv_managed_data__"))) void *shadow;')
    run("gcc", "-shared", "managed.c", "-o", "managed.so")
    gpu.play(["load ./managed.so", "start", unified(1, 0, value=3), "until 2000"])
    holds(*activity("MEMCPY"), bytes=3)


def test_an_early_cupti_traces_graphs_by_node_and_names_no_false_thread():
    overhead = record("OVERHEAD", start=0, end=1, objectKind=2)
    lines = ["start", "graph 13 0 0 8 0 0", record("GRAPH_TRACE", start=0, end=1), overhead, LAUNCH]
    assert stand_in(real_cupti("12.1")).play(lines).stdout == "done\n"
    holds(*rows("CUDA_GRAPH_EVENTS"), graphNodeId=8)
    holds(*activity("OVERHEAD"), globalTid=activity("RUNTIME")[0]["globalTid"])


@pytest.mark.parametrize(
    "is_loaded_first, way, variables",
    [
        (True, "start", {}),
        (False, "start", {}),
        (True, "start_without_subscribing", {}),
        (True, "start", {"STAND_IN_VERSION": "130000"}),
    ],
    ids=["linked", "loaded later", "without subscribing", "cannot be disabled"],
)
def test_the_programs_own_profiler_works_as_it_does_alone(gpu, is_loaded_first, way, variables):
    own = gpu.folder / "own.so"
    lines = [["load", own]] * is_loaded_first + ["start", *launch("for_weft", 20 * MS)]
    lines += [["run", own, way], *launch("its_own"), "until 2000", record("MEMSET", start=0, end=1)]
    lines += [["run", own, "stop"]]
    alone = run(gpu.player, script(lines), env=gpu.environment(**variables)).stdout
    assert alone == "call 1 1\nkernel its_own\ndone\n" == gpu.play(lines, **variables).stdout
    assert kernel_names() == ["for_weft"]
    (note,) = cuda_notes()
    assert re.match(r"GPU records end [\d.]+ s after the launch in process \d+: its own", note)
    assert "GPU records end" in weft("stats", REPORT).stdout


def test_a_profiler_that_fetches_cuptis_functions_gets_it_too(gpu):
    assert gpu.play(["start", *launch(), ["subscribe", gpu.cupti]]).stdout == "done\n"
    assert kernel_names() == ["work"] and "its own profiler" in diagnostics()


def switch(context, operation, time):
    return record("COMPUTE_ENGINE_CTX_SWITCH", contextId=context, operationType=operation,
                  timestamp=time)


def test_context_switches_of_the_program_and_of_others():
    gpu = stand_in(real_cupti("13.1"))
    slices = [switch(5, 1, 30), switch(5, 2, 70), switch(1, 1, 10), switch(1, 2, 30)]
    contexts = [record("CONTEXT", contextId=1, deviceId=2)]
    contexts += [record("CONTEXT", contextId=5, deviceId=2, processId=1)]
    gpu.play(["start", *slices, *contexts, "until 2000"])
    assert not has_table("FECS_EVENTS")
    gpu.play(["start", *slices, *contexts, "until 2000"], "--gpuctxsw true")
    (own,) = rows("TARGET_INFO_CUDA_CONTEXT_INFO")
    assert [row["tag"] for row in rows("GPU_CONTEXT_SWITCH_EVENTS")] == [8, 7, 8, 7]
    weft("merge", "-o", "merged", REPORT)
    for report in REPORT, "merged.sqlite":
        other, ours = stats(report, "gpu_ctxsw_sum")
        holds(other, **{"Total Time (ns)": "40", "PID": "1", "GPU": "2", "Lost Events": "0"})
        holds(ours, **{"Total Time (ns)": "20", "PID": str(own["processId"]), "Context": "1"})
        assert "Warning" not in weft("stats", report).stdout
    stand_in(real_cupti("12.9")).play(["start"], "--gpuctxsw true")
    assert "need the CUPTI of CUDA 13.1" in diagnostics()


def place(source, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, path)).resolve()


def cupti_path():
    return Path(value("SELECT value FROM META_DATA_CAPTURE WHERE name = 'WEFT_CUPTI_PATH'"))


def cupti_used(gpu, lines=(), **variables):
    gpu.play([*lines, "start", *launch()], WEFT_CUPTI="", **variables)
    assert kernel_names() == ["work"]
    return cupti_path()


@pytest.mark.heavy
def test_the_programs_own_cupti_comes_before_the_toolkits(gpu):
    name = gpu.real.soname
    installed = place(gpu.cupti, f"toolkit/extras/CUPTI/lib64/{name}")
    by_pip = place(gpu.cupti, f"site-packages/nvidia/cuda_cupti/lib/{name}")
    loaded = place(gpu.cupti, "torch/libcupti-1234.so")
    any_library = gpu.folder / "libcudart-stand-in.so"
    runtime = place(any_library, "site-packages/nvidia/cuda_runtime/lib/libcudart.so")
    extension = place(any_library, "site-packages/numba/native.so")
    home = dict(LD_LIBRARY_PATH=str(installed.parent))

    assert cupti_used(gpu, **home) == installed
    assert cupti_used(gpu, [["load", runtime]], **home).resolve() == by_pip
    assert cupti_used(gpu, [["load", extension]], **home) == by_pip
    assert cupti_used(gpu, [["load", runtime], ["load", loaded]], **home) == loaded


def test_a_toolkit_is_found_by_its_variable_or_its_compiler():
    if list(Path("/usr/lib/x86_64-linux-gnu").glob("libcupti*")):
        pytest.skip("a CUPTI is installed among the system's libraries")
    gpu = stand_in(real_cupti("12.9"))
    installed = place(gpu.cupti, f"toolkit/extras/CUPTI/lib64/{gpu.real.soname}")
    nvcc = place("/bin/true", "toolkit/bin/nvcc")
    hide = "mount --bind /dev/null /etc/ld.so.cache; mount -t tmpfs none /usr/local/cuda/"
    lines = Path(script(["start", *launch()])).resolve()

    def play_with(variable):
        command = f"{hide}; env -i {variable} '{gpu.player}' '{lines}'"
        assert profile(*in_namespaces("--mount"), "sh", "-c", command).stdout == "done\n"

    for variable in f"CUDA_HOME={nvcc.parents[1]}", f"PATH=/nowhere::{nvcc.parent}":
        play_with(variable)
        assert kernel_names() == ["work"] and cupti_path() == installed
    play_with("")
    assert "libcupti.so.12 or .13 was not found" in diagnostics()


@pytest.mark.heavy
def test_cupti_12_serves_when_the_driver_is_too_old_for_13():
    old, new = stand_in(real_cupti("12.9")), stand_in(real_cupti("13.1"))
    path = f"{new.cupti.parent}:{old.cupti.parent}"
    assert cupti_used(old, LD_LIBRARY_PATH=path, STAND_IN_NEWEST_THAT_WORKS="28") == old.cupti
    assert not cuda_notes()


def test_a_program_without_cuda_meets_none_of_it():
    played = profile("cat", "/proc/self/maps")
    assert "cuda.so" not in played.stdout and "cupti" not in played.stdout
    assert "CUDA" not in played.stderr


def test_a_driver_that_leaves_no_records_is_mentioned(gpu):
    lines = [["load", place(gpu.folder / "libcudart-stand-in.so", "libcuda.so.1")]]
    lines += ["mark", f"until {300 * MS}"]
    assert "loaded but did not call weft" in gpu.play(lines, sampled=True).stderr
    assert "--trace cuda records its use" in gpu.play(lines, "-t osrt", sampled=True).stderr
    assert "CUDA" not in gpu.play([*lines, "start"], sampled=True).stderr


def test_recordings_merge_with_their_gpus_and_launches(gpu):
    for name in "a", "b":
        device = record("DEVICE", uuid=ord(name), name=f"GPU {name}", isCudaVisible=1)
        gpu.play(["start", device, *launch(name), "until 2000"])
        os.rename(REPORT, f"{name}.sqlite")
    weft("merge", "-o", "both", "a.sqlite", "b.sqlite")
    trace = stats("both.sqlite", "cuda_gpu_trace")
    assert {row["Name"]: row["Device"] for row in trace} == {"a": "GPU a (0)", "b": "GPU b (0)"}
    assert len(stats("both.sqlite", "cuda_kern_exec_trace")) == 2


def test_an_inner_weft_can_leave_cuda_out(gpu):
    inner = profile_command([gpu.player, script(["start", *launch()])], "-t osrt")
    run(WEFT, "profile", "-o", "outer", *inner, env=gpu.environment())
    assert not kernel_names() and not activity("KERNEL", "outer.sqlite")


@pytest.mark.parametrize(
    "flag", ["--cudabacktrace=fast", "--cudabacktrace=sync:soon", "--cuda-graph-trace=edge"]
)
def test_a_wrong_value_is_named(flag):
    assert flag.split("=")[1] in weft("profile", flag, "true", status=2).stderr


def test_a_gpu_keeps_its_id_however_large(gpu):
    devices = [0, 1023, 1024, 70000, (1 << 32) - 2]
    gpu.play(["start", LAUNCH, "mark", *(kernel(deviceId=id) for id in devices), "until 5000"])
    assert [row["deviceId"] for row in activity("KERNEL")] == devices
    shown = [row["Device"] for row in stats(REPORT, "cuda_gpu_trace")]
    assert all(str(id) in name for id, name in zip(devices, shown, strict=True))
    assert_readers_agree(REPORT)
    weft("merge", "-o", "merged", REPORT)
    assert [row["deviceId"] for row in activity("KERNEL", "merged.sqlite")] == devices
