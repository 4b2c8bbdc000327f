"""PyTorch on the CPU, from conda-forge."""

import json
import re
from pathlib import Path

import pytest
from harness import run, stats, weft
from why_answer import read_answer

PROGRAMS = Path(__file__).resolve().parent / "programs"


@pytest.fixture(scope="session")
def python():
    folder = run(PROGRAMS.parents[2] / "scripts/fetch-pytorch", timeout=1800).stdout.strip()
    return Path(folder) / "bin/python"


def ranges_of(report):
    return {row["Range"][1:]: int(row["Instances"]) for row in stats(report, "nvtx_sum")}


def test_ranges_change_nothing_that_the_program_sees(python, tmp_path):
    """It prints its results, its own profile, its modules and its path."""
    command = python, "-I", PROGRAMS / "ranges.py"
    traced = weft("profile", "-o", tmp_path / "run", "-s", "none", "-t", "none",
                  "--pytorch=functions-trace,autograd-shapes-nvtx", *command)
    assert traced.stdout == run(*command).stdout
    assert "arning" not in traced.stderr and "--pytorch" not in traced.stderr
    ranges = ranges_of(tmp_path / "run.sqlite")
    assert ranges["SGD.step"] == ranges["backward"] == 5
    assert ranges["Net.forward"] == ranges["Linear.forward"] == 6, "one of them fails"
    assert ranges["aten::tanh_backward, sizes = [[4, 3], [4, 3]]"] == 5
    assert "aten::sin, sizes = [[3]]" not in ranges, "the program's own profiler has that one"
    assert ranges["aten::cos, sizes = [[3]]"] == 1
    assert ranges["aten::erf, sizes = [[3]]"] == 1, "on another thread"


def test_operators_of_a_child_that_has_a_sitecustomize(python, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('customized')\n")
    child = "import torch; [torch.nn.Tanh()(torch.ones(2)) for _ in range(3)]"
    parent = ("import subprocess, sys; print('torch' in sys.modules, flush=True);"
              f"subprocess.run([sys.executable, '-c', {child!r}], env={{'PYTHONPATH': '.'}})")
    result = weft("profile", "-o", "run", "-s", "none", "--pytorch", "autograd-nvtx",
                  python, "-c", parent, cwd=tmp_path)
    assert result.stdout == "False\ncustomized\n"
    ranges = ranges_of(tmp_path / "run.sqlite")
    assert ranges["aten::tanh"] == 3 and "Tanh.forward" not in ranges


def why(folder, *command):
    weft("profile", "-o", "run", *command, cwd=folder, timeout=300)
    answer = read_answer(weft("why", "--filter-nvtx", "loop", folder / "run.sqlite").stdout)
    print(answer.text)
    return answer


def test_a_slow_layer(python, tmp_path):
    answer = why(tmp_path, python, PROGRAMS / "training.py", "layer")
    assert answer.first_on_path.startswith("computing in Gate.forward (training.py:")
    whole = read_answer(weft("why", tmp_path / "run.sqlite").stdout)
    assert any("(training.py:7, importing torch)" in line.text for line in whole.path)


def test_slow_loader_workers(python, tmp_path):
    answer = why(tmp_path, python, PROGRAMS / "training.py", "loader")
    assert "Images.__getitem__" in answer.first_on_path
    assert any(re.match(r"train \(.*DataLoader.* waited .*Images.__getitem__", line.text)
               for line in answer.waits)
    assert any("num_workers" in line.text for line in answer.advice)


def test_a_straggling_rank(python, tmp_path):
    launch = 'for rank in 0 1; do RANK=$rank GLOO_SOCKET_IFNAME=lo "$@" & done; wait'
    answer = why(tmp_path, "sh", "-c", launch, "sh", python, PROGRAMS / "training.py", "ranks")
    assert re.search(r"log_metrics .*rank 1", answer.first_on_path)
    assert any(re.match(r"train \(.*backward.* waited .*log_metrics.*rank 1", line.text)
               for line in answer.waits)
    assert any("rank 1, which is late, in log_metrics" in line.text for line in answer.advice)


def test_a_trace_has_the_totals_of_key_averages(python, tmp_path):
    trace = tmp_path / "trace.json.gz"
    averages = json.loads(run(python, PROGRAMS / "profiled.py", trace).stdout)
    found = {row["Range"][1:]: row for row in stats(trace, "nvtx_sum")}
    # PyTorch folds an operator into a caller of the same name, so only the others compare.
    for name in "load", "aten::linear", "aten::addmm", "aten::relu", "AddmmBackward0":
        count, microseconds = averages[name]
        assert int(found[name]["Instances"]) == count
        assert int(found[name]["Total Time (ns)"]) == pytest.approx(microseconds * 1000, abs=count)
    assert "load" in [row["Name"] for row in stats(trace, "cpu_func_sum")]
