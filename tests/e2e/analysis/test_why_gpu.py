"""Advice for GPU programs: how busy the GPU was, copies, folded names and launching lines."""

import re

import pytest
from harness import sql, stats, weft
from planting import MS, PID, US, Planted, thread
from viewing import Viewer
from why_support import path, said

MAIN, HELPER = thread(PID), thread(PID + 1)
PAGEABLE, PINNED, DEVICE = 0, 1, 2
UNITS = {"us": US, "ms": MS, "s": 1000 * MS}


def gpu_paragraph(report):
    """Its heading, and the time of each line under it."""
    heading, *lines = re.split(r"\n(?= {1,5}\d+% )", weft("why", report).stdout.split("\n\n")[1])
    rows = [line.split(None, 3) for line in lines]
    return heading, {" ".join(words.split()): float(number) * UNITS[unit]
                     for _, number, unit, words in rows}


def launch(report, name, start, end, who=MAIN):
    """The call takes the millisecond before the kernel."""
    call = report.cuda_call("cudaLaunchKernel_v7000", (start - 1) * MS, start * MS, who)
    report.kernel(name, start * MS, end * MS, call)


def test_each_gap_goes_to_what_the_launching_thread_did():
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=200 * MS)
        report.switch(0, "in", MAIN)
        report.cuda_call("cudaMalloc_v3020", 0, 39 * MS, MAIN)
        launch(report, "step", 40, 60)
        report.cuda_call("cudaDeviceSynchronize_v3020", 40 * MS, 66 * MS, MAIN)
        report.range("DataLoader.__next__", 66 * MS, 116 * MS, MAIN)
        report.range("aten::stack, op_id = 4", 70 * MS, 110 * MS, MAIN)
        report.range("augment, op_id = 5", 116 * MS, 129 * MS, MAIN)
        launch(report, "step", 130, 180)
        report.kernel("beside", 135 * MS, 150 * MS, streamId=8)
        report.cuda_call("cudaDeviceSynchronize_v3020", 130 * MS, 180 * MS, MAIN)
        report.switch(200 * MS, "ended", MAIN)
    heading, times = gpu_paragraph(report.path)
    assert heading == ("The GPU was busy for 70.0 ms, 35% of the time, and 50% from the first "
                       "operation to the last:")
    assert times == {
        "running kernels": 70 * MS,
        "idle while the host was loading data, mostly in the range DataLoader.__next__": 50 * MS,
        "idle while the host was computing, mostly in the range augment": 13 * MS,
        "idle while the host was synchronizing, mostly in cudaDeviceSynchronize": 6 * MS,
        "idle before the first operation: 98% allocating or freeing memory, mostly in cudaMalloc":
            40 * MS,
        "idle after the last operation: 100% computing": 20 * MS}
    text = said(report.path)
    assert "The GPU waits for data." in text and "--cudabacktrace kernel" in text
    assert ("CPU", ":aten::stack") in path(report.path)


def test_very_many_gaps_are_sampled_without_bias():
    """Of each 10 us, 2 are a kernel, 3 the next launch, 1 its latency and 4 the host's own."""
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=1200 * MS)
        report.kernel("tiny", 8 * US, 10 * US, report.cuda_call("cuLaunchKernel", 4 * US, 7 * US))
        for table in "RUNTIME", "KERNEL":
            columns = [row[1] for row in
                       report.db.execute(f"PRAGMA table_info(CUPTI_ACTIVITY_KIND_{table})")]
            shifted = {"start": "start + 10000 * i", "end": "end + 10000 * i",
                       "correlationId": "correlationId + i"}
            report.db.execute(f"""
                WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 119999)
                INSERT INTO CUPTI_ACTIVITY_KIND_{table}
                SELECT {", ".join(shifted.get(name, f'"{name}"') for name in columns)}
                FROM n, CUPTI_ACTIVITY_KIND_{table}""")
    assert list(gpu_paragraph(report.path)[1].values()) == pytest.approx(
        [240 * MS, 480 * MS, 360 * MS, 120 * MS], rel=0.001)


GAPS = """
    WITH work AS ({work}),
    calls AS MATERIALIZED (
        SELECT start, end, globalTid, globalTid >> 24 << 24 AS globalPid, correlationId, value
        FROM CUPTI_ACTIVITY_KIND_RUNTIME JOIN StringIds ON id = nameId WHERE eventClass < 2),
    ordered AS MATERIALIZED (
        SELECT *, max(end) OVER (PARTITION BY globalPid, deviceId ORDER BY start
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before FROM work),
    gaps AS MATERIALIZED (
        SELECT before AS start, min(o.start, c.end) AS end, globalTid
        FROM ordered o JOIN calls c USING (correlationId, globalPid)
        WHERE before < min(o.start, c.end)),
    chosen AS MATERIALIZED (SELECT * FROM calls WHERE value GLOB ?)
    SELECT (SELECT count(DISTINCT globalPid || ' ' || deviceId) FROM work),
        (SELECT sum(max(end - max(start, ifnull(before, start)), 0)) FROM ordered),
        (SELECT total(start - before) FROM ordered WHERE start > before),
        (SELECT total(min(c.end, g.end) - max(c.start, g.start))
         FROM gaps g JOIN chosen c USING (globalTid) WHERE c.start < g.end AND c.end > g.start)"""


def test_real_exports_agree_with_plain_sql(exports):
    for export in exports.rglob("*.sqlite"):
        tables = sql(export, """SELECT name FROM sqlite_schema WHERE substr(name, 21) IN
                                ('KERNEL', 'MEMCPY', 'MEMSET', 'GRAPH_TRACE')""")
        query = GAPS.format(work=" UNION ALL ".join(
            f"SELECT start, end, globalPid, deviceId, correlationId FROM {table}"
            for (table,) in tables))
        rows = stats(export, "gpu_use_sum")

        def total(gpu, host=None):
            return sum(int(row["Total Time (ns)"]) for row in rows
                       if row["GPU"] == gpu and host in (None, row["Host"]))

        for host, calls in (("Launching", "*Launch*"), ("Copying", "*Mem[cs][pe][yt]*"),
                            ("Synchronizing", "*Synchronize*")):
            [(gpus, busy, idle, in_calls)] = sql(export, query, calls)
            assert total("Idle between", host) == pytest.approx(in_calls / gpus, abs=5), export
        assert total("Idle between") == pytest.approx(idle / gpus, abs=20)
        assert total("Kernels") + total("Copies and fills") == pytest.approx(busy / gpus, abs=5)
        number, unit = re.search(r"busy for ([\d.]+) (\w+)", gpu_paragraph(export)[0]).groups()
        assert float(number) * UNITS[unit] == pytest.approx(busy / gpus, rel=0.03)
        # Such an export gives no call's result, so none is known to have timed out.
        assert not [kind for kind, _ in path(export) if kind == "Timeout"]


def copying(memory):
    """The call returns when its copy has ended, which waits for a kernel."""
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=100 * MS)
        launch(report, "work", 1, 40)
        call = report.cuda_call("cudaMemcpyAsync_v3020", 2 * MS, 100 * MS, MAIN)
        report.gpu_work("MEMCPY", 40 * MS, 99 * MS, call, copyKind=2, srcKind=DEVICE,
                        dstKind=memory, bytes=590_000_000)
    return report.path


def test_only_pageable_memory_is_to_be_pinned():
    assert "use pinned memory" in said(copying(PAGEABLE))


def test_a_pinned_copy_has_its_size_and_speed():
    text = said(copying(PINNED))
    assert "pinned" not in text and "590 MB at 10.0 GB/s" in text


def test_a_pageable_copy_costs_the_time_of_its_call():
    report = copying(PAGEABLE)
    text = weft("analyze", "-r", "cuda_memcpy_async", report).stdout
    assert "1 finding, 98.0 ms in all" in text
    assert text.split()[-1] == "98,000,000" and " 59,000,000 " in text


def test_the_main_thread_is_inferred_to_wait_for_the_backward_pass():
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=100 * MS)
        report.range("ProfilerStep#1", 0, 100 * MS, MAIN)
        report.cuda_call("hipLaunchKernel", 0, 1 * MS, MAIN)
        for start in 10, 50:
            report.range("autograd::engine::evaluate_function: MulBackward0, op_id = 9",
                         start * MS, (start + 40) * MS, HELPER)
        report.kernel("mul", 90 * MS, 99 * MS,
                      report.cuda_call("hipLaunchKernel", 20 * MS, 80 * MS, HELPER))
        report.cuda_call("hipDeviceSynchronize", 91 * MS, 100 * MS, MAIN)
        report.kernel("update", 99 * MS, 100 * MS - 1,
                      report.cuda_call("hipLaunchKernel", 90 * MS + 9, 91 * MS, MAIN))
    times = path(report.path)
    assert times["GPU kernel", "mul"] == 9 * MS
    assert times["CPU", ":ProfilerStep"] == 9 * MS - 1  # the hand-off takes a nanosecond
    assert times["CUDA call", "hipLaunchKernel"] == 61 * MS
    assert "hipLaunchKernel stalls, probably to load a library or a kernel" in said(report.path)
    assert "A thread waited in backward, for a thread in" in said(report.path)


def test_an_uneven_pair_of_gpus_and_a_low_clock_are_told():
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=100 * MS)
        for device, end in (0, 90), (1, 30):
            call = report.cuda_call("cudaLaunchKernel_v7000", device, device + 1, MAIN)
            report.kernel("part", 0, end * MS, call, deviceId=device, streamId=device)
        report.cuda_call("cudaDeviceSynchronize_v3020", 2, 100 * MS, MAIN)
        gpu = 1 << 48 | 1 << 32
        for metric, name in enumerate(["GPC Clock Frequency [MHz]", "GR Active [Throughput %]"]):
            report.add("TARGET_INFO_GPU_METRICS", typeId=gpu, metricId=metric, metricName=name)
            for step in range(91):
                report.add("GPU_METRICS", timestamp=step * MS, typeId=gpu, metricId=metric,
                           value=100 if metric else 2_000_000_000 if step < 50 else 1_000_000_000)
    text = said(report.path)
    assert "GPU 0 had its clock held down for 40.0 ms" in text
    assert "The 2 GPUs were busy for 60.0 ms, 60% of the time on average" in text
    assert "The busiest is GPU 0, at 90%, and the least busy is GPU 1, at 30%." in text


def test_a_range_that_threads_share_is_counted_on_all_of_them():
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=100 * MS)
        for who, length in (MAIN, 10 * MS), (HELPER, 5 * MS):
            report.switch(0, "in", who)
            for start in range(0, 100 * MS, length):
                report.range("tile", start, start + length, who)
            report.switch(100 * MS, "ended", who)
    assert "The range tile ran 30 times on 2 threads, with a median of 5.0 ms" in said(report.path)


SUFFIXES = [", seq = 7, op_id = 31", ", op_id = 32", ", sizes = [[2, 3], []]", ", stashed seq = 4",
            ", seq = 8, op_id = 33, sizes = [[4]], input_op_ids = [(31,0)]", ""]


def operators(length):
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=100 * MS)
        for i, suffix in enumerate(SUFFIXES):
            start = 10 * i + 1
            report.range(f"aten::add{suffix}", (start - 1) * MS, (start + length) * MS, MAIN)
            launch(report, "add", start, start + 1)
        report.range("read, seq = first", 90 * MS, 91 * MS, MAIN)
    return report.path


def test_pytorchs_numbers_are_folded_unless_the_report_is_named():
    report = operators(5)
    assert len(stats(report, "nvtx_sum")) == 7
    assert [(row["Range"], row["Instances"]) for row in stats(report, "nvtx_sum:folded")] == [
        (":aten::add", "6"), (":read, seq = first", "1")]
    for name in "nvtx_gpu_proj_sum", "nvtx_kern_sum":
        assert [len(stats(report, name + variant)) for variant in ("", ":folded")] == [6, 1]
    for overview in weft("stats", report), weft("stats", "--total", "true", report, report):
        assert "aten::add" in overview.stdout and "op_id =" not in overview.stdout
    assert len(stats(report, "cuda_gpu_trace", "--filter-nvtx", "aten::add/*")) == 6
    with Viewer(report) as viewer:
        [name] = [each["name"] for each in viewer.get("reports") if "nvtx_sum" in each["name"]]
        assert "op_id" not in str(viewer.get("report", name=name))
    compared = weft("diff", "-f", "csv", report, report).stdout
    assert compared.count("aten::add") == 1


def test_gpu_time_goes_to_the_caller_outside_stubs_and_libraries():
    stacks = {
        "relax": ["void relax()", "__device_stub__Z5relaxv()", "cudaLaunchKernel"],
        "gemm": ["cublasSgemm", "cudaLaunchKernel"]}
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=100 * MS)
        for i, (caller, kernel, length) in enumerate([
                ("sweep", "relax", 19), ("sweep", "relax", 17), ("sweep", "gemm", 4),
                ("project", "gemm", 9), (None, "relax", 2)], 1):
            for depth, function in enumerate(reversed(["main", caller, *stacks[kernel]])):
                if caller:
                    report.add("CUDA_CALLCHAINS", id=i, stackDepth=depth, symbol=function,
                               module="/lib/libcublas.so.12" if "cublas" in function else "/solver")
            start = (i - 1) * 20 * MS
            report.add("CUPTI_ACTIVITY_KIND_RUNTIME", start=start, end=start + MS, globalTid=MAIN,
                       correlationId=i, nameId="cudaLaunchKernel_v7000",
                       callchainId=i if caller else None)
            report.kernel(kernel, start + MS, start + (1 + length) * MS, i)
            report.cuda_call("cudaDeviceSynchronize_v3020", start + MS, start + 20 * MS + 1, MAIN,
                             100 + i)
    assert [(row["Name"], row["Main Kernel"], int(row["Total Time (ns)"]))
            for row in stats(report.path, "cuda_kern_caller_sum")] == [
        ("sweep", "relax", 40 * MS), ("project", "gemm", 9 * MS),
        ("[no backtrace]", "relax", 2 * MS)]
    text = said(report.path)
    assert "Make the kernel relax faster. It is mostly launched by sweep." in text
    assert "--cudabacktrace" not in text
