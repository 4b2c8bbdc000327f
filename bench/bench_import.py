"""Importing a large PyTorch trace beside Python's json.load, and perf.data beside its own tools."""

import os
import sys
from collections.abc import Iterator

import import_perf
from measure import WEFT, Figure, Run, fastest, timed

MEGABYTES = int(os.environ.get("WEFT_TRACE_MB", 1000))
# One operator with its launch, its kernel and the flow between them, laid out as Kineto does.
STEP = """  {{
    "ph": "X", "cat": "cpu_op", "name": "aten::op{kind}", "pid": 7001, "tid": 7001,
    "ts": {time}.407, "dur": 28.024,
    "args": {{
      "External id": {n},"Record function id": 0, "Sequence number": {n}, "Fwd thread id": 0, \
"Input Dims": [[64, {kind}], []], "Ev Idx": {n}
    }}
  }},
  {{
    "ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 7001, "tid": 7001,
    "ts": {time}.950, "dur": 6.204,
    "args": {{
      "External id": {n}, "cbid": 211, "correlation": {n}
    }}
  }},
  {{
    "ph": "s", "id": {n}, "pid": 7001, "tid": 7001, "ts": {time}.950,
    "cat": "ac2g", "name": "ac2g"
  }},
  {{
    "ph": "X", "cat": "kernel", "name": "void at::native::vectorized_elementwise_kernel<4, \
at::native::Functor{kind}<float>, std::array<char*, 3ul> >(int, at::native::Functor{kind}<float>, \
std::array<char*, 3ul>)", "pid": 0, "tid": 7,
    "ts": {later}.206, "dur": 12.441,
    "args": {{
      "External id": {n}, "queued": 0, "device": 0, "context": 1, "stream": 7, \
"correlation": {n}, "registers per thread": 32, "shared memory": 0, "blocks per SM": 5.925926, \
"warps per SM": 23.703703, "grid": [640, 1, 1], "block": [128, 1, 1], \
"est. achieved occupancy %": 25
    }}
  }},
  {{
    "ph": "f", "id": {n}, "pid": 0, "tid": 7, "ts": {later}.206,
    "cat": "ac2g", "name": "ac2g", "bp": "e"
  }},
"""


def write_trace(megabytes: int) -> None:
    with open("trace.json", "w") as file:
        file.write('{"schemaVersion": 1, "deviceProperties": [], "traceEvents": [\n')
        size = n = 0
        while size < megabytes * 1_000_000:
            n += 1
            time = 4203669600000 + 30 * n
            size += file.write(STEP.format(n=n, kind=n % 200, time=time, later=time + 9))
        file.write('  {"ph": "M", "name": "process_name", "pid": 7001, "args": {"name": "a"}}]}\n')


def import_trace(megabytes: int) -> Run:
    write_trace(megabytes)
    return fastest(2, WEFT, "import", "-f", "true", "-o", "trace", "trace.json")


def trace_figures() -> Iterator[Figure]:
    small, large = import_trace(MEGABYTES // 10), import_trace(MEGABYTES)
    loading = timed(sys.executable, "-c",
                    "import json, os; kept = json.load(open('trace.json')); os._exit(0)")
    speed, growth = loading.seconds / large.seconds, large.seconds / small.seconds
    work = f"A PyTorch trace of {MEGABYTES} MB"
    yield Figure(work, f"{speed:.2f}x as fast as json.load alone "
                 f"({large.seconds:.2f} s, {loading.seconds:.2f} s)", "2x", speed >= 2)
    yield Figure(f"{work}: memory", f"{large.peak_mb:.0f} MB (json.load: {loading.peak_mb:.0f} MB)",
                 "300 MB", large.peak_mb < 300)
    yield Figure("Ten times that trace", f"{growth:.1f}x the time", "12x", growth <= 12)


def figures() -> Iterator[Figure]:
    yield from import_perf.figures()
    yield from trace_figures()
