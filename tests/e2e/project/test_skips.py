"""In CI a skip fails unless it is listed, however it comes about."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from harness import ROOT, run

pytestmark = pytest.mark.heavy  # Nothing here runs weft, so the sanitizers have nothing to see.

WAYS = {
    "in_the_body": "def test(): pytest.skip('no comet')",
    "by_a_mark": "@pytest.mark.skipif(True, reason='no comet')\ndef test(): pass",
    "in_a_fixture": "@pytest.fixture(scope='session')\ndef comet(): pytest.skip('no comet')\n"
                    "def test(comet): pass",
    "by_a_modules_mark": "pytestmark = pytest.mark.skip('no comet')\ndef test(): pass",
    "on_import": "pytest.skip('no comet', allow_module_level=True)",
    "as_an_expected_failure": "@pytest.mark.xfail(reason='no comet')\ndef test(): assert False",
}

UNIT_TEST = """#include "unit/unit.h"
TEST(comets_are_counted) { SKIP; }
int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(comets_are_counted)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}"""


def allowing(patterns):
    """The environment for a run with that list, or with none."""
    Path("list").write_text(patterns or "")
    return {**os.environ, "WEFT_ALLOWED_SKIPS": "" if patterns is None else os.path.abspath("list")}


def pytest_output(ways, patterns, *flags, status):
    shutil.copy(ROOT / "tests/conftest.py", ".")
    Path("test_runs.py").write_text("def test(): pass")
    for way in ways:
        Path(f"test_{way}.py").write_text("import pytest\n" + WAYS[way])
    return run(sys.executable, "-m", "pytest", *flags, env=allowing(patterns), status=status).stdout


@pytest.mark.parametrize("patterns", [None, "test_*: no comet"])
def test_pytest_skips_without_a_list_or_by_it(patterns):
    assert "1 passed, 5 skipped, 1 xfailed" in pytest_output(WAYS, patterns, status=0)


def test_each_unlisted_skip_is_named():
    patterns = "*: no moon\ntest_other.py*: no comet\n# *\n\n"
    output = pytest_output(WAYS, patterns, "-n", "2", status=1)
    for way in WAYS:
        assert f"list: test_{way}.py" in output


@pytest.mark.parametrize("way, flags, status", [
    ("in_a_fixture", [], 1), ("as_an_expected_failure", [], 1),
    ("on_import", [], 2), ("on_import", ["-n", "1"], 1)])
def test_one_unlisted_skip_fails_the_run(way, flags, status):
    assert "this skip is not in" in pytest_output([way], "", *flags, status=status)


def build_unit_test(skip, **options):
    Path("unit.c").write_text(UNIT_TEST)
    return run("gcc", f"-I{ROOT}/tests", f"-DSKIP={skip}", "unit.c", "-lcmocka", "-o", "unit",
               **options)


def test_a_unit_test_obeys_the_same_list():
    build_unit_test('skip_because("no comet")')
    for patterns in None, "# Rare.\ncomets_*: no comet\n":
        assert "SKIPPED" in run("./unit", env=allowing(patterns)).stdout
    for patterns in "", "*: no moon\nother: no comet\n":
        result = run("./unit", env=allowing(patterns), status=1)
        assert "list: comets_are_counted: no comet" in result.stdout + result.stderr


def test_a_unit_test_cannot_skip_without_a_reason():
    assert "skip" in build_unit_test("skip()", status=1).stderr


def test_ci_names_the_list():
    Path("make").write_text('#!/bin/sh\necho "$WEFT_ALLOWED_SKIPS"\n')
    Path("make").chmod(0o755)
    environment = {**allowing(None), "PATH": f"{os.getcwd()}:{os.environ['PATH']}"}
    shown = run(ROOT / ".ci/run", env=environment).stdout
    assert {Path(line).resolve() for line in shown.splitlines()} == {
        ROOT / "tests/allowed-skips.txt"}
