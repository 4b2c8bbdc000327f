"""`weft why` on Python programs that plant the answer. Lines that it must name end in "# MARK"."""

from pathlib import Path
from textwrap import dedent

import pytest
from harness import longer_and_longer, weft
from pythons import DEBIANS, each_python, python
from recording import program
from why_answer import read_answer


def why(source, *flags, version=DEBIANS, status=0):
    Path("app.py").write_text(dedent(source))
    weft("profile", "-f", "true", "-o", "run", *flags, python(version), "app.py", status=status)
    answer = read_answer(weft("why", "run").stdout)
    print(answer.text)
    answer.text = " ".join(answer.text.split())
    return answer


def at(mark):
    lines = Path("app.py").read_text().splitlines()
    return f"app.py:{next(i for i, line in enumerate(lines, 1) if line.endswith(f'# {mark}'))}"


def advises(answer, *words):
    return any(all(word in line.text for word in words) for line in answer.advice)


def waited(answer, *words):
    return any(all(word in line.text for word in words) for line in answer.waits)


def test_the_users_line_and_the_library_that_it_called():
    answer = why("""
        import statistics
        class Model:
            def score(self, values):
                total = 0
                for _ in range(12):
                    total += statistics.variance(values)  # call
                return total
        def count():
            n = 0
            while n < 3_000_000: n += 1  # loop
            return n
        Model().score([i / 7 for i in range(20_000)])
        count()
    """)
    path = [line.text for line in answer.path]
    assert f"computing in Model.score ({at('call')}, in statistics.variance)" in path
    assert f"computing in count ({at('loop')})" in path
    assert "python3" not in " ".join(line.text for line in answer.advice)


def test_an_installed_program_is_named_by_its_own_package():
    package = Path("env/lib/python3.11/site-packages/tool")
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("def main():\n    work()\n"
                                         "def work():\n    for _ in range(10_000_000): pass\n")
    Path("env/bin").mkdir()
    Path("env/bin/tool").write_text("from tool import main\nmain()\n")
    weft("profile", "-o", "run", "-e", f"PYTHONPATH={package.parent.resolve()}", python(),
         Path("env/bin/tool").resolve())
    assert read_answer(weft("why", "run").stdout).first_on_path == (
        "computing in work (tool/__init__.py:4)")


def test_who_held_the_gil_and_who_lost_by_it():
    answer = why("""
        import threading, time
        def hog():
            while True: sum(range(20_000))  # hog
        def serve():
            for _ in range(60):
                time.sleep(0.001)  # serve
        threading.Thread(target=hog, name="hog-thread", daemon=True).start()
        threading.Thread(target=serve, name="serve-thread").start()
    """)
    assert f"while it was held in hog ({at('hog')}), by thread hog-thread" in answer.text
    assert f"lost by thread serve-thread, mostly in serve ({at('serve')})" in answer.text
    assert advises(answer, "GIL", "hog (", "processes")


@each_python
@pytest.mark.parametrize("take", ["with lock: hold()", "lock.acquire(); hold(); lock.release()"])
def test_a_lock_is_not_the_gil(take, version):
    # Without a GIL, a thread yields 40 times before it waits for a lock. On a busy machine each
    # yield lasts a time slice, so the lock would be free again before anyone had waited for it.
    no_yield = program("no_yield.c", "-shared", "-fPIC")
    answer = why(f"""
        import threading, time
        lock = threading.Lock()
        def hold():
            time.sleep(0.03)  # hold
        def record():
            for _ in range(5):
                {take}  # take
        threads = [threading.Thread(target=record) for _ in range(3)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
    """, "-e", f"LD_PRELOAD={no_yield}", version=version)
    assert f"hold ({at('hold')})" in answer.first_on_path
    asleep = sum(line.ns for line in answer.path if f"hold ({at('hold')})" in line.text)
    assert asleep > 14 * 30e6, "also those after a thread took the lock back from its waiter"
    assert waited(answer, f"record ({at('take')}) waited", "held by", f"hold ({at('hold')})")
    assert advises(answer, "lock", "record (") and not advises(answer, "GIL")


HANDOVERS = {
    "queue.Queue.get": "q = queue.Queue(); start(lambda: q.put(produce())); q.get()",
    "threading.Thread.join": "start(produce).join()",
    "concurrent.futures.Future.result": "futures.ThreadPoolExecutor().submit(produce).result()",
    "concurrent.futures.Future.result ": "futures.ProcessPoolExecutor(1).submit(produce).result()",
    # A pool that is left open can deadlock with its own __del__ when Python 3.14t exits.
    "multiprocessing.Pool.apply": "with multiprocessing.Pool(1) as pool: pool.apply(produce)",
}


@each_python
@pytest.mark.parametrize("call", HANDOVERS)
def test_the_work_that_a_result_was_awaited_from(call, version):
    answer = why(f"""
        import multiprocessing, queue, threading
        from concurrent import futures
        def start(target):
            thread = threading.Thread(target=target)
            thread.start()
            return thread
        def produce():
            for _ in range(20_000_000): pass  # work
        def consume():
            {HANDOVERS[call]}  # wait
        if __name__ == "__main__": consume()
    """, version=version)
    assert f"computing in produce ({at('work')})" in answer.first_on_path
    assert waited(answer, f"consume ({at('wait')}, in {call.strip()}) waited",
                  f"produce ({at('work')})")
    assert not advises(answer, "GIL")


def test_a_long_wait_keeps_its_cause_among_many_other_locks():
    """Some of them share its slot in the probe's table of waiters."""
    answer = why("""
        import threading, time
        done = threading.Event()
        def churn():
            time.sleep(0.2)
            for lock in [threading.Lock() for _ in range(100_000)]:
                with lock: pass
            time.sleep(0.01)
            done.set()
        threading.Thread(target=churn).start()
        done.wait()
    """)
    assert waited(answer, "in threading.Event.wait) waited", "signalled by churn (")
    assert "inferred" not in answer.text


def hang(source, expected, version=DEBIANS):
    for seconds in longer_and_longer(0.8):
        answer = why(source, "-d", seconds, version=version, status=None)
        if expected in answer.text:
            return answer


@each_python
def test_a_deadlock_of_with_blocks_is_a_cycle(version):
    """The text of the two blocks is the same, and a third lock was held earlier."""
    answer = hang("""
        import threading
        both = threading.Barrier(2)
        class Account:
            def __init__(self): self.lock = threading.Lock()
        def transfer(source, target):
            with threading.Lock(), threading.Lock(): pass
            with source.lock:
                both.wait()
                try: take(target)
                finally: pass
        def take(account):
            with account.lock: pass  # take
        a, b = Account(), Account()
        threading.Thread(target=transfer, args=(a, b)).start()
        transfer(b, a)
    """, "Deadlock", version)
    assert answer.text.count(f"in take ({at('take')}), waits for a lock that") == 2


def test_a_deadlock_whose_holders_are_unknown_is_shown_as_its_waiters():
    answer = hang("""
        import queue, threading
        requests, replies = queue.Queue(), queue.Queue()
        def answer():
            replies.put(requests.get())  # answer
        threading.Thread(target=answer, name="server").start()
        replies.get()  # ask
    """, "Deadlock")
    assert f"thread server waits in answer ({at('answer')}, in queue.Queue.get)" in answer.text
    assert f"the main thread waits in <module> ({at('ask')}, in queue.Queue.get)" in answer.text


def test_a_lock_that_is_held_during_a_join():
    answer = hang("""
        import threading
        lock = threading.Lock()
        def flush():
            with lock: pass  # take
        with lock:
            thread = threading.Thread(target=flush)
            thread.start()
            thread.join()  # join
    """, "Deadlock")
    assert f"flush ({at('take')}) for a lock held by the main thread" in answer.text
    assert f"waits in <module> ({at('join')}, in threading.Thread.join)" in answer.text


def test_a_large_result_is_time_in_a_pipe():
    answer = why("""
        import multiprocessing
        with multiprocessing.get_context("fork").Pool(1) as pool:
            for _ in range(6): pool.apply(bytes, [40_000_000])
    """)
    assert answer.not_known_ns < sum(line.ns for line in answer.path) / 10
    assert any("I/O: write in worker (pool.py" in line.text for line in answer.path)


@pytest.mark.parametrize("work", ["time.sleep(0.1)", "sum(range(12_000_000))"])
def test_the_call_that_blocks_an_event_loop(work):
    answer = why(f"""
        import asyncio, time
        async def handle():
            await asyncio.sleep(0.02)
            {work}  # blocks
        async def main():
            await asyncio.gather(*[handle() for _ in range(3)])
        asyncio.run(main())
    """)
    assert f"handle ({at('blocks')}, blocking the event loop)" in answer.first_on_path
    assert advises(answer, "handle (", "asyncio.to_thread")


def test_a_loop_that_only_awaits_is_not_blocked():
    answer = why("""
        import asyncio, time
        async def main():
            await asyncio.sleep(0.1)
            await asyncio.to_thread(time.sleep, 0.1)
        asyncio.run(main())
    """)
    assert "in asyncio.run" in answer.text and "blocking" not in answer.text


def test_garbage_collection():
    answer = why("""
        import gc
        kept = [[] for _ in range(200_000)]
        def tidy():
            for _ in range(50): gc.collect()  # collect
        tidy()
    """)
    assert answer.first_on_path == f"computing in tidy ({at('collect')}, in garbage collection)"
    assert advises(answer, "garbage", "tidy (")


def test_an_import_is_named_by_the_module_that_was_asked_for():
    packages = Path("site-packages").resolve()
    (packages / "heavy").mkdir(parents=True)
    (packages / "heavy/__init__.py").write_text("import heavy.tables\n")
    (packages / "heavy/tables.py").write_text("for _ in range(8_000_000): pass\n")
    answer = why("import heavy  # import", "-e", f"PYTHONPATH={packages}")
    assert answer.first_on_path == f"computing in <module> ({at('import')}, importing heavy)"
    assert advises(answer, "Import less", "heavy")
