"""The rank files of an imagined MPI job, on hosts whose clocks are wrong by planted amounts."""

import random
from collections import defaultdict
from dataclasses import dataclass

from harness import sql
from planting import thread
from stats_support import MadeReport, weft_ddl

SECOND = 10**9
EPOCH = 1_700_000_000 * SECOND
LATENCY = 2000
PID = 500  # on every host


@dataclass
class Host:
    name: str
    skew: int = 0  # of its wall clock
    drift: float = 0


class Rank(MadeReport):
    """Its recording begins at the true time `began`."""

    def __init__(self, number, host, began, path, pid):
        super().__init__(weft_ddl(), path)
        self.number, self.host, self.began, self.thread = number, host, began, thread(pid, pid)
        self.add("META_DATA_EXPORT", name="WEFT_FORMAT_VERSION", value="1")
        self.add("META_DATA_CAPTURE", name="WEFT_HOST_NAME", value=host.name)
        self.add("META_DATA_CAPTURE", name="WEFT_CLOCK_ID", value="boot")
        self.add("TARGET_INFO_SESSION_START_TIME", utcEpochNs=EPOCH + host.skew + self.reads(began))
        self.add("MPI_RANKS", globalTid=self.thread, rank=number)
        self.add("PROCESSES", globalPid=thread(0, pid), pid=pid, name=f"rank {number}")

    def reads(self, time):
        return round(time * (1 + self.host.drift))

    def local(self, time):
        return self.reads(time) - self.reads(self.began)

    def call(self, table, name, start, end, **more):
        self.add(table, start=self.local(start), end=self.local(end), globalTid=self.thread,
                 textId=name, **more)

    def finish(self, time):
        self.add("ANALYSIS_DETAILS", duration=self.local(time),
                 startTime=SECOND + self.reads(self.began))
        return self.save()


def job(hosts, steps=40, step=SECOND // 100, messages=True, barriers=False, name="r", began=0,
        delay=lambda time: 0):
    """A rank on each of `hosts`. In each step it computes, and exchanges with both neighbours.

    A message's size is its serial number, by which a test finds its two ends. The receiving host
    sees it `delay(time)` late. Returns the paths.
    """
    chance = random.Random(1)
    on_host = defaultdict(int)
    ranks = []
    for number, host in enumerate(hosts):
        ranks.append(Rank(number, host, began + number * 1000, f"{name}.{number}.sqlite",
                          PID + on_host[host.name]))
        on_host[host.name] += 1
    serial = 0
    for index in range(steps):
        now = began + SECOND // 1000 + index * step
        for rank in ranks:
            rank.add("NVTX_EVENTS", start=rank.local(now - 10**5), eventType=59, text="compute",
                     end=rank.local(now - chance.randrange(10**5)), globalTid=rank.thread)
            for tag, way in enumerate((1, -1) if messages else ()):
                peer = ranks[(rank.number + way) % len(ranks)]
                sent = now + chance.randrange(10**5)
                arrived = sent + LATENCY + chance.choice((0, chance.randrange(10**5)))
                arrived += delay(now) * (1 if peer.number > rank.number else -1)
                serial += 1
                rank.call("MPI_P2P_EVENTS", "MPI_Send", sent, sent + 300, tag=tag, size=serial,
                          remoteRank=peer.number, commUid=1)
                peer.call("MPI_P2P_EVENTS", "MPI_Recv", min(now, arrived), arrived, tag=tag,
                          size=serial, remoteRank=rank.number, commUid=1)
        entries = [now + step // 2 + chance.randrange(10**5) for _ in ranks]
        for rank, entry in zip(ranks, entries if barriers else ()):
            rank.call("MPI_COLLECTIVES_EVENTS", "MPI_Barrier", entry, max(entries) + LATENCY,
                      commUid=1)
    return [rank.finish(began + steps * step + SECOND // 1000) for rank in ranks]


def damage(file, table):
    (page,), = sql(file, "SELECT rootpage FROM sqlite_master WHERE name = ?", table)
    with open(file, "r+b") as opened:
        opened.seek((page - 1) * 4096)
        opened.write(b"\x7f")
