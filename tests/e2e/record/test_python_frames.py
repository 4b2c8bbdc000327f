"""Recording Python's frames among the native ones."""

import shutil
import sys
from pathlib import Path

import pytest
from cuda_support import activity, any_cupti, script, stand_in
from harness import sql, stats
from pythons import (
    DEBIANS,
    INTERPRETER,
    VERSIONS,
    WORK,
    each_python,
    names,
    python,
    python_frames,
    samples,
    stacks_by_id,
)
from recording import (
    BROKEN,
    REPORT,
    both_samplers,
    diagnostics,
    profile,
    program,
    share,
    unharmed,
    value,
)

SAMPLED_THREADS = "SELECT stackId, globalTid FROM WEFT_SAMPLES JOIN COMPOSITE_EVENTS USING (id)"

# The timer sampler reads frames as the other does, so one version will do for it.
each_way = pytest.mark.parametrize(
    "version, sampler", [*((version, "perf") for version in VERSIONS), (DEBIANS, "timer")]
)


def line_of(comment):
    lines = WORK.read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))
    return number


def within(name, stacks):
    return [stack for stack in stacks if name in names(stack)]


def is_in_order(wanted, stack):
    rest = iter(names(stack))
    return all(name in rest for name in wanted)


@each_way
def test_both_halves_of_a_stack_are_of_one_instant(version, sampler):
    library = program("python/spin.c", "-shared", "-fPIC")
    profile(python(version), WORK, "pairs", library, sampler=sampler)
    stacks = samples()
    for side in "left", "right":
        spinning = within(f"spin_{side}", stacks)
        order = [f"spin_{side}", "ffi_call", f"pairs.<locals>.{side}", "pairs.<locals>.alternate"]
        order += ["call_back", "ffi_call", "pairs", "<module>", "__libc_start_main"]
        assert len(spinning) > 50
        assert share(spinning, lambda stack: is_in_order(order, stack)) >= 0.98
    assert share(within("call_back", stacks), lambda stack: BROKEN not in names(stack)) >= 0.99
    # The C view is still there, and each Python frame is inside the loop that runs it.
    stack = within("spin_left", stacks)[10]
    loop = stack[stack.index(python_frames(stack)[-1]) + 1]
    assert loop.kind == INTERPRETER and loop.name.startswith("_PyEval_EvalFrameDefault")


@each_way
def test_calls_wakes_threads_and_children(version, sampler):
    profile(python(version), WORK, "shapes", sampler=sampler)
    assert "Python" not in diagnostics()
    by_id = stacks_by_id()
    rows = sql(REPORT, "SELECT callchainId, globalTid >> 24 FROM OSRT_API WHERE callchainId")
    calls = [(python_frames(by_id[key]), pid) for key, pid in rows if python_frames(by_id[key])]

    def callers_at(comment):
        here = (str(WORK), line_of(comment))
        return [[frame.name for frame in found] for found, _ in calls if found[0][2:] == here]

    assert ["Outer.Inner.größe", "shapes", "<module>"] in callers_at("in a method")
    assert ["numbers", "shapes", "<module>"] in callers_at("in a generator")
    assert ["inner_task", "outer_task", "shapes", "<module>"] in callers_at("in a coroutine")
    assert ["descend"] * 301 + ["shapes", "<module>"] in [
        [frame.name for frame in found] for found, _ in calls
    ]
    # Only the recorder can have read this one.
    assert callers_at("never returns")[-1][:2] == ["stuck", "Thread.run"]
    # These code objects were freed, and the next took their addresses.
    made = {found[0][2:] for found, _ in calls if found[0].name == "made"}
    assert made == {(f"<made {index:02}>", index % 3 + 1) for index in range(20)}

    wakes = sql(REPORT, "SELECT stackId FROM WEFT_WAKES WHERE stackId")
    wakers = {frame for (key,) in wakes for frame in python_frames(by_id[key])[:1]}
    assert ("waker", line_of("the wake")) in {(frame.name, frame.line) for frame in wakers}

    threads = sql(REPORT, "SELECT value FROM ThreadNames JOIN StringIds ON id = nameId")
    assert {("stuck for good",), ("a name longer than 15 字",)} <= set(threads)

    assert len({pid for found, pid in calls if found[0].name == "in_child"}) == 2
    sampled = sql(REPORT, SAMPLED_THREADS)
    assert len({thread for key, thread in sampled if "in_child" in names(by_id[key])}) == 2


def spent_and_sampled(*arguments, version=DEBIANS, **options):
    result = profile(python(version), WORK, "shares", *arguments, **options)
    spent = {name: float(time) for name, time in map(str.split, result.stdout.splitlines())}
    stacks = samples()
    return spent, {name: within(name, stacks) for name in spent}


@each_python
def test_each_function_has_its_share_and_its_whole_stack(version):
    flags = "--sampling-frequency 2000"
    spent, sampled = spent_and_sampled(0.7, version=version, sampler="perf", flags=flags)
    everything = sampled["light"] + sampled["heavy"]
    assert len(sampled["light"]) / len(everything) == pytest.approx(
        spent["light"] / sum(spent.values()), abs=0.03
    )
    whole = ["descend"] * 29 + ["shares", "<module>"]
    assert share(everything, lambda s: is_in_order(whole, s) and BROKEN not in names(s)) >= 0.99


def test_time_in_the_kernel_is_counted_and_none_twice():
    """Only beside perf are there three sources of samples for one thread."""
    spent, sampled = spent_and_sampled(1.5, "with the kernel", sampler="perf")
    assert sum(map(len, sampled.values())) == pytest.approx(1000 * sum(spent.values()), rel=0.15)
    assert len(sampled["in_kernel"]) == pytest.approx(1000 * spent["in_kernel"], rel=0.4)
    # Were perf's samples kept too, there would be as many again in the loop, without frames.
    in_loop = [s for s in samples() if any(f.name == "_PyEval_EvalFrameDefault" for f in s)]
    assert share(in_loop, python_frames) >= 0.97
    assert value("SELECT count(*) FROM WEFT_SAMPLES") > 500 * sum(spent.values())
    if "kernel is not sampled" not in diagnostics():
        assert share(sampled["in_kernel"], lambda stack: "kernel" in stack[0].file) > 0.8


def test_threads_that_are_shorter_than_a_period_get_samples():
    profile(python(), WORK, "brief_threads", sampler="perf")
    assert len(within("burn", samples())) > 400 * 0.5 * 0.7


@each_python
def test_garbage_collection_is_a_frame(version):
    profile(python(version), WORK, "collect")
    stacks = within("collect", samples())
    collecting = within("[garbage collection]", stacks)
    assert len(collecting) > len(stacks) / 3
    assert not within("burn", collecting)


@both_samplers
def test_no_call_is_interrupted(sampler):
    result = profile(python(), WORK, "sleeps", sampler=sampler, flags="--sampling-frequency 5000")
    assert result.stdout == "{0}\n" and within("sleeps", samples())


def test_a_thread_that_blocks_the_signal_is_not_killed_by_a_full_queue():
    flags = "--sampling-frequency 5000"
    assert profile(python(), WORK, "deaf", sampler="perf", flags=flags).stdout == "done\n"
    # The other thread's event ended after 64 signals, and was opened again.
    assert len(within("deaf.<locals>.<lambda>", samples())) > 1000


@each_way
def test_signals_exec_and_threads_that_outlive_the_interpreter(version, sampler):
    unharmed(python(version), WORK, "unruly", sampler=sampler, flags="--sampling-frequency 5000")
    assert within("unruly", samples()) and "damaged" not in diagnostics()


@pytest.mark.parametrize("linking", ["shared", "static", "dlopen"])
def test_an_interpreter_inside_another_program(linking):
    library = f"python{sys.version_info.major}.{sys.version_info.minor}"
    archive = f"-l:lib{library}.a", "-lm", "-lz", "-lexpat"
    flags = {
        "shared": ["-DIS_LINKED", "-no-pie", f"-l{library}"],
        "static": ["-DIS_LINKED", "-no-pie", "-rdynamic", *archive],
        "dlopen": [],
    }[linking]
    code = "def embedded():\n for _ in range(3_000_000): pass\nembedded()"
    loaded = [] if flags else [f"lib{library}.so"]
    assert profile(program("python/host.c", *flags), code, *loaded).stdout == "done\n"
    by_id, sampled = stacks_by_id(), sql(REPORT, SAMPLED_THREADS)
    order = ["embedded", "<module>", "run_script"]
    assert len({tid for key, tid in sampled if is_in_order(order, by_id[key])}) == 2
    afterwards = within("work_afterwards", samples())
    assert len(afterwards) > 50
    assert not any(python_frames(stack) or BROKEN in names(stack) for stack in afterwards)


@pytest.mark.parametrize("claimed", ["2.7.18", "3.8.20", "3.10.0a3", "3.11.4", "3.13.1", "3.99.0"])
def test_an_unknown_version_or_layout_gets_native_frames_and_a_message(claimed):
    result = profile(program("python/stranger.c", "-rdynamic", f'-DVERSION="{claimed}"'))
    assert "stranger has native frames only" in result.stderr
    assert within("main", samples()) and not any(map(python_frames, stacks_by_id().values()))


@pytest.mark.parametrize(
    "flags, has_frames",
    [("--python-sampling false", False), ("-t none", True), ("-t none --sampler perf", True)],
)
def test_the_flags(flags, has_frames):
    profile(python(), WORK, "shares", 0.05, flags=flags, sampler="perf")
    assert any(map(python_frames, stacks_by_id().values())) == has_frames


def test_a_cuda_backtrace_has_python_frames():
    gpu = stand_in(any_cupti())
    Path("launch.py").write_text(
        "import ctypes, os, sys\n"
        "def allocate():\n"
        "    words = (ctypes.c_char_p * 3)(*map(os.fsencode, sys.argv[1:]))\n"
        "    ctypes.CDLL(sys.argv[1]).main(2, words)\n"
        "allocate()"
    )
    lines = script(["start", "call cudaMalloc_v3020 2000000"])
    command = python(), "launch.py", gpu.folder / "player.so", lines
    profile(*command, flags="--cudabacktrace memory:1000", env=gpu.environment())
    (call,) = activity("RUNTIME")
    stack = stacks_by_id()[call["callchainId"]]
    assert is_in_order(["make_call", "ffi_call", "allocate", "<module>"], stack)
    assert [frame.line for frame in python_frames(stack)] == [4, 5]


def test_gpu_time_goes_to_the_python_line_that_launched_it():
    gpu = stand_in(any_cupti())
    shutil.copytree(gpu.folder, "site-packages")
    Path("train.py").write_text(
        "import ctypes, os\n"
        "play = ctypes.CDLL(os.path.abspath('site-packages/player.so')).main\n"
        "def step(words):\n"
        "    play(2, words(b'', b'forward'))\n"
        "    play(2, words(b'', b'update'))\n"
        "step(ctypes.c_char_p * 3)"
    )
    for number, (name, time) in enumerate([("forward", 7000), ("update", 2000)], 1):
        opening = ["start"] if number == 1 else []
        script([*opening, "call cudaLaunchKernel_v7000", "mark",
                f"CONCURRENT_KERNEL name={name} start=0 end={time} correlationId={number}",
                f"until {time}"], name)
    profile(python(), "train.py", flags="--cudabacktrace kernel:0", env=gpu.environment())
    assert [(row["Name"], Path(row["File"]).name, row["Line"], row["Main Kernel"],
             row["Total Time (ns)"]) for row in stats(REPORT, "cuda_kern_caller_sum")] == [
        ("step", "train.py", "4", "forward", "7000"), ("step", "train.py", "5", "update", "2000")]


def test_no_value_of_a_variable_is_stored():
    Path("secret.py").write_text(
        "import time\ndef hold(word):\n time.sleep(0.1)\nhold(open('word').read())"
    )
    Path("word").write_text("swordfish-4711")
    profile(python(), "secret.py")
    assert within("hold", stacks_by_id().values())
    assert b"swordfish" not in Path(REPORT).read_bytes()
