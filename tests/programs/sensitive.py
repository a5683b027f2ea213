"""Prints everything that an observer might disturb."""

import hashlib
import os
import random
import sys

import torch
from torch._dynamo.utils import counters
from torch.utils.checkpoint import checkpoint


def show(name, tensor):
    print(name, hashlib.sha256(tensor.detach().contiguous().numpy().tobytes()).hexdigest())


@torch.library.custom_op("sensitive::loud", mutates_args=())
def loud(x: torch.Tensor) -> torch.Tensor:
    print("the custom op ran")
    return x + 1


loud.register_fake(torch.empty_like)

print(__name__, sys.argv[1:], sys.path[0] == os.path.dirname(__file__), repr(sys.stdin.read()))
print(sorted(name for name in os.environ if "DIVERGE" in name), os.environ.get("PYTHONPATH"))
torch.manual_seed(1)
random.seed(1)
net = torch.nn.Sequential(torch.nn.Linear(19, 19), torch.nn.BatchNorm1d(19), torch.nn.Dropout())
fast = torch.compile(net)
optimizer = torch.optim.SGD(net.parameters(), 0.1)
for rows in (6, 6, 7, 8):
    x = torch.randn(rows, 19, requires_grad=True)
    x.register_hook(lambda _: print("the hook ran"))
    fast(x).square().sum().backward()
    optimizer.step()
    show("gradient", x.grad)
for name, tensor in net.state_dict().items():
    show(name, tensor)

checkpoint(torch.compile(lambda x: x.sin().cos()), x, use_reentrant=False).sum().backward()
show("checkpointed", x.grad)
with torch.no_grad():
    show("custom", torch.compile(lambda x: loud(x.sin()) * 2)(x))

show("random state", torch.get_rng_state())
print(random.random(), torch.is_grad_enabled(), torch.is_autocast_enabled("cpu"))
print(dict(counters["stats"]), dict(counters["frames"]))
print({name: count for name, count in counters["inductor"].items() if "fxgraph" in name})
sys.exit(3)
