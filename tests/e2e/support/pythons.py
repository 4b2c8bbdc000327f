"""The versions of Python that are tested, and their frames in a report."""

import functools
import os
from collections import namedtuple
from pathlib import Path

import pytest
from harness import ROOT, run, sql
from recording import REPORT, SOURCES

WORK = SOURCES / "python" / "work.py"
DEBIANS = "debian"
ALL_VERSIONS = [DEBIANS, "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"]
USUAL_VERSIONS = [DEBIANS, "3.9", "3.14", "3.14t"]
VERSIONS = ALL_VERSIONS if os.environ.get("WEFT_EVERY_PYTHON") else USUAL_VERSIONS
each_python = pytest.mark.parametrize("version", VERSIONS)

PYTHON, INTERPRETER = 1, 2
Frame = namedtuple("Frame", "name kind file line")


@functools.cache
def python(version=DEBIANS):
    if version == DEBIANS:
        return Path("/usr/bin/python3")
    fetched = run(ROOT / "scripts" / "fetch-python", version, status=None, timeout=600)
    if fetched.returncode:
        pytest.skip(f"Python {version} could not be fetched: {fetched.stderr.strip()}")
    return Path(fetched.stdout.strip()) / "bin" / "python"


def stacks_by_id(report=REPORT):
    """Each stack's Frames, innermost first."""
    has_lines = sql(report, "SELECT 1 FROM sqlite_master WHERE name = 'WEFT_FRAME_LINES'")
    lines = dict(sql(report, "SELECT frameId, line FROM WEFT_FRAME_LINES")) if has_lines else {}
    query = """SELECT f.id, s.value, kind, m.value FROM WEFT_FRAMES f
               JOIN StringIds s ON s.id = symbol JOIN StringIds m ON m.id = module"""
    frames = {key: Frame(*rest, lines.get(key)) for key, *rest in sql(report, query)}
    places = [frames[key] for (key,) in sql(report, "SELECT frameId FROM WEFT_STACK_FRAMES")]
    rows = sql(report, "SELECT * FROM WEFT_STACKS")
    return {key: places[first - 1:first - 1 + depth] for key, _, first, depth in rows}


def samples(report=REPORT):
    """Each sample's stack, as many times as its weight."""
    by_id = stacks_by_id(report)
    rows = sql(report, "SELECT stackId, weight FROM WEFT_SAMPLES")
    return [by_id[key] for key, weight in rows for _ in range(weight)]


def names(stack):
    """Without the interpreter's own."""
    return [frame.name for frame in stack if frame.kind != INTERPRETER]


def python_frames(stack):
    return [frame for frame in stack if frame.kind == PYTHON]
