import sqlite3

from harness import BUILD, ROOT, run

DESCRIBE = BUILD / "tools" / "describe_schema"


def test_every_table_and_column_of_the_2020_reference_is_declared():
    db = sqlite3.connect(":memory:")
    db.executescript(run(DESCRIBE, "--sql").stdout)
    reference = (ROOT / "tests/data/columns-2020.txt").read_text().splitlines()
    assert len(reference) == 54
    for table, *columns in map(str.split, reference):
        declared = {row[1] for row in db.execute(f"PRAGMA table_info({table})")}
        assert declared >= set(columns), table
