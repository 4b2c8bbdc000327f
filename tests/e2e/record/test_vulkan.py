"""The Vulkan layer, on Mesa's software driver and under the Khronos validation layer."""

import functools
import hashlib
import json
from collections import Counter, namedtuple
from pathlib import Path

import pytest
from agreement import assert_readers_agree
from graphics import LAVAPIPE, need_programs, software_rendering
from harness import BUILD, run, sql, stats, weft
from recording import (
    MS, REPORT, SOURCES, diagnostics, has_table, in_namespaces, profile, program, unharmed, value,
)
from viewing import Viewer

LAYER = BUILD / "lib/weft/libweft-vulkan.so"
LAYERS = Path("/usr/share/vulkan/explicit_layer.d")
FLAGS = "-t vulkan -s none"
CAPTURE = ["-t", "vulkan,nvtx", "-c", "nvtx", "-p", "three frames", "--capture-range-end"]
# The recording's clock and the driver's are each read to within this.
SLACK = 20_000

pytestmark = [
    pytest.mark.skipif(not LAYER.exists(), reason="weft was built without its Vulkan layer"),
    pytest.mark.skipif(not LAVAPIPE, reason="Mesa's software Vulkan driver is not installed"),
]

Span = namedtuple("Span", "name start end correlation thread context")


def vulkan_program(source, *flags):
    header = hashlib.sha1((SOURCES / "vulkan/gpu.h").read_bytes()).hexdigest()
    return program(f"vulkan/{source}", "-O0", f"-DHEADER={header}", *flags)


def offscreen():
    return vulkan_program("offscreen.c", "-lvulkan")


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    """Makes an environment: with validation, and a driver that pretends (see pretend.c)."""
    need_programs("glslangValidator")
    if not (LAYERS / "VkLayer_khronos_validation.json").exists():
        pytest.skip("the Khronos validation layer is not installed")
    folder = tmp_path_factory.mktemp("vulkan")
    for shader in "triangle.vert", "triangle.frag", "nothing.comp":
        run("glslangValidator", "-V", SOURCES / "vulkan" / shader, "-o", folder / f"{shader}.spv")
    (folder / "pretend.json").write_text(json.dumps({"file_format_version": "1.1.2", "layer": {
        "name": "VK_LAYER_TEST_pretend", "type": "GLOBAL", "api_version": "1.3.0",
        "library_path": str(vulkan_program("pretend.c", "-shared", "-fPIC")),
        "implementation_version": "1", "description": ""}}))

    def environment(pretend="", validate=True, base=None):
        layers = ["VK_LAYER_KHRONOS_validation"] * validate
        layers += ["VK_LAYER_TEST_pretend"] * bool(pretend)
        return {
            **(base or software_rendering()), "SHADERS": str(folder), "PRETEND": pretend,
            "XDG_CACHE_HOME": str(folder), "VK_INSTANCE_LAYERS": ":".join(layers),
            "VK_LAYER_PATH": f"{LAYERS}:{folder}",
            "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT:"
                                "VALIDATION_CHECK_ENABLE_SYNCHRONIZATION_VALIDATION_QUEUE_SUBMIT",
        }
    return environment


def trace(environment, *arguments, flags=FLAGS, status=0):
    """The validation layer prints what it finds on stdout."""
    result = profile(offscreen(), *arguments, flags=flags, env=environment, status=status)
    assert "Validation" not in result.stdout + result.stderr
    return result


def same_pixels(environment, *arguments):
    pixels = unharmed(offscreen(), *arguments, flags=FLAGS, env=environment).stdout.split()
    assert len(pixels) == 32 * 32 * 3 and len(set(pixels)) > 100


def spans(table, name_column, condition="1"):
    return [Span(*row) for row in sql(
        REPORT,
        f"""SELECT s.value, start, end, correlationId, globalTid, contextId FROM {table} t
            JOIN StringIds s ON s.id = {name_column} WHERE {condition}
            ORDER BY start, end DESC, t.rowid""")]


def calls(name):
    return spans("VULKAN_API", "nameId", f"s.value = '{name}'")


work = functools.partial(spans, "VULKAN_WORKLOAD", "nameId", "textId IS NULL")
gpu_ranges = functools.partial(spans, "VULKAN_WORKLOAD", "textId")
cpu_ranges = functools.partial(spans, "VULKAN_DEBUG_API", "textId")


def names(found):
    return Counter(span.name for span in found)


def named(found, name):
    return [span for span in found if span.name == name]


def within(inner, outer):
    return outer.start <= inner.start <= inner.end <= outer.end


def in_order(found):
    return all(a.start <= a.end <= b.start for a, b in zip(found, found[1:]))


def assert_work_follows_submits():
    submits = {call.correlation: call for call in calls("vkQueueSubmit") + calls("vkQueueSubmit2")}
    assert work() and in_order(work())
    for each in work():
        submit = submits[each.correlation]
        assert submit.start <= each.start < each.end
        assert (submit.thread, submit.context) == (each.thread, each.context)


def test_vkcube_gives_each_present_with_its_work(driver, display):
    need_programs("vkcube")
    result = profile("vkcube", "--c", 100, "--width", 64, "--height", 64, flags="-t vulkan,osrt",
                     env=driver(base=display))
    assert "Validation" not in result.stdout + result.stderr and "Vulkan" not in diagnostics()
    presents, passes = calls("vkQueuePresentKHR"), named(gpu_ranges(), "Render pass")
    assert len(presents) == len(passes) == value("SELECT count(*) FROM WEFT_PRESENTS") == 100
    assert_work_follows_submits()
    # The first submit sets up the texture.
    assert len(work()) == 101 and all(map(within, passes, work()[1:]))
    assert all(each.start > submit.start for each, submit in zip(work(), calls("vkQueueSubmit")))
    assert [row["Count"] for row in stats(REPORT, "vulkan_pipeline_sum")] == ["1", "2"]

    (summary,) = stats(REPORT, "frame_sum")
    assert (summary["Frames"], summary["API"]) == ("99", "Vulkan")
    assert int(summary["Max (ns)"]) == max(b.end - a.end for a, b in zip(presents, presents[1:]))
    with Viewer(REPORT) as viewer:
        outline = viewer.outline()
    events = {label: lane["events"] for (_, label), lane in outline["lanes"].items()}
    queue = f"Graphics queue {work()[0].context}"
    assert events["Vulkan frames"] == events[f"Vulkan markers, {queue}"] == 100
    assert events[f"Vulkan, {queue}"] == 101
    assert any(group["detail"].startswith("llvmpipe") for group in outline["groups"])


def test_the_validation_layer_sees_the_calls_that_are_added(driver):
    """Otherwise its silence in the other tests would mean nothing."""
    environment = driver("forgetful")
    for name in "VK_INSTANCE_LAYERS", "VK_LAYER_PATH":
        environment[name] = ":".join(reversed(environment[name].split(":")))
    assert run(offscreen(), "batches", env=environment).stdout == ""
    assert "not reset" in profile(offscreen(), "batches", flags=FLAGS, env=environment).stdout


def test_each_call_is_recorded_and_none_of_the_layers_own(driver):
    trace(driver(validate=False), "quick_calls", 100_000)
    recorded = {row["Name"]: int(row["Num Calls"]) for row in stats(REPORT, "vulkan_api_sum")}
    once = """vkCreateInstance vkCreateDevice vkGetDeviceQueue vkCreateCommandPool vkCreateEvent
              vkDeviceWaitIdle vkDestroyCommandPool vkDestroyEvent vkDestroyDevice
              vkDestroyInstance vkGetPhysicalDeviceQueueFamilyProperties""".split()
    # The loader makes calls of its own that ask about GPUs.
    made = {name: count for name, count in recorded.items()
            if "Enumerate" not in name and "PhysicalDeviceProperties" not in name}
    assert made == {"vkGetEventStatus": 100_000, **dict.fromkeys(once, 1)}


def test_labels_and_render_passes_become_ranges(driver):
    same_pixels(driver(), "labels")
    assert_readers_agree(REPORT, "Vulkan API", "Vulkan markers", "Workloads")
    assert_work_follows_submits()
    assert [each.name for each in work()] == ["clear", "first", "Command buffer", "read back"]
    _, first, second, _ = work()
    gpu = {each.name: each for each in gpu_ranges()}
    assert len(gpu) == len(gpu_ranges()) == 7
    assert in_order([gpu["near"], gpu["between"], gpu["far"]])
    assert gpu["between"].start == gpu["between"].end
    assert within(gpu["near"], gpu["scenery"]) and within(gpu["far"], gpu["scenery"])
    assert within(gpu["scenery"], gpu["outer"]) and within(gpu["outer"], first)
    assert gpu["across buffers"][1:3] == (gpu["outer"].start, second.end)
    assert gpu["on the queue"][1:3] == (first.start, second.end)

    cpu = {each.name: each for each in cpu_ranges()}
    assert set(cpu) == set(gpu) - {"across buffers"}
    assert within(calls("vkCmdDraw")[0], cpu["near"]) and within(cpu["near"], cpu["scenery"])
    assert sql(REPORT, "SELECT DISTINCT color FROM VULKAN_WORKLOAD WHERE color") == [(0xFFFF8000,)]
    with Viewer(REPORT) as viewer:
        assert "Vulkan, main queue" in {label for _, label in viewer.outline()["lanes"]}
    assert "Vulkan" not in diagnostics()


@pytest.mark.parametrize("pretend", ["", "short-timestamps"])
def test_a_reused_buffer_is_timed_each_time_on_the_reports_clock(driver, pretend):
    trace(driver(pretend), "reused")
    assert_work_follows_submits()
    ranges = gpu_ranges()
    assert [each.name for each in ranges] == ["before", "held", "after"] * 5 and in_order(ranges)
    for held, whole, released, wait in zip(named(ranges, "held"), work(), calls("vkSetEvent"),
                                           calls("vkWaitForFences"), strict=True):
        assert held.start < released.start - 5 * MS + SLACK
        assert released.start - SLACK < held.end <= whole.end < wait.end + SLACK
    assert "Vulkan" not in diagnostics()


@pytest.mark.parametrize("pretend, range_count", [
    ("", 8), ("two-queues", 0), ("transfer-only slow-clock", 0)])
def test_a_buffer_in_flight_several_times_has_times_for_each(driver, pretend, range_count):
    trace(driver(pretend), "simultaneous")
    assert_work_follows_submits()
    signals = calls("vkSignalSemaphore")
    assert len(work()) == 8 and len(gpu_ranges()) == range_count
    assert all(each.start > signals[i // 2].start - SLACK for i, each in enumerate(work()))
    assert work()[-1].end < calls("vkDeviceWaitIdle")[0].end + SLACK
    assert all(map(within, gpu_ranges(), work()))
    assert "clock" not in diagnostics()


def test_secondary_buffers(driver):
    same_pixels(driver(), "secondaries")
    timed = ["Render pass", "inside 1", "inside 2", "around", "outside 1", "outside 2"]
    assert names(gpu_ranges()) == dict.fromkeys(timed, 2)
    for turn, whole in enumerate(work()[1:3]):
        gpu = {name: named(gpu_ranges(), name)[turn] for name in timed}
        assert all(within(each, whole) for each in gpu.values())
        assert in_order([gpu[name] for name in timed if "side" in name])
        assert within(gpu["inside 2"], gpu["Render pass"])
        assert within(gpu["outside 1"], gpu["around"]) and within(gpu["outside 2"], gpu["around"])
    assert len(calls("vkCmdExecuteCommands")) == 2 and names(cpu_ranges())["twice"] == 1
    assert "no timestamp could be put there: 4" in diagnostics()


def test_multiview(driver):
    same_pixels(driver(), "multiview")
    assert names(gpu_ranges()) == {"Render pass": 2, "eyes": 25, "secondary": 1}
    first, second = named(gpu_ranges(), "Render pass")
    eyes = named(gpu_ranges(), "eyes")
    assert all(within(each, first) and each.start < each.end for each in eyes)
    assert within(named(gpu_ranges(), "secondary")[0], second)


@pytest.mark.parametrize("parts", [2, 3])
def test_nothing_comes_between_the_parts_of_a_suspended_render_pass(driver, parts):
    # The validation layer wrongly objects to a buffer that both resumes and suspends.
    same_pixels(driver("strict", validate=parts == 2), "suspended", parts)
    assert_work_follows_submits()
    assert [each.name for each in work()[1:3]] == [
        "Command buffers of one render pass", "Command buffer"]
    assert names(gpu_ranges()) == {"Render pass": 1, "part": parts, "draw": parts, "after": 1}
    assert in_order(named(gpu_ranges(), "part")) and "Vulkan" not in diagnostics()


def test_several_batches_in_a_submit(driver):
    trace(driver(), "batches")
    assert_work_follows_submits()
    assert len(work()) == len(gpu_ranges()) == 3 and len(calls("vkQueueSubmit")) == 2


@pytest.mark.parametrize("namespace", [False, True])
def test_work_belongs_to_the_thread_that_submitted_it(driver, namespace):
    launcher = in_namespaces("--pid", "--fork") if namespace else []
    result = profile(*launcher, offscreen(), "threads", 20, flags=FLAGS, env=driver())
    assert result.stdout == ""
    assert_work_follows_submits()
    assert len(work()) == 160
    owners = Counter((each.name, each.thread) for each in gpu_ranges())
    assert list(owners.values()) == [20] * 8
    assert namespace or all(int(name) == thread & 0xFFFFFF for name, thread in owners)


def test_threads_may_submit_at_once_to_an_internally_synchronized_queue(driver):
    trace(driver("slow-submit", validate=False), "shared_queue", 20)
    assert len(work()) == 80
    assert list(Counter((each.name, each.thread) for each in gpu_ranges()).values()) == [20] * 4
    assert all(int(each.name) == each.thread & 0xFFFFFF for each in gpu_ranges())


def test_two_devices_at_once(driver):
    trace(driver(), "two_devices")
    assert_work_follows_submits()
    second, first = gpu_ranges()
    assert (second.name, first.name) == ("second", "first") and second.context != first.context


def test_a_child_of_fork_leaves_its_parents_work_alone(driver):
    trace(driver(validate=False), "forked", flags="-t vulkan,osrt")
    (only,) = work()
    assert sql(REPORT, """SELECT DISTINCT globalTid FROM OSRT_API JOIN StringIds s ON s.id = nameId
                          WHERE s.value LIKE 'pthread_cond_%wait' AND globalTid >> 24 != ?""",
               only.thread >> 24) == []


def pipeline_rows():
    return sql(REPORT, """
        SELECT s.value, p.duration, p.flags, t.duration, t.flags FROM VULKAN_API c
        JOIN StringIds s ON s.id = c.nameId
        JOIN VULKAN_PIPELINE_CREATION_EVENTS p ON p.traceEventId = c.id
        JOIN VULKAN_PIPELINE_STAGE_EVENTS t ON t.creationEventId = p.id ORDER BY t.id""")


def test_pipeline_feedback_is_shared_with_a_program_that_asks_for_it(driver):
    duration, flags = map(int, trace(driver(), "feedback").stdout.split())
    unasked, asked = pipeline_rows()
    (call,) = calls("vkCreateComputePipelines")
    assert asked[:3] == ("vkCreateComputePipelines", duration, flags)
    assert unasked[2] == 1 and 0 < unasked[1] <= call.end - call.start - duration + SLACK

    trace(driver("cache-hits"), "feedback")
    expected = [("vkCreateComputePipelines", 1000 + i, 3, 100 + i, 5) for i in range(2)]
    assert pipeline_rows() == expected


def test_work_in_flight_at_exit_is_waited_for(driver):
    trace(driver(validate=False), "exit_in_flight")
    assert len(work()) == 2 and names(gpu_ranges()) == {"last": 1}
    assert work()[1].start > calls("vkQueueSubmit")[1].end + 50 * MS
    assert "Vulkan" not in diagnostics()


@pytest.mark.parametrize("ending, status", [
    ("killed", 137), pytest.param("exit_blocked", 0, marks=pytest.mark.heavy)])
def test_work_that_never_finishes_is_counted(driver, ending, status):
    trace(driver(validate=False), ending, status=status)
    assert len(work()) == 1 and "before they were seen to finish: 1" in diagnostics()


@pytest.mark.parametrize("pretend", ["no-timestamps", "no-query-pools", "little-memory"])
def test_a_driver_that_cannot_time_work_still_draws(driver, pretend):
    same_pixels(driver(pretend), "labels")
    assert not has_table("VULKAN_WORKLOAD") and len(cpu_ranges()) == 6
    assert "Vulkan command buffers without a GPU time" in diagnostics()
    assert ": 4" in diagnostics()


def test_a_driver_without_the_extensions_gets_estimated_times(driver):
    environment = driver("no-extensions", validate=False)
    trace(environment, "reused")
    assert_work_follows_submits()
    for held, wait in zip(named(gpu_ranges(), "held"), calls("vkWaitForFences"), strict=True):
        assert held.start + 5 * MS < held.end < wait.end + SLACK
    assert "does not relate its clock" in diagnostics()
    trace(environment, "labels")
    assert not has_table("VULKAN_PIPELINE_CREATION_EVENTS") and "no feedback" in diagnostics()


@pytest.mark.heavy
def test_past_the_limits_ranges_and_work_are_counted(driver):
    trace(driver(validate=False), "flood", 17_000, 9)
    # A buffer has 16,384 timestamps, and a queue has room for 131,072 results.
    assert len(work()) == 8 and len(gpu_ranges()) == 8 * 16_383
    assert "too much in flight: 2" in diagnostics()
    assert f"could be put there: {10 * 17_000 - 8 * 16_383}" in diagnostics()


def windows():
    if not Path("/usr/include/xcb/xcb.h").exists():
        pytest.skip("xcb's headers are not installed")
    return vulkan_program("windows.c", "-lvulkan", "-lxcb")


def test_the_gap_between_two_capture_ranges_is_no_frame(driver, display):
    profile(windows(), "animate", flags=[*CAPTURE, "repeat"],
            env=driver(validate=False, base=display))
    assert [row["Frames"] for row in stats(REPORT, "frame_sum")] == ["2", "2"]
    assert len(work()) == 8 and not has_table("VULKAN_PIPELINE_CREATION_EVENTS")


def test_a_program_goes_on_unharmed_after_the_recording_has_ended(driver, display):
    result = profile(windows(), "animate", flags=[*CAPTURE, "stop"],
                     env=driver("slow-compiler", base=display))
    assert result.stdout == "" and len(calls("vkQueuePresentKHR")) == 4


def test_frames_of_two_windows_and_a_stutter(driver, display):
    result = profile(windows(), "animate", flags=FLAGS, env=driver("slow-compiler", base=display))
    assert result.stdout == ""
    assert [(row["Window"], row["Frames"]) for row in stats(REPORT, "frame_sum")] == [
        ("1", "29"), ("2", "14")]
    output = weft("analyze", "-f", "json", "-r", "frame_stutter", REPORT).stdout
    found = {(row["Frame"], row["Cause"], row["Name"]) for row in json.loads(output)}
    assert found >= {(frame, "Pipeline compile", "vkCreateComputePipelines") for frame in (20, 10)}


def test_the_layer_is_loaded_only_when_asked_for_and_reaches_children(driver):
    environment = driver(validate=False)
    profile(offscreen(), "batches", env=environment)
    assert not has_table("VULKAN_API")
    kept = [f"{name}={environment[name]}" for name in ("VK_ICD_FILENAMES", "LP_NUM_THREADS")]
    profile("env", "-i", *kept, offscreen(), "batches", flags=FLAGS, env=environment)
    assert len(work()) == 3
    assert "no process created a Vulkan instance" in profile("true", flags=FLAGS).stderr


def test_the_layer_exports_one_function_and_uses_no_allocator():
    def symbols(kind):
        listing = run("nm", "-D", "--without-symbol-versions", kind, LAYER).stdout.splitlines()
        return {line.split()[-1] for line in listing if line.split()[-2] not in "wA"}

    assert symbols("--defined-only") == {"vkNegotiateLoaderLayerInterfaceVersion"}
    assert {name for name in symbols("--undefined-only") if not name.startswith("weft_")} <= {
        "__errno_location", "__register_atfork", "__cxa_atexit", "__cxa_thread_atexit_impl",
        "pthread_setcancelstate"}
