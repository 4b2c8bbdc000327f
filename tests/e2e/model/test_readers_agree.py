"""What a row means is decided once. The tests of the GPU sources check their own recordings."""

import json

import pytest
from agreement import assert_readers_agree, folded_total, rows_of
from harness import BUILD, ROOT, sql, stats, weft
from mpi_jobs import mpi_program, profile_job
from planting import MS, Planted, process, thread
from recording import REPORT, profile, program
from viewing import MAIN, Viewer

EXPORTS = ["2022.2-saxpy", "2023.1-julia", "2024.5-cloverleaf", "2025.3-cupy", "2025.5-graphs",
           "2026.1-small", "2026.2-two-gpus", "more/2024.2-opengl"]


@pytest.mark.parametrize("name", EXPORTS)
def test_on_a_real_export(exports, name):
    path = exports / f"{name}.sqlite"
    found = assert_readers_agree(path, "CUDA API", "CUDA")
    assert [found["CUDA API"]] == sql(path, """SELECT count(*), sum(end - start)
                                               FROM CUPTI_ACTIVITY_KIND_RUNTIME
                                               WHERE eventClass != 67""")
    if "OS runtime" in found:
        assert [found["OS runtime"]] == sql(
            path, "SELECT count(*), sum(end - start) FROM OSRT_API WHERE eventClass = 27")


def test_on_a_deadlock():
    profile(program("waits.c"), "deadlock", flags="--duration 0.7")
    assert stats(REPORT, "osrt_unfinished")
    assert_readers_agree(REPORT, "OS runtime")


def test_on_nvtx():
    profile(BUILD / "examples/pipeline")
    assert_readers_agree(REPORT, "NVTX")


def test_on_openmp():
    profile(program("waits_in_teams.c", "-fopenmp", compiler="clang"), "barrier",
            flags="-t openmp,osrt")
    assert_readers_agree(REPORT, "OpenMP")


def test_on_mpi():
    profile_job("mpich", 2, mpi_program("mpich", "waits_in_teams.c"), "message")
    assert_readers_agree(REPORT, "MPI")


def test_on_a_hexagon_log():
    example = ROOT / "examples/hexagon"
    weft("import", "-o", "run", "--symbols", example / "fir.elf", example / "fir.log")
    assert folded_total(REPORT, "cpu")
    assert_readers_agree(REPORT)


def test_on_rows_that_are_unfinished_nested_repeated_reversed_or_no_events():
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=100 * MS)
        report.os_call("fopen", 1 * MS, 11 * MS)
        report.os_call("open", 2 * MS, 6 * MS, nestingLevel=1)
        report.os_call("read", 30 * MS, 20 * MS)
        for kind, start, end in (31, 0, 0), (32, 99, 99), (31, 60, 100):
            report.add("OSRT_API", start=start * MS, end=end * MS, eventClass=kind,
                       globalTid=thread(1), nameId="poll")
        report.range("left open", 40 * MS, None)
        report.range("reversed", 9 * MS, 8 * MS)
        report.range("a thread's name", 0, None, eventType=39)
        report.range("a mark", 5 * MS, None, eventType=34)
        for request in range(3):
            report.add("MPI_START_WAIT_EVENTS", start=12 * MS, end=15 * MS, globalTid=thread(2),
                       textId="MPI_Waitall", requestHandle=request)
        report.add("MPI_P2P_EVENTS", start=80 * MS, globalTid=thread(2), textId="MPI_Recv")
        for kind in 0, 67:
            report.add("CUPTI_ACTIVITY_KIND_RUNTIME", start=16 * MS, end=18 * MS, eventClass=kind,
                       globalTid=thread(3), correlationId=1, nameId="cudaMalloc_v3020")
        report.kernel("reversed", 7 * MS, 6 * MS)
    assert assert_readers_agree(report.path) == {
        "OS runtime": (4, 54 * MS), "NVTX": (2, 60 * MS), "MPI": (2, 23 * MS),
        "CUDA API": (1, 2 * MS), "CUDA": (1, 0)}
    # A stack's time is its own, so the nested call is not added to the one around it.
    assert folded_total(report.path, "os") == 50 * MS
    assert {(row["Kind"], int(row["Total Time (ns)"])) for row in stats(report.path, "wait_sum")
            } >= {("MPI", 20 * MS), ("Idle worker", 40 * MS)}


def test_diff_compares_the_totals_of_the_summaries(exports):
    path = exports / "2025.5-graphs.sqlite"
    compared = {row["Name"]: (row["Old Count"], row["Old (ns)"])
                for row in rows_of("diff", "-f", "csv", path, path)}
    for name in "osrt_sum", "cuda_api_sum":
        for row in stats(path, name):
            assert compared[row["Name"]] == (row["Num Calls"], row["Total Time (ns)"])


def test_a_timed_table_that_weft_does_not_know_gets_lanes():
    with Planted() as report:
        report.os_call("read", 0, MS)
        report.add("UCP_SUBMIT_EVENTS", start=MS, end=3 * MS, globalTid=thread(1),
                   textId="ucp_tag_send_nbx")
        report.add("NIC_RESETS", timestamp=2 * MS, globalPid=process(), name="mlx5_0")
        report.add("GPU_CLOCKS", timestamp=2 * MS, globalPid=process(), gpuId=0)
        report.add("UCP_WORKERS", globalTid=thread(1), workerUid=7)
        report.db.execute("CREATE VIEW slow_calls AS SELECT * FROM OSRT_API")
        report.db.execute("CREATE VIEW broken AS SELECT start FROM nowhere")
    with Viewer(report.path) as viewer:
        lanes = {key: lane["kind"] for key, lane in viewer.outline()["lanes"].items()
                 if lane["kind"] != "usage"}
        assert lanes == {(MAIN, "OS runtime"): "spans", (MAIN, "UCP_SUBMIT_EVENTS"): "spans",
                         ("h1.p100", "NIC_RESETS"): "instants",
                         ("h1.p100.g0", "GPU_CLOCKS"): "instants"}
        details = viewer.get("details", **viewer.find("ucp_tag_send_nbx"))
        assert details["table"] == "UCP_SUBMIT_EVENTS"
    trace = json.loads(weft("export", "-t", "chrome", "-o", "-", report.path).stdout)
    assert {(event["cat"], event["name"]) for event in trace["traceEvents"] if "cat" in event} == {
        ("OS runtime", "read"), ("UCP_SUBMIT_EVENTS", "ucp_tag_send_nbx"),
        ("NIC_RESETS", "mlx5_0"), ("GPU_CLOCKS", "GPU_CLOCKS")}


def test_an_opengl_workload_is_named_after_its_first_and_last_call(exports):
    path = exports / "more/2024.2-opengl.sqlite"
    assert {row["Name"]: int(row["Instances"]) for row in stats(path, "gpu_workload_sum")} == dict(
        sql(path, """SELECT a.value || ' to ' || b.value, count(*) FROM OPENGL_WORKLOAD
                     JOIN StringIds a ON a.id = nameId JOIN StringIds b ON b.id = endNameId
                     GROUP BY 1"""))
    with Viewer(path) as viewer:
        viewer.outline()
        assert viewer.get("search", match="glClear to eglSwapBuffers")["total"] == 151


def test_a_sample_has_its_row_when_times_count_from_1970():
    start = 1_700_000_000 * 10**9
    with Planted() as report:
        report.os_call("read", start, start + 9 * MS)
        report.samples(1, ["main", "work"], start=start + MS)
    with Viewer(report.path) as viewer:
        (lane,) = [lane for lane in viewer.outline()["lanes"].values() if lane["kind"] == "samples"]
        columns = viewer.get("details", lane=lane["id"], track=0, index=0)["columns"]
    assert [int(each["value"]) for each in columns if each["name"] == "start"] == [start + MS]
