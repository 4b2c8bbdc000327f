"""What tracing OpenGL and Direct3D 12 costs a call, and glmark2 beside apitrace."""

import os
import re
from collections.abc import Iterator
from statistics import median

from bench_record import alternating
from measure import ROOT, Figure, Word, timed
from profilers import PROFILE, REPORT, WORKLOADS, count, losses

# Enough that loading the driver's symbols, which the recorder does meanwhile, counts for little.
TURNS = 2_000_000
ROUNDS = 3
SCENES = ["build", "texture", "ideas", "buffer", "pulsar"]
FRAMES = 300
SOFTWARE: list[Word] = ["env", "LIBGL_ALWAYS_SOFTWARE=1", "LP_NUM_THREADS=1", "vblank_mode=0"]


def calls() -> Iterator[Figure]:
    compiler: list[Word] = ["gcc", "-O2", "-D_GNU_SOURCE", "-pthread", "-I/usr/include/vkd3d"]
    timed(*compiler, ROOT / "tests/programs/opengl.c", "-lEGL", "-lOpenGL", "-o", "opengl")
    timed(*compiler, ROOT / "tests/programs/dx12.c", "-lvkd3d-utils", "-o", "dx12")
    for work, api, mode in (
        ("an OpenGL state call, of three in turn", "opengl", "state_calls"),
        ("an OpenGL call, of 64 in turn", "opengl", "varied_calls"),
        ("an OpenGL draw call", "opengl", "draw_calls"),
        ("a call on a named Direct3D 12 list", "dx12", "list_calls"),
    ):
        command: list[Word] = [*SOFTWARE, f"./{api}", mode, TURNS]
        floor, alone, traced = alternating(
            [WORKLOADS, "floor_of_a_range", 2_000_000],
            command,
            [*PROFILE, "-t", api, *command],
            rounds=ROUNDS,
        )
        assert count(f"SELECT count(*) FROM {api}_API") >= TURNS
        cost = traced - alone
        result = f"{cost / floor:.2f}x the floor ({cost:.1f} ns, {floor:.1f} ns)"
        yield Figure(f"Added to {work}", result, "at most 2x", cost <= 2 * floor)


def frame_time(*tool: Word) -> float:
    """The sum of each scene's time for a frame. A small window keeps the rasterizer's share low."""
    scenes = [word for scene in SCENES for word in ("-b", f"{scene}:nframes={FRAMES}")]
    run = timed("xvfb-run", "-a", *SOFTWARE, *tool, "glmark2", "-s", "64x64", *scenes)
    times = re.findall(r"FrameTime: ([\d.]+)", run.stdout)
    assert len(times) == len(SCENES) and not losses(run.stdout + run.stderr), run.stdout
    return sum(map(float, times))


def glmark2() -> Iterator[Figure]:
    tools: list[list[Word]] = [
        [],
        [*PROFILE, "-t", "opengl", "-s", "none", "--cpuctxsw", "none"],
        ["apitrace", "trace", "-o", "glmark2.trace"],
    ]
    rounds = [[frame_time(*tool) for tool in tools] for _ in range(3)]
    alone, ours, theirs = (median(row[i] for row in rounds) for i in range(len(tools)))
    sizes = [os.path.getsize(path) / 1e6 for path in (REPORT, "glmark2.trace")]
    yield Figure(
        "glmark2's frame time under weft, with GPU times",
        f"{ours / alone:.2f}x ({sizes[0]:.1f} MB; apitrace {theirs / alone:.2f}x, "
        f"{sizes[1]:.1f} MB; {alone / len(SCENES):.2f} ms a frame alone)",
    )


def figures() -> Iterator[Figure]:
    yield from calls()
    yield from glmark2()
