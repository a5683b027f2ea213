# Rewritten from pytorch/pytorch#184232.
import torch


def window(tail, gain):
    level = gain.abs()
    seen = tail.as_strided((3, 4), (4, 1), 18)  # culprit
    return seen * level


torch.manual_seed(0)
tail, gain = torch.randn(64)[16:], torch.randn(4)
want, got = window(tail, gain), torch.compile(window)(tail, gain)
print("max diff", (want - got).abs().max().item())
