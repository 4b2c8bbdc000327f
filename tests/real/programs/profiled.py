"""Writes torch.profiler's trace of a few steps, and prints its own totals."""

import json
import sys

import torch

model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 1))


def load():
    with torch.profiler.record_function("load"):
        return torch.tensor([[float(i * j) for i in range(256)] for j in range(64)])


with torch.profiler.profile(with_stack=True, profile_memory=True, record_shapes=True) as profile:
    for _ in range(5):
        model(load()).sum().backward()
profile.export_chrome_trace(sys.argv[1])
print(json.dumps({each.key: [each.count, each.cpu_time_total] for each in profile.key_averages()}))
