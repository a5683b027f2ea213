"""Every way of compiling. Each marked line is an op that diverge must show."""

import threading

import torch
from torch import nn

torch.manual_seed(0)
x = torch.randn(5, 19)


@torch.compile
def decorated(x):
    hidden = x.sin()  # decorator
    return hidden + 1


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(19, 19)])

    def forward(self, x):
        return self.layers[0](x).tanh()  # module


def broken(x):
    hidden = x.cos()  # before the break
    print("between two graphs")
    return hidden.exp()  # after the break


def reshaped(x):
    hidden = x.sigmoid()  # recompiled
    return hidden.sum(0)


def dynamic(x):
    hidden = x.erf().t()  # dynamic
    return hidden * 2


def mutating(x):
    x[:, 3:7].mul_(3)  # mutation
    return x.amax(1)


def trained(x, weight):
    hidden = torch.nn.functional.dropout(x @ weight, 0.5)  # dropout
    return hidden.sigmoid().square()  # trained


def only_a_view(x):
    return x.t()  # no kernel


def threaded(x):
    return x.atan()  # thread


def branching(x):
    return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x * 2,))  # branch


def half_filled(x):
    out = torch.empty(5, 38)
    out[:, :19] = x.neg()  # half filled
    return out


with torch.inference_mode():
    for _ in range(4):
        decorated(x)
torch._dynamo.reset()
decorated(x)

block = Block()
block.compile()
with torch.no_grad(), torch.autocast("cpu"):
    block(x)
torch.compile(nn.Sequential(nn.Softsign()))(x)  # stock module

torch.compile(broken)(x)
for rows in (5, 4, 3):
    torch.compile(reshaped)(x[:rows])
for rows in (5, 4):
    torch.compile(dynamic, dynamic=True)(torch.randn(rows, rows + 20))
torch.compile(mutating)(x.clone())
torch.compile(trained)(x, torch.randn(19, 7, requires_grad=True)).sum().backward()
torch.compile(only_a_view)(x)
torch.compile(branching)(x)
torch.compile(half_filled)(x)
block(x).sum().backward()
torch.compile(torch.optim.AdamW(block.parameters(), foreach=True).step)()  # optimizer
thread = threading.Thread(target=torch.compile(threaded), args=(x,))
thread.start()
thread.join()
