"""running.py MODE: Python programs to attach to. Each prints its pid once it is under way."""

import ctypes
import os
import sys
import threading
import time
import zlib


def start(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, name=function.__name__, daemon=True)
    thread.start()
    return thread


def announce():
    print(os.getpid(), flush=True)


class Account:
    def __init__(self):
        self.lock = threading.Lock()

    def pay(self, other, meeting):
        with self.lock:
            meeting.wait()
            with other.lock:  # the crossing
                pass


def takes(lock):
    with lock:
        pass


def joins_under_lock():
    with (lock := threading.Lock()):
        start(takes, lock).join()


def counts():
    total = 0
    while True:
        total += 1


def stuck():
    ann, bob, meeting = Account(), Account(), threading.Barrier(2)
    start(ann.pay, bob, meeting)
    start(bob.pay, ann, meeting)
    start(joins_under_lock)
    announce()
    if sys.stdin.read(1):
        counts()


def gil_and_mutex():
    """One thread keeps the GIL while it waits for a mutex, whose holder needs the GIL."""
    mutex, taken = ctypes.create_string_buffer(64), threading.Event()

    def holds_mutex():
        ctypes.CDLL(None).pthread_mutex_lock(mutex)
        taken.set()
        counts()

    start(holds_mutex)
    taken.wait()
    announce()
    ctypes.PyDLL(None).pthread_mutex_lock(mutex)


def compresses(data):
    zlib.compress(data)


def adds(count):
    return sum(number * number for number in range(count))


def rests():
    time.sleep(0.002)


def alternating():
    """Its Python function changes more often than weft can read it."""
    data = os.urandom(8000)
    announce()
    while True:
        for _ in range(10):
            compresses(data)
            adds(3000)
        rests()


globals()[sys.argv[1]]()
