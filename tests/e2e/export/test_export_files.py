"""weft export --type json and sqlite, and how every type treats its output file."""

import base64
import gzip
import json
import os
import pty
import resource
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import WEFT, run, sql, weft
from planting import HOSTILE, Planted, thread

TYPES = ["perfetto", "chrome", "pprof", "folded", "flamegraph", "json", "sqlite"]


def json_lines(report, *flags):
    output = weft("export", "-t", "json", "-o", "-", *flags, report).stdout
    return [json.loads(line) for line in output.splitlines()]


@pytest.fixture
def small():
    with Planted() as report:
        report.os_call("read", 10, 20, returnValue=-(2**63))
        report.samples(3, ["main"])
    return report.path


def test_json_lines_name_their_table_and_resolve_strings(small):
    assert json_lines(small, "--tables", "osrt_api") == [{
        "table": "OSRT_API", "start": 10, "end": 20, "eventClass": 27, "globalTid": thread(1),
        "nameId": 1, "nameId_text": "read", "returnValue": -(2**63), "callchainId": 0}]
    assert "has no table NOPE" in weft("export", "-t", "json", "--tables", "NOPE", small,
                                       status=1).stderr


def test_json_lines_keep_any_text_and_bytes():
    with Planted() as report:
        report.range(HOSTILE, 0, 1, doubleValue=0.1, binaryData=b"\x00\xff\x01")
        report.range("no zero byte", 0, 1, binaryData=b"\xff")
    row, other = json_lines(report.path, "--tables", "NVTX_EVENTS")
    assert (row["text"], row["doubleValue"]) == (HOSTILE.decode(errors="replace"), 0.1)
    assert base64.b64decode(row["binaryData"]["base64"]) == b"\x00\xff\x01"
    assert base64.b64decode(other["binaryData"]["base64"]) == b"\xff"


def test_json_lines_hold_every_row_of_the_real_exports_but_the_environment(exports):
    for report in exports.glob("*.sqlite"):
        rows = json_lines(report)
        tables = sql(report, "SELECT name FROM sqlite_master WHERE name NOT LIKE 'sqlite%'")
        only = {"META_DATA_CAPTURE": "WHERE name != 'PROCESS_0:ENVIRONMENT_VARIABLE'",
                "TARGET_INFO_SYSTEM_ENV": "WHERE name != 'DeviceEnvironment'"}
        assert Counter(row["table"] for row in rows) == Counter(
            {name: sql(report, f"SELECT count(*) FROM {name} {only.get(name, '')}")[0][0]
             for name, in tables})
        assert [(row["start"], row["shortName_text"]) for row in rows
                if row["table"] == "CUPTI_ACTIVITY_KIND_KERNEL"] == sql(report, """
            SELECT start, value FROM CUPTI_ACTIVITY_KIND_KERNEL k JOIN StringIds ON id = shortName
            ORDER BY k.rowid""")


def test_sqlite_turns_views_into_tables():
    with Planted() as report:
        report.os_call("read", 10, 25)
        report.db.executescript("""
            CREATE VIEW lengths AS SELECT end - start AS length FROM OSRT_API;
            CREATE VIEW "odd "" name" AS SELECT 2 * length AS twice FROM lengths""")
    run("sqlite3", report.path, "PRAGMA journal_mode = WAL")
    before = Path(report.path).read_bytes()
    weft("export", "-t", "sqlite", report.path)
    assert sorted(os.listdir()) == ["planted.plain.sqlite", "planted.sqlite"]
    assert Path(report.path).read_bytes() == before
    plain = "planted.plain.sqlite"
    assert sql(plain, "SELECT DISTINCT type FROM sqlite_master") == [("table",)]
    assert sql(plain, 'SELECT * FROM lengths, "odd "" name"') == [(15, 30)]
    assert sql(plain, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.heavy
def test_a_view_without_end_does_not_fill_the_disk():
    run("sqlite3", "tiny.sqlite", """
        PRAGMA page_size = 512; CREATE TABLE StringIds (id, value); CREATE VIEW endless AS
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n""")
    assert "does not come to an end" in weft("export", "-t", "sqlite", "tiny.sqlite",
                                             status=1).stderr
    assert os.listdir() == ["tiny.sqlite"]


def test_nothing_is_overwritten_unasked_and_the_report_never(small):
    Path("planted.folded").write_text("mine")
    assert "--force-overwrite" in weft("export", "-t", "folded", small, status=1).stderr
    assert Path("planted.folded").read_text() == "mine"
    assert "wrote planted.folded" in weft("export", "-t", "folded", "-f", "true", small).stderr
    os.symlink(small, "link.sqlite")
    refusal = weft("export", "-f", "true", "-o", small, "link.sqlite", status=1).stderr
    assert "the report itself" in refusal


def test_a_folder_gets_the_usual_name(small):
    os.mkdir("out")
    weft("export", "-t", "folded", "-o", "out", small)
    assert Path("out/planted.folded").read_text() == "thread 1;main 3\n"


def test_a_name_that_ends_in_gz_is_gzipped(small):
    weft("export", "-o", "out.json.gz", small)
    assert gzip.decompress(Path("out.json.gz").read_bytes()).decode() == weft(
        "export", "-t", "chrome", "-o", "-", small).stdout


def test_the_export_step_of_an_nsys_script_succeeds_and_changes_nothing(small):
    before = Path(small).read_bytes()
    result = weft("export", "--type=sqlite", "--lazy=false", "-o", small, "planted.nsys-rep")
    assert "SQLite already" in result.stderr
    assert os.listdir() == [small] and Path(small).read_bytes() == before


@pytest.mark.parametrize("kind", TYPES)
def test_a_full_disk_leaves_no_file(small, kind):
    def allow_ten_bytes():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

    failure = weft("export", "-t", kind, "-o", "out", small, status=1, preexec_fn=allow_ten_bytes)
    assert failure.stderr.startswith("weft: cannot ") and failure.stderr.count("\n") == 1
    assert os.listdir() == [small]


@pytest.mark.parametrize("command", [
    *(["export", "-t", kind] for kind in TYPES), ["analyze"], ["query"]], ids=" ".join)
def test_bad_input_gets_one_line_and_leaves_no_file(small, command):
    whole = Path(small).read_bytes()
    pages = sql(small, "SELECT rootpage FROM sqlite_master WHERE name IN (?, ?)",
                "COMPOSITE_EVENTS", "OSRT_API")
    damaged = bytearray(whole)
    for page, in pages:
        damaged[(page - 1) * 4096:page * 4096] = b"\xff" * 4096
    for content, cause in (b"", "empty"), (whole[:5000], "truncated"), (damaged, "damaged"):
        Path(small).write_bytes(content)
        failure = weft(*command, small, status=1, input="SELECT * FROM OSRT_API")
        assert cause in failure.stderr and failure.stderr.count("\n") == 1
        assert os.listdir() == [small]


@pytest.mark.parametrize("flags, cause", [
    ([], "needs --type"),
    (["-o", "out.txt"], "needs --type"),
    (["-o", "out.gz"], "needs --type"),
    (["-o", "out.sqlite.gz"], "cannot be written gzipped"),
    (["-t", "json", "--tables", ""], "--tables needs"),
    (["-t", "hdf"], "not 'hdf'"),
    (["-t", "sqlite", "-o", "-"], "cannot go to standard output"),
    (["-t", "chrome", "--stacks", "os"], "--stacks does not apply"),
    (["-t", "json", "--filter-time", "1s/2s"], "--filter-time does not apply"),
    (["-t", "folded", "another.sqlite"], "one report file"),
])
def test_wrong_usage_is_named(small, flags, cause):
    assert cause in weft("export", *flags, small, status=2).stderr


def test_binary_output_is_kept_off_a_terminal(small):
    near, far = pty.openpty()
    result = subprocess.run([WEFT, "export", "-t", "perfetto", "-o", "-", small], stdout=far,
                            stderr=subprocess.PIPE, text=True)
    os.close(near)
    os.close(far)
    assert result.returncode == 2 and "is binary" in result.stderr
