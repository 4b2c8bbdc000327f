"""The formats, destinations and filters of `weft stats`."""

import fcntl
import json
import os
import pty
import shutil
import struct
import subprocess
import termios
from pathlib import Path

import pytest

from harness import ROOT, WEFT, stats, weft
from stats_support import MAIN, MadeReport, csv_lines, report_names, weft_ddl

HEADERS = ["Time (%)", "Total Time (ns)", "Num Calls", "Avg (ns)", "Med (ns)", "Min (ns)",
           "Max (ns)", "StdDev (ns)", "Name"]


def calls_named(*names):
    made = MadeReport(weft_ddl())
    for position, name in enumerate(names):
        made.span("OSRT_API", 0, 10**10 - position, nameId=name, eventClass=27)
    return made.save()


@pytest.fixture
def report():
    made = MadeReport(weft_ddl())
    for start, length, name in [(0, 1000, "read"), (5000, 2001, "read"), (9000, 999, "poll")]:
        made.span("OSRT_API", start, length, nameId=name, eventClass=27)
    made.add("NVTX_EVENTS", start=0, eventType=75, text="app", domainId=1, globalTid=MAIN)
    for start, text, domain in [(9500, "step", 0), (500, "step", 1), (6000, "a/1", 0)]:
        made.span("NVTX_EVENTS", start, 10, eventType=59, text=text, domainId=domain,
                  globalTid=MAIN)
    return made.save()


def printed(report, *flags):
    return weft("stats", "-r", "osrt_sum", *flags, report).stdout


def on_terminal(columns, *arguments):
    controller, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
    output = b""
    with subprocess.Popen([WEFT, *arguments], stdout=terminal) as process:
        process.wait(60)
    assert process.returncode == 0
    # A read can fail at the hangup while text is still on its way, so a mark ends the text.
    os.write(terminal, b"\0")
    while not output.endswith(b"\0"):
        output += os.read(controller, 65536)
    os.close(terminal)
    os.close(controller)
    return output[:-1].decode().splitlines()


def test_the_five_formats(report):
    rows = [HEADERS, "75.0 3001 2 1500.5 1500.5 1000 2001 707.8 read".split(),
            "25.0 999 1 999.0 999.0 999 999 0.0 poll".split()]
    assert printed(report, "-f", "csv") == "".join(",".join(row) + "\n" for row in rows)
    assert printed(report, "-f", "tsv") == "".join("\t".join(row) + "\n" for row in rows)
    assert json.loads(printed(report, "-f", "json"))[0] == dict(
        zip(HEADERS, [75.0, 3001, 2, 1500.5, 1500.5, 1000, 2001, 707.8, "read"]))
    assert [line[:48] for line in printed(report).splitlines()] == [
        " ** OS Runtime Summary (osrt_sum):",
        "",
        " Time (%)  Total Time (ns)  Num Calls  Avg (ns) ",
        " --------  ---------------  ---------  -------- ",
        "     75.0            3,001          2   1,500.5 ",
        "     25.0              999          1     999.0 ",
    ]
    assert [line[:12] + line[-8:] for line in printed(report, "-qf", "table").splitlines()] == [
        "+----------++------+",
        "| Time (%) || Name |",
        "+----------++------+",
        "|     75.0 || read |",
        "|     25.0 || poll |",
        "+----------++------+",
    ]


@pytest.mark.parametrize("flag, header, total", [
    ("usec", "us", "3.001"), ("ms", "ms", "0.003"), ("seconds", "s", "0.000003")])
def test_time_units(report, flag, header, total):
    assert stats(report, "osrt_sum", "--timeunit", flag)[0][f"Total Time ({header})"] == total


def test_several_tables_stay_apart(report):
    shutil.copy(report, "other.sqlite")
    tables = json.loads(weft("stats", "-f", "json", report, "other.sqlite").stdout)
    assert [(table["file"], table["name"], len(table["rows"])) for table in tables] == [
        (file, *table) for file in (report, "other.sqlite")
        for table in (("nvtx_sum", 3), ("osrt_sum", 2))]
    lines = weft("stats", "-f", "csv", "-r", "osrt_sum", "-r", "nvtxsum", report).stdout.split("\n")
    assert (lines[0], lines[4], lines[5]) == ("# osrt_sum", "", "# nvtxsum")


def test_a_report_without_data_is_a_header_and_a_message(report):
    result = weft("stats", "-f", "csv", "-r", "cudnn_sum", report)
    assert result.stdout == ",".join(HEADERS) + "\n"
    assert "has no data for cudnn_sum" in result.stderr
    assert json.loads(weft("stats", "-f", "json", "-r", "cuda_gpu_trace", report).stdout) == []


def test_files_are_named_after_the_report_and_never_overwritten(report):
    assert printed(report, "-o", ".") == ""
    assert Path("made_osrt_sum.csv").read_text() == printed(report, "-f", "csv")
    assert "exists" in weft("stats", "-r", "osrt_sum", "-o", ".", report, status=1).stderr
    weft("stats", "-o", "made", "--force-overwrite", "true", report)
    os.mkdir("out")
    weft("stats", "-r", "cuda_gpu_kern_sum:base", "-f", "json", "-o", "out/", report)
    shutil.copy(report, "out/b.sqlite")
    weft("stats", "-r", "osrt_sum", "-o", "all", report, "out/b.sqlite")
    assert sorted(str(path) for path in Path().rglob("*_sum*")) == [
        "all_b_osrt_sum.csv", "all_made_osrt_sum.csv", "made_nvtx_sum.csv", "made_osrt_sum.csv",
        "out/made_cuda_gpu_kern_sum_base.json"]


@pytest.mark.parametrize("flags, totals", [
    (["--filter-time", "1us/5us"], ["3001"]),
    (["--filter-time", "1001/4999"], []),
    (["--filter-time=7.5us/"], ["999"]),
    (["--filter-nvtx", "step"], ["1000"]),
    (["--filter-nvtx", "step/1"], ["999"]),
    (["--filter-nvtx", "step@app"], ["1000"]),
    (["--filter-nvtx", ":step"], ["999"]),
    (["--filter-nvtx", "a/1"], ["2001"]),
])
def test_filters_keep_whole_events_that_touch_the_window(report, flags, totals):
    assert [row["Total Time (ns)"] for row in stats(report, "osrt_sum", *flags)] == totals


@pytest.mark.parametrize("flags, status, message", [
    (["-r", "osrt"], 2, "no report 'osrt'"),
    (["-r", ""], 2, "needs a name"),
    (["-r", "osrt_sum:base"], 2, "no variant ':base'"),
    (["-f", "xml"], 2, "--format takes"),
    (["-f", "csv,"], 2, "--format takes"),
    (["-f", ""], 2, "--format takes"),
    (["--timeunit", "days"], 2, "--timeunit takes"),
    (["--filter-time", "soon"], 2, "START/END"),
    (["--filter-nvtx", "none"], 1, "no NVTX range 'none'"),
    (["--filter-nvtx", "step/2"], 1, "is number 1"),
    (["--filter-nvtx", "step", "--filter-time", "1s/"], 1, "lies outside"),
    (["-o", "no/such/folder"], 1, "cannot write"),
])
def test_wrong_flags_are_refused(report, flags, status, message):
    result = weft("stats", *flags, report, status=status)
    assert message in result.stderr and result.stdout == ""


def test_a_value_in_one_word_with_its_letter(report):
    for flags in ["-fcsv"], ["-f=csv"], ["-fq", "csv"], ["--quiet=1", "-f", "csv"]:
        assert printed(report, *flags) == printed(report, "-f", "csv")
    assert "write --output" in weft("stats", "-output", "x", report, status=2).stderr
    assert printed(report, "-?") == printed(report, "--help-all") == printed(report, "-h")
    printed(report, "-o", "=x")
    assert sorted(os.listdir()) == ["=x_osrt_sum.csv", report]


def test_an_nsys_command_line_works(report):
    result = weft("stats", "--force-export=true", "--report", "osrtsum", "--format", "csv",
                  "made.nsys-rep")
    assert result.stdout == printed(report, "-f", "csv")
    assert result.stderr == "weft: reading made.sqlite in place of made.nsys-rep\n"
    assert printed("elsewhere.nsys-rep", "--sqlite", report) == printed(report)


def test_lists_of_formats_and_outputs_go_with_the_reports(report):
    assert printed(report, "-f", "csv,column", "-o", ".,-") == printed(report)
    assert Path("made_osrt_sum.csv").read_text() == printed(report, "-f", "csv")
    weft("stats", "-r", "osrt_sum,nvtx_sum,cudnn_sum", "-f", "tsv,json", "-o", "a,b", report)
    weft("stats", "-f", "json", "-o", "c,-", report)
    printed(report, "-o", "d,e")
    assert sorted(path.name for path in Path().glob("[a-e]*")) == [
        "a_osrt_sum.tsv", "b_cudnn_sum.json", "b_nvtx_sum.json", "c_nvtx_sum.json",
        "c_osrt_sum.json", "d,e_osrt_sum.csv"]


def test_a_filter_that_leaves_nothing_is_named(report):
    for flags in [], ["-r", "osrt_sum"]:
        said = weft("stats", "--filter-time", "1s/", *flags, report).stderr
        assert "in that stretch of time" in said


def test_the_suffix_may_be_left_out(report):
    assert printed("made") == printed(report)


def test_the_overview_is_cut_and_says_how_to_see_the_rest():
    path = calls_named(*(f"{number}{'x' * 200}" for number in range(20)))
    lines = weft("stats", path).stdout.splitlines()
    assert lines[-1] == " ... 10 more rows: weft stats -r osrt_sum made.sqlite"
    assert len(lines) == 4 + 10 + 1 and lines[4].endswith("  0" + "x" * 96 + "...")
    assert len(printed(path).splitlines()) == 4 + 20
    filtered = weft("stats", "--filter-time", "1s/", path).stdout
    assert filtered.endswith(": weft stats -r osrt_sum --filter-time 1s/ made.sqlite\n")
    assert len(weft("stats", "-qf", "csv", path).stdout.splitlines()) == 1 + 20

    lines = on_terminal(80, "stats", path)
    assert max(map(len, lines)) < 80
    assert lines[2].split() == "Time (%) Total Time Num Calls Avg Name".split()


@pytest.mark.parametrize("length, shown", [
    (999, "999 ns"), (1000, "1.00 us"), (9996, "10.0 us"), (999_499, "999 us"),
    (999_500, "1.00 ms"), (123_456_789, "123 ms"), (4 * 10**12, "4,000 s"),
])
def test_an_overview_on_a_terminal_rounds_times_and_drops_blank_columns(length, shown):
    made = MadeReport(weft_ddl())
    made.span("OSRT_API", 0, length, nameId="read", eventClass=27)
    lines = on_terminal(120, "stats", made.save())
    assert lines[2].split() == "Time (%) Total Time Num Calls Avg Med Min Max Name".split()
    assert lines[4].split() == f"100.0 {shown} 1 {shown} {shown} {shown} {shown} read".split()
    assert "Total Time (us)" in on_terminal(120, "stats", "--timeunit", "us", made.path)[2]


def test_a_long_trace_is_streamed_whole():
    made = MadeReport(weft_ddl())
    made.db.executemany("INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME (start, end, eventClass, nameId, "
                        "returnValue) VALUES (?1, 2 * ?1, 0, ?1, 0)", zip(range(20000)))
    path = made.save()
    rows = json.loads(weft("stats", "-f", "json", "-r", "cuda_api_trace", path).stdout)
    assert [(row["Duration (ns)"], row["Name"]) for row in rows] == [
        (number, f"[unknown string {number}]") for number in range(20000)]
    assert weft("stats", "-q", "-r", "cuda_api_trace", path).stdout.count("]") == 20000


def test_a_long_summary_stays_aligned():
    made = MadeReport(weft_ddl())
    # The last row by total has the longest name.
    rows = [(10**6, name) for name in range(1, 9000)] + [(1, 10**12)]
    made.db.executemany("INSERT INTO OSRT_API (start, end, eventClass, nameId, returnValue, "
                        "callchainId) VALUES (0, ?, 27, ?, 0, 0)", rows)
    lines = printed(made.save(), "-q", "-f", "table").splitlines()
    assert len(lines) == 9004 and len({len(line) for line in lines}) == 1


def test_hostile_names_stay_text():
    path = calls_named('a,"b"', "two\nlines\tx", "\x1b[2J\r\x9b", b"bad \xff", "=1+1", " @x",
                       "宽e\u0301")
    assert [row["Name"] for row in stats(path, "osrt_sum")] == [
        'a,"b"', "two\nlines\\tx", r"\x1b[2J\x0d\xc2\x9b", r"bad \xff", "'=1+1", "' @x", "宽e\u0301"]
    assert [row["Name"] for row in json.loads(printed(path, "-f", "json"))] == [
        'a,"b"', "two\nlines\tx", "\x1b[2J\r\x9b", "bad \ufffd", "=1+1", " @x", "宽e\u0301"]
    assert [line.count("\t") for line in printed(path, "-f", "tsv").split("\n")] == [8] * 8 + [0]
    for format in "column", "table", "json":
        assert printed(path, "-f", format).replace("\n", "").isprintable()
    assert len(set(map(len, printed(path, "-qf", "table").splitlines()))) == 1


def test_every_report_is_documented():
    page = (ROOT / "docs/columns.md").read_text()
    assert len(report_names()) > 40
    assert [name for name in report_names() if f"`{name}`" not in page] == []


def test_the_header_is_the_same_with_and_without_rows(report):
    assert csv_lines(report, "nvtx_gpu_proj_sum") == []
    assert weft("stats", "-qf", "csv", "-r", "cpu_func_sum", report).stdout == (
        "Self (%),Self Samples,Total (%),Total Samples,Name,Module\n")
