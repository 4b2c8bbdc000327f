"""Summaries and comparisons of more names and values than fit in a tiny memory limit."""

import os
import random
import sqlite3
import statistics
from contextlib import closing

import pytest

from harness import stats, weft
from stats_support import MAIN, grouped

TINY = ["--memory-limit", "1M"]
RARE_NAMES = 12_000


def make_report(path, seed):
    """Rare names in the rows and by id, among a common one. Returns (duration, name) in order."""
    chance = random.Random(seed)
    rare = [f"{'request ' * (i % 7)}{i}" for i in range(RARE_NAMES)] + ["long" * 2000]
    # Ids have gaps, and each text has two.
    strings = [(3 * i + copy, name) for copy in (1, 0) for i, name in enumerate(rare)]
    rows, spans = [], []
    for start in range(100_000):
        i = chance.randrange(len(rare)) if start % 4 == 0 else None
        name = "common" if i is None else rare[i]
        duration = chance.randrange(50) if start % 999 else chance.randrange(1 << 34)
        by_id = i is not None and start % 8 == 0
        rows.append((start, start + duration, MAIN + start % 3, None if by_id else name,
                     3 * i + start // 8 % 2 if by_id else None))
        spans.append((duration, f":{name}"))
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        db.execute("CREATE TABLE StringIds (id, value)")
        db.execute("CREATE TABLE NVTX_EVENTS (start, end, globalTid, text, textId, eventType)")
        db.executemany("INSERT INTO StringIds VALUES (?, ?)", strings)
        db.executemany("INSERT INTO NVTX_EVENTS VALUES (?, ?, ?, ?, ?, 59)", rows)
    return spans


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("names") / f"{name}.sqlite" for name in ("old", "new")]
    return [(path, make_report(path, seed)) for seed, path in enumerate(paths)]


def assert_ranked_exactly(rows, spans):
    groups = sorted(grouped(spans).items(), key=lambda group: -sum(group[1]))
    assert [
        (row["Range"], int(row["Total Time (ns)"]), int(row["Instances"]), float(row["Med (ns)"]))
        for row in rows
    ] == [(name, sum(values), len(values), statistics.median(values)) for (name,), values in groups]


def on_one_core():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def test_a_summary_is_exact_whatever_the_memory_the_cores_and_the_cache(runs):
    path, spans = runs[0]
    assert_ranked_exactly(stats(path, "nvtx_sum"), spans)
    command = ["stats", "-r", "nvtx_sum", "-f", "json", path]
    whole = weft(*command).stdout
    assert weft(*command, *TINY).stdout == whole
    assert weft(*command, *TINY, preexec_fn=on_one_core).stdout == whole
    assert weft(*command, *TINY, env={**os.environ, "TMPDIR": "absent"}).stdout == whole


def test_the_overview_has_the_first_rows_and_counts_the_rest(runs):
    path, _ = runs[0]
    names = [row["Range"] for row in stats(path, "nvtx_sum")]
    lines = weft("stats", *TINY, path).stdout.splitlines()
    assert [line.split("PushPop")[1].strip() for line in lines if "PushPop" in line] == names[:10]
    assert any(f"... {len(names) - 10} more rows" in line for line in lines)


def test_a_total_is_exact_in_little_memory(runs):
    (old, old_spans), (new, new_spans) = runs
    rows = stats(new, "nvtx_sum", "--total", "true", *TINY, old)
    assert_ranked_exactly(rows, old_spans + new_spans)


def test_a_comparison_matches_every_name_in_little_memory(runs):
    (old, old_spans), (new, new_spans) = runs
    tiny = weft("diff", "-f", "tsv", *TINY, old, new).stdout
    assert tiny == weft("diff", "-f", "tsv", old, new).stdout
    cells = [line.split("\t") for line in tiny.splitlines()[1:]]
    before, after = grouped(old_spans), grouped(new_spans)
    assert sorted((row[11], int(row[3]), int(row[4])) for row in cells) == sorted(
        (key[0], sum(before[key]), sum(after[key])) for key in {*before, *after}
    )
