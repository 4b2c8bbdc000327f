"""Who waited for whom, and the critical path, on programs that plant the answer."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from counting import with_tracefs
from harness import WEFT, longer_and_longer, run, sql, stats, weft
from hexagon_logs import call, imported, ret
from mpi_jobs import mpi_program, profile_ranks
from planting import HOSTILE, MS, US, Planted, thread, two_streams
from recording import REPORT, has_table, perf_works, profile, program
from why_support import about, check_slow_then_afterwards, path, said, waits, whole_path
from why_support import note_stolen_time  # noqa: F401

pytestmark = pytest.mark.skipif(not perf_works(), reason="this system refuses perf events")


def longest_wait(kind, report=REPORT):
    _, waiter, cause, time = next(row for row in waits(report) if row[0] == kind)
    assert time > 120 * MS
    return waiter, cause


@pytest.mark.parametrize("mode, kind, cause", [
    ("mutex", "Mutex", "cause"),
    ("rwlock", "Read-write lock", "cause"),
    ("condition", "Condition variable", "cause"),
    ("semaphore", "Semaphore", "cause"),
    ("shared_semaphore", "Semaphore", "cause"),
    ("futex", "Futex", "cause"),
    ("pipe", "Pipe", "cause"),
    ("poll", "Pipe", "cause"),
    ("full_pipe", "Pipe", "cause"),
    ("barrier", "Barrier", "slow"),
    ("join", "Join", "slow"),
    ("child", "Child process", "slow"),
])
def test_each_kind_of_wait_names_its_cause(mode, kind, cause):
    profile(program("waits.c"), "one", mode)
    assert longest_wait(kind) == ("waiter", cause)
    check_slow_then_afterwards()


@pytest.mark.parametrize("mode, kind", [("mutex", "Mutex"), ("child", "Child process")])
def test_waits_are_followed_without_perf_events(mode, kind):
    profile(program("waits.c"), "one", mode, sampler="timer")
    assert longest_wait(kind)[0] == "waiter"
    assert whole_path()["CPU", "slow"] > 160 * MS


def test_the_words_for_a_lock():
    profile(program("waits.c"), "one", "mutex")
    words = said()
    assert "waiter waited for a mutex held by cause; that thread was mostly in slow." in words
    assert "waiter waits for a lock that cause holds. Do less under it" in words
    assert re.search(r"\d+% \d+\.\d ms computing in slow", words)


def test_the_busiest_function_is_off_the_path():
    asked, measured = map(float, profile(program("waits.c"), "decoy").stdout.split())
    assert stats(REPORT, "cpu_func_sum")[0]["Name"] == "hog"
    times = whole_path()
    assert ("CPU", "hog") not in times
    assert times["CPU", "first_step"] == about(200) and times["CPU", "afterwards"] == about(100)
    assert asked * MS <= times["Sleep", "nanosleep in pause_between"] <= measured * MS
    assert "hog has the most CPU time" in said()


def test_idle_workers_are_set_apart():
    profile(program("waits.c"), "pool")
    kinds = [kind for kind, *_ in waits()]
    assert "Condition variable" not in kinds
    assert set(kinds[kinds.index("Idle worker"):]) == {"Idle worker"}
    assert longest_wait("Idle worker")[0] == "idle_worker"
    assert whole_path()["CPU", "slow"] == about(200)


def test_a_deadlock_is_reported_as_its_cycle():
    for seconds in longer_and_longer(0.4):
        profile(program("waits.c"), "deadlock", flags=f"--duration {seconds}")
        stuck = sorted(row["Name"] for row in stats(REPORT, "osrt_unfinished"))
        if stuck == ["pthread_join", "pthread_mutex_lock", "pthread_mutex_lock"]:
            break
    assert {row[:3] for row in waits()[:2]} == {("Deadlock", "forwards", "backwards"),
                                                ("Deadlock", "backwards", "forwards")}
    assert waits()[2][0] != "Deadlock"
    edges = re.findall(r"Thread (\d+), in \w+, waits for a lock that thread (\d+) holds", said())
    assert len(edges) == 2 and edges[0] == edges[1][::-1]


def test_no_free_cpu_names_who_had_it():
    profile(program("waits.c"), "crowded")
    assert sum(time for *who, time in waits() if who == ["No free CPU", "slow", "hog"]) > 30 * MS
    assert whole_path()["No free CPU", "[preempted]"] > 120 * MS


def test_a_wake_is_recorded_only_for_a_waiter():
    profile(program("waits.c"), "uncontended")
    assert not has_table("WEFT_WAKES")


def test_sched_waking_explains_a_wait_that_no_probe_saw():
    run(*with_tracefs(), WEFT, "profile", "-o", "run", "--ftrace", "sched/sched_waking",
        program("waits.c"), "one", "raw_read")
    assert longest_wait("Blocked")[1] == "slow"
    check_slow_then_afterwards()


@pytest.mark.parametrize("mode", ["barrier", "lock", "task"])
def test_the_late_openmp_thread(mode, monkeypatch):
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    profile(program("waits_in_teams.c", "-fopenmp", compiler="clang"), mode, flags="-t openmp,osrt")
    assert longest_wait(f"OpenMP {mode}")[1] == "slow"
    times = whole_path()
    assert times["CPU", "slow"] == about(200)
    serial = "barrier" if mode == "barrier" else "afterwards"
    assert sum(time for (_, name), time in times.items() if name in (serial, "main")) == about(100)


@pytest.mark.heavy
@pytest.mark.parametrize("mode", ["message", "collective"])
def test_the_late_rank(mode):
    profile_ranks("mpich", 2, mpi_program("mpich", "waits_in_teams.c"), mode,
                  flags=("-s", "process-tree", "--cpuctxsw", "process-tree"))
    weft("merge", "-o", "run", "r.0.sqlite", "r.1.sqlite")
    assert any(kind == "MPI" and cause == "slow" and time > 120 * MS
               for kind, _, cause, time in waits())
    check_slow_then_afterwards()


@pytest.mark.parametrize("kind", [2, 8, 9, 10])
def test_the_barriers_of_openmp_5_1_are_barriers(kind):
    with Planted() as report:
        for tid, start in (1, 10 * MS), (2, 40 * MS):
            report.add("OPENMP_EVENT_KIND_SYNC_REGION_WAIT", start=start, end=41 * MS, kind=kind,
                       globalTid=thread(tid), nameId="Barrier Wait", parallelId=1)
    assert {row[0] for row in waits(report.path)} == {"OpenMP barrier"}
    assert waits(report.path)[0][3] == 31 * MS


def test_the_gpu_work_behind_a_synchronize():
    report = two_streams()
    assert waits(report) == [("GPU", "[cudaStreamSynchronize]", "last", 77 * MS + 7 * US)]
    assert whole_path(report) == {
        ("CPU", ":prepare"): 10 * MS,
        ("CUDA call", "cudaLaunchKernel"): MS,
        ("GPU launch", "[from the launch to its start]"): 5 * US,
        ("GPU kernel", "first"): 29 * MS - 5 * US,
        ("GPU launch", "[from one operation to the next]"): 3 * US,
        ("GPU kernel", "last"): 50 * MS - 3 * US,
        ("CUDA call", "cudaStreamSynchronize"): 7 * US,
        ("CPU", "[not sampled]"): 10 * MS - 7 * US,
    }


def test_a_filter_gives_the_path_to_its_end():
    times = path(two_streams(), "--filter-time", "5ms/12ms")
    assert sum(times.values()) == 7 * MS and times["CPU", ":prepare"] == 5 * MS
    assert said("planted.sqlite", "--filter-nvtx", "prepare").startswith("That stretch took 10.0")


def queue_for_a_lock(stack, function="pthread_mutex_lock", kind=1):
    """Three workers want a lock from the start, and each holds it for 30 ms."""
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=90 * MS)
        for turn in range(3):
            worker, start = thread(turn + 1), 30 * MS * turn
            report.samples(30, ["update", "crunch"], start + MS // 2, worker)
            report.add("WEFT_WAKES", start=start + 30 * MS - US, globalTid=worker, kind=kind,
                       object=7, stackId=report.callchain("OSRT_CALLCHAINS", stack))
            if turn:
                report.os_call(function, 0, start, worker, stack)
                report.add("WEFT_WAITS", start=0, globalTid=worker, kind=kind, object=7)
            report.os_call("mmap", start, start + US, worker)
            report.os_call("mmap", start + 30 * MS - US, start + 30 * MS, worker)
    return report.path


def test_overlapping_waits_promise_no_more_than_they_held_the_path():
    report = queue_for_a_lock(["update", "libc:pthread_mutex_lock"])
    assert waits(report) == [("Mutex", "update", "update", 90 * MS)]
    words = said(report)
    assert "held by another thread in update; that thread was mostly in crunch." in words
    assert "up to 60.0 ms Threads take turns at a lock in update." in words


@pytest.mark.parametrize("library", [
    "<std::sys::sync::mutex::futex::Mutex>::lock_contended",
    "std::sys::sync::mutex::futex::Mutex::lock_contended",
])
def test_a_rust_mutex_is_no_idle_worker(library):
    report = queue_for_a_lock(["app::update", "core::ops::function::FnOnce::call_once", library,
                               "libc:syscall"], "futex", kind=6)
    assert waits(report) == [("Mutex", "app::update", "app::update", 90 * MS)]


@pytest.mark.parametrize("inner, is_own", [
    ("void std::__invoke_impl<void, void (*)()>(std::__invoke_other, void (*&&)())", False),
    ("std::unique_lock<std::mutex>::operator bool() const", False),
    ("cudaError cudaHostAlloc<float>(float**, unsigned long, unsigned int)", False),
    ("std::vector<int, std::allocator<int> > make_list<int>(int)", True),
    ("core::Engine::run(int)", True),
    ("<app::Job as core::ops::drop::Drop>::drop", True),
])
def test_library_code_is_told_from_the_programs(inner, is_own):
    with Planted() as report:
        report.os_call("nanosleep", 0, 50 * MS, thread(100), ["main", inner, "libc:nanosleep"])
    assert waits(report.path)[0][1] == (inner if is_own else "main")


def test_a_thread_that_dies_with_its_process_is_not_the_path():
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=104 * MS)
        report.samples(101, ["main", "solve"], 0, thread(100))
        report.os_call("poll", 0, 103 * MS, thread(101), ["listen", "libc:poll"])
    assert path(report.path)["CPU", "solve"] == 100 * MS
    assert waits(report.path)[0][:2] == ("Idle worker", "listen")


def test_python_threads_wait_for_the_gil():
    script = """import threading
threads = [threading.Thread(target=lambda: sum(i for i in range(10**6))) for _ in range(3)]
[each.start() for each in threads]
[each.join() for each in threads]"""
    profile(sys.executable, "-c", script)
    assert sum(time for kind, *_, time in waits() if kind == "Python GIL") > 10 * MS
    assert "Idle worker" not in [kind for kind, *_ in waits()]


def test_names_stay_text():
    with Planted() as report:
        report.os_call("nanosleep", 0, 50 * MS, thread(100), ["main", HOSTILE])
    output = weft("why", report.path).stdout
    assert "asleep: nanosleep in =a" in output and "\x1b" not in output


def test_a_file_without_threads_is_refused():
    with Planted() as report:
        report.string("")
    assert "has no threads with times" in weft("why", report.path, status=1).stderr


def test_a_hexagon_log_is_sent_to_its_own_report():
    imported([call(10, 0x1000, 0x2000), ret(500, 0x2010, 0x1004)])
    assert "hexagon_func_sum" in weft("why", "run.sqlite", status=1).stderr
    for name in "critical_path_sum", "wait_sum":
        assert f"has no data for {name}" in weft("stats", "-r", name, "run.sqlite").stderr


def test_make_is_followed_into_its_slowest_job():
    slow = f"{program('waits.c')} one join"
    Path("Makefile").write_text(f"all: a b\na:\n\t{slow}\nb:\n\tsleep 0.05\n")
    profile("env", "-u", "MAKEFLAGS", "make", "-j2")
    check_slow_then_afterwards()
    assert not [name for kind, name in path() if kind == "Sleep"]
    assert "By program: waits" in said() and "for the child process waits" in said()


@pytest.mark.heavy
def test_xz_is_followed_into_its_workers():
    if not shutil.which("xz"):
        pytest.skip("xz is not installed")
    Path("input").write_bytes(Path(WEFT).read_bytes()[:2_000_000])
    profile("xz", "-T2", "--block-size=300000", "input")
    times = whole_path()
    assert "0x" not in said()
    running = sum(time for (kind, _), time in times.items() if kind != "No free CPU")
    assert sum(time for (_, name), time in times.items() if "lzma" in name) > 0.7 * running


def test_every_real_export_adds_up(exports):
    for report in exports.glob("*.sqlite"):
        duration = sql(report, "SELECT max(duration) FROM ANALYSIS_DETAILS")[0][0]
        assert sum(path(report).values()) == duration
        assert "critical path" in said(report)


def test_a_real_export_leads_to_its_kernel(exports):
    report = exports / "2025.3-cupy.sqlite"
    (kind, name), time = next(iter(path(report).items()))
    kernel = stats(report, "cuda_gpu_kern_sum:base")[0]
    assert (kind, name) == ("GPU kernel", kernel["Name"])
    assert 0.9 < time / int(kernel["Total Time (ns)"]) <= 1
    assert waits(report)[0][::2] == ("GPU", name)
