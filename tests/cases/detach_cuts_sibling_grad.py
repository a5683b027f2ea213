# Rewritten from pytorch/pytorch#194479.
import torch


def halves(x):
    act = x.tanh()
    top = act[:3]
    bottom = act[3:]
    logged = act.detach()  # culprit
    return top, bottom, logged


def grad(f):
    torch.manual_seed(0)
    x = torch.randn(6, 5, requires_grad=True)
    top, bottom, _ = f(x)
    (top.sum() + bottom.sum() + x.sum()).backward()
    return x.grad


want, got = grad(halves), grad(torch.compile(halves))
print("max diff", (want - got).abs().max().item())
