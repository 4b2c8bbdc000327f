"""Reading Hexagon event logs: every event and field, ordinary variations, and bad input."""

import gzip
import json
import random
import re
import resource
import signal
import struct
from pathlib import Path

import pytest
from harness import ROOT, sql, stats, weft
from hexagon_logs import (REPORT, call, event, functions, imported, mark, ret, switch, weft_import,
                          write_elf, write_log)

EXAMPLE = ROOT / "examples/hexagon"
ACCESS = {"PC": "0x1004", "VA": "0xffffffff", "PA": "0x8fffffff0"}
FIELDS = {
    **{f"DC_{result}_{kind}": {**ACCESS, "WAY": "3"}
       for result in ("HIT", "MISS") for kind in "RW"},
    **{f"L2_{result}_{kind}": {**ACCESS, "WAY": "7"}
       for result in ("HIT", "MISS") for kind in "RWF"},
    **{f"{tlb}_WRITE": {"VA": "0x5000", "IDX": "12"} for tlb in ("ITLB", "DTLB")},
    **{f"{tlb}_MISS": {"VA": "0x5004"} for tlb in ("ITLB", "DTLB")},
    "INTA": {"INT": "31"},
    "INTT": {"INT": "31", "ELR": "0x1008", "DPC": "0x8000"},
    "TRAP": {"TRAP": "1", "ELR": "0x8008", "DPC": "0x9000"},
    "RTE": {"PC": "0x9004", "DPC": "0x8008"},
    "CALL": {"PC": "0x8010", "DPC": "0x2000"},
    "COF": {"PC": "0x2010", "DPC": "0x8014", "TYPE": "JUMPR_R31"},
    "SWTS": {"ASID": "0x3", "SWT": "0xdeadbeef", "NAME": "mixer, r\u00e9serve <b> = 1"},
    "HTSC": {"T0": "RUN", "T1": "OFF", "T2": "RUN", "T3": "DEBUG", "T4": "WAIT", "T5": "OFF"},
    "STAL": {"PC": "0x1004", "TYPE": "DCACHE_DEMAND"},
    "SWTC": {"SWT": "0x4", "SA": "0x70000"},
    "STSZ": {"SWT": "0x4", "SZ": "0x1000"},
    "SWTD": {"SWT": "0x4"},
    "SP": {"SP": "0x70ff8"},
    "MEMF": {**ACCESS, "NB": "16"},
    "MEMR": {**ACCESS, "NB": "4", "DP": "N"},
    "MEMW": {**ACCESS, "NB": "8", "DP": "Y", "D": "0xfedcba9876543210"},
    "PCTR": {"PCVA": "0x1004", "PCPA": "0x1004", "INSTR": "{ r0 = add(r1,#1); memw(r2) = r0 }",
             "r0": "0x00000002", "0x7000": "0x2"},
    "PCCRM": {"PC": "0x1004"},
    "PCTRM": {"PC": "0x1004"},
    "DLLD": {"ID": "2", "NAME": "C:\\lib\\a.so", "FSYMS": "0x100", "DSYMS": "0x200"},
    "IC_MISS": {"VA": "0x1000", "WAY": "1", "NOTE": "a, b"},
}


def generic_events():
    found = sql(REPORT, "SELECT value, e.data FROM GENERIC_EVENTS e JOIN GENERIC_EVENT_TYPES "
                        "USING (typeId) JOIN StringIds s ON s.id = nameId")
    return [(tag, json.loads(data)) for tag, data in found]


def line_of(tag, fields):
    quoted = {name: f'"{value}"' if name in ("NAME", "INSTR", "NOTE") else value
              for name, value in fields.items()}
    return ",".join([tag, *(f"{name}={value}" for name, value in quoted.items())])


EVERY_EVENT = [(tag, {"CY": str(10 * i), "TH": "2", **fields})
               for i, (tag, fields) in enumerate(FIELDS.items())]


def refusal(*arguments, status=1, **options):
    said = weft("import", "-o", "refused", *arguments, status=status, **options).stderr
    assert not list(Path().glob("refused*"))
    return said


def test_every_event_and_field_is_kept():
    said = imported([line_of(*each) for each in EVERY_EVENT], symbols=False)
    assert generic_events() == EVERY_EVENT
    assert said == "weft: events with unknown tags are kept and counted: IC_MISS (1)\n"
    assert {(row["Source"], row["Name"], row["Count"]) for row in stats(REPORT, "generic_sum")} == {
        ("Hexagon", tag, "1") for tag in FIELDS}
    assert sql(REPORT, "SELECT DISTINCT value FROM GENERIC_EVENTS JOIN ThreadNames "
                       "USING (globalTid) JOIN StringIds s ON s.id = nameId") == [
        ("Hardware thread 2",)]


def test_unknown_fields_qualifiers_and_headers_are_kept():
    imported(["VERSION,MAJOR=2,MINOR=1", "SP,CY=5,TH=0,SP=0x10,CORE=1",
              "BUS,READ,CY=6,TH=0,PA=0x10", "COF,CY=7,TH=0,PC=0x10,DPC=0x20,TYPE=HINT",
              r'SWTS,CY=8,TH=0,ASID=0,SWT=1,NAME="a\", "b""', "TIMER,COUNT=4"])
    assert generic_events() == [
        ("VERSION", {"CY": "0", "MAJOR": "2", "MINOR": "1"}),
        ("SP", {"CY": "5", "TH": "0", "SP": "0x10", "CORE": "1"}),
        ("BUS", {"CY": "6", "TH": "0", "READ": "", "PA": "0x10"}),
        ("COF", {"CY": "7", "TH": "0", "PC": "0x10", "DPC": "0x20", "TYPE": "HINT"}),
        ("SWTS", {"CY": "8", "TH": "0", "ASID": "0x0", "SWT": "0x1", "NAME": 'a", "b"'}),
        ("TIMER", {"CY": "8", "COUNT": "4"})]


@pytest.mark.parametrize("seed", range(5))
def test_order_spacing_and_case_of_fields_do_not_matter(seed):
    chance = random.Random(seed)

    def vary(text):
        text = chance.choice((str.lower, str.upper, str.title))(text)
        return chance.choice(("", " ", "\t")) + text + chance.choice(("", "  "))

    def field(name, value):
        is_free = name in ("NAME", "INSTR", "NOTE", "FSYMS", "DSYMS") or value == "DCACHE_DEMAND"
        if not name.isupper():
            return f"{name}={value}"
        return vary(name) + "=" + (f' "{value}" ' if is_free else vary(value))

    events = [each for each in EVERY_EVENT if each[0] != "IC_MISS"]
    imported([",".join([vary(tag), *(field(*each) for each in chance.sample(
        list(fields.items()), len(fields)))]) + chance.choice(("", ",")) for tag, fields in events])
    assert generic_events() == events


VARIANTS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda text: text.replace("\n", "\n\n \n,,,\n").encode(),
    "titles": lambda text: ("Event dump, size=8\nCALL graph of run 3\n=====\n" + text).encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "two gzip members": lambda text: b"".join(gzip.compress(part.encode())
                                              for part in (text[:1000], text[1000:])),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_an_ordinary_variation_reads_like_the_clean_log(name):
    text = re.sub("(?m)^#.*\n", "", (EXAMPLE / "fir.log").read_text())
    weft_import(EXAMPLE / "fir.log")
    clean = generic_events(), functions()
    Path("varied").write_bytes(VARIANTS[name](text))
    assert weft_import("varied") == ""
    assert (generic_events(), functions()) == clean
    with open("varied") as varied:
        assert weft_import("-", stdin=varied) == ""
    assert generic_events() == clean[0]


def test_the_files_of_one_run_merge_by_cycle():
    lines = [call(10 * i, 0x1010, 0x2000) if i % 2 else ret(10 * i, 0x2040, 0x1014)
             for i in range(1, 30001)]
    write_log(lines[0::2], "calls.log")
    Path("returns.log.gz").write_bytes(gzip.compress("\n".join(lines[1::2]).encode()))
    write_log([], "empty.log")
    assert weft_import("returns.log.gz", "empty.log", "-", input="\n".join(lines[0::2])) == ""
    assert functions()["0x2000"] == (15000, 150000, 150000)
    assert weft_import("empty.log", "calls.log", "returns.log.gz") == ""
    assert functions()["0x2000"] == (15000, 150000, 150000)


def test_lines_out_of_order():
    def thread(th, count):
        return [call(10 * i, 0x1010, 0x2000, th) if i % 2 else ret(10 * i, 0x2040, 0x1014, th)
                for i in range(1, count + 1)]

    assert imported(thread(0, 5000) + thread(1, 5000)) == ""
    cycles = [cycle for cycle, in sql(REPORT, "SELECT rawTimestamp FROM GENERIC_EVENTS")]
    assert cycles == sorted(cycles) and functions()["f"] == (5000, 50000, 50000)
    assert "long after later cycles" in imported(thread(0, 30000) + thread(1, 30000))
    assert functions()["f"] == (30000, 300000, 300000)


@pytest.mark.parametrize("last", [ret(30, 0x2040, 0x1014), call(30, 0x2040, 0x3000),
                                  switch(30, 1, "a, b")])
def test_a_last_line_that_is_cut_is_a_warning(last):
    for length in [*range(1, len(last), 5), len(last) - 1]:
        Path("run.log").write_text(f"{call(0, 0x1010, 0x2000)}\n{mark(20)}\n{last[:length]}")
        if last[:length].endswith(("=JUMP", "=JUMPR", "NAME=")):
            continue
        assert "run.log:3: the last line is cut" in weft_import("run.log"), last[:length]
        assert functions()["0x2000"] == (1, 20, 20)
    assert "cut" in stats(REPORT, "diagnostics")[0]["Text"]


def test_cut_and_damaged_gzip():
    packed = gzip.compress("".join(mark(i) + "\n" for i in range(20000)).encode())
    Path("cut.gz").write_bytes(packed[:len(packed) // 2])
    assert "cut short" in weft_import("cut.gz")
    cycles = [cycle for cycle, in sql(REPORT, "SELECT rawTimestamp FROM GENERIC_EVENTS")]
    assert len(cycles) > 5000 and cycles == list(range(len(cycles)))
    Path("damaged.gz").write_bytes(packed[:-8] + bytes(4) + packed[-4:])
    assert "damaged.gz: its gzip data is damaged" in refusal("damaged.gz")


@pytest.mark.parametrize("line, problem", [
    ("CALL,CY=5,TH=0,PC=0x10", "CALL lacks the field DPC"),
    ("CALL,TH=0,PC=0x10,DPC=0x20", "CALL lacks the field CY"),
    ("CALL,CY=5,TH=0,PC=0x1G,DPC=0x20", "'0x1G' for PC"),
    ("CALL,CY=5,TH=0,PC=1000,DPC=0x20", "'1000' for PC, which must be 0x and a hex"),
    ("CALL,CY=5,TH=0,PC=0x10,DPC=0x100000000", "for DPC, which must be 0x and a hex"),
    ("CALL,CY=5,TH=0,PC=0x10,DPC=", "'' for DPC"),
    ("CALL,CY=-5,TH=0,PC=0x10,DPC=0x20", "'-5' for CY"),
    (f"CALL,CY={2**64 + 5},TH=0,PC=0x10,DPC=0x20", "for CY, which must be a number from 0 to"),
    ("CALL,CY=5,TH=256,PC=0x10,DPC=0x20", "for TH, which must be a number from 0 to 255"),
    ("CALL,CY=5,TH=0,PC=0x10,PC=0x10,DPC=0x20", "CALL has PC twice"),
    ("CALL,CY=5,TH=0,PC=0x10\0,DPC=0x20", "for PC"),
    ("COF,CY=5,TH=0,PC=0x10,DPC=0x20,TYPE=", "for TYPE, which must be a word"),
    ('SWTS,CY=5,TH=0,ASID=0x0,SWT=0x1,NAME="open', "no closing quote in NAME"),
    ("CALL,5,0,16,32", "dump the events again as :full"),
    ("BUS,CY=soon,TH=0", "'soon' for CY"),
    ("CA LL,CY=5,TH=0,PC=0x10,DPC=0x20", "'CA LL' is not an event's tag"),
    ("SP,CY=5,TH=0,SP=0x1," + " " * 70000, "longer than the limit of 65536 bytes"),
], ids=lambda text: text[:40].replace("\0", ""))
def test_a_malformed_event_names_its_file_line_and_field(line, problem):
    write_log([mark(0)], "good.log")
    said = refusal("good.log", write_log([mark(0), "", line, mark(9)], "bad.log"))
    assert said.startswith("weft: bad.log:3: ") and problem in said


def test_stray_text_among_events_is_reported():
    said = imported([mark(0), "# fine", "Hello from the program", mark(5), "Done!"], symbols=False)
    assert "run.log:3: this line is no event, and was left out (2 such in all)" in said


@pytest.mark.parametrize("kind, content", [
    (":val", b"CALL,100,0,4096,8192\nCOF,120,0,8200,4100,2\n"),
    (":val", b"14,100,0,4096,8192\n"),
    (":bin", struct.pack("<BQBI", 0x26, 100, 0, 0x1000) * 9),
    (":bin", struct.pack(">BQBI", 0x26, 100, 1, 0x1000) * 9),
])
def test_other_kinds_of_dump_are_told_what_to_do(kind, content):
    Path("dump").write_bytes(content)
    assert f"looks like a {kind} dump; dump the events again as :full" in refusal("dump")


@pytest.mark.heavy
def test_limits_are_refused_where_they_are_passed():
    deep = [call(i, 0x2010, 0x2000) for i in range(100001)]
    assert "deep.log:100000: the call depth is over the limit of 100000" in refusal(
        write_log(deep, "deep.log"))
    imported(deep[:99000] + [ret(99000 + i, 0x2040, 0x2014) for i in range(99000)], symbols=False)
    assert functions()["0x2000"] == (99000, 197999, 197999)
    stacks = weft("export", "-t", "folded", "-o", "-", REPORT).stdout.splitlines()
    assert len(stacks) == 1000 and stacks[-1].endswith(";0x2000;[Max depth] 196001")

    assert "tags.log:1001: T1000 is one more than the limit" in refusal(
        write_log([event(f"T{i}", i) for i in range(2000)], "tags.log"))
    assert "more software threads than the limit of 50000" in refusal(
        write_log([switch(i, i, "t") for i in range(50001)]))


def test_a_full_disk_leaves_no_report():
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100000, 100000))

    write_log([mark(i) for i in range(200000)])
    said = refusal("run.log", preexec_fn=limit_file_size, restore_signals=False)
    assert said.startswith("weft: cannot write the report: ")


def test_what_is_not_a_log():
    Path("notes.txt").write_text("Just some words.\n")
    write_log([], "empty.log")
    write_log([mark(0)])
    assert re.search("notes.txt is not .*a Hexagon event log", refusal("notes.txt"))
    assert "notes.txt is not" in refusal("run.log", "notes.txt")
    assert "empty.log is empty" in refusal("empty.log")
    assert "give it with --symbols" in refusal(write_elf("prog.elf"))
    assert "cannot read absent.log: No such file" in refusal("absent.log")
    Path("folder").mkdir()
    assert "holds no reports or traces" in refusal("folder")
    assert "notes.txt is not an ELF file" in refusal("--symbols", "notes.txt", "run.log")
    assert "cannot read absent.elf" in refusal("--symbols", "absent.elf@1", "run.log")
    write_elf("x86.elf", machine=3)
    assert "not a program for Hexagon" in weft_import("--symbols", "x86.elf", "run.log")
    assert "needs no import" in refusal(REPORT)


def test_wrong_usage_and_existing_files():
    write_log([mark(0)])
    assert "-o and at least one input" in weft("import", "run.log", status=2).stderr
    assert "given twice" in refusal("run.log", "./run.log", status=2)
    assert "--clock-mhz" in refusal("--clock-mhz", "0", "run.log", status=2)
    assert "number after the @" in refusal("--symbols", write_elf("p") + "@x", "run.log", status=2)
    assert weft("import", "-o", "out", "run.log").stderr == "weft: wrote out.sqlite\n"
    assert "--force-overwrite" in weft("import", "-o", "out.sqlite", "run.log", status=1).stderr
    Path("run.log").rename("log.sqlite")
    assert "is an input" in weft("import", "-f", "true", "-o", "log", "log.sqlite", status=1).stderr


def test_a_file_of_the_run_may_be_blank():
    blank = write_log(["\ufeff\r", ""], "cache.log")
    log = write_log([call(0, 0x1010, 0x2000), ret(7, 0x2010, 0x1014)])
    for inputs in (blank, log), (log, blank):
        assert weft_import(*inputs) == ""
        assert functions()["0x2000"] == (1, 7, 7)
