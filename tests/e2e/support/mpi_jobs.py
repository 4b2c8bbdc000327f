"""Building MPI programs and running them on this machine alone, with either library."""

import os
import shutil

import pytest
from harness import BUILD, WEFT, run, sql
from recording import has_table, program

WEFT_MPI = BUILD / "bin" / "weft-mpi"
LAUNCHERS = {
    "openmpi": ["mpirun.openmpi", "--oversubscribe", "--bind-to", "none"],
    "mpich": ["mpirun.mpich", "-launcher", "fork", "-localhost", "127.0.0.1",
              "-hosts", "127.0.0.1"],
}
RANK_VARIABLES = {"openmpi": "OMPI_COMM_WORLD_RANK", "mpich": "PMI_RANK"}
# Shared memory and loopback only; and ranks that wait give way, as there are few cores.
SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_osc": "sm",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "HWLOC_COMPONENTS": "-gl",  # which would try every X display
    "UCX_TLS": "self,posix",
}

both_libraries = pytest.mark.parametrize("library", list(LAUNCHERS))


def mpi_program(library, source="mpi_calls.c", *flags):
    compiler = f"{'mpif90' if source.endswith('.F90') else 'mpicc'}.{library}"
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    return program(source, "-w", *flags, compiler=compiler)


def launch(library, *words, **options):
    return run(*LAUNCHERS[library], *words, env={**os.environ, **SETTINGS}, **options)


def tracing(*flags):
    return [WEFT, "profile", "-t", "mpi", "-s", "none", "--cpuctxsw", "none", "-f", "true", *flags]


def profile_ranks(library, count, *command, flags=(), **options):
    """A recorder for each rank, which writes r.RANK.sqlite."""
    name = f"r.%q{{{RANK_VARIABLES[library]}}}"
    return launch(library, "-n", count, *tracing("-o", name, *flags), *command, **options)


def profile_job(library, count, *command, flags=(), **options):
    """One recorder round the launcher, which writes run.sqlite."""
    return run(*tracing("-o", "run", *flags), *LAUNCHERS[library], "-n", count, *command,
               env={**os.environ, **SETTINGS}, **options)


def rows(report, table, columns="", rank=None):
    """The function and then `columns` of each row, in order of time."""
    if not has_table(table, report):
        return []
    only = "" if rank is None else f"JOIN MPI_RANKS USING (globalTid) WHERE rank = {rank}"
    return sql(report, f"""SELECT value{columns and ", " + columns} FROM {table} e
                           JOIN StringIds s ON s.id = textId {only} ORDER BY start, e.rowid""")
