# Rewritten from pytorch/pytorch#198119.
import torch
import torch.nn.functional as F


def head(img):
    act = torch.tanh(img * 1.5)
    pooled = F.avg_pool2d(act, 3, stride=2, ceil_mode=True)  # culprit
    return pooled.exp() + 1


def grad(f):
    torch.manual_seed(0)
    img = torch.randn(2, 3, 8, 8, requires_grad=True)
    f(img).sum().backward()
    return img.grad


print("max diff", (grad(head) - grad(torch.compile(head))).abs().max().item())
