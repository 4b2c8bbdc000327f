"""Every reader says first what a report lacks, and says nothing of a whole one."""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from harness import ROOT, sql, stats, weft
from planting import MS, Planted, process, thread

PARTIAL = "this report is partial: its journal stops 0.050 s into the recording"
DROPPED = "12 events were dropped in the program, which found no room for them"
EPOCH = 1_760_000_000_123_456_789

ABOVE_TEXT = [["stats"], ["stats", "-r", "nvtx_sum"], ["stats", "--total", "true"], ["analyze"],
              ["why"], ["annotate"], ["diff", "whole.sqlite"]]
BESIDE_DATA = [
    ["stats", "-f", "csv", "-r", "nvtx_sum"], ["stats", "-f", "json"], ["stats", "-q"],
    ["stats", "-r", "nvtx_sum", "-o", "table", "--force-overwrite", "true"],
    ["analyze", "-f", "json"], ["diff", "-f", "csv", "whole.sqlite"],
    ["merge", "-q", "-f", "true", "-o", "merged"],
    *(["export", "-q", "-f", "true", "-t", kind]
      for kind in ("perfetto", "chrome", "pprof", "folded", "flamegraph", "json", "sqlite")),
]


def plant(path, warning=None, status=0, start=0):
    with Planted() as report:
        report.path = path
        report.add("ANALYSIS_DETAILS", duration=100 * MS)
        report.add("META_DATA_CAPTURE", name="WEFT_EXIT_STATUS", value=str(status))
        report.add("TARGET_INFO_SESSION_START_TIME", utcEpochNs=EPOCH)
        report.switch(start + MS, "in")
        report.range("step", start + 10 * MS, start + 30 * MS)
        report.range("open", start + 60 * MS, None)
        report.os_call("nanosleep", start + 40 * MS, start + 50 * MS)
        report.samples(5, ["main", "work"], start + 10 * MS)
        report.switch(start + 100 * MS, "ended")
        report.add("DIAGNOSTIC_EVENT", severity=2, text=warning or "the kernel is not sampled")
    return path


def change(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)
    return path


def warnings_of(*paths):
    """What goes to stderr beside CSV."""
    result = weft("stats", "--total", "true", "-f", "csv", "-r", "nvtx_sum", *paths)
    return re.findall("^weft: warning: (.*)", result.stderr, re.MULTILINE)


@pytest.mark.parametrize("options, phrase", [
    ({"warning": PARTIAL}, "partial"),
    ({"warning": DROPPED}, "12 events were dropped"),
    ({"status": 139}, "crashed with SIGSEGV"),
])
def test_every_reader_says_it_first(options, phrase):
    plant("whole.sqlite")
    path = plant("run.sqlite", **options)
    for command in ABOVE_TEXT:
        first = weft(*command, path, status=None).stdout.split("\n\n")[0]
        assert re.match(f"Warning: run.sqlite: .*{phrase}", " ".join(first.split())), command
    for command in [[*words, path] for words in BESIDE_DATA] + [["query", path, "SELECT 1"]]:
        result = weft(*command)
        assert re.match(f"weft: warning: run.sqlite: .*{phrase}", result.stderr), command
        assert result.stderr.count(phrase) == 1 and "Warning" not in result.stdout, command
    assert phrase in weft("diff", "-f", "markdown", "whole.sqlite", path).stdout.split("\n\n")[1]


def test_a_whole_report_gets_no_warning():
    path = plant("whole.sqlite")
    for command in ABOVE_TEXT + BESIDE_DATA:
        result = weft(*command, path, status=None)
        assert "warning:" not in (result.stdout + result.stderr).lower(), command


def test_the_real_exports_get_no_warning(exports):
    for path in exports.rglob("*.sqlite"):
        assert not warnings_of(path)


@pytest.mark.parametrize("script, ending", [
    ("exit 0", None),
    ("exit 3", "failed with exit status 3"),
    ("kill -ABRT $$", r"crashed with SIGABRT \(status 134\)"),
    ("kill -KILL $$", r"was killed by SIGKILL \(status 137\)"),
])
def test_how_a_recorded_program_ended(script, ending):
    weft("profile", "-t", "none", "-o", "run", "sh", "-c", f"ulimit -c 0; {script}", status=None)
    told = warnings_of("run.sqlite")
    assert len(told) == bool(ending)
    assert not ending or re.match(f"run.sqlite: the program {ending}", told[0])


def test_each_loss_that_the_builder_reports_is_told():
    source = (ROOT / "src/record/build/facts.c").read_text()
    texts = {name: "".join(re.findall('"(.*?)"', text))
             for name, text in re.findall(r'\[LOSS_(\w+)\] =\s+((?:"[^"]*"\s*)+),', source)}
    assert len(texts) >= 11
    # These change no count and no time.
    del texts["LONG_NAMES"], texts["OUTPUT_BYTES"]
    for name, text in texts.items():
        assert text in warnings_of(plant(f"{name}.sqlite", f"3 {text}"))[0]


def test_a_merged_report_keeps_what_its_inputs_lacked():
    change(plant("odd.sqlite"), "ALTER TABLE NVTX_EVENTS RENAME end TO stop")
    weft("merge", "-o", "two", plant("cut.sqlite", PARTIAL), plant("whole.sqlite"))
    weft("merge", "-o", "all", "two.sqlite", "odd.sqlite", plant("failed.sqlite", status=2))
    assert [line.split(", so")[0] for line in warnings_of("all.sqlite")] == [
        f"all.sqlite, from cut.sqlite: {PARTIAL}",
        "all.sqlite, from failed.sqlite: the program failed with exit status 2",
        "all.sqlite, from odd.sqlite: NVTX_EVENTS has no column 'end'",
    ]
    assert "partial" in weft("diff", "--fail-over", 10, "two.sqlite", "two.sqlite", status=1).stderr
    # A merge by an earlier weft has only its inputs' diagnostics and settings.
    assert len(warnings_of(change("all.sqlite", "DROP TABLE WEFT_INPUT_LACKS"))) == 2


def test_many_files_take_a_few_lines():
    paths = [shutil.copy(plant("0.sqlite", status=1), f"{i}.sqlite") for i in range(1, 21)]
    told = warnings_of(*paths, plant("cut.sqlite", PARTIAL))
    assert [line.split(":")[0] for line in told] == [
        "cut.sqlite", "1.sqlite", "2.sqlite", "3.sqlite", "and 17 more programs did not end well"]


def test_a_table_without_its_times_is_left_out_but_still_copied():
    path = change(plant("run.sqlite"), "ALTER TABLE NVTX_EVENTS RENAME end TO stop")
    assert not stats(path, "nvtx_sum") and stats(path, "osrt_sum")
    assert "no column 'end'" in weft("why", "--filter-nvtx", "step", path, status=1).stderr
    rows = weft("export", "-t", "json", "--tables", "NVTX_EVENTS", "-o", "-", path).stdout
    assert json.loads(rows.splitlines()[0])["stop"] == 30 * MS


@pytest.mark.parametrize("version, is_expected", [("3.11.2", False), ("3.13.2", True)])
def test_a_column_is_missed_only_in_versions_that_have_it(version, is_expected):
    path = change(plant("run.sqlite"), f"""
        INSERT INTO META_DATA_EXPORT VALUES ('EXPORT_SCHEMA_VERSION', '{version}');
        ALTER TABLE SCHED_EVENTS DROP threadState""")
    assert ["'threadState'" in line for line in warnings_of(path)] == [True] * is_expected


@pytest.mark.parametrize("key, value", [("VERSION", "4.0.1"), ("VERSION_MAJOR", "4")])
def test_an_unknown_major_version(key, value):
    path = change(plant("run.sqlite"),
                  f"INSERT INTO META_DATA_EXPORT VALUES ('EXPORT_SCHEMA_{key}', '{value}')")
    assert "major version 4" in warnings_of(path)[0]


def test_timed_tables_that_weft_does_not_know_are_named():
    with Planted() as report:
        report.span("UCP_SUBMIT_EVENTS", 0, MS, globalTid=thread(1))
        report.add("UCP_WORKERS", globalTid=thread(1))
    [line] = warnings_of(report.path)
    assert "does not know the table UCP_SUBMIT_EVENTS," in line


def test_launches_without_kernels_are_not_an_idle_gpu():
    with Planted() as report:
        report.cuda_call("cudaLaunchKernel_v7000", 2 * MS, 3 * MS)
        report.gpu_work("MEMCPY", 0, MS)
        report.gpu_work("MEMCPY", 2000 * MS, 2001 * MS)
    assert "1 kernel launch but no kernels" in warnings_of(report.path)[0]
    assert not json.loads(weft("analyze", "-f", "json", "-r", "gpu_gaps", report.path).stdout)
    change(report.path, "UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET returnValue = 98")
    assert not warnings_of(report.path)
    assert json.loads(weft("analyze", "-f", "json", "-r", "gpu_gaps", report.path).stdout)


def test_an_export_that_is_older_than_its_capture():
    plant("run.sqlite")
    Path("run.nsys-rep").write_text("a later run")
    os.utime("run.sqlite", (1000, 1000))
    assert "older than run.nsys-rep" in warnings_of("run.nsys-rep")[0]
    assert "older than run.nsys-rep" in warnings_of("--sqlite", "run.sqlite", "run.nsys-rep")[0]
    assert not warnings_of("run.sqlite")
    os.utime("run.nsys-rep", (999, 999))
    assert not warnings_of("run.nsys-rep")


def test_the_suffix_may_be_left_out_without_a_word():
    plant("run.sqlite")
    assert weft("stats", "-f", "csv", "-r", "nvtx_sum", "run").stderr == ""


def test_times_from_1970_give_the_same_figures():
    plain, shifted = plant("plain.sqlite"), plant("shifted.sqlite", start=EPOCH)
    assert f"count from 1970, so weft takes {EPOCH} ns" in warnings_of(shifted)[0]
    for name in "nvtx_pushpop_trace", "thread_sum", "critical_path_sum", "cpu_func_sum":
        assert stats(shifted, name) == stats(plain, name) != []
    for origin in 0, EPOCH:
        window = f"{origin + 5 * MS}/{origin + 35 * MS}"
        assert [row["Range"] for row in stats(shifted, "nvtx_sum", "--filter-time", window)] == [
            ":step"]
    weft("merge", "-o", "merged", shifted)
    assert sql("merged.sqlite", "SELECT start FROM OSRT_API") == [(40 * MS,)]
    assert not warnings_of("merged.sqlite")


@pytest.mark.parametrize("shift", [EPOCH + 3600 * 10**9, 10**15])
def test_times_from_anywhere_else_count_from_the_first_event(shift):
    path = plant("shifted.sqlite", start=shift)
    assert f"takes {shift + MS} ns" in warnings_of(path)[0]
    assert stats(path, "nvtx_pushpop_trace")[0]["Start (ns)"] == str(9 * MS)


def test_page_faults_that_were_not_recorded_are_empty():
    with Planted() as report:
        report.gpu_work("MEMCPY", 0, MS, copyKind=11, bytes=2_000_000, virtualAddress=4096)
        report.add("CUDA_UM_CPU_PAGE_FAULT_EVENTS", start=5 * MS, globalPid=process(), address=1)
    for flags, cpu_faults in ([], "1"), (["--filter-time", "0/2ms"], "0"):
        [row] = stats(report.path, "um_total_sum", *flags)
        assert list(row.values())[:4] == ["2.000", "0.000", cpu_faults, ""]


def test_other_things_that_were_not_recorded_are_empty():
    with Planted() as report:
        report.cuda_call("cudaLaunchKernel_v7000", 2 * MS, 3 * MS)
        report.gpu_work("MEMCPY", 0, MS, copyKind=1)
        report.span("MPI_P2P_EVENTS", 0, MS, globalTid=thread(1), textId="MPI_Send")
        report.span("MPI_COLLECTIVES_EVENTS", 0, MS, globalTid=thread(2, 2), textId="MPI_Barrier")
        for frame in range(3):
            report.span("WEFT_PRESENTS", 10 * frame * MS, MS, globalTid=thread(1), eventClass=2)
    path = change(report.path, "ALTER TABLE CUPTI_ACTIVITY_KIND_MEMCPY DROP bytes")

    def column(name, header):
        return [row[header] for row in stats(path, name)]
    assert column("cuda_gpu_mem_size_sum", "Total (MB)") == []
    assert column("cuda_gpu_trace", "Bytes (MB)") == [""]
    assert column("gpu_overlap_sum", "Compute (ns)") == [""]
    assert column("gpu_overlap_sum", "Transfers (ns)") == [str(MS)]
    assert sorted(column("rank_sum", "Sent (MB)")) == ["", "0.000"]
    assert column("frame_sum", "GPU Paced (%)") == [""]


def test_bidirectional_controls_never_reach_the_terminal():
    name = "a\u202eb\u2066c\u200f\u05d0"
    with Planted() as report:
        report.path = f"{name}.sqlite"
        report.add("ANALYSIS_DETAILS", duration=100 * MS)
        report.add("PROCESSES", globalPid=process(), name=name)
        report.add("DIAGNOSTIC_EVENT", severity=2, text=f"{name} was lost")
        report.name_thread(name, thread(1))
        report.switch(0, "in")
        report.range(name, 0, 90 * MS)
        report.samples(40, [name])
        report.os_call(name, 50 * MS, 90 * MS, stack=[name])
        report.kernel(name, 0, MS)
    formats = [["stats", "-f", kind] for kind in ("column", "table", "csv", "tsv", "json")]
    exports = [["export", "-o", "-", "-t", kind] for kind in ("folded", "chrome", "json")]
    for command in [*formats, *exports, ["why"], ["analyze"], ["diff", report.path],
                    ["diff", "-f", "markdown", report.path]]:
        result = weft(*command, report.path)
        assert not re.search("[\u202e\u2066\u200f]", result.stdout + result.stderr), command
        assert "a\\u202eb" in result.stdout.lower(), command
    assert stats(report.path, "osrt_sum")[0]["Name"] == "a\\u202eb\\u2066c\\u200f\u05d0"
    as_json = weft("query", "-f", "json", report.path, "SELECT text FROM NVTX_EVENTS").stdout
    assert json.loads(as_json) == [{"text": name}] and "\u202e" not in as_json
