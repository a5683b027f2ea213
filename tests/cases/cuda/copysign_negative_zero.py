# Rewritten from pytorch/pytorch#174172.
import torch


def downhill(x):
    slope = torch.tanh(x)
    fall = torch.copysign(slope, -0.0)  # culprit
    return fall + 2


torch.manual_seed(0)
x = torch.randn(32, device="cuda")
print("max diff", (downhill(x) - torch.compile(downhill)(x)).abs().max().item())
