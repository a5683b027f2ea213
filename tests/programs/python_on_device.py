"""Calls on tensors that a fork cannot use. Only those with no effect may be run again."""

import types

import torch
from torch import nn

torch.manual_seed(0)
x = torch.randn(4, 8, device="cuda")
settings = types.SimpleNamespace(gain=2.0, bump=False)
seen = []


def unguarded(function):
    options = {"guard_filter_fn": lambda guards: [False] * len(guards)}
    return torch.compile(function, backend="eager", options=options)


def scale(x):
    hidden = nn.functional.dropout(x.tanh())
    return hidden * settings.gain  # stale


def records(x):
    seen.append("recorded")
    return x + 1


def bumps(x):
    return (x.add_(1) if settings.bump else x) * 2


def counts(x):
    if not torch.compiler.is_compiling():
        seen.append("uncompiled")
    return x + 2


net = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Dropout()).cuda()
net.requires_grad_(False).eval()
scaling, bumping, running = map(unguarded, (scale, bumps, net))
print(scaling(x).sum(), bumping(x).sum(), running(x).sum())  # repeated
settings.gain, settings.bump = 5.0, True
net[0].register_forward_hook(lambda *_: seen.append("hooked"))
scaling(x)
unguarded(records)(x)  # not repeated: side effect
unguarded(lambda x: x.mul_(2))(x)  # not repeated: side effect
unguarded(counts)(x)  # not repeated: asks whether it is being compiled
bumping(x)  # not repeated: could change something
running(x)  # not repeated: which Dynamo did not see
print(seen, x.sum(), torch.rand(1, device="cuda"))
