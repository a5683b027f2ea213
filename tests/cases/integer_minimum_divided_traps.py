# Rewritten from pytorch/pytorch#184406.
import torch


def steps_back(position, stride):
    backwards = stride.neg()
    steps = position // backwards  # culprit
    return steps - 2


position, stride = torch.tensor([-(2**31)], dtype=torch.int32), torch.ones(1, dtype=torch.int32)
got = torch.compile(steps_back)(position, stride)
print("max diff", (steps_back(position, stride) - got).abs().max().item())
