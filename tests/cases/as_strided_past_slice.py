# Rewritten from pytorch/pytorch#197431.
import torch


def window(seed):
    tiled = seed.exp().repeat(4, 2)
    seen = torch.as_strided(tiled[:, ::2], (4, 2), tiled.stride())  # culprit
    return seen + 1


seed = torch.tensor([[0.75]])
print("max diff", (window(seed) - torch.compile(window)(seed)).abs().nan_to_num(1e30).max().item())
