"""A true control flow: what weft rebuilds, against the source and against QEMU's own trace."""

import shutil
from collections import Counter

import pytest
from harness import ROOT, sql
from hexagon_logs import REPORT, functions, rows, weft_import, write_log
from hexagon_trace import build, log_of, trace

SOURCE = ROOT / "tests/programs/hexagon_flow.c"
CALLS = {
    "_start": 0, "main": 1, "nest": 1, "tail": 2, "tail_by_pointer": 1,
    "leaf": 10 + 2 + 1,  # from main, tail and choose(2)
    "by_pointer": 10 + 1,
    "fib": 177,  # 2 * fib(11) - 1
    "count_down": 8,
    "is_even": 6, "is_odd": 5,
    "choose": 5,  # 5, 4, 0, 0 and 2
}

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ("clang", "ld.lld", "llvm-objdump", "qemu-hexagon"))),
    reason="needs clang, lld, llvm-objdump and qemu-hexagon")


def source_line(text):
    return 1 + next(i for i, line in enumerate(SOURCE.read_text().splitlines()) if text in line)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_calls_and_cycles_are_those_of_the_program(level):
    program = build(SOURCE, "./flow", level)
    packets_by_function = Counter(name for _, name in trace(program))
    for dealloc_return in "JUMPR_R31", "JUMPR", "JUMP", "DEALLOC_RETURN":
        assert weft_import("--symbols", program, write_log(log_of(program, dealloc_return))) == ""
        found = functions()
        assert {name: row[0] for name, row in found.items()} == CALLS, dealloc_return
        assert {name: row[1] for name, row in found.items()} == packets_by_function, dealloc_return
        assert found["_start"][2] == packets_by_function.total()
        assert found["fib"][2] == found["fib"][1]
        assert found["is_even"][2] == found["is_even"][1] + found["is_odd"][1]

        callers = {(name, caller): calls for calls, _, _, name, caller in rows("caller")}
        assert callers["leaf", "tail"] == 2 and callers["leaf", "main"] == 10
        assert callers["is_even", "is_odd"] == 5 and callers["is_even", "main"] == 1
        assert callers["by_pointer", "tail_by_pointer"] == 1
        assert callers["fib", "fib"] == 176 and callers["choose", "choose"] == 3
        # count_down(7) to count_down(0) lie inside each other.
        nested = sql(REPORT, "SELECT start, end FROM WEFT_HEXAGON_CALLS JOIN StringIds s "
                             "ON s.id = nameId WHERE value = 'count_down' ORDER BY start")
        assert all(inner[1] < outer[1] for outer, inner in zip(nested, nested[1:]))

    [(file, line)] = sql(REPORT, "SELECT f.value, line FROM WEFT_HEXAGON_FUNCTIONS JOIN StringIds "
                                 "n ON n.id = nameId JOIN StringIds f ON f.id = fileId "
                                 "WHERE n.value = 'nest'")
    assert file == str(SOURCE) and line - source_line("void nest(") in (1, 3)


def test_hardware_loops_have_the_trip_counts_of_the_source():
    program = build(SOURCE, "./flow", "-O2")
    weft_import("--symbols", program, write_log(log_of(program, "JUMPR")))
    inner, outer = [row for row in rows("loop") if row[-1] == "nest"]
    assert inner[:7] == (7, 70, 10, 10, 10, 1, 0)
    assert outer[:5] == (1, 7, 7, 7, 7) and outer[6] == 1
    assert inner[-2] == f"hexagon_flow.c:{source_line('row ^ column')}"


@pytest.mark.parametrize("dealloc_return", ["JUMPR_R31", "JUMPR", "JUMP"])
def test_without_symbols_addresses_get_the_same_calls(dealloc_return):
    program = build(SOURCE, "./flow", "-O0")
    entries = {}
    for address, name in trace(program):
        entries.setdefault(name, hex(address))
    weft_import(write_log(log_of(program, dealloc_return)))
    found = functions()
    packets_by_function = Counter(name for _, name in trace(program))
    for name in CALLS.keys() - {"_start"}:
        calls, cycles, _ = found[entries[name]]
        assert calls == CALLS[name], name
        # Only its code tells its jump table from a return of the same type.
        if name != "choose" or dealloc_return != "JUMPR":
            assert cycles == packets_by_function[name], name
