# Rewritten from pytorch/pytorch#189799.
import torch


def direction(x):
    stepped = torch.ceil(x * 0.5)
    cleaned = stepped + torch.zeros_like(stepped)  # culprit
    inverse = cleaned.reciprocal()  # culprit
    return torch.atan(inverse)


torch.manual_seed(0)
x = torch.randn(30)
print("max diff", (direction(x) - torch.compile(direction)(x)).abs().max().item())
