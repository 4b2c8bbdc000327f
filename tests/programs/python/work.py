"""work.py CASE [ARGUMENT...]: Python whose stacks are known. Each runs for a set CPU time."""

import ctypes
import gc
import os
import sys
import threading
import time


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(5000):
            pass


def pairs(library):
    """Two functions take turns every 100 microseconds, inside a call back from C."""
    spin = ctypes.PyDLL(library)

    def left():
        spin.spin_left(100)

    def right():
        spin.spin_right(100)

    def alternate():
        end = time.thread_time() + 0.4
        while time.thread_time() < end:
            for _ in range(10):
                left()
                right()

    spin.call_back(ctypes.CFUNCTYPE(None)(alternate))


class Outer:
    class Inner:
        @staticmethod
        def größe():
            time.sleep(0.002)  # in a method


def numbers():
    time.sleep(0.002)  # in a generator
    yield 1


async def inner_task():
    time.sleep(0.002)  # in a coroutine


async def outer_task():
    await inner_task()


def descend(depth, function, *arguments):
    return descend(depth - 1, function, *arguments) if depth else function(*arguments)


def in_child():
    burn(0.03)
    time.sleep(0.002)  # in a child


def stuck(lock):
    lock.acquire()  # never returns


def waiter(lock):
    lock.acquire()


def waker(lock, thread):
    def is_waiting():
        with open(f"/proc/self/task/{thread.native_id}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[0] == "S"

    while not all(time.sleep(0.002) or is_waiting() for _ in range(5)):
        pass
    lock.release()  # the wake


def shapes():
    import multiprocessing

    Outer.Inner.größe()
    list(numbers())
    for _ in outer_task().__await__():
        pass
    descend(300, time.sleep, 0.002)
    for index in range(20):
        text = "\n" * (index % 3) + "def made(): time.sleep(0.0002)\nmade()"
        exec(compile(text, f"<made {index:02}>", "exec"), {"time": time})
        gc.collect(0)

    locks = [threading.Lock(), threading.Lock()]
    for lock in locks:
        lock.acquire()
    threading.Thread(target=stuck, args=locks[:1], name="stuck for good", daemon=True).start()
    thread = threading.Thread(target=waiter, args=locks[1:], name="a name longer than 15 字")
    vars(thread)  # which gives it a dict
    thread.start()
    waker(locks[1], thread)
    thread.join()
    for method in "fork", "spawn":
        child = multiprocessing.get_context(method).Process(target=in_child)
        child.start()
        child.join()


def light():
    burn(0.002)


def heavy():
    burn(0.006)


def in_kernel(file):
    os.read(file, 1 << 20)


def shares(seconds, with_kernel=False):
    """Prints the CPU time of each function."""
    file = os.open("/dev/urandom", os.O_RDONLY)
    calls = [(light,), (heavy,), *([(in_kernel, file)] if with_kernel else [])]
    spent = {function.__name__: 0.0 for function, *_ in calls}
    while sum(spent.values()) < float(seconds):
        for function, *arguments in calls:
            start = time.thread_time()
            descend(28, function, *arguments)
            spent[function.__name__] += time.thread_time() - start
    for name, total in spent.items():
        print(name, total)


def brief_threads():
    for _ in range(400):
        thread = threading.Thread(target=burn, args=[0.0005])
        thread.start()
        thread.join()


def collect():
    lists = [[] for _ in range(200_000)]
    end = time.thread_time() + 0.15
    while time.thread_time() < end:
        gc.collect()
    burn(0.05)
    return lists


def sleeps():
    """Python would try again by itself, so libc is called directly."""
    libc = ctypes.CDLL(None)
    results = set()
    for _ in range(1500):
        burn(0.0001)
        results |= {libc.usleep(1), libc.poll(None, 0, 0)}
    print(results)


def deaf():
    """Blocks the sampler's signal past libc, with a short queue for it."""
    import resource

    resource.setrlimit(resource.RLIMIT_SIGPENDING, (1024, 1024))

    def run():
        number = {"x86_64": 14, "aarch64": 135}[os.uname().machine]
        ctypes.CDLL(None).syscall(number, 0, ctypes.byref(ctypes.c_uint64(1 << 32)), None, 8)
        burn(0.3)

    for function in run, lambda: burn(0.3):
        thread = threading.Thread(target=function)
        thread.start()
        thread.join()
    print("done")


def unruly():
    """What a process may do to itself while it is sampled."""
    import faulthandler
    import signal

    faulthandler.enable()
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
    for _ in range(3):
        threading.Thread(target=burn, args=[100], daemon=True).start()
    os.setuid(os.getuid())
    burn(0.03)
    signal.setitimer(signal.ITIMER_REAL, 0)
    print(os.open("/dev/null", os.O_RDONLY), flush=True)
    if len(sys.argv) == 2:
        os.execv(sys.executable, [sys.executable, *sys.argv, "again"])


if __name__ == "__main__":
    globals()[sys.argv[1]](*(word for word in sys.argv[2:] if word != "again"))
