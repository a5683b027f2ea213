# Rewritten from pytorch/pytorch#185587.
import torch
from torch import nn


class Integrate(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 16, 3, padding=1)
        self.norm = nn.GroupNorm(4, 16)

    def forward(self, image):
        features = self.conv(image)
        centred = self.norm(features)
        digamma = torch.polygamma(0, centred + 0.1)
        return torch.cumulative_trapezoid(digamma.unsqueeze(2))


torch.manual_seed(0)
net, image = Integrate(), torch.randn(1, 3, 32, 32)
with torch.no_grad():
    want = net(image)
    got = torch.compile(net, dynamic=True)(image)
print("max diff", (want - got).abs().max().item())
