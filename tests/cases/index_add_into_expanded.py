# Rewritten from pytorch/pytorch#183986.
import torch


def deposit(seed_row, slots, amounts):
    start = seed_row.cos()
    table = start.expand(5, 6)
    filled = table.index_add(0, slots, amounts)  # culprit
    return filled * 2


torch.manual_seed(0)
args = torch.randn(1, 6), torch.tensor([1, 4]), torch.randn(2, 6)
want, got = deposit(*args), torch.compile(deposit)(*args)
print("max diff", (want - got).abs().max().item())
