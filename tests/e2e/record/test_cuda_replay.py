"""A real export's rows, played through CUPTI's buffers, must give the export's own reports."""

import csv
import re
from pathlib import Path

import pytest
from cuda_support import activity, any_cupti, record, script, stand_in
from harness import weft
from recording import REPORT, profile

EXPORTS = [
    "2022.2-saxpy",
    "2023.1-julia",
    "2024.5-cloverleaf",
    "2025.3-cupy",
    "2025.5-graphs",
    "2026.1-small",
    "2026.2-two-gpus",
]
REPORTS = [
    "cuda_api_sum",
    "cuda_gpu_kern_sum:mangled",
    "cuda_gpu_kern_sum:base",
    "cuda_gpu_kern_gb_sum:mangled",
    "cuda_gpu_mem_time_sum",
    "cuda_gpu_mem_size_sum",
    "cuda_gpu_sum:base",
    "cuda_kern_exec_sum:mangled",
    "cuda_sync_sum",
    "cuda_gpu_trace:mangled",
    "gpu_overlap_sum",
]
# Who ran and when are the replay's own. weft names no green contexts, and is not given the GPUs.
LEFT_OUT = {"PID", "TID", "Start (ns)", "Device", "GreenCtx"}
BACKTRACE_CLASS = 67


def as_cupti_gave_it(table, row):
    """The kind and members of the record behind a row. Most columns have the member's name."""
    members = {name: cell for name, cell in row.items() if isinstance(cell, int)}
    for column, member in ("srcKind", "srcKind"), ("dstKind", "dstKind"), ("memKind", "memoryKind"):
        members[member] = (members.get(column, 7) + 1) % 8
    if table == "RUNTIME":
        members.update(cbid=row["nameId"], threadId=row["globalTid"] & 0xFFFFFF)
        return "DRIVER" if row["eventClass"] else "RUNTIME", members
    if table == "KERNEL":
        return "CONCURRENT_KERNEL", dict(members, name=row["mangledName"])
    if table == "SYNCHRONIZATION":
        return table, dict(members, type=row["syncType"], cudaEventId=row["eventId"])
    return table, members


def scripts_for(export):
    """One for each process."""
    by_process = {}
    for table in "RUNTIME", "KERNEL", "MEMCPY", "MEMSET", "SYNCHRONIZATION", "GRAPH_TRACE":
        for row in activity(table, export):
            if row.get("eventClass") != BACKTRACE_CLASS:
                process = row.get("globalPid", row.get("globalTid")) >> 24
                by_process.setdefault(process, []).append(as_cupti_gave_it(table, row))
    for process, records in sorted(by_process.items()):
        first = min(members["start"] for _, members in records)
        last = max(members["end"] for _, members in records)
        lines = [
            record(kind, **dict(m, start=m["start"] - first, end=m["end"] - first))
            for kind, m in records
        ]
        yield script(["start", f"until {last - first}", *lines], f"script-{process}")


def comparable(report, folder):
    """The tables of REPORTS, by the names of their files."""
    Path(folder).mkdir()
    weft("stats", "-f", "csv", "-r", ",".join(REPORTS), "-o", f"{folder}/table", report)
    return {
        path.name: sorted(
            [item for item in row.items() if item[0] not in LEFT_OUT]
            for row in csv.DictReader(path.read_text().splitlines())
        )
        for path in Path(folder).iterdir()
    }


@pytest.mark.heavy
@pytest.mark.parametrize("name", EXPORTS)
def test_replaying_an_export_gives_its_reports(exports, name):
    export, gpu = exports / f"{name}.sqlite", stand_in(any_cupti())
    players = " & ".join(f"'{gpu.player}' {path}" for path in scripts_for(export))
    flags = "-t cuda -s none --cuda-trace-all-apis true"
    played = profile("sh", "-c", f"{players}; wait", flags=flags, env=gpu.environment())
    assert not re.search("CUDA|CUPTI", played.stderr)
    replayed = comparable(REPORT, "replayed")
    assert sum(map(bool, replayed.values())) >= len(REPORTS) - 3
    assert replayed == comparable(export, "exported")
