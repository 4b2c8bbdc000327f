"""training.py loader|layer|ranks trains a small model, of which that part is slow."""

import os
import sys

import nvtx
import torch
from torch import distributed, nn

SLOW = sys.argv[1]
STEPS = 20


class Images(torch.utils.data.Dataset):
    def __len__(self):
        return 4 * STEPS

    def __getitem__(self, index):
        for _ in range(2_000_000 * (SLOW == "loader")):
            pass
        return torch.ones(32)


class Gate(nn.Module):
    def forward(self, x):
        for _ in range(4_000_000 * (SLOW == "layer")):
            pass
        return x.sigmoid()


def log_metrics():
    for _ in range(4_000_000):
        pass


def train(model, rank=0):
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    with nvtx.annotate("loop"):
        for x in torch.utils.data.DataLoader(Images(), 4, num_workers=2 * (SLOW == "loader")):
            if rank == 1:
                log_metrics()
            model(x).sum().backward()
            optimizer.step()


torch.set_num_threads(1)
model = nn.Sequential(nn.Linear(32, 32), Gate())
if SLOW == "ranks":
    rank = int(os.environ["RANK"])
    distributed.init_process_group("gloo", "file://" + os.path.abspath("store"), rank=rank,
                                   world_size=2)
    train(nn.parallel.DistributedDataParallel(model), rank)
    distributed.destroy_process_group()
else:
    train(model)
