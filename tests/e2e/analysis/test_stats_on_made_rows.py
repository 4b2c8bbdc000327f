"""Reports on rows with known answers, in weft's tables and in those of a real export."""

import random

import pytest

from harness import sql, stats, weft
from stats_support import MAIN, PROCESS, WORKER, MadeReport, assert_summary, csv_lines, weft_ddl

LIBC = "/lib/libc.so.6"


@pytest.fixture(params=["weft", "nsight"])
def made(request):
    if request.param == "weft":
        return MadeReport(weft_ddl())
    saxpy = request.getfixturevalue("exports") / "2022.2-saxpy.sqlite"
    tables = sql(saxpy, "SELECT sql FROM sqlite_master WHERE sql NOTNULL")
    return MadeReport(";\n".join(statement for statement, in tables))


@pytest.fixture
def own():
    made = MadeReport(weft_ddl())
    made.add("META_DATA_EXPORT", name="WEFT_FORMAT_VERSION", value="1")
    return made


def add_stack(made, *frames):
    """Adds (function, module) frames, innermost first, to the dense tables."""
    count, = made.db.execute("SELECT count(*) FROM WEFT_FRAMES").fetchone()
    for id, (function, module) in enumerate(frames, count + 1):
        made.add("WEFT_FRAMES", id=id, symbol=function, module=module)
        made.add("WEFT_STACK_FRAMES", id=id, frameId=id)
    made.add("WEFT_STACKS", id=count + 1, firstFrame=count + 1, depth=len(frames))
    return count + 1


@pytest.mark.parametrize("report, table, column, extra, labels", [
    ("cublas_sum", "CUBLAS_EVENTS", "nameId", {}, ""),
    ("cudnn_sum", "CUDNN_EVENTS", "nameId", {}, ""),
    ("openmp_sum", "OPENMP_EVENT_KIND_WORKSHARE", "nameId", {}, ""),
    ("openmpevtsum", "OPENMP_EVENT_KIND_MUTEX_WAIT", "nameId", {}, ""),
    ("opengl_api_sum", "OPENGL_API", "nameId", {}, ""),
    ("vulkan_api_sum", "VULKAN_API", "nameId", {}, ""),
    ("dx12_api_sum", "DX12_API", "nameId", {}, ""),
    ("opengl_khr_range_sum", "KHR_DEBUG_EVENTS", "textId", {"eventClass": 62}, ""),
    ("opengl_khr_gpu_range_sum", "KHR_DEBUG_EVENTS", "textId", {"eventClass": 63}, ""),
    ("vulkan_marker_sum", "VULKAN_DEBUG_API", "textId", {}, ""),
    ("vulkan_gpu_marker_sum", "VULKAN_WORKLOAD", "textId", {}, ""),
    ("dx11_pix_sum", "D3D11_PIX_DEBUG_API", "textId", {}, ""),
    ("dx12_pix_sum", "D3D12_PIX_DEBUG_API", "textId", {}, ""),
    ("dx12_pix_sum", "DX12_API", "textId", {}, ""),
    ("dx12_gpu_marker_sum", "DX12_WORKLOAD", "textId", {}, ""),
    ("gpu_workload_sum", "OPENGL_WORKLOAD", "nameId", {}, "OpenGL,"),
    ("gpu_workload_sum", "VULKAN_WORKLOAD", "nameId", {}, "Vulkan,"),
    ("gpu_workload_sum", "DX12_WORKLOAD", "nameId", {}, "Direct3D 12,"),
    ("cuda_graph_sum", "CUDA_GRAPH_EVENTS", "nameId", {}, "Creation,"),
    ("cuda_graph_sum", "CUPTI_ACTIVITY_KIND_KERNEL", "demangledName", {"graphNodeId": 4},
     "Kernel node,"),
])
def test_summaries_by_name(made, report, table, column, extra, labels):
    for start, length, name in [(0, 10, "a"), (100, 40, "b"), (200, 20, "a"), (300, 130, "a")]:
        made.span(table, start, length, **{column: name}, **extra)
    assert csv_lines(made.save(), report) == [
        f"80.0,160,3,53.3,20.0,10,130,66.6,{labels}a",
        f"20.0,40,1,40.0,40.0,40,40,0.0,{labels}b",
    ]


def test_markers_and_work_are_kept_apart(made):
    made.span("VULKAN_WORKLOAD", 0, 100, nameId="label", textId="frame")
    made.span("VULKAN_WORKLOAD", 10, 30, nameId="vkQueueSubmit")
    made.span("KHR_DEBUG_EVENTS", 0, 5, textId="on the CPU", eventClass=62)
    made.span("VULKAN_API", 0, 0, nameId="tracing began", eventClass=55)
    path = made.save()
    assert [row["Name"] for row in stats(path, "gpu_workload_sum")] == ["vkQueueSubmit"]
    assert [row["Range"] for row in stats(path, "vulkan_gpu_marker_sum")] == ["frame"]
    assert stats(path, "opengl_khr_gpu_range_sum") == stats(path, "vulkan_api_sum") == []


def test_vulkan_pipelines_and_trace(made):
    made.add("ThreadNames", nameId="render", priority=20, globalTid=MAIN)
    for id, start, flags in [(1, 500, 3), (2, 100, 1), (3, 900, 0)]:
        made.span("VULKAN_API", start, 50, id=id, nameId="vkCreate", globalTid=MAIN, eventClass=53,
                  contextId=7, correlationId=id)
        made.add("VULKAN_PIPELINE_CREATION_EVENTS", id=id, duration=10 * id, flags=flags,
                 traceEventId=id)
    made.add("VULKAN_PIPELINE_STAGE_EVENTS", id=1, duration=40, flags=3, creationEventId=2)
    path = made.save()

    def feedback(*flags):
        rows = stats(path, "vulkan_pipeline_sum", *flags)
        return [(row["Object"], row["Cache"], row["Total Time (ns)"]) for row in rows]

    assert feedback() == [("Stage", "Hit", "40"), ("Pipeline", "Unknown", "30"),
                          ("Pipeline", "Miss", "20"), ("Pipeline", "Hit", "10")]
    assert feedback("--filter-time", "400/600") == [("Pipeline", "Hit", "10")]
    assert csv_lines(path, "vulkan_api_trace")[0] == "100,50,vkCreate,53,7,2,100,100,20,render"


def test_context_switches_and_lost_events(made):
    events = [(1, 0, 8, 5), (2, 100, 7, 5), (3, 100, 8, 6), (4, 150, 7, 6), (5, 200, 8, 5),
              (9, 900, 7, 5), (10, 1000, 8, 5), (11, 1050, 7, 5)]
    for number, time, tag, context in reversed(events):
        made.add("FECS_EVENTS", seqNo=number, timestamp=time, tag=tag, contextId=context, gpuId=0,
                 globalPid=PROCESS)
    made.add("FECS_EVENTS", seqNo=77, timestamp=50, tag=8, contextId=5, gpuId=1)
    assert csv_lines(made.save(), "gpu_ctxsw_sum") == [
        "75.0,150,2,75.0,75.0,50,100,35.4,3,0,100,5",
        "25.0,50,1,50.0,50.0,50,50,0.0,0,0,100,6",
    ]


def test_sli(made):
    for frame in 1, 2:
        made.span("SLI_QUERIES", 0, 1, gpu=0, occQueryIssued=frame, amountOfTransferredData=50)
        made.span("SLI_P2P", 0, 7, gpu=1, resourceSize=100 * frame, transferSkipped=1)
        made.span("SLI_STATS", 0, 1, gpu=0, countStats=frame, minPbSize=9 - frame, maxPbSize=frame)
    assert set(csv_lines(made.save(), "sli_sum")) >= {
        "2,0,Queries,Frames", "3,0,Queries,Occlusion queries issued",
        "100,0,Queries,Data transferred",
        "14,1,Transfers,Time (ns)", "300,1,Transfers,Resource size", "2,1,Transfers,Skipped",
        "2,0,Statistics,Frames measured", "7,0,Statistics,Smallest push buffer",
        "2,0,Statistics,Largest push buffer",
    }


def test_unified_memory(made):
    for kind, address, size in [(11, 0x2000, 3e6), (11, 0x2000, 1e6), (12, 0x1000, 2e6), (1, 0, 9)]:
        made.span("CUPTI_ACTIVITY_KIND_MEMCPY", 0, 1000000, copyKind=kind, virtualAddress=address,
                  bytes=size)
    for address, code in [(0x1000, "fill"), (0x1000, "check"), (0x3000, "check")]:
        made.add("CUDA_UM_CPU_PAGE_FAULT_EVENTS", start=0, address=address, CpuInstruction=code)
    made.span("CUDA_UM_GPU_PAGE_FAULT_EVENTS", 0, 5, address=0x2000, numberOfPageFaults=6)
    path = made.save()
    assert csv_lines(path, "um_sum") == [
        "0x2000,4.000,0.000,0,6,2000.000", "0x1000,0.000,2.000,2,0,2000.000",
        "0x3000,0.000,0.000,1,0,"]
    assert csv_lines(path, "um_total_sum") == ["4.000,2.000,3,6,0x1000,0x3000"]
    assert csv_lines(path, "um_cpu_page_faults_sum") == ["2,check", "1,fill"]


def test_etw_and_generic_events(made):
    has_old_name = made.db.execute("PRAGMA table_info(ETW_EVENTS_DEPRECATED_TABLE)").fetchall()
    made.span("ETW_EVENTS_DEPRECATED_TABLE" if has_old_name else "ETW_EVENTS", 0, 8,
              providerName="DxgKrnl", taskName="Present")
    made.add("GENERIC_EVENT_SOURCES", sourceId=1, data='{"Name": "FTrace"}')
    made.add("GENERIC_EVENT_TYPES", typeId=1, sourceId=1, data='{"Name": "irq"}')
    made.add("GENERIC_EVENT_TYPES", typeId=2, sourceId=1, nameId="wakeup", data="{")
    for time, type in [(5, 2), (3, 2), (9, 1), (4, 3)]:
        made.add("GENERIC_EVENTS", timestamp=time, typeId=type)
    path = made.save()
    assert csv_lines(path, "etw_sum") == ["100.0,8,1,8.0,8.0,8,8,0.0,DxgKrnl,Present"]
    assert csv_lines(path, "generic_sum") == ["2,3,5,2,FTrace,wakeup", "1,9,9,1,FTrace,irq",
                                              "1,4,4,3,,"]


def test_program_output_and_diagnostics(made):
    made.add("ProcessStreams", globalPid=PROCESS, filenameId="stdout", contentId="one\n\nthree")
    made.add("DIAGNOSTIC_EVENT", timestamp=7, severity=2, source=2, text="lost", globalPid=PROCESS)
    path = made.save()
    assert csv_lines(path, "process_streams") == ["100,stdout,1,one", "100,stdout,2,",
                                                  "100,stdout,3,three"]
    assert csv_lines(path, "diagnostics") == ["7,Warning,Daemon,100,lost"]
    assert "has 1 warning; see: weft stats -r diagnostics" in weft("stats", path).stderr


def test_nvtx_names_styles_and_nesting(made):
    def add(start, end, type=59, thread=MAIN, **row):
        made.add("NVTX_EVENTS", start=start, end=end, eventType=type, globalTid=thread, **row)

    made.add("ANALYSIS_DETAILS", duration=1000)
    add(20, 30, text="inner")
    add(40, 70, textId="inner")
    add(10, 100, text="outer", domainId=1)
    add(900, None, text="open", thread=WORKER)
    add(0, 5, type=60, text="outer", domainId=1, thread=MAIN + (1 << 24))
    add(0, None, type=75, text="io", domainId=1)
    add(50, None, type=34, text="mark")
    path = made.save()
    assert_summary(stats(path, "nvtx_sum"), [
        (10, "PushPop", ":inner"), (30, "PushPop", ":inner"), (90, "PushPop", "io:outer"),
        (100, "PushPop", ":open"), (5, "StartEnd", ":outer")])
    assert [row["Range"] for row in stats(path, "nvtxppsum")] == [":open", "io:outer", ":inner"]
    assert [row["Range"] for row in stats(path, "nvtx_startend_sum")] == [":outer"]
    assert csv_lines(path, "nvtx_pushpop_trace") == [
        "10,100,90,40,50,io:outer,100,100,0,2,3,,:3,io:outer",
        "20,30,10,0,10,:inner,100,100,1,0,1,3,:3:1,'--:inner",
        "40,70,30,0,30,:inner,100,100,1,0,2,3,:3:2,'--:inner",
        "900,1000,100,0,100,:open,100,101,0,0,4,,:4,:open",
    ]


def test_projection_follows_the_launching_thread_and_process(made):
    other = MAIN + (1 << 24)
    for start, length, text in [(0, 100, "step"), (10, 20, "step"), (50, 10, "idle")]:
        made.span("NVTX_EVENTS", start, length, eventType=59, text=text, globalTid=MAIN)
    for thread, id, call, kernel in [(MAIN, 1, 15, 500), (MAIN, 2, 70, 300), (WORKER, 3, 55, 900),
                                     (other, 1, 55, 2000), (MAIN, 4, 100, 3000)]:
        made.span("CUPTI_ACTIVITY_KIND_RUNTIME", call, 2, globalTid=thread, correlationId=id,
                  nameId="cudaLaunchKernel_v7000")
        made.span("CUPTI_ACTIVITY_KIND_KERNEL", kernel, 10, globalPid=thread >> 24 << 24,
                  correlationId=id, demangledName="k()", shortName="k")
    path = made.save()
    assert csv_lines(path, "nvtx_gpu_proj_trace") == [
        ":step,300,210,0,100,PushPop,100,100,2,0,1,1,,:1",
        ":step,500,10,10,20,PushPop,100,100,1,1,0,2,1,:1:2",
    ]
    assert csv_lines(path, "nvtx_gpu_proj_sum") == [
        ":step,PushPop,220,120,2,110.0,110.0,10,210,141.4,3,1.5,0.5,0.5"]
    assert csv_lines(path, "nvtx_kern_sum:base") == [
        ":step,PushPop,100,100,1,2,20,10.0,10.0,10,10,0.0,k"]
    assert_summary(stats(path, "cuda_gpu_kern_sum:nvtx-name:base"),
                   [(10, "step/k")] * 2 + [(10, "k")] * 3)


@pytest.mark.parametrize("seed", range(3))
def test_projection_agrees_with_a_look_at_every_launch(made, seed):
    dice = random.Random(seed)
    threads = [MAIN, WORKER]
    launches = [(dice.choice(threads), dice.randrange(1000), dice.randrange(5000),
                 dice.randrange(1, 300)) for _ in range(300)]
    for id, (thread, call, kernel, length) in enumerate(launches, 1):
        made.span("CUPTI_ACTIVITY_KIND_RUNTIME", call, 1, globalTid=thread, correlationId=id,
                  nameId="cudaLaunchKernel")
        made.span("CUPTI_ACTIVITY_KIND_KERNEL", kernel, length, globalPid=MAIN >> 24 << 24,
                  correlationId=id, demangledName="k()", shortName="k")
    expected = {}
    for number in range(200):
        thread, start = dice.choice(threads), dice.randrange(1000)
        length = dice.randrange(2 ** dice.randrange(11))
        made.span("NVTX_EVENTS", start, length, eventType=dice.choice([59, 60]), text=str(number),
                  globalTid=thread)
        inside = [(kernel, kernel + took) for who, call, kernel, took in launches
                  if who == thread and start <= call < start + length]
        if inside:
            first, last = min(inside)[0], max(end for _, end in inside)
            expected[f":{number}"] = (first, last - first, len(inside))
    columns = "Projected Start (ns)", "Projected Duration (ns)", "NumGPUOps"
    assert {row["Name"]: tuple(int(row[column]) for column in columns)
            for row in stats(made.save(), "nvtx_gpu_proj_trace")} == expected


def test_more_names_than_a_scan_remembers_still_add_up(made):
    names = 140_000
    made.db.execute(f"""
        INSERT INTO NVTX_EVENTS (start, end, eventType, text, globalTid)
        WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT {3 * names})
        SELECT 0, i % {names} + 1, 59, 'op ' || (i % {names} + 1), {MAIN} FROM n""")
    rows = [line.split(",") for line in csv_lines(made.save(), "nvtx_pushpop_sum")]
    assert [(row[1], row[2], row[-1]) for row in rows] == [
        (str(3 * time), "3", f":op {time}") for time in range(names, 0, -1)]


def test_samples_are_weighted_and_recursion_counts_once(own):
    walk, main = ("walk", "/bin/app"), ("main", "/bin/app")
    stacks = [add_stack(own, walk, walk, walk, main),
              add_stack(own, ("0x10", "[anon]"), ("0x30", "[anon]"), walk, main),
              add_stack(own, ("0x20", LIBC), ("[Broken backtraces]", "[Broken backtraces]")), 99]
    for id, (stack, weight) in enumerate(zip(stacks, [6, 2, 1, 1]), 1):
        own.add("COMPOSITE_EVENTS", id=id, start=id, globalTid=MAIN, cpuCycles=1)
        own.add("WEFT_SAMPLES", id=id, stackId=stack, weight=weight)
    own.add("COMPOSITE_EVENTS", id=9, start=9, globalTid=MAIN, cpuCycles=0)
    path = own.save()
    assert csv_lines(path, "cpu_func_sum") == [
        "60.0,6,80.0,8,walk,app", "20.0,2,20.0,2,[unresolved],[anon]",
        "10.0,1,10.0,1,0x20,libc.so.6", "10.0,1,10.0,1,[no stack],[no stack]",
        "0.0,0,80.0,8,main,app"]
    assert csv_lines(path, "cpu_func_sum:address")[1] == "20.0,2,20.0,2,0x10,[anon]"
    assert csv_lines(path, "cpu_module_sum", "--filter-time", "2/2") == [
        "100.0,2,100.0,2,[anon]", "0.0,0,100.0,2,/bin/app"]
    assert "10% of the stacks stop short" in weft("stats", path).stdout


def test_a_deadlock_shows_in_the_default_output(own):
    stack = add_stack(own, ("pthread_mutex_lock", LIBC), ("std::mutex::lock()", "/bin/app"),
                      ("transfer", "/bin/app"), ("main", "/bin/app"))
    own.add("ThreadNames", nameId="teller", globalTid=WORKER)
    own.span("OSRT_API", 10, 5, eventClass=27, nameId="pthread_mutex_lock", callchainId=stack)
    own.span("OSRT_API", 300, 700, eventClass=31, nameId="pthread_join", globalTid=MAIN)
    own.span("OSRT_API", 200, 800, eventClass=31, nameId="pthread_mutex_lock", globalTid=WORKER,
             callchainId=stack)
    path = own.save()
    assert csv_lines(path, "osrt_unfinished") == [
        "800,200,100,101,teller,pthread_mutex_lock,transfer,app", "700,300,100,100,,pthread_join,,"]
    assert csv_lines(path, "osrt_caller_sum") == [
        "100.0,5,1,5.0,5.0,5,5,0.0,pthread_mutex_lock,transfer,app"]
    assert "OS Calls That Never Returned" in weft("stats", path).stdout


def test_thread_states_from_switches(own):
    own.span("WEFT_THREADS", 0, 1000, globalTid=MAIN)
    own.span("WEFT_THREADS", 100, 500, globalTid=WORKER)
    own.add("ThreadNames", nameId="loader", globalTid=WORKER)
    own.add("PROCESSES", globalPid=PROCESS, name="app")
    for thread, time, state in [(MAIN, 200, 1), (MAIN, 250, None), (MAIN, 700, 7), (WORKER, 600, 5),
                                (WORKER, 150, None)]:
        own.add("SCHED_EVENTS", start=time, globalTid=thread, isSchedIn=state is None,
                threadState=state)
    path = own.save()
    assert csv_lines(path, "thread_sum") == ["65.0,650,50,300,0,2,100,100,app,",
                                             "90.0,450,50,0,0,1,100,101,app,loader"]
    assert csv_lines(path, "thread_sum", "--filter-time", "650/750") == [
        "50.0,50,0,50,0,1,100,100,app,"]


def test_the_first_thread_lives_from_its_exec(own):
    own.span("WEFT_THREADS", 0, 1000, globalTid=MAIN)
    own.add("SCHED_EVENTS", start=200, globalTid=MAIN, isSchedIn=1)
    own.add("SCHED_EVENTS", start=800, globalTid=MAIN, isSchedIn=0, threadState=7)
    assert csv_lines(own.save(), "thread_sum") == ["75.0,600,0,200,0,1,100,100,,"]


def test_a_thread_of_an_export_has_the_name_given_through_nvtx(made):
    made.add("ThreadNames", nameId="app", globalTid=WORKER)
    made.add("NVTX_EVENTS", start=0, eventType=39, text="loader", globalTid=WORKER)
    made.span("CUPTI_ACTIVITY_KIND_RUNTIME", 0, 5, globalTid=WORKER, nameId="cudaFree")
    assert stats(made.save(), "cuda_api_trace")[0]["Thread Name"] == "loader"


def test_thread_states_from_proc_cannot_be_cut_by_a_window(own):
    own.span("WEFT_THREADS", 0, 1000, globalTid=MAIN, runningTime=600, runnableTime=100)
    path = own.save()
    assert csv_lines(path, "thread_sum") == ["60.0,600,100,300,0,,100,100,,"]
    assert csv_lines(path, "thread_sum", "--filter-time", "/400") == [",,,,400,,100,100,,"]


def test_a_summary_read_on_several_threads_is_exact(own):
    numbers = random.Random(1)
    spans = [(numbers.randrange(10**6), f"range {numbers.randrange(9)}") for _ in range(90000)]
    own.db.executemany(
        "INSERT INTO NVTX_EVENTS (start, end, eventType, text) VALUES (5, 5 + ?, 59, ?)", spans)
    assert_summary(stats(own.save(), "nvtx_pushpop_sum"),
                   [(length, ":" + text) for length, text in spans])
