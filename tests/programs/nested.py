import sys

import torch
import torch._inductor.config

torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"


def activate(hidden):
    shifted = hidden - 2
    return torch.relu(shifted)


def model(x, weight):
    doubled = x * 2
    hidden = doubled @ weight
    active = activate(hidden)
    return active.sum(-1)


print("arguments", sys.argv[1:], "é" * 3000)
torch.compile(lambda x: (x + 1).abs())(torch.ones(3))
x = torch.arange(2 * 300 * 4.0).view(2, 300, 4) % 7
print("sum", torch.compile(model)(x, torch.eye(4)).sum().item())
print("typed", input() if "ask" in sys.argv else None)
