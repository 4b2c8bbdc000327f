"""The viewer's page in headless Chromium. The scenarios are in web/tests/."""

import random
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from firefox import Firefox
from harness import wait_until, weft
from planting import MS, Planted, process, thread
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

PYTHON_JOB = """
import sys, threading
def crunch():
    sum(i * i for i in range(400_000 * int(sys.argv[1])))
threads = [threading.Thread(target=crunch, name=f"worker-{i}") for i in range(2)]
[each.start() for each in threads]
[each.join() for each in threads]
"""


def test_each_control_does_what_it_says():
    with Planted() as empty:
        pass
    with Viewer(plant_story("story.sqlite")) as story, Viewer(empty.path) as nothing:
        in_browser("story.js", story.url, nothing.url)


def plant_crowd():
    """More of everything than one answer or one screen holds."""
    chance = random.Random(1)
    with Planted() as report:
        report.path = "crowd.sqlite"
        report.add("ANALYSIS_DETAILS", duration=4000 * MS)
        report.name_thread("Straße", thread(4321))
        for i in range(1500):
            walk = [chance.choice(["expr", "term", "factor"]) for _ in range(40)]
            report.samples(1, ["main", *walk, ("hot", "hot", "cool")[i % 3]], i * MS)
        for i in range(300):
            report.range(f"ÉTAPE {i}", 0, (3000 - i) * MS, thread(4321))
        for i in range(60):
            call = report.cuda_call("cudaMemcpy", (3000 + 10 * i) * MS, (3009 + 10 * i) * MS)
            report.gpu_work("MEMCPY", (3001 + 10 * i) * MS, (3008 + 10 * i) * MS, call, copyKind=2)
        for stream in 1, 2, 3:
            report.kernel("brief", 2000 * MS, 2001 * MS, streamId=stream)
        coloured = "".join(f"\033[32mline\033[0m {i} {'x' * 90}\n" for i in range(12000))
        for name, text in ("stdout", coloured), ("stderr", "10%\r99%\nFATAL: no memory\n"):
            report.add("ProcessStreams", globalPid=process(), filenameId=report.string(name),
                       contentId=report.string(text))
    return report.path


def test_nothing_is_cut_without_a_word_and_the_keys_reach_everything():
    with Viewer(plant_crowd()) as crowd, Viewer(plant_story("story.sqlite")) as story:
        in_browser("panels.js", crowd.url, story.url)


def test_a_build_a_python_job_and_a_diff():
    Path("job.py").write_text(PYTHON_JOB)
    for name, size in ("old", 1), ("new", 4):
        weft("profile", "-o", name, "sh", "-c", f"sleep 0.3; {sys.executable} job.py {size}; true")
    with Viewer("new.sqlite", flags=("--no-browser", "old.sqlite")) as viewer:
        in_browser("job.js", viewer.url)


def test_the_page_works_in_firefox():
    with Viewer(plant_story("story.sqlite")) as story, Firefox() as firefox:
        firefox.open(story.url)
        assert "computing in parse" in firefox.text_of("#panel")
        for panel, text in ("top-down", "parse"), ("reports", "Showing"), ("processes", "solver"):
            firefox.open(f"{story.url}#panel={panel}")
            wait_until(lambda: text in firefox.text_of("#panel"))
        assert firefox.run("""const plot = document.getElementById("plot");
            return plot.getContext("2d").getImageData(0, 0, plot.width, plot.height)
                .data.some((part, i, all) => i % 4 == 0 && part == 0x66 && all[i + 2] == 0xff)""")
        assert firefox.text_of("#banner-text") == ""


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
