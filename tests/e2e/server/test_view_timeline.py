"""The viewer's index, against plain SQL and against planted answers."""

import random
import sqlite3
from collections import Counter

import pytest

from harness import sql
from planting import HOSTILE, MS, Planted, process, thread
from viewing import MAIN, WORKER, Viewer, place_of, plant_story

GPU = "h1.p100.g0"
EXPORTS = ["2022.2-saxpy", "2023.1-julia", "2024.5-cloverleaf", "2025.3-cupy", "2025.5-graphs",
           "2026.1-small", "2026.2-two-gpus"]


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    with Viewer(plant_story(tmp_path_factory.mktemp("story") / "story.sqlite")) as viewer:
        yield viewer


def spans(viewer, lane):
    """(start, end) in milliseconds, for each track."""
    tracks = viewer.buckets(lane, 0, MS // 10, 1001)
    return [[(b.start / MS, (b.start + b.duration) / MS) for b in track] for track in tracks]


def nested_ranges(rng, start, depth, rows):
    """Each range follows its children, as when a program writes them."""
    end = start + rng.choice([1, 1, 3, 40])
    for _ in range(rng.randrange(4) if depth < 4 else 0):
        end = nested_ranges(rng, end + rng.choice([0, 0, 2, 900]), depth + 1, rows)
    rows.append((start, end + 1, depth))
    return end + 1


def test_each_pixel_has_the_longest_span_that_sql_finds():
    rng = random.Random(5)
    rows, end = [], 0
    # Enough for the file to be read in several parts.
    while len(rows) < 90000:
        end = nested_ranges(rng, end, 0, rows)
    with Planted() as report:
        report.db.executemany(
            "INSERT INTO NVTX_EVENTS (start, end, category, eventType, globalTid, text) "
            f"VALUES (?, ?, ?, 59, {thread(1)}, 'range')", rows)

    with Viewer(report.path) as viewer:
        lane = viewer.outline()["lanes"][MAIN, "NVTX"]
        for step in [1, 7, 64, 1000, 4096, end // 300, end]:
            start = rng.randrange(-step, max(1, end - 300 * step))
            expected = sql(
                report.path,
                """SELECT category, max(end - start), count(*), sum(end - start) FROM NVTX_EVENTS
                   WHERE end > ?1 AND start < ?1 + 300 * ?2
                   GROUP BY category, iif(start < ?1, -1, (start - ?1) / ?2)
                   ORDER BY category, min(start)""", start, step)
            found = [(depth, bucket.duration, bucket.count, bucket.duration + bucket.others)
                     for depth, track in enumerate(viewer.buckets(lane, start, step, 300))
                     for bucket in track]
            assert found == expected


@pytest.mark.parametrize("name", EXPORTS)
def test_every_event_of_a_real_export_is_in_a_lane(exports, name):
    path = exports / f"{name}.sqlite"
    rows_of_lanes = {
        "OS runtime": ["OSRT_API WHERE eventClass = 27"],
        "CUDA API": ["CUPTI_ACTIVITY_KIND_RUNTIME WHERE eventClass != 67"],
        "CUDA, stream": [f"CUPTI_ACTIVITY_KIND_{kind}"
                         for kind in ["KERNEL", "MEMCPY", "MEMSET", "GRAPH_TRACE"]],
        "NVTX": ["NVTX_EVENTS WHERE eventType IN (34, 59, 60) AND end NOTNULL",
                 "(SELECT start, start AS end FROM NVTX_EVENTS WHERE eventType = 34)"],
        "Samples": ["(SELECT start, start AS end FROM COMPOSITE_EVENTS WHERE cpuCycles)"],
    }

    def count_and_time(source):
        try:
            return sql(path, f"SELECT count(*), total(end - start) FROM {source}")[0]
        except sqlite3.OperationalError as error:
            assert "no such table" in str(error)
            return 0, 0

    with Viewer(path) as viewer:
        outline = viewer.outline()
        step = (outline["end"] - outline["start"]) // 500 + 1
        for prefix, sources in rows_of_lanes.items():
            buckets = [bucket for (_, label), lane in outline["lanes"].items()
                       if label.startswith(prefix)
                       for track in viewer.buckets(lane, outline["start"], step, 501)
                       for bucket in track]
            found = sum(b.count for b in buckets), sum(b.duration + b.others for b in buckets)
            assert found == tuple(map(sum, zip(*map(count_and_time, sources)))), prefix
        assert viewer.get("status")["problems"] == []


def test_a_real_launch_has_its_backtrace_and_its_kernel(exports):
    path = exports / "2022.2-saxpy.sqlite"
    with Viewer(path) as viewer:
        [link] = viewer.get("links", **viewer.find("cudaLaunchKernel"))
        assert [(link["to"]["start"],)] == sql(
            path, "SELECT min(start) FROM CUPTI_ACTIVITY_KIND_KERNEL")
        frames = viewer.get("details", **viewer.find("cudaMalloc"))["backtrace"]
        assert [(frame["name"],) for frame in frames] == sql(
            path, """SELECT value FROM CUDA_CALLCHAINS c JOIN StringIds s ON s.id = symbol
                     WHERE c.id = (SELECT callchainId FROM CUPTI_ACTIVITY_KIND_RUNTIME
                                   WHERE callchainId NOTNULL ORDER BY start)
                     ORDER BY stackDepth""")


def test_groups_and_lanes_come_in_order(story):
    outline = story.outline()
    assert [(group["key"], group["parent"]) for group in outline["groups"]] == [
        ("h1.p100", None), (GPU, 0), (MAIN, 0), (WORKER, 0)]
    assert [label for group, label in outline["lanes"] if group == MAIN] == [
        "State", "Samples", "Stacks", "NVTX", "NVTX marks", "CUDA API"]
    assert (outline["start"], outline["end"]) == (0, 100 * MS)
    assert outline["command"] == "./solver --size <b>9</b>"


def test_ranges_nest_and_one_left_open_ends_with_the_recording(story):
    lane = story.outline()["lanes"][MAIN, "NVTX"]
    assert spans(story, lane) == [[(0, 40), (50, 100)], [(52, 54), (60, 64), (70, 78)]]
    load, solve = story.buckets(lane, 0, MS, 100, match="SOL")[0]
    assert (load.name, load.color, load.matches) == (b"load", 0x0000FF, False)
    assert (solve.name, solve.color, solve.matches) == (b"solve", None, True)


def test_a_call_that_never_returned_says_so():
    with Planted() as report:
        report.os_call("read", 0, 10 * MS)
        report.span("OSRT_API", 20 * MS, 80 * MS, eventClass=31, nameId="read", globalTid=thread(1))
    with Viewer(report.path) as viewer:
        [track] = viewer.buckets(viewer.outline()["lanes"][MAIN, "OS runtime"], 0, MS // 10, 1001)
    assert [bucket.name for bucket in track] == [b"read", b"read (never returned)"]


def test_states_and_cpu_use(story):
    lanes = story.outline()["lanes"]
    assert spans(story, lanes[MAIN, "State"]) == [[(0, 40), (50, 100)], [(40, 50)], []]
    assert spans(story, lanes[WORKER, "State"]) == [[(0, 20)], [], [(20, 100)]]
    for group in ["", "h1.p100"]:
        assert story.values(lanes[group, "CPU use"], 0, 20 * MS, 6) == [2, 1, 0.5, 1, 1, 0]
        assert lanes[group, "CPU use"]["high"] == 2
    assert story.values(lanes[GPU, "GPU use"], 0, 20 * MS, 5) == [0, 0, 0, 0, 0.5]


def test_a_counter_has_its_mean_and_its_peak(story):
    values = story.values(story.outline()["lanes"][GPU, "Memory in use"], 10 * MS, 10 * MS, 3)
    assert values == [3000, 6500, 5000] + [3000, 8000, 5000]


def test_search_goes_through_the_matches_in_order_of_time_and_round_again(story):
    story.outline()

    def walk(direction):
        start = {"from": 55 * MS}
        for _ in range(4):
            result = story.get("search", match="STEP", direction=direction, **start)
            yield result["found"]["start"] // MS, result["rank"], result["total"]
            start = place_of(result["found"])

    assert list(walk("next")) == [(60, 2, 3), (70, 3, 3), (52, 1, 3), (60, 2, 3)]
    assert list(walk("previous")) == [(52, 1, 3), (70, 3, 3), (60, 2, 3), (52, 1, 3)]
    assert story.get("search", match="absent") == {"total": 0, "rank": 0, "found": None}


def test_search_visits_each_of_many_simultaneous_events_once():
    with Planted() as report:
        for tid in [1, 2, 3] * 4:
            report.range("tick", 5, 5, thread(tid))
    with Viewer(report.path) as viewer:
        place, ranks = viewer.find("tick"), []
        for _ in range(12):
            result = viewer.get("search", match="tick", **place)
            place = place_of(result["found"])
            ranks.append(result["rank"])
        assert ranks == [*range(2, 13), 1]


def test_details_have_every_column_and_the_backtrace(story):
    details = story.get("details", **story.find("pthread_mutex_lock"))
    columns = {column["name"]: column for column in details["columns"]}
    assert list(columns) == ["start", "end", "eventClass", "globalTid", "nameId", "returnValue",
                             "nestingLevel", "callchainId", "argumentsId"]
    assert columns["end"]["value"] == str(90 * MS)
    assert columns["nameId"]["label"] == "pthread_mutex_lock"
    assert columns["eventClass"]["label"] == "OSRT runtime"
    assert columns["globalTid"]["label"] == "pid 100, tid 2"
    assert [frame["name"] for frame in details["backtrace"]] == [
        "pthread_mutex_lock", "take_job", "work"]

    sample = story.get("details", **story.find("parse"))
    assert sample["table"] == "COMPOSITE_EVENTS" and len(sample["columns"]) == 6
    assert [frame["name"] for frame in sample["backtrace"]] == ["parse", "load", "main"]


def test_a_name_that_is_not_utf8_is_still_shown(story):
    assert story.get("event", **story.find("]]>"))["name"] == HOSTILE.decode(errors="replace")


def test_a_call_and_its_gpu_work_are_linked_within_their_process():
    with Planted() as report:
        for pid in [100, 200]:
            report.cuda_call(f"launch{pid}", 10, 20, thread(1, pid), correlation=7)
            report.kernel(f"kernel{pid}", 30, 40, 7, globalPid=process(pid))
        report.gpu_work("MEMSET", 30, 35, 7, streamId=8)
        report.kernel("other", 30, 40, 8)
    with Viewer(report.path) as viewer:
        def links(name):
            found = viewer.get("links", **viewer.find(name))
            return [(link["from"]["name"], link["to"]["name"]) for link in found]

        assert links("launch100") == [("launch100", "kernel100"), ("launch100", "Memset")]
        assert links("kernel200") == [("launch200", "kernel200")]
        assert links("other") == []


# These are drawn as states or graphs, or only say more about the rows of other tables.
WITHOUT_LANES = ["SCHED_EVENTS", "WEFT_THREADS", "DIAGNOSTIC_EVENT", "WEFT_WAITS", "WEFT_WAKES",
                 "MPI_COMMUNICATORS", "WEFT_MPI_STARTS", "WEFT_MPI_UNRECORDED",
                 "WEFT_COUNTER_READINGS", "WEFT_INPUTS", "WEFT_COMMANDS", "WEFT_PAGE_FAULTS"]


def test_a_row_of_any_timed_table_is_found_with_its_details():
    with Planted() as report:
        timed = []
        for table, column in report.db.execute(
            "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
            "WHERE c.name IN ('start', 'timestamp')"
        ).fetchall():
            if table not in WITHOUT_LANES:
                timed.append(table)
                extra = {"NVTX_EVENTS": {"eventType": 34}, "COMPOSITE_EVENTS": {"cpuCycles": 1}}
                report.add(table, **{column: len(timed)}, **extra.get(table, {}))
    with Viewer(report.path) as viewer:
        viewer.outline()
        for time, table in enumerate(timed, 1):
            place = place_of(viewer.get("search", **{"from": time})["found"])
            assert viewer.get("details", **place)["table"] == table


def test_generic_events_are_named_by_their_type_also_from_a_view():
    with Planted() as report:
        report.db.execute("DROP TABLE GENERIC_EVENTS")
        report.db.execute(
            "CREATE VIEW GENERIC_EVENTS AS SELECT column1 AS timestamp, column2 AS typeId "
            "FROM (VALUES (10, 1), (20, 2))")
        report.add("GENERIC_EVENT_TYPES", typeId=2, data='{"Name": "sched_waking"}')
    with Viewer(report.path) as viewer:
        details = viewer.get("details", **viewer.find("sched_waking"))
        assert [column["value"] for column in details["columns"]] == ["20", "2"]
        assert viewer.outline()["groups"][0]["name"] == "System"


def test_hosts_are_groups_when_there_are_several():
    with Planted() as report:
        for host in [1, 0xFF01]:
            report.range("work", 0, 10, thread(1, host=host) - (host >> 15 << 64))
    with Viewer(report.path) as viewer:
        assert [group["key"] for group in viewer.outline()["groups"]] == [
            "h1", "h1.p100", "h1.p100.t1", "h65281", "h65281.p100", "h65281.p100.t1"]


def test_ten_thousand_processes_each_have_their_lanes():
    with Planted() as report:
        report.db.executemany(
            "INSERT INTO SCHED_EVENTS (start, cpu, isSchedIn, globalTid) VALUES (?, 0, ?, ?)",
            [(10 * pid + 5 * leaves, not leaves, thread(pid, pid))
             for pid in range(1, 10001) for leaves in [0, 1]])
    with Viewer(report.path) as viewer:
        lanes = viewer.outline()["lanes"]
        assert Counter(label for _, label in lanes) == {"State": 10000, "CPU use": 10001}
        assert viewer.values(lanes["", "CPU use"], 10, 50000, 2) == [0.5, 0.5]


def test_each_range_may_have_a_name_of_its_own():
    count = 300000
    with Planted() as report:
        report.db.execute(
            f"""WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT {count})
                INSERT INTO NVTX_EVENTS (start, end, eventType, globalTid, text)
                SELECT 10 * i, 10 * i + 9, 59, {thread(1)}, iif(i % 100, 'op ' || i, 'sync')
                FROM n""")
    with Viewer(report.path) as viewer:
        lane = viewer.outline()["lanes"][MAIN, "NVTX"]["id"]
        for index in [1, 131071, 140001, 149999, 150001, count - 1]:
            assert viewer.get("event", lane=lane, track=0, index=index)["name"] == f"op {index}"
        assert viewer.get("search", match="sync")["total"] == count // 100


def test_tables_that_only_nsight_has_get_their_lanes_from_its_real_columns(exports):
    expected = {
        "KHR_DEBUG_EVENTS": (MAIN, "OpenGL markers", "given"),
        "VULKAN_DEBUG_API": (MAIN, "Vulkan markers", "given"),
        "D3D11_PIX_DEBUG_API": (MAIN, "PIX markers", "given"),
        "NVVIDEO_DECODER_API": (MAIN, "Video API", "given"),
        "CUPTI_ACTIVITY_KIND_OPENACC_LAUNCH": (MAIN, "OpenACC", "given"),
        "CUDA_UM_CPU_PAGE_FAULT_EVENTS": ("h1.p100", "Unified memory", "CPU page fault"),
        "CUDA_UM_GPU_PAGE_FAULT_EVENTS": (GPU, "Unified memory", "GPU page faults"),
        "CUDA_GPU_MEMORY_USAGE_EVENTS": (GPU, "Memory in use", "Memory in use"),
    }
    with Planted() as report:
        name = report.string("given")
        row = {"globalTid": thread(1), "globalPid": process(), "textId": name, "nameId": name}
        for table in expected:
            [(ddl,)] = sql(exports / "2022.2-saxpy.sqlite",
                           "SELECT sql FROM sqlite_master WHERE name = ?", table)
            report.db.execute(f"DROP TABLE IF EXISTS {table}")
            report.db.execute(ddl)
            columns = [column[1] for column in report.db.execute(f"PRAGMA table_info({table})")]
            report.add(table, **{column: row[column] for column in columns if column in row})
    with Viewer(report.path) as viewer:
        lanes = viewer.outline()["lanes"]
        for group, label, name in expected.values():
            event = viewer.get("event", lane=lanes[group, label]["id"], track=0, index=0)
            assert event["name"] == name
