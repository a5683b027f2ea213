# Rewritten from pytorch/pytorch#198201.
import torch
import torch.nn.functional as F


def widen(img):
    bright = img * 1.5
    wide = F.interpolate(bright, scale_factor=(1.2, 2.5), mode="nearest")  # culprit
    return wide - 0.5


torch.manual_seed(0)
img = torch.rand(1, 2, 4, 6)
want, got = widen(img), torch.compile(widen)(img)
print("max diff", (want - got).abs().max().item())
