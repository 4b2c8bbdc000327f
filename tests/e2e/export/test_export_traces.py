"""weft export --type perfetto and chrome."""

import json
import os
import random
from collections import Counter
from pathlib import Path

import pytest
from harness import sql, weft
from outside_readers import PerfettoTrace, Slice, chromium, protoc_packets, speedscope, trace_viewer
from planting import HOSTILE, MS, US, Planted, process, thread


def perfetto(report, *flags):
    weft("export", "-f", "true", "-o", "out.pftrace", *flags, report)
    return PerfettoTrace("out.pftrace")


def chrome(report, *flags):
    return json.loads(weft("export", "-t", "chrome", "-o", "-", *flags, report).stdout)


@pytest.fixture
def step():
    """One step of a GPU program, with its rows in no useful order."""
    with Planted() as report:
        report.name_thread("main", thread(1))
        report.add("ANALYSIS_DETAILS", duration=200 * US)
        report.os_call("ioctl", 11 * US, 12 * US, stack=["main", "launch", "libc:ioctl"])
        report.range("inner", 10 * US, 30 * US, uint64Value=7)
        report.range("next", 30 * US, 100 * US, doubleValue=0.25)
        report.range("step", 10 * US, 100 * US)
        report.range("mark", 40 * US, None, eventType=34)
        report.range("left open", 150 * US, None)
        launch = report.cuda_call("cudaLaunchKernel_v7000", 10 * US, 20 * US)
        report.kernel("scale", 25 * US, 45 * US, launch, gridX=64)
        graph = report.cuda_call("cudaGraphLaunch_v10000", 50 * US, 60 * US)
        report.kernel("first", 61 * US, 70 * US, graph)
        report.gpu_work("MEMCPY", 62 * US, 80 * US, graph, copyKind=2, streamId=8, srcKind=2)
        report.kernel("orphan", 90 * US, 95 * US, 9999)
        report.kernel("elsewhere", 91 * US, 92 * US, launch, globalPid=process(200), streamId=9)
        report.samples(1, ["main", "solve"], start=35 * US)
        for time, state in (5, "in"), (40, "blocked"), (50, "in"), (120, "ended"):
            report.switch(time * US, state)
        for time, state in (20, "in"), (50, "preempted"), (70, "in"), (80, "ended"):
            report.switch(time * US, state, thread(2))
    return report.path


FLOWS = [("cudaLaunchKernel", "scale"), ("cudaGraphLaunch", "first"),
         ("cudaGraphLaunch", "Memcpy Device-to-Host")]
RUNNING = [(5, 1), (20, 2), (40, 1), (50, 0), (50, 1), (70, 2), (80, 1), (120, 0)]


def test_perfetto_has_nested_tracks_flows_counters_and_stacks(step):
    trace = perfetto(step)
    assert [each for each in trace.slices if each.track == "main"] == [
        Slice("main", "step", 10 * US, 100 * US, None),
        Slice("main", "inner", 10 * US, 30 * US, "step"),
        Slice("main", "cudaLaunchKernel", 10 * US, 20 * US, "inner"),
        Slice("main", "ioctl", 11 * US, 12 * US, "cudaLaunchKernel"),
        Slice("main", "next", 30 * US, 100 * US, "step"),
        Slice("main", "mark", 40 * US, 40 * US, "next"),
        Slice("main", "cudaGraphLaunch", 50 * US, 60 * US, "next"),
        Slice("main", "left open", 150 * US, 200 * US, None),
    ]
    named = {each.name: each for each in trace.slices}
    assert named["scale"] == Slice("GPU 0 stream 7", "scale", 25 * US, 45 * US, None)
    assert named["scale"].details["gridX"] == 64
    assert named["scale"].details["demangledName"] == "void scale()"
    assert named["Memcpy Device-to-Host"].details["srcKind"] == "Device"
    assert named["inner"].details == {"uint64Value": 7}
    assert named["next"].details == {"doubleValue": 0.25}
    assert named["left open"].details == {"unfinished": 1}
    assert named["ioctl"].stack == ["main", "launch", "ioctl"]
    assert named["Blocked"] == Slice("main 1: State", "Blocked", 40 * US, 50 * US, None)
    assert named["Preempted"] == Slice("Thread 2: State", "Preempted", 50 * US, 70 * US, None)
    assert [(call.name, work.name) for call, work in trace.flows] == FLOWS
    assert trace.counters == {"Running threads": [(time * US, n) for time, n in RUNNING]}
    assert trace.samples == [(35 * US, 1, ["main", "solve"])]


def test_chromes_own_importer_reads_the_json(step):
    weft("export", "-o", "out.json", step)
    (model,) = trace_viewer("out.json")
    assert model["warnings"] == []
    assert ["main", "step", "inner", None] in model["slices"]
    assert ["main", "cudaLaunchKernel", "ioctl", ["ioctl", "launch", "main"]] in model["slices"]
    assert ["main 1: Samples", None, "solve", ["solve", "main"]] in model["slices"]
    assert ["GPU 0 stream 7", None, "scale", None] in model["slices"]
    assert [(call[0], work[0]) for call, work in model["flows"]] == FLOWS
    assert model["counters"] == [["Running threads", [n for _, n in RUNNING]]]


def test_speedscope_reads_the_json():
    with Planted() as report:
        report.range("inner", 1 * MS, 4 * MS)
        report.range("outer", 0, 10 * MS)
    weft("export", "-o", "out.json", report.path)
    assert speedscope("out.json") == {"outer": ("10.00ms", "7.00ms"), "inner": ("3.00ms", "3.00ms")}


@pytest.mark.heavy
def test_the_field_numbers_also_decode_a_trace_that_chromium_wrote():
    chromium("about:blank", "--trace-startup=toplevel,toplevel.flow,navigation",
             "--trace-startup-duration=1", "--trace-startup-format=proto",
             f"--trace-startup-file={Path('real.pftrace').resolve()}")
    packets = protoc_packets("real.pftrace")
    tracks = [track for packet in packets for track in packet["track_descriptor"]]
    assert "CrBrowserMain" in {each["thread_name"][0] for t in tracks for each in t["thread"]}
    assert "Browser" in {name for t in tracks for p in t["process"] for name in p["process_name"]}
    interned = [data for packet in packets for data in packet["interned_data"]]
    assert "toplevel" in {each["str"][0] for data in interned for each in data["event_categories"]}
    events = [event for packet in packets for event in packet["track_event"]]
    assert {name for event in events for name in event} >= {
        "type", "track_uuid", "name_iid", "category_iids", "debug_annotations", "flow_ids",
        "terminating_flow_ids"}


def test_spans_that_cross_each_other_all_keep_their_times():
    chance = random.Random(1)
    spans = [(f"r{i}", start := chance.randrange(300), start + chance.randrange(40))
             for i in range(1000)]
    with Planted() as report:
        for name, start, end in spans:
            report.range(name, start, end, eventType=chance.choice([59, 60]))
    trace = perfetto(report.path)
    assert sorted((each.name, each.start, each.end) for each in trace.slices) == sorted(spans)
    assert len(trace.tracks) < 100, "overflow tracks are reused"


def test_hosts_that_share_ids_stay_apart():
    with Planted() as report:
        for host in 1, 2:
            report.range("work", 0, 10, thread(1, host=host))
    spans = [event for event in chrome(report.path)["traceEvents"] if event["ph"] == "X"]
    assert len({event["pid"] for event in spans}) == len({event["tid"] for event in spans}) == 2
    assert (spans[0]["pid"], spans[0]["tid"]) == (100, 1)


def test_gpu_memory_is_a_counter_of_what_is_in_use():
    with Planted() as report:
        for time, size, is_freed in (30, 1000, 1), (10, 1000, 0), (20, 500, 0):
            report.add("CUDA_GPU_MEMORY_USAGE_EVENTS", start=time, globalPid=process(), deviceId=0,
                       bytes=size, memoryOperationType=is_freed)
    name = "GPU 0: Memory in use"
    assert perfetto(report.path).counters == {name: [(10, 1000), (20, 1500), (30, 500)]}
    assert perfetto(report.path, "--filter-time", "15/25").counters == {
        name: [(15, 1000), (20, 1500)]}
    assert perfetto(report.path, "--filter-time", "22/25").counters == {name: [(22, 1500)]}


def test_other_sources_get_their_names_and_tracks():
    with Planted() as report:
        report.add("GENERIC_EVENT_TYPES", typeId=5, data='{"Name": "sched_wakeup"}')
        report.add("GENERIC_EVENTS", timestamp=1, typeId=5, data='{"cpu": "2"}')
        report.add("OPENMP_EVENT_KIND_PARALLEL", start=2, end=9, globalTid=thread(1),
                   nameId=report.string("Parallel"))
        for table, name, start in ("API", "vkQueueSubmit", 3), ("WORKLOAD", "Commands", 10):
            report.add(f"VULKAN_{table}", start=start, end=start + 1, globalTid=thread(1),
                       correlationId=1, nameId=report.string(name))
        report.kernel("same id, other API", 20, 21, 1)
        report.range("physics", 0, None, eventType=75, domainId=3)
        report.range("solve", 30, 40, eventType=60, domainId=3)
    trace = perfetto(report.path)
    assert trace.slices == [
        Slice("Thread", "sched_wakeup", 1, 1, None),
        Slice("Thread", "Parallel", 2, 9, None),
        Slice("Thread", "vkQueueSubmit", 3, 4, "Parallel"),
        Slice("GPU 0: Vulkan", "Commands", 10, 11, None),
        Slice("GPU 0 stream 7", "same id, other API", 20, 21, None),
        Slice("Thread 1: NVTX start/end", "solve", 30, 40, None),
    ]
    assert trace.slices[0].details == {"data": '{"cpu": "2"}'}
    assert trace.slices[-1].details == {"domain": "physics"}
    assert trace.flows == [(trace.slices[2], trace.slices[3])]


def test_a_registered_name_comes_before_the_text_as_in_the_reports():
    with Planted() as report:
        report.range("text", 0, 1, textId=report.string("registered"))
        report.range("dangling", 2, 3, textId=999)
        report.add("GENERIC_EVENTS", timestamp=4, typeId=6)
    assert [each.name for each in perfetto(report.path).slices] == [
        "registered", "dangling", "Type 6"]


def test_a_filter_keeps_whole_events_and_no_half_of_a_flow(step):
    trace = perfetto(step, "--filter-time", "22us/28us")
    assert {each.name for each in trace.slices} == {"step", "inner", "scale", "Running"}
    assert trace.flows == []
    assert "ioctl" in {each.name for each in perfetto(step, "--filter-nvtx", "inner").slices}
    refusal = weft("export", "-t", "chrome", "--filter-time", "1s/", step, status=1).stderr
    assert "no events in that stretch of time" in refusal


def test_odd_names_and_times_stay_readable():
    with Planted() as report:
        report.name_thread(HOSTILE, thread(1))
        report.range(HOSTILE, -5, 2**63 - 1, doubleValue=float("inf"))
        report.range("backwards", 20, 10)
    name = HOSTILE.decode(errors="replace")
    assert perfetto(report.path).slices == [
        Slice(name, name, 0, 2**63 - 1, None), Slice(name, "backwards", 20, 20, name)]
    first = next(event for event in chrome(report.path)["traceEvents"] if event["ph"] == "X")
    assert (first["name"], first["args"]) == (name, {"doubleValue": None})


def test_more_events_than_fit_in_memory_come_out_in_order(tmp_path):
    count = 250_000
    with Planted() as report:
        report.db.execute(f"""
            WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT {count})
            INSERT INTO NVTX_EVENTS (start, end, eventType, text, globalTid)
            SELECT i * 7919 % {count} * 1000, i * 7919 % {count} * 1000 + 1, 59, 'r', 1 FROM n""")
    (tmp_path / "scratch").mkdir()
    weft("export", "-o", "out.json", report.path, env={**os.environ, "TMPDIR": "scratch"})
    events = json.loads(Path("out.json").read_text())["traceEvents"]
    assert [event["ts"] for event in events if event["ph"] == "X"] == list(range(count))
    assert os.listdir("scratch") == []

    failure = weft("export", "-o", "again.json", report.path, status=1,
                   env={**os.environ, "TMPDIR": "absent"})
    assert "absent" in failure.stderr and not list(tmp_path.glob("again*"))


def rows_of(report, table, query):
    return sql(report, query) if sql(report, "SELECT 1 FROM sqlite_master WHERE name = ?",
                                     table) else []


def launched_work(report):
    """The correlation id of each GPU operation whose call is in the file."""
    return Counter(
        correlation
        for kind in ("KERNEL", "MEMCPY", "MEMSET", "GRAPH_TRACE")
        for correlation, in rows_of(report, f"CUPTI_ACTIVITY_KIND_{kind}", f"""
            SELECT correlationId FROM CUPTI_ACTIVITY_KIND_{kind}
            WHERE (globalPid >> 24, correlationId) IN
                (SELECT globalTid >> 24, correlationId FROM CUPTI_ACTIVITY_KIND_RUNTIME)""")
    )


@pytest.mark.parametrize("version", ["2022.2", "2023.1", "2024.5", "2025.3", "2025.5", "2026.1",
                                     pytest.param("2026.2", marks=pytest.mark.heavy)])
def test_real_exports_keep_every_kernel_range_and_launch_in_perfetto(exports, version):
    (report,) = exports.glob(f"{version}-*.sqlite")
    trace = perfetto(report)
    spans = Counter((each.name, each.start, each.end) for each in trace.slices)
    assert spans >= Counter(sql(report, """
        SELECT value, start, end FROM CUPTI_ACTIVITY_KIND_KERNEL
        JOIN StringIds ON id = shortName"""))
    assert spans >= Counter(rows_of(report, "NVTX_EVENTS", """
        SELECT coalesce(text, value), start, end FROM NVTX_EVENTS LEFT JOIN StringIds ON id = textId
        WHERE eventType IN (59, 60) AND end NOTNULL AND coalesce(text, value) NOTNULL"""))
    ids = [(call.details["correlationId"], work.details["correlationId"])
           for call, work in trace.flows]
    assert all(call == work for call, work in ids)
    assert Counter(call for call, _ in ids) == launched_work(report)


@pytest.mark.heavy
def test_real_exports_open_in_chromes_importer_without_warnings(exports):
    reports = [exports / f"{name}.sqlite"
               for name in ("2022.2-saxpy", "2025.3-cupy", "2025.5-graphs")]
    for report in reports:
        weft("export", "-t", "chrome", report)
    for report, model in zip(reports, trace_viewer(*(f"{each.stem}.json" for each in reports))):
        assert model["warnings"] == [], report
        assert len(model["flows"]) == launched_work(report).total(), report
        assert all(call[1] == work[1] for call, work in model["flows"]), report
