"""Waits whose other end is in another process, and the files and sockets that calls are for."""

import json
import signal
from pathlib import Path

import pytest
from harness import sql, stats, weft
from recording import MS, REPORT, both_samplers, has_table, profile, program, unharmed

KINDS = {
    "socket": "Socket",
    "replaced": "Socket",
    "long_printf": "Socket",
    "full_socket": "Socket",
    "accept": "Socket",
    "second_of_three_connections": "Socket",
    "unconnected_udp": "Socket",
    "passed_eventfd": "Eventfd",
    "latch": "Signal",
    "handler_signals_itself": "Signal",
    "flock_and_close": "File lock",
    "lock_and_exit": "File lock",
    "flush_at_exit": "Pipe",
    "fifo_open": "Pipe",
    "polled_child": "Child process",
    "shared_mutex": "Mutex",
    "shared_semaphore": "Semaphore",
    "shared_futex": "Futex",
    "system_v": "Semaphore",
}


def path():
    rows = stats(REPORT, "critical_path_sum")
    return {(row["Kind"], row["Name"]): int(row["Total Time (ns)"]) for row in rows}


def check_path_goes_through_peer(kind):
    times = path()
    assert times["CPU", "slow"] > 50 * MS and ("CPU", "afterwards") in times
    assert (kind, "waiter") in {(row["Kind"], row["Waiter"]) for row in stats(REPORT, "wait_sum")}


def io_sum(report=REPORT):
    rows = stats(report, "io_sum")
    assert list(rows[0]) == ["Total Time (ns)", "Num Calls", "Bytes", "Call", "Path"]
    return {(row["Call"], row["Path"]): (int(row["Num Calls"]), int(row["Bytes"])) for row in rows}


def count_quick_calls(flags=""):
    profile(program("peers.c"), "quick_calls", flags=flags, status=128 + signal.SIGKILL)


@pytest.mark.parametrize("mode", KINDS)
def test_the_wait_is_followed_to_the_other_process(mode):
    profile(program("peers.c"), "pair", mode)
    check_path_goes_through_peer(KINDS[mode])
    assert not sql(REPORT, "SELECT * FROM WEFT_WAITS WHERE kind = 10 AND outcome = 1 AND "
                           "wakerTid = globalTid")


@both_samplers
def test_waits_are_followed_without_paths_or_addresses(sampler):
    profile(program("peers.c"), "pair", "accept", flags="--osrt-file-access false", sampler=sampler)
    check_path_goes_through_peer("Socket")
    assert not has_table("OSRT_FILE_ACCESS_DESCRIPTORS")
    assert b"listener" not in Path(REPORT).read_bytes()


@pytest.mark.parametrize("mode, target", [("accept", "unix:listener"), ("lock_and_exit", "/lock")])
def test_a_wait_says_what_it_was_for(mode, target):
    profile(program("peers.c"), "pair", mode)
    assert target in weft("why", REPORT).stdout


def test_a_wake_is_kept_although_the_process_ends_before_the_call_returns():
    profile(program("peers.c"), "exit_when_woken")
    assert ("Semaphore", "wake_main") in {(row["Kind"], row["Cause"])
                                          for row in stats(REPORT, "wait_sum")}


def test_timeouts_are_known_as_such():
    profile(program("peers.c"), "time_out")
    assert sum(time for (kind, _), time in path().items() if kind == "Timeout") > 110 * MS


def test_totals_cover_quick_calls_and_survive_a_kill():
    count_quick_calls("--osrt-threshold 1000000000")
    totals, here = io_sum(), Path.cwd()
    assert [totals["fwrite", f"{here}/out/{i}"] for i in range(100)] == [(300, 4500)] * 100
    assert totals["putc", f"{here}/characters"] == (10000, 10000)
    lines = [2 * i + 2 for i in range(1000)]
    assert totals["fputs", f"{here}/lines"] == (1000, sum(range(1000)))
    assert totals["fprintf", f"{here}/lines"] == (1000, sum(lines) - sum(range(1000)))
    assert totals["fgets", f"{here}/lines"] == (500, sum(lines[::2]))
    assert totals["getdelim", f"{here}/lines"] == (500, sum(lines[1::2]))
    assert totals["pwrite", f"{here}/token=***"] == (1000, 11000)
    assert sql(REPORT, "SELECT count(*) FROM OSRT_FILE_ACCESS_EVENTS")[0][0] < 5000
    stored = Path(REPORT).read_bytes()
    assert b"hunter2" not in stored and b"the payload" not in stored
    assert "io_uring" in weft("stats", "-r", "io_sum", REPORT).stdout


def test_a_pipe_is_named_as_in_proc():
    name = profile("readlink", "/proc/self/fd/1").stdout.strip()
    assert name.startswith("pipe:[") and name in {path for _, path in io_sum()}


def test_file_access_is_merged_and_exported():
    count_quick_calls()
    Path(REPORT).rename("first.sqlite")
    Path("out").rename("first")
    count_quick_calls()
    weft("merge", "-o", "both", "first.sqlite", REPORT)
    assert io_sum("both.sqlite")["fwrite", f"{Path.cwd()}/out/7"] == (600, 9000)
    weft("export", "--type", "chrome", "-o", "trace.json", REPORT)
    assert "File access" in json.dumps(json.loads(Path("trace.json").read_text()))


def test_bad_pointers_fail_as_they_do_alone():
    unharmed(program("peers.c"), "bad_pointers")
