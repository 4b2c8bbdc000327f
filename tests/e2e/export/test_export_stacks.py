"""weft export --type folded, pprof and flamegraph."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import sql, weft
from outside_readers import PerfettoTrace, chromium, pprof, pprof_top, speedscope
from planting import HOSTILE, MS, Planted, thread

SVG = "{http://www.w3.org/2000/svg}"


def export(kind, report, *flags):
    return weft("export", "-t", kind, "-o", "-", *flags, report).stdout


@pytest.fixture
def solver():
    with Planted() as report:
        report.add("META_DATA_CAPTURE", name="WEFT_SAMPLE_PERIOD_NS", value=str(2 * MS))
        report.name_thread("solver", thread(1))
        report.name_thread("pool", thread(2))
        report.name_thread("pool", thread(3))
        report.samples(6, ["main", "solve"])
        report.samples(1, ["main"], start=10 * MS)
        report.samples(1, ["main", "load", "libc:0x7f01"], start=20 * MS)
        report.samples(1, ["main", "load", "libc:0x7f02"], start=30 * MS)
        report.samples(2, ["work", "work"], start=40 * MS, who=thread(2))
        report.samples(8, ["work", "work"], start=50 * MS, who=thread(3))
        report.samples(1, [], start=60 * MS)
        report.os_call("read", 0, 3 * MS, stack=["main", "load", "libc:read"])
        report.os_call("fgets", 5 * MS, 9 * MS, stack=["main", "load"])
        report.os_call("read", 6 * MS, 7 * MS, nestingLevel=1)
        report.os_call("write", 9 * MS, 10 * MS)
    return report.path


def test_folded_stacks_add_up_by_thread_name_and_function(solver):
    assert export("folded", solver).splitlines() == [
        "pool;work;work 10",
        "solver;[no stack] 1",
        "solver;main 1",
        "solver;main;load;[libc.so.6] 2",
        "solver;main;solve 6",
    ]
    assert export("folded", solver, "--filter-time", "4ms/10ms").splitlines() == [
        "solver;main 1", "solver;main;solve 2"]


def test_a_stripped_files_functions_stay_apart_in_wefts_own_recordings():
    with Planted() as report:
        report.add("META_DATA_EXPORT", name="WEFT_FORMAT_VERSION", value="1")
        report.samples(2, ["main", "libc:0x1000"])
        report.samples(1, ["main", "libc:0x2000"], start=5 * MS)
    assert export("folded", report.path).splitlines() == [
        "thread 1;main;0x1000 in libc.so.6 2", "thread 1;main;0x2000 in libc.so.6 1"]
    events = json.loads(export("chrome", report.path))["traceEvents"]
    assert [event["name"] for event in events if event["ph"] == "i"] == [
        "0x1000 in libc.so.6", "0x1000 in libc.so.6", "0x2000 in libc.so.6"]
    weft("export", "-t", "perfetto", report.path)
    assert PerfettoTrace("planted.pftrace").samples[2][2] == ["main", "0x2000 in libc.so.6"]


def test_os_stacks_weigh_each_nanosecond_once(solver):
    assert export("folded", solver, "--stacks", "os").splitlines() == [
        "solver;[no stack];write 1000000",
        "solver;main;load;fgets 4000000",
        "solver;main;load;read 3000000",
    ]


def test_pprof_reads_time_counts_and_labels(solver):
    weft("export", "-t", "pprof", solver)
    top = pprof_top("planted.pb.gz")
    assert top["work"] == ("20ms", "20ms")
    assert top["main"] == ("2ms", "18ms")
    assert top["[libc.so.6]"] == ("4ms", "4ms")
    assert pprof_top("planted.pb.gz", "-sample_index=samples", "-tagfocus=tid=^3$") == {
        "work": ("8", "8")}
    assert "File: solver\nType: cpu" in pprof("planted.pb.gz", "-top")

    weft("export", "-o", "waits.pb.gz", "--stacks", "os", solver)
    assert pprof_top("waits.pb.gz")["load"] == ("0", "7ms")


def test_pprofs_duration_is_that_of_the_filter():
    with Planted() as report:
        report.add("ANALYSIS_DETAILS", duration=900 * MS)
        report.samples(20, ["main"])
    weft("export", "-t", "pprof", "--filter-time", "5ms/15ms", report.path)
    assert "Duration: 10ms" in pprof("planted.pb.gz", "-top")


@pytest.mark.parametrize("name, expected", [("out.folded", ("9", "1")),
                                            ("out.pb.gz", ("18.00ms", "2.00ms"))])
def test_speedscope_reads_it(solver, name, expected):
    weft("export", "-o", name, solver)
    assert speedscope(name)["main"] == expected


def frames_of(svg):
    """Each frame's name, row, and left edge and width in percent."""
    frames = ElementTree.fromstring(svg).find(f"{SVG}svg[@id='frames']")
    return [
        (frame.find(f"{SVG}text").text, int(frame.get("y")) // int(frame.get("height")),
         float(frame.get("x")[:-1]), float(frame.get("width")[:-1]))
        for frame in frames
    ]


def test_the_flame_graph_puts_each_frame_under_its_caller(solver):
    assert frames_of(export("flamegraph", solver)) == [
        ("all", 0, 0, 100), ("pool", 1, 0, 50), ("work", 2, 0, 50), ("work", 3, 0, 50),
        ("solver", 1, 50, 50), ("[no stack]", 2, 50, 5), ("main", 2, 55, 45), ("load", 3, 55, 10),
        ("[libc.so.6]", 4, 55, 10), ("solve", 3, 65, 30),
    ]


def test_the_flame_graph_zooms_and_searches_in_a_browser(solver):
    clicks = """<script>
        const click = node => node.dispatchEvent(new MouseEvent('click'));
        window.prompt = () => 'work';
        click(document.getElementById('search'));
        click([...document.querySelectorAll('#frames svg')][6]);
    </script></svg>"""
    Path("out.svg").write_text(export("flamegraph", solver).removesuffix("</svg>\n") + clicks)
    dom = chromium(Path("out.svg").resolve().as_uri())
    widths = {name: round(width) for name, _, _, width in frames_of(dom)}
    assert (widths["all"], widths["main"], widths["solve"], widths["work"]) == (100, 100, 67, 0)
    assert ">work: 50.0%<" in dom


def test_hostile_names_stay_text():
    with Planted() as report:
        report.name_thread(HOSTILE, thread(1))
        report.samples(1, [HOSTILE])
    shown = "=a\"b';</title><script>]]>&\\n\\x1b[2J\\xff"
    folded = shown.replace(";", ":") + "\uffff"
    assert export("folded", report.path) == f"{folded};{folded} 1\n"
    svg = export("flamegraph", report.path)
    assert frames_of(svg)[2][0] == shown + "\ufffd"
    assert len(list(ElementTree.fromstring(svg).iter(f"{SVG}script"))) == 1
    weft("export", "-t", "pprof", report.path)
    assert "</title><script>" in pprof("planted.pb.gz", "-raw")


def test_a_report_without_samples_is_refused():
    with Planted() as report:
        report.range("only", 0, 1)
    for kind in "folded", "pprof", "flamegraph":
        assert "has no CPU samples" in weft("export", "-t", kind, report.path, status=1).stderr
    assert [path.name for path in Path().iterdir()] == [report.path]


@pytest.mark.parametrize("version", ["2022.2", "2024.5", "2025.3", "2026.1"])
def test_real_samples_agree_with_sql(exports, version):
    (report,) = exports.glob(f"{version}-*.sqlite")
    ((total,),) = sql(report, "SELECT count(*) FROM COMPOSITE_EVENTS WHERE cpuCycles")
    leaves = dict(sql(report, """
        SELECT value, count(*) FROM COMPOSITE_EVENTS JOIN SAMPLING_CALLCHAINS c USING (id)
        JOIN StringIds s ON s.id = c.symbol
        WHERE cpuCycles AND stackDepth = 0 AND NOT ifnull(unresolved, 0) GROUP BY 1"""))
    lines = [line.rsplit(" ", 1) for line in export("folded", report).splitlines()]
    assert sum(int(count) for _, count in lines) == total
    assert f": {total} samples" in export("flamegraph", report)

    weft("export", "-o", "out.pb.gz", report)
    top = pprof_top("out.pb.gz")
    plain = [name for name in leaves if re.fullmatch(r"\w+", name)]
    assert plain
    for name in plain:
        assert int(top[name][0]) == leaves[name]
        assert sum(int(n) for stack, n in lines if stack.endswith(f";{name}")) == leaves[name]
