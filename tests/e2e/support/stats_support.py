"""Reports written row by row, and slow plain versions of the summaries to compare with."""

import re
import sqlite3
import statistics
from collections import defaultdict
from contextlib import closing
from functools import lru_cache

from harness import BUILD, run, weft

PROCESS = 1 << 48 | 100 << 24
MAIN, WORKER = PROCESS | 100, PROCESS | 101
STRING_COLUMNS = {
    "nameId", "textId", "symbol", "module", "demangledName", "shortName", "mangledName",
    "providerName", "taskName", "CpuInstruction", "filenameId", "contentId",
}
STATISTICS = ["Avg", "Med", "Min", "Max", "StdDev"]


@lru_cache
def weft_ddl():
    return run(BUILD / "tools" / "describe_schema", "--sql").stdout


@lru_cache
def report_names():
    return re.findall(r"^  (\w+) ", weft("stats", "--help-reports").stdout, re.MULTILINE)


class MadeReport:
    """Columns left out are 0 if they must have a value. Text in a StringIds column gets an id."""

    def __init__(self, ddl, path="made.sqlite"):
        self.path = path
        self.strings = {}
        self.db = sqlite3.connect(":memory:")
        self.db.executescript(ddl)

    def string(self, text):
        if text not in self.strings:
            self.strings[text] = len(self.strings) + 1
            self.db.execute("INSERT INTO StringIds VALUES (?, CAST(? AS TEXT))",
                            (len(self.strings), text))
        return self.strings[text]

    def add(self, table, **row):
        self.db.execute(f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(row)})")
        columns = self.db.execute(f"PRAGMA table_info({table})").fetchall()
        for name in {name.lower() for name in row} - {column[1].lower() for column in columns}:
            self.db.execute(f"ALTER TABLE {table} ADD {name}")
        given = {name.lower() for name in row}
        for _, name, _, required, _, is_key in columns:
            if required and not is_key and name.lower() not in given:
                row[name] = 0
        values = [
            self.string(value) if name in STRING_COLUMNS and isinstance(value, (str, bytes))
            else value
            for name, value in row.items()
        ]
        marks = ", ".join("?" * len(row))
        self.db.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", values)

    def span(self, table, start, length, **row):
        self.add(table, start=start, end=start + length, **row)

    def save(self):
        self.db.commit()
        with closing(sqlite3.connect(self.path)) as file:
            file.execute("PRAGMA synchronous = OFF")
            self.db.backup(file)
        return self.path


def csv_lines(report, name, *flags):
    """The rows of one report as text, without the header."""
    return weft("stats", "-f", "csv", "-r", name, *flags, report).stdout.splitlines()[1:]


def assert_statistics(row, values, prefix="", unit="ns"):
    scale, tolerance = (1e6, 0.000501) if unit == "MB" else (1, 0.0501)
    deviation = statistics.stdev(values) if len(values) > 1 else 0
    expected = [statistics.mean(values), statistics.median(values), min(values), max(values)]
    for name, value in zip(STATISTICS, expected + [deviation]):
        assert abs(float(row[f"{prefix}{name} ({unit})"]) - value / scale) <= tolerance, (name, row)


def grouped(rows):
    """Rows of (value, label...) as lists of values by their labels."""
    groups = defaultdict(list)
    for value, *labels in rows:
        groups[tuple(map(str, labels))].append(value)
    return groups


def assert_summary(rows, spans):
    """`rows` summarize `spans`, which are (duration, label...)."""
    groups = grouped(spans)
    whole = sum(map(sum, groups.values()))
    assert len(rows) == len(groups)
    totals = [int(row["Total Time (ns)"]) for row in rows]
    assert totals == sorted(totals, reverse=True)
    for row in rows:
        percent, total, count, *rest = row.values()
        values = groups.pop(tuple(rest[len(STATISTICS):]))
        assert (int(total), int(count)) == (sum(values), len(values))
        assert abs(float(percent) - 100 * sum(values) / whole) <= 0.0501
        assert_statistics(row, values)
