# Rewritten from pytorch/pytorch#197448.
import torch


def reset(levels):
    levels.mul_(3)
    tiled = levels.expand(4, 6)  # culprit
    tiled.fill_(1.5)  # culprit
    return levels + 1


torch.manual_seed(0)
levels = torch.randn(6)
want, got = reset(levels.clone()), torch.compile(reset)(levels.clone())
print("max diff", (want - got).abs().max().item())
