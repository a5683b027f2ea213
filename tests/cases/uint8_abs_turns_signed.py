# Rewritten from pytorch/pytorch#187018.
import torch


def checksum(data):
    # The fix is in abs, which widens the C++ type. The first wrong value is neg's.
    size = data.abs()  # culprit
    complement = size.neg()  # culprit
    twice = torch.cat([complement, complement])
    return twice.sum()


data = torch.tensor([17, 130, 251], dtype=torch.uint8)
want, got = checksum(data), torch.compile(checksum)(data)
print("max diff", (want - got).abs().max().item())
