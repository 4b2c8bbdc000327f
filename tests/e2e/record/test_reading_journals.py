"""A run that has only a journal is read from that."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import ROOT, WEFT, run, sql, stats, weft
from mpi_jobs import WEFT_MPI, both_libraries, launch, mpi_program, profile_ranks
from recording import REPORT, diagnostics, in_namespaces, profile, profiling, program
from viewing import Viewer

JOURNAL = "run.weft-journal"
READERS = [
    "stats -r osrt_sum,nvtx_sum,cpu_func_sum -f csv {}",
    "stats -r osrt_sum --total true -f csv {} {}",
    "analyze -f csv {}",
    "why {}",
    "diff -f csv {} {}",
    "export -t chrome -o - {}",
    "export -t json -o - {}",
    "query -f csv {} SELECT(count(*))FROM(OSRT_API)",
    "annotate {} main",
]


def wait_for_ticks(recorder):
    for _ in range(100):
        recorder.stdout.readline()


@pytest.fixture(scope="module")
def killed_run(tmp_path_factory):
    """A folder with the journal of a killed run, and the report that `weft recover` makes of it."""
    folder = tmp_path_factory.mktemp("killed")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        with profiling(program("endings.c", "-g"), "ticking", flags="--sampling-frequency 20000") \
                as recorder:
            wait_for_ticks(recorder)
            os.killpg(recorder.pid, signal.SIGKILL)
        assert os.listdir() == [JOURNAL]
        shutil.copy(JOURNAL, "recovered.weft-journal")
        weft("recover", "recovered")
    return folder


@pytest.fixture
def journal(killed_run):
    shutil.copy(killed_run / JOURNAL, JOURNAL)


def ticks(name):
    return {row["Range"]: int(row["Instances"]) for row in stats(name, "nvtx_sum")}[":tick"]


@pytest.mark.parametrize("command", READERS)
def test_a_reader_prints_what_it_would_of_the_recovered_report(killed_run, journal, command):
    result = weft(*command.replace("{}", "run").split())
    assert os.listdir() == [JOURNAL] and JOURNAL in result.stderr
    shutil.copy(killed_run / "recovered.sqlite", REPORT)
    os.remove(JOURNAL)
    expected = weft(*command.replace("{}", "run").split()).stdout
    assert result.stdout.replace(JOURNAL, REPORT).split() == expected.split()


@pytest.mark.parametrize("name", ["run", "run.sqlite", "run.nsys-rep", JOURNAL])
def test_each_name_of_the_run_finds_it_and_it_is_partial(journal, name):
    assert ticks(name) >= 50
    assert any("partial" in row["Text"] for row in stats(name, "diagnostics"))


def test_the_viewer_and_a_merge_read_it(journal):
    with Viewer("run") as viewer:
        assert viewer.find("tick")
    weft("merge", "-o", "merged", "run")
    assert "partial" in diagnostics("merged.sqlite") and ticks("merged") == ticks("run")


def test_files_made_from_it_are_named_after_the_run(journal):
    weft("export", "-t", "json", "run")
    weft("stats", "-r", "osrt_sum", "-o", ".", "run")
    assert sorted(os.listdir()) == ["run.jsonl", JOURNAL, "run_osrt_sum.csv"]


def test_a_folder_of_runs_to_compare_may_hold_journals(killed_run):
    for side in "old", "new":
        os.mkdir(side)
        shutil.copy(killed_run / JOURNAL, side)
    assert "tick" in weft("diff", "-f", "csv", "old", "new").stdout


def test_a_pattern_that_matches_no_report_is_told_of_the_journals(journal):
    assert "give r*.weft-journal instead" in weft("stats", "r*.sqlite", status=1).stderr


def test_it_is_found_in_the_folder_for_journals(killed_run, monkeypatch):
    monkeypatch.setenv("WEFT_JOURNAL_DIR", str(killed_run))
    assert ticks("run") >= 50 and os.listdir() == []


def test_it_is_read_where_nothing_can_be_written(journal, tmp_path):
    script = 'mount --bind . . && mount -o remount,bind,ro "$PWD" && cd "$PWD" && exec "$@"'
    result = run(*in_namespaces("--mount"), "sh", "-c", script, "-", WEFT, "stats", "run",
                 env={**os.environ, "TMPDIR": str(tmp_path)})
    assert "tick" in result.stdout


def test_a_run_is_read_while_it_is_recorded_and_loses_nothing_by_that():
    with profiling(program("endings.c"), "ticking") as recorder:
        wait_for_ticks(recorder)
        assert "still being recorded" in weft("stats", "run").stderr
        so_far = ticks("run")
        wait_for_ticks(recorder)
        recorder.terminate()
        recorder.wait(60)
    assert os.listdir() == [REPORT] and "partial" not in diagnostics()
    assert 50 <= so_far < ticks("run")


def test_a_later_run_is_not_hidden_by_the_report_that_it_was_to_replace(killed_run):
    profile("true")
    os.utime(REPORT, (1, 1))
    shutil.copy(killed_run / JOURNAL, JOURNAL)
    assert ticks("run") >= 50
    result = weft("stats", REPORT)
    assert "tick" not in result.stdout and f"{JOURNAL} holds a later run" in result.stderr


def test_a_journal_that_is_cut_anywhere_damaged_or_something_else_is_no_crash():
    whole = (ROOT / "tests/data/version-1.weft-journal").read_bytes()
    for size in 0, 5, 12, 30, len(whole) // 2:
        Path(JOURNAL).write_bytes(whole[:size])
        assert any("partial" in row["Text"] for row in stats("run", "diagnostics"))
    Path(JOURNAL).write_bytes(whole[:-3] + b"xxx")
    assert "is damaged at byte" in weft("stats", "run").stderr
    Path(JOURNAL).write_text("some other file")
    assert "not a weft journal" in weft("stats", "run", status=1).stderr


@pytest.mark.heavy
@both_libraries
def test_the_ranks_of_an_aborted_job_are_read_by_their_names(library):
    job = mpi_program(library, "mpi_abort.c")
    assert profile_ranks(library, 3, job, status=None).returncode
    assert not list(Path().glob("*.part-*"))
    names = ["r.0", "r.1", "r.2"]
    weft("merge", "-o", "job", *names)
    assert sql("job.sqlite", "SELECT rank FROM MPI_RANKS ORDER BY 1") == [(0,), (1,), (2,)]
    flags = ["stats", "-r", "mpi_event_sum", "-f", "csv", *names]
    total = weft(*flags).stdout
    assert "MPI_Allreduce" in total
    if library == "openmpi" and WEFT_MPI.exists():
        assert launch(library, "-n", 2, WEFT_MPI, *flags).stdout == total
