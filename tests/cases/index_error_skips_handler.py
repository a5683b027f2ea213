# Rewritten from pytorch/pytorch#198192.
import torch


def pool_depth(x):
    act = x.sigmoid()
    try:
        pooled = act.mean(dim=3)  # culprit
    except IndexError:
        pooled = act
    return pooled * 2


torch.manual_seed(0)
x = torch.randn(4, 6)
want = pool_depth(x)
try:
    difference = (want - torch.compile(pool_depth)(x)).abs().max().item()
except Exception as error:
    print("compiled raised", type(error).__name__)
    difference = float("inf")
print("max diff", difference)
