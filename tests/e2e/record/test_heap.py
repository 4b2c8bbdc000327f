"""-t +heap against programs whose allocations are known, and against heaptrack."""

import glob
import math
import re
import shutil
from pathlib import Path

import pytest
from harness import run, sql, stats, wait_until, weft
from outside_readers import pprof
from recording import (
    REPORT,
    both_samplers,
    diagnostics,
    profile,
    profiling,
    program,
    unharmed,
    value,
)
from viewing import Viewer

SAMPLED = "-t +heap --source-lines false"
EXACT = SAMPLED + " --heap-interval 0"
ALLOCATORS = {"glibc": None, "jemalloc": "libjemalloc.so.2", "mimalloc": "libmimalloc.so.2",
              "tcmalloc": "libtcmalloc_minimal.so.4"}
FAMILY = """malloc calloc realloc reallocarray aligned_alloc memalign valloc posix_memalign strdup
            new_array nothrow_new aligned_new sized_delete""".split()
PAGE = 4096
VARIANCE = "SELECT total(standardError * standardError) FROM WEFT_HEAP_CHANGES"


def work():
    return program("heap_work.cpp", "-g1", "-ldl")


def library(allocator):
    return glob.glob(f"/usr/lib/*/{ALLOCATORS[allocator]}")[0] if ALLOCATORS[allocator] else ""


def folded(kind, report=REPORT, *flags):
    """Bytes by stack, which is a tuple from the outermost function."""
    lines = weft("export", "-t", "folded", "--stacks", kind, "--inline", "false", "-o", "-", *flags,
                 report).stdout
    pairs = (line.rsplit(" ", 1) for line in lines.splitlines())
    return {tuple(stack.split(";")[1:]): int(size) for stack, size in pairs}


def under(stacks, function):
    return sum(size for stack, size in stacks.items() if function in stack)


def summary(report=REPORT, name="heap_sum"):
    return {row["Name"]: row for row in stats(report, name)}


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_every_way_to_allocate_is_counted_once(allocator):
    profile("env", f"LD_PRELOAD={library(allocator)}", work(), "family", flags=EXACT)
    allocated, held = folded("heap"), folded("heap-end")
    expected = {f"by_{name}": (128000, 1280) for name in FAMILY} | {
        "grows_by_realloc": (55000, 10000),
        "maps_and_unmaps_a_part": (100 * PAGE, 68 * PAGE),
        "moves_a_mapping": (80 * PAGE, 64 * PAGE),
        "makes_the_peak": (300_000_000, 0),
        "allocates_for_another_thread": (5_000_000, 0),
        "leaks_in_a_child": (7000, 7000),
        "allocates_in_a_handler": (3000, 0),
        "allocates_on_a_coroutine": (4000, 0),
        "recurses": (6000, 0),
    }
    assert {name: (under(allocated, name), under(held, name)) for name in expected} == expected
    for stack in allocated:
        if stack[-1] in ("by_malloc", "by_new_array", "allocates_in_a_handler", "recurses"):
            assert stack[0] == "_start" and "main" in stack
    assert [stack.count("recurses") for stack in allocated if "recurses" in stack] == [2001]

    rows = summary()
    assert not [name for name in rows if re.fullmatch(r"malloc|strdup|operator new.*", name)]
    assert rows["by_strdup"]["Allocations"] == rows["by_aligned_new"]["Allocations"] == "100"
    assert rows["makes_the_peak"]["At Peak (MB)"] == "300.000"
    assert rows["allocates_for_another_thread"]["At Peak (MB)"] == "0.000"
    assert rows["grows_by_realloc"]["Leaked (MB)"] == "0.010"
    assert rows["leaks_in_a_child"]["Leaked (MB)"] == "0.007"


@pytest.mark.heavy
def test_an_allocator_that_the_user_preloads_or_links_is_watched():
    linked = program("heap_work.cpp", "-O1", "-ldl", library("tcmalloc"))
    for command, flags in ((work(), f" -e LD_PRELOAD={library('jemalloc')}"), (linked, "")):
        profile(command, "throw", flags=EXACT + flags)
        assert summary()["by_new_array"]["Allocations"] == "100"


def test_blocks_that_pass_between_threads_are_all_released():
    profile(work(), "trade", flags=EXACT)
    row = summary()["trades"]
    assert (row["Allocations"], row["Leaked (MB)"]) == ("80000", "0.000")
    assert under(folded("heap-peak"), "trades") <= (16 + 4) * 200


@pytest.mark.heavy
@pytest.mark.skipif(not shutil.which("heaptrack"), reason="needs heaptrack")
def test_exact_counts_are_those_of_heaptrack():
    command = [work(), "patterns", 20000]
    run("heaptrack", "-o", "peer", *command)
    run("heaptrack_print", "-F", "peer.txt", "--flamegraph-cost-type", "allocations",
        *glob.glob("peer.*"))
    counts = [line.rsplit(" ", 1) for line in Path("peer.txt").read_text().splitlines()]
    # With NVTX on, the program would also load a probe.
    profile(*command, flags=EXACT.replace("+heap", "heap"))
    rows = summary()
    for name in ("churns", "grows", "refaults", "reuses"):
        assert int(rows[name]["Allocations"]) == sum(int(n) for stack, n in counts if name in stack)
    assert value("SELECT sum(allocations) FROM WEFT_HEAP_CHANGES") == sum(int(n) for _, n in counts)
    assert value("SELECT count(*) FROM WEFT_HEAP_CHANGES") < 30000


@pytest.fixture(scope="module")
def patterns(tmp_path_factory):
    folder = tmp_path_factory.mktemp("heap")
    profile(work(), "patterns", 1_000_000, flags="-t +heap --heap-interval 8192", cwd=folder)
    return folder / REPORT


def test_estimates_are_within_their_error(patterns):
    allocated = folded("heap", patterns)
    for name, truth in {"churns": 100e6, "grows": 40e6, "reuses": 60e6}.items():
        assert abs(under(allocated, name) - truth) < 6 * math.sqrt(truth * 8192)
    assert under(allocated, "refaults") == 136e6
    assert 0.5 < value(VARIANCE, report=patterns) / (140e6 * 8192) < 1.5
    assert int(summary(patterns)["churns"]["Allocations"]) == pytest.approx(1e6, rel=0.06)


def test_the_usual_interval_is_unbiased_too():
    profile(work(), "patterns", 1_000_000, flags=SAMPLED)
    total = value("SELECT total(allocatedBytes) FROM WEFT_HEAP_CHANGES")
    assert abs(total - 336.08e6) < 8 * math.sqrt(value(VARIANCE)) < 336e6
    assert summary()["reuses"]["Allocated (MB)"] == "60.000"


def test_each_rule_names_its_line_and_no_other(patterns):
    source = (Path(__file__).parents[2] / "programs/heap_work.cpp").read_text().splitlines()
    for rule, function in (("churn", "churns"), ("growth", "grows"), ("refault", "refaults")):
        printed = weft("analyze", "--format", "csv", "--rule", f"heap_{rule}", patterns).stdout
        (row,) = printed.splitlines()[1:]
        line = 4 + next(i for i, text in enumerate(source) if text.startswith(f"SITE {function}("))
        assert row.endswith(f",{function},heap_work.cpp:{line}")
    (row,) = [row for row in stats(patterns, "heap_sum:line") if row["Name"] == "refaults"]
    assert row["Line"] == str(line)
    listing = weft("annotate", "--stacks", "heap", "--counts", patterns, "refaults").stdout
    assert re.search(rf" 136000000 136000000 +{line} ", listing)


def test_every_reader_has_the_same_bytes(patterns):
    for kind, variant in (("heap", ""), ("heap-peak", ":peak"), ("heap-end", ":end")):
        total = sum(folded(kind, patterns).values())
        roots = [row for row in stats(patterns, "heap_tree" + variant) if row["Depth"] == "0"]
        assert sum(float(row["Size (MB)"]) for row in roots) == pytest.approx(total / 1e6, abs=0.1)
    assert sum(folded("heap-peak", patterns).values()) == value(
        "SELECT max(processBytes) FROM WEFT_HEAP_CHANGES", report=patterns)
    weft("export", "--stacks", "heap", "-o", "heap.pb.gz", patterns)
    assert "alloc_objects/count alloc_space/bytes" in pprof("heap.pb.gz", "-raw")

    start, end = sql(patterns, "SELECT min(start), max(start) FROM WEFT_HEAP_CHANGES "
                               "WHERE allocatedBytes >= 34000000")[0]
    part = folded("heap", patterns, "--filter-time", f"{start}/{end}")
    assert under(part, "refaults") == 136e6 and not under(part, "churns")
    with Viewer(patterns) as viewer:
        assert [label for _, label in viewer.outline()["lanes"]].count("Heap") == 1
        tree = viewer.get("calltree", stacks="heap", to=end, **{"from": start})
        assert (tree["unit"], tree["total"]) == ("byte", sum(part.values()))


def test_diff_finds_the_function_that_allocates_more(patterns):
    profile(work(), "patterns", 2_000_000, flags=SAMPLED + " --heap-interval 8192")
    printed = weft("diff", "--format", "csv", "--flamegraph", "d.svg", "--stacks", "heap", patterns,
                   REPORT).stdout
    assert re.findall(r",more,Allocated by,(churns|refaults|reuses)", printed) == ["churns"]
    assert " MB (+" in Path("d.svg").read_text()


def test_a_killed_process_keeps_its_last_block_and_has_no_leaks():
    profile("sh", "-c", f"{work()} killed; {work()} throw", flags=EXACT)
    row = summary()["grows"]
    assert (row["At End (MB)"], row["At Peak (MB)"], row["Leaked (MB)"]) == ("20.000", "20.000", "")
    assert summary()["by_new_array"]["Leaked (MB)"] == "0.001"


def test_an_exec_ends_the_heap_before_the_next_begins():
    profile(work(), "exec", flags=EXACT)
    assert 40e6 <= sum(folded("heap-peak").values()) < 41e6
    row = summary()["grows"]
    assert (row["Allocated (MB)"], row["Leaked (MB)"]) == ("60.000", "20.000")


def test_a_window_has_what_was_held_before_it_and_no_leaks():
    profile(work(), "window", flags=EXACT + " -c nvtx -p step --capture-range-end stop")
    rows = summary()
    assert not {"churns", "by_calloc"} & set(rows)
    assert [rows["grows"][key] for key in ("Allocations", "At End (MB)")] == ["0", "4.000"]
    assert [rows["by_malloc"][key] for key in ("Allocations", "Leaked (MB)")] == ["100", ""]


def order(process, letters):
    print(letters, end="", file=process.stdin, flush=True)
    assert process.stdout.read(len(letters)) == letters


def held_and_allocated(report):
    rows = summary(report)
    return {name: (rows[name]["At End (MB)"], rows[name]["Allocations"], rows[name]["Leaked (MB)"])
            for name in ("grows", "allocates_for_another_thread", "by_malloc") if name in rows}


def test_each_report_of_a_session_has_all_that_is_held(tmp_path, monkeypatch):
    monkeypatch.setenv("WEFT_SESSIONS_DIR", str(tmp_path / "sessions"))
    with profiling(work(), "serve", flags=EXACT + " --session-new db") as process:
        order(process, "gam")
        weft("stop")
        order(process, "f")
        weft("start", "-o", "two")
        order(process, "m")
        weft("stop")
        weft("start", "-o", "three")
        order(process, "g")
        process.communicate("")
    assert held_and_allocated(REPORT) == {
        "grows": ("4.000", "1000", ""), "by_malloc": ("0.001", "100", ""),
        "allocates_for_another_thread": ("5.000", "1000", "")}
    assert held_and_allocated("two.sqlite") == {
        "grows": ("4.000", "0", ""), "by_malloc": ("0.003", "100", "")}
    assert held_and_allocated("three.sqlite") == {
        "grows": ("8.000", "1000", ""), "by_malloc": ("0.003", "0", "")}


def test_a_flight_recorder_remembers_old_blocks_and_their_stacks(tmp_path, monkeypatch):
    monkeypatch.setenv("WEFT_SESSIONS_DIR", str(tmp_path / "sessions"))
    with profiling(work(), "serve", flags=EXACT + " --session-new db --keep-last 0.1") as process:
        order(process, "gaf")

        def has_forgotten():
            weft("snapshot", "-o", "last", "-f", "true")
            return held_and_allocated("last.sqlite") == {"grows": ("4.000", "0", "")}

        wait_until(has_forgotten)
        order(process, "g")
        process.communicate("")
    assert held_and_allocated(REPORT)["grows"][::2] == ("8.000", "")


def test_python_functions_are_named():
    Path("work.py").write_text("""import io
def outer(): return [inner() for _ in range(10)]
def inner(): return bytearray(3_000_000)
def other(): return io.BytesIO(bytes(5_000_000)).read(1)
kept = outer(); other()
""")
    profile("/usr/bin/python3", "-S", "work.py", flags="-t +heap --heap-interval 65536")
    rows = {row["Name"]: row for row in stats(REPORT, "heap_sum:line")}
    assert (rows["inner"]["Line"], rows["inner"]["Module"]) == ("3", "work.py")
    assert float(rows["inner"]["At Peak (MB)"]) == pytest.approx(30, abs=0.5)
    assert float(rows["other"]["Allocated (MB)"]) == pytest.approx(5, abs=0.5)
    assert under(folded("heap"), "outer") >= 30e6


def test_an_installed_library_allocates_for_its_caller():
    Path("zip.c").write_text("""int compress(char *, long *, const char *, long);
char packed[100];
__attribute__((noipa)) int pack(long size) { return compress(packed, &size, "text", 4); }
int main(void) { return pack(100) > 0; }
""")
    run("gcc", "-O2", "zip.c", "-l:libz.so.1", "-o", "zip")
    profile("./zip", flags=EXACT)
    assert list(summary())[0] == "pack"
    assert under(folded("heap"), "deflateInit2_") > 200_000


def test_a_malloc_that_is_linked_in_is_told():
    binary = program("hard_processes.c", Path(__file__).parents[2] / "programs/allocator.c",
                     "-fno-builtin")
    unharmed(binary, "threads", flags=SAMPLED)
    assert "has a malloc of its own" in diagnostics()


def test_a_plugin_keeps_its_own_operator_new():
    plugin = program("own_new.cpp", "-shared", "-fPIC", "-O0")
    script = f"import ctypes; ctypes.CDLL('{plugin}').run()"
    assert unharmed("/usr/bin/python3", "-S", "-c", script, flags=SAMPLED).stdout == "1\n"


def test_without_the_flag_no_probe_has_malloc():
    assert "libweft-heap" not in profile("cat", "/proc/self/maps").stdout


@pytest.mark.parametrize("source, flags, words", [
    ("hard_processes.c", (), ["clones"]),
    ("hard_processes.c", (), ["forks_in_threads"]),
    ("hard_processes.c", (), ["sandboxed_fork"]),
    ("hard_memory.c", (), ["odd_stacks"]),
    ("hard_memory.c", (), ["lock_memory"]),
    ("hard_memory.c", ("-fsanitize=address",), ["overflow", 0]),
])
@pytest.mark.heavy
def test_hard_programs_are_unharmed(source, flags, words):
    unharmed(program(source, *flags), *words, flags=EXACT)


@both_samplers
def test_an_allocator_that_calls_wrappers_while_it_starts(sampler):
    preload = program("allocator.c", "-shared", "-fPIC", "-fno-builtin")
    unharmed("env", f"LD_PRELOAD={preload}", work(), "window", flags=EXACT, sampler=sampler)
    assert summary()["by_calloc"]["Allocations"] == "100"
