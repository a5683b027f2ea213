# Rewritten from pytorch/pytorch#198183.
import torch


def slope(step):
    small = step * 1e-7
    area = small.erf()  # source
    return area / small


step = torch.linspace(0.1, 6, 32)
want, got = slope(step), torch.compile(slope)(step)
print("max diff", (want - got).abs().max().item())
