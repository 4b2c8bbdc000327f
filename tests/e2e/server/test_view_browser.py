"""The viewer's page in headless Chromium. The scenarios are in web/tests/."""

import sys
from contextlib import ExitStack

import pytest

from harness import weft
from planting import Planted
from viewing import Viewer, in_browser, plant_story

pytestmark = pytest.mark.heavy

# An event that each export is known to have.
LANDMARKS = {
    "2022.2-saxpy": "saxpy",
    "2023.1-julia": "cuLaunchKernel",
    "2024.5-cloverleaf": "Memcpy Device-to-Host",
    "2025.3-cupy": "Loop",
    "2025.5-graphs": "cudaGraphLaunch",
    "2026.1-small": "Memcpy Host-to-Device",
    "2026.2-two-gpus": "elementwise_kernel",
}


def test_each_control_does_what_it_says():
    with Planted() as empty:
        pass
    with Viewer(plant_story("story.sqlite")) as story, Viewer(empty.path) as nothing:
        in_browser("story.js", story.url, nothing.url)


def test_a_banner_says_what_the_report_lacks():
    with Planted() as clean:
        clean.path = "whole.sqlite"
        clean.range("step", 0, 1000)
    with Planted() as cut:
        cut.range("step", 0, 1000)
        cut.add("META_DATA_CAPTURE", name="WEFT_EXIT_STATUS", value="139")
        cut.add("DIAGNOSTIC_EVENT", severity=2, text="this report is partial: its journal stops")
        cut.add("DIAGNOSTIC_EVENT", severity=2, text="<b>7</b> events were dropped")
    with Viewer(cut.path) as lacking, Viewer(clean.path) as whole:
        in_browser("lacks.js", lacking.url, whole.url)


def test_a_recorded_run():
    program = "import select\nsum(i * i for i in range(10**6))\nselect.select([], [], [], 0.05)"
    weft("profile", "-o", "run", "--", sys.executable, "-c", program)
    with Viewer("run.sqlite") as viewer:
        in_browser("tour.js", "python", viewer.url, "select")


def test_the_real_exports(exports):
    with ExitStack() as viewers:
        arguments = []
        for name, landmark in LANDMARKS.items():
            viewer = viewers.enter_context(Viewer(exports / f"{name}.sqlite"))
            arguments += [name, viewer.url, landmark]
        in_browser("tour.js", *arguments)
