# The backward does not compile if a size is given as a tuple of one. Eager runs it.
import torch
import torch.nn.functional as F


def fn(x):
    return F.avg_pool2d(x, (3, 3), (2, 2), (1,))


x = torch.randn(1, 2, 8, 8, requires_grad=True)
fn(x).sum().backward()
torch.compile(fn)(x).sum().backward()
