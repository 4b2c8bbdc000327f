"""Running `weft view`, and a client of its routes that shares no code with the page."""

import http.client
import json
import signal
import struct
import subprocess
import time
from collections import namedtuple
from urllib.parse import parse_qs, urlencode, urlsplit

from harness import ROOT, WEFT, run
from planting import HOSTILE, MS, Planted, process, thread

Bucket = namedtuple("Bucket", "index start duration count others color matches name")
SCRIPT_NAME = "<script>alert(1)</script><img src=x onerror=alert(2)>"
MAIN, WORKER = "h1.p100.t1", "h1.p100.t2"


class Viewer:
    def __init__(self, report, flags=("--no-browser",), **options):
        self.process = subprocess.Popen(
            [WEFT, "view", *flags, report],
            stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options,
        )
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.process.communicate()[1]
        self.port = urlsplit(self.url).port
        self.token = parse_qs(urlsplit(self.url).query)["token"][0]

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.process.send_signal(signal.SIGINT)
        errors = self.process.communicate(timeout=60)[1]
        assert self.process.returncode == 0, errors
        assert "CRITICAL" not in errors

    def request(self, target, method="GET", **options):
        """The response, with its `body` read."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(method, target, **options)
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def ask(self, route, **query):
        return self.request(f"/api/{route}?{urlencode({'token': self.token, **query})}")

    def get(self, route, **query):
        response = self.ask(route, **query)
        assert response.status == 200, response.body
        return response.body if route == "tracks" else json.loads(response.body)

    def outline(self):
        """Waits for the index. Lanes are keyed by their group's key and their label."""
        while self.get("status")["indexing"]:
            time.sleep(0.01)
        outline = self.get("outline")
        keys = {None: "", **{i: group["key"] for i, group in enumerate(outline["groups"])}}
        outline["lanes"] = {(keys[lane["group"]], lane["label"]): lane for lane in outline["lanes"]}
        return outline

    def find(self, name):
        """The place of the first event with that name."""
        self.outline()
        return place_of(self.get("search", match=name)["found"])

    def values(self, lane, start, step, cells):
        data = self.get("tracks", tracks=f"{lane['id']}.0", start=start, step=step, cells=cells)
        return list(struct.unpack(f"<{len(data) // 4}f", data))

    def buckets(self, lane, start, step, cells, **query):
        """For each of the lane's tracks, a list of Buckets."""
        tracks = ",".join(f"{lane['id']}.{track}" for track in range(lane["tracks"]))
        data = iter(self.get("tracks", tracks=tracks, start=start, step=step, cells=cells, **query))
        decoded = [list(decode_track(data, start)) for _ in range(lane["tracks"])]
        assert next(data, None) is None
        return decoded


def place_of(event):
    return {key: event[key] for key in ("lane", "track", "index")}


def decode_track(data, grid_start):
    def number():
        value = shift = 0
        while (byte := next(data)) >= 128:
            value |= (byte - 128) << shift
            shift += 7
        return value | byte << shift

    bucket_count, first, start = number(), number(), grid_start - number()
    for _ in range(bucket_count):
        count = number()
        offset, others = (number(), number()) if count > 1 else (0, 0)
        start += number()
        duration, style = number(), number()
        name = bytes(next(data) for _ in range(number())) if style & 2 else None
        color = style >> 3 if style & 4 else None
        yield Bucket(first + offset, start, duration, count, others, color, bool(style & 1), name)
        first += count


def plant_story(path):
    """100 ms of two threads and a GPU, with one of everything. The browser tests know it too."""
    worker = thread(2)
    with Planted() as report:
        report.path = path
        report.add("ANALYSIS_DETAILS", duration=100 * MS)
        report.add("META_DATA_CAPTURE", name="COMMAND", value="./solver --size <b>9</b>")
        report.add("PROCESSES", globalPid=process(), name="solver")
        report.name_thread("main", thread(1))
        report.name_thread(SCRIPT_NAME, worker)
        for time_ms, state in [(0, "in"), (40, "preempted"), (50, "in"), (100, "ended")]:
            report.switch(time_ms * MS, state)
        for time_ms, state in [(0, "in"), (20, "blocked"), (100, "ended")]:
            report.switch(time_ms * MS, state, worker)

        report.range("load", 0, 40 * MS, color=0xFF0000FF)
        for start_ms, end_ms in [(52, 54), (60, 64), (70, 78)]:
            report.range("step", start_ms * MS, end_ms * MS)
        report.range("solve", 50 * MS, None)
        report.range("checkpoint", 45 * MS, None, eventType=34)
        report.range(SCRIPT_NAME, 0, 20 * MS, worker)
        report.range(HOSTILE, 22 * MS, 28 * MS, worker)
        report.samples(30, ["main", "load", "parse"])
        report.samples(10, ["main", "solve", "multiply"], 50 * MS)
        report.samples(10, ["work", "multiply"], 0, worker)
        report.os_call("pthread_mutex_lock", 30 * MS, 90 * MS, worker,
                       ["work", "take_job", "libc:pthread_mutex_lock"])

        launch = report.cuda_call("cudaLaunchKernel_v7000", 80 * MS, 82 * MS)
        report.kernel("saxpy", 85 * MS, 95 * MS, launch, gridX=64)
        for time_ms, size, frees in [(10, 3000, 0), (20, 5000, 0), (25, 3000, 1)]:
            report.add("CUDA_GPU_MEMORY_USAGE_EVENTS", start=time_ms * MS, globalPid=process(),
                       deviceId=0, bytes=size, memoryOperationType=frees)

        report.add("DIAGNOSTIC_EVENT", timestamp=5 * MS, severity=2, text="3 samples were lost")
        report.add("ProcessStreams", globalPid=process(), filenameId=report.string("stdout"),
                   contentId=report.string(f"converged\n{SCRIPT_NAME}\n"))
    return path


def in_browser(script, *arguments):
    run(ROOT / "scripts/install-npm-packages", ROOT / "web", timeout=900)
    result = run("node", ROOT / "web/tests" / script, *arguments, status=None, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
