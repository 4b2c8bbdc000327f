"""An imported Hexagon log is an ordinary report: the overview, the exports and the viewer."""

import json
import random
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import ROOT, sql, weft
from hexagon_logs import (REPORT, access, call, folded, functions, imported, interrupt, jump, mark,
                          ret, rte, switch, weft_import)
from outside_readers import PerfettoTrace, pprof
from recording import REPORT as RECORDING, profile, program
from viewing import Viewer, in_browser

EXAMPLE = ROOT / "examples/hexagon"
HARDWARE, AUDIO = "h1.p1.t1000", "h1.p2.t1"
STORY = [switch(1000, 1, "audio"), call(1010, 0x1010, 0x2000), call(1020, 0x2010, 0x3000),
         *(access("DC_MISS_R" if i < 16 else "DC_HIT_R", 1021, 0x3004) for i in range(64)),
         interrupt(1030, 3, 0x3010), rte(1037, 0x8020, 0x3010), ret(1050, 0x3040, 0x2014),
         jump(1055, 0x2020, 0x2018, "ENDLOOP0"), jump(1058, 0x2020, 0x2018, "ENDLOOP0"),
         switch(1060, 2, "control"), call(1065, 0x1010, 0x4000), switch(1080, 1, "audio", th=1),
         ret(1090, 0x2040, 0x1014, th=1), mark(1100)]


def import_example():
    return weft_import("--symbols", EXAMPLE / "fir.elf", EXAMPLE / "fir.log")


def test_the_example_and_what_the_manual_shows_of_it():
    assert import_example() == ""
    overview = weft("stats", REPORT).stdout
    assert re.findall(r"\((\w+)\):", overview) == [
        f"hexagon_{name}_sum"
        for name in ("func", "cache", "tlb", "interrupt", "trap", "loop", "thread", "event")]
    calls = [functions()[name][0] for name in ("filter_block", "dot", "scale", "saturate")]
    assert calls == [1, 4, 4, 4]
    shown = re.search(r"(?s)```\n( Calls  Self.*?)```", (ROOT / "docs/hexagon.md").read_text())[1]
    assert shown in overview


def test_stack_formats_count_cycles():
    imported(STORY)
    assert folded() == {"audio;main": 20, "audio;main;f": 30, "audio;main;f;g": 23,
                        "control;main": 5, "control;main;h": 35,
                        "Hardware thread 0;[interrupt 3];isr": 7}
    assert folded("--filter-time", "1025/1040") == {
        "audio;main;f;g": 8, "Hardware thread 0;[interrupt 3];isr": 7}
    weft("export", "-o", "run.svg", REPORT)
    titles = [each.text for each in ElementTree.parse("run.svg").findall(".//{*}title")]
    assert any(title.startswith("f\n53 cycles") for title in titles)
    refused = weft("export", "-t", "folded", "--filter-time", "0/9", REPORT, status=1)
    assert "no cycles" in refused.stderr


def test_samples_that_were_merged_with_a_log_are_not_left_out_silently():
    profile(program("lines.c", "-g"), 50)
    Path(RECORDING).rename("recording.sqlite")
    imported(STORY)
    weft("merge", "-o", "both", REPORT, "recording.sqlite")
    result = weft("export", "-t", "folded", "-o", "-", "both.sqlite")
    assert "audio;main;f;g 23" in result.stdout and "for the CPU samples, export" in result.stderr
    [(samples,)] = sql("recording.sqlite", "SELECT count(*) FROM COMPOSITE_EVENTS")
    with Viewer("both.sqlite") as viewer:
        outline = viewer.outline()
        trees = {group["key"]: viewer.get("calltree", scope=group["key"])
                 for group in outline["groups"] if group["kind"] == "process"}
        assert viewer.get("calltree")["unit"] == "cycle"
    assert sum(tree["total"] for tree in trees.values() if tree["unit"] == "cycle") == 120
    assert sum(tree["total"] for tree in trees.values() if tree["unit"] == "sample") >= samples > 0


@pytest.mark.heavy
def test_pprof_reads_cycles():
    imported(STORY)
    weft("export", "-o", "run.pb.gz", REPORT)
    top = pprof("run.pb.gz", "-top")
    assert "Type: cycles" in top and re.search(r"(?m)^ +30 +25.00% +\S+ +53 +\S+ +f$", top)


def test_traces_and_plain_data():
    imported(STORY)
    weft("export", "-t", "chrome", "-o", "run.json", REPORT)
    events = json.loads(Path("run.json").read_text())["traceEvents"]
    spans = {(each["name"], round(each["ts"] * 1000), round(each["dur"] * 1000))
             for each in events if each["ph"] == "X"}
    assert {("f", 1010, 80), ("g", 1020, 30), ("Interrupt 3", 1030, 7),
            ("audio", 1080, 20)} <= spans
    weft("export", "-o", "run.pftrace", REPORT)
    assert {"f", "g", "isr", "loop0"} <= {each.name for each in PerfettoTrace("run.pftrace").slices}

    weft("export", "-o", "plain.sqlite", REPORT)
    assert not sql("plain.sqlite", "SELECT name FROM sqlite_master WHERE type = 'view'")
    every_event = "SELECT * FROM GENERIC_EVENTS"
    assert sql("plain.sqlite", every_event) == sql(REPORT, every_event)
    lines = weft("export", "-t", "json", "--tables", "GENERIC_EVENTS", "-o", "-", REPORT).stdout
    assert len(lines.splitlines()) == len(STORY)
    query = "SELECT data ->> 'NAME' AS name FROM GENERIC_EVENTS WHERE data ->> 'SWT' = '0x2'"
    assert weft("query", "-f", "csv", REPORT, query).stdout.split() == ["name", "control"]


def test_the_viewers_lanes_and_call_tree():
    imported(STORY)
    with Viewer(REPORT) as viewer:
        outline = viewer.outline()
        lanes = outline["lanes"]
        assert (outline["start"], outline["end"]) == (1000, 1100)
        assert viewer.get("reports")[0]["name"] == "hexagon_func_sum"

        def spans(group, label):
            tracks = viewer.buckets(lanes[group, label], 1000, 1, 101)
            return [[(each.start, each.duration) for each in track] for track in tracks]

        assert spans(AUDIO, "Calls") == [[(1000, 100)], [(1010, 80)], [(1020, 30)]]
        assert spans(AUDIO, "State")[0] == [(1000, 60), (1080, 20)]
        assert spans(AUDIO, "Hardware loops") == [[(1055, 3)]]
        assert spans(HARDWARE, "Software thread") == [[(1000, 60), (1060, 40)]]
        assert spans(HARDWARE, "Interrupts and traps") == spans(HARDWARE, "Calls") == [[(1030, 7)]]
        for group in AUDIO, HARDWARE:
            assert viewer.values(lanes[group, "D-cache misses"], 1030, 1, 1)[0] == 25
            assert viewer.values(lanes[group, "D-cache misses"], 1070, 1, 1)[0] == 0
        assert lanes[HARDWARE, "Events"]["events"] == len(STORY) - 2

        def tree(**query):
            found = viewer.get("calltree", **query)
            assert found["unit"] == "cycle"
            return [(depth, found["functions"][function]["name"], total, own)
                    for depth, function, total, own, _ in found["nodes"]]

        assert tree() == [(1, "main", 113, 25), (2, "f", 53, 30), (3, "g", 23, 23),
                          (2, "h", 35, 35), (1, "[interrupt 3]", 7, 0), (2, "isr", 7, 7)]
        assert tree(scope=AUDIO, **{"from": 1040, "to": 1085}) == [
            (1, "main", 25, 0), (2, "f", 25, 15), (3, "g", 10, 10)]


@pytest.mark.heavy
def test_a_large_log_is_drawn_without_its_single_events():
    imported([*STORY, *[mark(2000)] * 500000])
    with Viewer(REPORT) as viewer:
        labels = {label for _, label in viewer.outline()["lanes"]}
    assert "Calls" in labels and "Events" not in labels


@pytest.mark.heavy
def test_the_example_in_a_browser():
    import_example()
    with Viewer(REPORT) as viewer:
        in_browser("tour.js", "hexagon", viewer.url, "saturate")


@pytest.mark.parametrize("seed", range(3))
def test_a_report_with_absurd_values_still_gives_results(seed):
    chance = random.Random(seed)
    import_example()
    values = [*range(12), -1, 2**63 - 1, -(2**63), 2**62, 1e300, "x"]
    with closing(sqlite3.connect(REPORT)) as db, db:
        names = db.execute("SELECT name FROM sqlite_master WHERE name GLOB '*HEXAGON*'").fetchall()
        for table, in names:
            for _, column, *_, is_key in db.execute(f"PRAGMA table_info({table})").fetchall():
                for row in chance.sample(range(1, 16), 0 if is_key else 4):
                    db.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?",
                               (chance.choice(values), row))
    names = re.findall(r"hexagon_\w+", weft("stats", "--help-reports").stdout)
    for window in [], ["--filter-time", "1100/1300"]:
        printed = weft("stats", "-f", "json", "-r", ",".join(names), *window, REPORT).stdout
        assert len(json.loads(printed)) == len(names) == 13
        assert folded(*window)
