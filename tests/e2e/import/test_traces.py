"""PyTorch and Chrome traces, against sums in plain Python over the same JSON."""

import gzip
import json
import os
import random
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest
from harness import run, sql, stats, weft
from planting import HOSTILE, two_streams

RANGES = "SELECT start, end, value FROM NVTX_EVENTS JOIN StringIds ON id = textId ORDER BY 1, 2, 3"


def span(name, ts, dur, **more):
    return {"ph": "X", "name": name, "pid": 1, "tid": 1, "ts": ts, "dur": dur, **more}


def event(phase, ts, name="", **more):
    return {"ph": phase, "name": name, "pid": 1, "tid": 1, "ts": ts, **more}


def imported(content, status=0):
    text = content if isinstance(content, (str, bytes)) else json.dumps(content)
    Path("t.json").write_bytes(text.encode() if isinstance(text, str) else text)
    return weft("import", "-f", "true", "-o", "t", "t.json", status=status).stderr


def rows(query):
    return sql("t.sqlite", query)


def sums(events, prefix=""):
    totals = Counter()
    for each in events:
        totals[prefix + each["name"]] += round(Decimal(each["dur"]) * 1000)
    return totals


def totals(report, name, column):
    found = Counter()
    for row in stats(report, name):
        found[row[column]] += int(row["Total Time (ns)"])
    return found


def load(path):
    opener = gzip.open if str(path).endswith(".gz") else open
    with opener(path) as file:
        return json.load(file, parse_float=Decimal)["traceEvents"]


@pytest.mark.parametrize("name", ["cuda", "streams", "rocm"])
def test_real_traces_from_gpus(imports, name):
    path = imports / f"kineto-{name}.json.gz"
    events = load(path)

    def of(*categories):
        return [each for each in events if each.get("cat") in categories]

    assert weft("import", "-q", "-o", "t", path).stderr == ""
    assert totals(path, "nvtx_sum", "Range") == sums(of("cpu_op", "user_annotation"), ":")
    assert totals(path, "cuda_api_sum", "Name") == sums(of("cuda_runtime"))
    assert totals(path, "cuda_gpu_kern_sum", "Name") == sums(of("kernel"))
    assert totals(path, "cuda_gpu_mem_time_sum", "Operation").total() == sums(
        of("gpu_memcpy", "gpu_memset")).total()
    assert sorted(rows("""
        SELECT k.correlationId, deviceId, streamId FROM CUPTI_ACTIVITY_KIND_KERNEL k
        JOIN CUPTI_ACTIVITY_KIND_RUNTIME c ON c.correlationId = k.correlationId
         AND c.globalTid >> 24 = k.globalPid >> 24""")) == sorted(
        tuple(each["args"][key] for key in ("correlation", "device", "stream"))
        for each in of("kernel"))
    launches = [each["args"] for each in of("kernel", "cuda_runtime") if "grid" in each["args"]]
    assert set(rows("""SELECT correlationId, gridX, gridY, gridZ, blockX, blockY, blockZ
                       FROM CUPTI_ACTIVITY_KIND_KERNEL""")) == {
        (each["correlation"], *each["grid"], *each["block"]) for each in launches}
    assert not rows("SELECT value FROM CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds ON id = shortName "
                    "WHERE value GLOB '*[ :<(]*'")


def pytorch_step(rank):
    def gpu(category, name, ts, **arguments):
        return span(name, ts, 5, cat=category, pid=0, tid=7,
                    args={"device": 0, "stream": 7, "correlation": 9, **arguments})

    def memory(ts, size, address, total):
        return event("i", ts, "[memory]", cat="cpu_instant_event", args={
            "Bytes": size, "Addr": address, "Device Type": 1, "Device Id": 0,
            "Total Allocated": total})

    return {"distributedInfo": {"rank": rank}, "traceEvents": [
        gpu("kernel", "void at::fill<int, (at::Kind)1>(int*, at::Pair<int>)", 40, grid=[2, 3, 4]),
        gpu("gpu_memcpy", "Memcpy DtoH (Device -> Pinned)", 50, bytes=64),
        span("train.py(3): step", 0, 100, cat="python_function"),
        span("torch/nn/modules/linear.py(9): forward", 10, 30, cat="python_function"),
        span("cudaLaunchKernel", 20, 2, cat="cuda_runtime", args={"correlation": 9}),
        memory(1, -8, 16, 100), memory(2, 32, 64, 132), memory(3, -32, 64, 100),
    ], "baseTimeNanoseconds": 1_700_000_000_000_000_000 + rank * 1000}


def test_stacks_memory_and_details_of_a_pytorch_trace():
    imported(pytorch_step(0))
    assert rows("SELECT value, gridX, gridY, gridZ FROM CUPTI_ACTIVITY_KIND_KERNEL "
                "JOIN StringIds ON id = shortName") == [("fill", 2, 3, 4)]
    assert rows("SELECT bytes, copyKind, srcKind, dstKind FROM CUPTI_ACTIVITY_KIND_MEMCPY") == [
        (64, 2, 2, 1)]
    assert rows("""SELECT value FROM CUPTI_ACTIVITY_KIND_RUNTIME JOIN CUDA_CALLCHAINS c
                   ON c.id = callchainId JOIN StringIds s ON s.id = symbol
                   ORDER BY stackDepth""") == [("forward",), ("step",)]
    assert rows("SELECT sum(value) FROM WEFT_SAMPLE_VALUES GROUP BY stackId") == [
        (70000,), (30000,)]
    assert rows("SELECT bytes, memoryOperationType FROM CUDA_GPU_MEMORY_USAGE_EVENTS") == [
        (32, 0), (32, 1)]
    assert rows("SELECT value FROM WEFT_COUNTER_METRICS") == [(100,), (132,), (100,)]


def test_why_names_the_caller_of_a_built_in_function():
    imported([span("data.py(7): load", 0, 100, cat="python_function"),
              span("<built-in function sleep>", 1, 98, cat="python_function")])
    assert totals("t", "critical_path_sum", "Name") == {"Python:data.py(7): load": 100_000}


def test_ranks_line_up_by_their_clocks():
    os.mkdir("job")
    for rank in 0, 1:
        Path(f"job/{rank}.json.gz").write_bytes(gzip.compress(
            json.dumps(pytorch_step(rank)).encode()))
    for rank in 0, 1:
        trace = stats("job", "cuda_gpu_trace", "--filter-rank", rank)
        assert [int(row["Start (ns)"]) - rank * 1000 for row in trace] == [40000, 50000]


def write_rank(rank, loading, skew):
    """Ten steps of 100 ms, in which all ranks end their all-reduce together."""
    events = []

    def launch(kernel, time, start, end, grid):
        arguments = {"correlation": len(events), "device": rank, "stream": 7, "grid": [grid, 1, 1]}
        events.append(span("cudaLaunchKernel", time, 10, cat="cuda_runtime", args=arguments))
        events.append(span(kernel, start, end - start, cat="kernel", pid=rank, args=arguments))

    for begin in range(skew, 1_000_000, 100_000):
        ready = begin + loading
        events.append(span("enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__", begin,
                           loading))
        launch("gemm", ready, ready + 10, ready + 30_000, 100)
        # The last rank is in a group of its own, and held up nobody.
        launch("ncclDevKernel_AllReduce", ready + 20, ready + 30_000, begin + 99_900,
               2 if rank == 3 else 8)
        events.append(span("cudaDeviceSynchronize", ready + 40, 99_960 - loading,
                           cat="cuda_runtime", args={"correlation": len(events)}))
    Path(f"job/{rank}.json").write_text(json.dumps({
        "distributedInfo": {"rank": rank}, "baseTimeNanoseconds": 1_700_000_000 * 10**9,
        "traceEvents": events}))


def test_why_follows_a_collective_to_the_rank_that_is_late():
    os.mkdir("job")
    for rank, (loading, skew) in enumerate([(1000, 300), (60_000, 100), (20_000, 0), (68_000, 0)]):
        write_rank(rank, loading, skew)
    path = totals("job", "critical_path_sum", "Name")
    (loader,) = [name for name in path if "DataLoader" in name]
    assert path[loader] == pytest.approx(600e6, rel=0.01)
    assert path["ncclDevKernel_AllReduce"] == pytest.approx(99e6, rel=0.01)
    said = " ".join(weft("why", "job").stdout.split())
    assert "__next__ (rank 1" in said and "Give the DataLoader more workers" in said
    assert said.count("Warning: job") == 1
    alone = " ".join(weft("why", "job/0.json").stdout.split())
    assert "689.0 ms only exchanging data" in alone and "299.9 ms running kernels" in alone
    assert "with_stack=True" in alone and "--cudabacktrace" not in alone
    assert "waits for another rank" in alone and "Make the kernel nccl" not in alone


def test_what_a_chrome_trace_may_hold():
    said = imported([
        event("E", 9, args={"b": [1, {"c": None}]}), event("B", 2, "outer", args={"a": "x"}),
        event("b", 3, "fetch", id="0x1", cat="net"), event("b", 4, "fetch", id="0x2", cat="net"),
        event("e", 5, "fetch", id="0x1", cat="net", tid="pool"), event("I", 0, "mark"),
        event("C", 1, "heap", args={"used": 1.5, "free": "7"}),
        event("s", 3, "job", id=1), event("t", 4, "job", id=1, tid=2), event("f", 6, "job", id=1),
        event("M", 0, "thread_name", args={"name": "main"}), event("E", 10), event("O", 1),
        event("M", 0, "process_name", args={"name": "app"}), {"name": "bare"}, 5,
    ])
    assert rows(RANGES) == [(0, None, "mark"), (2000, 9000, "outer"), (3000, 5000, "fetch"),
                            (4000, None, "fetch")]
    assert [json.loads(text) for text, in rows(
        "SELECT jsonText FROM NVTX_EVENTS WHERE jsonText NOTNULL")] == [
        {"a": "x", "b": [1, {"c": None}]}]
    assert rows("SELECT s.value, c.value FROM WEFT_COUNTER_METRICS c JOIN StringIds s "
                "ON id = laneId") == [("heap used", 1.5), ("heap free", 7)]
    assert rows("SELECT fromTime, toTime, toTid & 255 FROM WEFT_FLOWS") == [
        (3000, 4000, 2), (4000, 6000, 1)]
    assert rows("SELECT value FROM ThreadNames JOIN StringIds ON id = nameId") == [
        ("main",), ("pool",)]
    assert rows("SELECT name FROM PROCESSES") == [("app",)]
    for skipped in "beginning it lacks (1)", "snapshots of objects", "a phase or a time (1)":
        assert skipped in said
    weft("export", "-t", "chrome", "-o", "again.json", "t")
    assert [each["ph"] for each in load("again.json")].count("s") == 2


def test_counters_with_ids_flows_inside_spans_and_an_empty_event():
    said = imported([
        event("C", 0, "queue", id=1, args={"value": 1}),
        event("C", 1, "queue", id="b", args={"value": 9}),
        span("post", 0, 1, bind_id="0x7", flow_out=True, flow_in=False),
        span("pass", 2, 1, tid=2, bind_id="0x7", flow_in=True, flow_out=True),
        span("run", 4, 1, tid=3, bind_id="0x7", flow_in=True), {},
    ])
    assert "left out" not in said and len(rows(RANGES)) == 3
    assert rows("SELECT s.value, c.value FROM WEFT_COUNTER_METRICS c JOIN StringIds s "
                "ON id = laneId") == [("queue[1]", 1), ("queue[b]", 9)]
    assert rows("SELECT fromTime, toTime, toTid & 255 FROM WEFT_FLOWS") == [
        (0, 2000, 2), (2000, 4000, 3)]


def test_times_are_exact_however_they_are_written():
    imported('[{"ph":"X","name":"a","ts":1712867402348256.001,"dur":"2.0005"},'
             '{"ph":"X","name":"b","ts":1712867402348257,"dur":1.5e-2},'
             '{"ph":"X","name":"c","ts":1e300,"dur":1},]')
    assert rows(RANGES) == [(0, 2001, "a"), (999, 1014, "b")]


@pytest.mark.parametrize("seed", range(6))
def test_any_order_spacing_and_cut(seed):
    chance = random.Random(seed)
    events = [span(chance.choice(["a", 'q"\\', "é}, {"]), i, chance.randrange(50),
                   args={"text": "x" * chance.choice([0, 5, 3000])}) for i in range(400)]
    rest = events[1:]
    chance.shuffle(rest)
    events[1:] = rest
    parts = [json.dumps(dict(chance.sample(list(each.items()), len(each))),
                        indent=chance.choice([None, 1])) for each in events]
    start = chance.choice(["\ufeff[", '{"other": {"traceEvents": 1},\r\n"traceEvents": ['])
    kept = chance.randrange(1, len(parts))
    cut = parts[kept][:chance.randrange(1, len(parts[kept]))]
    said = imported(start + ",\r\n".join([*parts[:kept], cut]))
    assert "partial: it is cut short at offset" in said
    assert "partial" in weft("why", "t.json").stderr + weft("why", "t.json").stdout
    assert totals("t", "nvtx_sum", "Range") == sums(events[:kept], ":")
    assert sorted(json.loads(text)["text"] for text, in rows("SELECT jsonText FROM NVTX_EVENTS")
                  ) == sorted(each["args"]["text"] for each in events[:kept])


def test_an_array_needs_no_closing_bracket():
    assert "partial" not in imported("[" + json.dumps(span("a", 0, 1)) + ",\n")


@pytest.mark.parametrize("wrong", ['"args": {"rate": inf}', '"name": "say "hi""',
                                   '"args": ' + "[" * 200 + "]" * 200])
def test_one_wrong_event_loses_no_other(wrong):
    first = '{"traceEvents": [' + json.dumps(span("a", 0, 1)) + ', {"ph": "X", "ts": 1, '
    said = imported(first + wrong + "}, " + json.dumps(span("b", 2, 1)) + "]}")
    offset = int(said.split("at offset ")[1].split()[0])
    assert "1 damaged event" in said and len(first) <= offset < len(first + wrong)
    assert rows(RANGES) == [(0, 1000, "a"), (2000, 3000, "b")]


def test_what_is_no_trace():
    assert "no array called traceEvents" in imported({"schemaVersion": 1}, status=1)
    assert "no events with a time" in imported({"traceEvents": []}, status=1)
    assert "wrong at offset 16" in imported('{"traceEvents": ?', status=1)
    assert "a PyTorch or Chrome trace" in imported({"name": "package"}, status=1)


def test_names_stay_text():
    name = json.dumps(HOSTILE.decode(errors="surrogateescape"), ensure_ascii=False)
    imported(f'[{{"ph":"X","ts":0,"dur":9,"name":{name},"cat":{name},"tid":{name},'
             f'"args":{{{name}:{name}}}}}]'.encode(errors="surrogateescape"))
    assert rows("SELECT json_valid(jsonText) FROM NVTX_EVENTS WHERE end") == [(1,)]
    assert "\x1b" not in weft("stats", "t").stdout + weft("why", "t").stdout


def test_clangs_time_trace():
    Path("a.c").write_text("#include <stdio.h>\nint main(void) { return puts(\"\"); }\n")
    run("clang", "-c", "-ftime-trace", "-ftime-trace-granularity=0", "a.c")
    spans = [each for each in load("a.json") if each["ph"] == "X"]
    assert len(spans) > 20 and totals("a.json", "nvtx_sum", "Range") == sums(spans, ":")


def test_wefts_own_export_reads_back():
    weft("export", "-t", "chrome", "-o", "out.json", two_streams())
    found = totals("out.json", "nvtx_sum", "Range")
    assert found == sums([each for each in load("out.json") if each["ph"] == "X"], ":")
    assert found[":prepare"] == 10_000_000 and found[":side"] == 87_000_000
