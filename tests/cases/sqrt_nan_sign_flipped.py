# Rewritten from pytorch/pytorch#189808.
import torch


def orient(disc, size):
    shifted = disc - 0.5
    root = shifted.sqrt()  # culprit
    return size.copysign(root)


torch.manual_seed(0)
disc, size = torch.rand(5, 8), torch.rand(5, 8)
want, got = orient(disc, size), torch.compile(orient)(disc, size)
print("max diff", (want - got).abs().max().item())
