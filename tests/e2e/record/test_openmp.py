"""OpenMP programs whose constructs are known in number, built by clang, gcc and gfortran."""

import functools
import os
import shutil
from pathlib import Path

import pytest
from harness import ROOT, longer_and_longer, run, sql, stats
from recording import REPORT, SOURCES, diagnostics, has_table, profile, program, unharmed, value

FLAGS = "-t openmp -s none"
PREFIX = "OPENMP_EVENT_KIND_"
MILLISECOND = 1_000_000


@pytest.fixture(autouse=True)
def runtime_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("OMP_", "KMP_", "GOMP_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")


@functools.cache
def fetched_libomp():
    return run(ROOT / "scripts/fetch-libomp", status=None)


@pytest.fixture
def libomp_19(monkeypatch):
    if fetched_libomp().returncode:
        pytest.skip(f"LLVM 19's runtime could not be fetched: {fetched_libomp().stderr}")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(Path(fetched_libomp().stdout.strip()).parent))


def built_by(compiler, *flags, source="openmp.c"):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    return program(source, "-g", "-fopenmp", *flags, compiler=compiler)


def kinds(table):
    return dict(sql(REPORT, f"SELECT kind, count(*) FROM {PREFIX}{table} GROUP BY 1"))


def count(table, condition="1"):
    return value(f"SELECT count(*) FROM {PREFIX}{table} WHERE {condition}")


def check_locks():
    assert kinds("LOCK_INIT") == kinds("LOCK_DESTROY") == {1: 1, 3: 1}
    assert kinds("MUTEX_WAIT") == {1: 3, 3: 6, 5: 3}
    assert kinds("MUTEX_RELEASED") == kinds("CRITICAL_SECTION") == {1: 3, 3: 3, 5: 3}
    assert value(f"SELECT count(DISTINCT waitId) FROM {PREFIX}MUTEX_WAIT") == 3


def check_all_lie_in_their_region(*tables):
    for table in tables:
        assert not sql(
            REPORT,
            f"""SELECT * FROM {PREFIX}{table} e JOIN {PREFIX}PARALLEL p USING (parallelId)
                WHERE e.start < p.start OR e.end > p.end OR e.end < e.start""",
        )


def test_declarations_match_the_real_header():
    run(built_by("clang", source="ompt_numbers.c"))


def test_clang_constructs_are_counted_exactly(libomp_19, monkeypatch):
    monkeypatch.setenv("KMP_FORCE_REDUCTION", "critical")
    unharmed(built_by("clang"), "constructs", flags=FLAGS)
    assert "GCC" not in diagnostics()
    threads = sql(REPORT, f"SELECT threadId, threadType FROM {PREFIX}THREAD ORDER BY 1")
    assert threads == [(1, 1), (2, 2), (3, 2)]
    assert sql(REPORT, f"SELECT parallelId, parentTaskId FROM {PREFIX}PARALLEL") == [(1, 1)]
    tasks = sql(REPORT, f"SELECT taskId, kind, parallelId FROM {PREFIX}TASK ORDER BY 1")
    assert tasks == [(1, 1, None), (2, 2, 1), (3, 2, 1), (4, 2, 1)]
    assert kinds("SYNC_REGION") == kinds("SYNC_REGION_WAIT") == {2: 12, 3: 3}
    assert kinds("WORKSHARE") == {1: 3, 2: 3, 3: 1, 4: 2}
    assert count("WORKSHARE", "kind = 1 AND count = 12") == 3
    assert kinds("DISPATCH") == {1: 6, 2: 3}
    assert (count("MASTER"), count("REDUCTION")) == (1, 3)
    assert sql(REPORT, f"SELECT threadId FROM {PREFIX}FLUSH ORDER BY 1") == [(1,), (2,), (3,)]
    check_locks()
    check_all_lie_in_their_region("TASK", "SYNC_REGION", "SYNC_REGION_WAIT", "WORKSHARE")

    event_kinds = dict(
        THREAD=27, PARALLEL=28, SYNC_REGION_WAIT=29, SYNC_REGION=30, TASK=31, MASTER=32,
        REDUCTION=33, MUTEX_WAIT=34, CRITICAL_SECTION=35, WORKSHARE=36, MUTEX_RELEASED=20,
        LOCK_INIT=21, LOCK_DESTROY=22, DISPATCH=25, FLUSH=26,
    )  # fmt: skip
    for table, kind in event_kinds.items():
        assert count(table) == count(table, f"eventClass = 78 AND eventKind = {kind}")
    by_name = {row["Name"]: int(row["Count"]) for row in stats(REPORT, "openmp_sum")}
    assert by_name["Explicit barrier"] == by_name["Critical section"] == 3


def test_a_cancelled_region(monkeypatch):
    monkeypatch.setenv("OMP_CANCELLATION", "true")
    assert unharmed(built_by("clang"), "cancelled", flags=FLAGS).stdout == ""
    assert sql(REPORT, f"SELECT eventKind, taskId FROM {PREFIX}CANCEL") == [(17, 2)]


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_tasks_are_tied_to_their_creation(compiler):
    assert unharmed(built_by(compiler), "tasks", 10, flags=FLAGS).stdout == "55\n"
    # 88 calls of fibonacci(10) make two tasks each.
    assert count("TASK_CREATE", "eventKind = 15 AND correlationId = newTaskId") == 176
    assert count("TASK_SCHEDULE", "eventKind = 16 AND priorTaskStatus = 1") == 176
    assert count("TASK_SCHEDULE") == 352
    assert kinds("SYNC_REGION")[5] == 88
    assert 176 == value(
        f"""SELECT count(DISTINCT t.taskId) FROM {PREFIX}TASK t
            JOIN {PREFIX}TASK_CREATE c USING (correlationId)
            WHERE t.kind = 4 AND t.parallelId = 1 AND t.start >= c.start"""
    )
    children = f"SELECT count(*) n FROM {PREFIX}TASK_CREATE GROUP BY parentTaskId"
    assert sql(REPORT, f"SELECT n, count(*) FROM ({children}) GROUP BY n") == [(2, 88)]
    # A thread runs one task at a time.
    assert 0 == value(
        f"""SELECT count(*) FROM {PREFIX}TASK a JOIN {PREFIX}TASK b USING (globalTid, parallelId)
            WHERE a.rowid < b.rowid AND a.start < b.end AND b.start < a.end"""
    )


def test_untied_tasks_leave_no_span_open(libomp_19):
    profile(built_by("clang"), "untied", flags=FLAGS)
    assert kinds("SYNC_REGION")[2] == 603
    # No barrier lies inside another.
    assert 0 == value(
        f"""SELECT count(*) FROM (
                SELECT start, lag(end) OVER (PARTITION BY globalTid ORDER BY start) before
                FROM {PREFIX}SYNC_REGION WHERE kind = 2) WHERE start < before"""
    )
    assert value(f"SELECT count(DISTINCT taskId) FROM {PREFIX}WORKSHARE") == 3


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_a_wait_for_dependences_is_no_work(compiler):
    profile(built_by(compiler), "dependent", flags=FLAGS)
    assert kinds("SYNC_REGION")[5] == 1 and count("TASK_SCHEDULE") == 2
    waits = [int(row["Other Wait (ns)"]) for row in stats(REPORT, "openmp_imbalance_sum")]
    assert max(waits) > 100 * MILLISECOND


def test_a_failed_test_of_a_lock_is_no_wait():
    profile(built_by("clang"), "refused_lock", flags=FLAGS)
    assert kinds("MUTEX_WAIT") == {1: 1}


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_ordered_and_taskloop(compiler):
    assert unharmed(built_by(compiler), "ordered_and_shared_out", flags=FLAGS).stdout == "012345678"
    assert kinds("MUTEX_WAIT") == kinds("CRITICAL_SECTION") == {7: 9}
    assert (kinds("WORKSHARE")[7], kinds("SYNC_REGION")[6], count("TASK_CREATE")) == (1, 1, 4)


def test_numbers_stay_distinct_across_exec():
    profile(built_by("clang"), "replaced", flags=FLAGS)
    assert value(f"SELECT count(DISTINCT parallelId) FROM {PREFIX}PARALLEL") == 5
    check_all_lie_in_their_region("TASK", "SYNC_REGION_WAIT")
    assert [row["Function"] for row in stats(REPORT, "openmp_imbalance_sum")].count("even") == 3


def test_task_numbers_stay_distinct_when_taken_by_the_block():
    profile(built_by("clang"), "tasks", 19, flags=FLAGS)
    assert value(f"SELECT count(DISTINCT newTaskId) FROM {PREFIX}TASK_CREATE") == 13528


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_imbalance_is_found_at_its_line(compiler):
    profile(built_by(compiler), "imbalance", flags=FLAGS)
    rows = stats(REPORT, "openmp_imbalance_sum")
    assert [row["Function"] for row in rows] == 3 * ["lopsided"] + 3 * ["even"]
    lines = (SOURCES / "openmp.c").read_text().splitlines()
    for row in rows:
        file, line = row["Location"].rsplit(":", 1)
        pragma = 1 + next(i for i, text in enumerate(lines) if f"/* {row['Function']} */" in text)
        # GCC may give the line of the region's first statement.
        assert file == "openmp.c" and 0 <= int(line) - pragma <= (compiler == "gcc")
        assert row["Instances"] == "2"
        # The 200 ms between regions, through which workers sleep at a barrier, are in no region.
        assert int(row["Work (ns)"]) + int(row["Barrier Wait (ns)"]) <= int(row["Region Time (ns)"])
    quick, also_quick, slow = sorted(rows[:3], key=lambda row: int(row["Work (ns)"]))
    assert int(slow["Work (ns)"]) >= 400 * MILLISECOND
    for row in (quick, also_quick):
        assert 100 * MILLISECOND <= int(row["Work (ns)"]) < 250 * MILLISECOND
        assert int(row["Barrier Wait (ns)"]) > 150 * MILLISECOND
    assert 30 < float(slow["Imbalance (%)"]) < 55


def test_nested_regions():
    profile(built_by("clang"), "nested", flags=FLAGS)
    teams = f"SELECT count(*) FROM {PREFIX}TASK WHERE kind = 2 GROUP BY parallelId"
    assert sql(REPORT, teams) == 4 * [(3,)]
    assert 3 == value(
        f"""SELECT count(*) FROM {PREFIX}PARALLEL p JOIN {PREFIX}TASK t ON t.taskId = p.parentTaskId
            WHERE t.parallelId = 1 AND t.globalTid = p.globalTid"""
    )
    check_all_lie_in_their_region("TASK", "SYNC_REGION_WAIT")


def test_a_gcc_program_runs_on_llvms_runtime():
    result = unharmed(built_by("gcc"), "constructs", flags=FLAGS)
    assert "ran on LLVM's" in result.stderr and "ran on LLVM's" in diagnostics()
    assert (count("THREAD"), count("PARALLEL"), count("SYNC_REGION")) == (3, 1, 15)
    assert kinds("WORKSHARE") == {1: 6, 3: 1, 4: 2}
    check_locks()
    # GCC reports no end for `single`, so it ends at the barrier that follows.
    assert 1 == value(
        f"""SELECT count(*) FROM {PREFIX}WORKSHARE w JOIN {PREFIX}SYNC_REGION s USING (globalTid)
            WHERE w.kind = 3 AND s.start = w.end"""
    )


def test_a_gfortran_program(libomp_19):
    unharmed(built_by("gfortran", source="openmp.f90"), flags=FLAGS)
    assert (count("PARALLEL"), count("WORKSHARE"), count("DISPATCH")) == (5, 15, 50)
    assert kinds("CRITICAL_SECTION") == {5: 15}
    rows = stats(REPORT, "openmp_imbalance_sum")
    assert [(row["Location"], row["Instances"]) for row in rows] == 3 * [("openmp.f90:11", "5")]


def test_a_gcc_library_loaded_by_python():
    library = built_by("gcc", "-shared", "-fPIC")
    script = (
        "import ctypes, sys; "
        "ctypes.CDLL(sys.argv[1]).main(2, (ctypes.c_char_p * 3)(b'', b'constructs'))"
    )
    unharmed("/usr/bin/python3", "-c", script, library, flags=FLAGS)
    check_locks()


def sums_in_python(*libraries):
    script = (
        "import ctypes, sys; "
        "print([ctypes.CDLL(path).sum_of_thread_numbers() for path in 2 * sys.argv[1:]])"
    )
    result = unharmed("/usr/bin/python3", "-c", script, *libraries, flags=FLAGS)
    assert result.stdout == f"{2 * len(libraries) * [3]}\n"


def test_a_renamed_copy_of_gccs_runtime():
    def renamed(source, name):
        Path(name).write_bytes(Path(source).read_bytes().replace(b"libgomp.so.1", b"libgomp-a.so"))

    renamed(run("gcc", "-print-file-name=libgomp.so").stdout.strip(), "libgomp-a.so")
    renamed(built_by("gcc", "-shared", "-fPIC", "-Wl,-rpath,$ORIGIN"), "wheel.so")
    sums_in_python("./wheel.so")
    assert count("PARALLEL") == 2


@pytest.mark.parametrize("order", [1, -1], ids=["gcc first", "clang first"])
def test_libraries_that_stay_on_two_runtimes_each_keep_their_own(order):
    shared = "-shared", "-fPIC"
    libraries = built_by("gcc", *shared, "-DDETACH"), built_by("clang", *shared)
    sums_in_python(*libraries[::order])
    assert count("PARALLEL") == 2


def test_a_sanitized_gcc_program_passes_its_leak_check():
    unharmed(built_by("gcc", "-fsanitize=address"), "ordered_and_shared_out", flags=FLAGS)
    assert count("PARALLEL") == 1


def test_llvms_runtime_adds_no_remarks_to_a_gcc_programs_output():
    assert "OMP:" not in profile(built_by("gcc"), "deprecated", flags=FLAGS).stderr


def test_a_program_that_needs_gccs_own_runtime_is_left_on_it():
    result = unharmed(built_by("gcc", "-DDETACH"), "detached", flags=FLAGS)
    assert "it uses omp_fulfill_event, which needs GCC's runtime" in result.stderr
    assert not has_table(PREFIX + "PARALLEL")


@pytest.mark.parametrize("runtime", ["installed", "libomp_19"])
def test_gcc_code_that_llvms_runtime_gets_wrong_computes_the_same(runtime, request):
    if runtime != "installed":
        request.getfixturevalue(runtime)
    result = unharmed(built_by("g++", source="openmp_corners.cpp"), flags=FLAGS)
    assert "ran on LLVM's" in result.stderr
    assert f"taskloop: {40 * sum(range(80, -20, -7))} in 15, to -18\n" in result.stdout


@pytest.mark.parametrize("construct", ["SCAN", "DEPENDENCES", "CANCEL"])
def test_gcc_code_at_which_llvms_runtime_aborts_or_hangs_is_left_on_gccs(construct, monkeypatch):
    monkeypatch.setenv("OMP_CANCELLATION", "true")
    app = built_by("g++", f"-D{construct}", source="openmp_corners.cpp")
    assert "which needs GCC's runtime" in unharmed(app, flags=FLAGS).stderr


def test_binding_spreads_threads_as_it_would_have(monkeypatch):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("this needs two CPUs")
    monkeypatch.setenv("OMP_PROC_BIND", "true")
    assert unharmed(built_by("gcc"), "pinned", flags=FLAGS).stdout == "apart\n"
    assert count("PARALLEL") == 1


def test_without_llvms_runtime_it_says_what_to_install(monkeypatch):
    monkeypatch.setenv("WEFT_LIBOMP", "absent")
    assert "install LLVM's (libomp5" in unharmed(built_by("gcc"), "constructs", flags=FLAGS).stderr


def test_a_killed_program_keeps_its_open_spans():
    profile(built_by("clang"), "killed", flags=FLAGS, status=137)
    assert (count("THREAD"), count("PARALLEL"), count("TASK")) == (3, 1, 4)
    assert value(f"SELECT end - start FROM {PREFIX}PARALLEL") >= 50 * MILLISECOND


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_a_forked_child_has_regions_of_its_own(compiler):
    unharmed(built_by(compiler), "forked", flags=FLAGS)
    rows = stats(REPORT, "openmp_imbalance_sum")
    assert len(rows) == 6 and len({row["PID"] for row in rows}) == 2


def test_spans_are_cut_to_the_window():
    for seconds in longer_and_longer(0.5):
        profile(built_by("clang"), "endless", flags=f"{FLAGS} --duration {seconds}")
        if has_table(f"{PREFIX}THREAD"):
            break
    end = value("SELECT duration FROM ANALYSIS_DETAILS")
    assert sql(REPORT, f"SELECT max(end) FROM {PREFIX}THREAD") == [(end,)]
