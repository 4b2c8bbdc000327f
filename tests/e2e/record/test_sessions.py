"""launch, start, stop, cancel, shutdown and sessions; --keep-last, snapshot and --snapshot-when."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from harness import longer_and_longer, sql, stats, wait_until, weft
from recording import (
    MS,
    NOBODY,
    both_samplers,
    calls,
    diagnostics,
    launcher,
    needs_root,
    program,
    range_counts,
    sampled_stacks,
    share,
    value,
)

FOLDER = Path("sessions")


@pytest.fixture(autouse=True)
def own_sessions(tmp_path, monkeypatch):
    monkeypatch.setenv("WEFT_SESSIONS_DIR", str(tmp_path / FOLDER))


class Service:
    def __init__(self, process):
        self.process = process

    def do(self, *lines):
        for line in lines:
            print(line, file=self.process.stdin, flush=True)
            assert self.process.stdout.readline() == "ok\n"

    def finish(self, last_words=""):
        """What weft said, and its status."""
        said = self.process.communicate(last_words, timeout=60)[1]
        assert "runtime error" not in said and "Sanitizer" not in said, said
        return said, self.process.returncode


@contextmanager
def service(command, sampler=None, instead=None):
    words = [*launcher(sampler), *command.split(), *(instead or [program("service.c")])]
    pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
    with subprocess.Popen(words, text=True, start_new_session=True, **pipes) as process:
        try:
            running = Service(process)
            running.do("nothing")
            yield running
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def refusal(command, status=1):
    return weft(*command.split(), status=status).stderr


def sessions():
    listed = json.loads(weft("sessions", "list", "--format", "json").stdout)
    return {row["Name"]: row["State"] for row in listed}


def duration(report):
    return value("SELECT duration FROM ANALYSIS_DETAILS", report=report)


def ranges(report):
    """For each range: whether it was open at the start, and whether at the end."""
    query = "SELECT text, start = 0, end IS NULL FROM NVTX_EVENTS WHERE eventType IN (59, 60)"
    rows = sql(report, query)
    assert len({text for text, *_ in rows}) == len(rows)
    return {text: tuple(borders) for text, *borders in rows}


def spinners(report):
    return {name for stack in sampled_stacks(report) for name in stack if name.startswith("spin_")}


def paths(report):
    return {Path(row["Path"]).name for row in stats(report, "io_sum")}


def assert_stands_alone(report):
    """It has the thread that did nothing in it, and nothing outside its time or without a name."""
    assert [(c["start"], c["end"], c["stack"][1]) for c in calls("read", report)] == [
        (0, duration(report), "wait_for_ever")]
    threads = {row["Name"]: row for row in stats(report, "thread_sum")}
    assert int(threads["sleeper"]["Blocked (ns)"]) == duration(report)
    awaited = sql(report, """SELECT filePath FROM WEFT_WAITS
                             LEFT JOIN OSRT_FILE_ACCESS_DESCRIPTORS USING (fileAccessId)
                             WHERE fileAccessId""")
    assert "never" in {Path(path).name for (path,) in awaited}
    assert not sql(report, "SELECT * FROM OSRT_API WHERE end = 0 OR end > ?", duration(report))
    assert not sql(report, """SELECT * FROM OSRT_API WHERE end - start > 100000
                              AND callchainId NOT IN (SELECT id FROM WEFT_STACKS)""")
    assert "partial" not in diagnostics(report) and "unmatched" not in diagnostics(report)


@both_samplers
def test_each_start_and_stop_gives_a_report_of_that_time_alone(sampler):
    long_name = "long " * 100 + "name"
    with service("launch --session-new db", sampler) as db:
        db.do("name dispatcher", "push outer", "push over before", "pop", f"push {long_name}",
              "begin started", "second 30", "touch before")
        assert sessions() == {"db": "idle"}
        weft("start", "--session", "db", "-o", "one")
        assert sessions() == {"db": "recording"}
        db.do("pop", "push in one", "first 100", "touch in-one", "pop", "push across")
        assert "one.sqlite" in weft("stop", "--session", "db").stderr
        db.do("push between", "pop", "push late", "touch between", "first 30")
        weft("start", "-o", "discarded")
        db.do("first 30")
        weft("cancel")
        Path("elsewhere").mkdir()
        weft("start", "--stats", "true", cwd="elsewhere")
        db.do("pop", "pop", "end", "second 100", "touch in-two")
        assert "nvtx_sum" in weft("stop").stdout
        assert db.finish()[1] == 7
    one, two = "one.sqlite", "elsewhere/report1.sqlite"
    always = {"idle all along": (1, 1), "outer": (1, 1)}
    assert ranges(one) == {**always, long_name: (1, 0), "started": (1, 1), "in one": (0, 0),
                           "across": (0, 1)}
    assert ranges(two) == {**always, "started": (1, 0), "across": (1, 0), "late": (1, 0)}
    assert (spinners(one), spinners(two)) == ({"spin_first"}, {"spin_second"})
    files = {"before", "in-one", "between", "in-two"}
    assert (paths(one) & files, paths(two) & files) == ({"in-one"}, {"in-two"})
    for report in one, two:
        assert_stands_alone(report)
        assert "dispatcher" in {row["Name"] for row in stats(report, "thread_sum")}
        assert "service" in stats(report, "process_sum")[0]["Command"]
    assert not [*Path().glob("discarded*"), *Path().rglob("*journal"), *FOLDER.iterdir()]


def test_outside_a_window_the_program_sends_nothing():
    """With the recorder stopped, a full ring would drop events, and the report would say so."""
    with service("launch") as db:
        db.process.send_signal(signal.SIGSTOP)
        db.do("push outer", "flood 300000", "push inner")
        db.process.send_signal(signal.SIGCONT)
        weft("start", "-o", "run")
        db.do("flood 1000", "pop")
        said = db.finish()[0]
    assert "dropped" not in said and "lost" not in said
    assert range_counts() == {"idle all along": 0, "outer": 0, "inner": 1, "quick": 1000}


def test_ranges_that_cross_the_borders_of_a_recording_end_with_it():
    with service("launch") as db:
        db.do("restless")
        for name in "abcd":
            weft("start", "-o", name)
            db.do("first 5")
            weft("stop")
    for report in (f"{name}.sqlite" for name in "abcd"):
        spans = sql(report, """SELECT start, end FROM NVTX_EVENTS WHERE text = 'restless'
                               ORDER BY start""")
        times = [time for span in spans for time in span]
        times[-1:] = [time or duration(report) for time in times[-1:]]
        assert times == sorted(times) and 0 not in times[1:]
        assert max(times, default=0) <= duration(report)
        assert "unmatched" not in diagnostics(report)


PYTHON_SERVICE = """
import sys, time
def compute():
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        sum(range(1000))
for line in sys.stdin:
    compute()
    print("ok", flush=True)
"""


@both_samplers
def test_python_frames_come_back_with_each_start(sampler):
    with service("launch", sampler, [sys.executable, "-c", PYTHON_SERVICE]) as python:
        for name in "one", "two":
            python.do("unrecorded")
            weft("start", "-o", name)
            python.do("recorded")
            weft("stop")
            stacks = sampled_stacks(f"{name}.sqlite")
            assert len(stacks) < 150 and share(stacks, lambda stack: "compute" in stack) > 0.7


def test_a_socket_that_blocks_again_is_seen_in_a_hang_that_began_before_start():
    script = """if True:
        import socket, threading
        near, far = socket.socketpair()
        near.setblocking(False)
        for _ in range(3):
            near.send(b"x")
        near.setblocking(True)
        waiter = threading.Thread(target=near.recv, args=(1,), daemon=True)
        waiter.start()
        call = f"/proc/self/task/{waiter.native_id}/syscall"
        while f" {near.fileno():#x} " not in open(call).read()[:8]:
            pass
        input(), print("ok", flush=True), input()"""
    with service("launch", instead=[sys.executable, "-c", script]):
        weft("start", "-o", "run")
        weft("stop")
    assert [(call["start"], call["end"]) for call in calls("recv")] == [(0, duration("run.sqlite"))]


def test_every_wrong_order_is_explained():
    assert "you have no session; 'weft launch" in refusal("start")
    assert "no session called 'db'" in refusal("stop --session db")
    assert "to 'weft start'" in refusal("launch -o run true", 2)
    assert "needs --keep-last" in refusal("profile --snapshot-when a>1ms true", 2)
    assert "with its unit" in refusal("profile --keep-last 1 --snapshot-when a>200 true", 2)
    attach = f"profile --pid {os.getpid()}"
    assert "with --pid" in refusal(f"{attach} --keep-last 1 --snapshot-when a>1s", 2)
    assert "no space or slash" in refusal("launch --session-new ../db true", 2)
    with service("launch --session-new db") as db:
        assert "running already" in refusal("launch --session-new db touch ran")
        for verb in "stop", "cancel", "snapshot":
            assert "not recording yet" in refusal(verb)
        Path("taken.sqlite").write_text("mine")
        assert "--force-overwrite" in refusal("start -o taken")
        assert "No such file" in refusal("start -o nowhere/run")
        weft("start", "-o", "run")
        assert "run.sqlite already" in refusal("start -o other")
        assert "give the snapshot another name" in refusal("snapshot -o run -f true")
        with service("profile --session-new late --delay 1000 -o late"):
            assert sessions() == {"db": "recording", "late": "waiting"}
            assert "which of your sessions is meant: db, late" in refusal("stop", 2)
            assert "only db, late" in refusal("stop --session other")
            assert "waiting for its --delay" in refusal("snapshot --session late")
        wait_until(lambda: sessions() == {"db": "recording"})
        db.do("push last")
        assert "run.sqlite" in weft("shutdown").stderr
        assert db.process.wait(60) == 0
    assert "last" in ranges("run.sqlite") and not Path("ran").exists() and not sessions()


def test_shutdown_can_leave_the_program_running_and_its_end_writes_the_report():
    with service("launch") as db:
        weft("shutdown", "--kill", "none")
        db.do("push after", "pop")
        assert not sessions() and db.finish()[1] == 7
    with service("launch") as db:
        shutil.rmtree(FOLDER)
        wait_until(sessions)
        weft("start", "-o", "run")
        assert db.finish("push last\n")[1] == 7
    assert [path.name for path in Path().glob("*.sqlite")] == ["run.sqlite"]
    assert "last" in ranges("run.sqlite")


def test_a_killed_session_leaves_a_journal_and_frees_its_name():
    with service("launch --session-new db") as db:
        db.do("push outer")
        weft("start", "-o", "run")
        db.do("push inner", "pop")
        wait_until(lambda: b"inner" in Path("run.weft-journal").read_bytes())
        db.process.kill()
        db.process.wait()
        db.do("push unharmed", "pop")
        weft("launch", "--session-new", "db", "true")
    weft("recover", "run")
    assert ranges("run.sqlite").items() >= {"outer": (1, 1), "inner": (0, 0)}.items()


def test_a_report_is_as_private_as_the_command_that_asks_for_it():
    triggers = "--snapshot-when request>1ms --snapshot-when typo>1ms"
    with service(f"launch --keep-last 20 {triggers}") as db:
        weft("start", "-o", "run", umask=0o077)
        db.do("request 5")
        wait_until(Path("run.1.sqlite").exists)
        said = weft("snapshot", "-o", "now", umask=0o077).stderr
        weft("stop", umask=0)
    assert {path.name: path.stat().st_mode & 0o777 for path in Path().glob("*.sqlite")} == {
        "run.sqlite": 0o600, "run.1.sqlite": 0o600, "now.sqlite": 0o600}
    assert "no NVTX range called 'typo'" in said and "called 'request'" not in said


def test_a_dump_of_a_launched_program_leaves_out_the_probes():
    with service("launch"):
        pid = json.loads(weft("sessions", "list", "--format", "json").stdout)[0]["PID"]

        def sleepers_stack():
            threads = json.loads(weft("dump", "--format", "json", pid).stdout)["threads"]
            return next((each["frames"] for each in threads if each["name"] == "sleeper"
                         and each["wait"] and each["wait"]["call"] == "read"), None)

        wait_until(sleepers_stack)
        frames = sleepers_stack()
    assert "wait_for_ever" in [frame["function"] for frame in frames]
    assert not [frame for frame in frames if "libweft" in frame["module"]]


def test_the_folder_must_be_private():
    weft("sessions")
    assert FOLDER.stat().st_mode & 0o777 == 0o700
    FOLDER.chmod(0o750)
    assert "open to other users" in refusal("launch touch ran")
    FOLDER.rename("real").chmod(0o700)
    FOLDER.symlink_to("real")
    assert "is a link" in refusal("sessions list")
    assert not Path("ran").exists()


@needs_root
def test_the_folder_must_be_the_users_own():
    FOLDER.mkdir(0o700)
    os.chown(FOLDER, NOBODY, NOBODY)
    assert "belongs to another user" in refusal("launch true")


def forget(db, journal):
    """Waits until the journal has been trimmed of all that has happened."""
    db.do("name long-ago", "name dispatcher")
    wait_until(lambda: b"dispatcher" in (kept := journal.read_bytes()) and b"long-ago" not in kept)


@both_samplers
def test_the_flight_recorder_forgets_events_and_their_dictionary_but_not_its_state(sampler):
    journal = Path("run.weft-journal")
    for keep in longer_and_longer(0.5):
        with service(f"profile -o run -f true --keep-last {keep}", sampler) as db:
            db.do("push outer", "begin started", "second 30", "churn 200")
            forget(db, journal)
            assert journal.stat().st_mode & 0o777 == 0o600
            db.do("push recent", "first 60", "touch lately", "pop")
            weft("snapshot", "-o", "now", "-f", "true")
            db.do("push fatal")
            assert db.finish("crash\n")[1] == 128 + signal.SIGSEGV
        if ranges("now.sqlite").get("recent") == (0, 0) and "fatal" in ranges("run.sqlite"):
            break
    assert ranges("now.sqlite") == {"idle all along": (1, 1), "outer": (1, 1), "started": (1, 1),
                                    "recent": (0, 0)}
    assert_stands_alone("now.sqlite")
    assert spinners("now.sqlite") == {"spin_first"} and "lately" in paths("now.sqlite")
    for report in "now.sqlite", "run.sqlite":
        assert duration(report) == keep * 1000 * MS
        assert {row["Name"] for row in stats(report, "thread_sum")} == {"dispatcher", "sleeper"}
        assert not sql(report, """SELECT * FROM OSRT_CALLCHAINS JOIN StringIds s ON s.id = symbol
                                  WHERE s.value IN ('go_left', 'go_right')""")
    assert not journal.exists()


def test_a_killed_flight_recorder_is_recovered_with_its_stacks():
    journal = Path("run.weft-journal")
    with service("profile -o run --keep-last 0.2") as db:
        db.do("churn 20", "push outer")
        forget(db, journal)
        assert "still running" in refusal("recover run")
        db.process.kill()
        db.process.wait()
    weft("recover", "run")
    assert ranges("run.sqlite") == {"idle all along": (1, 1), "outer": (1, 1)}
    assert [(call["start"], call["stack"][1]) for call in calls("read")] == [(0, "wait_for_ever")]


def test_a_slow_range_triggers_a_snapshot_that_why_explains():
    flags = "--keep-last 20 --snapshot-when req*>150ms --snapshot-limit 2"
    with service(f"profile -o run {flags}") as db:
        db.do("push other", "second 200", "pop", "request 300")
        wait_until(Path("run.1.sqlite").exists)
        db.do("begin requested", "sleep 160", "end")
        wait_until(Path("run.2.sqlite").exists)
        db.do("request 160")
        said = db.finish()[0]
    assert "1 more slow range had no snapshot" in said and not Path("run.3.sqlite").exists()
    assert range_counts("run.1.sqlite").items() >= {"other": 1, "request": 1}.items()
    answer = weft("why", "run.1.sqlite").stdout
    assert "explains the 'request'" in answer and "compact_table" in answer
    assert "spin_second" not in answer
    assert "spin_second" in weft("why", "--filter-time", "0/", "run.1.sqlite").stdout
    assert "explains the 'requested'" in weft("why", "run.2.sqlite").stdout


def test_a_range_that_hangs_triggers_while_it_is_open_and_only_once():
    with service("profile -o run --keep-last 0.4 --snapshot-when job>10ms") as db:
        db.do("sleep 200", "push job")
        wait_until(Path("run.1.sqlite").exists)
        db.do("pop")
        assert "'job' is still open" in db.finish()[0]
    assert ranges("run.1.sqlite")["job"] == (0, 1) and not Path("run.2.sqlite").exists()
    start = value("SELECT start FROM NVTX_EVENTS WHERE text = 'job'", report="run.1.sqlite")
    assert start == 100 * MS
    assert "had not ended" in weft("why", "run.1.sqlite").stdout
