"""Every reader shows Python frames in place of the interpreter's, and can show those instead."""

import re
import sys
from pathlib import Path

import pytest
from harness import stats, weft
from outside_readers import pprof
from viewing import Viewer

SOURCE = """\
class Net:
    def forward(self, count):
        while count: count -= 1
def train(count):
    Net().forward(count)
train(COUNT)
"""
EVALUATOR = "_PyEval_EvalFrameDefault"


def record(report, count=6_000_000, *flags):
    source = report.with_suffix("") / "net.py"
    source.parent.mkdir()
    source.write_text(SOURCE.replace("COUNT", str(count)))
    weft("profile", "-o", report, *flags, sys.executable, source)
    return report


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return record(tmp_path_factory.mktemp("python") / "run.sqlite")


def test_summaries(report):
    functions = stats(report, "cpu_func_sum")
    assert (functions[0]["Name"], functions[0]["Module"]) == ("Net.forward", "net.py")
    assert "net.py:3" in ":".join(stats(report, "cpu_line_sum")[0].values())
    tree = weft("stats", "-r", "cpu_tree", report).stdout
    assert re.search(r"<module> in net.py.*\n.*train.*\n.*Net.forward", tree)


def test_the_native_view_has_the_same_samples_and_no_python(report):
    folded, native = (stats(report, "cpu_func_sum", "--frames", view)
                      for view in ("python", "native"))
    assert len({sum(int(row["Self Samples"]) for row in rows) for rows in (folded, native)}) == 1
    assert not [row for row in native if row["Module"].endswith(".py")]
    share = {row["Name"]: float(row["Total (%)"]) for row in native}
    assert share[EVALUATOR] > 80
    assert all(float(row["Total (%)"]) < 10 for row in folded if row["Name"] == EVALUATOR)
    assert "'c'" in weft("why", "--frames", "c", report, status=2).stderr


def test_source(report):
    hot = re.compile(r"^ +[89]\d\.\d% +[\d.]+% +3 +while count", re.MULTILINE)
    assert hot.search(weft("annotate", report).stdout)
    assert hot.search(weft("annotate", report, "forward").stdout)
    with Viewer(report) as viewer:
        listing = viewer.get("source")["listing"]
    assert max(listing["lines"], key=lambda line: line[1])[3].strip() == "while count: count -= 1"
    with Viewer(report, ("--no-browser", "--frames", "native")) as viewer:
        assert not [file for file in viewer.get("source")["files"] if ".py" in file["path"]]


def test_exports(report):
    assert ";train;Net.forward " in weft("export", "-t", "folded", "-o", "-", report).stdout
    for kind in "flamegraph", "chrome", "perfetto":
        for view in "python", "native":
            weft("export", "-t", kind, "--frames", view, "-f", "true", "-o", "out", report)
            assert (b"Net.forward" in Path("out").read_bytes()) == (view == "python"), kind
    weft("export", "-t", "pprof", "-o", "out.pb.gz", report)
    assert re.search(r"Net.forward \S*net.py:3", pprof("out.pb.gz", "-top", "-lines"))


def test_a_flat_profile_counts_the_interpreters_instructions(report):
    for view in "python", "native":
        weft("export", "-t", "hpcrun-flat", "--frames", view, "-o", view, report)
    assert Path("python").read_bytes() == Path("native").read_bytes()


def test_a_merge_keeps_them(report):
    weft("merge", "-o", "both.sqlite", report, record(Path("other.sqlite").resolve()))
    assert stats("both.sqlite", "cpu_func_sum")[0]["Name"] == "Net.forward"


def test_diff_compares_python_functions(report):
    text = weft("diff", report, record(Path("new.sqlite").resolve(), 24_000_000)).stdout
    assert "Function Net.forward went from" in text and "native" not in text


def test_diff_compares_native_functions_where_a_side_has_no_others(report):
    old = record(Path("old.sqlite").resolve(), 6_000_000, "--python-sampling", "false")
    text = " ".join(weft("diff", "--flamegraph", "diff.svg", old, report).stdout.split())
    assert "the native ones are compared" in text
    for shown in text, Path("diff.svg").read_text():
        assert "Net.forward" not in shown
    assert EVALUATOR in weft("diff", "-f", "csv", old, report).stdout
