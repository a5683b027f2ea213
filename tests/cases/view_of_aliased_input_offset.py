# Rewritten from pytorch/pytorch#198095.
import torch


def shift_and_pick(whole, rest):
    whole.add_(1)
    return rest[1]  # culprit


def run(f):
    whole = torch.arange(18.0).view(6, 3)
    return f(whole, whole[3:])


print("max diff", (run(shift_and_pick) - run(torch.compile(shift_and_pick))).abs().max().item())
