# Rewritten from pytorch/pytorch#174891.
import torch


def offset(wave):
    turned = wave * 2
    carrier = torch.full((3, 1), 2.5, dtype=torch.complex64)
    moved = turned + carrier  # culprit
    return moved.abs()


torch.manual_seed(0)
wave = torch.randn(3, 5, dtype=torch.complex64)
want, got = offset(wave), torch.compile(offset)(wave)
print("max diff", (want - got).abs().max().item())
