# Rewritten from pytorch/pytorch#198081.
import torch


def shade(pixels):
    high = pixels >> 7
    lit = high.any(dim=1)  # culprit
    return lit * 90


torch.manual_seed(0)
pixels = torch.randint(0, 256, (9, 3), dtype=torch.uint8)
want, got = shade(pixels), torch.compile(shade)(pixels)
print("max diff", (want - got).abs().max().item() if want.dtype == got.dtype else float("inf"))
