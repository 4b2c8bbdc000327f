"""GPU allocations get the view of the heap."""

from harness import stats, weft
from planting import MS, Planted, process, thread

MB = 1_000_000
PINNED, DEVICE = 1, 2


def planted():
    with Planted() as report:
        def event(time, address, size, stack=None, kind=DEVICE):
            correlation = report.new_id()
            chain = report.callchain("CUDA_CALLCHAINS", stack) if stack else None
            report.add("CUPTI_ACTIVITY_KIND_RUNTIME", start=time * MS, end=time * MS + 1,
                       globalTid=thread(1), nameId="cudaMalloc" if stack else "cudaFree",
                       correlationId=correlation, callchainId=chain)
            report.add("CUDA_GPU_MEMORY_USAGE_EVENTS", start=time * MS, globalPid=process(),
                       address=address, bytes=size * MB, memKind=kind, correlationId=correlation,
                       memoryOperationType=int(not stack))

        event(1, 0x9000, 70)
        event(2, 0x1000, 100, ["main", "load_weights", "cudaMalloc"])
        event(3, 0x5000, 900, ["main", "stage", "cudaMallocHost"], PINNED)
        for step, size in enumerate([10, 40, 20]):
            event(10 + 10 * step, 0x2000, size, ["main", "forward", "cudaMalloc"])
            event(15 + 10 * step, 0x2000, size)
    return report.path


def table(path, *flags):
    columns = ["Name", "Allocated (MB)", "Allocations", "At Peak (MB)", "At End (MB)"]
    return [[row[key] for key in columns] for row in stats(path, "gpu_memory_sum", *flags)]


def test_gpu_memory_goes_by_the_function_that_asked():
    path = planted()
    assert table(path) == [["load_weights", "100.000", "1", "100.000", "100.000"],
                           ["forward", "70.000", "3", "40.000", "0.000"]]
    assert table(path, "--filter-time", "26ms/32ms") == [
        ["forward", "20.000", "1", "20.000", "20.000"],
        ["load_weights", "0.000", "0", "100.000", "100.000"]]
    lines = weft("export", "-t", "folded", "--stacks", "gpu-memory-peak", "-o", "-", path).stdout
    assert sorted(line.split(";", 1)[1] for line in lines.splitlines()) == [
        "main;forward 40000000", "main;load_weights 100000000"]
