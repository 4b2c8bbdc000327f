"""Rules and exports on reports whose numbers make no sense. The sanitizers watch the arithmetic."""

import json
import os
import random
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import weft
from outside_readers import PerfettoTrace
from planting import HOSTILE, Planted

NAMES = ["read", "pthread_mutex_lock", "cudaMemcpy", "cudaMemcpyAsync", "cudaMemset",
         "cuCtxSynchronize", "0x1", "", HOSTILE, "waitpid"]
VALUES = [*range(10)] * 3 + [31, 34, 59, 59, 60, 10**9, -1, 2**63 - 1, -(2**63), 2**62, 1e300, "x"]
# Absurd values of these have the whole file refused.
GPU_IDS = ("contextId", "greenContextId", "streamId", "correlationId")
EAGER_RULES = ("cuda_memcpy_async,cuda_memcpy_sync,cuda_memset_sync,cuda_api_sync,gpu_gaps:gap=0,"
               "gpu_time_util:threshold=100,cuda_launch_bound:kernels=2:kernel=1e9:gap=1e9,"
               "lock_contention:time=0,cpu_starvation:time=0:threshold=0,tiny_io:calls=1,"
               "gpu_throttling:threshold=0")


@pytest.mark.parametrize("seed", range(int(os.environ.get("WEFT_ABSURD_REPORTS", 3))))
def test_everything_gives_a_well_formed_result(seed):
    chance = random.Random(seed)
    with Planted() as report:
        for name in NAMES:
            report.string(name)
        report.add("META_DATA_CAPTURE", name="WEFT_SAMPLE_PERIOD_NS", value=str(2**70))
        report.samples(1, ["main"])
        report.os_call("read", 0, 1)
        for table, in report.db.execute("SELECT name FROM sqlite_master").fetchall():
            columns = report.db.execute(f"PRAGMA table_info({table})").fetchall()
            # Few owners and ids, so that rows meet each other.
            choices = [[None] if is_key else [0, 1] if name.startswith(("global", "device"))
                       else range(10) if name.endswith(GPU_IDS)
                       else VALUES + [None] * (not required)
                       for _, name, _, required, _, is_key in columns]
            report.db.executemany(
                f"INSERT INTO {table} VALUES ({','.join('?' * len(columns))})",
                [list(map(chance.choice, choices)) for _ in range(60 if "CU" in table else 20)])

    tables = json.loads(weft("analyze", "-f", "json", "-r", EAGER_RULES, report.path).stdout)
    assert len(tables) == 11
    weft("why", report.path)
    weft("stats", "-r", "wait_sum,critical_path_sum,openmp_imbalance_sum", report.path)
    for suffix in "pftrace", "json", "svg":
        weft("export", "-o", f"out.{suffix}", report.path)
    weft("export", "-t", "pprof", "--stacks", "os", report.path)
    assert PerfettoTrace("out.pftrace").slices
    assert json.loads(Path("out.json").read_text())["traceEvents"]
    assert ElementTree.parse("out.svg").getroot().tag.endswith("svg")
