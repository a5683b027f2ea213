# Rewritten from pytorch/pytorch#198101.
import torch


def drain(words):
    halves = words.view(torch.int32)
    tripled = halves * 3  # culprit
    tripled.add_(7)
    words[:, 1:4] = 0  # culprit
    return tripled.view(torch.int64)


words = torch.arange(1, 41).reshape(5, 8)
want, got = drain(words.clone()), torch.compile(drain)(words.clone())
print("max diff", (want - got).abs().max().item())
