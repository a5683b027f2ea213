# Rewritten from pytorch/pytorch#195582.
import torch
import torch.nn.functional as F


def head(img, kernel, mean, var, proj):
    maps = F.conv2d(img, kernel)
    normed = F.batch_norm(maps, mean, var)
    flat = normed.view(2, -1)
    kept = F.pad(flat, (0, -360))  # culprit
    return F.linear(kept, proj)


torch.manual_seed(0)
img, kernel, proj = torch.randn(2, 1, 6, 6), torch.randn(24, 1, 3, 3), torch.randn(7, 24)
args = img, kernel, torch.randn(24), torch.rand(24) + 0.5, proj
want, got = head(*args), torch.compile(head)(*args)
gap = (want - got).abs().max()
print("max diff", float("inf") if gap.isnan() else gap.item())
