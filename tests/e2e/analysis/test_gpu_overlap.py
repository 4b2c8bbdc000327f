"""gpu_overlap_sum, against counting nanoseconds one by one and against a real export."""

import random

from cuda_support import activity, any_cupti, record, stand_in
from harness import stats
from recording import REPORT

COLUMNS = ["Span", "Compute", "Communication", "Overlap", "Idle", "Collectives", "Transfers"]
KINDS = [
    ("compute", "CONCURRENT_KERNEL", dict(name="gemm")),
    ("compute", "MEMSET", {}),
    ("compute", "MEMCPY", dict(copyKind=8)),
    ("collective", "CONCURRENT_KERNEL", dict(name="_Z23ncclDevKernel_AllReducev")),
    ("transfer", "MEMCPY", dict(copyKind=1)),
    ("transfer", "MEMCPY2", dict(copyKind=10)),
]


def times(row):
    return [int(row[f"{column} (ns)"]) for column in COLUMNS]


def counted(spans, low, high):
    """The columns, from (kind, start, end) within a window."""
    spans = [(kind, max(start, low), min(end, high)) for kind, start, end in spans]
    spans = [span for span in spans if span[1] <= span[2]]
    busy = {kind: set() for kind, _, _ in KINDS}
    for kind, start, end in spans:
        busy[kind].update(range(start, end))
    whole = max(end for _, _, end in spans) - min(start for _, start, _ in spans)
    compute, collective, transfer = busy["compute"], busy["collective"], busy["transfer"]
    talk = collective | transfer
    idle = whole - len(compute | talk)
    return [whole, *map(len, (compute, talk, compute & talk)), idle, len(collective), len(transfer)]


def test_random_work_on_two_gpus():
    chance = random.Random(6)
    lines, spans = ["start", record("RUNTIME", cbid="cudaFree_v3020", start=0, end=0)], [[], []]
    for _ in range(400):
        device, start = chance.randrange(2), chance.randrange(20_000)
        end = start + chance.choice([0, 1, 30, 100, 300])
        kind, verb, members = chance.choice(KINDS)
        lines.append(record(verb, deviceId=device, start=start, end=end, **members))
        spans[device].append((kind, start, end))
    stand_in(any_cupti()).play(lines)
    zero = activity("RUNTIME")[0]["start"]
    for low, high in (0, 30_000), (5_000, 9_000):
        table = stats(REPORT, "gpu_overlap_sum", "--filter-time", f"{zero + low}/{zero + high}")
        assert [times(row) for row in table] == [counted(own, low, high) for own in spans]
        assert all(min(times(row)) > 0 for row in table)


def covered(spans):
    total = reach = 0
    for start, end in sorted(spans):
        total += max(end - max(start, reach), 0)
        reach = max(reach, end)
    return total


def test_two_real_gpus(exports):
    export = exports / "2026.2-two-gpus.sqlite"
    work = [row for table in ("KERNEL", "MEMCPY", "MEMSET") for row in activity(table, export)]
    table = stats(export, "gpu_overlap_sum")
    assert [row["DevId"] for row in table] == ["0", "1"]
    for device, row in enumerate(table):
        own = [op for op in work if op["deviceId"] == device]
        compute = [(op["start"], op["end"]) for op in own if op.get("copyKind", 8) == 8]
        talk = [(op["start"], op["end"]) for op in own if op.get("copyKind", 8) != 8]
        whole = max(op["end"] for op in own) - min(op["start"] for op in own)
        either = covered(compute + talk)
        both = covered(compute) + covered(talk) - either
        assert times(row)[:5] == [whole, covered(compute), covered(talk), both, whole - either]
