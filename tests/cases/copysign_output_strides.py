# Rewritten from pytorch/pytorch#198364.
import torch


def resign(size, ref):
    size = size.exp()
    signed = torch.copysign(size, ref)  # culprit
    return signed * 2


torch.manual_seed(0)
size, ref = torch.randn(9, 4).t(), torch.randn(4, 9)
want, got = resign(size, ref), torch.compile(resign)(size, ref)
print("max diff", (want - got).abs().max().item(), "strides", want.stride(), got.stride())
assert want.stride() == got.stride()
