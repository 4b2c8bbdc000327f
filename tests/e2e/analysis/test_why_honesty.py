"""`weft why` says only what was seen, and says it in the user's words."""

import re

import pytest
from harness import stats, weft
from mpi_jobs import mpi_program, profile_job
from planting import MS, US, Planted, thread
from recording import SOURCES, both_samplers, perf_works, profile, program
from why_support import about, check_slow_then_afterwards, path, said, waits, whole_path
from why_support import note_stolen_time  # noqa: F401

needs_perf = pytest.mark.skipif(not perf_works(), reason="this system refuses perf events")
MAIN, HELPER = thread(100), thread(101)


def runs(report, who, *changes):
    """`changes` are pairs of milliseconds and a state for Planted.switch."""
    for time, state in changes:
        report.switch(int(time * MS), state, who)


def main_waits_while_helper_works(helper_stops):
    """The main thread is blocked from 1 to 80 ms, and the file does not say who woke it."""
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=100 * MS)
        runs(report, MAIN, (0, "in"), (1, "blocked"), (80, "in"), (100, "ended"))
        runs(report, HELPER, (0.5, "in"), (helper_stops, "ended"))
        report.samples(20, ["main", "finish"], 80 * MS + US, MAIN)
        report.samples(int(helper_stops) - 1, ["helper", "hot"], MS, HELPER)
    return report.path


def test_a_broken_chain_makes_no_claim_about_other_work():
    report = main_waits_while_helper_works(99)
    assert whole_path(report)["Cause not recorded", "[no traced call]"] == 79 * MS
    words = said(report)
    assert "outside any traced call; cause not recorded" in words
    assert "hot" not in words and "page fault" not in words and "comes from outside" not in words


def test_work_that_stops_just_as_a_thread_goes_on_is_inferred_to_be_its_cause():
    report = main_waits_while_helper_works(79.9)
    assert whole_path(report)["CPU", "hot"] > 78 * MS
    assert re.search(r"computing in hot \(thread 101; inferred\)", said(report))


def test_of_two_suspects_neither_is_named():
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=100 * MS)
        runs(report, MAIN, (0, "in"), (1, "blocked"), (80, "in"), (100, "ended"))
        for tid, end in (101, 79.5), (102, 79.7):
            runs(report, thread(tid), (0.5, "in"), (end, "ended"))
    assert path(report.path)["Cause not recorded", "[no traced call]"] == 79 * MS


@needs_perf
def test_the_flag_that_would_record_a_cause_is_given():
    profile(program("hidden_waits.c"), "wrapper", flags="-t none")
    assert "cause not recorded" in said() and "add -t +osrt" in said()


def test_a_helper_that_slept_until_it_was_joined_is_not_the_path():
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=100 * MS)
        report.samples(97, ["main", "solve"], 0, MAIN)
        report.os_call("epoll_wait", MS, 97 * MS + 100 * US, HELPER, ["loop"], returnValue=1)
        report.os_call("close", 97 * MS + 500 * US, 98 * MS, HELPER)
        report.os_call("pthread_join", 97 * MS, 98 * MS + 50 * US, MAIN, ["main"])
        report.add("WEFT_WAITS", start=97 * MS, globalTid=MAIN, kind=7, object=101)
        report.samples(2, ["main"], 99 * MS, MAIN)
    assert path(report.path)["CPU", "solve"] > 90 * MS
    assert ("Idle worker", "loop") in [row[:2] for row in waits(report.path)]


def test_no_real_export_ends_on_a_sleeping_helper(exports):
    for report in exports.rglob("*.sqlite"):
        times = path(report)
        assert times.get(("Cause not recorded", "[no traced call]"), 0) < sum(times.values()) / 8


def test_time_inside_a_call_is_split_by_what_took_it():
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=100 * MS)
        runs(report, MAIN, (0, "in"), (10, "preempted"), (40, "in"), (100, "ended"))
        report.cuda_call("cudaMalloc", 0, 100 * MS, MAIN)
        report.add("PROFILER_OVERHEAD", start=50 * MS, end=70 * MS, globalTid=MAIN, nameId="Start")
        for kind, start in (4, 70), (7, 80):  # instrumentation, and CUDA's own lazy loading
            report.add("CUPTI_ACTIVITY_KIND_OVERHEAD", start=start * MS, end=(start + 5) * MS,
                       globalTid=MAIN, nameId=f"kind {kind}", overheadType=kind)
    assert whole_path(report.path) == {("CUDA call", "cudaMalloc"): 45 * MS,
                                       ("No free CPU", "[preempted]"): 30 * MS,
                                       ("Profiler overhead", "Start"): 20 * MS,
                                       ("Profiler overhead", "kind 4"): 5 * MS}
    assert [(row[0], row[3]) for row in waits(report.path)] == [("No free CPU", 30 * MS)]


@needs_perf
def test_waits_through_one_wrapper_are_told_apart():
    profile(program("hidden_waits.c"), "wrapper")
    times = {waiter: time for _, waiter, _, time in waits()}
    assert times["wait_event from lock_row"] > 140 * MS
    assert times["wait_event from read_client"] > 45 * MS


@both_samplers
def test_minor_faults_are_counted_where_they_were_taken(sampler):
    profile(program("hidden_waits.c"), "minor_faults", sampler=sampler)
    words = said()
    count = re.search(r"in page faults, in touch_pages, about (\d+)|"
                      r"in touch_pages, with about (\d+) page faults", words)
    assert 0.6 * 65536 < int(count[1] or count[2]) < 1.1 * 65536, words


def test_major_faults_are_never_idle():
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=100 * MS)
        runs(report, MAIN, (0, "in"), (100, "ended"))
        for i in range(10):
            runs(report, HELPER, (4 * i, "in"), (4 * i + 1, "blocked"))
        runs(report, HELPER, (40, "in"), (41, "blocked"), (90, "in"), (91, "ended"))
        report.samples(1, ["touch"], 500 * US, HELPER)
        report.add("WEFT_PAGE_FAULTS", start=0, end=40 * MS + 500 * US, globalTid=HELPER,
                   minorFaults=0, majorFaults=10)
    assert waits(report.path) == [("Page fault", "touch", "[storage]", 30 * MS),
                                  ("Blocked", "[no traced call]", "[cause not recorded]", 49 * MS)]


@needs_perf
def test_a_thread_that_polls_a_flag_is_followed_to_the_work():
    profile(program("hidden_waits.c"), "polling")
    times = whole_path()
    assert "off that path" not in said()
    assert times["CPU", "slow"] == about(200)


@pytest.mark.parametrize("polls", [20, 22], ids=["after", "before"])
def test_so_it_is_if_the_worker_is_preempted_just_before_or_after_it_sets_the_flag(polls):
    worker = thread(2)
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=150 * MS)
        report.switch(0, "in")
        for start in range(0, 5 * polls * MS, 5 * MS):
            report.os_call("nanosleep", start + 10 * US, start + 5 * MS, stack=["main", "polls"])
            report.switch(start + 20 * US, "blocked")
            report.switch(start + 5 * MS - 10 * US, "in")
        report.switch(150 * MS, "ended")
        report.samples(97, ["work"], who=worker)
        for time, state in [(0, "in"), (97 * MS, "preempted"), (106 * MS, "in"),
                            (106 * MS + 40 * US, "ended")]:
            report.switch(time, state, worker)
    assert path(report.path)["CPU", "work"] == pytest.approx(97 * MS, abs=MS)


def pool_of_processes(report, stacks):
    """Three workers that wait in turn at each of `stacks`, for the milliseconds that it gives."""
    report.add("ANALYSIS_DETAILS", duration=1000 * MS)
    report.os_call("nanosleep", 0, 1000 * MS, MAIN, ["main"])
    report.add("WEFT_THREADS", globalTid=MAIN, start=0, end=1000 * MS)
    for pid in 201, 202, 203:
        worker, time = thread(pid, pid), MS
        report.add("PROCESSES", globalPid=thread(0, pid), pid=pid, name="worker")
        report.add("WEFT_THREADS", globalTid=worker, start=0, end=900 * MS, creatorTid=MAIN)
        for stack, length in 4 * stacks:
            report.os_call("epoll_wait", time, time + length * MS, worker, stack, returnValue=1)
            time += (length + 1) * MS


def test_worker_processes_are_idle_only_where_they_wait_for_work():
    in_a_job = ["main", "serve", "run", "update", "find", "lock", "lock_row", "libc:epoll_wait"]
    with Planted() as report:
        pool_of_processes(report, [(["main", "serve", "libc:epoll_wait"], 150), (in_a_job, 50)])
    assert [row[:2] for row in waits(report.path)] == [
        ("Sleep", "main"), ("Poll", "lock_row"), ("Idle worker", "serve")]


@pytest.mark.parametrize("holder_waits_in, kind", [("accept", "Idle worker"), ("fsync", "Mutex")])
def test_a_lock_is_idle_only_if_its_holder_waits_for_work(holder_waits_in, kind):
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=200 * MS)
        report.samples(200, ["main"], 0, MAIN)
        report.os_call(holder_waits_in, MS, 90 * MS, HELPER, ["take_job"], returnValue=3)
        report.add("WEFT_WAKES", start=91 * MS, globalTid=HELPER, kind=1, object=7)
        report.os_call("pthread_mutex_lock", MS, 92 * MS, thread(102), ["queue_up"])
        report.add("WEFT_WAITS", start=MS, globalTid=thread(102), kind=1, object=7)
    assert (kind, "queue_up") in [row[:2] for row in waits(report.path)]


def test_the_mutex_inside_the_gil_is_the_gil():
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=100 * MS)
        report.samples(100, ["hog"], 0, HELPER)
        chain = report.new_id()
        for depth, (symbol, module) in enumerate([("pthread_mutex_lock", "/lib/libc.so.6"),
                                                  ("take_gil", "/usr/bin/python3.11")]):
            report.add("OSRT_CALLCHAINS", id=chain, stackDepth=depth, symbol=symbol, module=module)
        report.add("OSRT_API", start=90 * MS, end=95 * MS, eventClass=27, globalTid=MAIN,
                   nameId="pthread_mutex_lock", callchainId=chain)
    assert [(row[0], row[-1]) for row in waits(report.path)] == [("Python GIL", 5 * MS)]


def test_a_java_monitor_is_a_lock():
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=200 * MS)
        report.samples(200, ["main"], 0, MAIN)
        for tid in 101, 102:
            chain = report.new_id()
            for depth, (symbol, module) in enumerate([
                    ("pthread_cond_wait", "/lib/libc.so.6"),
                    ("os::PlatformEvent::park()", "/jdk/libjvm.so"),
                    ("ObjectMonitor::EnterI(JavaThread*)", "/jdk/libjvm.so"),
                    ("void Bank.post()", "[jit]")]):
                report.add("OSRT_CALLCHAINS", id=chain, stackDepth=depth, symbol=symbol,
                           module=module)
            report.add("OSRT_API", start=MS, end=90 * MS, globalTid=thread(tid),
                       nameId="pthread_cond_wait", callchainId=chain)
    assert [row[:2] for row in waits(report.path)] == [("Monitor", "void Bank.post()")]


@needs_perf
@pytest.mark.parametrize("policy", ["passive", "active"])
def test_the_barriers_of_libgomp_are_followed_without_tracing(policy, monkeypatch):
    monkeypatch.setenv("OMP_WAIT_POLICY", policy)
    profile(program("waits_in_teams.c", "-fopenmp"), "barrier")
    assert whole_path()["CPU", "slow"] > 150 * MS
    assert ("OpenMP barrier", "slow") in [(kind, cause) for kind, _, cause, _ in waits()]


@needs_perf
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_an_openmp_region_goes_by_its_line(compiler):
    profile(program("hidden_waits.c", "-g", "-fopenmp", compiler=compiler), "region")
    lines = (SOURCES / "hidden_waits.c").read_text().splitlines()
    line = next(i for i, text in enumerate(lines, 1) if "/* the region */" in text)
    found = re.search(r"computing in the OpenMP region at hidden_waits\.c:(\d+)", said())
    # GCC gives the call that begins a region the line of the function's opening, or of its own.
    assert line - 2 <= int(found[1]) <= line


@needs_perf
@pytest.mark.heavy
def test_a_launcher_is_followed_into_its_late_rank():
    profile_job("mpich", 2, mpi_program("mpich", "waits_in_teams.c"), "collective",
                flags=("-s", "process-tree", "--cpuctxsw", "process-tree"))
    check_slow_then_afterwards()
    assert ("Start-up", "MPI_Init") in path()
    assert "in MPI_Allreduce for rank 1, which was late, in slow: an imbalance" in said()


def test_start_up_steady_state_and_outliers_are_told_apart():
    with Planted() as report:
        report.samples(100, ["main", "load"], 0, MAIN)
        time = 100 * MS
        for step in range(40):
            length = {0: 30, 17: 250}.get(step, 5)
            stack = ["main", "checkpoint", "pack"] if step == 17 else ["main", "advance"]
            report.range("step", time, time + length * MS, MAIN)
            report.samples(length, stack, time + US, MAIN)
            time += length * MS
        report.add("ANALYSIS_DETAILS", duration=time)
    words = said(report.path)
    assert "The range step ran 40 times, with a median of 5.0 ms" in words
    assert re.search(r"130.0 ms start-up, with the first, which was slow: 7\d% computing in load",
                     words)
    assert "440.0 ms steady state" in words
    assert "step 17 took 50 times the median, in checkpoint" in words
    assert said(report.path, "--filter-nvtx", "step/17").startswith("That stretch took 250.0 ms")


def test_a_long_name_loses_its_arguments_first():
    name = ("solver::Grid<std::vector<double, std::allocator<double> >, 3, solver::Periodic>::"
            "exchange_halos(std::vector<int, std::allocator<int> > const&, int) const")
    with Planted() as report:
        report.samples(50, ["main", name], 0, MAIN)
    assert "computing in solver::Grid<...>::exchange_halos(...) const" in said(report.path)
    assert stats(report.path, "critical_path_sum")[0]["Name"] == name


def test_advice_has_its_evidence_beside_it():
    with Planted() as report:
        report.samples(41, ["main", "solve"], 0, MAIN)
        for i in range(6):
            report.os_call("usleep", (40 + 10 * i) * MS, (50 + 10 * i) * MS, MAIN, ["retry"])
    advice = " ".join(weft("why", report.path).stdout.split("shorten it")[1].split())
    assert re.search(r"60.0 ms Shorten usleep in retry.*"
                     r"\(Seen: 6 calls on the path, 10.0 ms each.\)"
                     r" up to 40.0 ms Make solve faster.*\(Seen: 40 samples on the path.\)", advice)
