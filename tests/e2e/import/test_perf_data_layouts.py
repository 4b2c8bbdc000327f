"""perf.data that is written here: any layout and damage, and what needs other hardware."""

import random
import re
import struct
from pathlib import Path

import pytest
from agreement import rows_of
from harness import run, sql, stats, weft
from perf_files import (ADDR, BRANCHES, CHAIN, CPU, EXIT, FORK, HARDWARE, ID, IDENTIFIER, IN_GUEST,
                        IN_KERNEL, IP, KERNEL, LOST, PERIOD, RAW, REGS, ROUND, STACK, STREAM,
                        SWITCH, SWITCH_CPU_WIDE, TID, TIME, TRACEPOINT, USUAL, Event, PerfData,
                        build_id, compressed, record, string, tracing_data, words)
from recording import MS, REPORT, diagnostics, program, stacks

START, BASE = 5000 * MS, 0x7F0000000000
WHOLE_MACHINE = record(73, words(1, 2**64 - 1) + bytes(16))


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PERF_BUILDID_DIR", str(tmp_path / "cache"))


class Code:
    """A real program, mapped whole. Each attribute is an address inside that function."""

    def __init__(self):
        self.path = program("profiled_by_perf.c", "-pie", "-fPIE", "-Wl,--build-id")
        self.id = re.search(r"Build ID: (\w+)", run("readelf", "-n", self.path).stdout)[1]
        for address, name in re.findall(r"(\w+) T (\w+)", run("nm", self.path).stdout):
            setattr(self, name, BASE + int(address, 16) + 2)

    def begin(self, event, pid, name="subject"):
        return [event.name_thread(pid, name), event.mapping(pid, BASE, 1 << 16, 0, self.path)]


@pytest.fixture(scope="module")
def code():
    return Code()


def load(data, status=0):
    Path("in").write_bytes(data)
    return weft("import", "-o", "run", "-f", "true", "in", status=status)


def table(name="cpu_func_sum", *flags, key="Name"):
    return {row[key]: row for row in stats(REPORT, name, *flags)}


def random_recording(chance, code):
    """Its header, its records in an order that perf could write, and what they hold."""
    common = IP | TID | TIME | sum(field for field in (ADDR, STREAM, CPU) if chance.random() < 0.5)
    common |= chance.choice([ID, IDENTIFIER])
    events = [Event(f"event{n}", HARDWARE, 1 + n, common | PERIOD | chance.choice([0, CHAIN, RAW]))
              for n in range(chance.randrange(1, 4))]
    header, records, truth = PerfData(*events), code.begin(events[0], 10), []
    records.append(events[0].name_thread(10, "subject", START))
    late = []
    for number in range(6):
        batch, late = late, []
        for time in sorted(chance.sample(range(1, MS), 40)):
            event, name = chance.choice(events), chance.choice(["spin", "work", "descend"])
            tid, period = chance.randrange(10, 14), chance.randrange(1, 2**40)
            truth.append((number * MS + time, event.name, tid, period, name))
            sample = event.sample(START + number * MS + time, 10, [getattr(code, name)], tid=tid,
                                  period=period, raw=chance.randbytes(chance.randrange(30)))
            is_late = time > MS // 2 and number < 5 and chance.random() < 0.3
            (late if is_late else batch).append(sample)
        chance.shuffle(batch)
        records += batch + [ROUND] * (chance.random() < 0.8)
    return header, records, truth


def imported_values():
    return sql(REPORT, """
        SELECT sampledAt, t.name, globalTid & 0xffffff, v.value, s.value FROM WEFT_SAMPLE_VALUES v
        JOIN WEFT_SAMPLE_TYPES t ON t.id = typeId JOIN WEFT_STACKS k ON k.id = stackId
        JOIN WEFT_STACK_FRAMES p ON p.id = firstFrame JOIN WEFT_FRAMES f ON f.id = frameId
        JOIN StringIds s ON s.id = symbol ORDER BY v.rowid""")


@pytest.mark.parametrize("seed", range(12))
def test_any_layout_gives_every_sample_in_order_of_time(seed, code):
    chance = random.Random(seed)
    header, records, truth = random_recording(chance, code)
    if seed % 3:
        records = compressed(records, chance, kind=[81, 83][seed % 3 - 1])
    load((header.pipe if seed % 2 else header.file)(records))
    assert imported_values() == truth
    assert not re.search("partial|left out|damaged", diagnostics())


@pytest.mark.parametrize("seed", range(6))
def test_a_cut_file_gives_the_whole_records_and_says_where_it_ends(seed, code):
    chance = random.Random(seed)
    header, records, truth = random_recording(chance, code)
    whole = chance.choice([n for n in range(10, len(records)) if records[n] != ROUND])
    data = (header.pipe if seed % 2 else header.file)(records)
    offset = data.index(records[whole])
    ending = records[whole][:chance.randrange(1, len(records[whole]))] if seed < 4 else bytes(5000)
    load(data[:offset] + ending)
    count = sum(each[0] == 9 for each in records[:whole])
    found = [(time, *rest) for time, _, *rest in imported_values()]
    assert len(found) == count and set(found) <= {(time, *rest) for time, _, *rest in truth}
    said = weft("stats", "--format", "csv", "-r", "cpu_func_sum", REPORT).stderr
    assert re.search(rf"partial: .* at offset {offset}\b", said)


def test_a_file_that_perf_never_finished_is_read_to_its_end(code):
    header, records, truth = random_recording(random.Random(1), code)
    data = header.file(records)[:header.data_offset() + sum(map(len, records))]
    assert "partial" in load(data[:48] + words(0) + data[56:]).stderr
    assert len(imported_values()) == len(truth)


def test_what_cannot_be_read_at_all_is_refused_with_the_reason():
    data = PerfData(Event()).file([bytes(8)])
    for content, reason in [(data[:60], "offset 60"), (data[:150], "offset 112"),
                            (data, "no valid record at offset 256"),
                            (b"2ELIFREP" + data[8:], "big-endian")]:
        assert reason in load(content, status=1).stderr
        assert not Path(REPORT).exists()


def test_skipped_records_are_counted_and_named(code):
    event = Event()
    header = PerfData(event)
    good = event.sample(START, 10, [code.spin])
    trace = record(71, words(24, 0, 0, 0, 0)) + b"\xff" * 24
    records = [*code.begin(event, 10), good, trace, trace, event.other(LOST, words(100, 17), START),
               event.other(19, bytes(16), START), record(120), record(9, good[8:40], 2), good,
               event.sample(2**62, 10, [code.spin])]
    said = load(header.file(records)).stderr
    offset = header.data_offset() + sum(map(len, records[:8]))
    for text in ["2 AUXTRACE, 1 of the unknown type 120", "17 records were lost", "1 CGROUP",
                 f"damaged records were left out: 2, the first at offset {offset}"]:
        assert text in said
    assert table()["spin"]["Self Samples"] == "2"


def cycles_file(code, path, spin_samples):
    """Those of work are many and light, as when the kernel has just begun to adjust the period."""
    big, small = (Event(f"cpu_{core}/cycles/P", HARDWARE, pmu << 32) for core, pmu in
                  [("core", 4), ("atom", 8)])
    header = PerfData(big, small)
    samples = [big.sample(START + n, 10, [code.work], period=10) for n in range(30)]
    samples += [[big, small][n % 2].sample(START + (1 + n) * MS, 10, [code.spin], period=3000000)
                for n in range(spin_samples)]
    return header.write(code.begin(big, 10) + samples, path)


def test_cycles_are_weighed_by_period_and_stand_for_cpu_time(code):
    load(Path(cycles_file(code, "old", 170)).read_bytes())
    rows = table()
    assert [(row["Self (%)"], row["Self Samples"], row["Self Count"]) for row in rows.values()] == [
        ("100.0", "170", "510000000"), ("0.0", "30", "300")]
    folded = weft("export", "-t", "folded", "-o", "-", REPORT).stdout
    assert re.search(r";spin 510000000$", folded, re.M)
    assert "computing in spin" in weft("why", REPORT).stdout
    change = rows_of("diff", "-f", "csv", "old", cycles_file(code, "new", 370))[0]
    assert (change["Name"], change["Verdict"]) == ("spin", "slower")
    assert int(change["Change (ns)"]) == pytest.approx(200 * MS, rel=1e-5)


def test_a_merge_keeps_the_periods_only_if_every_sample_has_one(code):
    weft("import", "-o", "run", cycles_file(code, "a", 5), cycles_file(code, "b", 15))
    assert table()["spin"]["Self Count"] == "60000000"
    clock = Event()
    PerfData(clock).write([*code.begin(clock, 10), clock.sample(START, 10, [code.spin])], "c")
    weft("import", "-o", "run", "-f", "true", "a", "c")
    assert table()["spin"]["Self Samples"] == "6" and "Self Count" not in table()["spin"]


def test_another_machines_kernel_is_named_from_perfs_cache_wherever_it_was_loaded(code):
    event, kernel_id, module = Event(), "ab" * 20, 0xFFFFFFFFC0100000
    header = PerfData(event, features={2: build_id("[kernel.kallsyms]", kernel_id, IN_KERNEL)})

    def names(base):
        load(header.file([
            event.mapping(-1, base, 1 << 24, base, "[kernel.kallsyms]_text"),
            event.mapping(-1, module, 1 << 14, 0, "/lib/modules/9/kvm-amd.ko.xz"),
            event.mapping(-1, module + (1 << 20), 1 << 14, 0, "/lib/modules/9/moved.ko"),
            event.other(17, struct.pack("<QIHH16s", module - 4096, 64, 1, 0, b"bpf_prog_1")),
            *(event.sample(START, 10, kernel=[address]) for address in
              (base + 0x2010, module + 0x20, module + (1 << 20) + 0x20, module - 4090)),
            event.sample(START, 10, kernel=[base + 0x2010], mode=IN_GUEST)]))
        return {(name, row["Module"]) for name, row in table().items() if name != "[unresolved]"}

    always = {("bpf_prog_1", "[kernel.kallsyms]"), ("[guest]", "[no stack]")}
    assert names(KERNEL) == always and "names are missing for the kernel" in diagnostics()
    folder = Path("cache/.build-id/ab", kernel_id[2:])
    folder.mkdir(parents=True)
    (folder / "kallsyms").write_text(
        f"{KERNEL:x} T _text\n{KERNEL + 0x2000:x} t far_away\n{module:x} t run_guest\t[kvm_amd]\n"
        f"{module + (1 << 20):x} t stranger\t[other]\n{module + (2 << 20):x} t mine\t[moved]\n")
    always.add(("far_away", "[kernel.kallsyms]"))
    assert names(KERNEL) == always | {("run_guest", "[kvm_amd]")}
    assert names(KERNEL + (1 << 25)) == always


def test_a_build_id_that_follows_its_mapping_in_a_pipe_decides(code):
    event = Event()
    header = PerfData(event)
    for digits, is_named in (code.id, True), ("cd" * 20, False):
        load(header.pipe([*code.begin(event, 10), build_id(code.path, digits),
                          event.sample(START, 10, [code.spin])]))
        assert ("spin" in table()) == is_named


def test_the_processors_record_of_calls_is_a_stack(code):
    event = Event(fields=USUAL | BRANCHES, branches=1 << 11)
    calls = words(2, code.descend, code.spin, 0, code.main, code.descend, 0)
    load(PerfData(event).file([*code.begin(event, 10),
                               event.sample(START, 10, [code.spin], tail=calls)]))
    assert stacks("SAMPLING_CALLCHAINS")[1][:3] == ["spin", "descend", "main"]


def test_another_processors_copies_of_stacks_are_not_unwound(code):
    event = Event(fields=USUAL & ~CHAIN | REGS | STACK, registers=2**33 - 1)
    tail = words(2, *[code.main] * 33, 16, code.main, code.main, 16)
    header = PerfData(event, features={6: string("riscv64")})
    sample = event.sample(START, 10, [code.spin], tail=tail)
    said = load(header.file([*code.begin(event, 10), sample]))
    assert "callers in 1 copies of stacks were left out" in said.stderr
    assert stacks("SAMPLING_CALLCHAINS")[1] == ["spin", "[Broken backtraces]"]


def sched_format(name, number, *fields):
    common = [("short common_type", 0, 2), ("int common_pid", 4, 4)]
    lines = [f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:1;\n"
             for declaration, offset, size in [*common, *fields]]
    return (f"name: {name}\nID: {number}\nformat:\n{''.join(lines[:2])}\n{''.join(lines[2:])}\n"
            'print fmt: "x"\n')


@pytest.mark.parametrize("by_tracepoint", [True, False])
def test_a_whole_machines_switches_and_wakes_say_who_waited_for_whom(code, by_tracepoint):
    clock = Event(fields=USUAL | CPU, switches=not by_tracepoint)
    switch, waking = (Event(f"sched:{name}", TRACEPOINT, number, USUAL | CPU | RAW, period=1)
                      for name, number in [("sched_switch", 1), ("sched_waking", 2)])
    header = PerfData(clock, switch, waking, features={1: tracing_data(
        "sched",
        sched_format("sched_switch", 1, ("long prev_state", 8, 8), ("pid_t next_pid", 16, 4)),
        sched_format("sched_waking", 2, ("pid_t pid", 8, 4)))})

    def hand_over(milliseconds, old, new):
        time = START + milliseconds * MS
        if by_tracepoint:
            return [switch.sample(time, old, raw=struct.pack("<hxxiqi", 1, old, 1, new))]
        return [clock.other(SWITCH_CPU_WIDE, bytes(8), time, pid, misc=misc)
                for pid, misc in [(old, 1 << 13), (new, 0)]]

    load(header.file([
        WHOLE_MACHINE, *code.begin(clock, 10, "client"), *code.begin(clock, 20, "server"),
        *code.begin(clock, 1, "daemon"), *hand_over(0, 0, 10), *hand_over(10, 10, 20),
        *(clock.sample(START + n * MS + 5, 20, [code.work]) for n in range(10, 90)),
        waking.sample(START + 90 * MS - 9, 20, raw=struct.pack("<hxxii", 2, 20, 10)),
        *hand_over(90, 20, 10), *hand_over(100, 10, 0),
        clock.sample(START + 100 * MS, 0, kernel=[KERNEL], cpu=1)]))
    threads = table("thread_sum")
    assert [threads["client"][column] for column in ("Running (ns)", "Blocked (ns)")] == [
        str(20 * MS), str(80 * MS)]
    assert "daemon" not in threads and threads["server"]["Running (ns)"] == str(80 * MS)
    assert re.search(r"80% .* computing in work", weft("why", REPORT).stdout)


def test_without_switches_a_wait_for_a_child_is_inferred_and_no_other(code):
    event = Event()
    load(PerfData(event).file([
        *code.begin(event, 10), event.life(FORK, START, 11, 10),
        *(event.sample(START + n * MS, 11, [code.in_child]) for n in range(1, 60)),
        event.life(EXIT, START + 60 * MS, 11, 10), event.sample(START + 61 * MS, 10, [code.main]),
        event.life(EXIT, START + 100 * MS, 10, 1)]))
    said = weft("why", REPORT).stdout
    assert re.search(r"(59|60)% .* computing in in_child.*inferred", said), said
    assert [row["Kind"] for row in stats(REPORT, "wait_sum")] == ["Child process"]


def test_a_switch_without_its_cpu_blames_nobody_for_the_preemption(code):
    event = Event(switches=True)
    load(PerfData(event).file([*code.begin(event, 10), *(
        event.other(SWITCH, b"", START + milliseconds * MS, 10, misc=misc)
        for milliseconds, misc in [(0, 0), (10, 3 << 13), (90, 0), (100, 1 << 13)])]))
    said = " ".join(weft("why", REPORT).stdout.split())
    assert "80.0 ms A thread waited for a CPU;" in said and not re.search("ther program", said)


def test_a_format_that_no_kernel_writes_costs_only_the_fields(code):
    event = Event("a:b", TRACEPOINT, 1, USUAL | RAW, period=1)
    header = PerfData(event, features={
        1: tracing_data("a", sched_format("b", 1, ("char name[\u00e9]", 8, 4)))})
    said = load(header.file([*code.begin(event, 10),
                             event.sample(START, 10, [code.spin], raw=bytes(12))])).stderr
    assert "fields of 1 samples" in said and table()["spin"]["Self Samples"] == "1"


def test_samples_without_times_are_only_totals(code):
    event = Event(fields=IP | TID | PERIOD)
    load(PerfData(event).file([*code.begin(event, 10), *[event.sample(0, 10, [code.spin])] * 3]))
    assert table()["spin"]["Self Samples"] == "3"
    assert "no times" in weft("stats", "--filter-time", "0/1s", REPORT, status=1).stderr


def test_a_folder_of_perf_record_threads_is_read_whole(code):
    header, records, truth = random_recording(random.Random(2), code)
    header.features[24] = words(1)
    Path("folder").mkdir()
    header.write(records[:3], "folder/data")
    assert "data.0" in weft("import", "-o", "run", "folder/data", status=1).stderr
    samples = [each for each in records[3:] if each != ROUND]
    for number in range(3):
        Path(f"folder/data.{number}").write_bytes(b"".join(samples[number::3]))
    weft("import", "-o", "run", "folder")
    assert imported_values() == truth


def test_secrets_in_perfs_command_line_are_masked(code):
    event = Event()
    command = ["perf", "record", "-o", "subject", "./subject", "--password=hunter2"]
    header = PerfData(event, features={
        11: struct.pack("<I", len(command)) + b"".join(map(string, command))})
    load(header.file([event.name_thread(10, "perf-exec"),
                      event.name_thread(10, "subject", START, is_exec=True),
                      event.sample(START + MS, 10, [code.spin])]))
    assert b"hunter2" not in Path(REPORT).read_bytes()
    assert sql(REPORT, "SELECT value FROM META_DATA_CAPTURE WHERE name = 'COMMAND'") == [
        ("./subject --password=***",)]
