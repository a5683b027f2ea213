# Rewritten from pytorch/pytorch#185589.
import torch
import torch.nn.functional as F
from torch import nn


class Spread(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 8, 3, padding=1)
        self.norm = nn.BatchNorm2d(8)

    def forward(self, image):
        features = self.conv(image)
        centred = self.norm(features)
        active = F.relu(centred)
        diagonal = torch.diag_embed(active)
        squashed = torch.erf(diagonal)
        return F.normalize(squashed, p=-1, dim=-1)


torch.manual_seed(0)
net, image = Spread(), torch.randn(2, 3, 16, 16)
with torch.no_grad():
    want = net(image)
    got = torch.compile(net, dynamic=True)(image)
print("max diff", (want - got).abs().max().item())
