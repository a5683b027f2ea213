# Rewritten from pytorch/pytorch#197895.
import torch


def bucket(t, width):
    elapsed = t.abs()
    slot = elapsed // width  # culprit
    return slot + 1


t = torch.arange(-10, 10) / 2
width = torch.full((20,), 0.1)
want, got = bucket(t, width), torch.compile(bucket)(t, width)
print("max diff", (want - got).abs().max().item())
