# Rewritten from pytorch/pytorch#197739.
import torch


def cheapest(cost):
    by_column = cost.t()
    taxed = by_column * 1.25
    best = taxed.argmin()  # culprit
    return best + 1


torch.manual_seed(0)
cost = torch.rand(5, 9)
cost[1, 6] = -1
want, got = cheapest(cost), torch.compile(cheapest)(cost)
print("max diff", (want - got).abs().max().item())
