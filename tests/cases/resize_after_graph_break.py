# Rewritten from pytorch/pytorch#191449.
import torch


def shrink(x):
    base = x.cos() + 2
    alias = base.view(-1)  # culprit
    alias.resize_(3)  # culprit
    return base.sum() + alias  # culprit


x = torch.linspace(0, 2, 10)
print("max diff", (shrink(x) - torch.compile(shrink)(x)).abs().max().item())
