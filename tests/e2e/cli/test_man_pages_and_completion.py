"""The man pages and the shells' completion, against what --help says."""

import os
import pty
import re
import select
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from harness import BUILD, ROOT, WEFT, run, weft

PAGES = BUILD / "share/man/man1"
LIBRARY = Path("/usr/share/bash-completion/bash_completion")


def commands():
    return re.findall(r"^  (\w+) +[A-Z]", weft("--help").stdout, re.M)


def flags_in_help(command):
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", weft("help", command).stdout, re.M))


def offers(*words):
    kind, *lines = weft("--complete", *words).stdout.splitlines()
    return [line.split("\t")[0] for line in lines] if kind == "words" else kind


def test_the_version_is_the_projects():
    version = re.search(r"weft VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert weft("--version").stdout == f"weft {version}\n"


def test_each_command_has_a_page_and_completion_with_just_its_flags():
    assert len(commands()) > 10 and offers("") == commands()
    for command in commands():
        page = (PAGES / f"weft-{command}.1").read_text().replace("\\-", "-")
        in_page = set(re.findall(r"^\.B\n(?:-\w, )?(--[\w-]+)", page, re.M))
        assert in_page == set(offers(command, "--")) == flags_in_help(command)
        assert max(map(len, weft("help", command).stdout.splitlines())) <= 100
        assert f"weft\\-{command} (1)" in (PAGES / "weft.1").read_text()


def test_the_pages_are_sound_roff_and_keep_their_text():
    if not shutil.which("mandoc"):
        pytest.skip("mandoc is not installed")
    findings = run("mandoc", "-Tlint", "-Wwarning", *PAGES.iterdir(), status=None).stdout
    assert [line for line in findings.splitlines() if "missing date" not in line] == []
    text = re.sub(".\b", "", run("mandoc", "-Tascii", "-Owidth=200", PAGES / "weft-query.1").stdout)
    assert weft("help", "query").stdout.strip().splitlines()[-1].strip() in text


def test_a_folder_that_cannot_take_the_pages_is_named():
    assert "missing" in weft("--write-manual", "missing", status=1).stderr


def test_reports_rules_and_traces_are_offered_by_name():
    for command, flag in ("stats", "report"), ("analyze", "rule"):
        names = offers(command, f"--{flag}", "")
        listing = weft(command, f"--help-{flag}s").stdout
        assert len(names) > 5 and all(re.search(rf"^ *{name}\b", listing, re.M) for name in names)
    traces = offers("profile", "-t", "")
    assert {"osrt", "dx12", "none"} < set(traces)
    weft("profile", "-s", "none", "-t", ",".join(traces), "true")


@pytest.mark.parametrize("line, expected", [
    ("profile --stats ", ["true", "false"]),
    ("profile -t osrt,open", ["osrt,openmp", "osrt,opengl"]),
    ("export --type=pp", ["--type=pprof"]),
    ("export -o ", "files *"),
    ("stats -q ", "files *.sqlite"),
    ("stats a.sqlite -- -", "files *.sqlite"),
    ("diff a.sqlite ", "files *.sqlite"),
    ("query a.sqlite ", []),
    ("annotate a.sqlite b.c ", "files *"),
    ("recover ", "files *.weft-journal"),
    ("view --source-dir ", "folders"),
    ("profile -w true -o x ", "program 6"),
    ("profile --stats=true make --", "program 3"),
    ("profile -- ", "program 3"),
    ("help vi", ["view"]),
    ("nonsense -", []),
    ("stats - -= --= \xff", "files *.sqlite"),
])
def test_what_is_offered(line, expected):
    assert offers(*line.split(" ")) == expected


def type_into(shell, setup, lines):
    """The words of each line once the shell has completed it, on a real terminal."""
    ours, theirs = pty.openpty()
    environment = {"PATH": f"{WEFT.parent}:/usr/bin:/bin", "HOME": os.getcwd(), "TERM": "xterm"}
    process = subprocess.Popen(["setsid", "--ctty", *shell], stdin=theirs, stdout=theirs,
                               stderr=theirs, env=environment)

    def enter(text, marker):
        os.write(ours, f"{text}; touch {marker}\n".encode())
        deadline = time.monotonic() + 60
        while not Path(marker).exists():
            assert time.monotonic() < deadline, f"{shell[0]} did not run {text!r}"
            if select.select([ours], [], [], 0.01)[0]:
                os.read(ours, 65536)

    try:
        enter(setup + "; words() { printf '%s\\n' \"$@\" >.words; }", ".ready")
        for number, line in enumerate(lines):
            # Ctrl-A and Ctrl-E go to the ends of the line.
            enter(f"weft {line}\t\x01words \x05", f".done{number}")
            yield Path(".words").read_text().splitlines()[1:]
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


BASH = ["bash", "--norc", "-i"]
SOURCE = f"source '{ROOT}/completions/weft.bash'"
ZSH_SETUP = (f"fpath=('{ROOT}/completions' $^fpath(N)); bindkey -e; "
             "autoload compinit; compinit -u -D")


@pytest.mark.parametrize("shell, setup", [
    (BASH, SOURCE),
    pytest.param(BASH, f"source {LIBRARY}; {SOURCE}", marks=pytest.mark.skipif(
        not LIBRARY.exists(), reason="bash-completion is not installed")),
    pytest.param(["zsh", "-f", "-i"], ZSH_SETUP, marks=pytest.mark.skipif(
        not shutil.which("zsh"), reason="zsh is not installed")),
], ids=["bash", "bash-completion", "zsh"])
def test_the_tab_key(shell, setup):
    for name in "my run.sqlite", "my notes.txt", "program.elf":
        Path(name).touch()
    Path("sources").mkdir()
    cases = {
        "prof": ["profile"],
        "profile --sampling-f": ["profile", "--sampling-frequency"],
        "profile --trace=osrt,vul": ["profile", "--trace=osrt,vulkan"],
        "stats -r cpu_func_s": ["stats", "-r", "cpu_func_sum"],
        "stats --format=csv my": ["stats", "--format=csv", "my run.sqlite"],
        "import --symbols=prog": ["import", "--symbols=program.elf"],
        "profile --stats=true -- readel": ["profile", "--stats=true", "--", "readelf"],
        "profile cat prog": ["profile", "cat", "program.elf"],
    }
    assert list(type_into(shell, setup, cases)) == list(cases.values())
