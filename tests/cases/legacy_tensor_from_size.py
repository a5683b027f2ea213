# Rewritten from pytorch/pytorch#196467.
import torch


def offset(x):
    hidden = x.relu() + 1
    ones = torch.Tensor(hidden.size()).fill_(1.0)  # culprit
    return hidden / ones.sum()


torch.manual_seed(0)
x = torch.randn(3, 7)
print("max diff", (offset(x) - torch.compile(offset)(x)).abs().max().item())
