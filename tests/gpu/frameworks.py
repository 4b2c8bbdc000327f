"""frameworks.py WORK: runs that function of this file, and prints what it returns as JSON."""

import json
import os
import sys
import time
from contextlib import contextmanager, nullcontext
from statistics import median

STEPS = 3
LAUNCHES = 7
COUNT = 1 << 20


@contextmanager
def measured():
    """A range that holds all of its own GPU work, and no other."""
    import torch

    torch.cuda.synchronize()
    torch.cuda.nvtx.range_push("measured")
    yield
    torch.cuda.synchronize()
    torch.cuda.nvtx.range_pop()


def make_step():
    """A step of training that uses cuDNN and cuBLAS, already warm."""
    import torch
    from torch import nn

    torch.manual_seed(1)
    layers = [nn.Conv2d(32, 64, 3), nn.ReLU(), nn.AvgPool2d(5), nn.Flatten()]
    model = nn.Sequential(*layers, nn.Linear(64 * 6 * 6, 4096), nn.Linear(4096, 16)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    images = torch.rand(1024, 32, 32, 32, device="cuda")

    def training_step():
        optimizer.zero_grad()
        model(images).square().mean().backward()
        optimizer.step()

    for _ in range(10):
        training_step()
    return training_step


def steps():
    step = make_step()
    with measured():
        for _ in range(STEPS):
            step()


def profiler(*activities):
    from torch.profiler import ProfilerActivity, profile

    return profile(activities=[getattr(ProfilerActivity, name) for name in activities])


def steps_in_torch_profiler():
    """The name and nanoseconds of each kernel."""
    import torch

    step = make_step()
    torch.cuda.synchronize()
    with profiler("CPU", "CUDA") as recording:
        # It drops a kernel that its clock puts before the start.
        time.sleep(0.05)
        for _ in range(STEPS):
            step()
        torch.cuda.synchronize()
        time.sleep(0.05)
    recording.export_chrome_trace("torch.json")
    with open("torch.json") as trace:
        events = json.load(trace)["traceEvents"]
    return [(each["name"], each["dur"] * 1000) for each in events if each.get("cat") == "kernel"]


def launch_cost(context=nullcontext()):
    """The nanoseconds that one small operator takes its thread, in batches that fill no queue."""
    import torch

    number, times = torch.zeros(1, device="cuda"), []
    with context:
        for _ in range(41):
            torch.cuda.synchronize()
            began = time.perf_counter_ns()
            for _ in range(250):
                number.add_(1)
            times.append((time.perf_counter_ns() - began) / 250)
        torch.cuda.synchronize()
    return median(times)


def launch_costs_without_weft():
    """Bare comes first, since CUPTI stays attached once it has been used."""
    return [launch_cost(), launch_cost(profiler("CUDA")), launch_cost(profiler("CPU", "CUDA"))]


def training():
    """With workers that are forked after CUDA has started. Says whether NCCL took part."""
    import torch
    from torch import distributed

    has_nccl = distributed.is_available() and distributed.is_nccl_available()
    if has_nccl:
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
        distributed.init_process_group("nccl", store=distributed.HashStore(), rank=0, world_size=1)
    step = make_step()
    loader = torch.utils.data.DataLoader(
        torch.ones(STEPS, 1000), num_workers=2, pin_memory=True, multiprocessing_context="fork"
    )
    for batch in loader:
        torch.cuda.nvtx.range_push("step")
        step()
        batch = batch.to("cuda", non_blocking=True)
        if has_nccl:
            distributed.all_reduce(batch)
        torch.cuda.synchronize()
        torch.cuda.nvtx.range_pop()
    if has_nccl:
        distributed.destroy_process_group()
    return has_nccl


def graph():
    import torch

    numbers = torch.zeros(COUNT, device="cuda")
    numbers.add_(0)
    recipe = torch.cuda.CUDAGraph()
    with torch.cuda.graph(recipe):
        numbers.add_(1)
        numbers.add_(1)
    with measured():
        for _ in range(LAUNCHES):
            recipe.replay()
    return numbers[-1].item()


def compiled():
    import torch

    fused = torch.compile(lambda numbers: (numbers * 2 + 1).relu())
    numbers = torch.ones(COUNT, device="cuda")
    fused(numbers)
    with measured():
        for _ in range(LAUNCHES):
            result = fused(numbers)
    return result[-1].item()


def triton_kernel():
    # Triton looks up the names in a kernel among its module's globals.
    global tl
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def add_one(numbers):
        places = numbers + tl.program_id(0) * 1024 + tl.arange(0, 1024)
        tl.store(places, tl.load(places) + 1)

    numbers = torch.zeros(COUNT, device="cuda")
    for _ in range(LAUNCHES):
        add_one[(COUNT // 1024,)](numbers)
    return numbers[-1].item()


def jax_function():
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    assert jax.default_backend() == "gpu", "JAX has no GPU"
    add_one = jax.jit(lambda numbers: numbers + 1)
    numbers = jax.numpy.zeros(COUNT)
    for _ in range(LAUNCHES):
        numbers = add_one(numbers).block_until_ready()
    # Indexing on the device could launch another kernel of the same name.
    return float(jax.device_get(numbers)[-1])


def cupy_kernel():
    import cupy

    source = """extern "C" __global__ void add_one(float *numbers)
                { numbers[blockIdx.x * blockDim.x + threadIdx.x] += 1; }"""
    add_one, numbers = cupy.RawKernel(source, "add_one"), cupy.zeros(COUNT, cupy.float32)
    for _ in range(LAUNCHES):
        add_one((COUNT // 256,), (256,), (numbers,))
    return float(numbers.get()[-1])


if __name__ == "__main__":
    print("\nresult", json.dumps(globals()[sys.argv[1]]()))
