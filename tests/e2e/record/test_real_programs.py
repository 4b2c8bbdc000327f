"""Programs that nobody here wrote give the same output and status with and without weft."""

import os
import random
import socket
from pathlib import Path

import pytest
from harness import run, sql, stats, wait_until
from recording import (
    REPORT,
    both_samplers,
    calls,
    diagnostics,
    profiling,
    sampled_stacks,
    unharmed,
)

pytestmark = both_samplers


def process_names():
    return [name for (name,) in sql(REPORT, "SELECT name FROM PROCESSES")]


def assert_nothing_lost():
    assert not any(word in diagnostics() for word in ("dropped", "lost", "overwrote", "partial"))


def test_bash_pipelines(sampler):
    script = """seq 20000 | sort -r | tee >(wc -l >&2) | head -3; echo ${PIPESTATUS[3]}
                x=$(yes | head -2); read -t 0.05 y < <(sleep 0.1); echo $x $?; wait; exit 3"""
    unharmed("bash", "-c", script, sampler=sampler, status=3)
    assert {"bash", "seq", "sort", "tee", "head", "yes", "sleep"} <= set(process_names())
    assert_nothing_lost()


def test_make_with_gcc(sampler):
    for i in range(4):
        Path(f"f{i}.c").write_text(f"#include <stdio.h>\nvoid f{i}(void) {{ puts(\"{i}\"); }}\n")
    Path("main.c").write_text("void f3(void);\nint main(void) { f3(); }\n")
    Path("Makefile").write_text("all: main\n\t./main; cksum main\nmain: f0.o f1.o f2.o f3.o\n")
    unharmed("make", "-sB", "-j3", "CC=gcc", sampler=sampler)
    assert process_names().count("cc1") == 5
    assert_nothing_lost()


def test_git(sampler):
    script = """rm -rf r && git init -q r && cd r && seq 1000 >a && git add a &&
                git -c user.name=t -c user.email=t@t.invalid commit -qm first && git gc -q &&
                git ls-tree HEAD && git log --format=%s"""
    unharmed("sh", "-c", script, sampler=sampler)
    assert process_names().count("git") >= 6


def test_xz_with_threads(sampler):
    Path("big").write_bytes(random.Random(1).randbytes(1_000_000).hex().encode())
    unharmed("sh", "-c", "xz -T2 -1 --block-size=200K -c big | cksum", sampler=sampler)
    assert "liblzma" in stats(REPORT, "cpu_module_sum")[0]["Module"]
    assert calls("pthread_cond_wait") or calls("pthread_cond_timedwait")


def test_python_with_threads_and_processes(sampler):
    Path("pool.py").write_text(
        """
import concurrent.futures, multiprocessing, subprocess
def square(n): return sum(i * i for i in range(n))
if __name__ == "__main__":
    print(list(concurrent.futures.ThreadPoolExecutor(3).map(square, range(0, 90000, 9000))))
    for method in "fork", "spawn":
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(pool.map(square, range(0, 90000, 9000)))
    print(subprocess.check_output(["echo", "child"], env={}))
"""
    )
    unharmed("/usr/bin/python3", "pool.py", sampler=sampler)
    assert process_names().count("python3") >= 5 and "echo" in process_names()
    assert_nothing_lost()


@pytest.mark.heavy
def test_node(sampler):
    script = """function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
                require("fs").promises.readdir("/").then(() => console.log(fib(36),
                    require("child_process").execSync("echo child").toString()));"""
    unharmed("node", "-e", script, sampler=sampler)
    assert sampled_stacks() and (calls("epoll_wait") or calls("epoll_pwait"))


@pytest.mark.heavy
def test_java(sampler):
    Path("Sum.java").write_text(
        """public class Sum { public static void main(String[] words) throws Exception {
               System.out.println(
                   java.util.stream.LongStream.range(0, 50_000_000).parallel().sum());
               System.out.println(new ProcessBuilder("true").start().waitFor()); } }"""
    )
    unharmed("java", "Sum.java", sampler=sampler)
    assert any("libjvm" in row["Module"] for row in stats(REPORT, "cpu_module_sum"))
    assert_nothing_lost()


@pytest.mark.heavy
def test_redis_under_load(sampler):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = "-h", "127.0.0.1", "-p", port
    server = "redis-server", "--bind", "127.0.0.1", "--port", port, "--logfile", "log"
    with profiling(*server, sampler=sampler) as recorder:
        wait_until(lambda: run("redis-cli", *address, "ping", status=None).stdout == "PONG\n")
        assert "jemalloc" in run("redis-cli", *address, "info", "memory").stdout
        run("redis-benchmark", *address, "-n", 20000, "-t", "incr", "-q")
        assert run("redis-cli", *address, "get", "counter:__rand_int__").stdout == "20000\n"
        run("redis-cli", *address, "shutdown", "save")
        assert recorder.wait(60) == 0
    assert os.path.exists("dump.rdb") and len(calls("write")) > 10000
    assert_nothing_lost()
