# Rewritten from pytorch/pytorch#151400.
import torch


def row_means(v):
    v = v.abs() + 1
    table = torch.outer(v, torch.ones(60000))
    avg = table.mean(dim=1)  # culprit
    return (avg - v) * 1000  # culprit


torch.manual_seed(0)
v = torch.randn(24)
print("max diff", (row_means(v) - torch.compile(row_means)(v)).abs().max().item())
