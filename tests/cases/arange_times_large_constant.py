# Rewritten from pytorch/pytorch#183901.
import torch


def nanoseconds(start):
    seconds = torch.arange(20)
    spans = seconds * torch.tensor([1_500_000_000])  # culprit
    return spans + start


start = torch.tensor([11])
print("max diff", (nanoseconds(start) - torch.compile(nanoseconds)(start)).abs().max().item())
