"""--counters and --sample-event, on the events that any machine has and on a made-up CHA."""

import os
import re
import shutil
from pathlib import Path

import pytest
from counting import CHA_FORMATS, Sysfs
from harness import WEFT, longer_and_longer, run, sql, stats, weft
from outside_readers import PerfettoTrace, pprof_top
from planting import Planted, process
from pytest import approx
from recording import (
    AS_NOBODY,
    REPORT,
    diagnostics,
    needs_root,
    profile,
    program,
    public_copy,
    value,
)
from viewing import Viewer

ALL = "skx_unc_cha*::UNC_C_"


def count(events, *command, flags="", **options):
    words = ["--counters", events, "-s", "none", *flags.split()]
    return profile(*command, flags=words, sampler="perf", **options)


def summary(*flags, report=REPORT):
    """The rows of counter_sum by name, socket and box."""
    return {(row["Name"], row["Socket"], row["Box"]): row
            for row in stats(report, "counter_sum", *flags)}


def total(name, *flags):
    return float(summary(*flags)[name, "", ""]["Value"])


def on_fake_uncore(sysfs):
    driver = program("fake_uncore.c", "-shared", "-fPIC")
    return {**sysfs.environment, "LD_PRELOAD": str(driver)}


def opens():
    """Box, CPU, config and config1 of each event that the made-up driver was asked for."""
    return [tuple(map(int, line.split())) for line in Path("opens.txt").read_text().splitlines()]


def test_counts_cover_threads_and_children_and_become_lanes():
    count("page-faults,task-clock,software/config=2,name=again/", program("eventful.c"), "faults")
    faults = total("page-faults")
    assert 8000 <= faults < 8800 and total("again") == faults
    assert total("task-clock") > 60e6
    rows = summary()
    assert rows["task-clock", "", ""]["Unit"] == "ns"
    assert {row["Running (%)"] for row in rows.values()} == {"100.0"}

    weft("export", "-o", "run.pftrace", REPORT)
    points = PerfettoTrace("run.pftrace").counters["page-faults"]
    area = sum(rate * (end - start) / 1e9 for (start, rate), (end, _) in zip(points, points[1:]))
    assert area == approx(faults, rel=0.001) and points[-1][1] == 0
    with Viewer(REPORT) as viewer:
        lanes = {label: lane for (_, label), lane in viewer.outline()["lanes"].items()}
    assert (lanes["page-faults"]["kind"], lanes["page-faults"]["unit"]) == ("counter", "/s")
    assert lanes["page-faults"]["high"] == approx(max(rate for _, rate in points))
    assert lanes["task-clock"]["unit"] == "CPUs"


@pytest.mark.skipif(not Path("/sys/bus/event_source/devices/msr/events/tsc").exists(),
                    reason="this machine has no msr PMU")
@needs_root
def test_a_real_pmu_ticks_at_the_processors_frequency():
    count("msr/tsc/,task-clock", program("eventful.c"), "faults")
    gigahertz = total("msr/tsc/") / total("task-clock")
    first = total("msr/tsc/", "--filter-time", "0/30000000")
    assert 0.5 < gigahertz < 7 and 0 < first < total("msr/tsc/")


def test_only_the_capture_range_is_counted():
    count("page-faults", program("eventful.c"), "faults_around_a_range",
          flags="-c nvtx -p part --capture-range-end stop")
    assert total("page-faults") == approx(2000, abs=100)
    assert value("SELECT min(start) FROM WEFT_COUNTER_READINGS") == 0


def test_the_interval_is_kept_and_the_environment_left_alone():
    for seconds in longer_and_longer(0.3):
        said = count("perf::faults", "sh", "-c", f"env; sleep {seconds}",
                     flags="--event-sampling-interval 100")
        lengths = [n for (n,) in sql(REPORT, "SELECT end - start FROM WEFT_COUNTER_READINGS")]
        if len(lengths) > 2:
            break
    assert "LIBPFM" not in said.stdout
    assert min(lengths[1:-1]) >= 100e6


@pytest.mark.parametrize("flags, status, reason", [
    ("--counters page-faults,bogus", 2, "no such event"),
    ("--counters cha-latency", 1, "no Skylake-X CHA"),
    ("--counters knl::INST_RETIRED", 1, "no PMU knl"),
    ("--counters cs:u", 1, "only in the kernel"),
    ("--counters nowhere/event=1/", 1, "no PMU 'nowhere'"),
    ("--counters faults --event-sampling-interval 0", 2, "takes 1 to"),
    ("--sample-event page-faults@0", 2, "whole number from 1 up"),
    ("--sample-event faults,cs", 2, "takes one event"),
    ("--sample-event faults --sampler timer", 2, "cannot go with"),
    (f"--sample-event {ALL}CLOCKTICKS", 1, "whole socket"),
])
def test_a_refusal_comes_before_the_program_starts(flags, status, reason):
    said = profile("touch", "ran", flags=flags, status=status, env=Sysfs().environment).stderr
    assert reason in said and os.listdir() == ["sys"]


def test_a_sandbox_is_named_as_the_reason():
    for flag in "--counters", "--sample-event":
        said = profile("touch", "ran", flags=[flag, "faults"], sampler="timer", status=1).stderr
        assert re.search("cannot .* faults: a seccomp filter", said) and not os.listdir()


@needs_root
def test_an_ordinary_user_is_told_what_is_left_out():
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("kernel.perf_event_paranoid is not 2")
    with public_copy(program("eventful.c")) as folder:
        command = *AS_NOBODY, "bin/weft", "profile", "-o", "run", "--counters"
        assert "paranoid=1" in run(*command, "cs", "true", cwd=folder, status=1).stderr
        run(*command, "faults", "--sample-event", "faults", "./eventful", "faults", cwd=folder)
        assert "user mode only" in diagnostics(folder / REPORT)
        assert int(summary(report=folder / REPORT)["faults", "", ""]["Value"]) >= 8000


def test_the_sets_give_the_planted_metrics_though_events_take_turns():
    said = count(f"cha-latency,cha-locality,cha-bandwidth,{ALL}CLOCKTICKS", "sleep", "0.1",
                 env=on_fake_uncore(Sysfs().chas(28))).stderr
    assert "take turns in 3 groups" in said and "share one filter" in diagnostics()
    assert len(set(opens())) == len(opens()) == 9 * 28 * 2
    rows = summary()
    for name, socket, expected in [
        ("LLC miss latency", "0", 80), ("LLC miss latency", "1", 120),
        ("LLC miss latency", "", 100), ("Uncore frequency", "", 2e9),
        ("Local share of LLC misses", "", 75), ("Remote share of LLC misses", "1", 25),
        ("Remote write bandwidth", "0", 8e6 * 64 * 28), ("Memory bandwidth", "", 15e6 * 64 * 56),
    ]:
        assert float(rows[name, socket, ""]["Value"]) == approx(expected, rel=0.01), name
    assert {row["Running (%)"] for row in rows.values()} == {"33.3"}

    misses = ALL + "TOR_INSERTS:IA_MISS:OPC0_DRD"
    by_box = [[float(rows[misses, str(socket), str(box)]["Value"]) for box in range(28)]
              for socket in range(2)]
    enabled = value("""SELECT sum(enabledTime) FROM WEFT_COUNTER_READINGS JOIN StringIds
                       ON id = nameId WHERE value = ? AND socket = 1 AND box = 27""", misses)
    assert by_box[1][27] == approx(28e6 * enabled / 1e9, rel=0.001)
    assert float(rows[misses, "1", "27"]["Raw Count"]) == approx(by_box[1][27] / 3, rel=0.001)
    assert float(rows[misses, "1", ""]["Value"]) == approx(sum(by_box[1]), abs=28)
    assert total(misses) == approx(sum(map(sum, by_box)), abs=56)

    weft("export", "-o", "run.pftrace", REPORT)
    lanes = PerfettoTrace("run.pftrace").counters
    assert lanes["LLC miss latency, socket 1"][0][1] == approx(120, rel=0.01)
    assert lanes["CHA CLOCKTICKS"][0][1] == approx(56 * 2e9, rel=0.01)
    for name in "cha-latency", "CHA CLOCKTICKS":
        assert lanes[name + ", running"][0][1] == approx(33.3, rel=0.01)
    assert not any("TOR_" in title for title in lanes)


def test_a_named_box_counts_on_the_socket_where_the_program_starts():
    env = on_fake_uncore(Sysfs().chas(4, cpumask=f"0-{max(os.cpu_count(), 2) - 1}"))
    events = "skx_unc_cha2::UNC_C_REQUESTS:WRITES,uncore_cha_3/event=0x50,umask=1/"
    for cpu in sorted(os.sched_getaffinity(0))[:2]:
        Path("opens.txt").write_text("")
        run("taskset", "-c", cpu, WEFT, "profile", "-o", "run", "-f", "true", "--counters", events,
            "true", env=env)
        assert opens() == [(2, cpu, 0xC50, 0), (3, cpu, 0x150, 0)]
        assert (events.split(",")[0], str(cpu), "2") in summary()
    said = count("skx_unc_cha4::UNC_C_CLOCKTICKS", "true", env=env, status=1).stderr
    assert "no box 4; sysfs lists 4" in said


def test_the_chas_of_another_xeon_are_not_given_skylakes_events():
    sysfs = Sysfs().chas(2, formats={term: CHA_FORMATS[term] for term in ("event", "umask")})
    env = on_fake_uncore(sysfs)
    assert "not those of Skylake-X" in count("cha-latency", "true", env=env, status=1).stderr
    count("uncore_cha/event=0x50,umask=2/", "true", env=env)
    assert opens() == [(box, cpu, 0x250, 0) for box in range(2) for cpu in range(2)]


@needs_root
def test_groups_on_a_socket_are_opened_and_read_by_the_real_kernel():
    """The made-up boxes are of the software PMU, where CLOCKTICKS is a CPU's clock."""
    cpu = min(os.sched_getaffinity(0))
    sysfs = Sysfs(lambda _: 0).chas(2, cpumask=str(cpu), kind=1)
    sysfs.pmu("power", 1, str(cpu), {"event": "config:0-7"},
              {"energy": "event=0", "energy.scale": "2e-6", "energy.unit": "Joules"})
    count(f"{ALL}CLOCKTICKS,cha/event=2/,power/energy/", "sleep", "0.1", env=sysfs.environment)
    rows = summary()
    enabled = value("""SELECT sum(enabledTime) FROM WEFT_COUNTER_READINGS JOIN StringIds
                       ON id = nameId WHERE value = ?""", ALL + "CLOCKTICKS")
    assert total(ALL + "CLOCKTICKS") == approx(enabled, rel=0.05) and enabled > 2 * 100e6
    assert ("cha/event=2/", "0", "1") in rows
    energy = rows["power/energy/", "0", ""]
    assert energy["Unit"] == "Joules"
    assert float(energy["Value"]) == approx(2e-6 * int(energy["Raw Count"]), abs=0.1)


def test_a_counter_that_never_ran_has_no_value():
    with Planted() as report:
        for name, counted, running in ("starved", 0, 0), ("shared", 30, 25), ("shared", 0, 0):
            report.add("WEFT_COUNTER_READINGS", start=0, end=100, globalPid=process(),
                       nameId=report.string(name), count=counted, enabledTime=100,
                       runningTime=running)
    rows = summary(report=report.path)
    assert [(row["Value"], row["Running (%)"]) for row in rows.values()] == [
        ("", "0.0"), ("240", "12.5")]


def test_samples_of_an_event_speak_of_it_and_not_of_time():
    profile(program("eventful.c"), "faults", flags="--sample-event page-faults@100",
            sampler="perf")
    rows = {row["Name"]: int(row["Total Samples"]) for row in stats(REPORT, "cpu_func_sum")}
    # Each thread has a period under way on each CPU that it ran on.
    assert rows["touch_many"] == approx(60, abs=6) and rows["touch_few"] == approx(20, abs=4)
    assert "only_compute" not in rows and "cover" not in diagnostics()

    said = weft("stats", REPORT).stdout
    assert "page-faults by Function" in said and "every 100 page-faults" in said
    assert "CPU Time by" not in said
    twice = weft("stats", "--total", "true", REPORT, shutil.copy(REPORT, "copy.sqlite")).stdout
    assert "page-faults by Function of 2 files" in twice
    weft("export", "-o", "run.svg", REPORT)
    picture = Path("run.svg").read_text()
    assert "one for every 100 page-faults" in picture and "on the CPU" not in picture
    with Viewer(REPORT) as viewer:
        assert "Samples: page-faults" in {label for _, label in viewer.outline()["lanes"]}
        assert "page-faults by Module" in {report["title"] for report in viewer.get("reports")}


@pytest.mark.heavy
def test_pprof_gets_the_number_of_events():
    profile(program("eventful.c"), "faults", flags="--sample-event faults@100", sampler="perf")
    weft("export", "-t", "pprof", "-o", "run.pb.gz", REPORT)
    top = pprof_top("run.pb.gz", "-sample_index=faults")
    assert int(top["touch_many"][1]) == approx(6000, abs=600)


def test_samples_of_a_clock_are_of_time():
    profile(program("eventful.c"), "faults", flags="--sample-event task-clock@2000000",
            sampler="perf")
    assert "CPU Time by Function" in weft("stats", REPORT).stdout
    assert value("SELECT value FROM META_DATA_CAPTURE WHERE name = 'WEFT_SAMPLE_PERIOD_NS'") == (
        "2000000")
