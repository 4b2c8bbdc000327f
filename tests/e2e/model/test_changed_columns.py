"""A real export loses a column: each reader gives the unchanged figures, or names the column.

WEFT_EVERY_COLUMN=1 takes every column in turn, which needs minutes. Otherwise a sample does.
"""

import os
import random
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from harness import sql, weft
from stats_support import report_names

pytestmark = pytest.mark.heavy

COPY = "changed.sqlite"
SAMPLE_SIZE = 12


def readers():
    return [["stats", "-f", "csv", "-r", ",".join(report_names())], ["analyze", "-f", "csv"],
            ["why"], ["export", "-t", "folded", "--stacks", "wall", "-o", "-"],
            ["export", "-t", "chrome", "-o", "-"]]


def read(command):
    """Its figures, and all that it said."""
    result = weft(*command, COPY, status=None)
    assert result.returncode in (0, 1), result.stderr
    said = " ".join((result.stderr + result.stdout[:2000]).split())
    # A trace also passes on the columns that weft does not interpret, as arguments.
    return re.sub(r'(?m)(,"args":\{(?!"name"|"value").*|\},?)$', "", result.stdout), said


def columns_of(path):
    """Those of the tables that have rows."""
    pairs = sql(path, "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
                      "WHERE t.type = 'table'")
    filled = {table for table, _ in pairs if sql(path, f'SELECT 1 FROM "{table}" LIMIT 1')}
    return [pair for pair in pairs if pair[0] in filled]


def copy_with(path, change, columns):
    shutil.copyfile(path, COPY)
    with closing(sqlite3.connect(COPY)) as db:
        db.execute("PRAGMA synchronous = OFF")
        for table, column in columns:
            change(db, table, column)


def rename(db, table, column):
    db.execute(f'ALTER TABLE "{table}" RENAME "{column}" TO "{column}_renamed"')


def drop(db, table, column):
    """ALTER TABLE would refuse to drop a key."""
    kept = [f'"{row[1]}"' for row in db.execute(f'PRAGMA table_info("{table}")').fetchall()
            if row[1] != column]
    db.executescript(f'CREATE TABLE narrow AS SELECT {", ".join(kept) or 1} FROM "{table}";'
                     f'DROP TABLE "{table}"; ALTER TABLE narrow RENAME TO "{table}"')


def names(said, table, column):
    return re.search(f"{table} has no columns? ('\\w+', )*'{column}'", said)


def figures_of(path, change=None, columns=()):
    copy_with(path, change, columns)
    return [read(command)[0] for command in readers()]


def test_each_column_in_turn(exports):
    smallest_with = {}
    for path in sorted(exports.rglob("*.sqlite"), key=os.path.getsize, reverse=True):
        smallest_with.update(dict.fromkeys(columns_of(path), path))
    cases = sorted(smallest_with.items())
    if not os.environ.get("WEFT_EVERY_COLUMN"):
        cases = random.Random(1).sample([case for case in cases if "ENUM_" not in case[0][0]],
                                        SAMPLE_SIZE)
    unchanged = {path: figures_of(path) for path in {path for _, path in cases}}
    silent = []
    for column, path in cases:
        for change in rename, drop:
            copy_with(path, change, [column])
            for command, expected in zip(readers(), unchanged[path]):
                figures, said = read(command)
                if figures != expected and not names(said, *column):
                    silent.append((path.name, change.__name__, *column, *command[:3]))
    assert not silent


def test_no_figure_needs_a_column_that_goes_unmissed(exports):
    """This covers every column of every export, in a few runs."""
    for path in exports.rglob("*.sqlite"):
        columns = columns_of(path)
        # Without these, the file's version and so its columns would be unknown.
        of_version = [pair for pair in columns if "META_DATA" in pair[0] and "EXPORT" in pair[0]]
        unmissed = []
        for table in {table for table, _ in columns} - {table for table, _ in of_version}:
            own = [pair for pair in columns if pair[0] == table]
            copy_with(path, rename, own)
            said = weft("query", COPY, "SELECT 1").stderr
            unmissed += [pair for pair in own if not names(said, *pair)]
        assert 0 < len(unmissed) < len(columns) - 50
        before, after = figures_of(path), figures_of(path, rename, unmissed)
        changed = [command[:3] for command, a, b in zip(readers(), before, after) if a != b]
        assert not changed, path.name
