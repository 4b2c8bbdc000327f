"""The critical path of a generated program, from the log that the program itself wrote.

A busy machine can change the path: a decoy ends late, or a wake comes before its wait.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from why_generator import Program

START_OF_TASK = 1000  # as in why_programs/program.h; links have lower numbers


@dataclass
class Event:
    task: int
    kind: str
    object: int
    function: str
    start: int
    amount: int  # of CPU time, or of times that it blocked
    before: Optional["Event"]  # in the same task
    wake: Optional["Event"] = None


def last_event(log: Path) -> Event:
    """Of the main thread. Every wait is given its wake, which is logged before it."""
    latest: dict[int, Event] = {}
    wakes: dict[int, list[Event]] = defaultdict(list)
    for line in log.read_text().splitlines():
        task, kind, number, function, start, _, amount = line.split()
        event = Event(int(task), kind, int(number), function, int(start), int(amount),
                      latest.get(int(task)))
        latest[event.task] = event
        if kind == "wake":
            wakes[event.object].append(event)
        elif kind == "wait":
            event.wake = wakes[event.object].pop(0)
    return latest[0]


def cpu_time_on_path(log: Path) -> Optional[Counter[str]]:
    """In nanoseconds by function, or None where the log leaves the path in doubt."""
    times: Counter[str] = Counter()
    event: Optional[Event] = last_event(log)
    while event:
        if event.kind == "compute":
            times[event.function] += event.amount
        if not (event.wake and event.amount):
            event = event.before
        elif event.wake.start < event.start and event.object < START_OF_TASK:
            return None  # It blocked, but perhaps on something else, such as a page fault.
        else:
            event = event.wake
    return times


def is_as_planned(program: Program, times: Counter[str]) -> bool:
    """Whether the leader leads by more than sampling could blur."""
    lead = times[program.leader]
    others = [time for function, time in times.items() if function != program.leader]
    return lead >= 0.6 * program.leader_ns and lead >= 2 * max(others, default=0)
