"""Command lines, peak memory and ranks, from real processes."""

import os
import shlex
import sys
from pathlib import Path

import pytest
from harness import sql, stats, weft
from recording import REPORT, both_samplers, profile, program

PYTHON = [sys.executable, "-S", "-E"]


def processes(*flags):
    return stats(REPORT, "process_sum", *flags)


def by_name():
    return {row["Name"]: row for row in processes()}


@both_samplers
def test_every_short_process_has_its_words(sampler):
    profile("sh", "-c", 'for i in $(seq 200); do /bin/true "$i" "a b"; done', sampler=sampler)
    rows = processes()
    assert list(rows[0])[:5] == [
        "Wall Time (ns)", "CPU Time (ns)", "Peak RSS (MB)", "PID", "Command"]
    trues = [row for row in rows if row["Name"] == "true"]
    assert sorted(shlex.split(row["Command"]) for row in trues) == sorted(
        ["/bin/true", str(i), "a b"] for i in range(1, 201))
    assert {row["Parent"] for row in trues} == {rows[0]["PID"]}
    assert all(0.1 < float(row["Peak RSS (MB)"]) < 50 for row in trues)


@both_samplers
def test_each_exec_is_kept_and_a_fork_has_its_parents_command(sampler):
    Path("job.sh").write_text("(: ; :); exec env /bin/true last")
    profile("sh", "job.sh", sampler=sampler)
    first, fork = sql(REPORT, """SELECT group_concat(command, ' > ') FROM WEFT_COMMANDS
        GROUP BY globalPid ORDER BY min(start)""")
    assert first == ("sh job.sh > env /bin/true last > /bin/true last",)
    assert fork == ("sh job.sh",)


@pytest.mark.parametrize("choice, shown", [("masked", "/bin/true --password ***"),
                                           ("full", "/bin/true --password ***"),
                                           ("none", "true")])
def test_the_secret_of_a_child(choice, shown):
    Path("job.sh").write_text("/bin/true --password hunter2; :")
    profile("sh", "job.sh", flags=f"--command-lines {choice}")
    assert by_name()["true"]["Command"] == shown
    # A full command line is for a query alone, and every other reader masks it.
    assert (b"hunter2" in Path(REPORT).read_bytes()) == (choice == "full")


def test_a_command_that_is_too_long_is_cut_between_words():
    profile("sh", "-c", "/bin/true $(seq 20000); :")
    words = by_name()["true"]["Command"].split()
    assert words[-1] == "..." and len(words) > 10000
    assert words[1:-1] == [str(i) for i in range(1, len(words) - 1)]


@both_samplers
def test_a_child_does_not_take_the_peak_of_its_parent(sampler):
    Path("big.py").write_text("import subprocess\nx = b'x' * 200_000_000\n"
                              "subprocess.run(['/bin/true'])\ndel x\n")
    profile(*PYTHON, "big.py", sampler=sampler)
    parent, child = processes()
    assert 200 < float(parent["Peak RSS (MB)"]) < 300
    assert float(child["Peak RSS (MB)"]) < 50


@both_samplers
def test_a_title(sampler):
    profile(program("titled.c"), "title", "--padding-for-the-title", sampler=sampler)
    assert [row["Name"] for row in processes()] == ["titled title", "server: writer"]


def test_a_program_without_the_probes_is_read_from_proc():
    # It ends once its words are in the journal.
    static = program("titled.c", "-static")
    profile("sh", "-c", f'{static} "wai"t --token s3cret"" run.weft-journal; :', sampler="perf")
    assert by_name()["titled wait"]["Command"] == f"{static} wait --token *** run.weft-journal"


def test_a_build_names_its_source_files():
    Path("slow.c").write_text("int slow;")
    profile("gcc", "-c", "slow.c")
    assert set(by_name()) == {"gcc slow.c", "cc1 slow.c", "as slow.o"}
    assert [row["Name"] for row in processes("--filter-process", "cc1")] == ["cc1 slow.c"]
    assert "Process Summary" in weft("stats", REPORT).stdout


@both_samplers
def test_a_rank_is_not_its_wrapper_nor_its_worker(sampler):
    Path("train.py").write_text("import os\nsum(range(5_000_000))\n"
                                "if os.fork(): os.wait()\nelse: os._exit(0)\n")
    wrapped = shlex.quote(shlex.join([*PYTHON, "train.py"]) + "; :")
    profile("sh", "-c", f"RANK=2 sh -c {wrapped} & RANK=3 sh -c {wrapped}; wait", sampler=sampler,
            env={**os.environ, "SLURM_PROCID": "1"})
    ranked = [row for row in processes() if row["Rank"]]
    assert sorted(row["Rank"] for row in ranked) == ["2", "3"]
    assert all(row["Name"].endswith(" train.py") and "sh" not in row["Name"] for row in ranked)
    assert len(processes("--filter-rank", "3")) == 3


def test_why_takes_the_files_of_ranks():
    for rank, seconds in enumerate(["0", "0.05"]):
        weft("profile", "-o", "r.%q{SLURM_PROCID}", "sleep", seconds,
             env={**os.environ, "SLURM_PROCID": str(rank)})
    weft("merge", "-o", "job", "r.0.sqlite", "r.1.sqlite")
    assert {row["Rank"]: row["Command"] for row in stats("job.sqlite", "process_sum")} == {
        "0": "sleep 0", "1": "sleep 0.05"}
    assert weft("why", "r.0.sqlite", "r.1.sqlite").stdout == weft("why", "job.sqlite").stdout
    total = stats("r.0.sqlite", "process_sum", "--total", "true", "--filter-rank=1", "r.1.sqlite")
    assert [row["Command"] for row in total] == ["sleep 0.05"]


def test_a_batch_script_is_no_rank():
    profile("true", env={**os.environ, "SLURM_PROCID": "0", "SLURM_JOB_ID": "7"})
    assert processes()[0]["Rank"] == ""


def test_a_plus_keeps_the_default_traces():
    for traces, has_calls in ("+openmp", True), ("nvtx,+openmp", True), ("openmp", False):
        profile("sleep", "0.01", flags=f"-t {traces}")
        assert bool(stats(REPORT, "osrt_sum")) == has_calls
    assert "'+nothing'" in weft("profile", "-t", "+nothing", "true", status=2).stderr
