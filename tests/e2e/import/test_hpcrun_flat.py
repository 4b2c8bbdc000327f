"""weft import of hpcrun-flat files, flat_sum, and weft export --type hpcrun-flat."""

import gzip
import os
import random
import shutil
import sqlite3
import statistics
import subprocess
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from flat_files import MAGIC, Binary, decode, encode, line_of, write
from harness import WEFT, run, sql, stats, weft
from outside_readers import pprof_top
from planting import HOSTILE
from recording import REPORT, SOURCES, profile, program, value
from viewing import Viewer, in_browser

BY_HAND = bytes.fromhex("""
    48504352554e2d464c4154 5f5f5f5f5f5f5f  30312e3030  6c
    02000000
        07000000 2f6e6f2f617070  0010400000000000  02000000
            03000000 435943  06000000 4379636c6573  3f420f0000000000  0200000000000000
                05000000 1000000000000000
                02010000 0401000000000000
            02000000 4c32  00000000  0a00000000000000  0100000000000000
                01000000 1000000000000000
        08000000 2f6e6f2f6c2e736f  00f0ffffff7f0000  00000000
""")
MODULE_COUNT, PATH_LENGTH, EVENT_COUNT, NAME_LENGTH, BUCKET_COUNT = 24, 28, 47, 51, 76


def import_bytes(data, **options):
    Path("in").write_bytes(data)
    return weft("import", "-o", "flat", "-f", "true", "in", **options)


def exported(report="flat.sqlite"):
    weft("export", "-t", "hpcrun-flat", "-o", "out", "-f", "true", report)
    return Path("out").read_bytes()


def rows(variant="", report="flat.sqlite"):
    return [tuple(row.values()) for row in stats(report, "flat_sum" + variant)]


def patched(offset, replacement):
    return BY_HAND[:offset] + replacement + BY_HAND[offset + len(replacement):]


@pytest.fixture
def lines():
    return Binary(program("lines.c", "-g"))


def test_bytes_laid_out_by_hand():
    said = import_bytes(BY_HAND).stderr
    assert "264 samples have no names: cannot read /no/app" in said and "/no/l.so" not in said
    assert weft("stats", "-r", "flat_sum", "-f", "csv", "flat.sqlite").stdout.splitlines() == [
        "Event,Samples,Value,Name,Module",
        "CYC,263,262999737,[unresolved],app",
        "L2,1,10,[unresolved],app",
    ]
    assert [row[:4] for row in rows(":address")] == [
        ("CYC", "258", "257999742", "0x104 [unresolved]"),
        ("CYC", "5", "4999995", "0x10 [unresolved]"), ("L2", "1", "10", "0x10 [unresolved]")]
    assert sql("flat.sqlite", "SELECT path, loadAddress FROM WEFT_FLAT_MODULES") == [
        ("/no/app", 0x401000), ("/no/l.so", 0x7FFFFFFFF000)]
    assert "Flat Profile" in weft("stats", "flat.sqlite").stdout
    assert exported() == BY_HAND


@pytest.mark.parametrize("magic", [b"HPCRUN____", b"HPCRUN_old"])
def test_an_old_magic_reads_the_same_and_is_kept(magic):
    import_bytes(magic + BY_HAND[18:])
    assert rows()[0][:3] == ("CYC", "263", "262999737")
    assert exported() == magic + BY_HAND[18:]


def test_any_file_comes_back_byte_for_byte():
    chance = random.Random(7)

    def text():
        return chance.choice([b"", b"/no/app", b"\\x41\\", b"a\0b", HOSTILE, chance.randbytes(9)])

    def number(bits):
        return chance.choice([0, 3, 2**bits - 1, 2**(bits - 1), chance.getrandbits(bits)])

    def several(make, least=0):
        return [make() for _ in range(chance.randint(least, 3))]

    def event():
        return text(), number(64), dict(several(lambda: (number(64), number(32))))

    files = [encode(several(lambda: (text(), number(64), several(event)), 1),
                    chance.choice([MAGIC, b"HPCRUN____"])) + text() for _ in range(60)]
    for i, data in enumerate(files):
        Path(f"in{i}").write_bytes(data)
    weft("import", "-o", "flat", *(f"in{i}" for i in range(len(files))))
    assert "wrote 60 files" in weft("export", "-t", "hpcrun-flat", "-o", "out", "flat").stderr
    weft("export", "-t", "hpcrun-flat", "-o", "again/", "flat")
    for i, data in enumerate(files):
        assert Path(f"out.{i + 1}").read_bytes() == Path(f"again/in{i}").read_bytes() == data
    assert "\x1b" not in weft("stats", "-r", "flat_sum,flat_sum:line,diagnostics", "flat").stdout


@pytest.mark.parametrize("data, cause", [
    (b"", "empty: it ends at offset 0"),
    (b"no profile at all", "at offset 0"),
    (patched(0, b"X"), "at offset 0, the magic is not HPCRUN-FLAT_______: byte 0 differs"),
    (patched(9, b"O"), "at offset 0, the magic is not HPCRUN-FLAT_______: byte 9 differs"),
    (b"HPCRUN-profile____04.00b", "this is a call path profile"),
    (b"PAPIRUN01.00l\1\0\0\0", "at offset 0, the magic is PAPIRUN"),
    (patched(18, b"02.00"), "at offset 18, the version is '02.00'"),
    (b"HPCRUN____01.01l", "at offset 10, the version is '01.01'"),
    (patched(23, b"b"), "at offset 23, the byte order is 'b'"),
    (patched(MODULE_COUNT, bytes(4)), "at offset 24, the module count is 0"),
    (patched(MODULE_COUNT, b"\xff" * 4), "at offset 24, the module count is 4294967295, more than"),
    (patched(PATH_LENGTH, b"\xff" * 4), "at offset 28, the length of a module's path is 42949"),
    (patched(EVENT_COUNT, b"\x09"), "at offset 47, an event count is 9, more than"),
    (patched(NAME_LENGTH, b"\0\1"), "at offset 51, the length of an event's name is 256, more"),
    (patched(BUCKET_COUNT + 7, b"\x40"), "at offset 76, a bucket count is 4611686018427387906"),
    (BY_HAND[:-1], f"at offset {len(BY_HAND) - 4}, the file is truncated: an event count takes 4"),
    (BY_HAND + bytes(2**20 + 1), "over the limit of 1 MiB"),
], ids=lambda case: case[:30] if isinstance(case, str) else "")
def test_a_bad_file_is_refused_with_the_offset(data, cause):
    said = import_bytes(data, status=1).stderr
    assert said.startswith("weft: in") and cause in said and said.count("\n") == 1
    assert os.listdir() == ["in"]


def test_one_bad_file_among_many_is_named():
    Path("good").write_bytes(BY_HAND)
    Path("killed").touch()
    said = weft("import", "-o", "flat", "good", "killed", status=1).stderr
    assert "killed: at offset 0, the file is empty" in said
    assert not Path("flat.sqlite").exists()


def test_a_huge_file_is_refused_before_it_is_read():
    with open("in", "wb") as file:
        file.write(BY_HAND)
        file.truncate(2**40)
    assert "limit of 256" in weft("import", "-o", "flat", "in", status=1).stderr


def test_it_may_be_gzipped_on_standard_input():
    subprocess.run([WEFT, "import", "-o", "flat", "-"], input=gzip.compress(BY_HAND), check=True)
    assert exported() == BY_HAND


@pytest.mark.parametrize("flags", ["-pie", "-no-pie", "-shared -fPIC", "-Wl,-z,noseparate-code",
                                   "-fuse-ld=gold", "-static"])
def test_buckets_resolve_however_the_module_was_linked(flags):
    binary = Binary(program("lines.c", "-g", *flags.split()))
    write("in", binary.module(("CYC", 1000, {"plain": 2, "with_inlined": 7}),
                              ("L2", 10, {"plain": 3})))
    assert weft("import", "-o", "flat", "-q", "in").stderr == ""
    assert rows() == [("CYC", "7", "7000", "with_inlined", "lines"),
                      ("CYC", "2", "2000", "plain", "lines"), ("L2", "3", "30", "plain", "lines")]


def test_each_way_to_add_up(lines):
    write("in", lines.module(("CYC", 10, {"plain": 2, "with_inlined": 7, "_start": 1})))
    weft("import", "-o", "flat", "in")

    def names(variant):
        return [(int(samples), name) for _, samples, _, name, _ in rows(variant)]

    assert names(":function") == [(7, "with_inlined"), (2, "plain"), (1, "_start")]
    assert names(":inline") == [(7, "innermost"), (2, "plain"), (1, "_start")]
    assert names(":module") == [(10, str(lines.path))]
    assert names(":file") == [(7, f"{SOURCES}/lines.h"), (2, f"{SOURCES}/lines.c"),
                              (1, "[no source]")]
    assert names(":line") == [(7, f"{SOURCES}/lines.h:{line_of('lines.h', 'inlined loop')}"),
                              (2, f"{SOURCES}/lines.c:{line_of('lines.c', 'plain loop')}"),
                              (1, "_start")]


def test_annotating_picks_an_event(lines):
    write("in", lines.module(("CYC", 1, {"with_inlined": 4}), ("L2", 1, {"plain": 3})))
    weft("import", "-o", "flat", "in")
    assert "lines.h: 100.0% of CYC" in weft("annotate", "flat").stdout
    assert "lines.c: 100.0% of L2" in weft("annotate", "--event", "L2", "flat").stdout
    assert "no event 'L3'" in weft("annotate", "--event", "L3", "flat", status=2).stderr


def test_the_stack_formats_have_module_and_function(lines):
    write("a", lines.module(("CYC", 10, {"plain": 2, "with_inlined": 7, "main": 0}),
                            ("L2", 1, {"plain": 3})), ("/no/l.so", 0, [("CYC", 10, {8: 1})]))
    write("b", lines.module(("CYC", 10, {"plain": 3}), ("L2", 5, {"plain": 1})))
    weft("import", "-o", "flat", "a", "b")

    def folded(*flags, status=0):
        return weft("export", "-t", "folded", "-o", "-", *flags, "flat.sqlite", status=status)

    result = folded("--inline", "false")
    assert result.stdout.splitlines() == [
        "l.so;[unresolved] in l.so 1", "lines;plain 5", "lines;with_inlined 7"]
    assert "samples of CYC; --event picks another" in result.stderr
    assert folded().stdout.endswith(";innermost 7\n")
    result = folded("--event", "L2")
    assert result.stdout == "lines;plain 4\n" and "several periods" in result.stderr
    assert "no samples of 'L3'" in folded("--event", "L3", status=2).stderr
    assert "no times" in folded("--filter-time", "1s/", status=2).stderr

    weft("export", "-o", "out.svg", "flat.sqlite")
    assert "flat.sqlite: 13 samples of CYC" in Path("out.svg").read_text()
    weft("export", "-o", "out.pb.gz", "--event", "L2", "flat.sqlite")
    assert pprof_top("out.pb.gz") == {"plain": ("8", "8")}


def test_a_flame_graph_of_the_change_weighs_samples_by_their_period(lines):
    for name, event, period in ("old", "CYC", 10), ("new", "CYC", 30), ("other", "L2", 10):
        weft("import", "-o", name, write("in", lines.module((event, period, {"plain": 5}))))
    weft("diff", "--flamegraph", "out.svg", "old.sqlite", "new.sqlite")
    assert "50.0 to 150.0 CYC (+200.0%)" in Path("out.svg").read_text()
    weft("diff", "--flamegraph", "mixed.svg", "old.sqlite", "other.sqlite", status=1)


def test_many_files_give_the_spread_between_them(lines):
    values = [20, 0, 90, 15]
    write("a", lines.module(("CYC", 10, {"plain": 2})))
    write("b", lines.module(("CYC", 10, {"main": 1})))
    write("c", lines.module(("CYC", 10, {"plain": 4})), lines.module(("CYC", 10, {"plain": 5})))
    write("d", lines.module(("CYC", 5, {"plain": 3}), ("L2", 1, {"plain": 8})))
    write("e", lines.module(("L2", 1, {"plain": 2})))
    weft("import", "-o", "flat", *"abcde")
    cycles, _, misses = stats("flat.sqlite", "flat_sum")
    assert list(cycles) == "Event Samples Value Name Module Mean StdDev Min Max".split()
    assert [cycles[key] for key in ("Samples", "Value", "Min", "Max")] == ["14", "125", "0", "90"]
    assert float(cycles["Mean"]) == pytest.approx(statistics.mean(values), abs=0.06)
    assert float(cycles["StdDev"]) == pytest.approx(statistics.stdev(values), abs=0.06)
    # Only the files that counted an event are compared on it.
    assert [misses[key] for key in ("Value", "Mean", "Min", "Max")] == ["10", "5.0", "2", "8"]


def test_imports_can_be_merged(lines):
    for name, samples in ("a", {"plain": 2}), ("b", {"main": 1, "plain": 4}):
        weft("import", "-o", name, write(name + ".flat", lines.module(("CYC", 1, samples))))
    weft("merge", "-o", "both", "a.sqlite", "b.sqlite")
    assert [row[1:4] for row in rows(report="both.sqlite")] == [("6", "6", "plain"),
                                                                ("1", "1", "main")]


def test_paths_from_elsewhere_are_remapped():
    Path("here").mkdir()
    shutil.copy(SOURCES / "lines.c", "here")
    shutil.copy(SOURCES / "lines.h", "here")
    run("gcc", "-O2", "-g", f"-ffile-prefix-map={Path.cwd()}/here=/far/app", "lines.c", "-o",
        "lines", cwd="here")
    write("in", Binary("here/lines").module(("CYC", 1, {"plain": 2}), path="/far/app/lines"))

    def name(*flags, variant=""):
        weft("import", "-o", "flat", "-f", "true", *flags, "in")
        return rows(variant)[0][3]

    assert name() == name("--remap", "/far/ap=here") == "[unresolved]"
    assert name("--symbols", "here/lines") == name("-R", "/far/app/lines=here/lines") == "plain"
    assert name("-R", "/far=/no", "-R", "/far/app/=here", variant=":file") == str(
        Path("here/lines.c").resolve())
    assert "plain loop" in weft("annotate", "flat").stdout
    assert exported() == Path("in").read_bytes()
    assert "OLD=NEW" in weft("import", "-o", "x", "-R", "/far", "in", status=2).stderr
    assert "not an ELF file" in weft("import", "-o", "x", "--symbols", "in", "in", status=1).stderr


def test_a_binary_that_cannot_be_the_one_that_ran_is_not_used(lines):
    fixed = Binary(program("lines.c", "-g", "-no-pie"))
    os.mkfifo("pipe")
    write("in", (lines.path, lines.load_address, [("E", 1, {lines.offset("plain"): 1, 2**20: 1})]),
          (fixed.path, fixed.load_address + 2**20, [("E", 1, {fixed.offset("plain"): 1})]),
          (Path("pipe").resolve(), 0, [("E", 1, {0: 1})]))
    said = weft("import", "-o", "flat", "in").stderr
    assert said.count("so it is not the file that ran") == 2 and "pipe is not an ELF file" in said
    assert {row[3] for row in rows()} == {"[unresolved]"}

    os.utime(write("old", lines.module(("E", 1, {"plain": 1}))), (1, 1))
    assert "is newer than the profile" in weft("import", "-o", "old", "old").stderr


def test_a_stray_bucket_costs_only_its_own_name(lines):
    write("in", (lines.path, lines.load_address,
                 [("E", 1, {lines.offset("plain"): 9, 2**20: 2, 2**64 - 4: 1})]))
    assert "3 samples have no names" in weft("import", "-o", "flat", "in").stderr
    assert [(int(row[1]), row[3]) for row in rows()] == [(9, "plain"), (3, "[unresolved]")]


def test_a_fixed_program_may_count_from_the_start_of_its_file():
    fixed = Binary(program("lines.c", "-g", "-no-pie"))
    write("in", (fixed.path, fixed.load_address - 0x1000,
                 [("E", 1, {fixed.offset("plain") + 0x1000: 1})]))
    weft("import", "-o", "flat", "in")
    assert [row[3] for row in rows()] == ["plain"]


def test_samples_that_were_merged_with_an_import_are_not_left_out_silently(lines):
    profile(lines.path, 30)
    import_bytes(BY_HAND)
    weft("merge", "-o", "both", "flat.sqlite", REPORT)
    assert "not the recorded samples" in weft("export", "-t", "hpcrun-flat", "-o", "out",
                                              "both.sqlite").stderr
    assert Path("out").read_bytes() == BY_HAND
    folded = ["export", "-t", "folded", "-o", "-", "both.sqlite"]
    assert "flat profiles are left out" in weft(*folded).stderr
    assert weft(*folded, "--event", "L2").stdout == "app;[unresolved] in app 1\n"


@pytest.mark.heavy
def test_the_functions_panel_in_a_browser():
    import_bytes(BY_HAND)
    with Viewer("flat.sqlite") as viewer:
        in_browser("flat.js", viewer.url)


def leaves_by_sql(binary):
    """For each pid, the samples in each bucket of the program."""
    buckets = {}
    for pid, address, weight in sql(REPORT, """
            SELECT globalTid >> 24 & 0xffffff, address, weight
            FROM COMPOSITE_EVENTS JOIN WEFT_SAMPLES USING (id)
            JOIN WEFT_STACKS s ON s.id = stackId JOIN WEFT_STACK_FRAMES p ON p.id = firstFrame
            JOIN WEFT_FRAMES f ON f.id = frameId JOIN WEFT_MODULES m ON m.id = moduleId
            WHERE path = ?""", str(binary.path)):
        buckets.setdefault(pid, Counter())[(address - binary.first_page) & ~3] += weight
    return {pid: sorted(counts.items()) for pid, counts in buckets.items()}


@pytest.mark.parametrize("flags", ["-pie", "-no-pie"])
def test_a_recording_exports_and_imports_again(flags):
    binary = Binary(program("lines.c", "-g", flags))
    profile(binary.path, 100, flags="--sampling-frequency 2000")
    data = exported(REPORT)
    modules = decode(data)
    assert [address for _, address, _ in modules] == sorted(address for _, address, _ in modules)
    assert any("libc" in path for path, _, _ in modules)
    assert {event[:2] for _, _, events in modules for event in events} == {("cpu-clock", 500000)}
    ((load_address, buckets),) = [(address, events[0][2]) for path, address, events in modules
                                  if path == str(binary.path)]
    assert [buckets] == list(leaves_by_sql(binary).values())
    assert load_address == binary.first_page + value("""
        SELECT originalIP - address FROM WEFT_FRAMES JOIN StringIds s ON s.id = symbol
        WHERE value = 'plain'""")

    import_bytes(data)
    recorded = {row["Name"]: row["Self Samples"] for row in stats(REPORT, "cpu_func_sum")}
    assert [(row[3], row[1]) for row in rows()[:2]] == [
        (name, recorded[name]) for name in ("with_inlined", "plain")]
    assert exported() == data


def test_each_process_gets_a_file(lines):
    profile(lines.path, 30, 2)
    expected = leaves_by_sql(lines)
    assert len(expected) == 3
    assert "3 files" in weft("export", "-t", "hpcrun-flat", "-o", "-", REPORT, status=2).stderr

    last = Path(f"out.{max(expected)}")
    last.write_text("mine")
    assert "exists" in weft("export", "-t", "hpcrun-flat", "-o", "out", REPORT, status=1).stderr
    assert list(Path().glob("out*")) == [last] and last.read_text() == "mine"

    weft("export", "-t", "hpcrun-flat", "-o", "out", "-f", "true", REPORT)
    weft("export", "-t", "hpcrun-flat", "-o", "folder/", REPORT)
    for pid, buckets in expected.items():
        data = Path(f"out.{pid}").read_bytes()
        assert decode(data)[0][2][0][2] == buckets
        assert Path(f"folder/lines.hpcrun-flat.host1.{pid}.0x0").read_bytes() == data


def test_the_event_that_was_sampled_is_named():
    touch = "b = bytearray(20_000_000); b[::4096] = bytes(len(b[::4096]))"
    profile("/usr/bin/python3", "-c", touch, flags="--sample-event page-faults@50", sampler="perf")
    events = [event for _, _, events in decode(exported(REPORT)) for event in events]
    assert {event[:2] for event in events} == {("page-faults", 50)}
    assert sum(count for event in events for _, count in event[2]) > 0


def test_a_report_without_mappings_needs_the_same_binary(lines):
    shutil.copy(lines.path, "app")
    profile("./app", 50)
    with_mappings = [module for module in decode(exported(REPORT)) if module[2][0][2]]
    with closing(sqlite3.connect(REPORT)) as db:
        db.execute("DROP TABLE WEFT_MAPPINGS")
    assert decode(exported(REPORT)) == with_mappings

    shutil.copy(program("lines.c", "-g", "-O1"), "app")
    said = weft("export", "-t", "hpcrun-flat", "-o", "other", REPORT, status=None).stderr
    assert "needs its binaries unchanged" in said or "no samples in a known file" in said
    assert not Path("other").exists() or b"/app" not in Path("other").read_bytes()


def test_a_name_in_a_report_cannot_leave_the_folder():
    import_bytes(BY_HAND)
    with closing(sqlite3.connect("flat.sqlite")) as db, db:
        db.execute("UPDATE WEFT_FLAT_PROFILES SET name = '../escaped'")
    weft("export", "-t", "hpcrun-flat", "-o", "folder/", "flat.sqlite")
    assert os.listdir("folder") == ["_._escaped"]


def test_an_nsight_export_is_refused_with_the_reason(exports):
    said = weft("export", "-t", "hpcrun-flat", exports / "2025.3-cupy.sqlite", status=1).stderr
    assert "does not say where its modules were loaded" in said
