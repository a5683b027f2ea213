# Rewritten from pytorch/pytorch#178964.
import torch


def best_move(reward, bonus):
    total = reward + bonus
    move = total.max(dim=1).indices  # culprit
    return move * 2


torch.manual_seed(0)
reward, bonus = torch.randn(32, 32).t(), torch.randn(32, 32)
want, got = best_move(reward, bonus), torch.compile(best_move)(reward, bonus)
print("max diff", (want - got).abs().max().item())
