"""Each report against slow plain SQL or Python, on files that Nsight Systems wrote."""

import csv
import json
import re
import sqlite3
from collections import Counter, defaultdict
from pathlib import PurePath

import pytest

from harness import sql, stats, weft
from stats_support import assert_statistics, assert_summary, grouped, report_names

VERSIONS = ["2022.2", "2023.1", "2024.5", "2025.3", "2025.5", "2026.1", "2026.2"]
COPY_NAMES = {1: "Host-to-Device", 2: "Device-to-Host", 8: "Device-to-Device", 10: "Peer-to-Peer"}


def find(exports, version):
    return next(exports.glob(f"{version}-*.sqlite"))


@pytest.fixture(params=VERSIONS)
def export(request, exports):
    return find(exports, request.param)


def rows_of(export, query):
    """No rows if the file lacks a table."""
    try:
        return sql(export, query)
    except sqlite3.OperationalError as error:
        assert "no such table" in str(error)
        return []


def name(column):
    return (f"coalesce((SELECT value FROM StringIds WHERE id = {column}),"
            f" '[unknown string ' || {column} || ']')")


def plain(function):
    return re.sub(r"_v\d{4,}$", "", function)


def api_calls(export):
    query = f"""SELECT end - start, {name('nameId')} FROM CUPTI_ACTIVITY_KIND_RUNTIME
                WHERE eventClass != 67"""
    return [(length, plain(function)) for length, function in rows_of(export, query)]


def kernels(export, column="demangledName"):
    return rows_of(export, f"SELECT end - start, {name(column)} FROM CUPTI_ACTIVITY_KIND_KERNEL")


def memory_operations(export, value):
    copies = rows_of(export, f"SELECT {value}, copyKind FROM CUPTI_ACTIVITY_KIND_MEMCPY")
    fills = rows_of(export, f"SELECT {value}, '[CUDA memset]' FROM CUPTI_ACTIVITY_KIND_MEMSET")
    return [(amount, f"[CUDA memcpy {COPY_NAMES[kind]}]") for amount, kind in copies] + fills


def ranges(export):
    """(thread, start, end, full name, bare name)"""
    domains = dict(rows_of(export, "SELECT domainId, text FROM NVTX_EVENTS WHERE eventType = 75"))
    query = f"""SELECT globalTid, start, end, domainId, coalesce(text, {name('textId')})
                FROM NVTX_EVENTS WHERE eventType = 59"""
    return [(*span, f"{domains.get(domain, '')}:{text}", text)
            for *span, domain, text in rows_of(export, query)]


def launches(export, kind="KERNEL"):
    """(thread, call's start, call's end, function, start, end, device, kernel)"""
    calls = {(row[0] >> 24, correlation): row for correlation, *row in rows_of(export, f"""
        SELECT correlationId, globalTid, start, end, {name('nameId')}
        FROM CUPTI_ACTIVITY_KIND_RUNTIME WHERE eventClass != 67""")}
    query = f"""SELECT globalPid >> 24, correlationId, start, end, deviceId,
                {name('demangledName') if kind == 'KERNEL' else 'NULL'}
                FROM CUPTI_ACTIVITY_KIND_{kind}"""
    return [(*calls[row[:2]], *row[2:]) for row in rows_of(export, query) if row[:2] in calls]


def test_every_report_runs(export):
    flags = ["-q", "-f", "json", "-r", ",".join(report_names())]
    tables = json.loads(weft("stats", *flags, export).stdout)
    assert [table["name"] for table in tables] == report_names()
    assert sum(bool(table["rows"]) for table in tables) >= 10


def test_the_published_api_summary_matches_to_the_byte(exports):
    output = weft("stats", "-f", "csv", "-r", "cudaapisum", find(exports, "2023.1")).stdout
    assert output == (exports / "2023.1-julia_cuda_api_sum.csv").read_text()


def test_the_published_gpu_trace_matches_but_for_what_later_versions_changed(exports):
    with open(exports / "2023.1-julia_cuda_gpu_trace.csv") as file:
        published = [
            [(key.replace("MBps", "MB/s"), value.replace("None", "")) for key, value in row.items()]
            for row in csv.DictReader(file)
        ]
    rows = stats(find(exports, "2023.1"), "cuda_gpu_trace")
    assert [row.pop("GreenCtx") for row in rows] == [""]
    assert [list(row.items()) for row in rows] == published


def test_os_calls_and_overhead(export):
    spans = f"SELECT end - start, {name('nameId')} FROM "
    assert_summary(stats(export, "osrt_sum"),
                   rows_of(export, spans + "OSRT_API WHERE eventClass = 27"))
    assert_summary(stats(export, "overhead_sum"),
                   rows_of(export, spans + "PROFILER_OVERHEAD")
                   + rows_of(export, spans + "CUPTI_ACTIVITY_KIND_OVERHEAD"))
    assert stats(export, "osrt_unfinished") == []


def test_callers_account_for_each_call_with_a_backtrace(export):
    expected = rows_of(export, f"""SELECT {name('nameId')}, sum(end - start) FROM OSRT_API
        WHERE eventClass = 27 AND callchainId IN (SELECT id FROM OSRT_CALLCHAINS) GROUP BY 1""")
    totals = Counter()
    for row in stats(export, "osrt_caller_sum"):
        totals[row["Name"]] += int(row["Total Time (ns)"])
    assert totals == dict(expected)


def test_cuda_callers_are_the_programs_own(exports):
    rows = stats(find(exports, "2022.2"), "cuda_caller_sum")
    assert sum(int(row["Num Calls"]) for row in rows) > 35
    assert {row["Module"] for row in rows} == {"saxpy-mpi-cuda"}
    assert [row["Caller"] for row in rows if row["Name"] == "cudaFree"] == ["main"]


def test_cuda_summaries(export):
    times = memory_operations(export, "end - start")
    assert_summary(stats(export, "cuda_api_sum"), api_calls(export))
    assert_summary(stats(export, "cuda_gpu_kern_sum"), kernels(export))
    assert_summary(stats(export, "cuda_gpu_kern_sum:base"), kernels(export, "shortName"))
    assert_summary(stats(export, "cuda_gpu_kern_sum:mangled"), kernels(export, "mangledName"))
    assert_summary(stats(export, "cuda_gpu_mem_time_sum"), times)
    on_gpu = [(length, "CUDA_KERNEL", label) for length, label in kernels(export)]
    on_gpu += [(length, "MEMORY_OPER", label) for length, label in times]
    assert_summary(stats(export, "cuda_gpu_sum"), on_gpu)
    assert_summary(stats(export, "cuda_api_gpu_sum"),
                   on_gpu + [(length, "CUDA_API", label) for length, label in api_calls(export)])
    assert_summary(stats(export, "cuda_gpu_kern_gb_sum"), rows_of(export, f"""
        SELECT end - start, printf('%4d %4d %4d', gridX, gridY, gridZ),
            printf('%4d %4d %4d', blockX, blockY, blockZ), {name('demangledName')}
        FROM CUPTI_ACTIVITY_KIND_KERNEL"""))

    sizes = grouped(memory_operations(export, "bytes"))
    for row in stats(export, "cuda_gpu_mem_size_sum"):
        values = sizes.pop((row["Operation"],))
        assert float(row["Total (MB)"]) == pytest.approx(sum(values) / 1e6, abs=0.000501)
        assert_statistics(row, values, unit="MB")
    assert not sizes


def test_waits_are_named_after_their_calls(exports):
    export = find(exports, "2024.5")
    assert_summary(stats(export, "cuda_sync_sum"), sql(export, """
        SELECT end - start, 'cudaDeviceSynchronize' FROM CUPTI_ACTIVITY_KIND_SYNCHRONIZATION"""))


def test_graphs(exports):
    rows = stats(find(exports, "2025.5"), "cuda_graph_sum")
    assert [(row["Kind"], row["Name"], row["Count"], row["Total Time (ns)"]) for row in rows] == [
        ("Run", "Graph 1", "2", "3104"),
        ("Creation", "Graph Creation", "3", "0"),
        ("Creation", "GraphExec Creation", "1", "0"),
    ]


def test_traces_list_every_event_in_order(export):
    def listed(report):
        rows = stats(export, report)
        starts = [int(row["Start (ns)"]) for row in rows]
        assert starts == sorted(starts)
        return sorted((int(row["Duration (ns)"]), row["Name"]) for row in rows)

    assert listed("cuda_api_trace") == sorted(api_calls(export))
    assert listed("cuda_gpu_trace") == sorted(
        kernels(export) + memory_operations(export, "end - start"))


def test_launch_queue_and_kernel_times(export):
    phases = grouped(
        ((max(end, call_end) - call, call_end - call, start - call_end, end - start),
         thread & 0xFFFFFF, device, plain(function), kernel)
        for thread, call, call_end, function, start, end, device, kernel in launches(export))
    assert sorted(int(row["Total Dur (ns)"]) for row in stats(export, "cuda_kern_exec_trace")) == (
        sorted(times[0] for group in phases.values() for times in group))
    for row in stats(export, "cuda_kern_exec_sum"):
        total, call, queue, kernel = zip(
            *phases.pop((row["TID"], row["DevId"], row["API Name"], row["Kernel Name"])))
        queue = [time for time in queue if time > 0]
        assert (int(row["Count"]), int(row["QCount"])) == (len(total), len(queue))
        for prefix, values in zip("TAQK", (total, call, queue, kernel)):
            if values:
                assert_statistics(row, values, prefix)
    assert not phases


def test_nvtx_summary(export):
    assert_summary(stats(export, "nvtx_sum"),
                   [(end - start, "PushPop", label) for _, start, end, label, _ in ranges(export)])


@pytest.mark.parametrize("version", ["2022.2", "2025.3"])
def test_nvtx_on_the_gpu(exports, version):
    export = find(exports, version)
    spans, launched = ranges(export), launches(export)
    work = launched + launches(export, "MEMCPY") + launches(export, "MEMSET")
    projected, inside = defaultdict(list), defaultdict(list)
    for thread, start, end, label, _ in spans:
        own = [each for each in work if start <= each[1] < end and each[0] == thread]
        if own:
            length = max(each[5] for each in own) - min(each[4] for each in own)
            projected[label].append((length, len(own)))
        for each in own:
            inside[label, each[7]] += [each[5] - each[4]]

    assert sorted((row["Name"], int(row["Projected Duration (ns)"]), int(row["NumGPUOps"]))
                  for row in stats(export, "nvtx_gpu_proj_trace")) == sorted(
        (label, *each) for label, group in projected.items() for each in group)
    for row in stats(export, "nvtx_gpu_proj_sum"):
        lengths, counts = zip(*projected.pop(row["Range"]))
        assert int(row["Total GPU Ops"]) == sum(counts)
        assert_statistics(row, lengths, "Proj ")
    for row in stats(export, "nvtx_kern_sum"):
        assert_statistics(row, inside.pop((row["NVTX Range"], row["Kernel Name"])))
    assert not projected and not any(kernel for _, kernel in inside)

    def innermost(thread, time):
        around = [span for span in spans if span[1] <= time < span[2] and span[0] == thread]
        return max(around, key=lambda span: span[1])[4] + "/" if around else ""

    assert_summary(stats(export, "cuda_gpu_kern_sum:nvtx-name"),
                   [(each[5] - each[4], innermost(*each[:2]) + each[7]) for each in launched])


@pytest.mark.parametrize("version", ["2022.2", "2024.5", "2025.3", "2026.1"])
def test_samples_and_scheduling(exports, version):
    export = find(exports, version)
    stacks = {id: [] for id, in sql(export, "SELECT id FROM COMPOSITE_EVENTS")}
    for id, *frame in sql(export, f"""
            SELECT id, iif(unresolved, '[unresolved]', {name('symbol')}), {name('module')}
            FROM SAMPLING_CALLCHAINS ORDER BY id, stackDepth"""):
        if frame[0] not in ("[Broken backtraces]", "[Max depth]"):
            stacks[id].append(tuple(frame))
    stacks = [stack or [("[no stack]", "[no stack]")] for stack in stacks.values()]

    def tally(key):
        own = Counter(key(stack[0]) for stack in stacks)
        total = Counter(each for stack in stacks for each in set(map(key, stack)))
        return [(each, own[each], count) for each, count in total.items()]

    def reported(report):
        return sorted((int(row["Self Samples"]), int(row["Total Samples"]), *list(row.values())[4:])
                      for row in stats(export, report))

    assert reported("cpu_func_sum") == sorted(
        (*counts, function, PurePath(module).name) for (function, module), *counts in tally(tuple))
    assert reported("cpu_module_sum") == sorted(
        (*counts, module) for module, *counts in tally(lambda frame: frame[1]))

    running = dict(sql(export, """
        SELECT globalTid & 0xffffff, sum(next - start) FROM (
            SELECT *, lead(start, 1, max((SELECT duration FROM ANALYSIS_DETAILS),
                                         (SELECT max(start) FROM SCHED_EVENTS)))
                OVER (PARTITION BY globalTid ORDER BY start) AS next FROM SCHED_EVENTS)
        WHERE isSchedIn GROUP BY 1"""))
    threads = stats(export, "thread_sum")
    assert {int(row["TID"]): int(row["Running (ns)"]) for row in threads} == running
    assert {row["Blocked (ns)"] for row in threads if row["Unknown (ns)"] != "0"} == {""}
