"""frame_sum, frame_trace, the stutter rule and the frame and queue lanes, on planted rows."""

import json
import random
import statistics

import pytest
from harness import sql, stats, weft
from outside_readers import PerfettoTrace
from planting import HOSTILE, MS, Planted, process, thread
from stats_support import MadeReport
from viewing import Viewer

VULKAN, OPENGL, DX12 = 53, 2, 41
GPU = "h1.p100.g0"


class Game(Planted):
    """Times are in milliseconds, from the end of the last present."""

    def __init__(self):
        super().__init__()
        self.now = 0
        self.present(0, 0)

    def at(self, start, end):
        return {"start": self.now + round(start * MS), "end": self.now + round(end * MS)}

    def call(self, name, start, end, who=thread(1), table="VULKAN_API"):
        self.add(table, **self.at(start, end), nameId=name, globalTid=who)

    def work(self, start, end, table="VULKAN_WORKLOAD", who=thread(1), **more):
        self.add(table, **self.at(start, end), nameId="Command buffer", globalTid=who, **more)

    def present(self, start, end):
        self.call("vkQueuePresentKHR", start, end)
        self.add("WEFT_PRESENTS", **self.at(start, end), eventClass=VULKAN, globalTid=thread(1))
        self.now += round(end * MS)


def test_the_summary_agrees_with_plain_arithmetic():
    chance = random.Random(1)
    times = [chance.randrange(10 * MS, 15 * MS) for _ in range(250)]
    times[40], times[90], times[200] = 50 * MS, 70 * MS, 90 * MS
    with Game() as game:
        for time in times:
            game.present(time / MS, time / MS)
    (row,) = stats(game.path, "frame_sum")
    expected = {
        "Frames": 250, "FPS": 250e9 / sum(times), "1% Low FPS": 3e9 / (210 * MS),
        "Avg (ns)": statistics.mean(times), "Med (ns)": statistics.median(times),
        "P99 (ns)": sorted(times)[247], "Max (ns)": 90 * MS, "Stutters": 3, "CPU Paced (%)": 100,
    }
    assert {name: float(row[name]) for name in expected} == pytest.approx(expected, abs=0.051)
    assert row["GPU Med (ns)"] == ""
    assert [int(row["Duration (ns)"]) for row in stats(game.path, "frame_trace")] == times
    (row,) = stats(game.path, "frame_sum", "--filter-time", f"1/{sum(times[:10]) - 1}")
    assert row["Frames"] == "10"


@pytest.mark.parametrize("pace, cpu, gpu, wait, work", [
    ("CPU", 9, 3, None, [(1, 4)]),
    ("GPU", 2, 10, ("vkWaitForFences", 2, 9), [(0, 6), (4, 10)]),
    ("GPU", 9, 9.5, None, [(0, 9.5)]),  # another thread does the waiting
    ("GPU", 3, 6, ("vkQueueWaitIdle", 3, 9), [(3, 9)]),  # they take turns
    ("CPU", 6, 3, ("vkQueueWaitIdle", 6, 9), [(6, 9)]),
    ("Present", 2, 4, ("vkAcquireNextImageKHR", 0, 7), [(0, 4)]),
    ("Sleep", 3, 2, ("clock_nanosleep", 3, 9), [(1, 3)]),
    ("Unknown", 2, None, ("vkWaitForFences", 2, 9), []),
])
def test_what_sets_the_pace(pace, cpu, gpu, wait, work):
    with Game() as game:
        for _ in range(5):
            if wait:
                game.call(*wait, table="VULKAN_API" if "vk" in wait[0] else "OSRT_API")
            for start, end in work:
                game.work(start, end)
            # None of these counts.
            game.call("vkWaitForFences", 0, 10, thread(2))
            game.work(0, 10, who=thread(1, pid=200))
            game.work(0, 10, textId="a label")
            game.call("nanosleep", 9.2, 9.8, table="OSRT_API")
            game.present(9, 10)
    (row,) = stats(game.path, "frame_sum")
    assert (row["Pace"], float(row["CPU Med (ns)"])) == (pace, cpu * MS)
    assert row["GPU Med (ns)"] == (f"{gpu * MS:.1f}" if gpu else "")


def test_cpu_and_gpu_times_agree_with_counting_each_nanosecond():
    chance = random.Random(2)
    busy = {"VULKAN_API": set(), "DX12_WORKLOAD": set()}
    ends = sorted(chance.sample(range(3000), 40))
    with Planted() as report:
        for table, moments in busy.items():
            for start in chance.sample(range(3000), 100):
                length = chance.randrange(40)
                report.span(table, start, length, nameId="vkWaitForFences", globalTid=thread(1))
                moments.update(range(start, start + length))
        for end in chance.sample(ends, len(ends)):
            report.span("WEFT_PRESENTS", end, 0, eventClass=DX12, globalTid=thread(1))
    frames = [set(range(start, end)) for start, end in zip(ends, ends[1:])]
    rows = stats(report.path, "frame_trace")
    assert [(int(row["CPU (ns)"]), int(row["GPU (ns)"])) for row in rows] == [
        (len(each - busy["VULKAN_API"]), len(each & busy["DX12_WORKLOAD"])) for each in frames]


def test_windows_apis_and_processes_are_kept_apart():
    owners = [(100, OPENGL, 7, 10), (100, OPENGL, 5, 20), (100, DX12, 7, 30), (200, OPENGL, 7, 40)]
    with Planted() as report:
        for pid, api, surface, period in owners:
            for i in range(1, 4):
                report.span("WEFT_PRESENTS", i * period, 1, eventClass=api, surfaceId=surface,
                            globalTid=thread(i, pid))
    assert [[row[name] for name in ("PID", "API", "Window", "Max (ns)")]
            for row in stats(report.path, "frame_sum")] == [
        ["100", "Direct3D 12", "1", "30"], ["100", "OpenGL", "1", "10"],
        ["100", "OpenGL", "2", "20"], ["200", "OpenGL", "1", "40"]]


def test_an_export_has_the_frames_of_its_calls(exports):
    tables = sql(exports / "2022.2-saxpy.sqlite", "SELECT sql FROM sqlite_master WHERE sql NOTNULL")
    report = MadeReport(";\n".join(statement for statement, in tables))
    presents = {"OPENGL_API": "glXSwapBuffers", "VULKAN_API": "vkQueuePresentKHR",
                "DX12_API": "IDXGISwapChain::Present", "DXGI_API": "Present1"}
    for table, name in presents.items():
        for i in range(4):
            report.span(table, 100 * i, 10, nameId=name, globalTid=thread(1))
            report.span(table, 100 * i + 50, 10, nameId="GetLastPresentCount", globalTid=thread(1))
    report.span("VULKAN_WORKLOAD", 0, 400, nameId="vkQueueSubmit", globalTid=thread(1), contextId=3)
    path = report.save()
    assert {row["API"]: (row["Frames"], row["Max (ns)"], row["Pace"])
            for row in stats(path, "frame_sum")} == dict.fromkeys(
        ["OpenGL", "Vulkan", "Direct3D 12", "DXGI"], ("3", "100", "GPU"))
    with Viewer(path) as viewer:
        lanes = viewer.outline()["lanes"]
        assert (GPU, "Vulkan, queue 3") in lanes
        lane = lanes["h1.p100", "OpenGL frames"]["id"]
        details = viewer.get("details", lane=lane, track=0, index=2)
    assert details["table"] == "OPENGL_API"
    assert {column["name"]: column["value"] for column in details["columns"]}["start"] == "200"


def stutters(path, rule="frame_stutter", *flags):
    return json.loads(weft("analyze", "-f", "json", "-r", rule, *flags, path).stdout or "[]")


def preempt(game):
    game.switch(game.now + 2 * MS, "preempted")
    game.switch(game.now + 30 * MS, "in")


def compile_elsewhere(game):
    game.call("glLinkProgram", 3, 31, thread(2), "OPENGL_API")
    game.call("pthread_cond_wait", 2, 32, table="OSRT_API")


def compile_and_read(game):
    game.call("vkCreateGraphicsPipelines", 2, 17)
    game.call("vkCreateGraphicsPipelines", 17, 32)
    game.call("read", 3, 30, table="OSRT_API")


def long_pass(game):
    game.call("vkWaitForFences", 2, 35)
    game.work(5, 35)
    game.work(6, 34, textId="shadows")


def long_wait(game):
    game.call("vkAcquireNextImageKHR", 2, 32)
    game.call("poll", 3, 31, table="OSRT_API")


def load_level(game):
    game.range("load level", **game.at(2, 32))
    game.samples(30, ["main", "parse"], game.now + 3 * MS)


@pytest.mark.parametrize("plant, cause, name, count, took", [
    (compile_and_read, "Pipeline compile", "vkCreateGraphicsPipelines", 2, 30),
    (compile_elsewhere, "Pipeline compile on another thread", "glLinkProgram", 1, 28),
    (long_pass, "GPU work", "shadows", 1, 28),
    (long_wait, "Waiting in the API", "vkAcquireNextImageKHR", 1, 30),
    (preempt, "Waiting for a CPU", None, 1, 28),
    (lambda game: game.call("vkAllocateMemory", 2, 30), "API call", "vkAllocateMemory", 1, 28),
    (lambda game: game.call("read", 2, 30, table="OSRT_API"), "OS call", "read", 1, 28),
    (load_level, "NVTX range", "load level", 1, 30),
    (lambda game: game.samples(25, ["main", "collect"], game.now + 3 * MS),
     "CPU work", "collect", 25, 25),
    (lambda game: None, "NVTX range", "whole frame", 1, 40),
])
def test_a_stutter_names_what_differed(plant, cause, name, count, took):
    with Game() as game:
        game.add("META_DATA_CAPTURE", name="WEFT_SAMPLE_PERIOD_NS", value=str(MS))
        game.switch(0, "in")
        game.range("whole run", 0, 230 * MS)
        for number in range(2, 22):
            length = 40 if number == 12 else 10
            if number == 12:
                plant(game)
            game.range("whole frame", **game.at(0, length))
            game.call("vkQueueSubmit", 0, 2)
            game.call("read", 0, length, thread(3), "OSRT_API")
            game.work(0, 5)
            game.present(length - 1, length)
    (found,) = stutters(game.path)
    assert list(found.values())[:9] == [
        40 * MS, 10 * MS, cause, name, count, took * MS, 10 * MS * (name == "whole frame"), 12,
        100 * MS]


def test_what_counts_as_a_stutter():
    # A lasting change of pace, a spike too small to see, and two spikes in a row.
    times = [1] * 30 + [4] + [1] * 30 + [30] * 30 + [70, 100] + [30] * 30
    with Game() as game:
        for time in times:
            game.present(time, time)

    def frames(*arguments):
        return [(row["Frame"], row["Cause"]) for row in stutters(game.path, *arguments)]

    assert frames() == [(94, "Not recorded"), (93, "Not recorded")]
    assert frames("frame_stutter:factor=3") == [(94, "Not recorded")]
    assert frames("frame_stutter:time=1", "--filter-time", "/50ms") == [(32, "Not recorded")]


def test_lanes_for_frames_queues_and_markers():
    with Game() as game:
        game.add("WEFT_GRAPHICS_QUEUES", eventClass=VULKAN, globalPid=process(), contextId=1, gpu=0,
                 nameId="old name", deviceNameId=game.string("Some GPU"))
        game.add("WEFT_GRAPHICS_QUEUES", eventClass=VULKAN, globalPid=process(), contextId=1,
                 nameId="uploads")
        game.work(0, 1, contextId=1)
        game.work(0, 2, contextId=2)
        game.work(0, 50, contextId=2, textId="label")
        game.work(0, 1, "DX12_WORKLOAD", shortContextId=1)
        game.work(0, 1, "OPENGL_WORKLOAD", contextId=1)
        for event_class, end in (62, 5), (63, 9), (62, None):
            game.add("KHR_DEBUG_EVENTS", start=1, end=end, eventClass=event_class, textId="group",
                     globalTid=thread(1), context=1)
        game.add("ANALYSIS_DETAILS", duration=100 * MS)
        for time in [10, 10, 10, 40, 10, 10]:
            game.present(time, time)
    with Viewer(game.path) as viewer:
        outline = viewer.outline()
        lanes = outline["lanes"]
        on_gpu = {label: lane["events"] for (group, label), lane in lanes.items() if group == GPU}
        assert on_gpu == {
            "GPU use": 0, "Vulkan, uploads": 1, "Vulkan, queue 2": 1, "Vulkan markers, queue 2": 1,
            "DX12, queue 1": 1, "OpenGL, context 1": 1, "OpenGL markers, context 1": 1}
        assert "Some GPU" in [group["detail"] for group in outline["groups"]]
        assert viewer.values(lanes[GPU, "GPU use"], 10 * MS, 10 * MS, 1)[0] == 0
        on_cpu = viewer.buckets(lanes["h1.p100.t1", "OpenGL markers"], 0, 1, 100)
        assert sorted(each.duration for track in on_cpu for each in track) == [0, 4]

        (frames,) = viewer.buckets(lanes["h1.p100", "Vulkan frames"], 1, MS // 10, 900)
        assert [(each.name, each.color is not None) for each in frames[2:5]] == [
            (b"Frame 4 (CPU)", False), (b"Frame 5 (CPU, stutter)", True), (b"Frame 6 (CPU)", False)]
        assert lanes["h1.p100", "Vulkan frame time"]["high"] == 40

    weft("export", "-o", "out.pftrace", game.path)
    slices = PerfettoTrace("out.pftrace").slices
    assert [each.details["frame"] for each in slices if each.name == "Frame"] == [2, 3, 4, 5, 6, 7]
    assert {"GPU 0 (Some GPU): Vulkan, uploads", "GPU 0 (Some GPU): OpenGL markers, context 1"} <= {
        each.track for each in slices}


@pytest.mark.parametrize("seed", range(3))
def test_absurd_rows_give_a_result(seed):
    chance = random.Random(seed)
    times = [*range(0, 100, 7), -1, 2**51, -(2**51), 2**63 - 1, -(2**63), 1e300, "x"]
    names = ["vkQueuePresentKHR", "vkWaitForFences", "glLinkProgram", "nanosleep", HOSTILE, 999]
    with Planted() as report:
        for table in ["VULKAN_API", "VULKAN_WORKLOAD", "OSRT_API", "KHR_DEBUG_EVENTS",
                      *["WEFT_PRESENTS"] * seed]:
            for _ in range(200):
                report.add(table, start=chance.choice(times), end=chance.choice(times),
                           globalTid=chance.choice([0, -1, thread(1)]), nameId=chance.choice(names),
                           eventClass=chance.choice([VULKAN, 63, -5]))
    assert stats(report.path, "frame_sum") and stats(report.path, "frame_trace")
    assert stutters(report.path, "frame_stutter:time=0:factor=1")
    with Viewer(report.path) as viewer:
        assert any(label.endswith("frames") for _, label in viewer.outline()["lanes"])
