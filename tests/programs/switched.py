"""Findings that suit one of PyTorch's switches. The first argument names one."""

import sys

import torch


def product_fused():
    """Eager rounds the product, and so gets zero."""
    a, b = torch.randn(2, 64, device="cuda")
    return lambda a, b, c: (a * b - c).sign(), (a, b, a * b)


def summed():
    """No switch gives a sum of every element the order that it has in eager."""
    x = torch.randn(4000, device="cuda")
    return lambda x, total: (x.sum() - total).sign(), (x, x.sum())


def dropped():
    return lambda x: torch.dropout(x, 0.5, True) + 1, (torch.randn(64, device="cuda"),)


def tied_zeros():
    """Eager takes the first of them, and Inductor the last, with its switch for this too."""
    return lambda x: x.amax(1).reciprocal(), (torch.tensor([[0.0, -0.0], [-0.0, 0.0]]),)


torch.manual_seed(0)
function, arguments = globals()[sys.argv[1]]()
# The workaround goes here.
results = []
for each in (function, torch.compile(function)):
    torch.manual_seed(1)
    results.append(each(*arguments))
torch.testing.assert_close(*results)
