"""A report of any size with a bit of everything, written by SQLite alone."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from measure import BUILD

PROCESS = 1 << 48 | 1000 << 24
THREADS = 8
STEP_NS = 200_000
EVENTS_PER_STEP = 25

# What each thread does in one step: (start, end) within it, in the order of writing.
RANGES = [(2, 9), (10, 19), (20, 28), (1, 30), (33, 44), (45, 58), (32, 60), (62, 70), (71, 79)]
RANGES += [(81, 88), (61, 90), (0, 95)]
OS_CALLS = [(3, 6), (35, 41), (72, 76)]
LAUNCHES = [(11, 14), (46, 49), (63, 66)]
# (time, isSchedIn, threadState)
SWITCHES = [(36, 0, 7), (40, 1, 0)]
SAMPLES = [(25,), (85,)]


def rows(events: list[tuple[int, ...]]) -> str:
    """SQL for every event of every step, with `at` and `unit` to place it and `noise` to vary it.

    Rows come in runs of one thread, as the recorder writes them.
    """
    values = ", ".join(str((i, *event, 0, 0)[:4]) for i, event in enumerate(events))
    return f"""(
        SELECT step * {STEP_NS} + thread * 997 AS at, {PROCESS} + 1000 + thread AS tid, thread,
               1400 + (step * 7919 + thread * 31) % 600 AS unit,
               (step * 2654435761 + column1 * 40503 + thread * 977) % 65521 AS noise,
               (step * {THREADS} + thread) * {len(events)} + column1 + 1 AS serial,
               column1 AS nth, column2 AS a, column3 AS b, column4 AS c
        FROM steps CROSS JOIN (VALUES {values}))"""


def tables(steps: int) -> str:
    span = "at + a * unit, at + b * unit"
    return f"""
    CREATE TEMP TABLE steps AS
        WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT {steps * THREADS})
        SELECT i / {100 * THREADS} * 100 + i % 100 AS step, i / 100 % {THREADS} AS thread FROM n;
    CREATE TEMP TABLE few AS
        WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT 40000) SELECT i FROM n;
    INSERT INTO StringIds SELECT i, 'function_' || i FROM few WHERE i < 1000;
    INSERT INTO META_DATA_EXPORT VALUES ('WEFT_FORMAT_VERSION', '1');
    INSERT INTO ANALYSIS_DETAILS VALUES (0, {steps * STEP_NS}, 0, 0);

    INSERT INTO NVTX_EVENTS (start, end, eventType, text, globalTid, domainId)
        SELECT {span}, 59, 'phase ' || nth || '.' || (noise % 5), tid, 0 FROM {rows([*RANGES])};
    INSERT INTO OSRT_API (start, end, eventClass, globalTid, nameId, returnValue, callchainId)
        SELECT {span}, 27, tid, noise % 20, 0, 0 FROM {rows([*OS_CALLS])};
    INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME
            (start, end, eventClass, globalTid, correlationId, nameId, returnValue)
        SELECT {span}, 0, tid, serial, 20, 0 FROM {rows([*LAUNCHES])};
    INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, contextId, streamId,
            correlationId, globalPid, demangledName, shortName, registersPerThread, gridX, gridY,
            gridZ, blockX, blockY, blockZ, staticSharedMemory, dynamicSharedMemory,
            localMemoryPerThread, localMemoryTotal, gridId)
        SELECT at + b * unit, at + (b + 9) * unit, 0, 1, thread, serial, {PROCESS},
            30 + noise % 50, 30 + noise % 50, 32, 64, 1, 1, 256, 1, 1, 0, 0, 0, 0, serial
        FROM {rows([*LAUNCHES])};
    INSERT INTO SCHED_EVENTS (start, cpu, isSchedIn, globalTid, threadState)
        SELECT at + a * unit, thread, b, tid, c FROM {rows([*SWITCHES])};

    INSERT INTO COMPOSITE_EVENTS (start, globalTid, cpuCycles)
        SELECT at + a * unit, tid, 1 FROM {rows([*SAMPLES])};
    INSERT INTO WEFT_SAMPLES SELECT id, start % 2000, 1 FROM COMPOSITE_EVENTS;
    INSERT INTO WEFT_STACKS SELECT i, 0, i * 20, 20 FROM few WHERE i < 2000;
    INSERT INTO WEFT_STACK_FRAMES SELECT i, (i / 20 / (1 + i % 20 * i % 400) + i % 20 * 45) % 900
        FROM few;
    INSERT INTO WEFT_FRAMES (id, symbol, module, kernelMode, unresolved, specialEntry)
        SELECT i, 100 + i, 99, 0, 0, 0 FROM few WHERE i < 900;
    """


def write_report(path: Path, events: int) -> None:
    schema = subprocess.check_output([BUILD / "tools" / "describe_schema", "--sql"], text=True)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {schema}")
        db.executescript(tables(events // (EVENTS_PER_STEP * THREADS)))
