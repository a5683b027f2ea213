# Rewritten from pytorch/pytorch#186577.
import torch
import torch.nn.functional as F


def inverse_size(x):
    normed = F.layer_norm(x + 0.5, [200])  # source
    size = normed.abs() + 1e-6
    inv = size.reciprocal()  # culprit
    return inv - 1


torch.manual_seed(0)
x = torch.randn(96, 200)
print("max diff", (inverse_size(x) - torch.compile(inverse_size)(x)).abs().max().item())
