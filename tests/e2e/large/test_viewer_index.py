"""The viewer gives the same answers whatever its memory limit, and whatever the cache holds."""

import os
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from planting import MS, thread
from viewing import Viewer, place_of, plant_story

RANGES = 12000
WHOLE = {"start": 0, "step": 1 << 17, "cells": 1024}
CLOSE = {"start": 50 * MS, "step": 1000, "cells": 500}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """The story, with so many ranges out of order that a small buffer fills many times."""
    path = plant_story(str(tmp_path_factory.mktemp("viewer") / "story.sqlite"))
    with closing(sqlite3.connect(path)) as db, db:
        db.executemany(
            "INSERT INTO NVTX_EVENTS (start, end, eventType, text, globalTid, domainId) "
            "VALUES (?1, ?1 + ?2, 59, ?3, ?4, 0)",
            [(i * 7919 % RANGES * 8000, 1000 + i % 70 * 900, f"batch {i}", thread(10 + i % 5))
             for i in range(RANGES)])
    return path


def viewer(report, *flags, cache="cache", **variables):
    environment = {"XDG_CACHE_HOME": str(Path(cache).absolute()), "WEFT_MEMORY_MB": "1"}
    return Viewer(report, ("--no-browser", *flags), env={**os.environ, **environment, **variables})


def answers(report, *flags, **options):
    with viewer(report, *flags, **options) as server:
        outline = server.outline()
        tracks = ",".join(f"{lane['id']}.{track}" for lane in outline["lanes"].values()
                          for track in range(lane["tracks"] or 1))
        found = server.get("search", match="batch 77")
        launch = server.find("cudaLaunchKernel")
        return {
            "outline": outline,
            "status": server.get("status"),
            "tracks": [server.get("tracks", tracks=tracks, **grid) for grid in (WHOLE, CLOSE)],
            "found": found,
            "details": server.get("details", **place_of(found["found"])),
            "sample": server.get("details", **server.find("parse")),
            "links": server.get("links", **launch),
            "arrows": server.get("arrows"),
            "path": [server.get("findpath"), server.get("path", **WHOLE)],
        }


def entries(kind):
    """The cache's files of that kind, which is the first line of each one's record."""
    return [record.with_suffix("") for record in Path("cache").glob("weft/*.record")
            if record.read_text().splitlines()[0] == kind]


def test_the_page_is_the_same_whatever_the_cache_holds(report):
    plain = answers(report, WEFT_MEMORY_MB="1000")
    assert not entries("timeline")
    assert plain["found"]["total"] == sum("batch 77" in f"batch {i}" for i in range(RANGES))
    assert plain["links"] and plain["path"][0]["steps"]

    assert answers(report, WEFT_CACHE_MB="0") == plain
    assert answers(report) == plain
    [index], [path] = entries("timeline"), entries("critical path")
    made = index.stat().st_mtime_ns, path.stat().st_mtime_ns
    assert answers(report) == plain
    assert (index.stat().st_mtime_ns, path.stat().st_mtime_ns) == made

    index.write_bytes(bytes(index.stat().st_size))
    path.write_bytes(b"")
    assert answers(report) == plain


def test_other_frames_get_an_index_of_their_own(report):
    for flags in (), ("--frames", "native"):
        with viewer(report, *flags) as server:
            server.outline()
    assert len(entries("timeline")) == len(entries("timeline, native frames")) == 1


def test_the_index_of_a_damaged_report_is_not_kept(report):
    with closing(sqlite3.connect(report)) as db:
        [(page_size,)] = db.execute("PRAGMA page_size")
    content = bytearray(Path(report).read_bytes())
    content[content.rindex(b"batch 6000") // page_size * page_size] = 0xFF
    Path("damaged.sqlite").write_bytes(content)
    with viewer("damaged.sqlite") as server:
        server.outline()
        assert "damaged" in server.get("status")["problems"][0]
    assert not entries("timeline")


def test_an_index_that_ctrl_c_interrupts_is_not_kept(report):
    shutil.copy(report, "endless.sqlite")
    with closing(sqlite3.connect("endless.sqlite")) as db:
        db.executescript("""
            DROP TABLE OSRT_API;
            CREATE VIEW OSRT_API AS WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i FROM n)
            SELECT i AS start, i AS end, 8 AS eventClass, 1 AS globalTid, 1 AS nameId FROM n""")
    with viewer("endless.sqlite") as server:
        while (status := server.get("status"))["eventsRead"] < RANGES:
            time.sleep(0.01)
        assert status["indexing"]
    assert not entries("timeline")
