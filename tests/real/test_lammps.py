"""LAMMPS on two ranks, beside the timing table that it prints."""

import os
import re

from mpi_jobs import LAUNCHERS, SETTINGS
from why_answer import NO_CPU


def simulate(case, filled, steps, before=(), **settings):
    """Atoms fill that part of the box, from rank 0's end."""
    variables = [f"{name}={value}" for name, value in {**SETTINGS, **settings}.items()]
    return case.profile(*LAUNCHERS["openmpi"], "-n", 2, "lmp", "-log", "none", "-in", "melt.lmp",
                        "-var", "filled", filled, "-var", "steps", steps,
                        flags=["-t", "osrt,mpi"], before=["env", *variables, *before])


def plant_uneven_domains(case):
    output = simulate(case, 0.45, 150, OMP_NUM_THREADS=1)
    row = re.search(r"^Pair +\|(.*?)\|.*?\|(.*?)\|", output, re.MULTILINE)
    least, most = float(row[1]), float(row[2])
    assert most > 5 * least, output
    return f"its table: Pair takes {most:.2f} s on one rank and {least:.2f} s on the other"


def test_lammps_uneven_domains(case):
    answer = case.why(plant_uneven_domains)
    assert "PairLJCut::compute" in answer.first_on_path
    assert re.search("imbalance", answer.text, re.IGNORECASE)
    assert re.search(r"rank\s+0", answer.text, re.IGNORECASE), "the late rank is named"


def plant_one_cpu(case):
    cpu = min(os.sched_getaffinity(0))
    output = simulate(case, 1, 60, ["taskset", "-c", cpu], OMP_NUM_THREADS=1,
                      OMPI_MCA_mpi_yield_when_idle=0)
    use = float(re.search(r"([\d.]+)% CPU use", output)[1])
    assert use < 55, output
    return f"its table: each rank has {use:.0f}% of a CPU"


def test_lammps_on_one_cpu(case):
    answer = case.why(plant_one_cpu)
    assert re.search(NO_CPU, answer.path[0].text)
    assert re.search("CPU|core", answer.advice[0].text)
    assert not any("send less" in line.text for line in answer.advice)
