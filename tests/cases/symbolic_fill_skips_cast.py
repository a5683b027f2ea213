# Rewritten from pytorch/pytorch#194062.
import torch


def count(x):
    extra = x.shape[0] - 2
    flags = torch.full((4,), extra, dtype=torch.bool)  # culprit
    raised = flags.sum()
    return x + raised


x = torch.arange(7.0)
want, got = count(x), torch.compile(count, dynamic=True)(x)
print("max diff", (want - got).abs().max().item())
