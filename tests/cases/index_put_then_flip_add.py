# Rewritten from pytorch/pytorch#198270.
import torch


def update(table, rows):
    fresh = table.cos() * 3.0
    table[rows] = fresh
    table.add_(table.flip(0))  # culprit
    return table.sum(1)


torch.manual_seed(0)
start = torch.rand(6, 20)
rows = torch.arange(6)
a, b = start.clone(), start.clone()
want = update(a, rows)
got = torch.compile(update)(b, rows)
print("max diff", max((want - got).abs().max().item(), (a - b).abs().max().item()))
