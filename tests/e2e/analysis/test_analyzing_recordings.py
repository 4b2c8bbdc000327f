"""Rules and exports on what `weft profile` really records."""

import json
from collections import Counter

from harness import sql, weft
from outside_readers import PerfettoTrace, pprof_top
from recording import program


def recording(habit):
    weft("profile", "-o", habit, "--", program("wasteful.c", "-O1", "-fno-inline"), habit)
    return f"{habit}.sqlite"


def findings(report, rule):
    return json.loads(weft("analyze", "-f", "json", "-r", rule, report).stdout)


def test_a_contended_lock_is_found_with_its_caller():
    report = recording("contend")
    worst = findings(report, "lock_contention")[0]
    assert (worst["Call"], worst["Caller"]) == ("pthread_mutex_lock", "sleep_holding_the_lock")

    folded = weft("export", "-t", "folded", "--stacks", "os", "-o", "-", report).stdout
    assert f";sleep_holding_the_lock;pthread_mutex_lock {worst['Waiting (ns)']}\n" in folded

    weft("export", "-o", "out.pftrace", report)
    slices = PerfettoTrace("out.pftrace").slices
    assert Counter((each.name, each.start, each.end) for each in slices) >= Counter(
        sql(report, "SELECT value, start, end FROM OSRT_API JOIN StringIds ON id = nameId"))


def test_threads_crowded_onto_one_cpu_are_found():
    starved = findings(recording("crowd"), "cpu_starvation")
    assert len({row["TID"] for row in starved if row["TID"] != row["PID"]}) == 4


def test_tiny_reads_are_found_and_large_ones_are_not():
    report = recording("nibble")
    (found,) = findings(report, "tiny_io:calls=20")
    assert (found["Call"], found["Caller"], found["Avg Bytes"]) == ("read", "read_in_pieces", 1)
    assert findings(recording("gulp"), "tiny_io:calls=1") == []


def test_stacks_come_out_of_the_dense_tables():
    report = recording("crowd")
    ((periods,),) = sql(report, """
        SELECT sum(weight) FROM WEFT_SAMPLES WHERE id IN (SELECT c.id FROM SAMPLING_CALLCHAINS c
            JOIN StringIds s ON s.id = symbol WHERE value = 'spin')""")
    weft("export", "-o", "out.pb.gz", report)
    assert pprof_top("out.pb.gz", "-unit=ms")["spin"][1] == f"{periods}ms"

    weft("export", "-o", "plain.sqlite", report)
    chains = "SELECT * FROM SAMPLING_CALLCHAINS ORDER BY id, stackDepth"
    assert sql("plain.sqlite", chains) == sql(report, chains)
    assert sql("plain.sqlite", "SELECT DISTINCT type FROM sqlite_master") == [("table",)]
