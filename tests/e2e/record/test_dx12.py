"""-t dx12, on vkd3d over Mesa's lavapipe."""

from pathlib import Path

import pytest
from agreement import assert_readers_agree
from graphics import LAVAPIPE, need_programs, software_rendering
from harness import run, sql, stats
from recording import REPORT, has_table, profile, program, unharmed, value
from rendering import (QUIET, call_counts, check_calls_follow_each_other, check_frames, need_probe,
                       profile_for_a_while, troubles)

FLAGS = f"-t dx12 {QUIET}"
DX12_CALL, WORKLOAD, MARKER = 41, 42, 65
DIRECT, COMPUTE, COPY = 0, 2, 3
EXECUTE = "ID3D12CommandQueue::ExecuteCommandLists"


@pytest.fixture(autouse=True)
def probe():
    need_probe("dx12", "vkd3d/vkd3d_utils.h")
    if not LAVAPIPE:
        pytest.skip("Mesa's lavapipe is not installed")


def built():
    return program("dx12.c", "-I/usr/include/vkd3d", "-lvkd3d-utils")


def draw(mode, flags=FLAGS):
    """Runs a mode of dx12.c, which must print the same with and without weft."""
    environment = {**software_rendering(), "VKD3D_DEBUG": "none"}
    return unharmed(built(), mode, flags=flags, env=environment).stdout


def test_same_pixels_and_references():
    printed = draw("pixels", "-t dx12,osrt,opengl")
    assert "ffbf8040 and ffbf80bf" in printed and "3e800000 and 3f400000" in printed
    counts = call_counts("DX12_API")
    assert counts["ID3D12GraphicsCommandList::ClearDepthStencilView"] == 2
    assert counts["ID3D12Device::CreateCommittedResource"] == 4
    assert counts["ID3D12Device::CreateCommandQueue"] == counts["vkd3d_create_device"] == 1
    assert counts[EXECUTE] == counts["vkd3d_wait_event"] == 2
    assert not counts["ID3D12GraphicsCommandList::EndQuery"]
    assert sql(REPORT, """SELECT DISTINCT value FROM DX12_API JOIN StringIds s ON s.id = nameId
                          WHERE objectName = 'copy' ORDER BY 1""") == [
        ("ID3D12Resource::Map",), ("ID3D12Resource::Release",)]

    waits = sql(REPORT, """SELECT end FROM DX12_API JOIN StringIds s ON s.id = nameId
                           WHERE value = 'vkd3d_wait_event' ORDER BY start""")
    work = sql(REPORT, """SELECT a.start, w.start, w.end FROM DX12_WORKLOAD w
                          JOIN DX12_API a USING (correlationId) ORDER BY a.start""")
    assert len(work) == 2
    for (submitted, start, end), (waited,) in zip(work, waits):
        assert submitted < start < end < waited + 50_000
    assert not troubles("Direct3D")


def test_a_flood_of_calls_is_whole_and_keeps_the_name_of_its_list():
    profile(built(), "list_calls", 150_000, flags=FLAGS, env=software_rendering())
    assert sql(REPORT, """SELECT objectName, commandListType, count(DISTINCT start) FROM DX12_API
                          JOIN StringIds s ON s.id = nameId WHERE value LIKE '%Topology'
                          GROUP BY 1, 2""") == [("shadow pass", DIRECT, 150_000)]
    check_calls_follow_each_other("DX12_API")
    assert value("SELECT max(id) - count(*) FROM DX12_API") == 0


def test_markers_and_names():
    draw("markers")
    assert_readers_agree(REPORT, "DX12 API", "DX12 markers", "PIX markers")
    name = "sc\u00e8ne \U0001f3a8"
    assert sql(REPORT, """SELECT value, color, objectName, end > start FROM D3D12_PIX_DEBUG_API
                          JOIN StringIds s ON s.id = textId ORDER BY start""") == [
        ("scene", None, name, 1), ("light", None, name, 1), ("between", None, name, 0),
        ("heavy", 0xFF102030, name, 1), ("all", None, "main queue", 1)]

    spans = {}
    for text, *span in sql(REPORT, """SELECT value, start, end FROM DX12_WORKLOAD
                                      LEFT JOIN StringIds s ON s.id = textId ORDER BY start"""):
        spans.setdefault(text, []).append(span)
    lists = spans[None]
    assert len(lists) == len(spans["heavy"]) == 3
    assert spans["all"] == [[lists[0][0], lists[2][1]]]
    for whole, scene, light, heavy in zip(lists, spans["scene"], spans["light"], spans["heavy"]):
        times = [whole[0], scene[0], *light, *heavy, scene[1], whole[1]]
        assert times == sorted(times)
    assert min(b - a for a, b in spans["heavy"]) > 3 * min(b - a for a, b in spans["light"])
    assert sql(REPORT, "SELECT DISTINCT objectName FROM DX12_WORKLOAD WHERE eventClass = ?",
               WORKLOAD) == [(name,)]
    assert value("""SELECT value FROM WEFT_GRAPHICS_QUEUES q JOIN StringIds s ON s.id = nameId
                    ORDER BY q.rowid DESC""") == "main queue"
    assert {row["Range"]: row["Instances"] for row in stats(REPORT, "dx12_gpu_marker_sum")} == {
        "all": "1", "scene": "3", "light": "3", "heavy": "3"}


def test_calls_alone():
    draw("markers", f"{FLAGS} --dx12-gpu-workload none")
    assert call_counts("DX12_API")[EXECUTE] == 3 and not has_table("DX12_WORKLOAD")
    assert value("SELECT count(*) FROM D3D12_PIX_DEBUG_API") == 5 and not troubles("Direct3D")


def test_list_types_threads_and_work_in_flight_at_exit():
    draw("types")
    assert sql(REPORT, """SELECT w.commandListType, count(*), count(DISTINCT w.shortContextId)
        FROM DX12_WORKLOAD w JOIN DX12_API a
        USING (correlationId, globalTid, shortContextId, longContextId, commandListType)
        WHERE w.start > a.start GROUP BY 1""") == [(DIRECT, 1, 1), (COMPUTE, 4, 1), (COPY, 4, 1)]
    assert not troubles("Direct3D")


def test_limits_are_counted():
    draw("too_many_markers")
    timed = (4096 - 2) // 2
    assert value("SELECT count(*) FROM D3D12_PIX_DEBUG_API") == 64 + 2100
    assert sql(REPORT, "SELECT eventClass, count(*) FROM DX12_WORKLOAD GROUP BY 1") == [
        (WORKLOAD, 1), (MARKER, timed)]
    assert [int(line.split()[-1]) for line in troubles("Direct3D")] == [64 + 2100 - timed, 6]


@pytest.mark.heavy
@pytest.mark.parametrize("mode", ["pixels", "markers"])
def test_vulkan_validation_finds_nothing_new(mode):
    if not list(Path("/usr/share/vulkan/explicit_layer.d").glob("*khronos_validation*")):
        pytest.skip("the Khronos validation layer is not installed")
    environment = {**software_rendering(), "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
                   "VK_LOADER_DEBUG": "layer", "VKD3D_DEBUG": "none"}
    alone = run(built(), mode, env=environment)
    profiled = profile(built(), mode, flags=FLAGS, env=environment)
    assert "VK_LAYER_KHRONOS_validation" in profiled.stderr

    def findings(result):
        return [line.split()[0] for line in result.stdout.splitlines() if "VUID" in line]
    assert findings(profiled) == findings(alone)


@pytest.mark.heavy
def test_gears(display):
    need_programs("vkd3d-gears")
    profile_for_a_while("vkd3d-gears", flags=FLAGS, env=display)
    frames = check_frames("DX12", DX12_CALL, 5)
    counts = call_counts("DX12_API")
    assert counts["vkQueuePresentKHR"] == frames and counts[EXECUTE] - frames in (0, 1)
    assert counts["ID3D12GraphicsCommandList::DrawIndexedInstanced"] >= 3
    assert not troubles("Direct3D")
