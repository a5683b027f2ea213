# Rewritten from pytorch/pytorch#174963.
import torch


def windows(img):
    img = img * 2 + 1
    moved = torch.roll(img, 1, dims=0)  # culprit
    seen = moved.as_strided((6, 8), (5, 1))  # culprit
    return seen.sum(1)


torch.manual_seed(0)
img = torch.randn(3, 4, 2, 3).to(memory_format=torch.channels_last)
print("max diff", (windows(img) - torch.compile(windows)(img)).abs().max().item())
