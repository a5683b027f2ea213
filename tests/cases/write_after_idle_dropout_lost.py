# Rewritten from pytorch/pytorch#195422.
import torch
import torch.nn.functional as F


def residual(x, update):
    state = x.cos()
    same = F.dropout(state, 0.5, training=False)
    same.add_(update)  # culprit
    same.mul_(2)
    return state * same


torch.manual_seed(0)
x, update = torch.randn(2, 4, 9)
print("max diff", (residual(x, update) - torch.compile(residual)(x, update)).abs().max().item())
