"""python_work.py ROUNDS: pure Python, 30 frames deep. Prints its seconds, then light's share."""

import sys
import time
from collections.abc import Callable

DEPTH = 30


def light() -> None:
    total = 0
    for number in range(20_000):
        total += number % 7


def heavy() -> None:
    total = 0
    for number in range(60_000):
        total += number % 7


def callers() -> Callable[[Callable[[], None]], None]:
    """Each is a function of its own, since recursion would be easier for a profiler."""
    names: dict[str, Callable[[Callable[[], None]], None]] = {}
    source = "def level0(work): work()\n" + "".join(
        f"def level{n}(work): level{n - 1}(work)\n" for n in range(1, DEPTH - 3)
    )
    exec(source, names)
    return names[f"level{DEPTH - 4}"]


def main() -> None:
    descend, spent = callers(), {light: 0.0, heavy: 0.0}
    start = time.perf_counter()
    for _ in range(int(sys.argv[1])):
        for work in spent:
            before = time.thread_time()
            descend(work)
            spent[work] += time.thread_time() - before
    print("measured:", time.perf_counter() - start, spent[light] / sum(spent.values()))


main()
