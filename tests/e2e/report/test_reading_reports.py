"""Files that are odd, damaged or no reports at all."""

import os
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import weft
from stats_support import MAIN, MadeReport, csv_lines, report_names, weft_ddl

ONE_READ = ["100.0,7,1,7.0,7.0,7,7,0.0,read"]
STRINGS = "CREATE TABLE StringIds (id, value); INSERT INTO StringIds VALUES (1, 'read');"
CALLS = "CREATE TABLE OSRT_API AS SELECT 3 AS start, 10 AS end, 1 AS nameId;"


def database(script, path="odd.sqlite"):
    with closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA synchronous = OFF;" + script)
    return path


def many_calls():
    return Path(database(STRINGS + """CREATE TABLE OSRT_API AS WITH RECURSIVE n(i) AS (
        SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT 3000)
        SELECT i AS start, 2 * i AS end, 1 AS nameId FROM n"""))


def refusal(path):
    result = weft("stats", "-r", "osrt_sum", "-qf", "csv", path, status=1)
    assert result.stdout == "" and result.stderr.count("\n") == 1
    return result.stderr


def contents(folder="."):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize("script", [
    CALLS,
    "CREATE TABLE osrt_api AS SELECT 1 AS NAMEID, 'x' AS extra, 10.0 AS END, 3 AS Start;",
    CALLS.replace("OSRT_API", "OSRT_API_V2"),
    CALLS.replace("TABLE", "VIEW"),
    CALLS + "INSERT INTO OSRT_API VALUES (NULL, 5, 1), (5, NULL, 1);",
])
def test_the_layout_of_a_table_does_not_matter(script):
    assert csv_lines(database(STRINGS + script), "osrt_sum") == ONE_READ


def test_a_call_without_a_name_counts_under_that_of_its_lane():
    report = database(STRINGS + CALLS + "INSERT INTO OSRT_API VALUES (1, 2, NULL);")
    assert csv_lines(report, "osrt_sum") == ["87.5,7,1,7.0,7.0,7,7,0.0,read",
                                             "12.5,1,1,1.0,1.0,1,1,0.0,OS runtime"]


def test_a_dangling_id_keeps_its_row():
    assert csv_lines(database(CALLS), "osrt_sum")[0].endswith(",[unknown string 1]")


def test_enum_values_are_named_by_weft_then_the_file_then_their_number():
    path = database("""
        CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start, end, copyKind);
        INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (0, 3, 1), (0, 2, 40), (0, 1, 41);
        CREATE TABLE ENUM_CUDA_MEMCPY_OPER (id, name, label);
        INSERT INTO ENUM_CUDA_MEMCPY_OPER VALUES (1, 'A', 'HtoD'), (40, 'B', 'Novel')""")
    assert [line.split(",")[-1] for line in csv_lines(path, "cuda_gpu_mem_time_sum")] == [
        "[CUDA memcpy Host-to-Device]", "[CUDA memcpy Novel]", "[CUDA memcpy 41]"]


@pytest.mark.parametrize("name", ["a?mode=rw#%41 b.sqlite", "file:x", ":memory:"])
def test_a_file_name_is_never_a_uri(name):
    os.rename(database(STRINGS + CALLS), name)
    assert csv_lines(name, "osrt_sum") == csv_lines("/" + os.path.abspath(name), "osrt_sum")
    assert os.listdir() == [name]


def test_a_file_in_wal_mode_is_read_without_writing_beside_it():
    path = database("PRAGMA journal_mode = WAL;" + STRINGS + CALLS)
    before = contents()
    assert csv_lines(path, "osrt_sum") == ONE_READ
    assert contents() == before and list(before) == [path]


def test_rows_that_are_only_in_the_log_are_read():
    os.mkdir("copy")
    with closing(sqlite3.connect("live.sqlite")) as db:
        db.executescript("PRAGMA journal_mode = WAL;" + STRINGS + CALLS)
        for name in "live.sqlite", "live.sqlite-wal":
            shutil.copy(name, "copy")
    before = contents("copy")
    assert csv_lines("copy/live.sqlite", "osrt_sum") == ONE_READ
    assert contents("copy") == before


def leave_unfinished(path, script):
    """As a program does that is killed: its logs stay beside the file."""
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)
        left = contents()
    for name, content in left.items():
        Path(name).write_bytes(content)


def test_half_of_a_transaction_is_not_read():
    path = many_calls()
    whole = csv_lines(path, "osrt_sum")
    leave_unfinished(path, "PRAGMA cache_size = 2; BEGIN; UPDATE OSRT_API SET end = end + 1000")
    assert "was cut short; to take that back: sqlite3 'odd.sqlite' .tables" in refusal(path)
    database("PRAGMA journal_mode = PERSIST; CREATE TABLE mine (x)")
    assert os.path.getsize("odd.sqlite-journal") and csv_lines(path, "osrt_sum") == whole


@pytest.mark.parametrize("script", [
    "PRAGMA journal_mode = WAL; UPDATE OSRT_API SET end = end + 1000",
    "PRAGMA cache_size = 2; BEGIN; UPDATE OSRT_API SET end = end + 1000",
])
def test_a_new_report_does_not_inherit_the_logs_of_the_one_it_replaces(script):
    path = many_calls()
    leave_unfinished(path, script)
    weft("merge", "-f", "true", "-o", path, database(STRINGS + CALLS, "new.sqlite"))
    assert sorted(os.listdir()) == ["new.sqlite", "odd.sqlite"]
    assert csv_lines(path, "osrt_sum") == ONE_READ


def test_a_path_may_be_longer_than_sqlite_allows():
    folder = Path(*["x" * 200] * 4)
    folder.mkdir(parents=True)
    weft("merge", "-o", folder / "merged", database(STRINGS + CALLS))
    weft("export", "-t", "sqlite", "-o", folder / "plain.sqlite", folder / "merged.sqlite")
    assert csv_lines(folder / "plain.sqlite", "osrt_sum") == ONE_READ


def test_a_copy_has_the_rows_of_the_log_and_needs_none():
    path = database(STRINGS)
    leave_unfinished(path, "PRAGMA journal_mode = WAL;" + CALLS.replace("TABLE", "VIEW"))
    before = set(os.listdir())
    weft("export", "-t", "sqlite", "-o", "plain.sqlite", path)
    assert set(os.listdir()) == before | {"plain.sqlite"}
    assert csv_lines("plain.sqlite", "osrt_sum") == ONE_READ


def test_what_is_no_report_gets_one_line_that_says_what_it_is():
    Path("empty").touch()
    Path("notes.txt").write_text("hello\n" * 100)
    Path("my run.nsys-rep").write_bytes(bytes(500))
    Path("old.qdrep").write_bytes(b"x")
    os.mkdir("folder")
    os.mkfifo("pipe")
    assert "No such file" in refusal("absent.sqlite")
    assert "empty is empty" in refusal("empty")
    assert "holds no reports" in refusal("folder")
    assert "is a pipe" in refusal("pipe")
    assert "not an SQLite database" in refusal("notes.txt")
    assert "nsys export --type sqlite 'my run.nsys-rep'" in refusal("my run.nsys-rep")
    assert "nsys export --type sqlite 'old.qdrep'" in refusal("old.qdrep")
    assert "another program's" in refusal(database("CREATE TABLE processes (id)"))


def test_a_newer_format_is_refused():
    made = MadeReport(weft_ddl())
    made.add("META_DATA_EXPORT", name="WEFT_FORMAT_VERSION", value="1000")
    assert "needs a newer weft: it has format 1000" in refusal(made.save())


@pytest.mark.parametrize("size", [20, 100, 4096, 10000, -1])
def test_a_truncated_file_is_refused(size):
    path = many_calls()
    path.write_bytes(path.read_bytes()[:size])
    assert "is truncated" in refusal(path)


@pytest.mark.parametrize("offset, damage, message", [
    (16, b"\x00\x07", "page size"),
    (100, b"\xff" * 50, "malformed"),
    (2 * 4096 + 8, b"\0\0\0\3", "page 3 points to a wrong page"),
    (5 * 4096, b"\0", "page 6 is not a page of this table"),
    (5 * 4096 + 8, b"\xff\xff", "page 6 has a malformed row"),
])
def test_damage_is_named(offset, damage, message):
    path = many_calls()
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(damage)
    line = refusal(path)
    assert "is damaged" in line and message in line


def test_a_view_that_never_ends_is_given_up():
    assert "does not come to an end" in refusal(database("""
        CREATE VIEW OSRT_API AS WITH RECURSIVE n(start) AS (SELECT 0 UNION ALL SELECT 0 FROM n)
        SELECT * FROM n WHERE start"""))


def test_one_bad_file_does_not_hide_the_others():
    result = weft("stats", "-qf", "csv", "absent", database(STRINGS + CALLS), status=1)
    assert result.stdout.splitlines()[1:] == ONE_READ and "cannot open absent" in result.stderr


def test_random_damage_gives_rows_or_one_line():
    path = many_calls()
    sound = path.read_bytes()
    outcomes = set()
    for seed in range(40):
        numbers = random.Random(seed)
        damaged = bytearray(sound)
        for _ in range(1 + seed):
            damaged[numbers.randrange(len(sound))] = numbers.randrange(256)
        path.write_bytes(damaged)
        result = weft("stats", "-q", path, status=None)
        assert (result.returncode, result.stderr.count("\n")) in [(0, 0), (1, 1)], result.stderr
        outcomes.add(result.returncode)
    assert outcomes == {0, 1}


@pytest.mark.parametrize("seed", range(6))
def test_every_report_survives_nonsense_in_every_column(seed):
    numbers = random.Random(seed)
    nonsense = [None, "text", b"\xff", -1, 0.5, 1e300, 2**63 - 1, -2**63, MAIN, 0, 1, 1, 2, 3]
    kinds = {"eventType": [59, 59, 60, 75, 39], "eventClass": [27, 31, 67], "tag": [7, 8],
             "copyKind": [11, 12], "globalTid": [MAIN], "globalPid": [MAIN], "gpuId": [0]}
    # Wider GPU ids have the whole file refused, and nothing would then run on the rest.
    only = {f"{kind}Id": [None, "text", 0, 1, 1, 2, 3]
            for kind in ("device", "context", "greenContext", "stream", "correlation")}
    declared = MadeReport(weft_ddl()).db
    with closing(sqlite3.connect("nonsense.sqlite")) as db, db:
        db.execute("BEGIN")
        for table, in declared.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            if table == "WEFT_STACKS" and seed % 2:
                continue
            columns = [column[1] for column in declared.execute(f"PRAGMA table_info({table})")]
            db.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
            db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", [
                [numbers.choice(only.get(column) or kinds.get(column, []) * 20 + nonsense)
                 for column in columns]
                for _ in range(60)])
    names = report_names() + ["cuda_gpu_kern_gb_sum:nvtx-name"]
    format = ["column", "table", "csv"][seed % 3]
    output = weft("stats", "-f", format, "-r", ",".join(names), "nonsense.sqlite").stdout
    assert all(name in output for name in names)
