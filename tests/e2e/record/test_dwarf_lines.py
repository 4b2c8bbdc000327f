"""Lines and inlined calls for every byte of a program's code, against llvm-symbolizer."""

import json
import os
import random
import re
import shutil
from collections import defaultdict
from pathlib import Path

import pytest
from flat_files import Binary, write
from harness import run, sql, weft
from recording import SOURCES, has_table, program


def weft_chains(path):
    """For each address: (inlined function or None, file, line), innermost first."""
    binary = Binary(path)
    offsets = range(binary.start - binary.first_page, binary.end - binary.first_page)
    write("all", (binary.path, binary.load_address, [("E", 1, dict.fromkeys(offsets, 1))]))
    weft("import", "-o", "all", "-f", "true", "all")
    chains = {address: [] for (address,) in sql("all.sqlite", "SELECT address FROM WEFT_FRAMES")}
    rows = sql("all.sqlite", """
        SELECT DISTINCT address, inlineDepth, s.value, p.value, line
        FROM WEFT_FRAME_LINES l JOIN WEFT_FRAMES f ON f.id = frameId
        LEFT JOIN StringIds s ON s.id = l.symbol LEFT JOIN StringIds p ON p.id = l.file
        ORDER BY 1, 2""") if has_table("WEFT_FRAME_LINES", "all.sqlite") else []
    for address, _, *place in rows:
        chains[address].append(tuple(place))
    return chains


def llvm_chains(path, addresses):
    symbolizer = shutil.which("llvm-symbolizer") or "llvm-symbolizer-14"
    output = run(symbolizer, "--output-style=JSON", "--no-demangle", f"--obj={path}",
                 input="\n".join(map(hex, addresses))).stdout
    chains = defaultdict(list)
    for answer in map(json.loads, output.splitlines()):
        if any(place["Line"] for place in answer["Symbol"]):
            chains[int(answer["Address"], 16)] = [
                (place["FunctionName"], os.path.normpath(place["FileName"]), place["Line"])
                for place in answer["Symbol"]]
    return chains


def check(path, reference=None):
    ours = weft_chains(path)
    theirs = llvm_chains(reference or path, ours)
    names = sorted({name for chain in theirs.values() for name, _, _ in chain})
    readable = dict(zip(names, run("c++filt", "-i", input="\n".join(names)).stdout.splitlines()))
    assert max(map(len, theirs.values())) >= 3
    for address, expected in theirs.items():
        found = ours[address]
        assert [place[1:] for place in found] == [place[1:] for place in expected], hex(address)
        assert found[-1][0] is None
        for (name, _, _), (symbol, _, _) in zip(found[:-1], expected):
            assert name == readable[symbol] or name.endswith("::" + symbol)
    # Elsewhere only padding may have a line: that of the instruction before it.
    assert sum(any(line for _, _, line in chain) for chain in ours.values()) < 1.1 * len(theirs)
    return ours


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-g"),
    ("gcc", "-gdwarf-4 -no-pie"),
    ("gcc", "-gdwarf-2 -gz"),
    ("gcc", "-g1"),
    ("gcc", "-g -flto"),
    ("gcc", "-g -gdwarf64"),
    ("clang", "-g"),
    ("clang", "-gline-tables-only -gdwarf-4"),
])
def test_c(compiler, flags):
    check(program("lines.c", *flags.split(), compiler=compiler))


@pytest.mark.heavy
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp(compiler):
    chains = check(program("inlining.cpp", "-g", "-ffunction-sections", "-Wl,--gc-sections",
                           compiler=compiler))
    names = {name for chain in chains.values() for name, _, _ in chain}
    assert "shapes::Grid::sum() const" in names
    for pattern in r"shapes::\(anonymous namespace\)::hidden", r"main::.*::operator\(\)":
        assert any(re.match(pattern, name or "") for name in names)


def test_a_32_bit_file():
    Path("small.c").write_text(f"""#include "{SOURCES}/lines.h"
        void _start(long rounds) {{ middle(rounds); }}""")
    run("gcc", "-m32", "-O2", "-g", "-gz", "-nostdlib", "-static", "small.c", "-o", "small")
    check("small")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_split_dwarf(compiler):
    run(compiler, "-O2", "-g", "-gsplit-dwarf", "-c", SOURCES / "lines.c")
    run(compiler, "lines.o", "-o", "split")
    run(compiler, "-O2", "-g", SOURCES / "lines.c", "-o", "whole")
    check("split", reference="whole")
    Path("lines.dwo").unlink()
    assert max(map(len, weft_chains("split").values())) == 1


def test_zstd_sections():
    whole = program("lines.c", "-g")
    if run("objcopy", "--compress-debug-sections=zstd", whole, "packed", status=None).returncode:
        pytest.skip("this objcopy cannot compress with zstd")
    check("packed", reference=whole)


@pytest.mark.parametrize("identity", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_a_debug_file_is_used_only_if_it_matches(identity):
    whole = program("lines.c", "-g", identity)
    run("objcopy", "--only-keep-debug", whole, "stripped.debug")
    run("objcopy", "--strip-debug", "--add-gnu-debuglink=stripped.debug", whole, "stripped")
    check("stripped", reference=whole)
    run("objcopy", "--only-keep-debug", program("lines.c", "-g", "-O1", identity), "stripped.debug")
    assert not any(weft_chains("stripped").values())


@pytest.mark.skipif(not shutil.which("dwz"), reason="dwz is not installed")
def test_what_dwz_moved_out_is_used_only_if_it_matches():
    def share(*flags):
        for name in "first", "second":
            shutil.copy(program("lines.c", "-g", *flags), name)
        run("dwz", "-m", "shared", "-M", Path("shared").resolve(), "first", "second")

    share()
    check("first", reference=program("lines.c", "-g"))
    os.rename("first", "kept")
    share("-O1")
    assert not any(weft_chains("kept").values())


def test_a_relative_build_folder_is_not_doubled():
    Path("src").mkdir()
    for name in "lines.c", "lines.h":
        shutil.copy(SOURCES / name, "src")
    run("gcc", "-O2", "-g", f"-ffile-prefix-map={Path.cwd()}=.", "lines.c", "-o", "../p", cwd="src")
    files = {file for chain in weft_chains("p").values() for _, file, _ in chain}
    assert {"src/lines.c", "src/lines.h"} <= files


def test_damaged_dwarf_does_no_harm():
    whole = Binary(program("lines.c", "-g"))
    sections = re.findall(r"\.debug_\w+ +PROGBITS +\w+ (\w+) (\w+)",
                          run("readelf", "-SW", whole.path).stdout)
    offsets = dict.fromkeys(range(0, whole.end - whole.first_page, 8), 1)
    chance, modules = random.Random(3), []
    for number in range(300):
        data = bytearray(whole.path.read_bytes())
        for start, size in chance.choices(sections, k=chance.randint(1, 6)):
            data[int(start, 16) + chance.randrange(int(size, 16))] = chance.getrandbits(8)
        Path(f"{number}").write_bytes(data)
        modules.append((Path(f"{number}").resolve(), whole.load_address, [("E", 1, offsets)]))
    weft("import", "-o", "all", write("in", *modules))
    ((with_lines,),) = sql("all.sqlite", """SELECT count(DISTINCT moduleId)
        FROM WEFT_FRAME_LINES JOIN WEFT_FRAMES ON id = frameId""")
    assert 100 < with_lines < 300
    assert weft("annotate", "all.sqlite", "*").stdout
