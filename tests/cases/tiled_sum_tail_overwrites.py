# Rewritten from pytorch/pytorch#196681.
import torch
import torch.nn.functional as F


def contract(maps):
    half = maps * 0.5
    bent = maps.erf()
    act = half * bent
    turned = act.permute(3, 2, 1, 0)
    right = F.pad(turned, (0, 0, 0, 39), value=0.25)
    left = F.pad(act, (0, 0, 0, 0, 0, 39), value=0.25)
    paired = left @ right  # culprit
    return paired * 2


torch.manual_seed(0)
maps = torch.randn(1, 8, 47, 47).contiguous(memory_format=torch.channels_last)
want, got = contract(maps), torch.compile(contract)(maps)
print("max diff", (want - got).abs().max().item())
