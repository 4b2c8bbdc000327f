"""How often `weft why` names the leading function of a random program, whose path is known.

    bench_why_programs.py --seeds 0-199                    programs that mix mechanisms
    bench_why_programs.py --seeds 0-9 --alone 'tcp*,udp'   programs with one mechanism each
    bench_why_programs.py --seeds 17 --keep FOLDER         one again, with source and report
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Optional

from measure import ROOT, Figure, Word
from ordinary_user import as_user, give_to_user, home_with_weft
from why_answer import Answer, read_answer
from why_generator import MECHANISMS, Program, generate
from why_truth import cpu_time_on_path, is_as_planned

RIGHT, UNKNOWN, WRONG = "right", "does not know", "confidently wrong"
UNJUDGED = "not judged"  # The machine was too busy for the program to run as planned.
TRIES = 8
LIBRARY = ROOT / "bench" / "why_programs"
COMPILE: list[Word] = ["cc", "-O1", "-g", "-pthread", "-D_GNU_SOURCE", "-I", LIBRARY]


@dataclass
class Result:
    verdict: str
    reason: str = ""
    details: str = ""


def judge(program: Program, truth: Counter[str], answer: Answer) -> Result:
    leader, lead = program.leader, truth[program.leader]
    if leader in answer.off_path:
        return Result(WRONG, f"calls {leader} off the path")
    if answer.blames_outside:
        return Result(WRONG, "blames something outside the program")
    for line in answer.computing:
        if line.text in program.functions and line.ns > 1.5 * truth[line.text] + lead / 4:
            return Result(WRONG, f"puts {line.ns / 1e6:.0f} ms of {line.text} on the path")
    first = answer.computing[0].text if answer.computing else "no function"
    advised = [word for line in answer.advice for word in re.findall(r"\w+", line.text)
               if word in program.functions]
    if first == leader and (leader in advised or not advised):
        return Result(RIGHT)
    if answer.not_known_ns >= lead / 2:
        return Result(UNKNOWN)
    return Result(WRONG, f"names {advised[0] if first == leader else first}, not {leader}")


def run(folder: Path, *command: Word) -> str:
    done = subprocess.run([str(word) for word in command], cwd=folder, capture_output=True,
                          text=True, timeout=120)
    if done.returncode:
        raise RuntimeError(f"{command} ended with {done.returncode}:\n{done.stderr}")
    return done.stdout


class Trials:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.weft: list[Word] = [*as_user(home), home / "bin" / "weft"]
        run(home, *COMPILE, "-c", *LIBRARY.glob("*.c"))

    def record(self, program: Program, folder: Path) -> Optional[Counter[str]]:
        """Runs it until its log shows the path that was planned, and returns that path."""
        (folder / "program.c").write_text(program.source)
        run(folder, *COMPILE, "program.c", *sorted(self.home.glob("*.o")), "-o", "program")
        (folder / "program").chmod(0o755)
        for _ in range(TRIES):
            run(folder, *self.weft, "profile", "-f", "true", "-o", "run", "./program")
            for path in *folder.glob("link-*"), *folder.glob("twin-*"):
                path.unlink()
            truth = cpu_time_on_path(folder / "log")
            if truth and is_as_planned(program, truth):
                return truth
        return None

    def attempt(self, program: Program, keep: Optional[Path] = None) -> Result:
        """Leaves the files in `keep`, unless the answer was right."""
        with tempfile.TemporaryDirectory(dir=self.home) as name:
            folder = give_to_user(Path(name))
            truth = self.record(program, folder)
            if not truth:
                return Result(UNJUDGED)
            answer = read_answer(run(folder, *self.weft, "why", "run.sqlite"))
            result = judge(program, truth, answer)
            times = ", ".join(f"{name} {ns / 1e6:.0f} ms" for name, ns in truth.most_common())
            result.details = f"The true path: {times}.\n\n{answer.text}"
            if keep and result.verdict != RIGHT:
                (folder / "answer.txt").write_text(result.details)
                shutil.copytree(folder, keep, dirs_exist_ok=True)
            return result


@contextmanager
def trials() -> Iterator[Trials]:
    with home_with_weft() as home:
        yield Trials(home)


def score(runner: Trials, seeds: Iterable[int], allowed: list[str], flags: str,
          keep: Optional[Path] = None) -> Counter[str]:
    """Prints each program that was not answered rightly, with the flags that run it again."""
    verdicts: Counter[str] = Counter()
    for seed in seeds:
        program = generate(seed, allowed)
        name = f"{allowed[0] if len(allowed) == 1 else 'mixed'}-{seed}"
        try:
            result = runner.attempt(program, keep / name if keep else None)
        except RuntimeError as error:
            raise RuntimeError(f"--seeds {seed}{flags} could not be run") from error
        verdicts[result.verdict] += 1
        if result.verdict != RIGHT:
            print(f"--seeds {seed}{flags} [{' '.join(program.mechanisms)}]:",
                  ": ".join(filter(None, [result.verdict, result.reason])), file=sys.stderr)
    return verdicts


def figure(work: str, verdicts: Counter[str], percent: int) -> Figure:
    judged = verdicts.total() - verdicts[UNJUDGED]
    shown = RIGHT, UNKNOWN, WRONG, *([UNJUDGED] if verdicts[UNJUDGED] else [])
    return Figure(
        f"`weft why` on {verdicts.total()} programs, {work}",
        ", ".join(f"{verdict}: {verdicts[verdict]}" for verdict in shown),
        f"{percent}% right, none wrong",
        judged > 0 and 100 * verdicts[RIGHT] >= percent * judged and not verdicts[WRONG],
    )


def mixed(runner: Trials, seeds: range, patterns: str = "*", keep: Optional[Path] = None) -> Figure:
    flags = "" if patterns == "*" else f" --mix '{patterns}'"
    return figure("mixed", score(runner, seeds, matching(patterns), flags, keep), 95)


def alone(runner: Trials, seeds: range, name: str, keep: Optional[Path] = None) -> Figure:
    return figure(f"{name} alone", score(runner, seeds, [name], f" --alone {name}", keep), 90)


def matching(patterns: str) -> list[str]:
    for pattern in patterns.split(","):
        if not any(fnmatchcase(name, pattern) for name in MECHANISMS):
            sys.exit(f"{pattern} matches none of the mechanisms: {' '.join(MECHANISMS)}")
    return [name for name in MECHANISMS
            if any(fnmatchcase(name, pattern) for pattern in patterns.split(","))]


def figures() -> Iterator[Figure]:
    with trials() as runner:
        yield mixed(runner, range(200))
        for name in MECHANISMS:
            yield alone(runner, range(10), name)


def seed_range(text: str) -> range:
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=seed_range, required=True, metavar="FIRST[-LAST]")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--mix", default="*", metavar="PATTERNS", help="mix only these mechanisms")
    which.add_argument("--alone", metavar="PATTERNS", help="try each of these by itself")
    parser.add_argument("--keep", type=Path, metavar="FOLDER",
                        help="keep the source, log, report and answer of each that is not right")
    options = parser.parse_args()
    names = matching(options.alone or options.mix)
    all_met = True
    with trials() as runner:
        found = ((alone(runner, options.seeds, name, options.keep) for name in names)
                 if options.alone else [mixed(runner, options.seeds, options.mix, options.keep)])
        for each in found:
            print(f"{each.work}: {each.result}{'' if each.met else ' (missed)'}", flush=True)
            all_met &= bool(each.met)
    sys.exit(not all_met)


if __name__ == "__main__":
    main()
