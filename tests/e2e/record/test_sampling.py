"""Samples, stacks and names, on workloads whose profile is known."""

import lzma
import os
import shutil
from pathlib import Path

import pytest
from harness import run, sql, stats
from recording import (
    BROKEN,
    REPORT,
    both_samplers,
    diagnostics,
    profile,
    program,
    sampled_stacks,
    share,
    value,
)

FRAME_POINTERS = ("-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer")


def planted(*flags):
    return program("planted.c", *flags)


def stacks_in(function):
    return [stack for stack in sampled_stacks() if function in stack]


@both_samplers
def test_a_split_of_three_to_one_reads_75_percent(sampler):
    profile(planted(), "split", 25 if sampler == "perf" else 50, sampler=sampler)
    total = {row["Name"]: float(row["Total (%)"]) for row in stats(REPORT, "cpu_func_sum")}
    assert total["three_parts"] == pytest.approx(75, abs=5)
    assert total["one_part"] == pytest.approx(25, abs=5)
    cpu_ms = 1000 if sampler == "perf" else 2000
    assert len(sampled_stacks()) == pytest.approx(cpu_ms, rel=0.25)


@pytest.mark.parametrize("microseconds", [500, 1000])
def test_samples_do_not_fall_into_step_with_a_loop(microseconds):
    profile(planted(), "beat", microseconds, sampler="perf")
    found = sampled_stacks()
    assert share(found, lambda stack: "early_in_beat" in stack) == pytest.approx(0.25, abs=0.05)
    assert len(found) == pytest.approx(1000, rel=0.1)
    settings = dict(sql(REPORT, "SELECT name, value FROM META_DATA_CAPTURE"))
    assert settings["WEFT_SAMPLE_PERIOD_NS"] == "1000000"


def test_the_timer_sampler_stores_the_rate_it_really_had():
    profile(planted(), "split", 10, flags="--sampler timer")
    settings = dict(sql(REPORT, "SELECT name, value FROM META_DATA_CAPTURE"))
    assert settings["WEFT_SAMPLER"] == "timer"
    rate = value("SELECT count(*) FROM COMPOSITE_EVENTS") / 0.4
    assert float(settings["WEFT_SAMPLE_RATE_HZ"]) == pytest.approx(rate, rel=0.2)


@both_samplers
def test_a_stack_150_frames_deep_is_whole(sampler):
    profile(planted(), "deep", 150, sampler=sampler)
    found = stacks_in("at_bottom")
    assert len(found) > 200
    assert share(found, lambda s: s.count("descend") == 150 and s[-1] == "_start") >= 0.99
    descend = next(row for row in stats(REPORT, "cpu_func_sum") if row["Name"] == "descend")
    assert 90 < float(descend["Total (%)"]) <= 100


@both_samplers
def test_python_stacks_reach_their_root(sampler):
    script = """
import json, re, threading, time, zlib
def work():
    while time.thread_time() < 0.6:
        text = json.dumps([{"n": i, "s": str(i) * 9} for i in range(3000)])
        zlib.compress(re.sub("[0-4]+", "-", text).encode()), sorted(json.loads(text), key=str)
thread = threading.Thread(target=work)
thread.start(), work(), thread.join()
"""
    profile("/usr/bin/python3", "-c", script, sampler=sampler)
    found = sampled_stacks()
    assert share(found, lambda stack: BROKEN not in stack) >= 0.99
    assert 0.4 < share(found, lambda stack: "Py_BytesMain" in stack) < 0.6


@both_samplers
@pytest.mark.parametrize("flags", [(), FRAME_POINTERS], ids=["plain", "frame-pointers"])
def test_a_stack_of_too_many_frames_is_marked(sampler, flags):
    profile(planted(*flags), "deep", 5000, sampler=sampler)
    assert share(stacks_in("at_bottom"), lambda stack: stack[-1] == BROKEN) == 1
    assert BROKEN in diagnostics()


def test_frame_pointers_alone():
    profile(planted(*FRAME_POINTERS), "deep", 20, flags="-b fp", sampler="perf")
    found = stacks_in("at_bottom")
    assert share(found, lambda s: s.count("descend") == 20 and s[-2] == "main") > 0.95


@both_samplers
def test_no_backtraces(sampler):
    profile(planted(), "deep", 20, flags="-b none", sampler=sampler)
    assert value("SELECT max(stackDepth) FROM SAMPLING_CALLCHAINS") == 0
    assert len(stacks_in("at_bottom")) > 200


@both_samplers
def test_unwinding_crosses_a_signal_handler_and_the_vdso(sampler):
    profile(planted(), "interrupted", sampler=sampler)
    assert share(stacks_in("in_handler"), lambda stack: "interrupted" in stack) == 1
    profile(planted(), "read_clock", sampler=sampler)
    modules = {row["Module"]: float(row["Total (%)"]) for row in stats(REPORT, "cpu_module_sum")}
    assert modules["[vdso]"] > 50
    assert share(sampled_stacks(), lambda stack: "read_clock" in stack) > 0.9


@both_samplers
def test_generated_code_is_named_by_its_perf_map(sampler):
    pid = profile(planted(), "generated", sampler=sampler).stdout.strip()
    Path(f"/tmp/perf-{pid}.map").unlink()
    assert share(sampled_stacks(), lambda s: s[:2] == ["JS:*count down", "generated"]) > 0.8


@pytest.mark.parametrize("build_id", ["--build-id", "--build-id=none"])
def test_a_debug_link_is_followed_only_to_the_right_file(build_id):
    shutil.copy(planted(f"-Wl,{build_id}"), "stripped")
    run("objcopy", "--only-keep-debug", "stripped", "names.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=names.debug", "stripped")
    profile("./stripped", "split", 3)
    assert stacks_in("three_parts")

    run("objcopy", "--only-keep-debug", planted(*FRAME_POINTERS), "names.debug")
    profile("./stripped", "split", 3)
    assert not stacks_in("three_parts")
    listing = run("nm", planted(f"-Wl,{build_id}")).stdout.splitlines()
    start = next(int(line[:16], 16) for line in listing if line.endswith(" three_parts"))
    assert share(sampled_stacks(), lambda stack: hex(start) in stack) > 0.5


@pytest.mark.parametrize(
    "pack, is_named",
    [
        (lzma.compress, True),
        (lambda names: lzma.compress(names)[:-40], False),
        (lambda names: lzma.compress(names[:100]), False),
        (lambda names: lzma.compress(b""), False),
        (lambda names: lzma.compress(names + bytes(128 << 20), preset=0), False),
    ],
    ids=["whole", "cut after packing", "cut before packing", "empty", "too large"],
)
def test_names_packed_into_a_stripped_file_are_used(pack, is_named):
    run("objcopy", "--only-keep-debug", planted(), "names")
    Path("names.xz").write_bytes(pack(Path("names").read_bytes()))
    run("objcopy", "--strip-all", "--add-section=.gnu_debugdata=names.xz", planted(), "stripped")
    profile("./stripped", "split", 3)
    assert sampled_stacks()
    assert bool(stacks_in("three_parts")) == is_named


@pytest.mark.parametrize("linking", ["-pie", "-no-pie"])
def test_frames_keep_what_source_lines_need(linking):
    binary = planted("-g", linking)
    profile(binary, "split", 3)
    build_id, address = sql(
        REPORT,
        """SELECT buildId, address FROM WEFT_FRAMES f JOIN WEFT_MODULES m ON m.id = moduleId
           JOIN StringIds s ON s.id = symbol WHERE s.value = 'three_parts'""",
    )[0]
    assert build_id in run("readelf", "-n", binary).stdout
    assert "three_parts" in run("addr2line", "-fi", "-e", binary, hex(address)).stdout


@pytest.mark.skipif(not shutil.which("rustc"), reason="rustc is not installed")
@pytest.mark.heavy
@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rust_names_are_demangled(flags):
    Path("spin.rs").write_text(
        """mod physics { #[inline(never)] pub fn step() {
               for i in 0..30_000_000u64 { std::hint::black_box(i); } } }
           fn main() { physics::step(); }"""
    )
    run("rustc", *flags, "spin.rs")
    profile("./spin")
    assert share(sampled_stacks(), lambda stack: "spin::physics::step" in stack) > 0.8


def test_a_cpp_name_of_over_1024_bytes_is_demangled():
    name = "long" * 300
    Path("spin.cpp").write_text(
        f"""[[gnu::noipa]] void {name}(int n) {{ for (volatile int i = 0; i < n; i = i + 1); }}
            int main() {{ {name}(100000000); }}"""
    )
    run("g++", "spin.cpp", "-o", "spin")
    profile("./spin")
    assert stacks_in(f"{name}(int)")


@both_samplers
def test_sampling_alone_loads_probes_only_for_timers(sampler):
    script = 'echo "$WEFT_SESSION$LD_PRELOAD"; exec "$@"'
    result = profile("sh", "-c", script, "-", planted(), "split", 3, flags="-t none",
                     sampler=sampler)
    assert ("weft" in result.stdout) == (sampler == "timer")
    assert stacks_in("three_parts") and "did not load" not in diagnostics()


def test_time_is_sampled_on_the_cpu_clock():
    profile(planted(), "split", 1, sampler="perf")
    assert value("SELECT value FROM META_DATA_CAPTURE WHERE name = 'WEFT_SAMPLER'") == "cpu-clock"


def test_a_high_rate_gives_whole_stacks():
    profile(planted(), "deep", 20, flags="--sampling-frequency 5000", sampler="perf")
    found = stacks_in("at_bottom")
    assert len(found) > 500
    assert share(found, lambda s: s.count("descend") == 20 and s[-1] == "_start") >= 0.99


def test_a_thread_that_starts_short_threads_keeps_its_samples():
    profile("taskset", "-c", min(os.sched_getaffinity(0)), planted(), "spawning", sampler="perf")
    assert len(stacks_in("spawning")) > 200


def test_kernel_functions_are_named_where_that_is_allowed():
    profile("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=5000", sampler="perf")
    if "kernel is not sampled" in diagnostics():
        pytest.skip("this user may not sample the kernel")
    total = {row["Name"]: float(row["Total (%)"]) for row in stats(REPORT, "cpu_func_sum")}
    assert total["vfs_read"] > 50
    assert share(sampled_stacks(), lambda stack: stack[:1] == ["read"]) > 0.5
