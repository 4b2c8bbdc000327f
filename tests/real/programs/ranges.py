"""Trains a little, in all the ways that --pytorch could disturb, and prints what it can observe."""

import sys
import threading

import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(8, 3)

    def forward(self, x):
        return self.layer(x).tanh()


torch.manual_seed(1)
net = Net()
optimizer = torch.optim.SGD(net.parameters(), 0.1)
for x in torch.utils.data.DataLoader(torch.randn(20, 8), batch_size=4):
    optimizer.zero_grad()
    loss = net(x).sum()
    loss.backward()
    optimizer.step()
print("loss", loss.item())

with torch.profiler.profile() as own:
    torch.ones(3).sin()
print("own profile", sorted({event.name for event in own.events() if "sin" in event.name}))
torch.ones(3).cos()

thread = threading.Thread(target=lambda: torch.ones(3).erf())
thread.start()
thread.join()

try:
    net(torch.ones(1))
except RuntimeError as error:
    print(error)
print("compiled", torch.compile(net, backend="eager", fullgraph=True)(x).sum().item())
print("script", torch.jit.trace(nn.ReLU(), x)(x).sum().item())
print(sorted(sys.modules), sys.path, type(torch.__spec__))
