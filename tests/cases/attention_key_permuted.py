# Rewritten from pytorch/pytorch#195320.
import torch
from torch import nn


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.to_q, self.to_k, self.to_v, self.proj = (nn.Linear(24, 24) for _ in range(4))

    def forward(self, x):
        n, t, _ = x.shape
        q = self.to_q(x).view(n, t, 4, 6).permute(0, 2, 1, 3)
        k = self.to_k(x).view(n, t, 4, 6).permute(0, 2, 3, 1)  # culprit
        v = self.to_v(x).view(n, t, 4, 6).permute(0, 2, 1, 3)
        weights = (torch.matmul(q, k) * 0.4).softmax(dim=-1)  # culprit
        mixed = torch.matmul(weights, v)  # culprit
        return self.proj(mixed.transpose(1, 2).reshape(n, t, 24))


torch.manual_seed(0)
net, x = Attention().eval(), torch.randn(3, 4, 24)
with torch.no_grad():
    print("max diff", (net(x) - torch.compile(net)(x)).abs().max().item())
