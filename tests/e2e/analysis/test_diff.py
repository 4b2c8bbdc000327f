"""weft diff, mostly on planted rows, so that every run's noise is known."""

import csv
import io
import json
import math
import os
import re
import shutil
import signal
import statistics
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import flat_files
import pytest
from harness import WEFT, run, weft
from hexagon_logs import REPORT, call, imported, ret, switch
from planting import HOSTILE, MS, PID, Planted, process, thread
from recording import program

JITTER = [0, 2, -1, 1, -2]
SVG = "{http://www.w3.org/2000/svg}"


class Run(Planted):
    """Times are in milliseconds."""

    def __init__(self, path, wall=1000, period=MS, **settings):
        super().__init__()
        Path(path).parent.mkdir(exist_ok=True)
        self.path = path
        self.add("ANALYSIS_DETAILS", duration=wall * MS)
        self.add("META_DATA_EXPORT", name="WEFT_FORMAT_VERSION", value="1")
        for name, value in {"WEFT_SAMPLE_PERIOD_NS": period, **settings}.items():
            self.add("META_DATA_CAPTURE", name=name, value=str(value))

    def function(self, name, samples, module="/opt/app/solver", callers=("main",)):
        chain = self.new_id()
        for depth, symbol in enumerate([name, *reversed(callers)]):
            self.add("SAMPLING_CALLCHAINS", id=chain, stackDepth=depth, symbol=symbol,
                     module=module, unresolved=str(symbol).startswith("0x"))
        self.add("COMPOSITE_EVENTS", id=chain, start=MS, globalTid=thread(1), cpuCycles=1)
        for _ in range(samples - 1):
            copy = self.new_id()
            self.db.execute("INSERT INTO SAMPLING_CALLCHAINS (id, stackDepth, symbol, module, "
                            "unresolved) SELECT ?, stackDepth, symbol, module, unresolved "
                            "FROM SAMPLING_CALLCHAINS WHERE id = ?", (copy, chain))
            self.db.execute("INSERT INTO COMPOSITE_EVENTS (id, start, globalTid, cpuCycles) "
                            "VALUES (?, ?, ?, 1)", (copy, MS, thread(1)))

    def counter(self, name, count):
        self.span("WEFT_COUNTER_READINGS", 0, MS, globalPid=process(), nameId=name, count=count,
                  enabledTime=MS, runningTime=MS)


def functions(path, samples, **options):
    with Run(path, **options) as report:
        for name, count in samples.items():
            report.function(name, count)
    return path


def kernels(folder, walls=None, **times):
    """A run for each position in the lists, without the kernel where it is None."""
    for i in range(len(walls or next(iter(times.values())))):
        with Run(f"{folder}/{i}.sqlite", wall=walls[i] if walls else 1000) as report:
            for name, lengths in times.items():
                if lengths[i] is not None:
                    report.gpu_work("KERNEL", 0, lengths[i] * MS, demangledName=name)
    return folder


def around(value):
    return [value + offset for offset in JITTER]


def diff(*arguments):
    output = weft("diff", "--format", "csv", *arguments).stdout
    return list(csv.DictReader(io.StringIO(output, newline="")))


def by_name(*arguments):
    return {row["Name"]: row for row in diff(*arguments)}


def fails(*arguments, percent=10):
    result = weft("diff", "--fail-over", percent, *arguments, status=None)
    assert result.returncode == ("slower by over" in result.stderr), result.stderr
    return result.returncode == 1


def prose(*arguments):
    return " ".join(weft("diff", *arguments).stdout.split())


def two_tails(t, freedom, steps=2000):
    """Student's density, integrated over the angle whose tangent is t / sqrt(freedom)."""
    def area(start):
        width = (math.pi / 2 - start) / steps
        return width * sum(math.cos(start + (i + 0.5) * width) ** (freedom - 1)
                           for i in range(steps))
    return area(math.atan(abs(t) / math.sqrt(freedom))) / area(0)


def test_the_test_is_welchs_with_holms_weights():
    old, new = [400, 410, 395, 420, 388], [430, 470, 445, 500]
    row = by_name(kernels("old", gemm=old), kernels("new", gemm=new))["gemm"]
    parts = [statistics.variance(side) / len(side) for side in (old, new)]
    freedom = sum(parts) ** 2 / (parts[0] ** 2 / 4 + parts[1] ** 2 / 3)
    change = statistics.mean(new) - statistics.mean(old)
    share = statistics.mean(old + new) / 1000
    weight = (1 / 2 + share / (share + 1)) / 2
    assert int(row["Change (ns)"]) == round(change * MS)
    assert float(row["P"]) == pytest.approx(
        two_tails(change / math.sqrt(sum(parts)), freedom) / weight, rel=1e-3)
    assert int(freedom) == 3
    assert int(row["Margin (ns)"]) == pytest.approx(3.1824 * math.sqrt(sum(parts)) * MS, rel=1e-4)


def pipeline(folder, slow):
    """Eight threads wait for one function, in a range within a range."""
    for i, offset in enumerate(JITTER):
        work = slow + offset
        with Run(f"{folder}/{i}.sqlite", wall=work + 200) as report:
            report.function("steady", 200 - offset)
            report.function("transform", work, callers=("main", "stage"))
            report.function("spin", 2 * work, module="/lib/libgomp.so.1")
            report.range("outer", 0, (work + 200) * MS)
            report.range("inner", 0, work * MS)
            for tid in range(2, 10):
                report.os_call("pthread_mutex_lock", 0, work * MS, thread(tid), ["worker"])
    return folder


def test_the_cause_comes_before_all_that_reflects_it():
    old, new = pipeline("old", 100), pipeline("new", 130)
    rows = diff(old, new)
    assert [rows[0][key] for key in ("Kind", "Name", "Change (%)", "Verdict")] == [
        "Function", "transform", "30.0", "slower"]
    slower = [row["Name"] for row in rows if row["Verdict"] == "slower"]
    assert set(slower) == {"transform", "spin", "Mutex in worker", "pthread_mutex_lock", ":inner",
                           ":outer", "Wall time"}
    assert slower.index(":inner") < slower.index(":outer")
    assert rows[-1]["Kind"] == "Wall"
    assert "main" not in by_name(old, new)
    assert [diff(new, old)[0][key] for key in ("Name", "Verdict")] == ["transform", "faster"]
    assert prose(old, new).startswith(
        "Old is old (5 runs), and new is new (5 runs). Function transform went from 100 ms to "
        "130 ms (+30.0%).")
    assert "weaker" not in prose(old, new)


def test_a_wait_that_no_work_explains_comes_first():
    for folder, sleep, work in ("old", 100, 50), ("new", 400, 60):
        for i, offset in enumerate(JITTER):
            with Run(f"{folder}/{i}.sqlite", wall=sleep + work + offset) as report:
                report.function("work", work + offset)
                report.os_call("nanosleep", 0, (sleep + offset) * MS, stack=["main", "retry"])
    names = [row["Name"] for row in diff("old", "new")]
    assert names[:3] == ["Sleep in retry", "nanosleep", "work"]


def test_an_idle_worker_ranks_last_and_fails_nothing():
    for folder, idle, work in ("old", 300, 100), ("new", 800, 104):
        for i, offset in enumerate(JITTER):
            with Run(f"{folder}/{i}.sqlite") as report:
                report.function("work", work)
                report.switch(0, "in", thread(PID))
                report.switch(1000 * MS, "ended", thread(PID))
                for time, state in (0, "in"), (1, "blocked"), (1 + idle + offset, "in"):
                    report.switch(time * MS, state, thread(2))
    rows = diff("--fail-over", "10", "old", "new")
    assert [(row["Kind"], row["Verdict"]) for row in rows] == [
        ("Function", "slower"), ("Wait", "more"), ("Wall", "noise")]


def test_time_without_a_cpu_follows_the_work_that_needed_one():
    for folder, work in ("old", 100), ("new", 130):
        for i, offset in enumerate(JITTER):
            length = work + offset
            with Run(f"{folder}/{i}.sqlite", wall=10 * length) as report:
                report.function("work", length)
                for time, state in (0, "in"), (length - 1, "preempted"), (10 * length - 1, "in"):
                    report.switch(time * MS, state)
    assert [row["Name"] for row in diff("old", "new")] == ["work", "No free CPU", "Wall time"]


def test_a_large_noisy_change_ranks_below_a_firm_one():
    rows = diff(kernels("old", firm=around(100), noisy=[100, 900, 100, 800, 200]),
                kernels("new", firm=around(130), noisy=[900, 900, 100, 800, 300]))
    assert [(row["Name"], row["Verdict"]) for row in rows[:2]] == [
        ("firm", "slower"), ("noisy", "noise")]


def test_an_entry_is_zero_in_the_runs_that_lack_it():
    rows = by_name(kernels("old", rare=[None] * 5, gone=around(80)),
                   kernels("new", rare=[None, 500, None, None, None], added=around(90)))
    assert [rows["rare"][key] for key in ("New (ns)", "New Count", "Verdict")] == [
        str(100 * MS), "0.2", "noise"]
    assert (rows["gone"]["Change (%)"], rows["gone"]["Verdict"]) == ("-100.0", "faster")
    assert (rows["added"]["Change (%)"], rows["added"]["Verdict"]) == ("", "slower")


@pytest.mark.parametrize("old, new, percent, expected", [
    (around(100), around(130), 10, True),
    (around(100), around(130), 31, False),
    (around(130), around(100), 10, False),
    (around(400), around(420), 10, False),
    (around(400), around(420), 0, True),
    (around(20), around(40), 10, False),  # under 5% of the wall time
    ([100, 300, 90, 200, 110], [150, 400, 100, 210, 190], 10, False),  # noise
    (around(100), [140], 10, True),
    (around(100), [103], 0, False),
])
def test_fail_over(old, new, percent, expected):
    assert fails(kernels("old", gemm=old), kernels("new", gemm=new), percent=percent) == expected


def test_wall_time_alone_can_fail():
    old, new = kernels("old", around(1000)), kernels("new", around(1200))
    assert fails(old, new) and not fails(new, old) and not fails(old, old)
    assert fails("old/0.sqlite", "new/0.sqlite")
    assert not fails("old/0.sqlite", "old/1.sqlite", percent=0)
    weft("diff", old, new)


def test_a_single_pair_is_judged_by_sampling_error_and_says_so():
    old = functions("old.sqlite", {"large": 900, "small": 10})
    new = functions("new.sqlite", {"large": 1170, "small": 13})
    rows = by_name(old, new)
    assert (rows["large"]["Verdict"], rows["small"]["Verdict"]) == ("slower", "noise")
    assert int(rows["large"]["Margin (ns)"]) == pytest.approx(1.96 * math.sqrt(2070) * MS, rel=1e-4)
    assert "sampling error alone. That is weaker" in prose(old, new)
    assert "weaker" in weft("diff", "-f", "json", old, new).stderr
    assert weft("diff", "-q", "-f", "json", old, new).stderr == ""


def test_spans_of_a_single_pair_are_judged_by_their_own_spread():
    for path, factor in ("old.sqlite", 10), ("new.sqlite", 13):
        with Run(path) as report:
            for i in range(40):
                report.range("even", 0, (1000 + i) * factor * 100)
                report.range("uneven", 0, (1 + 1000 * (i % 10 == 0)) * factor * 1000)
            for i in range(factor * 10 - 90):
                report.range("oftener", 0, MS)
            report.range("once", 0, factor * 1000)
            if factor > 10:
                report.range("added", 0, 200 * MS)
                report.range("trifle", 0, MS // 2)
    rows = by_name("old.sqlite", "new.sqlite")
    assert {name for name, row in rows.items() if row["Verdict"] != "noise"} == {
        ":even", ":oftener", ":added"}


def test_different_sampling_rates_compare_as_time():
    rows = by_name(functions("old.sqlite", {"same": 400, "brief": 9}),
                   functions("new.sqlite", {"same": 40}, period=10 * MS))
    assert rows["same"]["Change (ns)"] == "0"
    assert rows["brief"]["Verdict"] == "noise"


def test_samples_of_an_event_are_not_time():
    def faults(path, count, period):
        return functions(path, {"touch": count}, period=0, WEFT_SAMPLE_EVENT="page-faults",
                         WEFT_SAMPLE_EVENT_PERIOD=period)
    old, new = faults("old.sqlite", 200, 50), faults("new.sqlite", 200, 100)
    row = diff(old, new)[0]
    assert [row[key] for key in ("Change (ns)", "Old Count", "New Count", "Unit", "Verdict")] == [
        "", "10000", "20000", "page-faults", "more"]
    assert not fails(old, new)
    timed = functions("time.sqlite", {"touch": 200})
    assert "touch" not in by_name(old, timed)
    assert "Only the old side has CPU samples in units of page-faults" in prose(old, timed)
    assert "measures CPU time" in weft("diff", "--flamegraph", "f.svg", old, timed, status=1).stderr
    assert not Path("f.svg").exists()


def test_a_counter_that_was_not_counted_is_not_zero():
    for folder, count in ("old", 1000), ("new", 2000):
        for i, offset in enumerate(JITTER):
            with Run(f"{folder}/{i}.sqlite") as report:
                if i:
                    report.counter("page-faults", count + offset)
                report.counter(f"only-{folder}", 5)
    rows = by_name("old", "new")
    assert set(rows) == {"page-faults", "Wall time"}
    assert [rows["page-faults"][key] for key in ("Old Count", "New Count", "Verdict")] == [
        "1000", "2000", "more"]
    assert not fails("old", "new")
    assert "Only 4 of the 5 new runs have counts of page-faults." in prose("old", "new")


def test_functions_match_across_builds():
    with Run("old.sqlite") as old, Run("new.sqlite") as new:
        old.function("solve.constprop.0", 30, "/a/solver-v1")
        new.function("solve.isra.2", 20, "/b/solver-v2")
        new.function("solve.cold", 10, "/b/solver-v2")
        old.function("app::run::h0123456789abcdef", 5, "/a/solver-v1")
        new.function("app::run::hfedcba9876543210", 5, "/b/solver-v2")
        for report, address, build in (old, "0x1000", "aa"), (new, "0x2000", "bb"):
            report.function(address, 7, f"/lib/librebuilt.so.{len(report.path)}.{build}")
            report.function("0x3000", 8, "/lib/libsame.so.1")
            report.add("WEFT_MODULES", path="/lib/libsame.so.1", buildId="cc")
        old.function("inflate", 9, "/lib/libstripped.so")
        new.function("0x4000", 9, "/lib/libstripped.so")
    rows = diff("old.sqlite", "new.sqlite")
    assert {row["Name"]: row["Change (ns)"] for row in rows} == dict.fromkeys(
        ["solve", "app::run", "[librebuilt.so]", "0x3000 in libsame.so", "[libstripped.so]",
         "Wall time"], "0")
    assert "Code without symbols cannot be matched" in prose("old.sqlite", "new.sqlite")


def test_hexagon_cycles_are_exact():
    for path, cycles in ("old.sqlite", 100), ("new.sqlite", 130):
        imported([switch(1000, 1, "audio"), call(1010, 0x1010, 0x2000),
                  ret(1010 + cycles, 0x2040, 0x1014)])
        Path(REPORT).rename(path)
    row = diff("old.sqlite", "new.sqlite")[0]
    assert [row[key] for key in ("Kind", "Old Count", "New Count", "Unit", "Verdict")] == [
        "Hexagon function", "100", "130", "cycles", "slower"]
    assert fails("old.sqlite", "new.sqlite") and not fails("old.sqlite", "old.sqlite")
    weft("diff", "--flamegraph", "f.svg", "old.sqlite", "new.sqlite")
    assert "Self: 100.0 to 130.0 cycles" in Path("f.svg").read_text()
    said = " ".join(weft("diff", "old.sqlite", "new.sqlite").stdout.split())
    assert "went from 100 to 130 cycles (+30.0%)." in said and "sampling error" not in said


def test_a_recording_keeps_its_times_beside_a_simulation():
    imported([call(1010, 0x1010, 0x2000), ret(1110, 0x2040, 0x1014)])
    for side, samples in ("old", 100), ("new", 300):
        recording = functions(f"{side}-cpu.sqlite", {"solve": samples}, COMMAND="solver")
        weft("merge", "-o", side, recording, REPORT)
    row = diff("old.sqlite", "new.sqlite")[0]
    assert (row["Name"], row["Change (ns)"]) == ("solve", str(200 * MS))


def test_a_closed_pipe_leaves_no_unfinished_flame_graph():
    reading, writing = os.pipe()
    os.close(reading)
    report = functions("a.sqlite", {"solve": 5})
    ended = subprocess.run([WEFT, "diff", "--flamegraph", "f.svg", report, report], stdout=writing)
    os.close(writing)
    assert ended.returncode == -signal.SIGPIPE and os.listdir() == [report]


def test_flat_profiles_compare_by_event():
    for name, cycles in ("old", 1000), ("new", 1300):
        events = [("PAPI_TOT_CYC", 100, {0x10: cycles}), ("PAPI_L2_DCM", 10, {0x10: 500})]
        weft("import", "-o", name, flat_files.write(f"{name}.flat", ("/gone/app", 0, events)))
    rows = diff("old.sqlite", "new.sqlite")
    assert [(row["Unit"], row["New Count"], row["Verdict"]) for row in rows[:2]] == [
        ("PAPI_TOT_CYC", "130000", "slower"), ("PAPI_L2_DCM", "5000", "noise")]
    assert fails("old.sqlite", "new.sqlite")


def test_filters_apply_to_each_run():
    for path, start_up in ("old.sqlite", 10), ("new.sqlite", 500):
        with Run(path) as report:
            report.range("load", 0, (start_up - 1) * MS)
            report.range("steady", start_up * MS, (start_up + 300) * MS)
    assert fails("old.sqlite", "new.sqlite")
    rows = by_name("--filter-nvtx", "steady", "old.sqlite", "new.sqlite")
    assert {name: row["New (ns)"] for name, row in rows.items()} == {
        ":steady": str(300 * MS), "Wall time": str(300 * MS)}


def test_the_output_flags_of_stats():
    old, new = kernels("old", gemm=around(100)), kernels("new", gemm=around(130))
    rows = json.loads(weft("diff", "-f", "json", "--timeunit", "ms", old, new).stdout)
    assert (rows[0]["Name"], rows[0]["Change (ms)"]) == ("gemm", 30)
    weft("diff", "-o", ".", old, "new/")
    assert Path("new_diff.csv").read_text() == weft("diff", "-f", "csv", old, new).stdout
    markdown = ["diff", "-f", "markdown", "-o", "out", old, new]
    weft(*markdown)
    weft(*markdown, status=1)
    weft(*markdown, "--force-overwrite", "true", "--fail-over", "50")
    text = Path("out_diff.md").read_text()
    assert "| `gemm` | 100 ms | 130 ms | +30.0 ms ± 2.31 ms | +30.0% | **slower** |" in text
    assert "**Passed**" in text


NAMES = ["a|b", "a\\|b", "`x` @all ``", "[a](http://b) <img src=x> **c**", "one\n# two"]


@pytest.mark.skipif(not shutil.which("cmark-gfm"), reason="cmark-gfm is not installed")
def test_names_stay_text_in_markdown():
    old = kernels("<b>old", **{name: around(100) for name in NAMES})
    new = kernels("new", **{name: around(130) for name in NAMES})
    text = weft("diff", "-f", "markdown", "--fail-over", "10", old, new, status=1).stdout
    html = run("cmark-gfm", "--unsafe", "-e", "table", "-e", "autolink", input=text).stdout
    page = ElementTree.fromstring(f"<page>{html}</page>")
    assert {node.tag for node in page.iter()} == set(
        "page h3 p code strong ul li table thead tbody tr th td".split())
    rows = page.findall(".//tbody/tr")
    assert {row[1][0].text for row in rows} == {
        name.replace("\\", "\\x5c").replace("\n", "\\n") for name in NAMES}
    assert {row[-1][0].text for row in rows} == {"slower"}
    assert "**Failed.**" in text


def test_the_flame_graph_colours_what_changed():
    for i in range(2):
        functions(f"old/{i}.sqlite", {"grew": 40, "same": 30, "gone": 20, HOSTILE: 1})
    functions("new/0.sqlite", {"grew": 35, "same": 15}, period=2 * MS)
    assert "\x1b" not in weft("diff", "--flamegraph", "f.svg", "old", "new").stdout
    picture = ElementTree.parse("f.svg").getroot()
    frames = {node.find(f"{SVG}text").text: node for node in picture.find(f"{SVG}svg")}
    assert len(frames) == 6 and len(picture.findall(f".//{SVG}script")) == 1

    def look(name):
        hue, saturation, _ = map(int, re.findall(r"\d+", frames[name][1].get("fill")))
        colour = "grey" if saturation == 0 else "red" if hue < 30 else "blue"
        return colour, round(float(frames[name].get("width")[:-1]) * 1.21)

    assert [look(name) for name in ("grew", "gone", "same", "main")] == [
        ("red", 70), ("blue", 20), ("grey", 30), ("grey", 121)]
    assert "Self: 40.0 to 70.0 ms (+75.0%)" in frames["grew"][0].text
    assert "Total: 91.0 to 100.0 ms" in frames["main"][0].text
    assert "exists" in weft("diff", "--flamegraph", "f.svg", "old", "new", status=1).stderr


def test_bad_input_is_refused():
    old = kernels("old", gemm=around(100))
    Path("empty").mkdir()
    for arguments in [old], [old, old, old], ["--fail-over", "-1", old, old], \
            ["--timeunit", "h", old, old], ["--flamegraph", "old/0.sqlite", old, old]:
        weft("diff", *arguments, status=2)
    assert "holds no reports" in weft("diff", old, "empty", status=1).stderr
    assert "missing" in weft("diff", "missing", old, status=1).stderr
    Path("old/notes.txt").write_text("not a run")
    assert "(5 runs)" in prose(old, old)
    Path("old/cut.sqlite").write_bytes(Path("old/0.sqlite").read_bytes()[:5000])
    result = weft("diff", old, old, status=1)
    assert "cut.sqlite" in result.stderr and not result.stdout


def test_a_failed_run_is_pointed_out():
    old, new = functions("old.sqlite", {}), functions("new.sqlite", {}, WEFT_EXIT_STATUS=139)
    assert prose(old, new).startswith("Warning: new.sqlite: the program crashed with SIGSEGV")


@pytest.mark.parametrize("old, new, expected", [
    ([0], [139], True),
    ([0], [1], True),
    ([1], [139], True),
    ([143], [134], True),
    ([1], [2], True),
    ([0, 0, 139], [0, 139, 139], True),
    ([1], [1], False),
    ([139], [0], False),
    ([139], [1], False),
    ([0, 1], [1, 0], False),
])
def test_a_run_that_ended_worse_fails_however_fast_it_was(old, new, expected):
    for side, statuses, wall in ("old", old, 1000), ("new", new, 200):
        for i, status in enumerate(statuses):
            functions(f"{side}/{i}.sqlite", {}, wall=wall, WEFT_EXIT_STATUS=status)
    result = weft("diff", "--fail-over", 10, "-f", "markdown", "old", "new", status=int(expected))
    assert ("ended worse" in result.stderr) == expected
    assert ("**Failed.**" in result.stdout) == expected == ("**Passed**" not in result.stdout)
    weft("diff", "old", "new")


def test_a_partial_run_fails_on_either_side():
    whole = functions("whole.sqlite", {})
    with Run("cut.sqlite") as cut:
        cut.add("DIAGNOSTIC_EVENT", severity=2, text="this report is partial: its journal stops")
    for pair in (whole, cut.path), (cut.path, whole):
        assert "fails: cut.sqlite is partial" in weft("diff", "--fail-over", 10, *pair,
                                                      status=1).stderr
        weft("diff", *pair)


def call_trees(folder, milliseconds):
    """Five runs of one wall time. A key such as "outer/inner" is a path of calls from main."""
    for i, offset in enumerate(JITTER):
        with Run(f"{folder}/{i}.sqlite") as report:
            for path, time in milliseconds.items():
                *callers, name = path.split("/")
                report.function(name, time + offset, callers=("main", *callers))
    return folder


@pytest.mark.parametrize("old, new, failing", [
    pytest.param({"slow": 500}, {"fast": 100}, [], id="renamed and faster"),
    pytest.param({"a": 200}, {"b": 210}, [], id="renamed"),
    pytest.param({"a": 100, "a/b": 200}, {"a": 295}, [], id="inlined"),
    pytest.param({"a": 100, "a/b": 200, "c/b": 50}, {"a": 295, "c/b": 50}, [], id="inlined once"),
    pytest.param({"a": 300}, {"a": 60, "a/b": 120, "c": 120}, [], id="split"),
    pytest.param({"a": 300, "a/b": 100}, {"a": 100, "a/b": 290}, [], id="moved to a callee"),
    pytest.param({"a": 300, "b": 100}, {"b": 200}, [], id="replaced by another"),
    pytest.param({"a": 200}, {"b": 260}, ["b"], id="renamed and slower"),
    pytest.param({"a": 100, "a/b": 200}, {"a": 400}, ["a"], id="inlined and slower"),
    pytest.param({"a": 300}, {"a": 60, "a/b": 350}, ["b"], id="split and slower"),
    pytest.param({"a": 300}, {"a": 300, "b": 100}, ["b"], id="added"),
    pytest.param({"a": 400, "b": 100}, {"a": 100, "b": 150}, ["b"], id="beside a speed-up"),
    pytest.param({"slow": 500, "b": 100}, {"fast": 100, "b": 150}, ["b"], id="beside a renaming"),
])
def test_work_that_only_moved_fails_nothing(old, new, failing):
    result = weft("diff", "--fail-over", 10, call_trees("old", old), call_trees("new", new),
                  status=len(failing))
    assert re.findall(r"slower by over 10%: Function (\w+)", result.stderr) == failing
    assert failing or "not fail the check" in " ".join(result.stdout.split())


def test_a_renamed_kernel_is_judged_as_the_kernel_that_it_was():
    old = kernels("old", gemm=around(200))
    assert not fails(old, kernels("same", gemm_v2=around(205)))
    assert fails(old, kernels("slower", gemm_v2=around(260)))


def test_real_recordings():
    """The program burns CPU time, which a busy machine does not change."""
    for folder, milliseconds in ("old", 20), ("new", 80):
        Path(folder).mkdir()
        for i in range(3):
            weft("profile", "-t", "none", "-o", f"{folder}/{i}", program("slowed.c"), "work",
                 milliseconds)
    rows = [row for row in diff("old", "new") if row["Kind"] == "Function"]
    assert rows[0]["Name"] == "slowed"
    assert int(rows[0]["Change (ns)"]) == pytest.approx(60 * MS, rel=0.4)


@pytest.mark.heavy
def test_a_real_export_does_not_differ_from_itself(exports):
    for export in sorted(exports.glob("*.sqlite"), key=lambda path: path.stat().st_size)[:4]:
        rows = diff("--fail-over", "0", export, export)
        assert len(rows) > 1
        assert {(row["Verdict"], row["P"]) for row in rows} == {("noise", "1")}
