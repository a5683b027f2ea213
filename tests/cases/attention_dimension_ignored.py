# Fused attention takes every softmax to be over the last dimension.
import torch


def attend(q, k, v):
    scores = q @ k.transpose(-2, -1)
    cooled = scores * 0.2
    weights = cooled.softmax(dim=1)  # culprit
    return weights @ v


torch.manual_seed(0)
args = torch.randn(3, 2, 4, 16, 16).unbind()
want, got = attend(*args), torch.compile(attend)(*args)
print("max diff", (want - got).abs().max().item())
