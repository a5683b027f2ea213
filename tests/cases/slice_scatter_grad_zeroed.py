# Rewritten from pytorch/pytorch#180164.
import torch


def splice(base, patch):
    act = base + 1
    merged = torch.slice_scatter(act, patch, dim=1, start=0, end=3)  # culprit
    total = merged.sum(dim=1)
    return total.tanh()


def grad(f):
    torch.manual_seed(0)
    base = torch.randn(2, 9, 5, requires_grad=True)
    patch = torch.randn(2, 3, 5, requires_grad=True)
    f(base, patch).square().sum().backward()
    return base.grad


want, got = grad(splice), grad(torch.compile(splice))
print("max diff", (want - got).abs().max().item())
