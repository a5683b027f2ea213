# Rewritten from pytorch/pytorch#187018.
import torch


def checksum(data):
    size = data.abs()  # culprit
    complement = size.neg()
    twice = torch.cat([complement, complement])
    return twice.sum()


data = torch.tensor([17, 130, 251], dtype=torch.uint8)
want, got = checksum(data), torch.compile(checksum)(data)
print("max diff", (want - got).abs().max().item())
