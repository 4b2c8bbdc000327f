"""weft profile as a command: its flags, files, streams and exit status."""

import os
import re
import shlex
import socket
import sqlite3
from pathlib import Path

import pytest
from harness import BUILD, WEFT, longer_and_longer, run, sql, stats, weft
from recording import REPORT, diagnostics, has_table, profile, profiling, program, value


def files():
    return sorted(os.listdir())


def test_the_example_gets_its_summary():
    result = profile(BUILD / "examples/pipeline", flags="--stats true")
    assert result.stdout.startswith("120 tiles")
    for name in "cpu_func_sum", "thread_sum", "nvtx_sum", "osrt_sum", "write_tile", "worker 3":
        assert name in result.stdout
    assert {row["Instances"] for row in stats(REPORT, "nvtx_sum")} == {"120"}
    assert sql(REPORT, "PRAGMA integrity_check") == [("ok",)]
    assert files() == [REPORT]
    assert "checksum ^= compress(pixels);" in weft("annotate", REPORT, "write_tile").stdout


def test_streams_and_status_are_the_programs():
    result = profile("sh", "-c", "cat; echo err >&2; exit 42", input="in\n", status=42)
    assert result.stdout == "in\n"
    assert "err\n" in result.stderr
    profile("sh", "-c", "kill -SEGV $$", status=139)


def test_flags_end_at_the_program():
    assert weft("profile", "echo", "-o", "x", "--", "--help").stdout == "-o x -- --help\n"
    assert weft("profile", "--output=b", "--", "echo", "--", "-f").stdout == "-- -f\n"
    assert files() == ["b.sqlite", "report1.sqlite"]


def test_a_value_may_touch_its_letter():
    weft("profile", "-snone", "-ob", "true")
    assert weft("stats", "-qfcsv", "-rcpu_func_sum", "b.sqlite").stdout.count("\n") == 1


def test_output_names():
    for flags in [], [], ["-o", "a.nsys-rep"], ["-o", "b.sqlite"], ["-o", "%h.%q{RANK}.100%%"]:
        weft("profile", *flags, "true", env={**os.environ, "RANK": "7"})
    stems = ["a", "b", "report1", "report2", f"{socket.gethostname()}.7.100%"]
    assert files() == sorted(f"{stem}.sqlite" for stem in stems)


@pytest.mark.parametrize(
    "flags, status, cause",
    [
        (["--no-such-flag"], 2, "--no-such-flag"),
        (["--sampling-freq=10"], 2, "no flag --sampling-freq;"),
        (["-Z"], 2, "no flag -Z;"),
        (["-f"], 2, "takes true or false, not 'touch'"),
        (["-t", "osrt,nope"], 2, "nope"),
        (["--stats", "maybe"], 2, "maybe"),
        (["-d", "-1"], 2, "--duration"),
        (["--sampling-frequency", "0"], 2, "--sampling-frequency"),
        (["--kill", "gently"], 2, "gently"),
        (["--capture-range-end", "stop:2"], 2, "stop:2"),
        (["-c", "nvtx"], 2, "--nvtx-capture"),
        (["-e", "NAME"], 2, "NAME=VALUE"),
        (["-o", "%q{NOT_SET_ANYWHERE}"], 2, "NOT_SET_ANYWHERE"),
        (["-o", "no/folder"], 1, "no/folder.sqlite: No such file"),
        (["-o", "taken"], 1, "--force-overwrite"),
    ],
)
def test_refusals_come_before_the_program_runs(flags, status, cause):
    Path("taken.sqlite").write_text("precious")
    result = weft("profile", *flags, "touch", "ran", status=status)
    assert cause in result.stderr and result.stderr.count("\n") == 1
    assert files() == ["taken.sqlite"] and Path("taken.sqlite").read_text() == "precious"


def test_a_program_that_cannot_run_leaves_nothing_and_replaces_nothing():
    Path(REPORT).write_text("precious")
    assert "no such program" in profile("no-such-program", status=127).stderr
    assert "Permission denied" in profile(f"./{REPORT}", status=126).stderr
    assert files() == [REPORT] and Path(REPORT).read_text() == "precious"


def test_an_nsys_command_line_works_and_says_what_it_lost():
    flags = "-w true -x true -t cuda,cusparse,osrt --gpu-video-devices=all"
    flags += " --cuda-memory-usage false"
    said = profile("true", flags=f"{flags} --export=sqlite --force-export true").stderr
    for text in said, diagnostics():
        assert "--gpu-video-devices all" in text and "--trace cusparse" in text
        assert "memory-usage" not in text and "show-output" not in text


@pytest.mark.parametrize("ending, steps", [
    ("--stop-on-range-end=false", 3),
    ("--capture-range-end=repeat:2:sync", 2),
    ("--capture-range-end=repeat::defer", 3),
])
def test_other_spellings_from_job_scripts(ending, steps):
    flags = f"-t cuda-sw --cudabacktrace-threshold=10000 -c nvtx -p work {ending}"
    said = profile(program("planted.c"), "steps", 3, flags=flags).stderr
    assert "--trace cuda-sw is taken as cuda" in said
    assert value("SELECT count(*) FROM NVTX_EVENTS WHERE text = 'work'") == steps


def test_variables_reach_the_program_but_not_the_report():
    flags = ["-e", "FIRST=1,2,SECOND=hunter2", "-e", "THIRD="]
    result = profile("printenv", "FIRST", "SECOND", "THIRD", flags=flags)
    assert result.stdout == "1,2\nhunter2\n\n"
    assert b"hunter2" not in Path(REPORT).read_bytes()


def test_sources_can_be_turned_off():
    planted = program("planted.c")
    profile(planted, "steps", 1, flags="-t none -s none --cpuctxsw none")
    assert not any(map(has_table, ["OSRT_API", "NVTX_EVENTS", "COMPOSITE_EVENTS", "SCHED_EVENTS"]))
    assert value("SELECT name FROM PROCESSES") == "planted"
    profile(planted, "steps", 1, flags="-t nvtx")
    assert has_table("NVTX_EVENTS") and not has_table("OSRT_API")


def test_captured_output_is_passed_on_and_stored():
    script = "seq 30000; printf 'bad \\377' >&2"
    result = profile("sh", "-c", script, flags="--capture-output true")
    stored = dict(
        sql(
            REPORT,
            """SELECT n.value, c.value FROM ProcessStreams
               JOIN StringIds n ON n.id = filenameId JOIN StringIds c ON c.id = contentId""",
        )
    )
    assert stored == {"stdout": result.stdout, "stderr": "bad \ufffd"}
    assert result.stdout.endswith("\n30000\n")


@pytest.mark.parametrize("capture", ["true", "false"])
def test_a_reader_that_stops_still_ends_the_program(capture):
    pipeline = f"set -o pipefail; '{WEFT}' profile -o run --capture-output {capture} yes | head -1"
    assert run("bash", "-c", pipeline, status=141).stdout == "y\n"
    assert has_table("PROCESSES")


def test_the_program_inherits_what_weft_did():
    script = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -a; umask; ls /proc/self/fd; nice"
    setting = "trap '' HUP CHLD; ulimit -Sn 100; exec 7</dev/null; exec \"$@\""
    alone = run("bash", "-c", setting, "-", "sh", "-c", script)
    profiled = run("bash", "-c", setting, "-", WEFT, "profile", "sh", "-c", script)
    assert profiled.stdout == alone.stdout


def test_closed_standard_streams_do_not_spoil_the_report():
    run("sh", "-c", f"'{WEFT}' profile -o run -t cusparse sleep 0.1 <&- >&- 2>&-")
    assert sqlite3.connect(REPORT).execute("PRAGMA integrity_check").fetchone() == ("ok",)
    assert "--trace cusparse" in diagnostics() and "partial" not in diagnostics()


def test_every_command_has_help_with_an_example():
    listed = [line.split()[0] for line in weft("--help").stdout.split("\n\n")[2].splitlines()]
    assert {"profile", "stats", "recover", "status"} < set(listed)
    for command in listed:
        assert f"Example:\n  weft {command}" in weft(command, "--help").stdout


def test_a_flag_without_its_value_is_named():
    assert "--output needs a value" in weft("profile", "-o", status=2).stderr


def test_the_shells_own_children_are_neither_awaited_nor_killed():
    program_words = "sh -c 'trap \"echo last; exit\" TERM; sleep 100 & echo ready; wait'"
    for seconds in longer_and_longer(0.3):
        script = f"""'{WEFT}' profile -d {seconds} {program_words} > >(cat); wait
                     '{WEFT}' profile --wait all echo hi > >(cat); wait"""
        said = run("bash", "-c", script, timeout=60).stdout.split()
        if "ready" in said:
            break
    assert sorted(said) == ["hi", "last", "ready"]


def test_a_slow_reader_loses_no_captured_output():
    run("sh", "-c", f"'{WEFT}' profile -o run --capture-output true seq 20000 | (sleep 1.2; cat)")
    stored = value("SELECT value FROM ProcessStreams JOIN StringIds ON id = contentId")
    assert stored.endswith("\n20000\n") and "left running" not in diagnostics()


def test_inherited_descriptors_are_closed_before_a_thread_could_open_its_own():
    shim = program("first_thread.c", "-shared", "-fPIC")
    command = "env", f"LD_PRELOAD={shim}", WEFT, "profile", "-e", "LD_PRELOAD=", "true"
    assert "first thread: 7 is gone" in run("sh", "-c", '"$@" 7</dev/null', "-", *command).stderr


@pytest.mark.parametrize("capture", ["true", "false"])
def test_closing_its_output_is_seen_while_the_program_runs(capture):
    flags = f"--capture-output {capture}"
    with profiling("sh", "-c", "exec >&-; read line", flags=flags) as recorder:
        assert recorder.stdout.read() == ""
        recorder.stdin.write("go\n")
        recorder.stdin.close()
        assert recorder.wait(60) == 0
    assert value("SELECT value FROM META_DATA_CAPTURE WHERE name = 'WEFT_EXIT_STATUS'") == "0"


def test_a_program_that_suspends_itself_gives_the_shell_its_prompt_back():
    script = f"""set -m; '{WEFT}' profile -o run sh -c 'kill -TSTP $$; echo resumed'
                 echo prompt $?; fg >/dev/null; echo status $?"""
    shown = run("script", "-qc", shlex.join(["bash", "-c", script]), "/dev/null", timeout=30).stdout
    assert re.search("prompt 148.*resumed.*status 0", shown, re.DOTALL)
