"""weft stats over many files, and weft-mpi, which must print the same."""

import csv
import io
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from clusters import Host, damage, job
from harness import WEFT, run, sql, weft
from mpi_jobs import LAUNCHERS, WEFT_MPI, launch
from planting import Planted
from stats_support import assert_statistics, assert_summary, report_names


def rows_of(name, *arguments, **options):
    printed = weft("stats", "-f", "csv", "-r", name, *arguments, **options).stdout
    return list(csv.DictReader(io.StringIO(printed)))


def ranges_of(files, where="1"):
    return [(length, "PushPop", ":compute") for file in files
            for length, in sql(file, f"SELECT end - start FROM NVTX_EVENTS WHERE {where}")]


@pytest.fixture
def ranks():
    return job([Host("a"), Host("a"), Host("b"), Host("c"), Host("c")], barriers=True)


def test_ranks_add_up(ranks):
    assert_summary(rows_of("nvtx_sum", *ranks), ranges_of(ranks))
    assert_summary(rows_of("nvtx_sum", "--filter-time", "/95ms", *ranks),
                   ranges_of(ranks, "start <= 95e6"))
    assert len(rows_of("nvtx_sum", "--filter-nvtx", "compute/3", *ranks)) == 1
    assert rows_of("nvtx_sum", "r.0.nsys-rep", "r.1") == rows_of("nvtx_sum", *ranks[:2])
    overview = weft("stats", *ranks).stdout
    assert "NVTX Range Summary of 5 files (nvtx_sum)" in overview
    weft("stats", "-r", "nvtx_sum", "-o", ".", *ranks)
    assert [path.name for path in Path().glob("*.csv")] == ["total_nvtx_sum.csv"]
    tables = json.loads(weft("stats", "-f", "json", "-r", "nvtx_sum", "--total", "false",
                             *ranks).stdout)
    assert [table["file"] for table in tables] == ranks


def test_other_files_add_up_on_request():
    for name, own in (("a", 3), ("b", 1)):
        with Planted() as made:
            made.path = f"{name}.sqlite"
            made.samples(own, ["main", name])
            made.samples(2, ["main", "both"])
    files = ["a.sqlite", "b.sqlite"]
    apart = weft("stats", "-f", "csv", "-r", "cpu_func_sum", *files)
    assert "# cpu_func_sum of b.sqlite" in apart.stdout and "--total true" in apart.stderr
    assert [list(row.values())[:5] for row in rows_of("cpu_func_sum", "--total=true", *files)] == [
        ["50.0", "4", "50.0", "4", "both"], ["37.5", "3", "37.5", "3", "a"],
        ["12.5", "1", "12.5", "1", "b"], ["0.0", "0", "100.0", "8", "main"]]


def test_projections_add_up_with_their_medians():
    for name, lengths in (("a", [10, 20, 90]), ("b", [40])):
        with Planted() as made:
            made.path = f"{name}.sqlite"
            for step, length in enumerate(lengths):
                made.range("step", step * 1000, step * 1000 + 5)
                for _ in range(len(lengths)):
                    call = made.cuda_call("cudaLaunchKernel", step * 1000 + 1, step * 1000 + 2)
                    made.kernel("k", step * 1000 + 10, step * 1000 + 10 + length, call)
    row, = rows_of("nvtx_gpu_proj_sum", "--total", "true", "a.sqlite", "b.sqlite")
    assert_statistics(row, [10, 20, 90, 40], "Proj ")
    assert [row[name] for name in ("Total Proj Time (ns)", "Total GPU Ops", "Avg GPU Ops")] == [
        "160", "10", "2.5"]


def test_a_trace_lists_each_file_in_turn():
    files = job([Host("a"), Host("b")], steps=8300, messages=False)
    assert rows_of("nvtx_pushpop_trace", *files) == [
        {"File": file, **row} for file in files for row in rows_of("nvtx_pushpop_trace", file)]


@pytest.mark.parametrize("folder", [".", "absent"])
def test_values_wait_on_disk_or_else_in_memory(folder):
    files = job([Host("a")], steps=5000, messages=False) * 70
    rows = rows_of("nvtx_sum", *files, env={**os.environ, "TMPDIR": folder})
    assert_summary(rows, ranges_of(files[:1]) * 70)
    assert os.listdir() == files[:1]


def test_a_bad_file_counts_in_no_table(ranks):
    names = "nvtx_sum,nvtx_pushpop_trace,osrt_sum"
    damage(ranks[1], "OSRT_API")
    result = weft("stats", "-f", "csv", "-r", names, "absent", *ranks, status=1)
    assert result.stdout == weft("stats", "-f", "csv", "-r", names, ranks[0], *ranks[2:]).stdout
    assert [line.split(":")[1] for line in result.stderr.splitlines() if "no data" not in line] == [
        " cannot open absent", " r.1.sqlite is damaged", " the totals leave out 2 of the 6 files"]


def test_weft_does_not_link_mpi():
    assert "libmpi" not in run("ldd", WEFT).stdout


def test_rank_sum_compares_the_files(ranks):
    weft("merge", "-o", "merged", *ranks)
    rows = rows_of("rank_sum", *reversed(ranks))
    assert [row["Rank"] for row in rows] == list("01234")
    assert all(row["Imbalance (%)"] for row in rows)
    assert rows == rows_of("rank_sum", "merged.sqlite")


@pytest.fixture(scope="module")
def library():
    """The MPI that weft-mpi was built with."""
    if not WEFT_MPI.exists():
        pytest.skip("weft-mpi was not built, for want of an MPI")
    found = "mpich" if "libmpich" in run("ldd", WEFT_MPI).stdout else "openmpi"
    if not shutil.which(LAUNCHERS[found][0]):
        pytest.skip(f"{LAUNCHERS[found][0]} is not installed")
    return found


def assert_prints_the_same(library, count, *arguments, status=0):
    alone = weft("stats", *arguments, status=status)
    spread = launch(library, "-n", count, WEFT_MPI, "stats", *arguments, status=status)
    assert spread.stdout == alone.stdout
    assert re.findall("^weft.*", spread.stderr, re.MULTILINE) == alone.stderr.splitlines()


@pytest.mark.heavy
def test_weft_mpi_says_what_the_files_of_every_rank_lack(library):
    paths = [f"{i}.sqlite" for i in range(6)]
    for i, path in enumerate(paths):
        with Planted() as report:
            report.path = path
            report.os_call("read", 0, 1000)
            report.add("META_DATA_CAPTURE", name="WEFT_EXIT_STATUS", value=str(i % 2))
    assert weft("stats", "--total", "true", *paths).stdout.count("exit status 1") == 3
    assert_prints_the_same(library, 3, "--total", "true", *paths)


@pytest.mark.heavy
@pytest.mark.parametrize("count", [1, 3, 7])
def test_weft_mpi_prints_what_one_process_does(library, ranks, count):
    assert_prints_the_same(library, count, "-f", "json", "-r", ",".join(report_names()), *ranks)


@pytest.mark.heavy
def test_also_for_exports_and_the_overview(library, exports):
    assert_prints_the_same(library, 3, "--total", "true", *sorted(exports.glob("*.sqlite")))


@pytest.mark.heavy
def test_also_when_it_fails(library, ranks):
    damage(ranks[4], "NVTX_EVENTS")
    assert_prints_the_same(library, 2, "-r", "nvtx_sum", *ranks, status=1)
    assert_prints_the_same(library, 2, "-r", "no_such_sum", *ranks, status=2)
    Path("total_nvtx_sum.csv").touch()
    assert_prints_the_same(library, 2, "-r", "nvtx_sum,rank_sum", "-o", ".", *ranks[:4], status=1)
    assert_prints_the_same(library, 2, "--help")


@pytest.mark.heavy
def test_the_wrong_launcher_is_named(library, ranks):
    other, = set(LAUNCHERS) - {library}
    if not shutil.which(LAUNCHERS[other][0]):
        pytest.skip(f"{LAUNCHERS[other][0]} is not installed")
    result = launch(other, "-n", 2, WEFT_MPI, "stats", *ranks, status=None)
    assert result.returncode and "that MPI's mpirun" in result.stderr
    assert "Summary" not in result.stdout
