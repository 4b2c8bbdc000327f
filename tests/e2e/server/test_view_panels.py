"""What the viewer's panels get for a range of time."""

from pathlib import Path

import pytest

from harness import run, stats, weft
from planting import MS, Planted, thread
from viewing import WORKER, Viewer, plant_story


@pytest.fixture
def story():
    with Viewer(plant_story("story.sqlite")) as viewer:
        yield viewer


def tree(viewer, **query):
    """Rows of (indented name, total, self)."""
    data = viewer.get("calltree", **query)
    return [(" " * (depth - 1) + data["functions"][function]["name"], total, own)
            for depth, function, total, own, _ in data["nodes"]]


def test_call_trees_follow_the_direction_the_range_and_the_thread(story):
    assert tree(story) == [
        ("main", 40, 0), (" load", 30, 0), ("  parse", 30, 30), (" solve", 10, 0),
        ("  multiply", 10, 10), ("work", 10, 0), (" multiply", 10, 10)]
    assert tree(story, direction="bottom-up", **{"from": 8 * MS, "to": 52 * MS}) == [
        ("parse", 22, 0), (" load", 22, 0), ("  main", 22, 22),
        ("multiply", 5, 0), (" solve", 3, 0), ("  main", 3, 3), (" work", 2, 2)]
    assert tree(story, scope=WORKER) == [("work", 10, 0), (" multiply", 10, 10)]
    assert tree(story, scope="h1.p100") == tree(story)
    assert tree(story, scope="h1.p999") == []


def test_code_without_names_is_merged_by_module():
    with Planted() as report:
        report.samples(2, ["main", "libc:0x10"])
        report.samples(3, ["main", "libc:0x20"])
    with Viewer(report.path) as viewer:
        assert tree(viewer) == [("main", 5, 0), (" [libc.so.6]", 5, 5)]


def test_weft_tells_the_functions_of_a_stripped_file_apart():
    with Planted() as report:
        report.add("META_DATA_EXPORT", name="WEFT_FORMAT_VERSION", value="1")
        report.samples(2, ["libc:0x10"])
        report.samples(3, ["libc:0x20"])
    with Viewer(report.path) as viewer:
        assert tree(viewer) == [("0x20 in libc.so.6", 3, 3), ("0x10 in libc.so.6", 2, 2)]


def test_a_summary_has_the_numbers_of_weft_stats_for_that_range(story):
    table = story.get("report", name="nvtx_sum", **{"from": 55 * MS, "to": 65 * MS})
    printed = stats("story.sqlite", "nvtx_sum", "--filter-time", f"{55 * MS}/{65 * MS}")
    assert [(row[1], row[-1]) for row in table["rows"]] == [
        (int(row["Total Time (ns)"]), row["Range"]) for row in printed]
    assert table["rows"][-1][1:3] == [4 * MS, 1]


def test_only_summaries_with_rows_are_offered(story):
    names = {report["name"] for report in story.get("reports")}
    assert names >= {"cpu_func_sum", "nvtx_sum", "osrt_sum", "cuda_gpu_kern_sum"}
    assert not names & {"openmp_sum", "um_sum", "nvtx_startend_sum", "cuda_gpu_trace"}


def test_a_histogram_has_each_duration_of_its_row_on_a_log_scale(story):
    rows = story.get("report", name="nvtx_sum")["rows"]
    row = [row[-1] for row in rows].index(":step")
    histogram = story.get("histogram", name="nvtx_sum", row=row)
    assert histogram["edges"][::16] == pytest.approx([2 * MS, 4 * MS, 8 * MS])
    assert [i for i, count in enumerate(histogram["counts"]) if count] == [0, 16, 31]


def test_a_finding_says_where_it_is(story):
    findings = {rule["name"]: rule for rule in story.get("findings")}
    assert findings["lock_contention"]["places"] == [
        {"start": 30 * MS, "end": 90 * MS, "group": WORKER}]
    assert "lock_contention" not in [rule["name"] for rule in story.get("findings", to=10 * MS)]


def test_analyses_give_the_same_after_their_caches_were_dropped(story):
    def analyses():
        return [story.get("report", name="nvtx_kern_sum"), story.get("findings"),
                story.get("report", name="cuda_kern_exec_sum")]

    first = analyses()
    assert [row[0] for row in first[0]["rows"]] == [":solve"]
    assert analyses() == first


def test_a_large_report_offers_the_summaries_whose_tables_have_rows():
    with Planted() as report:
        report.db.executemany("INSERT INTO NVTX_EVENTS (start, end, eventType, globalTid) "
                              "VALUES (?1, ?1 + 1, 59, 1)", zip(range(200001)))
        report.gpu_work("MEMSET", 5, 6, report.cuda_call("cudaMemset", 1, 2))
    with Viewer(report.path) as viewer:
        names = {report["name"] for report in viewer.get("reports")}
    assert names >= {"nvtx_sum", "cuda_api_sum", "nvtx_gpu_proj_sum"}
    assert not names & {"cuda_caller_sum", "cuda_kern_exec_sum", "nvtx_kern_sum", "osrt_sum"}


def test_a_long_table_is_cut_and_says_how_long_it_is():
    with Planted() as report:
        report.add("ProcessStreams", globalPid=thread(0), contentId=report.string("line\n" * 25000))
    with Viewer(report.path) as viewer:
        table = viewer.get("report", name="process_streams")
        assert (len(table["rows"]), table["rowCount"]) == (10000, 25000)
        assert [row[2] for row in table["rows"]] == list(range(1, 10001))


def test_links_lead_to_the_hottest_line_and_to_the_file_of_a_wait():
    Path("nap.c").write_text("#include <unistd.h>\nint n;\nvoid nap(void) {\nusleep(20000); n++; }")
    Path("main.c").write_text(f"""#include <time.h>
        volatile long k; volatile double x = 1; void nap(void);
        static inline __attribute__((always_inline)) void divide(void) {{ x = 3 / (x + 1.5); }}
        __attribute__((noinline)) void grind(void) {{ for (int i = 0; i < 100000; i++) {{
            {"k += i; " * 128}
            divide(); }} }}
        int main(void) {{ nap(); while (clock() < CLOCKS_PER_SEC / 5) grind(); }}""")
    run("cc", "-O2", "-g", "main.c", "nap.c")
    weft("profile", "-o", "run", "./a.out")
    with Viewer("run.sqlite") as viewer:
        def frames(name, **query):
            return [each for each in viewer.get("calltree", **query)["functions"]
                    if each["name"] == name]

        assert [frame["line"] for frame in frames("grind")] == [5]
        assert viewer.find("grind")["track"] == 1, "the chart starts at main"
        (nap,) = frames("nap", stacks="off-cpu")
        # A sleep has no source, so it counts for the innermost file that led to it.
        asleep = viewer.get("source", stacks="off-cpu")
        slept = sum(total for name, total, _ in
                    tree(viewer, direction="bottom-up", stacks="off-cpu") if name == "[Sleep]")
        assert sum(file["self"] for file in asleep["files"]) >= slept > 0
        for stacks in "off-cpu", "cpu":
            listing = viewer.get("source", file=nap["file"], stacks=stacks)["listing"]
            assert listing["path"] == nap["file"]
            # Now and then a CPU sample falls in the call to sleep.
            has_time = bool(frames("nap", stacks=stacks))
            assert [line[0] for line in listing["lines"] if line[2]] == [4] * has_time

        for plain, report in (0, "cpu_func_sum:inline"), (1, "cpu_func_sum"):
            leaves = {name: total for name, total, _ in
                      tree(viewer, direction="bottom-up", plain=plain) if name.isidentifier()}
            assert leaves == {row["Name"]: int(row["Self Samples"]) for row in stats("run", report)
                              if int(row["Self Samples"]) and row["Name"].isidentifier()}


def test_the_answer_is_that_of_weft_why_and_its_lines_have_their_stretches(story):
    lines = story.get("why")
    words = " ".join(f"{line['lead'] or ''} {line['text']}" for line in lines).split()
    assert words == weft("why", "story.sqlite").stdout.split()[-len(words):]
    stretches = {line["text"]: (line["example"]["start"] // MS, line["example"]["end"] // MS)
                 for line in lines if "example" in line}
    assert stretches["running kernels"] == (85, 95)
    assert [stretch for text, stretch in stretches.items() if "ready to run" in text] == [(40, 50)]
