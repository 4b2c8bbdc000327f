"""Vulkan and OpenGL, without a display."""

import os
from ctypes.util import find_library
from pathlib import Path
from statistics import median

import pytest
from cuda_support import length, rows
from kit import CLOCK_ERROR, PROGRAMS, alone, note, profile, read_it_all
from recording import REPORT, diagnostics, sql

# Where containers get the driver, if the loaders' own folders do not list it.
DRIVER = Path("/usr/local/nvidia/share")
MANIFESTS = {
    "VK_DRIVER_FILES": DRIVER / "vulkan/icd.d/nvidia_icd.json",
    "__EGL_VENDOR_LIBRARY_FILENAMES": DRIVER / "glvnd/egl_vendor.d/10_nvidia.json",
}
OPENGL_GPU_GROUP = 63


def draw(program, size, trace, libraries, rehearsing):
    environment = {name: str(path) for name, path in MANIFESTS.items() if path.exists()}
    environment.update(os.environ)
    if not all(map(find_library, libraries)):
        folders = str(PROGRAMS / "loaders"), environment.get("LD_LIBRARY_PATH")
        environment["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
    said = alone(PROGRAMS / program, size, env=environment).stdout
    if "llvmpipe" in said and not rehearsing:
        pytest.skip(f"there is only a software driver, {said.strip()}")
    note(said.strip())
    assert profile(PROGRAMS / program, size, flags=f"-t +{trace}", env=environment).stdout == said
    read_it_all()
    assert not [line for line in diagnostics().splitlines() if line.lower().startswith(trace)]


def assert_in_step(table, condition, waits, rehearsing):
    """Each round's work lies between the wait before it and its own."""
    query = f"""SELECT start, end FROM {table} JOIN StringIds s ON s.id = textId
                WHERE value = ? AND {condition} ORDER BY start"""
    small, large = (sql(REPORT, query, label) for label in ("small", "large"))
    assert len(small) == len(large) == len(waits) == 5
    lengths = [median(end - start for start, end in spans) for spans in (small, large)]
    lead = min(start - wait["end"] for (start, _), wait in zip(small[1:], waits))
    lag = min(wait["end"] - end for (_, end), wait in zip(large, waits))
    note(f"small {lengths[0] / 1e3:.1f} us, large {lengths[1] / 1e3:.1f} us, in waits of "
         f"{median(map(length, waits)) / 1e3:.1f} us")
    note(f"work starts {lead / 1e3:.1f} us after the last wait, and ends {lag / 1e3:.1f} us "
         "before its own, at the least")
    assert lead > -CLOCK_ERROR and lag > -CLOCK_ERROR
    assert rehearsing or lengths[1] > 2 * lengths[0]


def test_vulkan(rehearsing):
    draw("vulkan", 8 if rehearsing else 512, "vulkan", ["vulkan"], rehearsing)
    waits = [row for row in rows("VULKAN_API") if row["nameId"] == "vkWaitForFences"]
    assert_in_step("VULKAN_WORKLOAD", "1", waits, rehearsing)


def test_opengl_through_egl(rehearsing):
    draw("egl", 64 if rehearsing else 2048, "opengl", ["EGL", "OpenGL"], rehearsing)
    waits = [row for row in rows("OPENGL_API") if row["nameId"] == "glFinish"]
    assert_in_step("KHR_DEBUG_EVENTS", f"eventClass = {OPENGL_GPU_GROUP}", waits, rehearsing)
