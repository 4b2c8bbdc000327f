"""What weft knows of each Python's structures, against that version's own headers and code."""

import subprocess

from harness import ROOT, run
from pythons import each_python, python
from recording import SOURCES

SRC = ROOT / "src"
RUNTIME_HEAD = """import ctypes, sys
sys.stdout.buffer.write((ctypes.c_char * 1024).in_dll(ctypes.pythonapi, '_PyRuntime').raw)"""


@each_python
def test_the_layout_is_that_of_the_headers(version):
    ask = "import sysconfig; print(sysconfig.get_path('include'))"
    headers = run(python(version), "-c", ask).stdout.strip()
    folders = [f"-I{folder}" for folder in (SRC, headers, f"{headers}/internal/mimalloc")]
    sources = [SOURCES / "python/layout.c", SRC / "wire/python_layout.c"]
    run("gcc", "-DNDEBUG", *folders, *sources, "-o", "layout")
    with subprocess.Popen([python(version), "-c", RUNTIME_HEAD], stdout=subprocess.PIPE) as head:
        rows = [line.split() for line in run("./layout", stdin=head.stdout).stdout.splitlines()]
    assert len(rows) > 40
    assert {name: wefts for name, _, wefts in rows} == {name: true for name, true, _ in rows}


@each_python
def test_lines_and_qualified_names_are_pythons_own(version):
    glib = run("pkg-config", "--cflags", "--libs", "glib-2.0").stdout.split()
    sources = [SRC / "record/stacks" / name for name in ("python_lines.c", "python_scopes.c")]
    sources += [SRC / f"base/{name}.c"
                for name in ("containers/array", "bulk", "error", "message", "progress",
                             "scratch", "threads")]
    run("gcc", "-shared", "-fPIC", "-Wl,-z,defs", "-D_GNU_SOURCE", f"-I{SRC}", *sources, *glib,
        "-o", "tables.so")
    checked = run(python(version), SOURCES / "python/tables.py", "./tables.so").stdout.split()
    assert int(checked[0]) > 5000
    assert version != "3.11" or int(checked[1]) > 500
