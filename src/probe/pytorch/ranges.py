"""Runs in the middle of the program's `import torch`, and adds NVTX ranges once that is done.

It imports only what PyTorch does, and has no entry in sys.modules.
"""

from __future__ import annotations

import atexit
import ctypes
import functools
import os
import sys
import threading
from typing import Any, Callable

Function = Callable[..., Any]

# The releases whose ProfilerStubs is as pytorch.c declares it. Others must send their own ranges.
OLDEST, NEWEST = (2, 0), (2, 13)

probe = ctypes.PyDLL(None)
torch: Any = sys.modules["torch"]


def dynamo_is_compiling() -> bool:
    return "torch._dynamo" in sys.modules and torch._dynamo.is_compiling()


def with_range(function: Function, name_of: Callable[[Any], str]) -> Function:
    """`name_of` is given the first argument."""
    push, pop = probe.weft_pytorch_push, probe.weft_pytorch_pop
    is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", dynamo_is_compiling)

    @functools.wraps(function)
    def ranged(*arguments: Any, **keywords: Any) -> Any:
        # torch.compile would end its graph at a call to the probe.
        if is_compiling() or not arguments:
            return function(*arguments, **keywords)
        push(name_of(arguments[0]).encode(errors="replace"))
        try:
            return function(*arguments, **keywords)
        finally:
            pop()
    return ranged


def trace_functions() -> None:
    module, optimizer = torch.nn.Module, torch.optim.Optimizer
    loader = torch.utils.data.dataloader._BaseDataLoaderIter
    hook_step = optimizer.profile_hook_step
    module._call_impl = with_range(module._call_impl, lambda it: type(it).__name__ + ".forward")
    optimizer.profile_hook_step = staticmethod(
        lambda step: with_range(hook_step(step), lambda it: type(it).__name__ + ".step"))
    loader.__next__ = with_range(loader.__next__, lambda it: "DataLoader.__next__")
    graph = torch.autograd
    if hasattr(graph, "_engine_run_backward"):
        graph._engine_run_backward = with_range(graph._engine_run_backward, lambda it: "backward")


class Operators(threading.local):
    """PyTorch allows one profiler on a thread, so this one gives way to the program's own."""

    is_on = False
    is_paused = False

    def __init__(self, with_shapes: bool) -> None:
        kinds = torch._C._profiler
        self.config = kinds.ProfilerConfig(kinds.ProfilerState.NVTX, with_shapes, False, False,
                                           False, False, kinds._ExperimentalConfig())

    def start(self) -> None:
        if torch._C._autograd._profiler_enabled():
            return
        probe.weft_pytorch_starting(1)
        try:
            torch._C._autograd._enable_profiler(self.config, set())
            self.is_on = True
        finally:
            probe.weft_pytorch_starting(-1)

    def stop(self) -> None:
        if self.is_on:
            self.is_on = False
            torch._C._autograd._disable_profiler()

    def pausing(self, function: Function) -> Function:
        def paused(*arguments: Any, **keywords: Any) -> Any:
            self.is_paused |= self.is_on
            self.stop()
            return function(*arguments, **keywords)
        return paused

    def resuming(self, function: Function) -> Function:
        def resumed(*arguments: Any, **keywords: Any) -> Any:
            result = function(*arguments, **keywords)
            if self.is_paused:
                self.is_paused = False
                self.start()
            return result
        return resumed

    def around(self, function: Function) -> Function:
        def traced(thread: threading.Thread) -> None:
            try:
                self.start()
            except RuntimeError:
                pass
            function(thread)
            self.stop()
        return traced


def trace_operators(with_shapes: bool) -> None:
    if OLDEST <= tuple(map(int, torch.__version__.split(".")[:2])) <= NEWEST:
        probe.weft_pytorch_take_operators()
    elif not torch.version.cuda:
        raise RuntimeError("this release sends its operators' ranges only if built for CUDA")
    operators = Operators(with_shapes)
    operators.start()
    atexit.register(operators.stop)  # or PyTorch warns of a leak
    for module in torch.autograd.profiler, sys.modules.get("torch.autograd.profiler_legacy"):
        for name, function in list(vars(module).items() if module else ()):
            if name.startswith(("_prepare_profiler", "_enable_profiler")):
                setattr(module, name, operators.pausing(function))
            elif name.startswith("_disable_profiler"):
                setattr(module, name, operators.resuming(function))
    thread: Any = threading.Thread
    thread._bootstrap_inner = operators.around(thread._bootstrap_inner)


def attempt(function: Function, *arguments: Any) -> None:
    try:
        function(*arguments)
    except Exception as error:
        print(f"weft: --pytorch lacks some ranges with PyTorch {torch.__version__}: {error}",
              file=sys.stderr)


def add_ranges() -> None:
    wanted = os.environ.get("WEFT_PYTORCH", "").split(",")
    if "functions-trace" in wanted:
        attempt(trace_functions)
    if "autograd-nvtx" in wanted or "autograd-shapes-nvtx" in wanted:
        attempt(trace_operators, "autograd-shapes-nvtx" in wanted)


def after_import(spec: Any) -> None:
    """The last thing that Python does in an import is to clear the spec's `_initializing`."""
    original: Any = type(spec)

    def set_attribute(self: Any, name: str, value: Any) -> None:
        original.__setattr__(self, name, value)
        if name == "_initializing" and not value:
            original.__setattr__(self, "__class__", original)
            if sys.modules.get("torch") is torch:
                add_ranges()

    spec.__class__ = type(original.__name__, (original,), {"__setattr__": set_attribute})


after_import(torch.__spec__)
