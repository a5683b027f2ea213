"""A guard is missing, and another fails in a fork, where Python writes no bytecode."""

import sys

import torch

sys.dont_write_bytecode = False


def scale(x, system):
    return level * x if system.dont_write_bytecode else x * level


only_locals = {"guard_filter_fn": lambda guards: [not guard.is_global for guard in guards]}
compiled = torch.compile(scale, backend="eager", options=only_locals)
for level in (2, 3):  # noqa: B007 (the function reads it)
    compiled(torch.ones(3), sys)
