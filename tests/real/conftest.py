"""Records real programs as an ordinary user, and prints a table of what `weft why` made of them.

WEFT_REAL_REPORTS names a folder in which to keep each report, with both answers beside it.
With --reuse, the reports in that folder are judged again and nothing is recorded.
"""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from harness import run, weft
from ordinary_user import as_user, give_to_user, home_with_weft
from why_answer import read_answer

PROGRAMS = Path(__file__).resolve().parent / "programs"
KEPT = os.environ.get("WEFT_REAL_REPORTS") and Path(os.environ["WEFT_REAL_REPORTS"]).resolve()


def pytest_addoption(parser):
    parser.addoption("--reuse", action="store_true", help="judge the kept reports again")


class Case:
    """A scratch folder, which starts with a copy of programs/."""

    def __init__(self, home, request):
        self.home = home
        self.name = request.node.name.removeprefix("test_")
        self.facts = request.node.user_properties
        self.reuses = request.config.getoption("--reuse")
        self.folder = home / self.name
        shutil.copytree(PROGRAMS, self.folder)
        give_to_user(self.folder)

    def build(self, *command):
        run(*command, cwd=self.folder)

    def run(self, *command):
        """Returns what it printed. Whatever it leaves running is ended."""
        output = self.folder / "output"
        with output.open("w") as file:
            process = subprocess.Popen([*as_user(self.home), *map(str, command)], cwd=self.folder,
                                       stdin=subprocess.DEVNULL, stdout=file, stderr=file,
                                       start_new_session=True)
        try:
            assert process.wait(180) == 0, output.read_text()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        return output.read_text()

    def profile(self, *command, flags=(), before=()):
        return self.run(*before, self.home / "bin/weft", "profile", "-o", "run", *flags, "--",
                        *command)

    def unpack(self, package):
        """Installing a server would start it, so it is only unpacked. Returns its root."""
        root = self.home / package
        downloads = Path.home() / ".cache/weft-tests/packages"
        downloads.mkdir(parents=True, exist_ok=True)
        if not any(downloads.glob(f"{package}_*.deb")):
            run("apt-get", "download", package, cwd=downloads)
        if not root.exists():
            run("dpkg-deb", "--extract", max(downloads.glob(f"{package}_*.deb")), root)
        return root

    def read(self, name):
        return (self.folder / name).read_text()

    def why(self, plant):
        """`plant` records the program, checks the independent answer, and returns it in words."""
        if self.reuses:
            assert KEPT, "--reuse needs WEFT_REAL_REPORTS"
            report = KEPT / f"{self.name}.sqlite"
            truth = report.with_suffix(".truth").read_text().strip()
        else:
            report, truth = self.folder / "run.sqlite", plant(self)
        if KEPT and not self.reuses:
            KEPT.mkdir(parents=True, exist_ok=True)
            shutil.copy(report, KEPT / f"{self.name}.sqlite")
            (KEPT / f"{self.name}.truth").write_text(truth + "\n")
        self.facts.append(("truth", truth))
        answer = read_answer(weft("why", report).stdout)
        if KEPT and not self.reuses:
            (KEPT / f"{self.name}.why").write_text(answer.text)
        print(answer.text)
        self.facts.append(("said", answer.first_on_path))
        assert not answer.blames_outside, "every cause is inside the recording"
        return answer


@pytest.fixture(scope="session")
def home():
    umask = os.umask(0o022)  # The user must be able to read what is built for them.
    with home_with_weft() as folder:
        yield folder
    os.umask(umask)


@pytest.fixture
def case(home, request):
    return Case(home, request)


def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    write("\n| Case | Independent answer | First on weft's path | |\n|---|---|---|---|")
    verdicts = {"passed": "right", "failed": "**wrong**", "skipped": "skipped"}
    reports = [report for outcome in verdicts for report in terminalreporter.getreports(outcome)]
    for report in sorted(reports, key=lambda report: report.nodeid):
        facts = dict(getattr(report, "user_properties", []))
        if report.passed and not facts:
            continue
        verdict = verdicts[report.outcome] if facts or report.skipped else "**not planted**"
        write(f"| {report.nodeid.rpartition('::test_')[2]} | {facts.get('truth', '')} "
              f"| {facts.get('said', '')} | {verdict} |")
