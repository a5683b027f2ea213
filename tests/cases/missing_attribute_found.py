# Rewritten from pytorch/pytorch#198197.
import torch


def rescale(x, kind):
    act = x.tanh()
    try:
        getattr(kind, "zero_point")  # culprit  # noqa: B009
    except AttributeError:
        gain = 1.5
    else:
        gain = 127.0
    return act * gain  # culprit


torch.manual_seed(0)
x = torch.randn(2, 9)
print("max diff", (rescale(x, int) - torch.compile(rescale)(x, int)).abs().max().item())
