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
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [page for page in MANUAL
         if re.search(r"\bweft ", "".join(BLOCK.findall(page.read_text())))
         and page.name not in ("install.md", "aarch64.md")]

# The viewer is stopped once it has answered. A counter that this machine lacks is rightly refused.
WEFT_FUNCTION = f"""
weft() {{
    if [ "$1" = view ]; then
        "{WEFT}" "$@" --port 0 --no-browser >url &
        until grep -qs http url; do kill -0 $!; sleep 0.02; done
        kill $!
        wait $! || true
        rm url
    elif [[ "$*" =~ --counters.*(instructions|cha-) ]]; then
        "{WEFT}" "$@" || [ $? = 1 ]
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
    for name in ("solver", "server", "game", "program", "program-before", "program-after", "app"):
        shutil.copy(app, name)
    shutil.copy(ROOT / "tests/programs/manual.c", "solver.c")
    Path("examples").symlink_to(ROOT / "examples")
    Path("train.py").write_text("import os; os.execv('solver', ['solver'])")
    Path("slow-reads.sql").write_text("SELECT count(*) FROM OSRT_API")
    text = "".join(BLOCK.findall(page.read_text()))
    if "report1.sqlite" in text and not re.search(r"weft profile (?!.*-o )", text):
        weft("profile", "./solver")
    if "mpirun" in text:
        shutil.copy(mpi_program("openmpi", "waits_in_teams.c"), "ranks")
        Path("app").write_text("#!/bin/sh\nexec ./ranks message\n")
    if not WEFT_MPI.exists():
        text = re.sub(r".* weft-mpi .*\n", "", text)
    if "hpcrun-flat" in text:
        weft("profile", "-o", "run", "./app")
        weft("export", "-t", "hpcrun-flat", "-o", "app.hpcrun-flat.0", "run.sqlite")
        text = text.replace("PAPI_L2_DCM", "cpu-clock")
    if "recover NAME" in text:
        shutil.copy(ROOT / "tests/data/version-1.weft-journal", "NAME.weft-journal")
    return text


@pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])
def test_the_commands_of_a_page_succeed(page, request):
    text = BUILDING.sub("", plant_what_it_needs(page))
    environment = os.environ
    if "vkd3d-gears" in text:
        need_programs("vkd3d-gears")
        environment = request.getfixturevalue("display")
    environment = {**environment, **SETTINGS, "PATH": f"{BUILD}/bin:{os.environ['PATH']}",
                   "CPATH": f"{ROOT}/tests/programs"}
    inside = with_tracefs() if "--ftrace" in text else []
    run(*inside, "bash", "-euxo", "pipefail", "-c", WEFT_FUNCTION + text, env=environment)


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
