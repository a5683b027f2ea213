# Rewritten from pytorch/pytorch#171493.
import torch


def share(feat, group):
    mass = feat.square() + 0.05
    totals = torch.zeros(1, 1).index_add_(0, group, mass)  # culprit
    mine = totals[group] + 1e-6  # culprit
    return mass / mine


torch.manual_seed(0)
feat, group = torch.randn(300, 1), torch.zeros(300, dtype=torch.long)
print("max diff", (share(feat, group) - torch.compile(share)(feat, group)).abs().max().item())
