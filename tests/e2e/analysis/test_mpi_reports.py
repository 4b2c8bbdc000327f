"""The MPI reports, pairing and arrows on planted rows, as in weft's files and in Nsight's."""

import json
import random
from collections import Counter
from pathlib import Path

import clusters
import pytest
from harness import sql, stats, weft
from planting import MS, Planted, thread
from viewing import Viewer, in_browser

P2P, WAITS = "MPI_P2P_EVENTS", "MPI_START_WAIT_EVENTS"


class Job(Planted):
    def __init__(self, size):
        super().__init__()
        self.add("ANALYSIS_DETAILS", duration=100 * MS)
        for rank in range(size):
            self.add("MPI_RANKS", globalTid=self.thread(rank), rank=rank)

    @staticmethod
    def thread(rank, tid=1):
        return thread(tid, 900 - rank)

    def call(self, table, name, rank, start, end, tid=1, **more):
        self.add(table, textId=f"MPI_{name}", globalTid=self.thread(rank, tid), start=start,
                 end=end, **more)

    def message(self, source, target, sent, arrived, size=8, tag=0):
        self.call(P2P, "Send", source, sent, sent + 1, remoteRank=target, tag=tag, size=size)
        self.call(P2P, "Recv", target, arrived - 1, arrived, remoteRank=source, tag=tag, size=size)


def arrows(viewer, **query):
    viewer.outline()
    [messages] = viewer.get("arrows", **query)
    return messages["total"], [(sent, arrived, size)
                               for _, sent, _, arrived, size in messages["arrows"]]


def columns(table, *names):
    return [tuple(row[name] for name in names) for row in table]


@pytest.fixture
def small_job():
    with Job(2) as job:
        for rank in 0, 1:
            job.call("MPI_OTHER_EVENTS", "Init", rank, 0, 100)
            job.call("MPI_OTHER_EVENTS", "Finalize", rank, 1100, 1200)
            job.call("MPI_COLLECTIVES_EVENTS", "Bcast", rank, 1000 + 50 * rank, 1100, rootRank=1,
                     size=64 * rank, recvSize=64 * (1 - rank))
        job.call(P2P, "Irecv", 0, 100, 110, remoteRank=1, tag=5, size=16, requestHandle=1)
        job.call(P2P, "Irecv", 0, 110, 120, remoteRank=-2, tag=5, size=0, requestHandle=2)
        for request in 1, 2:
            job.call(WAITS, "Waitall", 0, 120, 620, requestHandle=request)
        job.call(P2P, "Probe", 0, 500, 700, tid=2, remoteRank=1, tag=6, size=32)
        job.call(P2P, "Send", 1, 570, 600, remoteRank=0, tag=5, size=16)
        for size in 100, 200:
            job.call(P2P, "Sendrecv", 1, 800, 820, remoteRank=0, tag=7, size=size)
    return job.path


def test_a_call_with_several_rows_counts_once(small_job):
    summary = columns(stats(small_job, "mpi_event_sum"), "Source", "Name", "Instances",
                      "Total Time (ns)")
    assert summary[0] == ("start-wait", "MPI_Waitall", "1", "500")
    assert ("p2p", "MPI_Sendrecv", "1", "20") in summary
    weft("export", "-t", "chrome", "-o", "out.json", small_job)
    events = json.loads(Path("out.json").read_text())["traceEvents"]
    spans = Counter(event["name"] for event in events if event["ph"] == "X")
    assert (spans["MPI_Waitall"], spans["MPI_Sendrecv"], spans["MPI_Irecv"]) == (1, 1, 2)


def test_only_messages_have_sizes(small_job):
    sizes = stats(small_job, "mpi_msg_size_sum")
    assert columns(sizes, "Name", "Total Message Volume", "Instances", "Max") == [
        ("MPI_Sendrecv", "300", "2", "200"), ("MPI_Bcast", "128", "2", "64"),
        ("MPI_Irecv", "16", "1", "16"), ("MPI_Send", "16", "1", "16")]


def test_the_trace_lists_calls_in_order(small_job):
    trace = stats(small_job, "mpi_event_trace", "--filter-time", "550/1010")
    assert columns(trace, "Event", "Rank", "PeerRank", "Tag", "Size", "RootRank",
                   "CollRecvSize") == [
        ("MPI_Waitall", "0", "", "", "", "", ""), ("MPI_Probe", "0", "1", "6", "32", "", ""),
        ("MPI_Send", "1", "0", "5", "16", "", ""), ("MPI_Sendrecv", "1", "0", "7", "100", "", ""),
        ("MPI_Sendrecv", "1", "0", "7", "200", "", ""), ("MPI_Bcast", "0", "", "", "", "1", "64")]


def test_rank_sum_counts_time_once_between_init_and_finalize(small_job):
    names = ["Rank", "Compute (ns)", "MPI (ns)", "P2P (ns)", "Collectives (ns)", "Waits (ns)",
             "Imbalance (%)", "Calls"]
    assert columns(stats(small_job, "rank_sum"), *names) == [
        ("0", "300", "700", "100", "100", "500", "-50.0", "5"),
        ("1", "900", "100", "50", "50", "0", "50.0", "3")]
    assert columns(stats(small_job, "rank_sum", "--filter-time", "600/900"), *names[:3]) == [
        ("0", "200", "100"), ("1", "280", "20")]


def test_exports_have_an_arrow_for_each_message(small_job):
    weft("export", "-t", "chrome", "-o", "out.json", small_job)
    events = json.loads(Path("out.json").read_text())["traceEvents"]
    assert [(event["ph"], event["pid"], event["ts"]) for event in events
            if event["ph"] in "sf"] == [("s", 899, 0.57), ("f", 900, 0.619)]


@pytest.mark.parametrize("seed", range(3))
def test_random_traffic_is_paired_as_it_was_sent(seed):
    """As in an Nsight export: handles come again, tests fail, and communicators have no uid."""
    chance = random.Random(seed)
    orders = [[0, 1, 2, 3], [3, 1, 0, 2]]
    expected, posted, free_handles = [], [], list(range(400))

    def complete(rank, handle, sent, size, time):
        job.call(WAITS, "Test", rank, time, time + 1, requestHandle=handle)
        job.call(WAITS, "Wait", rank, time + 2, time + 3, requestHandle=handle)
        free_handles.append(handle)
        expected.append((sent, time + 3, size))

    with Job(4) as job:
        for number, order in enumerate(orders):
            for local, rank in enumerate(order):
                job.add("MPI_COMMUNICATORS", rank=rank, commHandle=10 * rank + number,
                        localRank=local, groupRoot=order[0], groupRootUid=number)
        for size in range(400):
            time, number, tag = 100 * size, chance.randrange(2), chance.randrange(2)
            peers = chance.sample(range(4), 2)
            source, target = (orders[number][local] for local in peers)
            job.call(P2P, "Send", source, time, time + 1, commHandle=10 * source + number,
                     remoteRank=peers[1], tag=tag, size=size)
            handle = free_handles.pop()
            job.call(P2P, "Irecv", target, time + 2, time + 3, commHandle=10 * target + number,
                     remoteRank=peers[0], tag=tag, size=999, requestHandle=handle)
            posted.append((target, handle, time, size))
            chance.shuffle(posted)
            for i in range(min(len(posted), chance.randrange(3))):
                complete(*posted.pop(), time + 10 * (i + 1))
    with Viewer(job.path) as viewer:
        assert arrows(viewer) == (len(expected), sorted(expected))


def test_two_runs_in_one_file_are_kept_apart():
    with Planted() as report:
        for pid, rank, start in (1, 0, 0), (2, 1, 0), (4, 0, 1000), (3, 1, 1000):
            who = {"globalTid": thread(1, pid)}
            report.add("MPI_RANKS", rank=rank, **who)
            report.add("MPI_COMMUNICATORS", rank=rank, localRank=rank, commUid=7)
            report.span("MPI_OTHER_EVENTS", start, 1, textId="MPI_Init", **who)
            report.span(P2P, start + 10, 10, textId=["MPI_Send", "MPI_Recv"][rank], commUid=7,
                        remoteRank=1 - rank, tag=0, size=pid, **who)
    with Viewer(report.path) as viewer:
        assert arrows(viewer) == (2, [(10, 20, 1), (1010, 1020, 4)])


def test_a_crowded_view_gets_an_even_sample_that_stays_while_panning():
    with Job(4) as job:
        job.message(0, 1, 0, 99 * MS, size=4, tag=1)
        for i in range(1, 8001):
            job.message(i % 4, (i + 1) % 4, 1000 * i, 1000 * i + 500, size=i % 4)
    with Viewer(job.path) as viewer:
        total, sample = arrows(viewer, **{"from": 1 * MS, "to": 7 * MS})
        assert total == 6002 and 700 < len(sample) <= 1500
        assert min(Counter(size for _, _, size in sample if size < 4).values()) > len(sample) / 6
        moved = arrows(viewer, **{"from": 2 * MS, "to": 8 * MS})[1]
        assert {arrow for arrow in sample if arrow[0] >= 2 * MS} <= set(moved)
        assert arrows(viewer, **{"from": 50 * MS, "to": 60 * MS}) == (1, [(0, 99 * MS, 4)])
        total, sample = arrows(viewer, to=40_000, groups="h1.p897")
        assert total == 20 and {size for _, _, size in sample} == {2, 3}
        assert viewer.ask("arrows", groups="nonsense").status == 400
        names = [group["name"] for group in viewer.outline()["groups"] if group["parent"] is None]
        assert names == [f"Rank {rank}" for rank in range(4)]


def test_absurd_values_give_well_formed_results():
    chance = random.Random(1)
    values = [0, 0, 0, 1, 1, 2, -1, -2, 2**63 - 1, -(2**63), 2**31, 1e300, "x"]
    with Job(2) as job:
        names = [job.string(f"MPI_{name}") for name in
                 "Send Isend Recv Irecv Sendrecv Recv_init Wait Init Finalize Ibcast".split()]
        for table, in job.db.execute(
                "SELECT name FROM sqlite_master WHERE name LIKE '%MPI_%'").fetchall():
            choices = [names if name == "textId" else [0, 1] if name in ("rank", "commUid")
                       else [job.thread(0), job.thread(1)] if name == "globalTid"
                       else values + [None] * (not required)
                       for _, name, _, required, _, _ in
                       job.db.execute(f"PRAGMA table_info({table})").fetchall()]
            job.db.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(choices))})",
                               [list(map(chance.choice, choices)) for _ in range(300)])
    assert sql(job.path, f"SELECT count(*) FROM {P2P}") == [(300,)]
    for name in "rank_sum", "mpi_event_sum", "mpi_msg_size_sum", "mpi_event_trace":
        assert stats(job.path, name)
    weft("export", "-t", "chrome", "-o", "out.json", job.path)
    assert json.loads(Path("out.json").read_text())["traceEvents"]
    with Viewer(job.path) as viewer:
        viewer.outline()
        assert isinstance(viewer.get("arrows"), list)
        assert isinstance(viewer.get("links", **viewer.find("MPI_Recv")), list)


def test_hosts_come_in_the_order_of_their_ranks():
    """A shell lists r.10 before r.2."""
    files = clusters.job([clusters.Host(f"node{rank // 2}") for rank in range(12)], steps=1)
    weft("merge", "-o", "job", *sorted(files))
    with Viewer("job.sqlite") as viewer:
        groups = viewer.outline()["groups"]
    assert [group["name"] for group in groups if group["kind"] == "process"] == [
        f"Rank {rank}" for rank in range(12)]


@pytest.mark.heavy
def test_the_page_draws_messages():
    with Job(3) as job:
        job.call(P2P, "Send", 0, 10 * MS, 20 * MS, remoteRank=2, tag=0, size=8)
        job.call("MPI_OTHER_EVENTS", "Finalize", 1, 95 * MS, 100 * MS)
        job.call("MPI_OTHER_EVENTS", "Init", 1, 0, MS)
        job.call(P2P, "Recv", 2, 40 * MS, 50 * MS, remoteRank=0, tag=0, size=8)
    with Viewer(job.path) as viewer:
        in_browser("messages.js", viewer.url)
