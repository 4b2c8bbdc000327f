"""What perf recorded of a real program, beside what perf itself makes of it."""

import gzip
import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from agreement import rows_of
from counting import with_tracefs
from harness import run, sql, stats, weft
from recording import diagnostics, perf_works, profile, program

FLAGS = ["-g", "-fno-optimize-sibling-calls", "-Wl,--build-id"]
KERNEL = "[kernel.kallsyms]"


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    if not perf_works():
        pytest.skip("this system refuses perf events")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("PERF_BUILDID_DIR", raising=False)


def subject(*flags):
    """A new file, whatever was there."""
    Path("subject").unlink(missing_ok=True)
    return Path(shutil.copy(program("profiled_by_perf.c", *FLAGS, *flags), "subject")).resolve()


def record(flags, *command, output="perf.data", inside=()):
    words = [*inside, "perf", "record", "-q", "--no-bpf-event", "-m", "4M", *flags.split()]
    with open(output if "-o" in words else os.devnull, "wb") as pipe:
        subprocess.run([*map(str, words), *map(str, command)], stdout=pipe, check=True, timeout=120)


def imported(*arguments, **options):
    weft("import", "-o", "run", "-f", "true", *arguments, **options)
    return "run.sqlite"


def script(*flags):
    """(event, tid, time, period, [(address, function, file)]) for each sample."""
    text = run("perf", "script", "--ns", "--no-inline", "-F", "tid,time,period,event,ip,sym,dso",
               *flags).stdout
    samples = []
    for block in filter(str.strip, text.split("\n\n")):
        head, *lines = block.strip().splitlines()
        tid, time, period, event = head.split()[:4]
        frames = [re.fullmatch(r"\s*(\w+) (.*) \((.*)\)", line).groups() for line in lines]
        samples.append((event.split(":")[0], int(tid), int(re.sub(r"\D", "", time)), int(period),
                        [(int(address, 16), name, file) for address, name, file in frames]))
    return samples


def our_samples(report):
    frames = {}
    for key, address, name, file in sql(report, """
            SELECT c.id, originalIP, s.value, m.value FROM SAMPLING_CALLCHAINS c
            JOIN StringIds s ON s.id = symbol JOIN StringIds m ON m.id = module
            WHERE NOT specialEntry ORDER BY c.id, stackDepth"""):
        frames.setdefault(key, []).append((address % 2**64, name, file))
    return [(thread & 0xFFFFFF, time, frames[key]) for key, thread, time in
            sql(report, "SELECT id, globalTid, start FROM COMPOSITE_EVENTS ORDER BY start")]


def comparable(frames, binary):
    """perf picks other aliases in libraries, and goes on where a chain has left all code."""
    files = [file for _, _, file in frames] + ["[unknown]"]
    return [(file, name if file == str(binary) else address if file == KERNEL else None)
            for address, name, file in frames[:files.index("[unknown]")]]


def assert_same_samples(report, binary):
    ours, theirs = our_samples(report), [each for each in script() if each[0] == "cpu-clock"]
    shift = theirs[0][2] - ours[0][1]
    assert [(tid, time + shift) for tid, time, _ in ours] == [each[1:3] for each in theirs]
    stacks = []
    for (_, _, frames), (*_, expected) in zip(ours, theirs):
        # Unwinders may differ in the loader's and libc's assembly.
        if [name for _, name, file in expected if file != KERNEL][:1] == ["spin"]:
            assert comparable(frames, binary) == comparable(expected, binary)
            stacks.append([name for _, name, file in frames if file == str(binary)])
    assert len(stacks) > 20
    return stacks


def functions(report, *flags):
    return {row["Name"]: row for row in stats(report, "cpu_func_sum", *flags)}


def test_dwarf_stacks_are_those_of_perf_script():
    binary = subject()
    record("-N -z -e cpu-clock --call-graph dwarf", binary)
    report = imported("perf.data")
    stacks = assert_same_samples(report, binary)
    assert ["spin", *["descend"] * 6, "main", "_start"] in stacks
    assert ["spin", "in_child", "main", "_start"] in stacks and ["spin", "work"] in stacks
    hottest = stats(report, "cpu_line_sum")[0]
    assert hottest["File"].endswith("profiled_by_perf.c") and hottest["Name"] == "spin"
    assert [row["Command"] for row in stats(report, "process_sum")] == [str(binary)] * 2
    said = " ".join(weft("why", report).stdout.split())
    assert "no switches, OS calls or wakes" in said and "--switch-events" in said
    assert re.search(r"most CPU time.*? spin", said) and "+osrt" not in said


def test_several_events_switches_and_frame_pointers_in_a_pipe():
    binary = subject("-fno-omit-frame-pointer")
    record("-e cpu-clock,page-faults,syscalls:sys_enter_mmap -g --switch-events -o -", binary,
           inside=with_tracefs())
    report = imported("-", input=Path("perf.data").read_bytes().decode(errors="surrogateescape"))
    assert ["spin", *["descend"] * 6, "main"] in assert_same_samples(report, binary)

    theirs = script()
    faults = [each for each in theirs if each[0] == "page-faults"]
    touching = [period for *_, period, frames in faults if frames[0][1] == "touch_pages"]
    row = functions(report, "--event", "page-faults")["touch_pages"]
    assert (int(row["Self Samples"]), int(row["Self Count"])) == (len(touching), sum(touching))
    share = 100 * sum(touching) / sum(each[3] for each in faults)
    assert float(row["Self (%)"]) == pytest.approx(share, abs=0.051)

    assert sql(report, "SELECT count(*) FROM GENERIC_EVENTS") == [
        (sum(each[0] == "syscalls" for each in theirs),)]
    assert sql(report, """SELECT count(*) FROM GENERIC_EVENTS
        WHERE data ->> 'prot' = '2' AND data ->> 'flags' = '34'""") == [(2000,)]

    text = run("perf", "script", "--show-switch-events", "-F", "tid").stdout
    blocks = Counter(map(int, re.findall(r"(\d+) +PERF_RECORD_SWITCH OUT *\n", text)))
    assert blocks and blocks == dict(sql(report, """SELECT globalTid & 0xffffff, count(*)
        FROM SCHED_EVENTS WHERE threadState = 7 GROUP BY 1"""))
    assert sorted(row["Name"] for row in stats(report, "thread_sum")) == [
        "subject", "subject", "worker"]
    assert not re.search("lost|left out|partial", diagnostics(report))


def test_a_group_read_with_its_leader_adds_up_as_in_perf_script():
    record("-B -e {cpu-clock,page-faults}:S -g", subject())
    expected = {event: (sum(each[0] == event for each in samples),
                        sum(each[3] for each in samples if each[0] == event))
                for samples in [script()] for event in ("cpu-clock", "page-faults")}
    rows = sql(imported("perf.data"), """SELECT name, count(*), sum(value) FROM WEFT_SAMPLE_VALUES
        JOIN WEFT_SAMPLE_TYPES ON id = typeId GROUP BY name""")
    assert {name: (count, total) for name, count, total in rows} == expected


def test_a_changed_binary_lends_no_names_but_perfs_cache_does():
    record("-e cpu-clock:u --call-graph dwarf", subject())
    subject("-DSPIN=impostor")
    assert int(functions(imported("perf.data"))["descend"]["Total Samples"]) > 0

    shutil.rmtree(".debug")
    assert not {"spin", "impostor", "descend"} & set(functions(imported("perf.data")))
    assert "subject" in diagnostics() and "--symbols" in diagnostics()
    original = program("profiled_by_perf.c", *FLAGS)
    assert "spin" in functions(imported("--symbols", original, "perf.data"))
    assert not {"spin", "impostor"} & set(functions(imported("--symbols", "subject", "perf.data")))


def test_names_that_come_later_are_not_hidden_by_the_cache(monkeypatch):
    os.mkdir("job")
    record("-e cpu-clock:u", subject())
    Path("subject").unlink()
    for name in "ab":
        shutil.copy("perf.data", f"job/{name}")
    os.rename(".debug", "archive")
    assert "spin" not in functions("job") and "spin" not in functions("perf.data")
    monkeypatch.setenv("PERF_BUILDID_DIR", str(Path("archive").resolve()))
    assert "spin" in functions("perf.data")
    monkeypatch.delenv("PERF_BUILDID_DIR")
    os.rename("archive", ".debug")
    assert "spin" in functions("job")


def test_a_binary_that_is_replaced_during_the_recording_lends_no_names_to_the_old_one():
    subject()
    shutil.copy(program("profiled_by_perf.c", *FLAGS, "-DSPIN=impostor"), "next")
    record("-N -e cpu-clock:u", "sh", "-c", "./subject && cp next new && mv new subject; sleep 0.1")
    if run("stat", "-c", "%W", "perf.data").stdout.strip() == "0":
        pytest.skip("this file system does not say when a file was made")
    assert "impostor" not in functions(imported("perf.data")) and "subject" in diagnostics()


def test_without_a_build_id_only_the_untouched_file_lends_names():
    binary = subject()
    record("-B -e cpu-clock:u", binary)
    Path("packed").write_bytes(gzip.compress(Path("perf.data").read_bytes()))
    assert "spin" in functions("packed") and "spin" in functions("perf.data")

    binary.write_bytes(program("profiled_by_perf.c", *FLAGS, "-DSPIN=impostor").read_bytes())
    later = Path("packed").stat().st_mtime + 1
    os.utime(binary, (later, later))
    assert not {"spin", "impostor"} & set(functions("perf.data"))


def test_an_import_is_compared_with_a_recording():
    binary = subject()
    record("-B -e cpu-clock -F 2000 --switch-events", binary)
    profile(binary)
    rows = rows_of("diff", "-f", "csv", "perf.data", "run.sqlite")
    assert {row["Kind"] for row in rows} == {"Function", "Wall"}
    assert [int(row["Old (ns)"]) > 0 < int(row["New (ns)"]) for row in rows
            if row["Name"] == "spin"] == [True]
