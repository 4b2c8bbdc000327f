"""weft analyze: each rule on planted rows, and the GPU rules against SQL on the real exports."""

import csv
import io
import json

import pytest
from harness import ROOT, sql, weft
from planting import HOSTILE, MS, US, Planted, process, thread

PAGEABLE, PINNED, DEVICE, MANAGED = 0, 1, 2, 4
TO_DEVICE, TO_HOST, ON_DEVICE = 1, 2, 8


def findings(report, rule, *columns, flags=()):
    """The named columns of each finding, whatever their unit; numbers as numbers."""
    rows = json.loads(weft("analyze", "-f", "json", "-r", rule, *flags, report).stdout)
    rows = [{header.split(" (")[0]: value for header, value in row.items()} for row in rows]
    return [tuple(row[column] for column in columns) for row in rows]


def header(report, rule):
    return weft("analyze", "-f", "csv", "-r", rule, report).stdout.splitlines()[0]


@pytest.fixture
def transfers():
    with Planted() as report:
        def add(kind, duration, call, **columns):
            start = duration * MS
            report.gpu_work(kind, start, start + duration,
                            report.cuda_call(call, start - 5, start + 90), **columns)

        for duration, call, kind, size, source, destination in [
            (1, "cudaMemcpyAsync_v3020", TO_DEVICE, 100, PAGEABLE, DEVICE),
            (2, "cuMemcpyDtoHAsync_v2", TO_HOST, 100, DEVICE, PAGEABLE),
            (3, "cudaMemcpyAsync_v3020", TO_DEVICE, 100, PINNED, DEVICE),
            (4, "cudaMemcpy_v3020", TO_DEVICE, 65536, PAGEABLE, DEVICE),
            (5, "cudaMemcpy_v3020", TO_DEVICE, 65537, PAGEABLE, DEVICE),
            (6, "cudaMemcpy2D_v3020", TO_HOST, 4, DEVICE, PINNED),
            (7, "cudaMemcpy_v3020", ON_DEVICE, 10**6, DEVICE, DEVICE),
            (8, "cudaGraphLaunch_v10000", TO_HOST, 10**6, DEVICE, PAGEABLE),
        ]:
            add("MEMCPY", duration, call, copyKind=kind, bytes=size, srcKind=source,
                dstKind=destination)
        add("MEMSET", 11, "cudaMemset_v3020", memKind=PINNED)
        add("MEMSET", 12, "cuMemsetD8_v2", memKind=MANAGED)
        add("MEMSET", 13, "cudaMemset_v3020", memKind=DEVICE)
        add("MEMSET", 14, "cudaMemsetAsync_v3020", memKind=PINNED)
    return report.path


def test_copies_and_fills_that_block(transfers):
    assert findings(transfers, "cuda_memcpy_async", "Duration", "Src Kind", "API Name") == [
        (2, "Device", "cuMemcpyDtoHAsync_v2"), (1, "Pageable", "cudaMemcpyAsync_v3020")]
    assert findings(transfers, "cuda_memcpy_sync", "Duration", "Start", "Bytes", "Stream ID") == [
        (6, 6 * MS, 0, 7), (5, 5 * MS, 0.066, 7)]
    assert findings(transfers, "cuda_memset_sync", "Duration", "Memory Kind") == [
        (12, "Managed"), (11, "Pinned")]
    assert findings(transfers, "cuda_memcpy_sync", "Duration", flags=["--filter-time", "/5ms"]) == [
        (5,)]


def test_headers_are_those_of_nsys_analyze(transfers):
    assert header(transfers, "cuda_memcpy_sync") == (
        "Duration (ns),Start (ns),Src Kind,Dst Kind,Bytes (MB),PID,Device ID,Context ID,"
        "Green Context ID,Stream ID,API Name")
    assert header(transfers, "cuda_api_sync") == "Duration (ns),Start (ns),PID,TID,API Name"
    assert header(transfers, "gpu_time_util") == (
        "Row#,In-Use (%),Duration (ns),Start (ns),PID,Device ID,Context ID")


def test_waits_for_the_gpu_count_once_and_the_longest_are_kept():
    with Planted() as report:
        report.cuda_call("cudaDeviceSynchronize_v3020", 0, 5000)
        report.cuda_call("cuCtxSynchronize", 10, 4990)
        report.cuda_call("cuStreamSynchronize", 10, 4000, thread(2))
        report.cuda_call("cudaEventSynchronize_v3020", 6000, 99000)
        for i in range(1, 1000):
            report.cuda_call("cudaStreamSynchronize_v3020", i * MS, i * MS + i * 37 % 1000)
    assert findings(report.path, "cuda_api_sync:rows=4", "Duration", "TID") == [
        (5000, 1), (3990, 2), (999, 1), (998, 1)]
    assert len(findings(report.path, "cuda_api_sync")) == 50
    assert len(findings(report.path, "cuda_api_sync:rows=all")) == 1001
    text = weft("analyze", "-r", "cuda_api_sync", report.path).stdout
    assert "1001 findings, 508.5 us in all" in text and "951 more; for all: add :rows=all" in text


def test_gaps_are_per_gpu_and_leave_out_the_profilers_own_work():
    with Planted() as report:
        for start, end in (100, 1000), (200, 300), (1600, 1700), (2500, 2600), (3100, 3200):
            report.kernel("k", start * MS, end * MS)
        report.kernel("k", 1200 * MS, 1300 * MS, deviceId=1)
        report.kernel("k", 1200 * MS, 1300 * MS, globalPid=process(200))
        for start, end in (1800, 2400), (9000, 9100):
            report.add("PROFILER_OVERHEAD", start=start * MS, end=end * MS, globalTid=thread(1))
    assert findings(report.path, "gpu_gaps", "Row#", "Duration", "Start", "PID", "Device ID") == [
        (1, 600 * MS, 1000 * MS, 100, 0)]
    assert findings(report.path, "gpu_gaps:gap=99", "Start") == [
        (1000 * MS,), (2600 * MS,), (1700 * MS,), (2400 * MS,)]
    assert findings(report.path, "gpu_gaps", "Start", flags=["--filter-time", "1.1s/1.2s"]) == [
        (1000 * MS,)]


@pytest.mark.parametrize("column", ["deviceId", "greenContextId", "correlationId", "contextId",
                                    "streamId"])
def test_a_gpu_id_of_any_size_is_kept_whole(column):
    with Planted() as report:
        report.kernel("k", 0, 1, greenContextId=0)
        report.db.execute(f"UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET {column} = {2**62 + 1}")
    assert str(2**62 + 1) in weft("stats", "-f", "csv", "-r", "cuda_gpu_trace", report.path).stdout


def test_neighbouring_chunks_of_low_use_are_merged():
    with Planted() as report:
        for start, end in (0, 110), (20, 105), (250, 270), (300, 350), (460, 500):
            report.kernel("k", start, end)
    assert findings(report.path, "gpu_time_util:chunks=5", "In-Use", "Duration", "Start") == [
        (15, 200, 100), (40, 100, 400)]
    assert findings(report.path, "gpu_time_util:chunks=5:threshold=15", "Start") == [(100,)]


def launches(report, start, count, length, period, is_queued_ahead=False):
    for i in range(count):
        begin = start + i * period
        call = start - 50 * US + i if is_queued_ahead else begin - 5 * US
        report.kernel("rare" if i % 3 == 0 else "add", begin, begin + length,
                      report.cuda_call("cudaLaunchKernel_v7000", call, call + 4 * US))


def test_launch_bound_kernels_are_short_many_and_waited_for():
    with Planted() as report:
        launches(report, 10 * MS, 30, 2 * US, 10 * US)
        launches(report, 20 * MS, 19, 2 * US, 10 * US)
        launches(report, 30 * MS, 30, 8 * US, 10 * US)
        launches(report, 40 * MS, 30, 2 * US, 10 * US, is_queued_ahead=True)
        launches(report, 50 * MS, 30, 60 * US, 500 * US)
    assert findings(report.path, "cuda_launch_bound", "GPU Waiting", "Duration", "Start", "Kernels",
                    "Avg Kernel", "Avg Launch", "TID", "Commonest Kernel") == [
        (29 * 7 * US, 292 * US, 10 * MS, 30, 2 * US, 4 * US, 1, "add")]
    assert len(findings(report.path, "cuda_launch_bound:kernels=19:kernel=60")) == 3


def test_lock_waits_add_up_by_caller():
    with Planted() as report:
        stack = ["main", "push", "std::mutex::lock()", "libc:pthread_mutex_lock"]
        report.os_call("pthread_mutex_lock", 0, 2 * MS, thread(1), stack)
        report.os_call("pthread_mutex_lock", 1 * MS, 6 * MS, thread(2), stack)
        report.os_call("pthread_mutex_lock", 7 * MS, 8 * MS, thread(2), stack)
        report.os_call("pthread_rwlock_wrlock", 10 * MS, 13 * MS, thread(3))
        report.os_call("pthread_mutex_lock", 20 * MS, 20 * MS + 900 * US, stack=["brief"])
        for name in "pthread_cond_wait", "sem_wait", "pthread_mutex_unlock":
            report.os_call(name, 30 * MS, 90 * MS)
        report.add("OPENMP_EVENT_KIND_MUTEX_WAIT", start=0, end=2 * MS, globalTid=thread(4),
                   nameId=report.string("Critical wait"))
    assert findings(report.path, "lock_contention", "Waiting", "Waits", "Threads", "Longest",
                    "Start", "TID", "Call", "Caller", "Module") == [
        (8 * MS, 3, 2, 5 * MS, 1 * MS, 2, "pthread_mutex_lock", "push", "solver"),
        (3 * MS, 1, 1, 3 * MS, 10 * MS, 3, "pthread_rwlock_wrlock", None, None),
        (2 * MS, 1, 1, 2 * MS, 0, 4, "Critical wait", None, None),
    ]
    assert findings(report.path, "lock_contention", "Waiting",
                    flags=["--filter-time", "4ms/7500us"]) == [(2500 * US,)]


def test_starved_threads_are_preempted_not_blocked():
    with Planted() as report:
        report.name_thread(HOSTILE, thread(1))
        for tid, reason in (1, "preempted"), (2, "blocked"), (3, "unknown"):
            for time, state in (0, "in"), (10, reason), (20, "in"), (30, reason), (60, "in"):
                report.switch(time * MS, state, thread(tid))
            report.switch(100 * MS, "ended", thread(tid))
        report.add("WEFT_THREADS", globalTid=thread(4), start=0, end=100 * MS,
                   runningTime=45 * MS, runnableTime=15 * MS)
    assert findings(report.path, "cpu_starvation", "Waiting", "Share", "Running", "Waits",
                    "Longest", "Start", "TID") == [
        (40 * MS, 40, 60 * MS, 2, 30 * MS, 30 * MS, 1), (15 * MS, 25, 45 * MS, None, None, 0, 4)]
    assert findings(report.path, "cpu_starvation:threshold=41") == []
    assert "\x1b" not in weft("analyze", report.path).stdout


def test_tiny_calls_get_their_time_and_caller_from_samples():
    with Planted() as report:
        report.add("META_DATA_CAPTURE", name="WEFT_SAMPLE_PERIOD_NS", value=str(MS))
        for i in range(100):
            report.os_call("__read_chk", i * MS, i * MS + 2 * US, returnValue=1 + i % 2)
            report.os_call("write", i * MS, i * MS + 3 * US, thread(2), returnValue=256)
            report.os_call("write", i * MS, i * MS + 3 * US, thread(3), returnValue=257)
            report.os_call("read", i * MS, i * MS + 500 * US, thread(4), returnValue=1)
            report.os_call("fread", i * MS, i * MS + 3 * US, thread(5), returnValue=1)
        report.samples(30, ["main", "next_byte", "libc:__GI___libc_read"])
        report.samples(5, ["main", "next_word", "libc:read"], start=40 * MS)
        report.samples(40, ["main", "parse"], start=50 * MS)
        report.samples(9, ["main", "next_byte", "libc:read"], start=200 * MS)
    assert findings(report.path, "tiny_io", "Time", "Recorded Calls", "Avg Bytes", "TID", "Call",
                    "Caller") == [
        (35 * MS, 100, 1.5, 1, "read", "next_byte"), (300 * US, 100, 256, 2, "write", None)]
    assert findings(report.path, "tiny_io:calls=101") == []


def test_the_overview_puts_the_costliest_first_and_accounts_for_every_rule():
    with Planted() as report:
        report.cuda_call("cudaDeviceSynchronize_v3020", 0, 2 * MS)
        report.os_call("pthread_mutex_lock", 0, 9 * MS)
        report.kernel("k", 0, 1)
        report.kernel("k", 1000, 1001)
    text = weft("analyze", report.path).stdout
    assert text.index("(lock_contention)") < text.index("(cuda_api_sync)")
    assert text.count(" Try: ") == 2
    assert "Under 1 ms in all: gpu_time_util\n" in text
    assert "Nothing found:     gpu_gaps, cuda_launch_bound\n" in text
    assert "No data to judge:  cuda_memcpy_async" in text
    tables = json.loads(weft("analyze", "-f", "json", report.path).stdout)
    assert [table["name"] for table in tables] == [
        "cuda_api_sync", "gpu_time_util", "lock_contention"]
    assert "has no CUDA fills" in weft("analyze", "-r", "cuda_memset_sync", report.path).stderr


def test_an_empty_result_says_why():
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=20 * MS)
        report.os_call("pthread_mutex_lock", 0, 9 * MS)
    result = weft("analyze", "-f", "csv", "--filter-time", "1s/", report.path)
    assert (result.stdout, result.stderr.splitlines()) == ("", [
        "weft: the filter starts after the recording ends, at 0.020 s",
        "weft: no rule found anything"])


@pytest.mark.parametrize("rule, cause", [
    ("nope", "no rule 'nope'"), (",", "no rule ''"), ("gpu_gaps:size=1", "no option 'size'"),
    ("gpu_gaps:gap", "takes a number"), ("gpu_gaps:gap=nan", "takes a number"),
    ("gpu_time_util:chunks=0", "from 1 to"), ("tiny_io:rows=0", "rows= takes"),
])
def test_a_wrong_rule_is_named(rule, cause):
    assert cause in weft("analyze", "-r", rule, "absent.sqlite", status=2).stderr


def test_the_page_has_every_rule_and_option():
    page = (ROOT / "docs/analyze.md").read_text()
    lines = weft("analyze", "--help-rules").stdout.splitlines()
    names = [line.split(":")[0] for line in lines[:-1] if line[:1].isalpha()]
    options = [line.split()[0][1:] for line in lines if line.startswith("    :")]
    assert len(names) == 15
    assert [word for word in names + options if f"`{word}`" not in page] == []


def test_real_copies_and_waits_agree_with_sql(exports):
    copies = """
        SELECT m.end - m.start, m.start, value FROM CUPTI_ACTIVITY_KIND_MEMCPY m
        JOIN CUPTI_ACTIVITY_KIND_RUNTIME r ON r.correlationId = m.correlationId
            AND r.globalTid >> 24 = m.globalPid >> 24 AND eventClass != 67
        JOIN StringIds ON id = nameId WHERE value LIKE '%memcpy%' AND {} ORDER BY 1 DESC, 2"""
    queries = {
        "cuda_memcpy_async": copies.format("value LIKE '%async%' AND 0 IN (srcKind, dstKind)"),
        "cuda_memcpy_sync": copies.format(
            "value NOT LIKE '%async%' AND (copyKind = 2 OR copyKind = 1 AND bytes > 65536)"),
        "cuda_api_sync": """
            SELECT end - start, start, value FROM CUPTI_ACTIVITY_KIND_RUNTIME
            JOIN StringIds ON id = nameId
            WHERE value LIKE '%Synchronize%' AND value NOT LIKE '%Event%' ORDER BY 1 DESC, 2""",
    }
    for report in exports.glob("*.sqlite"):
        for rule, query in queries.items():
            lacks_table = "julia" in report.name and "memcpy" in rule
            assert findings(report, f"{rule}:rows=all", "Duration", "Start", "API Name") == (
                [] if lacks_table else sql(report, query)), (report, rule)


def test_real_gaps_agree_with_sql(exports):
    report = exports / "2026.2-two-gpus.sqlite"
    work = " UNION ALL ".join(f"SELECT start, end, deviceId FROM CUPTI_ACTIVITY_KIND_{kind}"
                              for kind in ("KERNEL", "MEMCPY", "MEMSET"))
    gaps = sql(report, f"""
        SELECT start - busy, busy, deviceId FROM (
            SELECT *, max(end) OVER (PARTITION BY deviceId ORDER BY start
                                     ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS busy
            FROM ({work}))
        WHERE start - busy > 1000 ORDER BY 1 DESC, 2""")
    assert len(gaps) > 100
    assert findings(report, "gpu_gaps:gap=0.001:rows=all", "Duration", "Start", "Device ID") == gaps


def test_every_rule_runs_on_every_real_export(exports):
    for report in exports.glob("*.sqlite"):
        assert "No data to judge:" in weft("analyze", report).stdout
        output = weft("analyze", "-f", "csv", "-r", "gpu_time_util:threshold=100", report).stdout
        for row in csv.DictReader(io.StringIO(output)):
            assert 0 <= float(row["In-Use (%)"]) <= 100
