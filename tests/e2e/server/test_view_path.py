"""The critical path, the wake-ups and the stacks by elapsed time, in the viewer and the exports."""

import pytest
from harness import weft
from planting import MS, Planted, thread, two_streams
from recording import REPORT, perf_works, profile, program
from viewing import MAIN, WORKER, Viewer, in_browser

WHOLE = {"start": 0, "step": 2**17, "cells": 1024}


def handover():
    """The main thread waits from 10 to 60 ms for a lock that a worker holds."""
    main, worker = thread(1), thread(2)
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=100 * MS)
        for time_ms, state in [(0, "in"), (10, "blocked"), (60, "in"), (100, "ended")]:
            report.switch(time_ms * MS, state)
        for time_ms, state in [(0, "in"), (20, "preempted"), (30, "in"), (70, "ended")]:
            report.switch(time_ms * MS, state, worker)
        report.samples(10, ["main", "prepare"], MS // 2)
        report.samples(40, ["main", "finish"], 60 * MS + MS // 2)
        report.samples(20, ["work", "fill"], MS // 2, worker)
        report.samples(40, ["work", "drain"], 30 * MS + MS // 2, worker)
        report.os_call("pthread_mutex_lock", 10 * MS, 60 * MS, main,
                       ["main", "take", "libc:pthread_mutex_lock"])
        report.add("WEFT_WAITS", start=10 * MS, globalTid=main, kind=1, object=7)
        report.add("WEFT_WAKES", start=59 * MS, globalTid=worker, kind=1, object=7)
    return report.path


def shown_path(viewer, **query):
    """Steps as (group, kind, name, start, end), and wake-ups as (group, time, group, time)."""
    groups = {lane["id"]: key for key, lane in viewer.outline()["lanes"].items()}
    viewer.get("findpath")
    answer = viewer.get("path", **{**WHOLE, **query})
    labels = [(groups[label["lane"]], label["kind"], label["name"]) for label in answer["labels"]]
    return ([(*labels[label], start / MS, end / MS) for start, end, label, _ in answer["steps"]],
            [(groups[a][0], start / MS, groups[b][0], end / MS)
             for a, start, b, end, _ in answer["wakes"]["arrows"]])


def folded(report, stacks, *flags):
    lines = weft("export", "-t", "folded", "--stacks", stacks, "-o", "-", *flags, report).stdout
    return {stack.split(";", 1)[1]: int(time)
            for stack, time in (line.rsplit(" ", 1) for line in lines.splitlines())}


def test_the_path_goes_over_to_the_holder():
    main, worker = (MAIN, "State"), (WORKER, "State")
    with Viewer(handover()) as viewer:
        assert viewer.ask("path", **WHOLE).status == 400
        assert shown_path(viewer) == ([
            (worker, "CPU", "fill", 0, 20),
            (worker, "No free CPU", "[preempted]", 20, 30),
            (worker, "CPU", "drain", 30, 59),
            (main, "Wake-up", "pthread_mutex_lock", 59, 60),
            (main, "CPU", "finish", 60, 100),
        ], [(WORKER, 59, MAIN, 60)])


def test_only_what_is_on_screen_is_sent():
    with Viewer(handover()) as viewer:
        steps, wakes = shown_path(viewer, start=25 * MS, step=MS, cells=10)
        assert [name for _, _, name, *_ in steps] == ["[preempted]", "drain"] and not wakes
        assert not shown_path(viewer, groups="h1.p100.t9")[1]
        steps, _ = shown_path(viewer, step=50 * MS, cells=2)
        assert [step[2:] for step in steps] == [("drain", 0, 59), ("finish", 59, 100)]


def test_gpu_steps_lie_in_their_streams():
    with Viewer(two_streams()) as viewer:
        kernels = [(lane[1], name) for lane, kind, name, *_ in shown_path(viewer)[0]
                   if kind == "GPU kernel"]
    assert kernels == [("CUDA, stream 1", "first"), ("CUDA, stream 3", "last")]


def test_stacks_off_the_cpu_and_by_the_wall_clock():
    off_cpu = {"main;take;pthread_mutex_lock;[Mutex]": 50 * MS, "work;fill;[No free CPU]": 10 * MS}
    on_cpu = {"main;prepare": 10 * MS, "main;finish": 40 * MS, "work;fill": 20 * MS,
              "work;drain": 40 * MS}
    report = handover()
    assert folded(report, "off-cpu") == off_cpu
    assert folded(report, "wall") == pytest.approx({**off_cpu, **on_cpu}, abs=1)
    assert sum(folded(report, "wall", "--filter-time", "25ms/65ms").values()) == 80 * MS
    assert "60.000 ms off the CPU" in weft("export", "-t", "flamegraph", "--stacks", "off-cpu",
                                           "-o", "-", report).stdout
    with Viewer(report) as viewer:
        tree = viewer.get("calltree", stacks="off-cpu", direction="bottom-up")
        reasons = {tree["functions"][name]["name"]: time
                   for depth, name, time, *_ in tree["nodes"] if depth == 1}
        assert reasons == {"[Mutex]": 50 * MS, "[No free CPU]": 10 * MS}
        assert viewer.get("calltree", stacks="wall", scope=WORKER)["total"] == 70 * MS


def test_without_scheduling_events_waits_are_off_the_cpu():
    with Planted() as report:
        report.os_call("nanosleep", 0, 50 * MS, stack=["main", "rest"])
        report.os_call("mmap", 70 * MS, 80 * MS)
    assert folded(report.path, "wall") == {"main;rest;nanosleep;[Sleep]": 50 * MS,
                                           "[no stack];[not sampled]": 30 * MS}


@pytest.mark.skipif(not perf_works(), reason="this system refuses perf events")
def test_a_recorded_wait_has_its_stack():
    profile(program("waits.c"), "one", "mutex")
    stack, time = max(((stack, time) for stack, time in folded(REPORT, "off-cpu").items()
                       if stack.endswith("[Mutex]")), key=lambda pair: pair[1])
    assert stack.endswith(";waiter;pthread_mutex_lock;[Mutex]") and time > 120 * MS


@pytest.mark.heavy
def test_in_the_browser():
    with Viewer(handover()) as viewer:
        in_browser("path.js", viewer.url)
