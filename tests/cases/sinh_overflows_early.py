# Rewritten from pytorch/pytorch#183763.
import torch


def stretch(rapidity):
    shifted = rapidity + 80
    momentum = shifted.sinh()  # culprit
    return momentum.log()


rapidity = torch.tensor([1.0, 8.8, 9.0, 9.3, 4.0])
want, got = stretch(rapidity), torch.compile(stretch)(rapidity)
print("max diff", (want - got).abs().max().item())
