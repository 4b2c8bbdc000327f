"""pprof profiles: Go's, weft's own, and some written here, beside `go tool pprof`."""

import gzip
import os
import random
import re
from collections import Counter
from pathlib import Path

import pytest
from agreement import rows_of
from flat_files import Binary
from harness import BUILD, run, sql, stats, weft
from outside_readers import pprof_top
from recording import REPORT, SOURCES, diagnostics, profile, program
from viewing import Viewer, in_browser


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values):
    """Its fields from 1 on. A list is a repeated one."""
    return b"".join(field(number, each) for number, value in enumerate(values, 1)
                    for each in (value if isinstance(value, list) else [value]))


class Profile:
    """A frame is a name, or a tuple of them with the inlined ones first."""

    def __init__(self, *types):
        self.strings, self.ids, self.fields = {"": 0}, {}, []
        for name, unit in types:
            self.add(1, message(self.text(name), self.text(unit)))

    def add(self, number, value):
        self.fields.append(field(number, value))

    def text(self, text):
        return self.strings.setdefault(text, len(self.strings))

    def numbered(self, number, key, *values):
        if (number, key) not in self.ids:
            self.ids[number, key] = 7 * (len(self.ids) + 1)
            self.add(number, message(self.ids[number, key], *values))
        return self.ids[number, key]

    def location(self, frame):
        lines = [message(self.numbered(5, name, self.text(name), 0, self.text(name + ".c")), 3)
                 for name in (frame if isinstance(frame, tuple) else [frame])]
        return self.numbered(4, frame, 0, 0, lines)

    def sample(self, frames, *values):
        self.add(2, message([self.location(frame) for frame in frames], list(values)))

    def encode(self):
        return b"".join(self.fields + [field(6, text.encode()) for text in self.strings])

    def write(self, path="in"):
        Path(path).write_bytes(self.encode())
        return path


def amounts(path, event=None, name="cpu_func_sum:inline"):
    """Each function's own and total amount; bytes in millions, to three places."""
    rows = stats(path, name, *(["--event", event] if event else []))
    own, total = ([key for key in rows[0] if key.startswith(side)][1] for side in ("Self", "Total"))
    return {row["Name"]: (float(row[own]), float(row[total])) for row in rows}


def their_amounts(path, event, unit, *flags):
    top = pprof_top(path, "-symbolize=none", f"-sample_index={event}", f"-unit={unit}", *flags)
    scale = 1e6 if unit == "B" else 1
    return {re.sub(r" \((partial-)?inline\)$", "", name):
            tuple(pytest.approx(float(text.rstrip("nsB")) / scale, abs=0.0006) for text in pair)
            for name, pair in top.items()}


@pytest.fixture(scope="module")
def of_go(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    environment = {**os.environ, "GOCACHE": BUILD / "go-cache", "GOPATH": BUILD / "go-path"}
    run("go", "build", "-o", "profiled", SOURCES / "go/profiled/main.go", env=environment,
        cwd=folder, timeout=600)
    run("./profiled", cwd=folder)
    return folder


@pytest.mark.heavy
@pytest.mark.parametrize("kind, known, types", [
    ("cpu", "main.compute", {"samples": "", "cpu": "ns"}),
    ("heap", "main.keep", {"alloc_objects": "", "alloc_space": "B", "inuse_space": "B"}),
    ("mutex", "main.contend", {"contentions": "", "delay": "ns"}),
])
def test_gos_profiles_equal_pprofs_top(of_go, kind, known, types):
    path = of_go / f"{kind}.pb.gz"
    weft("import", "-o", "run", path)
    for event, unit in types.items():
        ours = amounts(REPORT, event)
        assert known in ours and ours == their_amounts(path, event, unit)
    assert amounts(REPORT, name="cpu_func_sum") == their_amounts(path, event, unit, "-noinlines")
    lines = {f"{row['File']}:{row['Line']}" for row in stats(REPORT, "cpu_line_sum")}
    theirs = {place.split()[-1] for place in their_amounts(path, event, unit, "-lines")}
    own = [{line for line in each if re.search(r"main.go:\d", line)} for each in (lines, theirs)]
    assert own[0] and own[0] == own[1]
    assert "lock.Unlock()" in weft("annotate", REPORT).stdout or kind != "mutex"


def test_wefts_own_export_reads_back_the_same():
    profile(program("profiled_by_perf.c", "-g", "-fno-optimize-sibling-calls", "-Wl,--build-id"))
    weft("export", "-t", "pprof", "-o", "out", REPORT)
    for flags in [], ["--filter-thread", "worker"]:
        recorded, back = ([(row["Name"], row["Module"], row["Self Samples"], row["Total Samples"])
                           for row in stats(path, "cpu_func_sum:inline", *flags)
                           if not row["Name"].startswith("[")]
                          for path in (REPORT, "out"))
        assert recorded and sorted(back) == sorted(recorded)
    folded = [weft("export", "-t", "folded", "-o", "-", *arguments).stdout
              for arguments in ([REPORT], ["--event", "samples", "out"])]
    assert folded[0] == folded[1]
    rows = rows_of("diff", "-f", "csv", REPORT, "out")
    assert {row["Kind"] for row in rows} == {"Function"}
    assert {row["Change (ns)"] for row in rows if row["Detail"] == "profiled_by_perf"} == {"0"}


def random_profile(chance):
    made, own, total = Profile(("objects", "count"), ("wait", "microseconds")), Counter(), Counter()
    names = [f"f{n}" for n in range(12)] + ["a \"b\",<c>;é"]
    for _ in range(60):
        frames = [tuple(chance.choices(names, k=chance.randrange(1, 4)))
                  for _ in range(chance.randrange(1, 9))]
        value = chance.randrange(1, 2**32)
        made.sample(frames, 1, value)
        own[frames[0][0]] += 1000 * value
        total.update(dict.fromkeys({name for frame in frames for name in frame}, 1000 * value))
    return made, {name: (own[name], total[name]) for name in total}


@pytest.mark.parametrize("seed", range(4))
def test_any_order_of_fields_gives_the_plain_sums(seed):
    chance = random.Random(seed)
    made, truth = random_profile(chance)
    made.fields[2:] = chance.sample(made.fields[2:], len(made.fields) - 2)
    assert amounts(made.write()) == truth


@pytest.mark.parametrize("seed", range(4))
def test_a_cut_profile_is_partial_or_refused_with_the_offset(seed):
    chance = random.Random(seed)
    made, _ = random_profile(chance)
    strings = b"".join(field(6, text.encode()) for text in made.strings)
    whole = chance.randrange(40, len(made.fields))
    start = b"".join(made.fields[:whole])
    Path("in").write_bytes(strings + start + made.fields[whole][:-1])
    said = weft("import", "-o", "run", "in").stderr
    assert re.search(rf"partial: .* offset {len(strings + start)}\b", said)
    samples = sum(each[0] >> 3 == 2 for each in made.fields[:whole])
    assert sum(own for own, _ in amounts(REPORT, "objects").values()) == samples

    Path("in").write_bytes(gzip.compress(start + made.fields[whole][:-1]))
    assert f"offset {len(start)}," in weft("stats", "in", status=1).stderr


def test_what_is_skipped_is_counted_and_named():
    made = Profile(("space", "bytes"))
    made.sample(["kept"], 5000000)
    made.sample(["lower"], -7)
    offset = sum(map(len, made.fields))
    made.add(2, message([999], [1]))
    made.add(2, message([made.location("kept")], [1, 2]))
    made.add(2, message([made.location("kept")], [1000000], message(made.text("tenant"), 1)))
    said = weft("import", "-o", "run", made.write()).stderr
    assert f"left out: 2, the first at offset {offset}" in said
    assert "1 negative values" in said and "labels: tenant" in said
    assert amounts(REPORT) == {"kept": (6, 6)}


def test_frames_are_dropped_as_pprof_drops_them():
    made = Profile(("objects", "count"))
    made.add(7, made.text("alloc.*"))
    made.add(8, made.text("allocate_kept"))
    made.sample(["inner", "allocate(int)", "main"], 1)
    made.sample(["inner", ("helper", "allocate", "caller"), "main"], 10)
    made.sample(["inner", "allocate_kept", "allocate_first"], 100)
    assert amounts(made.write()) == their_amounts("in", "objects", "")


def test_bare_addresses_are_named_only_by_the_binary_with_the_build_id():
    binary = Binary(program("profiled_by_perf.c", "-pie", "-fPIE", "-Wl,--build-id"))
    own_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", binary.path).stdout)[1]
    for digits, is_named in (own_id, True), ("ab" * 20, False):
        made = Profile(("objects", "count"))
        made.add(3, message(1, 1 << 40, 1 << 41, binary.first_page, made.text(str(binary.path)),
                            made.text(digits)))
        made.add(4, message(1, 1, (1 << 40) + binary.offset("work") + 1))
        made.add(2, message([1], [4]))
        weft("import", "-o", "run", "-f", "true", made.write())
        assert ("work" in amounts(REPORT)) == is_named == ("--symbols" not in diagnostics())


def heap(path, size):
    made = Profile(("alloc_space", "bytes"), ("inuse_space", "bytes"))
    made.add(14, made.text("alloc_space"))
    made.add(10, 30 * 10**9)
    made.sample(["grow", "main"], size, 1000000)
    made.sample(["steady", "main"], 1000000, 2000000)
    return made.write(path)


def test_profiles_of_the_same_types_add_up():
    weft("import", "-o", "run", heap("a", 9000000), heap("b", 3000000))
    assert amounts(REPORT) == {"grow": (12, 12), "steady": (2, 2), "main": (0, 14)}
    other, _ = random_profile(random.Random(0))
    assert "other sample types" in weft("import", "-o", "x", "a", other.write(), status=1).stderr


def test_no_reader_pretends_that_there_are_times():
    path = heap("a", 9000000)
    overview = " ".join(weft("stats", path).stdout.split())
    assert "no times" in overview and "alloc_space by Function" in overview
    assert "inuse_space" in overview and "CPU" not in overview
    said = " ".join(weft("why", path).stdout.split())
    assert re.search(r"90% 9.0+ MB grow", said) and "The run took" not in said
    assert "no times" in weft("analyze", path).stdout
    assert "no times" in weft("stats", "--filter-time", "1s/2s", path, status=1).stderr
    assert "alloc_space, inuse_space" in weft("stats", "--event", "cpu", path, status=2).stderr
    assert weft("export", "-t", "folded", "--stacks", "heap-end", "-o", "-", path).stdout == (
        "[all threads];main;grow 1000000\n[all threads];main;steady 2000000\n")
    compared = weft("diff", path, heap("b", 90000000)).stdout
    assert re.search(r"grow.*bytes of alloc_space", compared) and "Wall" not in compared
    with Viewer(path, ["--no-browser", "--event", "inuse_space"]) as viewer:
        assert not viewer.outline()["lanes"]
        tree = viewer.get("calltree", direction="top-down")
        assert (tree["total"], tree["unit"]) == (3000000, "byte")
        assert viewer.outline()["sampleTypes"] == [["type-0", "alloc_space"], ["", "inuse_space"]]
        assert viewer.get("calltree", stacks="type-0")["total"] == 10000000
    weft("import", "-o", "run", path)
    assert not sql(REPORT, "SELECT 1 FROM WEFT_SAMPLE_VALUES WHERE sampledAt NOT NULL")


@pytest.mark.heavy
def test_sample_types_in_a_browser():
    with Viewer(heap("a", 9000000)) as viewer:
        in_browser("timeless.js", viewer.url)
