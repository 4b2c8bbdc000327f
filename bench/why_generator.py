"""Writes a random C program whose critical path is known. It links with why_programs/*.c.

Threads and processes pass a turn around, and each computes while it has the turn. The leader is
the function that computes longest. Meanwhile a decoy, which nobody waits for, burns more CPU time
than the leader, and idle workers wait for the end.
"""

import random
from dataclasses import dataclass, field

LOCKS = ["mutex", "rwlock", "flock", "fcntl"]
DESCRIPTORS = ["pipe", "fifo", "eventfd", "stream_pair", "datagram_pair", "unix_stream",
               "unix_datagram", "tcp", "tcp_accept", "udp", "signalfd"]
# Those by which a worker can wait for work.
MESSAGES = [
    "condition", "semaphore", "futex", "futex_asm", "sigwait", "sigsuspend", "pause",
    *(name + how for name in DESCRIPTORS for how in ("", "+poll", "+select", "+epoll")),
    "pipe+retrying", "tcp+retrying",
]
CHILDREN = ["join", "waitpid", "wnohang"]
MECHANISMS = [*LOCKS, "barrier", "full_pipe", *CHILDREN, "timeout", *MESSAGES]

VERBS = "parse merge pack scan hash sort trim fold rank blend split index score weigh".split()
NOUNS = "rows tiles pages nodes edges words cells keys spans bins runs terms".split()


@dataclass
class Program:
    source: str
    leader: str
    leader_ns: int
    functions: list[str]  # all that compute
    mechanisms: list[str]


@dataclass
class Task:
    number: int
    is_process: bool
    process: int  # the number of its process's main task
    children: list[int] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    is_at_gate: bool = True  # it starts with the program, not when its turn comes
    is_joined: bool = True


class Writer:
    def __init__(self, chance: random.Random, rounds: int) -> None:
        self.chance = chance
        self.rounds = rounds
        self.names = chance.sample([f"{verb}_{noun}" for verb in VERBS for noun in NOUNS], 80)
        self.tasks = [Task(0, True, 0)]
        self.links: list[str] = []
        self.definitions: list[str] = []
        self.functions: list[str] = []
        self.mechanisms: set[str] = set()
        self.has_twin = False

    def define(self, body: str, prefix: str = "") -> str:
        name = prefix + self.names.pop()
        self.definitions.append(f"__attribute__((noinline)) void {name}(void) {{ {body} }}")
        return name

    def computing(self, microseconds: int) -> str:
        self.functions.append(self.define(f"COMPUTE({microseconds});"))
        return self.functions[-1]

    def minor_work(self) -> str:
        return self.computing(self.chance.randint(9000, 18000) // self.rounds)

    def variant(self) -> int:
        return self.chance.randrange(480)

    def task(self, parent: Task, is_process: bool, is_at_gate: bool = True) -> Task:
        number = len(self.tasks)
        task = Task(number, is_process, number if is_process else parent.process,
                    is_at_gate=is_at_gate)
        self.tasks.append(task)
        if is_at_gate:
            self.tasks[parent.process].children.append(number)
        return task

    def link(self, mechanism: str, waker: Task, waiter: Task) -> int:
        name, _, readiness = mechanism.partition("+")
        self.mechanisms.add(mechanism)
        self.definitions.append(f"extern const Mechanism by_{name};")
        self.links.append(
            f"{{&by_{name}, {readiness.upper() or 'DIRECTLY'}, {waker.number}, {waiter.number}, "
            f"{int(waker.process != waiter.process)}, {self.variant()}}}")
        return len(self.links) - 1

    def hand_over(self, mechanism: str, waker: Task, waiter: Task) -> list[list[tuple[Task, str]]]:
        """For each round, the steps that pass the turn."""
        count = self.rounds if mechanism in LOCKS else 1
        links = [self.link(mechanism, waker, waiter) for _ in range(count)]
        waits = [self.define(f"link_wait({link});", "await_") for link in links]
        return [[(waker, f"link_wake({links[i % count]});"), (waiter, f"{waits[i % count]}();")]
                for i in range(self.rounds)]

    def delegate(self, mechanism: str, parent: Task, work: str) -> list[list[tuple[Task, str]]]:
        """For each round, the steps that have a new child do the work."""
        self.mechanisms.add(mechanism)
        if mechanism == "timeout":
            step = f"{work}(); time_out({self.variant()}, {30 // self.rounds});"
            return [[(parent, step)]] * self.rounds
        rounds = []
        for _ in range(self.rounds):
            child = self.task(parent, mechanism != "join", is_at_gate=False)
            wait = (f"task_poll({child.number}, {self.chance.randint(1, 8)});"
                    if mechanism == "wnohang" else f"task_join({child.number}, {self.variant()});")
            rounds.append([(child, f"{work}();"), (parent, f"task_start({child.number}); {wait}")])
        return rounds

    def add_decoy(self, microseconds: int) -> None:
        """Two tasks share it, so that it is over before the chain is."""
        slices = 12
        decoy = self.computing(microseconds // 2 // slices)
        self.has_twin = self.chance.random() < 0.5
        for is_twin in self.has_twin, False:
            task = self.task(self.tasks[0], is_twin or self.chance.random() < 0.4)
            noise = " twin_use_links();" if is_twin else ""
            task.steps.append(f"for (int i = 0; i < {slices}; i++) {{ {decoy}();{noise} }}")

    def add_chain(self, mechanisms: list[str], leader: str) -> None:
        main = holder = self.tasks[0]
        passing = [name for name in mechanisms if name not in (*CHILDREN, "timeout")]
        # On the main thread, the leader would be found without following any wait.
        leading = self.chance.randrange(len(mechanisms))
        parts = [[[(main, f"{self.minor_work()}();")]] * self.rounds]
        for index, mechanism in enumerate(mechanisms):
            work = leader if index == leading else self.minor_work()
            if mechanism not in passing:
                parts.append(self.delegate(mechanism, holder, work))
                continue
            task = self.task(self.chance.choice([main, holder]), self.chance.random() < 0.5)
            parts.append(self.hand_over(mechanism, holder, task))
            parts.append([[(task, f"{work}();")]] * self.rounds)
            holder = task
        if passing:
            parts.append(self.hand_over(self.chance.choice(passing), holder, main))
        for number in range(self.rounds):
            for part in parts:
                for task, step in part[number]:
                    task.steps.append(step)
        main.steps.append(f"{self.computing(self.chance.randint(6000, 12000))}();")

    def add_idle_pool(self, allowed: list[str]) -> None:
        """Its workers are told to stop at the end, or else are threads that the exit ends."""
        main = self.tasks[0]
        for_work = [name for name in allowed if name in MESSAGES]
        mechanism = pick(self.chance, for_work or ["condition"])
        # Stopping them puts their wait on the path, so it must be of an allowed kind.
        is_stopped = bool(for_work) and self.chance.random() < 0.5
        are_processes = is_stopped and self.chance.random() < 0.5
        clean_up = self.computing(1000)
        for _ in range(self.chance.randint(2, 4)):
            worker = self.task(main, are_processes)
            link = self.link(mechanism, main, worker)
            worker.steps.append(f"link_wait({link}); {clean_up}();")
            worker.is_joined = is_stopped
            if is_stopped:
                main.steps.append(f"link_wake({link});")

    def body(self, task: Task) -> list[str]:
        children = sorted(task.children, key=lambda child: not self.tasks[child].is_process)
        return [
            *(f"task_start({child});" for child in children if not (self.has_twin and child == 1)),
            *(["pass_gate();"] if task.is_at_gate else []),
            *task.steps,
            *(f"task_join({child}, 0);" for child in children if self.tasks[child].is_joined),
        ]

    def source(self) -> str:
        lines = ['#include "program.h"', *self.definitions]
        for task in self.tasks:
            lines += [f"static void task_{task.number}(void)", "{",
                      *(f"    {step}" for step in self.body(task)), "}"]
        lines += ["const TaskPlan task_plans[] = {",
                  *(f"    {{task_{task.number}, {int(task.is_process)}}}," for task in self.tasks),
                  "};", "const LinkPlan link_plans[MOST_LINKS] = {",
                  *(f"    {link}," for link in self.links), "};",
                  f"const int link_count = {len(self.links)};",
                  f"const int tasks_at_gate = {sum(task.is_at_gate for task in self.tasks)};",
                  f"const bool has_twin = {int(self.has_twin)};"]
        return "\n".join(lines) + "\n"


def pick(chance: random.Random, names: list[str]) -> str:
    """Each kind is as likely as any other, however many ways there are to await it."""
    kind = chance.choice(sorted({name.partition("+")[0] for name in names}))
    return chance.choice([name for name in names if name.partition("+")[0] == kind])


def generate(seed: int, allowed: list[str]) -> Program:
    """The same arguments always give the same program."""
    chance = random.Random(f"{seed} {allowed}")
    writer = Writer(chance, rounds=chance.randint(1, 3))
    microseconds = chance.randint(60000, 80000)
    leader = writer.computing(microseconds // writer.rounds)
    writer.add_decoy(microseconds * 5 // 4)
    count = chance.randint(1, 2) if len(allowed) == 1 else chance.randint(2, 4)
    writer.add_chain([pick(chance, allowed) for _ in range(count)], leader)
    if chance.random() < 0.6:
        writer.add_idle_pool(allowed)
    return Program(writer.source(), leader, microseconds * 1000, writer.functions,
                   sorted(writer.mechanisms))
