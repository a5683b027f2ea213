"""A setting changes late in a long run, and no guard sees it."""

import torch

gain = 2.0


def scale(x):
    return x * gain  # late


options = {"guard_filter_fn": lambda guards: [False] * len(guards)}
compiled = torch.compile(scale, backend="eager", options=options)
for step in range(1024):
    gain = 2.0 if step < 600 else 3.0
    compiled(torch.ones(4))
