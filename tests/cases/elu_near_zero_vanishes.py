# Rewritten from pytorch/pytorch#189801.
import torch
import torch.nn.functional as F


def leak(drive):
    faint = drive * -1e-9
    act = F.elu(faint, alpha=0.8)  # source
    return act / faint


drive = torch.linspace(1, 9, 24)
want, got = leak(drive), torch.compile(leak)(drive)
print("max diff", (want - got).abs().max().item())
