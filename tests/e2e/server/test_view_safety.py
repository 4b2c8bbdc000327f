"""Who can reach the viewer, and what it does with bad requests and bad files."""

import os
import random
import re
import socket
import stat
import time
from pathlib import Path

import pytest

from harness import weft
from planting import Planted, thread
from recording import program
from viewing import MAIN, Viewer, plant_story


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    with Viewer(plant_story(tmp_path_factory.mktemp("story") / "story.sqlite")) as viewer:
        viewer.outline()
        yield viewer


def test_it_listens_on_loopback_only(story):
    sockets = Path("/proc/net/tcp").read_text()
    assert re.findall(rf"(\w+):{story.port:04X} \S+ 0A ", sockets) == ["0100007F"]
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[0-9a-f]{32}", story.url)


@pytest.mark.parametrize("path", ["/", "/main.js", "/api/status", "/api/outline", "/absent"])
def test_every_path_needs_the_token(story, path):
    for query in ["", "?token", "?token=", f"?token={story.token[:-1]}", f"?token={story.token}0",
                  f"?token={'0' * 32}"]:
        response = story.request(path + query)
        assert response.status == 403
        assert story.token.encode() not in response.body
    assert story.request(f"{path}?token={story.token}").status == (404 if "absent" in path else 200)


def test_each_run_has_its_own_token(story):
    with Viewer(plant_story("other.sqlite")) as other:
        assert other.request(f"/?token={story.token}").status == 403


def test_the_host_header_must_name_loopback(story):
    def status(host):
        return story.request(f"/?token={story.token}", headers={"Host": host}).status

    for host in ["localhost", "LocalHost:8000", "127.0.0.1:1", "[::1]:8000"]:
        assert status(host) == 200
    for host in ["", "site.test", "localhost.site.test", "127.0.0.1.site.test:80", "127.0.0.10",
                 "localhost:80@site.test", "localhost:"]:
        assert status(host) == 403


def test_the_first_request_is_let_in_although_glib_sets_errno():
    """It does so if its first number is parsed while another thread is parsing one."""
    shim = program("errno_in_newlocale.c", "-shared", "-fPIC")
    environment = dict(os.environ, LD_PRELOAD=str(shim), ASAN_OPTIONS="verify_asan_link_order=0")
    with Planted() as report:
        report.db.execute("DELETE FROM META_DATA_EXPORT")
    with Viewer(report.path, env=environment) as viewer:
        assert viewer.ask("status").status == 200


def test_it_only_reads_and_serves_no_files(story):
    target = f"/api/status?token={story.token}"
    for method in ["POST", "PUT", "DELETE", "OPTIONS"]:
        assert story.request(target, method).status == 405
    assert story.request(target, body="x").status == 405
    for path in ["/story.sqlite", "/../story.sqlite", "/%2e%2e/main.js", "/api/../main.js"]:
        assert story.request(f"{path}?token={story.token}").status == 404


def test_the_policy_allows_nothing_from_elsewhere_and_nothing_inline(story):
    for target in ["/", f"/?token={story.token}", f"/api/status?token={story.token}"]:
        headers = story.request(target).headers
        policy = dict(part.split(None, 1) for part in headers["Content-Security-Policy"].split(";"))
        assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
        assert set(policy.values()) == {"'none'", "'self'", "'script'"}
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert headers["Referrer-Policy"] == "no-referrer"


def test_an_oversized_request_is_refused(story):
    with socket.create_connection(("127.0.0.1", story.port), timeout=60) as connection:
        connection.sendall(f"GET /?token={story.token}&pad=".encode().ljust(32 * 1024, b"x"))
        assert connection.recv(100).startswith(b"HTTP/1.1 414")


GRID = {"start": 0, "step": 1, "cells": 10, "tracks": "0.0"}


@pytest.mark.parametrize("route, query, cause", [
    ("tracks", {**GRID, "cells": 4097}, "cells must be a whole number from 1 to 4096"),
    ("tracks", {**GRID, "step": 0}, "step must be"),
    ("tracks", {**GRID, "step": 2**62}, "step must be"),
    ("tracks", {**GRID, "start": "1e9"}, "start must be"),
    ("tracks", {**GRID, "tracks": "0.3"}, "LANE.TRACK"),
    ("tracks", {**GRID, "tracks": "999.0"}, "LANE.TRACK"),
    ("tracks", {**GRID, "tracks": ",".join(["0.0"] * 257)}, "at most 256 tracks"),
    ("event", {"lane": 0, "track": 0, "index": 2}, "index must be"),
    ("details", {"lane": 0, "track": 2, "index": 0}, "there is no such index"),
    ("links", {"lane": -1}, "lane must be"),
    ("search", {"direction": "up"}, "next or previous"),
    ("calltree", {"scope": "main"}, "scope must be"),
    ("report", {"name": "x; DROP TABLE StringIds"}, "name must be"),
    ("findings", {"from": 5, "to": 4}, "to must be"),
])
def test_a_bad_parameter_is_named(story, route, query, cause):
    response = story.ask(route, **query)
    assert (response.status, cause in response.body.decode()) == (400, True), response.body


def test_wrong_usage_a_taken_port_and_a_bad_file_each_get_one_line(story):
    with Planted() as planted:
        planted.range("whole", 0, 1)
    report = planted.path
    Path("notes.txt").write_text("not a database")
    for arguments, status, cause in [
        ([], 2, "view takes one report"),
        (["--port", 65536, report], 2, "at most 65535"),
        (["--port", story.port, report], 1, f"cannot listen on port {story.port}: Address already"),
        (["absent.sqlite"], 1, "absent.sqlite"),
        (["notes.txt"], 1, "notes.txt"),
    ]:
        result = weft("view", "--no-browser", *arguments, status=status)
        assert result.stdout == "" and result.stderr.count("\n") == 1 and cause in result.stderr


def test_the_browser_gets_the_token_through_a_private_file(tmp_path):
    opener = tmp_path / "xdg-open"
    opener.write_text('#!/bin/sh\necho "$@" >given.new && mv given.new given\n')
    opener.chmod(0o755)
    environment = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}", "DISPLAY": ":0"}
    with Viewer(plant_story("story.sqlite"), flags=(), env=environment) as viewer:
        deadline = time.monotonic() + 60
        while not Path("given").exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        page = Path(Path("given").read_text().strip())
        assert viewer.token not in str(page) and viewer.url in page.read_text()
        assert stat.S_IMODE(page.stat().st_mode) == 0o600
    assert not page.exists()


def test_a_damaged_file_shows_what_can_be_read_and_says_so():
    with Planted() as report:
        report.os_call("read", 0, 10)
        report.range("lost", 0, 10)
        [(page,)] = report.db.execute(
            "SELECT rootpage FROM sqlite_master WHERE name = 'NVTX_EVENTS'")
        [(size,)] = report.db.execute("PRAGMA page_size")
    with open(report.path, "r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    with Viewer(report.path) as viewer:
        assert viewer.outline()["lanes"][MAIN, "OS runtime"]["events"] == 1
        [problem] = viewer.get("status")["problems"]
        assert "is damaged" in problem and "NVTX_EVENTS" in problem
        assert viewer.ask("report", name="nvtx_sum").status == 500


@pytest.mark.parametrize("seed", range(3))
def test_any_value_in_any_column_is_survived(seed):
    rng = random.Random(seed)
    values = [0, 1, 2, 34, 59, 60, -1, 5000, 2**52 - 1, 1 - 2**52, 2**63 - 1, -(2**63), 0.5,
              float("inf"), "", "text", b"\xff\x00", thread(1)]
    with Planted() as report:
        tables = report.db.execute(
            "SELECT name FROM sqlite_master WHERE name NOT IN ('META_DATA_EXPORT', 'StringIds')")
        for (table,) in tables.fetchall():
            columns = report.db.execute(f"PRAGMA table_info({table})").fetchall()
            for _ in range(12):
                report.add(table, **{name: rng.choice(values + [None] * (not required))
                                     for _, name, _, required, _, is_key in columns if not is_key})
    with Viewer(report.path) as viewer:
        outline = viewer.outline()
        step = (outline["end"] - outline["start"]) // 100 + 1
        for lane in rng.sample(list(outline["lanes"].values()), 60):
            series = {"usage": 1, "counter": 2}.get(lane["kind"])  # means, and a counter's peaks
            if series:
                assert len(viewer.values(lane, outline["start"], step, 101)) == 101 * series
                continue
            tracks = viewer.buckets(lane, outline["start"], step, 101)
            assert sum(bucket.count for track in tracks for bucket in track) == lane["events"]
            for route in ["event", "details", "links"] if tracks[0] else []:
                viewer.get(route, lane=lane["id"], track=0, index=0)
        viewer.get("calltree")
        assert "52 days" in viewer.get("status")["problems"][0]
