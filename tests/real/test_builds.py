"""Builds with one slow source file among several."""

import re

UNITS = [f"unit{number}" for number in range(8)]
SLOW = "unit5"


def write_sources(case):
    for unit in UNITS:
        (case.folder / f"{unit}.c").write_text("".join(
            f"int {unit}_{i}(int *a, int n) {{ int s = 0; "
            f"for (int i = 0; i < n; i++) s += a[i] * {i + 3} ^ i; return s; }}\n"
            for i in range(150 if unit == SLOW else 2)))


def slowest(seconds, source):
    others = max(time for unit, time in seconds.items() if unit != SLOW)
    assert seconds[SLOW] > 3 * others, seconds
    return f"{source}: {SLOW}.c takes {seconds[SLOW]:.2f} s, and the next {others:.2f} s"


def assert_names_the_slow_file(answer):
    assert re.findall(r"(unit\d)\.c", answer.text)[:1] == [SLOW]


def plant_in_make(case):
    write_sources(case)
    (case.folder / "Makefile").write_text(
        f"all.a: {' '.join(unit + '.o' for unit in UNITS)}\n\tar rc $@ $^\n"
        "%.o: %.c\n\t/usr/bin/time -a -o times -f '$* %e' cc -O3 -c $<\n")
    case.profile("env", "-u", "MAKEFLAGS", "make", "-j2")
    rows = map(str.split, case.read("times").splitlines())
    return slowest({unit: float(time) for unit, time in rows}, "time")


def test_make(case):
    assert_names_the_slow_file(case.why(plant_in_make))


def plant_in_ninja(case):
    write_sources(case)
    (case.folder / "build.ninja").write_text(
        "rule cc\n  command = cc -O3 -c $in\nrule ar\n  command = ar rc $out $in\n"
        + "".join(f"build {unit}.o: cc {unit}.c\n" for unit in UNITS)
        + f"build all.a: ar {' '.join(unit + '.o' for unit in UNITS)}\n")
    case.profile("ninja", "-j2")
    rows = re.findall(r"^(\d+)\t(\d+)\t\d+\t(\w+)\.o", case.read(".ninja_log"), re.MULTILINE)
    return slowest({unit: (int(end) - int(start)) / 1000 for start, end, unit in rows},
                   ".ninja_log")


def test_ninja(case):
    assert_names_the_slow_file(case.why(plant_in_ninja))
