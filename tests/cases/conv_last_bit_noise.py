# Rewritten from pytorch/pytorch#141561.
import torch
from torch import nn

torch.manual_seed(5)
net = nn.Sequential(nn.Conv2d(4, 2, 3, padding=1), nn.Tanh()).eval()
img = torch.randn(1, 4, 64, 64)
with torch.no_grad():
    want, got = net(img), torch.compile(net)(img)
print("max diff", (want - got).abs().max().item(), "allclose", torch.allclose(want, got))
