"""What an MPI call costs the program, and what a recorder for each rank costs a node."""

import os
from collections.abc import Iterator

from bench_record import alternating
from measure import ROOT, WEFT, Figure, Word, timed
from profilers import PROFILE, WORKLOADS

CALLS = 2_000_000

# Shared memory and loopback only.
OPEN_MPI: list[Word] = [
    "env",
    "OMPI_ALLOW_RUN_AS_ROOT=1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
    "HWLOC_COMPONENTS=-gl",
    "OMPI_MCA_pml=ob1",
    "OMPI_MCA_btl=self,vader",
    "OMPI_MCA_oob_tcp_if_include=lo",
    "mpirun.openmpi",
]
ONE_RANK: dict[str, list[Word]] = {
    "Open MPI": [*OPEN_MPI, "-n", 1, "--bind-to", "none"],
    "MPICH": ["env", "HWLOC_COMPONENTS=-gl", "UCX_TLS=self,posix"],
}
PROGRAMS = {"Open MPI": "./openmpi", "MPICH": "./mpich"}


def calls() -> Iterator[Figure]:
    for library, mode, calls_a_turn in (
        ("MPICH", "blocking", 2),
        ("MPICH", "immediate", 3),
        ("MPICH", "collective", 1),
        ("Open MPI", "blocking", 2),
    ):
        work: list[Word] = [PROGRAMS[library], mode, CALLS // calls_a_turn]
        floor, alone, traced = alternating(
            [WORKLOADS, "floor_of_a_range", 2_000_000],
            [*ONE_RANK[library], *work],
            [*ONE_RANK[library], *PROFILE, "-t", "mpi", *work],
            rounds=3,
        )
        cost = (traced - alone) / calls_a_turn
        yield Figure(
            f"Added to an MPI call: {mode}, {library}",
            f"{cost / floor:.2f}x the floor ({cost:.1f} ns, {floor:.1f} ns)",
            "at most 2x",
            cost <= 2 * floor,
        )


def full_node() -> Iterator[Figure]:
    cores = len(os.sched_getaffinity(0))
    pinned: list[Word] = [*OPEN_MPI, "-n", cores, "--use-hwthread-cpus", "--bind-to", "hwthread"]
    name = "r.%q{OMPI_COMM_WORLD_RANK}"
    recorder: list[Word] = [WEFT, "profile", "-t", "mpi", "-f", "true", "-o", name]
    resident, share = (
        int(kilobytes) / 1000
        for kilobytes in timed(*pinned, *recorder, "./openmpi", "idle").stdout.split()
    )
    yield Figure(
        "An idle recorder's memory, beside an MPI rank",
        f"{resident:.1f} MB resident ({share:.1f} MB with shared pages divided)",
        "under 30 MB",
        resident < 30,
    )

    work: list[Word] = ["./openmpi", "stencil", 4000]
    unsampled: list[Word] = [*recorder, "-s", "none", "--cpuctxsw", "none"]
    alone, traced, sampled = alternating(
        pinned + work, pinned + unsampled + work, pinned + recorder + work, rounds=3
    )
    yield Figure(
        f"Slowdown of a stencil with a pinned rank and its recorder on each of {cores} cores",
        f"{100 * (traced / alone - 1):.1f}% for {6e9 / alone:,.0f} calls a second a rank; "
        f"{100 * (sampled / alone - 1):.1f}% with samples and scheduling too",
    )


def figures() -> Iterator[Figure]:
    for name in "openmpi", "mpich":
        timed(f"mpicc.{name}", "-O2", "-w", ROOT / "bench/mpi_work.c", "-o", name)
    yield from calls()
    yield from full_node()
