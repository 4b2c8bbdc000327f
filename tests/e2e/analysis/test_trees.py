"""cpu_tree and wait_tree, on planted stacks."""

from harness import stats, weft
from planting import MS, Planted


def drawn(report, name):
    """The Name column, with its indentation."""
    lines = weft("stats", "-q", "-r", name, report).stdout.splitlines()
    header = next(line for line in lines if "Name" in line)
    left, right = header.index("Name"), header.index("Module")
    rows = lines[lines.index(header) + 2:]
    return [line[left:right].rstrip() for line in rows if "." in line[:left]]


def test_both_directions():
    with Planted() as report:
        report.samples(120, ["main", "solve", "copy"])
        report.samples(40, ["main", "solve"])
        report.samples(39, ["main", "load", "copy"])
        report.samples(1, ["main", "rare"])
    assert drawn(report.path, "cpu_tree") == ["main", "  solve", "  | copy", "  load", "    copy"]
    rows = [(row["Name"], row["Total (%)"], row["Self (%)"], row["Id"], row["Parent Id"])
            for row in stats(report.path, "cpu_tree")]
    assert rows == [("main", "100.0", "0.0", "1", ""), ("solve", "80.0", "20.0", "2", "1"),
                    ("copy", "60.0", "60.0", "3", "2"), ("load", "19.5", "0.0", "4", "1"),
                    ("copy", "19.5", "19.5", "5", "4"), ("rare", "0.5", "0.5", "6", "1")]
    assert drawn(report.path, "cpu_tree:callers") == [
        "copy", "  solve", "  | main", "  load", "    main", "solve", "  main"]


def test_a_long_chain_is_folded_only_for_people():
    chain = [f"f{depth}" for depth in range(100)]
    with Planted() as report:
        report.samples(2, [*chain, "left"])
        report.samples(1, [*chain, "right"])
    assert [line.strip() for line in drawn(report.path, "cpu_tree")] == [
        "f0", "f1", "... 94 more calls", "f96", "f97", "f98", "f99", "left", "right"]
    assert [row["Name"] for row in stats(report.path, "cpu_tree")] == [*chain, "left", "right"]


def test_waits():
    with Planted() as report:
        report.os_call("nanosleep", 0, 30 * MS, stack=["main", "nap", "libc:nanosleep"])
        report.os_call("nanosleep", 30 * MS, 40 * MS, stack=["main", "doze", "libc:nanosleep"])
    times = {row["Name"]: int(row["Total Time (ns)"]) for row in stats(report.path, "wait_tree")}
    assert (times["main"], times["nap"], times["doze"]) == (40 * MS, 30 * MS, 10 * MS)
    assert stats(report.path, "wait_tree:callers")[0]["Name"] == "[Sleep]"
