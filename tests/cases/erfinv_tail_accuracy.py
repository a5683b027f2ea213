# Rewritten from pytorch/pytorch#198133.
import torch


def quantile(tail):
    centred = 1 - tail
    z = torch.erfinv(centred)  # culprit
    return z * 2**0.5 + 10


tail = torch.logspace(-16, -3, 40, dtype=torch.float64)
print("max diff", (quantile(tail) - torch.compile(quantile)(tail)).abs().max().item())
