"""weft merge: every input is whole in the output, and messages arrive after they were sent."""

import csv
import gzip
import io
import json
import random
import re
import resource
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import flat_files
import pytest
from clusters import LATENCY, PID, SECOND, Host, damage, job
from harness import BUILD, ROOT, sql, stats, weft
from mpi_jobs import mpi_program, profile_ranks
from planting import MS, Planted, process, thread
from stats_support import MadeReport, report_names, weft_ddl

OUT = "out.sqlite"


def merge(*arguments, **options):
    return weft("merge", "-o", "out", "-f", "true", *arguments, **options).stderr


def change(report, script):
    with closing(sqlite3.connect(report)) as db:
        db.executescript(script)


def all_tables(*arguments, names=None):
    names = names or [name for name in report_names() if name != "process_streams"]
    printed = weft("stats", "-f", "json", "-r", ",".join(names), *arguments).stdout
    return {table["name"]: table["rows"] for table in json.loads(printed)}


def in_any_order(rows):
    return Counter(json.dumps(row) for row in rows)


def assert_totals_agree(inputs):
    """Two separate ways to add files up."""
    summaries = {name: rows for name, rows in all_tables("--total", "true", *inputs).items()
                 if rows and "File" not in rows[0] and name != "generic_sum"}
    assert len(summaries) >= 3
    for name, rows in all_tables(OUT, names=list(summaries)).items():
        assert in_any_order(rows) == in_any_order(summaries[name]), name


def stacks_of_samples(*reports):
    """By thread id; a main thread has none, since it may be given a new one."""
    found = Counter()
    for report in reports:
        if sql(report, "SELECT 1 FROM sqlite_master WHERE name = 'SAMPLING_CALLCHAINS'"):
            found.update(sql(report, """
                SELECT nullif(globalTid & 0xffffff, globalTid >> 24 & 0xffffff), stackDepth, value
                FROM COMPOSITE_EVENTS
                JOIN SAMPLING_CALLCHAINS c USING (id) JOIN StringIds s ON s.id = c.symbol"""))
    return found


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("merge") / "pipeline.sqlite"
    weft("profile", "-o", path, BUILD / "examples" / "pipeline")
    return path


@pytest.mark.heavy
def test_an_export_merged_alone_reads_the_same(exports):
    for export in sorted(exports.glob("*.sqlite")):
        merge(export)
        assert all_tables(OUT) == all_tables(export), export


@pytest.mark.heavy
def test_exports_of_all_versions_and_recordings_mix(exports, recording):
    Path("old.sqlite").write_bytes(
        gzip.decompress((ROOT / "tests/data/version-1.sqlite.gz").read_bytes()))
    inputs = [recording, *sorted(exports.glob("*.sqlite")), "old.sqlite"]
    assert "gaps of over an hour" in merge(*inputs)
    assert sql(OUT, "PRAGMA integrity_check") == [("ok",)]
    assert_totals_agree(inputs)
    assert stacks_of_samples(OUT) == stacks_of_samples(*inputs)

    devices = Counter(row["Device"] for row in stats(OUT, "cuda_gpu_trace"))
    assert devices == Counter(row["Device"] for path in inputs
                              for row in stats(path, "cuda_gpu_trace"))
    times = ("Running (ns)", "Preempted (ns)", "Blocked (ns)", "Unknown (ns)", "TID")
    assert Counter(tuple(map(row.get, times)) for row in stats(OUT, "thread_sum")) == Counter(
        tuple(map(row.get, times)) for path in inputs for row in stats(path, "thread_sum"))

    # File access, joined by its own ids; then the same merged again.
    accesses = """SELECT filePath, value, endedAt - startedAt, openedAt - startedAt
                  FROM OSRT_FILE_ACCESS_EVENTS JOIN OSRT_FILE_ACCESS_DESCRIPTORS
                  USING (fileAccessId) JOIN StringIds ON id = apiCallId"""
    with_accesses = (recording, exports / "2025.5-graphs.sqlite", exports / "2026.1-small.sqlite")
    expected = Counter(row for path in with_accesses for row in sql(path, accesses))
    assert Counter(sql(OUT, accesses)) == expected
    shutil.move(OUT, "first.sqlite")
    merge("first.sqlite", "first.sqlite")
    assert Counter(sql(OUT, accesses)) == expected + expected
    assert sql(OUT, "SELECT count(*) FROM WEFT_INPUTS") == [(2 * len(inputs),)]


def test_a_recording_twice_has_new_pids_and_shares_its_stacks(recording):
    merge(recording, recording)
    assert_totals_agree([recording, recording])
    assert stacks_of_samples(OUT) == stacks_of_samples(recording, recording)
    for table in ("WEFT_STACKS", "WEFT_FRAMES", "WEFT_FRAME_LINES", "WEFT_MODULES"):
        count = f"SELECT count(*) FROM {table}"
        assert 0 < sql(OUT, count)[0][0] <= sql(recording, count)[0][0]
    lines = [stats(path, "cpu_line_sum") for path in (recording, OUT)]
    assert [2 * int(row["Total Samples"]) for row in lines[0]] == [
        int(row["Total Samples"]) for row in lines[1]]

    (pid,), = sql(recording, "SELECT pid FROM PROCESSES")
    assert sql(OUT, "SELECT pid, globalPid FROM PROCESSES") == [
        (pid, process(pid)), (1 << 22, process(1 << 22))]
    main_threads = "SELECT count(*) FROM WEFT_THREADS WHERE pid(globalTid) = tid(globalTid)"
    assert weft("query", "-f", "csv", OUT, main_threads).stdout.split()[-1] == "2"
    assert sql(OUT, "SELECT inputId, originalPid FROM WEFT_INPUT_PROCESSES") == [(1, pid), (2, pid)]
    assert sql(OUT, "SELECT count(*) FROM WEFT_HOSTS") == [(1,)]


def test_imports_read_the_same_behind_a_recording(recording):
    example = ROOT / "examples" / "hexagon"
    weft("import", "-o", "dsp", "--symbols", example / "fir.elf", example / "fir.log")
    flat_files.write("flat", ("/absent/app", 0x1000, [("CYCLES", 10, {4: 2, 8: 3})]))
    weft("import", "-o", "flat", "flat")
    merge(recording, "flat.sqlite", "dsp.sqlite")
    for report, prefix in (("dsp.sqlite", "hexagon_"), ("flat.sqlite", "flat_")):
        names = [name for name in report_names() if name.startswith(prefix)] + ["etw_sum"]
        expected = all_tables(report, names=names)
        assert any(expected.values())
        assert all_tables(OUT, names=names) == expected
    twice = stats("dsp.sqlite", "hexagon_func_sum", "--total", "true", "dsp.sqlite")
    assert {row["Name"]: int(row["Calls"]) for row in twice} == {
        row["Name"]: 2 * int(row["Calls"]) for row in stats("dsp.sqlite", "hexagon_func_sum")}
    events = "SELECT timestamp, data FROM GENERIC_EVENTS"
    assert sql(OUT, events) == sql("dsp.sqlite", events)


def test_every_declared_table_keeps_its_rows_and_references():
    """Each table gets a row in each of two files, which use the same ids for different things."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(weft_ddl())
        tables = {name: re.findall(r"^ +(\w+) (\w+)(.*) -- (.*)$", ddl, re.MULTILINE)
                  for name, ddl in db.execute("SELECT name, sql FROM sqlite_master")}
    rewritten = ("StringIds|META_DATA|ANALYSIS_DETAILS|.*_START_TIME|Unwind"
                 "|WEFT_(HOSTS|INPUT|PROCESS_)")
    tables = {name: columns for name, columns in tables.items()
              if not re.match(rewritten + "|.*_CALLCHAINS|TARGET_INFO_CUDA_DEVICE", name)}
    for file in "ab":
        made = MadeReport(weft_ddl(), f"{file}.sqlite")
        made.string(file)
        for name, columns in tables.items():
            made.add(name, **{column: file if kind == "TEXT" else thread(1) if "lobal" in column
                              else int(column != "hwId") for column, kind, _, _ in columns})
        made.save()
    merge("a.sqlite", "b.sqlite")

    checked = 0
    for name, columns in tables.items():
        rows = sql(OUT, f"SELECT * FROM {name}")
        assert len(rows) == 2, name
        for (column, kind, _, meaning), first, second in zip(columns, *rows):
            target = re.search(r"[Rr]ow of (\w+)", meaning)
            if "in StringIds" in meaning:
                texts = "SELECT value FROM StringIds WHERE id = ?"
                assert sql(OUT, texts, first) + sql(OUT, texts, second) == [("a",), ("b",)]
            elif target and kind == "INTEGER":
                assert sql(OUT, f"SELECT rowid FROM {target[1]}") == [(first,), (second,)], column
            elif "lobal" in column:
                assert (first, second) == (thread(1), thread(1, host=0x101)), column
            else:
                continue
            checked += 1
    assert checked > 150


def test_unknown_tables_are_carried_and_the_environment_is_not():
    for name in "ab":
        with Planted() as made:
            made.path = f"{name}.sqlite"
            made.string(name)
            made.range("r", 0, 5, binaryData=b"\0\xff")
            made.add("PROCESSES", globalPid=process(7), name="bystander")
            made.add("META_DATA_CAPTURE", name="PROCESS_0:ENVIRONMENT_VARIABLE", value="KEY=secret")
            made.add("TARGET_INFO_SYSTEM_ENV", name="DeviceEnvironment", value="KEY=secret")
            made.add("TARGET_INFO_SESSION_START_TIME", utcEpochNs=SECOND + 100 * (name == "b"))
            made.db.executescript("""
                CREATE TABLE "odd ""one" (id INTEGER PRIMARY KEY,
                    label INTEGER, -- REFERENCES StringIds(id)
                    at INTEGER,    -- Event timestamp (ns).
                    loose, "a,b");
                INSERT INTO "odd ""one" VALUES (9, 1, 5, '007', 1)""")
    said = merge("a.sqlite", "b.sqlite")
    assert "the column 'a,b'" in said
    assert sql(OUT, """SELECT o.id, value, at, loose FROM "odd ""one" o
                       JOIN StringIds s ON s.id = label""") == [(1, "a", 5, "007"),
                                                                (2, "b", 105, "007")]
    assert sql(OUT, "SELECT binaryData FROM NVTX_EVENTS") == [(b"\0\xff",)] * 2
    assert not re.search(b"secret|bystander", Path(OUT).read_bytes())


def test_an_open_range_ends_with_its_own_recording():
    for length in (10, 30):
        with Planted() as made:
            made.path = f"{length}.sqlite"
            made.add("ANALYSIS_DETAILS", duration=length * MS)
            made.range(f"open {length}", 0, None)
    merge("10.sqlite", "30.sqlite")
    assert [(row["Range"], int(row["Total Time (ns)"])) for row in stats(OUT, "nvtx_sum")] == [
        (":open 30", 30 * MS), (":open 10", 10 * MS)]


def test_unlike_samples_are_pointed_out():
    for name, key in (("a", "WEFT_SAMPLE_PERIOD_NS"), ("b", "WEFT_SAMPLE_EVENT")):
        with Planted() as made:
            made.path = f"{name}.sqlite"
            made.samples(1, ["main"])
            made.add("META_DATA_CAPTURE", name=key, value="1000")
    assert "not sampled alike" in merge("a.sqlite", "b.sqlite")
    assert not sql(OUT, "SELECT 1 FROM sqlite_master WHERE name = 'META_DATA_CAPTURE'")
    assert "not sampled alike" not in merge("a.sqlite", "a.sqlite")


def test_a_job_fails_with_any_rank_and_unlike_hexagon_clocks_are_pointed_out():
    for name, status in (("a", "0"), ("b", "3"), ("c", "0")):
        with Planted() as made:
            made.path = f"{name}.sqlite"
            made.add("META_DATA_CAPTURE", name="WEFT_EXIT_STATUS", value=status)
            made.add("META_DATA_CAPTURE", name="WEFT_HEXAGON_CLOCK_KHZ", value=f"1{status}000")
    assert "different clocks" in merge("a.sqlite", "b.sqlite", "c.sqlite")
    assert sql(OUT, "SELECT * FROM META_DATA_CAPTURE") == [("WEFT_EXIT_STATUS", "3")]
    assert "different clocks" not in merge("a.sqlite", "c.sqlite")


def flight_times():
    """By the serial numbers that the job put in the sizes, with none of weft's pairing."""
    ends = {}
    for size, name, start, end in sql(OUT, """SELECT size, value, start, end FROM MPI_P2P_EVENTS
                                              JOIN StringIds ON id = textId"""):
        ends[size] = ends.get(size, 0) + (end if name == "MPI_Recv" else -start)
    return list(ends.values())


def corrections():
    return [row[0] for row in sql(OUT, "SELECT clockCorrection FROM WEFT_INPUTS")]


SKEWED = [Host("a"), Host("a"), Host("b", 7 * MS), Host("b", 7 * MS), Host("c", -7200 * SECOND)]


def test_a_planted_skew_is_taken_out():
    files = job(SKEWED)
    merge("--align", "clocks", *files)
    assert min(flight_times()) < -6 * MS
    assert "clocks were moved by up to 7200.000 s" in merge(*files)
    assert min(flight_times()) == LATENCY
    assert corrections() == [-host.skew for host in SKEWED]
    assert sql(OUT, "SELECT DISTINCT clockDrift FROM WEFT_INPUTS") == [(0,)]
    assert "clocks were moved" in stats(OUT, "diagnostics")[0]["Text"]
    assert sql(OUT, """SELECT h.name, pid FROM PROCESSES JOIN WEFT_HOSTS h
                       ON globalVid >> 48 = globalPid >> 48 ORDER BY 1, 2""") == [
        ("a", PID), ("a", PID + 1), ("b", PID), ("b", PID + 1), ("c", PID)]


@pytest.mark.heavy
def test_so_is_one_in_a_real_job():
    profile_ranks("openmpi", 2, mpi_program("openmpi"), "messages")
    sent_to_arrived = """
        SELECT receive.end - send.start FROM MPI_P2P_EVENTS send JOIN MPI_P2P_EVENTS receive
        USING (tag) WHERE send.textId = (SELECT id FROM StringIds WHERE value = 'MPI_Send')
        AND receive.textId = (SELECT id FROM StringIds WHERE value = 'MPI_Recv') AND tag = 1"""
    merge("r.0.sqlite", "r.1.sqlite")
    assert sql(OUT, "SELECT count(*) FROM WEFT_HOSTS") == [(1,)]
    assert sql(OUT, sent_to_arrived)[0][0] >= 0
    for skew in (-1000, 2000):
        shutil.copy("r.1.sqlite", "far.sqlite")
        change("far.sqlite", f"""
            UPDATE META_DATA_CAPTURE SET value = 'far' WHERE name = 'WEFT_HOST_NAME';
            UPDATE TARGET_INFO_SESSION_START_TIME SET utcEpochNs = utcEpochNs + {skew * SECOND}""")
        assert "clocks were moved" in merge("r.0.sqlite", "far.sqlite")
        assert sql(OUT, sent_to_arrived)[0][0] >= 0
        assert corrections()[1] / SECOND == pytest.approx(-skew, abs=5)


def test_true_clocks_are_left_alone():
    assert "clocks" not in merge(*job([Host("a"), Host("b"), Host("c")]))
    assert sql(OUT, "SELECT start FROM WEFT_INPUTS") == [(0,), (1000,), (2000,)]
    merge("--align", "starts", "r.0.sqlite", "r.2.sqlite")
    assert sql(OUT, "SELECT start FROM WEFT_INPUTS") == [(0,), (0,)]


def test_a_skew_within_one_host_is_taken_out_too():
    files = job([Host("a")] * 3)
    change(files[1], f"UPDATE MPI_P2P_EVENTS SET start = start + {MS}, end = end + {MS}")
    merge(*files)
    assert min(flight_times()) == LATENCY


def test_collectives_are_enough():
    merge(*job(SKEWED, messages=False, barriers=True))
    for correction, host in zip(corrections(), SKEWED):
        assert abs(correction + host.skew) <= LATENCY


def test_a_planted_drift_is_taken_out():
    hosts = [Host("a"), Host("b", 3 * MS, 40e-6), Host("b", 3 * MS, 40e-6), Host("c", -MS, -25e-6)]
    assert "drift of up to 40 ppm" in merge(*job(hosts, step=10 * SECOND))
    assert abs(min(flight_times()) - LATENCY) < 20
    for (drift,), host in zip(sql(OUT, "SELECT clockDrift FROM WEFT_INPUTS"), hosts):
        assert drift == pytest.approx(-host.drift * 1e6, abs=0.01)


def test_merged_parts_align_with_each_other():
    files = job(SKEWED)
    weft("merge", "-o", "left", *files[:3])
    weft("merge", "-o", "right", *files[3:])
    merge("left.sqlite", "right.sqlite")
    assert min(flight_times()) == LATENCY
    assert sql(OUT, "SELECT name FROM WEFT_HOSTS") == [("a",), ("b",), ("c",)]


def test_two_runs_with_the_same_ranks_are_paired_apart():
    hosts = [Host("a"), Host("b", 5 * MS)]
    merge(*job(hosts, name="later", began=60 * SECOND, steps=7), *job(hosts))
    assert corrections() == [0, -5 * MS] * 2


@pytest.mark.parametrize("jump, warning", [(50_000, "still arrive before"),
                                           (5 * SECOND, "contradict each other")])
def test_a_clock_that_jumps_is_reported(jump, warning):
    files = job([Host("a"), Host("b")], step=20 * SECOND,
                delay=lambda time: jump * (200 * SECOND < time < 400 * SECOND))
    said = merge(*files)
    assert warning in said
    early = sum(time < 0 for time in flight_times())
    assert early > 0
    assert f": {early} messages still" in said or not any(corrections())


@pytest.mark.parametrize("seed", range(4))
def test_nonsense_in_every_column_is_survived(seed):
    chance = random.Random(seed)
    nonsense = [None, "text", b"\xff", -1, 0.5, 1e300, 2**63 - 1, -2**63, 2**55, 0, 1, 1, 2, 3]
    likely = {"globalTid": [thread(1)], "textId": [1, 2, 3], "commUid": [1], "tag": [0],
              "remoteRank": [0, 1]}
    for rank in range(2):
        made = MadeReport(weft_ddl(), f"{rank}.sqlite")
        tables = {table: [row[1] for row in made.db.execute(f"PRAGMA table_info({table})")]
                  for table, in made.db.execute("SELECT name FROM sqlite_master").fetchall()}
        for name in ("MPI_Send", "MPI_Recv", "MPI_Barrier"):
            made.string(name)
        made.add("MPI_RANKS", globalTid=thread(1), rank=rank)
        for table, columns in tables.items():
            if table in ("StringIds", "MPI_RANKS", "MPI_COMMUNICATORS"):
                continue
            made.db.execute(f"DROP TABLE {table}")
            if table == "WEFT_STACKS" and seed % 2:
                continue
            made.db.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
            made.db.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(columns))})", [
                [chance.choice(likely.get(column, []) * 200 + nonsense) for column in columns]
                for _ in range(40)])
        # Stacks that overlap have the whole file refused.
        if not seed % 2:
            made.db.execute("UPDATE WEFT_STACKS SET depth = 0 WHERE rowid > 1")
        made.save()
    merge("0.sqlite", "1.sqlite")
    assert sql(OUT, "PRAGMA integrity_check") == [("ok",)]
    assert sql(OUT, "SELECT count(*) FROM MPI_P2P_EVENTS") == [(80,)]
    assert all(all_tables("0.sqlite", "1.sqlite", names=["rank_sum", "generic_sum"]).values())


def test_more_files_than_descriptors():
    files = job([Host("a"), Host("b", MS)], steps=2)

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    merge(*files * 50, preexec_fn=limit)
    printed = weft("stats", "-f", "csv", "-r", "nvtx_sum", *files * 50, preexec_fn=limit).stdout
    assert list(csv.DictReader(io.StringIO(printed))) == stats(OUT, "nvtx_sum")


def test_a_bad_input_leaves_no_output():
    files = job([Host("a")] * 2, steps=300)
    damage(shutil.copy(files[1], "bad.sqlite"), "NVTX_EVENTS")
    Path("text").write_text("hello")
    for bad, cause in (("bad.sqlite", "damaged"), ("text", "not a report"), ("no", "cannot open")):
        assert cause in merge(files[0], bad, status=1)
        assert not list(Path().glob("*out*"))

    merge(*files)
    before = Path(OUT).read_bytes()
    assert "exists" in weft("merge", "-o", "out", *files, status=1).stderr
    assert "one of the inputs" in merge(*files, OUT, status=1)
    assert Path(OUT).read_bytes() == before
    assert "takes -o" in weft("merge", *files, status=2).stderr
