"""Reads what `weft why` printed. All that the judges know of its wording is here."""

import re
from dataclasses import dataclass

NANOSECONDS = {"us": 1e3, "ms": 1e6, "s": 1e9}
NO_CPU = "no free CPU|for a CPU"


@dataclass
class Line:
    ns: float
    text: str


@dataclass
class Answer:
    text: str
    path: list[Line]  # these three are in the order printed
    waits: list[Line]
    advice: list[Line]
    computing: list[Line]  # the path's lines of CPU time, each with only the function's name
    not_known_ns: float  # of the path
    off_path: list[str]  # functions that are said to be off it
    blames_outside: bool

    @property
    def first_on_path(self) -> str:
        return first_of(self.path)

    @property
    def first_wait(self) -> str:
        return first_of(self.waits)


def first_of(lines: list[Line]) -> str:
    """Passes over time with no free CPU, which on a busy machine may exceed any planted cause."""
    return next((line.text for line in lines if not re.search(NO_CPU, line.text)), "")


def read_answer(text: str) -> Answer:
    unwrapped = re.sub(r"\n {10,}(?![ \d.]+ [mu]?s )", " ", text)

    def section(title: str) -> list[Line]:
        block = next((block for block in unwrapped.split("\n\n")
                      if re.search(title, block.strip().partition("\n")[0])), "")
        rows = re.findall(r"^ *(?:\d+%|up to)? +([\d.]+) ([mu]?s) +(.*)", block, re.MULTILINE)
        return [Line(float(amount) * NANOSECONDS[unit], words) for amount, unit, words in rows]

    path = section("critical path")
    flowing = " ".join(text.split())
    return Answer(
        text, path, section("longest waits"), section("would shorten"),
        [Line(line.ns, found[1]) for line in path
         if (found := re.match(r"computing in (?!\d+ other)([^\s,]+)", line.text))],
        sum(line.ns for line in path if re.search("not recorded|cannot be followed", line.text)),
        re.findall(r"(\S+) has the most CPU time[^:]* off (?:that|the) path", flowing),
        "from outside" in flowing,
    )
