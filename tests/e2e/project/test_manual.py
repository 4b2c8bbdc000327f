"""Runs the commands that the manual shows, with small programs in place of the reader's."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from counting import with_tracefs
from graphics import need_programs
from harness import BUILD, ROOT, WEFT, run, weft
from mpi_jobs import LAUNCHERS, SETTINGS, WEFT_MPI, mpi_program
from recording import program

pytestmark = pytest.mark.heavy

BLOCK = re.compile(r"^```sh\n(.*?)^```", re.MULTILINE | re.DOTALL)
# These build weft itself. Each is a target of the Makefile that CI or a check-* target runs.
BUILDING = re.compile(r"^(sudo )?(make|cmake|apt|tar|git) .*\n", re.MULTILINE)
MANUAL = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [page for page in MANUAL
         if re.search(r"\bweft ", "".join(BLOCK.findall(page.read_text())))
         and page.name not in ("install.md", "aarch64.md")]

# The titles of a table stand over a line of dashes.
TITLES = re.compile(r"(?m)^(.*)\n -+(?:  -+)+$")

# The viewer is stopped once it has answered.
WEFT_FUNCTION = f"""
weft() {{
    if [ "$1" = view ]; then
        "{WEFT}" "$@" --port 0 --no-browser >url &
        until grep -qs http url; do kill -0 $!; sleep 0.02; done
        kill $!
        wait $! || true
        rm url
    else
        "{WEFT}" "$@"
    fi
}}
ssh() {{ while [ "$1" != weft ]; do shift; done; "$@"; }}
mpirun() {{ shift 2; command {shlex.join(LAUNCHERS["openmpi"])} -n 2 "$@"; }}
sudo() {{ "$@"; }}
"""


def plant_what_it_needs(page):
    app = program("manual.c", "-g")
    for name in ("pipeline", "solver", "server", "program", "program-before", "program-after",
                 "app"):
        shutil.copy(app, name)
    Path("examples").symlink_to(ROOT / "examples")
    Path("train.py").write_text("import os; os.execv('solver', ['solver'])")
    text = "".join(BLOCK.findall(page.read_text()))
    if "run.sqlite" in text and "-o run " not in text:
        weft("profile", "-o", "run", "./pipeline")
    if "mpirun" in text:
        shutil.copy(mpi_program("openmpi", "waits_in_teams.c"), "ranks")
        Path("app").write_text("#!/bin/sh\nexec ./ranks message\n")
    if not WEFT_MPI.exists():
        text = re.sub(r".* weft-mpi .*\n", "", text)
    if "hpcrun-flat" in text:
        weft("export", "-t", "hpcrun-flat", "-o", "app.hpcrun-flat.0", "run.sqlite")
    if '"$PID"' in text:
        text = "sleep 60 >&- 2>&- & PID=$!\n" + text.replace("-d 10", "-d 0.1") + 'kill "$PID"\n'
    if "trace.json.gz" in text:
        weft("profile", "-t", "+heap", "--heap-interval", "0", "-o", "recorded", "./pipeline")
        for name, stacks in ("cpu", "cpu"), ("before", "cpu"), ("after", "cpu"), ("heap", "heap"):
            weft("export", "-t", "pprof", "--stacks", stacks, "-o", f"{name}.pb.gz", "recorded")
        weft("export", "-t", "chrome", "-o", "trace.json.gz", "recorded")
        Path("ranks").mkdir()
        shutil.copy("trace.json.gz", "ranks")
        run("perf", "record", "-e", "cpu-clock", "-o", "perf.data", "./pipeline")
    if "recover NAME" in text:
        shutil.copy(ROOT / "tests/data/version-1.weft-journal", "NAME.weft-journal")
    return text


@pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])
def test_the_commands_of_a_page_succeed_and_print_the_tables_that_it_shows(page, request):
    text = BUILDING.sub("", plant_what_it_needs(page))
    environment = os.environ
    if demos := re.findall(r"vkcube|glxgears|vkd3d-gears", text):
        need_programs(*demos)
        # On a busy machine a demo may draw nothing in two seconds, so end it by CPU time.
        text = re.sub(r"-d 2 (-o \w+) (.*)", r"\1 sh -c 'prlimit --cpu=1 \2 || true'", text)
        environment = request.getfixturevalue("display")
    environment = {**environment, **SETTINGS, "PATH": f"{BUILD}/bin:{os.environ['PATH']}",
                   "CPATH": f"{ROOT}/tests/programs"}
    inside = with_tracefs() if "--ftrace" in text else []
    result = run(*inside, "bash", "-euxo", "pipefail", "-c", WEFT_FUNCTION + text, env=environment)
    if page.name == "cuda.md":  # Its table is of a run on a GPU.
        export = request.getfixturevalue("exports") / "2024.5-cloverleaf.sqlite"
        result = weft("stats", "-r", "cuda_gpu_kern_sum:base", "--timeunit", "us", export)
    assert titles(page.read_text()) <= titles(result.stdout)


def titles(text):
    return {" ".join(line.split()) for line in TITLES.findall(text)}


def test_every_flag_that_the_manual_names_exists():
    declared = set(re.findall(r"--[a-z][\w-]+", (ROOT / "docs/commands.md").read_text()))
    # Flags of other programs, and those of nsys that weft accepts without listing them.
    others = {"--cache_d", "--pflow", "--toolchain", "--version", "--sqlite", "--force-export",
              "--report-dir", "--stop-on-range-end", "--cudabacktrace-threshold", "--cap-add",
              "--results", "--buildid-mmap", "--threads", "--call-graph", "--switch-events"}
    for page in MANUAL:
        named = set(re.findall(r"`(?:weft \w+ )?(--[a-z][\w-]+)", page.read_text()))
        # The page on privacy shows the flags of programs that take secrets.
        if page.name == "privacy.md":
            named -= {"--api-key", "--key", "--tokenizer", "--token-file", "--password",
                      "--max-tokens"}
        assert named - declared - others == set(), page.name


def test_no_command_hides_in_a_block_that_is_not_run():
    for page in MANUAL:
        blocks = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text())
        assert not [text for kind, text in blocks if not kind and text.startswith("weft ")], page


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere():
    broken = []
    for page in MANUAL:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or anchor and anchor not in anchors(target):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []
