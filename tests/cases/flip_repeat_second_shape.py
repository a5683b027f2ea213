# Rewritten from pytorch/pytorch#190765.
import torch


def reverse_doubled(a, b):
    grid = (a.t() + b).t()
    flat = grid.flatten()
    twice = flat.repeat_interleave(2)
    back = twice.flip(0)  # culprit
    return back * 0.5 + 1


torch.manual_seed(0)
fast = torch.compile(reverse_doubled)
worst = 0.0
for n in (4, 6):
    a, b = torch.randn(n, n), torch.randn(n, n)
    gap = (reverse_doubled(a, b) - fast(a, b)).abs().nan_to_num(1e30).max().item()
    print("size", n, "gap", gap)
    worst = max(worst, gap)
print("max diff", worst)
