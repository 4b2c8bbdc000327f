"""Holds the summaries, the exports and the viewer to the same counts and totals."""

import csv
import io
import json
from collections import Counter
from decimal import Decimal

from harness import weft
from viewing import Viewer

# For each kind of lane, the reports that together list its spans.
SUMMARIES = {
    "OS runtime": ["osrt_sum", "osrt_unfinished"],
    "NVTX": ["nvtx_sum"],
    "OpenMP": ["openmp_sum"],
    "MPI": ["mpi_event_sum"],
    "NCCL": ["nccl_sum"],
    "cuBLAS": ["cublas_sum"],
    "cuDNN": ["cudnn_sum"],
    "CUDA API": ["cuda_api_sum"],
    "CUDA waits": ["cuda_sync_sum"],
    "CUDA": ["cuda_gpu_sum", "cuda_graph_sum"],
    "OpenGL API": ["opengl_api_sum"],
    "Vulkan API": ["vulkan_api_sum"],
    "DX12 API": ["dx12_api_sum"],
    "Vulkan markers": ["vulkan_marker_sum", "vulkan_gpu_marker_sum"],
    "DX12 markers": ["dx12_gpu_marker_sum"],
    "PIX markers": ["dx11_pix_sum", "dx12_pix_sum"],
    "Workloads": ["gpu_workload_sum"],
    "Profiler overhead": ["overhead_sum"],
}


class Spans:
    """A count and a total for each kind."""

    def __init__(self):
        self.counts, self.totals = Counter(), Counter()

    def add(self, label, count, total):
        kind = label.split(",")[0].split(":")[0].removesuffix(" start/end")
        kind = "Workloads" if kind in ("OpenGL", "Vulkan", "DX12") else kind
        self.counts[kind] += count
        self.totals[kind] += total

    def of(self, kinds):
        return {kind: (self.counts[kind], self.totals[kind]) for kind in kinds if self.counts[kind]}


def rows_of(*command):
    return list(csv.DictReader(io.StringIO(weft(*command).stdout, newline="")))


def summarized(report):
    spans = Spans()
    for kind, names in SUMMARIES.items():
        for name in names:
            for row in rows_of("stats", "-f", "csv", "-r", name, report):
                if name == "cuda_graph_sum" and row["Kind"] != "Run":
                    continue
                count = row.get("Num Calls") or row.get("Instances") or row.get("Count") or 1
                time = row.get("Total Time (ns)") or row["Blocked For (ns)"]
                spans.add(kind, int(count), int(time))
    return spans


def exported(report):
    spans = Spans()
    text = weft("export", "-t", "chrome", "-o", "-", report).stdout
    for event in json.loads(text, parse_float=Decimal)["traceEvents"]:
        if event["ph"] == "X":
            spans.add(event["cat"], 1, int(event["dur"] * 1000))
    return spans


def drawn(viewer):
    spans = Spans()
    outline = viewer.outline()
    step = (outline["end"] - outline["start"]) // 100 + 1
    for lane in viewer.get("outline")["lanes"]:
        if lane["kind"] == "spans":
            for track in viewer.buckets(lane, outline["start"], step, 101):
                for bucket in track:
                    spans.add(lane["label"], bucket.count, bucket.duration + bucket.others)
    return spans


def folded_total(report, stacks):
    lines = weft("export", "-t", "folded", "--stacks", stacks, "-o", "-", report, status=None)
    return sum(int(line.rsplit(" ", 1)[1]) for line in lines.stdout.splitlines())


def assert_stacks_agree(report, viewer):
    totals = {stacks: viewer.get("calltree", stacks=stacks, direction="top-down", scope="")["total"]
              for stacks in ("cpu", "off-cpu", "wall")}
    assert totals == {stacks: folded_total(report, stacks) for stacks in totals}
    functions = rows_of("stats", "-f", "csv", "-r", "cpu_func_sum", report)
    cycles = rows_of("stats", "-f", "csv", "-r", "hexagon_func_sum", report)
    assert totals["cpu"] == (sum(int(row["Self Samples"]) for row in functions)
                             + sum(int(row["Self Cycles"]) for row in cycles))


def assert_readers_agree(report, *kinds):
    """The report must have spans of each of `kinds`. Returns the count and total of every kind."""
    expected = summarized(report).of(SUMMARIES)
    assert set(kinds) <= set(expected)
    found = exported(report).of(SUMMARIES)
    assert found == expected, (found, expected)
    with Viewer(report) as viewer:
        found = drawn(viewer).of(SUMMARIES)
        assert found == expected, (found, expected)
        assert_stacks_agree(report, viewer)
    return expected
