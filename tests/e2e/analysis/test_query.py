"""weft query, and the recipes of docs/query.md."""

import json
import os
import random
import re
import statistics
from pathlib import Path

import pytest
from harness import ROOT, sql, weft
from planting import HOSTILE, MS, US, Planted, process, thread

RECIPES = dict(re.findall(r"### (.*?)\n.*?```sql\n(.*?)```", (ROOT / "docs/query.md").read_text(),
                          re.S))


def query(report, text):
    rows = json.loads(weft("query", "-f", "json", report, "--", text).stdout)
    return [tuple(row.values()) for row in rows]


@pytest.fixture
def report():
    with Planted() as planted:
        planted.name_thread("main", thread(1))
        planted.add("PROCESSES", globalPid=process(), name="solver")
        planted.range("step", 0, 10 * MS)
        planted.range("step", 10 * MS, 40 * MS)
        planted.range(None, 50 * MS, 51 * MS, textId=planted.string("save"))
        planted.os_call("read", 1 * MS, 3 * MS, stack=["main", "load"], returnValue=4096)
        planted.os_call("read", 11 * MS, 12 * MS, returnValue=100)
        planted.os_call("open", 45 * MS, 45 * MS + 5 * US, returnValue=-1)
        planted.samples(3, ["main", "solve"], start=20 * MS)
        planted.samples(1, ["main"], start=50 * MS)
        for time, state in (0, "in"), (5, "preempted"), (7, "in"), (60, "ended"):
            planted.switch(time * MS, state)
        planted.kernel("scale", 30 * US, 50 * US, planted.cuda_call("cudaLaunchKernel", 0, 10 * US))
        planted.gpu_work("MEMCPY", MS, 2 * MS, copyKind=1, bytes=5 * 10**6)
    return planted.path


ANSWERS = {
    "Latency of each OS call": [("read", 2, 1500, 1990, 2000), ("open", 1, 5, 5, 5)],
    "Calls that failed": [("main", "open", 1)],
    "The stack of the longest OS call": [("load", "/opt/app/solver"), ("main", "/opt/app/solver")],
    "How steady each NVTX range is": [("step", 2, 20, 14.142), ("save", 1, 1, 0)],
    "The hottest functions inside an NVTX range": [("solve", 3)],
    "Time on a CPU, by thread": [(100, 1, "main", 58, 2)],
    "From launch to start of each kernel": [("scale", 1, 20, 20)],
    "Copy bandwidth": [(1, 1, 5, 5)],
}


@pytest.mark.parametrize("title", sorted({*RECIPES, *ANSWERS}))
def test_each_recipe_gives_the_known_answer(report, title):
    assert query(report, RECIPES[title]) == ANSWERS[title]


def test_the_recipes_run_on_a_real_export(exports):
    report = exports / "2025.3-cupy.sqlite"
    answers = {title: query(report, text) for title, text in RECIPES.items()}
    launches = answers["From launch to start of each kernel"]
    assert [(sum(row[1] for row in launches),)] == sql(
        report, "SELECT count(*) FROM CUPTI_ACTIVITY_KIND_KERNEL")


@pytest.mark.parametrize("count", [2, 7, 500])
def test_statistics_agree_with_pythons(report, count):
    chance = random.Random(count)
    values = [10**12 + chance.randrange(1000) for _ in range(count)]
    ((median, low, p90, high, deviation),) = query(report, f"""
        SELECT median(value), percentile(value, 0), percentile(value, 90), percentile(value, 100),
            stddev(value) FROM json_each('{json.dumps([None, *values])}')""")
    assert (median, low, high) == (statistics.median(values), min(values), max(values))
    assert p90 == pytest.approx(statistics.quantiles(values, n=10, method="inclusive")[8], abs=0.01)
    assert deviation == pytest.approx(statistics.stdev(values), rel=1e-5)


def test_percentiles_order_negative_numbers_and_fractions(report):
    assert query(report, """
        SELECT percentile(value, 0), percentile(value, 20), percentile(value, 30), median(value),
            percentile(value, 100) FROM json_each('[0.5, -2.5, 1e300, -1e300, 0, -0.5]')""") == [
        (-1e300, -2.5, -1.5, -0.25, 1e300)]


def test_statistics_of_nothing_and_of_one(report):
    assert query(report, "SELECT median(1), percentile(1, 5), stddev(1) WHERE 0") == [(None,) * 3]
    assert query(report, "SELECT median(2.5), stddev(2.5), stddev(NULL)") == [(2.5, 0, None)]


def test_ids_come_apart(report):
    other = thread(7, pid=9, host=0x8102) - 2**64
    assert query(report, f"""
        SELECT host(id), pid(id), tid(id), global_pid(id), thread_name(id), process_name(id)
        FROM (SELECT {thread(1)} AS id UNION ALL SELECT {other} UNION ALL SELECT NULL)""") == [
        (1, 100, 1, process(), "main", "solver"), (0x8102, 9, 7, other - 7, None, None),
        (None,) * 6]
    assert query(report, "SELECT string(1), string(-1), x'00ff'") == [("main", None, "00FF")]


@pytest.mark.parametrize("statement", [
    "DELETE FROM OSRT_API", "DROP TABLE OSRT_API", "CREATE TABLE more (a)",
    "UPDATE StringIds SET value = '' RETURNING id", "ATTACH 'other.sqlite' AS other",
    "VACUUM INTO 'other.sqlite'", "VACUUM", "ANALYZE", "PRAGMA journal_mode = WAL",
    "PRAGMA writable_schema = 1", "PRAGMA user_version = 3", "PRAGMA temp_store_directory = '.'",
    "SELECT load_extension('absent')", "CREATE INDEX i ON OSRT_API (start)",
    "CREATE TEMP TABLE t (a); CREATE TEMP TRIGGER g AFTER INSERT ON t"
    " BEGIN DELETE FROM OSRT_API; END; INSERT INTO t VALUES (1)",
])
def test_nothing_can_be_written(report, statement):
    before = Path(report).read_bytes()
    assert "can only read" in weft("query", report, statement, status=1).stderr
    assert os.listdir() == [report] and Path(report).read_bytes() == before


def test_a_script_on_standard_input_may_keep_temporary_tables(report):
    script = """\ufeff-- lengths\r
        CREATE TEMP TABLE t AS SELECT end - start AS length FROM OSRT_API;\r
        CREATE INDEX temp.i ON t (length);
        CREATE TEMP VIEW v AS SELECT median(length) AS m FROM t;
        SELECT m FROM v; -- the end"""
    assert weft("query", "-f", "csv", report, input=script).stdout == "m\n1000000.0\n"
    both = weft("query", "-f", "json", report, "-", input="SELECT 1 AS a; SELECT 2 AS b").stdout
    assert [table["rows"] for table in json.loads(both)] == [[{"a": 1}], [{"b": 2}]]


def test_lines_may_end_in_carriage_returns(report):
    script = "-- it's first\r/* and\r' */ SELECT hex('a\rb') AS h -- one\r, 2 AS n\r"
    assert weft("query", "-f", "csv", report, input=script).stdout == "h,n\n610D62,2\n"
    assert "line 5: no such column" in weft("query", report, input=script + ", typo",
                                            status=1).stderr


def test_columns_that_share_a_name_are_all_kept(report):
    text = "SELECT * FROM (SELECT 1 AS a), (SELECT 2 AS a), (SELECT 3 AS a)"
    assert json.loads(weft("query", "-f", "json", report, text).stdout) == [
        {"a": 1, "a:1": 2, "a:2": 3}]


def test_a_long_result_is_whole(report):
    text = """WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT 20000)
        SELECT * FROM n"""
    assert query(report, text) == [(i,) for i in range(20000)]


def test_text_stays_text(report):
    text = f"SELECT CAST(x'{HOSTILE.hex()}' AS TEXT) AS \"=\x1b\""
    assert query(report, text) == [(HOSTILE.decode(errors="replace"),)]
    assert "\x1b" not in weft("query", report, text).stdout
    assert weft("query", "-f", "csv", report, text).stdout.startswith("'=\\x1b\n\"'=a")


@pytest.mark.parametrize("text, status, cause", [
    ("SELECT 1,\n  nope\nFROM OSRT_API", 1, "line 2: no such column: nope"),
    ('SELECT "nope" FROM OSRT_API', 1, "no such column"),
    ("SELECT * FROM NOPE", 1, "sqlite_schema"),
    ("SELECT median(value) FROM StringIds", 1, "median() was given text"),
    ("SELECT percentile(id, 101) FROM StringIds", 1, "from 0 to 100"),
    ("SELECT percentile(id, id) FROM StringIds", 1, "the same percentage"),
    ("S\0E\0L\0E\0C\0T\0", 1, "not UTF-8"),
    ("SELECT id\nFROM StringIds ORDER BY 1 +\u00a0id", 1, "line 2 has a no-break space"),
    ("/* nothing */", 2, "no statement"),
])
def test_a_mistake_gets_one_line(report, text, status, cause):
    failure = weft("query", report, input=text, status=status)
    assert cause in failure.stderr and failure.stderr.count("\n") == 1
    assert failure.stdout == ""
