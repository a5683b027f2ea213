# Rewritten from pytorch/pytorch#183601.
import torch
import torch.nn.functional as F


def direction(img):
    lit = img + 0.5
    normed = F.instance_norm(lit)  # source
    centre = F.adaptive_avg_pool2d(normed, 1)  # source
    unit = F.normalize(centre, dim=1)
    return unit * 3


torch.manual_seed(0)
img = torch.randn(2, 5, 9, 7)
want, got = direction(img), torch.compile(direction)(img)
print("max diff", (want - got).abs().max().item())
