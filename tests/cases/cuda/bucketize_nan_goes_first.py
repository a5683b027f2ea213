# Rewritten from pytorch/pytorch#173133.
import torch


def level(x, steps):
    loudness = torch.log(x)
    band = torch.bucketize(loudness, steps)  # culprit
    return band * 3


torch.manual_seed(0)
x = torch.randn(48, device="cuda")
steps = torch.linspace(-2, 1, 5, device="cuda")
print("max diff", (level(x, steps) - torch.compile(level)(x, steps)).abs().max().item())
