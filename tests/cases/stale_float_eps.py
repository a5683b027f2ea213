# Rewritten from pytorch/pytorch#197889.
import torch
import torch.nn.functional as F


def normalise(x, level):
    scaled = x * level
    normed = F.rms_norm(scaled, (10,), eps=level + 0.01)  # culprit
    return normed.tanh()


torch.manual_seed(0)
x = torch.randn(6, 10)
fast = torch.compile(normalise)
gaps = [(normalise(x, lv) - fast(x, lv)).abs().max().item() for lv in (0.2, 0.4, 0.9, 1.7)]
print("per call", gaps)
print("max diff", max(gaps))
