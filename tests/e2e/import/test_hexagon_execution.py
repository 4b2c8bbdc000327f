"""How an execution is rebuilt from a Hexagon log. Each figure follows from the log's cycles."""

import random
from collections import Counter

import pytest
from harness import sql, stats, weft
from hexagon_logs import (REPORT, access, call, event, folded, functions, imported, interrupt, jump,
                          mark, ret, rows, rte, switch, trap, weft_import, write_elf, write_log)

ROOT_FRAME = "On hardware thread 0"


def test_nested_calls_with_and_without_symbols():
    log = [mark(0), call(10, 0x1010, 0x2000), call(30, 0x2020, 0x3000), ret(70, 0x3040, 0x2024),
           call(75, 0x2030, 0x3000), ret(85, 0x3040, 0x2040), ret(100, 0x2050, 0x1018), mark(120)]
    assert imported(log) == ""
    assert functions() == {"g": (2, 50, 50), "f": (1, 40, 90), "main": (0, 30, 120)}
    assert list(stats(REPORT, "hexagon_func_sum")[0]) == [
        "Calls", "Self Cycles", "Total Cycles", "D-Cache Hits", "D-Cache Misses", "Name"]
    imported(log, symbols=False)
    assert functions() == {"0x3000": (2, 50, 50), "0x2000": (1, 40, 90), "[unknown]": (0, 30, 120)}


def test_recursion_counts_each_cycle_once():
    imported([call(0, 0x1010, 0x2000), call(10, 0x2020, 0x3000), call(15, 0x3020, 0x2000),
              call(25, 0x2030, 0x2000), ret(45, 0x2040, 0x2034), ret(50, 0x2040, 0x3024),
              ret(57, 0x3040, 0x2024), ret(60, 0x2040, 0x1014)])
    assert functions() == {"f": (3, 48, 60), "g": (1, 12, 47), "main": (0, 0, 60)}
    assert rows("caller") == [(1, 13, 60, "f", "main"), (1, 15, 35, "f", "g"),
                              (1, 20, 20, "f", "f"), (1, 12, 47, "g", "f")]
    assert rows("callee") == [(1, 12, 47, "f", "g"), (1, 20, 20, "f", "f"),
                              (1, 13, 60, "main", "f"), (1, 15, 35, "g", "f")]


@pytest.mark.parametrize("symbols", [True, False])
def test_a_branch_around_a_recursive_call_is_no_return(symbols):
    imported([call(0, 0x1010, 0x2000), call(10, 0x2020, 0x2000), jump(12, 0x2010, 0x2024),
              call(14, 0x2028, 0x3000), ret(20, 0x3000, 0x202c), ret(30, 0x2040, 0x2024),
              ret(50, 0x2040, 0x1014)], symbols=symbols)
    assert sorted((stack.count(";"), cycles) for stack, cycles in folded().items()) == [
        (2, 30), (3, 14), (4, 6)]


@pytest.mark.parametrize("kind", ["JUMP", "JUMPR", "JUMPNEW"])
def test_a_tail_call_is_a_call_that_returns_for_both(kind):
    imported([call(0, 0x1010, 0x2000), jump(10, 0x2020, 0x3000, kind), jump(15, 0x3010, 0x3000),
              ret(40, 0x3040, 0x1014), mark(45)])
    assert functions() == {"f": (1, 10, 40), "g": (1, 30, 30), "main": (0, 5, 45)}


def test_without_symbols_a_tail_call_needs_a_target_that_was_called():
    imported([call(0, 0x1010, 0x3000), ret(5, 0x3040, 0x1014), call(5, 0x1014, 0x2000),
              jump(10, 0x2010, 0x2800), jump(15, 0x2820, 0x3000), ret(40, 0x3040, 0x1018)],
             symbols=False)
    assert functions() == {"0x3000": (2, 30, 30), "0x2000": (1, 10, 35), "[unknown]": (0, 0, 40)}


def test_a_cycle_of_tail_calls_does_not_deepen_the_stack():
    hops = [jump(10 * i, *((0x2010, 0x3000) if i % 2 else (0x3010, 0x2000))) for i in range(1, 201)]
    imported([call(0, 0x1010, 0x2000), *hops, ret(2010, 0x2020, 0x1014), mark(2011)])
    assert functions() == {"f": (101, 1010, 2010), "g": (100, 1000, 1000), "main": (0, 1, 2011)}
    assert {row[3:]: row[0] for row in rows("caller")} == {
        ("f", "main"): 1, ("f", "g"): 100, ("g", "f"): 100}
    assert max(stack.count(";") for stack in folded()) == 3


@pytest.mark.parametrize("symbols", [True, False])
@pytest.mark.parametrize("kind", ["JUMPR", "JUMP", "JUMPNEW", "DEALLOC_RETURN"])
def test_any_jump_to_the_packet_after_a_call_returns(kind, symbols):
    imported([call(0, 0x1010, 0x2000), jump(10, 0x2020, 0x1014, kind),
              call(20, 0x1020, 0x2000), jump(25, 0x2020, 0x1030, kind), mark(50)], symbols=symbols)
    assert sorted(functions().values()) == [(0, 35, 50), (2, 15, 15)]


def test_a_callee_right_after_its_call_does_not_return_by_jumping_in_itself():
    imported([call(0, 0x1ff8, 0x2000), jump(10, 0x2000, 0x2008), ret(30, 0x2010, 0x1ffc)],
             symbols=False)
    assert functions()["0x2000"] == (1, 30, 30)


@pytest.mark.parametrize("symbols", [True, False])
def test_longjmp_leaves_several_calls(symbols):
    imported([call(0, 0x1010, 0x2000), call(10, 0x2010, 0x3000), call(20, 0x3010, 0x4000),
              jump(30, 0x4010, 0x1100 if symbols else 0x1014, "JUMPR"), mark(100)], symbols=symbols)
    assert sorted(functions().values()) == [(0, 70, 100), (1, 10, 10), (1, 10, 20), (1, 10, 30)]


def test_a_log_that_starts_in_the_middle_of_calls():
    log = [mark(1000), ret(1010, 0x3040, 0x2024), call(1015, 0x2030, 0x3000),
           ret(1035, 0x3040, 0x2034), jump(1040, 0x2050, 0x1014, "JUMPR"), mark(1100)]
    assert imported(log) == ""
    assert functions() == {"main": (0, 60, 100), "g": (1, 30, 30), "f": (0, 10, 40)}
    assert folded() == {f"{ROOT_FRAME};main": 60, f"{ROOT_FRAME};main;f": 10,
                        f"{ROOT_FRAME};main;f;g": 30}
    imported(log, symbols=False)
    assert functions() == {"[unknown]": (0, 80, 100), "0x3000": (1, 20, 20)}


def test_a_log_that_starts_in_a_handler():
    imported([mark(0), rte(30, 0x8040, 0x2010), ret(50, 0x2020, 0x1014), mark(55)])
    assert functions() == {"isr": (0, 30, 30), "f": (0, 20, 20), "main": (0, 5, 25)}


def test_missing_returns_are_mended_by_the_next_pc_and_reported():
    said = imported([call(0, 0x1010, 0x2000), call(10, 0x1020, 0x3000), call(30, 0x1030, 0x2000),
                     mark(35)])
    assert "no COF events" in said
    assert functions() == {"g": (1, 20, 20), "f": (2, 15, 15), "main": (0, 0, 35)}


def test_nested_handlers_are_not_charged_to_what_they_interrupt():
    imported([call(0, 0x1010, 0x2000), event("INTA", 95, INT=3), trap(90, 7, 0x2014),
              interrupt(100, 3, 0x9010), call(110, 0x8010, 0x3000), event("INTA", 112, 1, INT=1),
              event("INTA", 115, INT=1), interrupt(120, 1, 0x3008), rte(127, 0x8020, 0x3008),
              ret(140, 0x3040, 0x8014), rte(145, 0x8020, 0x9010), rte(150, 0x9020, 0x2014),
              event("INTA", 160, INT=3), interrupt(172, 3, 0x2020), rte(176, 0x8020, 0x2020),
              interrupt(180, 4, 0x2020), rte(181, 0x8020, 0x2020), event("INTA", 190, INT=9),
              ret(200, 0x2040, 0x1014)])
    assert functions() == {"f": (1, 135, 135), "isr": (4, 27, 50), "g": (1, 23, 23),
                           "svc": (1, 15, 15), "main": (0, 0, 135)}
    assert list(stats(REPORT, "hexagon_interrupt_sum")[0])[:4] == [
        "Interrupt", "Count", "Avg Latency", "Max Latency"]
    assert rows("interrupt") == [(3, 2, 8.5, 12, 42, 21, 38, 2), (1, 1, 8, 8, 7, 7, 7, 2),
                                 (4, 1, None, None, 1, 1, 1, 0),
                                 (9, 0, None, None, 0, None, None, 1)]
    assert rows("trap") == [(7, 1, 15, 15, 15)]
    assert folded()["Hardware thread 0;[interrupt 3];isr;g"] == 23


def test_an_rte_to_an_outer_return_address_leaves_both_handlers():
    imported([call(0, 0x1010, 0x2000), trap(10, 1, 0x2014), interrupt(15, 2, 0x9010),
              rte(22, 0x8020, 0x2014), mark(30)])
    assert functions() == {"f": (1, 18, 18), "isr": (1, 7, 7), "svc": (1, 5, 5), "main": (0, 0, 18)}


def test_latencies_hold_in_a_dump_of_interrupts_alone():
    log = [line for i in range(60000)
           for line in (event("INTA", 10 * i, INT=5), interrupt(10 * i + 3, 5, 0x1000))]
    assert "no RTE events" in imported(log, symbols=False)
    assert rows("interrupt")[0][:4] == (5, 60000, 3, 3)


def test_a_thread_keeps_its_calls_as_it_moves_and_is_not_charged_meanwhile():
    imported([switch(0, 1, "audio, left"), switch(0, 3, "idle", th=1), call(10, 0x1010, 0x2000),
              switch(30, 2, "control"), call(35, 0x1020, 0x3000),
              switch(70, 1, "audio, left", th=1), ret(80, 0x2040, 0x1014, th=1),
              ret(90, 0x3040, 0x1024), mark(100)])
    assert functions() == {"[unknown]": (0, 70, 70), "g": (1, 55, 55), "main": (0, 45, 130),
                           "f": (1, 30, 30)}
    assert rows("thread") == [(70, 1, 0, 70, "0x3", "0x0", "idle"),
                              (70, 1, 70, 0, "0x2", "0x0", "control"),
                              (60, 2, 30, 30, "0x1", "0x0", "audio, left")]
    assert {row["Name"]: int(row["Running (ns)"]) for row in stats(REPORT, "thread_sum")} == {
        "idle": 70, "control": 70, "audio, left": 60}


def test_a_thread_that_appears_elsewhere_has_left_its_hardware_thread():
    imported([switch(0, 1, "a"), call(10, 0x1010, 0x2000), switch(30, 1, "a", th=2),
              ret(50, 0x2040, 0x1014, th=2)])
    assert functions()["f"] == (1, 40, 40)
    assert rows("thread") == [(50, 2, 30, 20, "0x1", "0x0", "a")]


def test_a_handler_that_switches_threads_goes_on_until_its_rte():
    imported([switch(0, 1, "a"), call(0, 0x1010, 0x2000), interrupt(20, 0, 0x2010),
              switch(25, 2, "b"), rte(32, 0x8020, 0x3000), trap(60, 1, 0x3014),
              switch(62, 1, "a"), rte(70, 0x9020, 0x2010), ret(100, 0x2040, 0x1014)])
    assert functions() == {"f": (1, 50, 50), "g": (0, 28, 28), "isr": (1, 12, 12),
                           "svc": (1, 10, 10), "main": (0, 0, 50)}


def test_a_thread_that_is_switched_out_inside_a_handler_takes_it_along():
    imported([switch(0, 1, "a"), call(0, 0x1010, 0x2000), trap(20, 1, 0x2014), switch(25, 2, "b"),
              call(30, 0x1020, 0x3000), ret(60, 0x3040, 0x1024), switch(70, 9, "idle"),
              switch(80, 1, "a", th=1), rte(83, 0x9020, 0x2014, th=1),
              ret(90, 0x2040, 0x1014, th=1)])
    assert functions() == {"g": (1, 30, 30), "f": (1, 27, 27), "main": (0, 15, 72),
                           "svc": (1, 8, 8), "[unknown]": (0, 20, 20)}
    assert rows("trap") == [(1, 1, 8, 8, 8)]


def test_a_destroyed_threads_number_may_be_used_again():
    imported([switch(0, 1, "first"), call(0, 0x1010, 0x2000), event("SWTD", 10, SWT=1),
              switch(15, 1, "second"), call(20, 0x1010, 0x3000), mark(50)])
    assert [(row[0], row[-1]) for row in rows("thread")] == [(35, "second"), (15, "first")]
    assert folded() == {"first;main;f": 15, "second;main": 5, "second;main;g": 30}


def test_nothing_is_charged_while_a_hardware_thread_waits():
    imported([call(0, 0x1010, 0x2000), event("HTSC", 10, T0="WAIT", T1="OFF"),
              interrupt(500, 2, 0x2010), rte(505, 0x8020, 0x2010), event("HTSC", 510, T0="DEBUG"),
              event("HTSC", 900, T0="RUN"), ret(903, 0x2040, 0x1014)])
    assert functions() == {"f": (1, 18, 18), "isr": (1, 5, 5), "main": (0, 0, 18)}


def test_each_address_space_has_its_own_symbols():
    write_elf("audio.elf", {"main": 0x1000, "mix": 0x2000})
    write_elf("video.elf", {"main": 0x1000, "scale": 0x2000})
    write_elf("kernel@1.elf", {"syscall": 0x9000})
    write_log([switch(0, 1, "a", asid=5), switch(0, 1, "v", th=1, asid=0x1f),
               call(10, 0x1010, 0x2000), call(25, 0x1010, 0x2000, th=1), trap(30, 0, 0x2010),
               trap(38, 0, 0x2010, th=1), jump(39, 0x9000, 0x9040), rte(40, 0x9040, 0x2010)])
    said = weft_import("--symbols", "kernel@1.elf", "--symbols", "audio.elf@5",
                       "--symbols=video.elf@0x1F", "--symbols", "audio.elf@6", "run.log")
    assert functions() == {"main in video.elf": (0, 25, 38), "mix": (1, 20, 20),
                           "scale": (1, 13, 13), "syscall": (2, 12, 12),
                           "main in audio.elf": (0, 10, 30)}
    assert said.count("\n") == 1 and "audio.elf; is it the program that ran with that ASID" in said


def test_cache_accesses_by_function_pc_symbol_and_way():
    write_elf("prog.elf", variables=[("table", 0x100000, 0x100), ("flag", 0x100100, 4)])
    write_log([call(0, 0x1010, 0x2000), access("DC_MISS_R", 1, 0x2004, 0x100000, 1),
               access("L2_MISS_R", 1, 0x2004, 0x100000, 7),
               access("DC_HIT_R", 2, 0x2004, 0x1000fc, 1),
               access("DC_HIT_R", 3, 0x2004, 0x1000f0, 1),
               access("DC_MISS_W", 4, 0x2008, 0x100100, 2),
               access("L2_HIT_F", 5, 0x2020, 0x2020, 7), ret(6, 0x2040, 0x1014),
               # The packet that returned also stored.
               access("DC_HIT_W", 6, 0x2040, 0x100104, 2),
               access("DC_HIT_W", 7, 0x1014, 0x100103, 0)])
    weft_import("--symbols", "prog.elf", "run.log")
    assert rows("func") == [(1, 6, 6, 3, 2, "f"), (0, 1, 7, 1, 0, "main")]
    data = "D-cache"
    assert rows("cache") == [(data, 2, 1, 1, 1, None, None, 40, "f"),
                             (data, 0, 0, 1, 0, None, None, 0, "main"),
                             ("L2", 0, 1, 0, 0, 1, 0, 50, "f")]
    assert rows("cache_pc")[:2] == [(data, 2, 1, 0, 0, None, None, 33.3, "0x2004", None, "f"),
                                    (data, 0, 0, 0, 1, None, None, 100, "0x2008", None, "f")]
    assert [row[1:5] + row[8:] for row in rows("cache_data") if row[0] == data] == [
        (2, 1, 0, 0, "0x100000", 256, "table"), (0, 0, 1, 1, "0x100100", 4, "flag"),
        (0, 0, 1, 0, None, None, "[no symbol]")]
    assert [row[1:5] + row[8:] for row in rows("cache_way")] == [
        (2, 1, 0, 0, 1), (0, 0, 1, 1, 2), (0, 0, 1, 0, 0), (0, 1, 0, 0, 7)]
    weft_import("run.log")
    assert rows("func") == [(1, 6, 6, 2, 2, "0x2000"), (0, 1, 7, 2, 0, "[unknown]")]


def test_tlb_refills_by_page():
    imported([event("DTLB_MISS", 10, VA=0x100abc), event("ITLB_MISS", 12, VA=0x100000),
              event("DTLB_MISS", 15, 1, VA=0x100010), event("DTLB_WRITE", 40, VA=0x100000, IDX=3),
              event("DTLB_MISS", 50, VA=0x100abc), event("DTLB_WRITE", 60, VA=0x100abc, IDX=4),
              event("ITLB_WRITE", 61, VA=0x5000, IDX=0),
              # A page of 1 MiB.
              event("DTLB_MISS", 70, VA=0x234567), event("DTLB_WRITE", 77, VA=0x200000, IDX=5)])
    assert rows("tlb") == [(3, 2, 40, 20, 30, "D-TLB", "0x0", "0x100000"),
                           (1, 1, 7, 7, 7, "D-TLB", "0x0", "0x234000"),
                           (1, 0, 0, None, None, "I-TLB", "0x0", "0x100000"),
                           (0, 1, 0, None, None, "I-TLB", "0x0", "0x5000")]


def test_hardware_loops_and_their_trips():
    def inner(*cycles):
        return [jump(cycle, 0x2030, 0x2020, "ENDLOOP0") for cycle in cycles]

    imported([call(0, 0x1010, 0x2000), *inner(4, 8, 12), jump(20, 0x2040, 0x2010, "ENDLOOP1"),
              *inner(24), interrupt(25, 1, 0x2024), rte(125, 0x8020, 0x2024), *inner(128),
              # The outer loop falls through, and both are set up again.
              jump(140, 0x2050, 0x2008), *inner(150),
              # The inner one is left early, and begun anew.
              jump(152, 0x2024, 0x2060), jump(153, 0x2060, 0x2018), *inner(160),
              call(161, 0x2024, 0x3000), ret(170, 0x3000, 0x2028), *inner(172),
              ret(180, 0x2070, 0x1014)])
    assert rows("loop") == [(4, 12, 2, 3, 4, 6, 0, "0x2020", "0x2030", None, "f"),
                            (1, 2, 2, 2, 2, None, 1, "0x2010", "0x2040", None, "f")]


def test_events_are_counted_by_hardware_thread():
    imported([mark(0), mark(1, th=5), mark(2, th=5), event("BUS_READ", 3, PA=0x10)])
    assert list(stats(REPORT, "hexagon_event_sum")[0]) == ["Count", "TH0", "TH5", "Event"]
    assert rows("event") == [(3, 1, 2, "SP"), (1, 1, 0, "BUS_READ")]
    assert "4 events in all, 2 on TH0, 2 on TH5." in weft("stats", REPORT).stdout


def test_the_clock_changes_times_but_not_cycles():
    imported([call(600, 0x1010, 0x2000), ret(1500, 0x2040, 0x1014), mark(1501)], "--clock-mhz",
             "600")
    assert functions()["f"] == (1, 900, 900)
    assert sql(REPORT, "SELECT start, end FROM WEFT_HEXAGON_CALLS LIMIT 1") == [(1000, 2500)]
    assert sql(REPORT, "SELECT rawTimestamp, timestamp FROM GENERIC_EVENTS") == [
        (600, 1000), (1500, 2500), (1501, 2501)]
    assert functions("--filter-time", "2us/")["f"] == (0, 300, 300)


def random_run(chance, length):
    """A log, and for each cycle and hardware thread the stack that a plain simulation is in."""
    entries = {"f": 0x2000, "g": 0x3000, "h": 0x4000, "main": 0x1000, "isr": 0x8000}
    stacks = {number: [("main", None)] for number in range(4)}
    seated, handlers, log, truth = [0, 1], [[], []], [], []
    for th in 0, 1:
        log.append(switch(0, th, f"t{th}", th))
    for cycle in range(length):
        for th in 0, 1:
            stack = handlers[th][-1] if handlers[th] else stacks[seated[th]]
            pc, choice = entries[stack[-1][0]] + 0x100 * chance.randint(1, 9), chance.random()
            called = None
            if choice < 0.3 and len(stack) < 8:
                called = chance.choice("fgh")
                log.append(call(cycle, pc, entries[called], th))
                stack.append((called, pc + chance.choice((4, 8, 12, 16))))
            elif choice < 0.6 and len(stack) > 1:
                kind = chance.choice(("JUMPR_R31", "JUMPR"))
                log.append(jump(cycle, pc, stack.pop()[1], kind, th))
            elif choice < 0.7 and handlers[th] and len(stack) == 1:
                log.append(rte(cycle, pc, handlers[th].pop()[0][1], th))
            elif choice > 0.98 and len(handlers[th]) < 3:
                called = "isr"
                log.append(interrupt(cycle, 1, pc, th=th))
                handlers[th].append([("isr", pc)])
            elif 0.9 < choice < 0.95 and not handlers[th]:
                seated[th] = chance.choice([number for number in stacks if number not in seated])
                log.append(switch(cycle, seated[th], f"t{seated[th]}", th))
            stack = handlers[th][-1] if handlers[th] else stacks[seated[th]]
            truth.append((cycle, called, [name for name, _ in stack]))
    return [*log, mark(length)], truth


@pytest.mark.parametrize("seed", range(3))
def test_any_stretch_of_a_random_run_agrees_with_a_plain_simulation(seed):
    chance = random.Random(seed)
    log, truth = random_run(chance, 3000)
    assert imported(log) == ""
    for start, end in [(0, 3000), *(sorted(chance.sample(range(3000), 2)) for _ in range(3))]:
        calls = Counter(called for cycle, called, _ in truth if start <= cycle <= end and called)
        inside = [names for cycle, _, names in truth if start <= cycle < end]
        own = Counter(names[-1] for names in inside)
        total = Counter(name for names in inside for name in set(names))
        assert functions("--filter-time", f"{start}/{end}") == {
            name: (calls[name], own[name], total[name]) for name in total | calls}


def test_accesses_name_a_thread_without_calls_if_they_agree():
    idling = [access("DC_HIT_R", 0, 0x2010), access("DC_HIT_R", 30, 0x2020), mark(50)]
    imported(idling)
    assert functions() == {"f": (0, 50, 50)}
    imported(idling + [access("DC_HIT_R", 60, 0x3010), access("DC_HIT_R", 70, 0x3010)])
    assert functions() == {"[unknown]": (0, 70, 70), "f": (0, 0, 0), "g": (0, 0, 0)}


@pytest.mark.heavy
def test_totals_hold_when_there_are_too_many_paths_to_remember():
    log, count = [], 600
    for outer in range(count):
        entry = 0x100000 + 0x100 * outer
        log.append(call(len(log), 0x1010, entry))
        for inner in range(count):
            log.append(call(len(log), entry + 0x20, 0x200000 + 0x100 * inner))
            log.append(ret(len(log), 0x200020 + 0x100 * inner, entry + 0x24))
        log.append(ret(len(log), entry + 0x40, 0x1014))
    imported(log, symbols=False)
    assert Counter(functions().values()) == {(count, count, count): count,
                                             (1, count + 1, 2 * count + 1): count,
                                             (0, count - 1, len(log) - 1): 1}
