"""-t mpi on real jobs. tests/programs/mpi_calls.c has the calls that are expected here."""

import os
import re
import signal
from collections import Counter

import pytest
from harness import ROOT, run, sql, stats, weft
from mpi_jobs import (both_libraries, launch, mpi_program, profile_job, profile_ranks, rows,
                      tracing)
from recording import MS, REPORT, diagnostics, profile, program, value
from viewing import Viewer, place_of

P2P, COLLECTIVES = "MPI_P2P_EVENTS", "MPI_COLLECTIVES_EVENTS"
WAITS, OTHER = "MPI_START_WAIT_EVENTS", "MPI_OTHER_EVENTS"
TRANSFER = "remoteRank, tag, size"


def paired(report):
    """For each arrow of the viewer: its two ranks, the bytes sent, and when they arrived."""
    with Viewer(report) as viewer:
        outline = viewer.outline()
        [messages] = viewer.get("arrows")
    rank_of = {thread & 0xFFFFFF: rank for thread, rank in sql(report, "SELECT * FROM MPI_RANKS")}
    ranks = {lane["id"]: rank_of[int(key.rpartition("t")[2])]
             for (key, label), lane in outline["lanes"].items() if label == "MPI"}
    assert messages["total"] == len(messages["arrows"])
    assert all(sent <= arrived for _, sent, _, arrived, _ in messages["arrows"])
    return [(ranks[source], ranks[target], size, arrived)
            for source, _, target, arrived, size in messages["arrows"]]


def received_sizes(report):
    """Bytes by the rank and time at which a blocking call had them. Two ranks may share a time."""
    # Of the two rows of an MPI_Sendrecv, the receive is the later.
    query = f"SELECT rank, end, size FROM {P2P} e JOIN MPI_RANKS USING (globalTid) ORDER BY e.rowid"
    return {(rank, end): size for rank, end, size in sql(report, query)}


@both_libraries
def test_messages_have_their_peer_tag_and_bytes_with_wildcards_resolved(library):
    app = mpi_program(library)
    alone = launch(library, "-n", 2, app, "messages")
    assert profile_ranks(library, 2, app, "messages").stdout == alone.stdout != ""

    large = library == "mpich"
    assert rows("r.0.sqlite", P2P, TRANSFER) == [
        ("MPI_Send", 1, 1, 4), ("MPI_Ssend", 1, 2, 8), ("MPI_Isend", 1, 3, 12),
        ("MPI_Isend", 1, 4, 16), *(("MPI_Send", 1, tag, 4 * tag) for tag in range(5, 9)),
        ("MPI_Send", -2, 99, 0), ("MPI_Sendrecv", 1, 10, 40), ("MPI_Sendrecv", 1, 11, 44),
        ("MPI_Send_init", 1, 12, 48), *[("MPI_Isend", 1, 13, 52)] * 300,
        *[("MPI_Send_c", 1, 14, 56)] * large,
    ]
    assert rows("r.1.sqlite", P2P, TRANSFER) == [
        ("MPI_Recv", 0, 1, 4), ("MPI_Recv", 0, 2, 8), ("MPI_Irecv", 0, 3, 12),
        ("MPI_Irecv", 0, 4, 16), ("MPI_Irecv", -2, 77, 0),
        *(("MPI_Irecv", 0, tag, 4 * tag) for tag in range(5, 8)),
        ("MPI_Mprobe", 0, 8, 32), ("MPI_Mrecv", 0, 8, 32),
        ("MPI_Sendrecv", 0, 11, 44), ("MPI_Sendrecv", 0, 10, 40),
        ("MPI_Recv_init", -1, -1, 400), *[("MPI_Irecv", 0, 13, 52)] * 300,
        *[("MPI_Recv_c", 0, 14, 56)] * large,
    ]
    assert rows("r.1.sqlite", "WEFT_MPI_STARTS", TRANSFER) == [("MPI_Recv_init", 0, 12, 48)] * 3
    completers = sql("r.1.sqlite", f"""
        SELECT tag, value FROM {P2P} JOIN {WAITS} w USING (requestHandle)
        JOIN StringIds s ON s.id = w.textId WHERE tag BETWEEN 3 AND 7 ORDER BY tag""")
    assert completers == [(3, "MPI_Waitall"), (4, "MPI_Waitall"), (5, "MPI_Waitany"),
                          (6, "MPI_Waitsome"), (7, "MPI_Test")]
    for rank in 0, 1:
        report = f"r.{rank}.sqlite"
        assert sql(report, "SELECT rank FROM MPI_RANKS") == [(rank,)]
        assert rows(report, OTHER)[0] == ("MPI_Init",)
        assert rows(report, OTHER)[-1] == ("MPI_Finalize",)
    assert value(f"SELECT count(DISTINCT requestHandle) FROM {WAITS}", report="r.0.sqlite") == 303

    calls = {row["Name"]: int(row["Instances"]) for row in stats("r.0.sqlite", "mpi_event_sum")}
    assert (calls["MPI_Waitall"], calls["MPI_Sendrecv"], calls["MPI_Start"]) == (2, 1, 3)

    weft("merge", "-o", "job", "r.0.sqlite", "r.1.sqlite")
    sizes = Counter((source, size // 4) for source, _, size, _ in paired("job.sqlite"))
    assert sizes == {**{(0, length): 1 for length in [*range(1, 9), 10, *[14] * large]},
                     (1, 11): 1, (0, 12): 3, (0, 13): 300}


@both_libraries
def test_collectives_have_their_root_and_the_bytes_in_and_out(library):
    profile_job(library, 3, mpi_program(library), "collectives")
    for rank in range(3):
        root, own = rank == 1, 4 * (rank + 1)
        assert rows(REPORT, COLLECTIVES, "rootRank, size, recvSize", rank) == [
            ("MPI_Barrier", None, None, None),
            ("MPI_Bcast", 1, 40 * root, 40 * (not root)),
            ("MPI_Reduce", 1, 12, 12 * root),
            ("MPI_Allreduce", None, 28, 28),
            ("MPI_Gather", 1, 8, 24 * root),
            ("MPI_Gatherv", 1, own, 24 * root),
            ("MPI_Scatter", 1, 48 * root, 16),
            ("MPI_Scatterv", 1, 24 * root, own),
            ("MPI_Allgather", None, 8, 24),
            ("MPI_Allgatherv", None, own, 24),
            ("MPI_Alltoall", None, 24, 24),
            ("MPI_Alltoallv", None, 24, 3 * own),
            ("MPI_Alltoallw", None, 24, 3 * own),
            ("MPI_Reduce_scatter", None, 24, own),
            ("MPI_Reduce_scatter_block", None, 24, 8),
            ("MPI_Ibcast", 1, 24 * root, 24 * (not root)),
            ("MPI_Neighbor_alltoall", None, 24, 24),
        ]
        assert [name for (name,) in rows(REPORT, OTHER, rank=rank)] == [
            "MPI_Init", "MPI_Cart_create", "MPI_File_open", "MPI_File_write_at_all",
            "MPI_File_close", "MPI_Finalize"]
    assert rows(REPORT, P2P) == []


def test_each_of_a_run_of_like_collectives_has_its_own_row():
    profile_ranks("openmpi", 1, mpi_program("openmpi"), "repeats")
    assert rows("r.0.sqlite", COLLECTIVES, "size") == [
        ("MPI_Allreduce", 4 + 4 * (i // 100 % 2) if i % 7 else None) for i in range(3000)]
    assert value(f"SELECT count(DISTINCT start) FROM {COLLECTIVES}", report="r.0.sqlite") == 3000


@both_libraries
def test_communicators_have_one_id_in_all_their_ranks(library):
    profile_job(library, 4, mpi_program(library), "communicators")
    groups = sql(REPORT, """SELECT group_concat(rank, ''), size FROM
                            (SELECT * FROM MPI_COMMUNICATORS ORDER BY rank) GROUP BY commUid""")
    assert Counter(groups) == {("0123", 4): 5, ("012", 3): 1, ("02", 2): 1, ("13", 2): 1,
                               **{(str(rank), 1): 1 for rank in range(4)}}
    members = [text for (text,) in sql(REPORT, """SELECT members FROM MPI_COMMUNICATORS
                                                  WHERE rank = 0 ORDER BY rowid""")]
    assert members == ["0-3", "0", "0-2", "0-3", "0-3", "2,0", "3,1", "2,0,3,1"]

    def ring(length, *ranks):
        return [(a, b, 4 * length) for a, b in zip(ranks, [*ranks[1:], ranks[0]])]

    arrows, received = paired(REPORT), received_sizes(REPORT)
    assert sorted(arrow[:3] for arrow in arrows) == sorted([
        *ring(1, 0, 1, 2), *ring(2, 0, 1, 2, 3), *ring(3, 0, 1, 2, 3), *ring(4, 0, 2),
        *ring(4, 1, 3), (0, 1, 20), (2, 3, 20), (1, 0, 24), (3, 2, 24), *ring(7, 2, 0, 3, 1)])
    assert [received[rank, time] for _, rank, _, time in arrows] == [arrow[2] for arrow in arrows]


def test_a_job_in_which_one_rank_is_profiled_runs_to_its_end():
    app = mpi_program("openmpi")
    launch("openmpi", "-n", 3, app, "communicators", ":", "-n", 1, *tracing("-o", "run"), app,
           "communicators")
    assert sql(REPORT, "SELECT rank FROM MPI_RANKS") == [(3,)]
    assert len(rows(REPORT, P2P)) == 10


@both_libraries
@pytest.mark.parametrize("binding", ["HEADER", "MODULE", "F08"])
def test_fortran_calls_are_seen_once(library, binding):
    app = mpi_program(library, "mpi_fortran.F90", f"-D{binding}")
    assert profile_ranks(library, 2, app).stdout == "3\n"
    report = "r.1.sqlite"
    assert rows(report, P2P, TRANSFER) == [("MPI_Irecv", 0, 20, 24), ("MPI_Isend", 0, 21, 24)]
    assert rows(report, WAITS, "requestHandle") == [("MPI_Waitall", 1), ("MPI_Waitall", 2)]
    assert rows(report, COLLECTIVES, "size") == [("MPI_Allreduce", 16), ("MPI_Barrier", None)]
    assert rows(report, OTHER) == [("MPI_Init",), ("MPI_Comm_dup",), ("MPI_Finalize",)]
    assert len({rows(f"r.{rank}.sqlite", P2P, "commUid")[0] for rank in (0, 1)}) == 1


@both_libraries
def test_a_library_that_a_module_brings_in_is_traced(library):
    module = mpi_program(library, "mpi_calls.c", "-shared", "-fPIC")
    profile_ranks(library, 1, program("mpi_loader.c"), "module", module, "uneven")
    assert rows("r.0.sqlite", COLLECTIVES, "size") == [("MPI_Allreduce", 4)] * 5


def test_functions_that_are_looked_up_in_the_library_are_traced():
    mpi_program("mpich")
    profile_ranks("mpich", 1, program("mpi_loader.c"), "lookup", "libmpich.so.12")
    assert rows("r.0.sqlite", COLLECTIVES, "commHandle") == [("MPI_Barrier", 0x44000000)]


def test_an_unknown_library_is_timed_and_asked_nothing():
    stub = program("mpi_stub.c", "-shared", "-fPIC")
    profile(program("mpi_loader.c"), "lookup", stub, flags="-t mpi --mpi-impl mpich")
    assert rows(REPORT, COLLECTIVES, "commHandle") == [("MPI_Barrier", None)]
    assert "only times" in diagnostics()


def test_a_program_of_sessions_is_timed_and_told_so():
    profile_ranks("mpich", 1, mpi_program("mpich"), "session")
    assert rows("r.0.sqlite", COLLECTIVES, "commHandle") == [("MPI_Barrier", None)]
    assert "without MPI_Init" in diagnostics("r.0.sqlite")


@pytest.mark.parametrize("choice, found", [("auto", "yes"), ("MPICH", "yes"), ("openmpi", "no"),
                                           ("mpich3", "no"), ("lam", "yes")])
def test_large_count_functions_are_hidden_from_a_library_without_them(choice, found):
    result = profile(program("mpi_loader.c"), "weak", flags=f"-t mpi --mpi-impl {choice}")
    assert result.stdout == found + "\n"
    assert "no MPI calls were seen" in diagnostics()
    assert ("--mpi-impl takes" in result.stderr) == (choice == "lam")


@pytest.mark.parametrize("function", ["MPI_Init", "PMPI_Send", "MPI_Send_c"])
def test_dlsym_finds_no_mpi_in_a_program_without_one(function):
    """With every other probe that stands before dlsym, too."""
    for traces in "mpi", "cublas,nccl,mpi,opengl,dx12,vulkan,osrt":
        result = profile(program("mpi_loader.c"), "has", function, flags=f"-t {traces} -s none")
        assert result.stdout == "no no no\n"


def test_dlsym_finds_the_functions_of_an_mpi_that_is_there():
    stub = program("mpi_stub.c", "-shared", "-fPIC")
    for function, found in ("MPI_Barrier", "yes yes yes"), ("MPI_Send", "no no no"):
        result = profile(program("mpi_loader.c"), "has", function, flags="-t mpi -s none",
                         env={**os.environ, "LD_PRELOAD": str(stub)})
        assert result.stdout.strip() == found


def test_under_open_mpi_they_are_hidden_unasked():
    mpi_program("openmpi")
    for profiled in profile_ranks, profile_job:
        assert profiled("openmpi", 1, program("mpi_loader.c"), "weak").stdout == "no\n"


@both_libraries
def test_one_thread_may_complete_the_request_of_another(library):
    profile_ranks(library, 1, mpi_program(library), "threads")
    completed = sql("r.0.sqlite", f"""
        SELECT tag, size FROM {P2P} p JOIN {WAITS} w USING (requestHandle)
        WHERE w.globalTid != p.globalTid AND w.start >= p.end ORDER BY w.start""")
    assert completed == [(i, 4 * i) for i in range(200)]


@both_libraries
def test_failing_calls_errno_and_fork_are_as_without_weft(library):
    app = mpi_program(library)
    alone = launch(library, "-n", 1, app, "errors").stdout
    assert profile_ranks(library, 1, app, "errors").stdout == alone != ""
    assert rows("r.0.sqlite", P2P, "remoteRank") == [("MPI_Send", None), ("MPI_Send", -2)]
    assert rows("r.0.sqlite", COLLECTIVES) == [("MPI_Gatherv",), ("MPI_Barrier",)]


@pytest.mark.parametrize("layer_comes_first", [True, False])
def test_another_profiling_layer_still_sees_each_call(layer_comes_first):
    layer = mpi_program("mpich", "mpi_layer.c", "-shared", "-fPIC")
    app = mpi_program("mpich", "mpi_calls.c", *[] if layer_comes_first else [layer])
    flags = ["-e", f"LD_PRELOAD={layer}"] if layer_comes_first else []
    assert profile_ranks("mpich", 1, app, "uneven", flags=flags).stdout == "layer\n" * 5
    assert len(rows("r.0.sqlite", COLLECTIVES)) == 5


@pytest.mark.heavy
@pytest.mark.parametrize("build, flags", [
    ([], ["-t", "osrt", "-s", "process-tree", "--sampler", "timer"]),
    (["-Wl,--no-as-needed", "-l:libjemalloc.so.2"], ["-t", "osrt"]),
    (["-fsanitize=address"], ["-e", "ASAN_OPTIONS=detect_leaks=0"]),
], ids=["signals", "jemalloc", "asan"])
def test_it_works_beside(build, flags):
    app = mpi_program("openmpi", "mpi_calls.c", *build)
    said = profile_ranks("openmpi", 2, app, "messages", flags=flags).stdout
    assert said == "1 count 2\n1 index 1\n1 tag 5\n"
    assert len(rows("r.1.sqlite", P2P)) == 313


def test_a_call_that_never_returns_is_in_the_report():
    profile_ranks("openmpi", 1, mpi_program("openmpi"), "stuck", status=128 + signal.SIGALRM)
    assert rows("r.0.sqlite", P2P, "end, remoteRank, tag") == [("MPI_Recv", None, 0, 42)]
    assert "rank 0 was still in MPI_Recv" in diagnostics("r.0.sqlite")
    assert "receiving from rank 0 with tag 42" in diagnostics("r.0.sqlite")
    [rank] = stats("r.0.sqlite", "rank_sum")
    assert int(rank["P2P (ns)"]) > 500 * MS


def test_the_ranks_of_a_killed_job_are_recovered_together():
    for rank in 0, 1:
        run(*tracing("-o", f"r.{rank}"), "sh", "-c",
            f"until [ -s r.{rank}.weft-journal ]; do sleep 0.01; done; kill -9 $PPID", status=None)
    result = weft("recover", "r.0.weft-journal", "absent", "r.1.weft-journal", status=1)
    assert "absent.weft-journal" in result.stderr
    assert "from 2 reports" in weft("merge", "-o", "job", "r.0.sqlite", "r.1.sqlite").stderr


def test_ranks_that_share_a_name_are_told_how_to_get_their_own():
    result = run(*tracing("-o", "same"), *tracing("-o", "same"), "true", status=1)
    assert "a name each, as in -o r.%q{OMPI_COMM_WORLD_RANK}" in result.stderr


def test_polling_in_a_tight_loop_is_counted_and_not_listed():
    profile_ranks("openmpi", 1, mpi_program("openmpi"), "polls")
    listed = len(rows("r.0.sqlite", P2P))
    assert 1000 <= listed < 10000
    assert listed + value("SELECT sum(calls) FROM WEFT_MPI_POLLS", report="r.0.sqlite") == 50000
    assert stats("r.0.sqlite", "rank_sum")[0]["Calls"] == "50000"


def test_ranks_whose_windows_differ_are_paired_rightly():
    flags = ["-c", "nvtx", "-p", "kept", "--capture-range-end", "stop"]
    profile_ranks("openmpi", 2, mpi_program("openmpi"), "ranges", flags=flags)
    weft("merge", "-o", "job", "r.0.sqlite", "r.1.sqlite")
    received = received_sizes("job.sqlite")
    assert [(size, received[rank, time]) for _, rank, size, time in paired("job.sqlite")] == [
        (4 * i, 4 * i) for i in range(10, 15)]


def test_a_received_message_links_to_its_send():
    profile_job("openmpi", 2, mpi_program("openmpi"), "messages")
    with Viewer(REPORT) as viewer:
        [link] = viewer.get("links", **viewer.find("MPI_Ssend"))
        assert (link["from"]["name"], link["to"]["name"]) == ("MPI_Ssend", "MPI_Recv")
        assert viewer.get("links", **place_of(link["to"])) == [link]
        lanes = viewer.outline()["lanes"]
        assert [lane["tracks"] for (_, label), lane in lanes.items() if label == "MPI"] == [1, 1]


def test_rank_sum_finds_the_rank_that_the_others_wait_for():
    profile_job("openmpi", 2, mpi_program("openmpi"), "uneven")
    first, second = stats(REPORT, "rank_sum")
    assert (first["Rank"], second["Rank"]) == ("0", "1")
    assert int(first["Compute (ns)"]) >= 100 * MS and int(second["Compute (ns)"]) >= 200 * MS
    assert float(first["Imbalance (%)"]) < 0 < float(second["Imbalance (%)"])
    assert first["Calls"] == second["Calls"] == "5"


def test_each_wrapper_takes_as_many_arguments_as_the_function():
    mpi_program("mpich")
    header = run("mpicc.mpich", "-E", "-P", "-xc", "-", input="#include <mpi.h>").stdout
    listing = run("gcc", "-E", "-P", "-xc", "-I", ROOT / "src", "-",
                  input='#include "wire/mpi_calls.h"\nMPI_FUNCTIONS').stdout.splitlines()[-1]
    entries = re.findall(r'\{([^,]*), SHAPE_\w+, FORM_(\w+), ([^,]*), \d\}', listing)
    assert len(entries) > 300
    for name, form, arity in entries:
        name = re.sub('[" ]', "", name)
        parameters = re.search(rf"\bint {name}\(([^)]*)\)", header)[1]
        count = 0 if parameters == "void" else parameters.count(",") + 1
        assert count == sum(map(int, re.findall(r"\d+", arity))), name
        makes_request = form in ("IMMEDIATE", "PERSISTENT")
        assert not makes_request or re.search(r"_Request \*\w*$", parameters), name
