"""-t opengl, on Mesa's llvmpipe and on a stand-in for a GPU's driver."""

import shutil

import pytest
from agreement import assert_readers_agree
from graphics import need_programs, software_rendering
from harness import sql, stats
from recording import (BROKEN, MS, REPORT, has_table, profile, program, sampled_stacks, share,
                       unharmed, value)
from rendering import (QUIET, call_counts, check_calls_follow_each_other, check_frames, need_probe,
                       profile_for_a_while, troubles)

FLAGS = f"-t opengl {QUIET}"
GL_CALL, CPU_GROUP, GPU_GROUP = 2, 62, 63


@pytest.fixture(autouse=True)
def probe():
    need_probe("opengl", "EGL/egl.h", "GL/gl.h", "GLES2/gl2.h")


def draw(mode, flags=FLAGS):
    """Runs a mode of opengl.c, which must print the same with and without weft."""
    command = program("opengl.c", "-lEGL", "-lOpenGL"), mode
    return unharmed(*command, flags=flags, env=software_rendering()).stdout


def workloads(columns):
    return sql(REPORT, f"""SELECT {columns} FROM OPENGL_WORKLOAD JOIN StringIds s ON s.id = nameId
                           ORDER BY correlationId""")


def results(name):
    return [result for (result,) in sql(REPORT, """SELECT returnValue FROM OPENGL_API
        JOIN StringIds s ON s.id = nameId WHERE value = ? ORDER BY start""", name)]


def test_same_pixels_and_every_call():
    printed = draw("pixels", "-t opengl,osrt,dx12")
    assert 5000 < int(printed.split()[2]) < 192 * 192
    counts = call_counts("OPENGL_API")
    for name in "glClear", "glBegin", "glVertex2d", "glEvalMesh2", "glBlitFramebuffer":
        assert counts[name] == 5
    assert sum(counts.values()) == 8 + 6 + 5 * 10 + 6
    assert results("eglSwapBuffers") == [1, 1, 1, 1, 1, 0]
    assert results("eglGetError") == [0x300D]
    assert (results("glIsEnabled"), results("glGetString")) == ([1], [-1])
    assert check_frames("OPENGL", GL_CALL, 5) == 5
    assert workloads("value, frameId") == [("glBegin", frame) for frame in range(1, 6)]
    assert sql(REPORT, """SELECT DISTINCT value FROM OPENGL_API JOIN StringIds s ON s.id = nameId
                          WHERE correlationId ORDER BY 1""") == [
        ("glBegin",), ("glBlitFramebuffer",), ("glClear",), ("glEvalMesh2",)]
    assert int(stats(REPORT, "frame_sum")[0]["Frames"]) == 4
    assert not troubles("OpenGL")


def test_calls_alone():
    draw("groups", f"{FLAGS} --opengl-gpu-workload false")
    assert call_counts("OPENGL_API")["glFinish"] == 6 and not has_table("OPENGL_WORKLOAD")
    assert sql(REPORT, "SELECT DISTINCT eventClass FROM KHR_DEBUG_EVENTS") == [(CPU_GROUP,)]
    assert not troubles("OpenGL")


def test_not_loaded_unless_asked_for():
    assert "libweft-opengl" not in profile("cat", "/proc/self/maps").stdout
    assert "libweft-opengl" in profile("cat", "/proc/self/maps", flags=FLAGS).stdout


def test_program_sees_its_own_state():
    """Errors, debug messages, query names, a query buffer, display lists, errno and longjmp."""
    printed = draw("state")
    assert "errors 500 0\n" in printed and "buffer 1 holds 1 2\n" in printed
    assert printed.count("message:") == 3
    names = [name for (name,) in workloads("value")]
    assert names == ["glBegin"] * 8 + ["glNewList", "glCallList", "glBegin"]
    assert call_counts("OPENGL_API")["glLineWidth"] == 1


def test_found_by_dlsym_and_get_proc_address():
    printed = unharmed(program("opengl_opened.c"), flags=FLAGS, env=software_rendering()).stdout
    assert printed == "pixel ffbf8040\n" * 2
    counts = call_counts("OPENGL_API")
    assert [counts[name] for name in ("glClearColor", "glClear", "glReadPixels")] == [2, 2, 2]
    assert workloads("value, contextId") == [("glClear", 1), ("glClear", 2)]


def test_debug_groups():
    draw("groups")
    assert_readers_agree(REPORT, "OpenGL API", "Workloads")
    rows = {}
    for kind, text, *rest in sql(REPORT, """SELECT eventClass, value, start, end, correlationId,
            source, k.id FROM KHR_DEBUG_EVENTS k JOIN StringIds s ON s.id = textId
            ORDER BY start"""):
        rows.setdefault((kind, text), []).append(rest)
    on_both = {"frame": 5, "light": 5, "heavy": 5, "left open": 1}
    assert {key: len(each) for key, each in rows.items()} == {
        **{(kind, text): count for text, count in on_both.items() for kind in (62, 63)},
        (CPU_GROUP, "empty"): 5, (CPU_GROUP, "done"): 1}
    assert rows[CPU_GROUP, "light"][0][3:] == [0x8249, 8]
    assert sql(REPORT, "SELECT DISTINCT severity FROM KHR_DEBUG_EVENTS WHERE end") == [(0x826B,)]
    assert rows[CPU_GROUP, "done"][0][1:] == [None, None, 0x824A, 9]

    frames, lights, heavies = (rows[GPU_GROUP, text] for text in ("frame", "light", "heavy"))
    for frame, light, heavy, on_cpu in zip(frames, lights, heavies, rows[CPU_GROUP, "frame"]):
        assert on_cpu[0] <= frame[0] == light[0] < light[1] <= heavy[0] + 50_000
        assert heavy[1] == frame[1] and frame[2] == on_cpu[2]
    # 100 times the pixels, and glFinish waits for all of it and for nothing else.
    assert min(b - a for a, b, *_ in heavies) > 5 * min(b - a for a, b, *_ in lights)
    waits = sql(REPORT, """SELECT start, end FROM OPENGL_API JOIN StringIds s ON s.id = nameId
                           WHERE value = 'glFinish' ORDER BY start""")[1:]
    assert all(frame[1] <= wait[1] + 50_000 for frame, wait in zip(frames, waits))
    assert max((frame[1] - frame[0]) / (wait[1] - wait[0])
               for frame, wait in zip(frames, waits)) > 0.5

    for report, names in ("opengl_khr_range_sum", 5), ("opengl_khr_gpu_range_sum", 4):
        assert len(stats(REPORT, report)) == names


def test_contexts_and_threads():
    draw("contexts")
    assert sql(REPORT, """SELECT contextId, count(*), count(DISTINCT globalTid)
                          FROM OPENGL_WORKLOAD GROUP BY 1""") == [
        (1, 7, 2), (2, 10, 1), (3, 10, 1), (4, 2, 1)]
    assert not sql(REPORT, """SELECT 1 FROM OPENGL_WORKLOAD w
                              JOIN OPENGL_API a USING (correlationId)
                              WHERE w.globalTid != a.globalTid OR w.contextId != a.contextId""")
    assert value("SELECT count(DISTINCT surfaceId) FROM WEFT_PRESENTS") == 3
    assert value("""SELECT count(*) FROM WEFT_GRAPHICS_QUEUES
                    JOIN StringIds s ON s.id = deviceNameId WHERE value LIKE 'llvmpipe%'""") == 4
    assert not troubles("OpenGL")


def test_child_of_fork_leaves_the_work_to_its_parent():
    draw("forks")
    assert workloads("value") == [("glRectf",)] and not troubles("OpenGL")


def on_slow_gpu(version, flags=""):
    shutil.copy(program("opengl_slow_gpu.c", "-DDRIVER", "-shared", "-fPIC"), "libslow_gpu.so")
    user = program("opengl_slow_gpu.c", "-L.", "-lslow_gpu")
    profile(user, flags=f"{FLAGS} -e LD_LIBRARY_PATH=. -e SLOW_GPU_VERSION={version} {flags}")


def test_late_results_are_never_waited_for():
    on_slow_gpu("3.3")
    assert check_frames("OPENGL", GL_CALL, 12) == 12
    for frame, length in workloads("frameId, end - start"):
        assert length == pytest.approx(frame * MS, abs=100_000)
    assert len(workloads("1")) == 12
    delays = sql(REPORT, """SELECT w.start - a.end FROM OPENGL_WORKLOAD w
                            JOIN OPENGL_API a USING (correlationId)""")
    assert max(delays)[0] < 100_000
    assert not troubles("OpenGL")


def test_a_clock_that_cannot_be_read_is_estimated():
    on_slow_gpu("3.3", "-e SLOW_GPU_HIDES_CLOCK=1")
    assert workloads("frameId, end - start") == [
        (frame, pytest.approx(frame * MS, abs=100_000)) for frame in range(1, 13)]
    (trouble,) = troubles("OpenGL")
    assert "clock cannot be read" in trouble


def test_context_without_timer_queries():
    on_slow_gpu("3.2")
    assert call_counts("OPENGL_API")["glDrawArrays"] == 12 and not has_table("OPENGL_WORKLOAD")
    assert troubles("OpenGL") == [
        "OpenGL: contexts that have no timestamp queries, and so no workloads: 1"]


def test_a_flood_of_calls_is_whole_and_in_order():
    """Enough to go round the ring. All the draws belong to one batch."""
    command = program("opengl.c", "-lEGL", "-lOpenGL"), "draw_calls", 150_000
    profile(*command, flags=FLAGS, env=software_rendering())
    calls = sql(REPORT, """SELECT start, end FROM OPENGL_API WHERE frameId = 1 AND contextId = 1
                           AND correlationId = (SELECT correlationId FROM OPENGL_WORKLOAD)""")
    assert len(calls) == call_counts("OPENGL_API")["glDrawArrays"] == 150_000
    check_calls_follow_each_other("OPENGL_API")


def test_a_flood_of_mixed_calls_keeps_their_names():
    command = program("opengl.c", "-lEGL", "-lOpenGL"), "state_calls", 40_000
    profile(*command, flags=FLAGS, env=software_rendering())
    turn = [("glLineWidth",), ("glFrontFace",), ("glDepthFunc",), ("glLineWidth",)]
    assert sql(REPORT, """SELECT value FROM OPENGL_API JOIN StringIds s ON s.id = nameId
                          ORDER BY start""")[-40_000:] == turn * 10_000
    check_calls_follow_each_other("OPENGL_API")


def test_many_functions_in_turn_keep_their_names():
    command = program("opengl.c", "-lEGL", "-lOpenGL"), "varied_calls", 640
    profile(*command, flags=FLAGS, env=software_rendering())
    stems = "Color3 Color4 TexCoord1 TexCoord2 TexCoord3 TexCoord4 Normal3 Index".split()
    turn = [(f"gl{stem}{form}",) for stem in stems for form in "s i f d sv iv fv dv".split()]
    assert sql(REPORT, """SELECT value FROM OPENGL_API JOIN StringIds s ON s.id = nameId
                          ORDER BY start""")[-640:] == turn * 10


def test_library_keeps_its_variable_and_its_weak_reference():
    library = program("opengl_namesakes.c", "-DLIBRARY", "-shared", "-fPIC")
    linked = program("opengl_namesakes.c", "-Wl,--no-as-needed", str(library))
    for command in [linked], [program("opengl_namesakes.c"), library]:
        assert unharmed(*command, flags=FLAGS).stdout == "called through the variable\n"
    copies = [shutil.copy(library, f"./copy{number}.so") for number in range(8)]
    assert unharmed(program("opengl_namesakes.c"), *copies, flags=FLAGS).stdout.count("\n") == 8


def test_samples_unwind_through_a_traced_call():
    """Nearly all of the main thread's time is in the driver, which compiles shaders."""
    draw("pixels", "-t opengl")
    stacks = sampled_stacks()
    assert sum("main" in stack[5:] for stack in stacks) > 10
    assert share(stacks, lambda stack: BROKEN in stack) < 0.2


@pytest.mark.heavy
@pytest.mark.parametrize("command, swap, work", [
    (["glxgears", "-geometry", "64x64"], "glXSwapBuffers", "glCallList"),
    (["es2gears_x11"], "eglSwapBuffers", "glDrawArrays"),
], ids=["glxgears", "es2gears"])
def test_gears(display, command, swap, work):
    need_programs(command[0])
    profile_for_a_while(*command, flags=FLAGS, env=display)
    frames = check_frames("OPENGL", GL_CALL, 10)
    assert call_counts("OPENGL_API")[swap] == frames
    assert {name for (name,) in workloads("value")} == {work}


@pytest.mark.heavy
def test_glmark2(display):
    """It opens libGL with dlopen, and checks its own pixels."""
    need_programs("glmark2")
    scenes = ["-b", "build:nframes=15", "-b", "texture:nframes=15"]
    profile("glmark2", "-s", "64x64", *scenes, flags=FLAGS, env=display)
    assert check_frames("OPENGL", GL_CALL, 30) == call_counts("OPENGL_API")["glXSwapBuffers"]
    assert not troubles("OpenGL")
    checked = profile("glmark2", "--validate", *scenes, flags=FLAGS, env=display)
    assert checked.stdout.count("Validation: Success") == 2
