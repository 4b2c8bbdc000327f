"""No secret of a command line or an environment is stored, shown or passed on."""

import gzip
import os
import shutil
import sqlite3
import struct
import zlib
from contextlib import closing
from pathlib import Path

import pytest
from harness import ROOT, run, sql, weft
from recording import REPORT, profile, profiling, value
from viewing import Viewer

SECRET = "MADEUP"
COMMAND = ["env", "HF_TOKEN=MADEUP1", "sh", "-c", "echo; cat; : --password MADEUP2", "--max-tokens",
           "512", "postgres://ann:MADEUP3@db/x"]
MASKED = ("env HF_TOKEN=*** sh -c echo; cat; : --password *** --max-tokens 512 "
          "postgres://ann:***@db/x")
STORED_COMMAND = "SELECT value FROM META_DATA_CAPTURE WHERE name = 'COMMAND'"
SETTINGS = "SELECT name, value FROM META_DATA_CAPTURE"


def holds_secret(path):
    return SECRET.encode() in Path(path).read_bytes()


def change(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA secure_delete = OFF;" + script)


def old_report(script):
    packed = (ROOT / "tests/data/version-1.sqlite.gz").read_bytes()
    Path(REPORT).write_bytes(gzip.decompress(packed))
    change(REPORT, script)


def assert_nothing_passes_it_on(report):
    for kind in "json", "sqlite", "chrome", "perfetto":
        weft("export", "-t", kind, "-o", f"out.{kind}", report)
        assert not holds_secret(f"out.{kind}"), kind
    assert sql("out.sqlite", "PRAGMA integrity_check") == [("ok",)]
    assert sql("out.sqlite", "PRAGMA freelist_count") == [(0,)]
    weft("merge", "-o", "merged", report)
    assert not holds_secret("merged.sqlite")
    assert SECRET not in weft("stats", "-r", "diagnostics,thread_sum", report).stdout
    with Viewer(report) as viewer:
        outline = viewer.outline()
    assert SECRET not in repr(outline)
    return outline["command"]


def test_neither_the_journal_nor_the_report_ever_holds_one():
    with profiling(*COMMAND) as recorder:
        recorder.stdout.readline()
        assert b"--max-tokens 512" in Path("run.weft-journal").read_bytes()
        assert not holds_secret("run.weft-journal")
        assert SECRET not in recorder.communicate()[1]
    assert not holds_secret(REPORT) and value(STORED_COMMAND) == MASKED


def test_the_program_gets_its_arguments_as_they_are():
    assert profile("echo", "--token", SECRET).stdout == f"--token {SECRET}\n"


@pytest.mark.parametrize("words", [["TOKEN=MADEUP", "true"], ["true --password MADEUP"],
                                   ["-e", "=TOKEN=MADEUP", "true"]])
def test_a_mistyped_command_is_not_repeated_whole(words):
    result = weft("profile", *words, status=None)
    assert result.returncode and "***" in result.stderr and SECRET not in result.stderr


def test_none_stores_no_argument():
    profile("echo", "plain-word", flags="--command-lines none")
    assert b"plain-word" not in Path(REPORT).read_bytes() and value(STORED_COMMAND) == ""


@pytest.mark.parametrize("flags, mode", [("", 0o644), ("--command-lines full", 0o600),
                                         ("--capture-output true", 0o600)])
def test_a_report_that_may_hold_secrets_is_its_owners_alone(flags, mode):
    profile("true", flags=flags, umask=0o022)
    assert os.stat(REPORT).st_mode & 0o777 == mode


def test_a_report_that_embeds_a_private_source_file_is_private():
    Path("a.c").write_text("int main() { for (volatile int i = 0; i < 100000000; i++); }")
    os.chmod("a.c", 0o600)
    run("gcc", "-g", "a.c")
    profile("./a.out", flags="--source-lines embed", umask=0o022)
    assert b"volatile int i" in Path(REPORT).read_bytes()
    assert os.stat(REPORT).st_mode & 0o777 == 0o600


def test_a_full_command_line_is_stored_and_shown_by_a_query_alone():
    profile(*COMMAND, flags="--command-lines full", input="")
    assert value(STORED_COMMAND) == " ".join(COMMAND)
    assert " ".join(COMMAND) in weft("query", "-f", "tsv", REPORT, STORED_COMMAND).stdout
    assert assert_nothing_passes_it_on(REPORT) == MASKED


def test_a_report_of_the_first_release_is_masked_as_it_is_read():
    old_report(f"UPDATE META_DATA_CAPTURE SET value = '{' '.join(COMMAND)}' WHERE name = 'COMMAND'")
    assert assert_nothing_passes_it_on(REPORT) == MASKED
    assert MASKED in weft("query", "-f", "tsv", REPORT, STORED_COMMAND).stdout
    assert sql("out.sqlite", SETTINGS) == [
        (name, MASKED if name == "COMMAND" else text) for name, text in sql(REPORT, SETTINGS)]


def test_a_journal_of_the_first_release_is_masked_as_it_is_built():
    tail = b"COMMAND\0run --token MADEUP"
    record = bytes([1, 0, len(tail)]) + tail
    Path("run.weft-journal").write_bytes(
        b"weft-jnl" + struct.pack("<III", 1, len(record), zlib.crc32(record)) + record)
    weft("recover", "run")
    assert value(STORED_COMMAND) == "run --token ***"


@pytest.mark.parametrize("filler", [0, 50000], ids=["within-a-page", "whole-pages"])
def test_what_was_deleted_from_a_file_is_not_in_its_copy(filler):
    old_report(f"""INSERT INTO StringIds VALUES (9999, printf('%.{filler}c', 'x') || ' MADEUP ');
                   DELETE FROM StringIds WHERE id = 9999""")
    assert holds_secret(REPORT)
    assert_nothing_passes_it_on(REPORT)


def test_settings_in_a_view_or_copied_by_one_are_masked_too():
    old_report("""CREATE VIEW mine AS SELECT * FROM META_DATA_CAPTURE;
                  UPDATE META_DATA_CAPTURE SET value = 'a --key MADEUP' WHERE name = 'COMMAND';
                  CREATE VIEW WEFT_INPUT_SETTINGS AS
                  SELECT 1 AS inputId, 'COMMAND' AS name, 'b --key MADE' || 'UP' AS value""")
    weft("export", "-t", "sqlite", "-o", "out.sqlite", REPORT)
    assert not holds_secret("out.sqlite")
    assert sql("out.sqlite", "SELECT value FROM WEFT_INPUT_SETTINGS") == [("b --key ***",)]


def test_an_nsight_export_loses_its_environment_and_the_secrets_of_its_command(exports):
    shutil.copyfile(exports / "2026.1-small.sqlite", "n.sqlite")
    change("n.sqlite", """
        UPDATE META_DATA_CAPTURE SET value = 'mysql' WHERE name = 'PROCESS_0:COMMAND';
        INSERT INTO META_DATA_CAPTURE VALUES
            ('PROCESS_0:ARGUMENT_0', '-pMADEUP'), ('PROCESS_0:ARGUMENT_1', '--token'),
            ('PROCESS_0:ARGUMENT_2', 'a MADEUP'), ('PROCESS_0:ARGUMENT_3', 'db'),
            ('PROCESS_0:ENVIRONMENT_VARIABLE', 'HF_TOKEN=MADEUP'),
            ('PROCESS_0:ENVIRONMENT_VARIABLE', 'OMP_NUM_THREADS=private');
        UPDATE TARGET_INFO_SYSTEM_ENV SET value = 'A=private;API_KEY=MADEUP;B=2'
            WHERE name = 'DeviceEnvironment';
        UPDATE PROCESSES SET name = 'node a.js --secret MADEUP'""")
    assert assert_nothing_passes_it_on("n.sqlite") == "mysql -p*** --token *** db"
    for path in "out.json", "out.sqlite", "merged.sqlite":
        assert b"=private" not in Path(path).read_bytes()
    others = "SELECT count(*) FROM META_DATA_CAPTURE WHERE name NOT GLOB '*ENVIRONMENT*'"
    assert len(sql("out.sqlite", SETTINGS)) == value(others, report="n.sqlite")
    asked = weft("query", "n.sqlite", f"{SETTINGS} UNION ALL SELECT name, value "
                 "FROM TARGET_INFO_SYSTEM_ENV", "-f", "csv").stdout
    assert "OMP_NUM_THREADS=private" in asked and "API_KEY=***;B=2" in asked and SECRET not in asked
