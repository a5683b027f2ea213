# Rewritten from pytorch/pytorch#183605.
import torch


def whiten(x):
    spread = x.var(dim=-1, keepdim=True)
    inv = torch.rsqrt(spread + 1e-9)  # culprit
    return x * inv + 1


torch.manual_seed(0)
x = torch.randn(4, 12, dtype=torch.float16)
x[2] = 0
want, got = whiten(x), torch.compile(whiten)(x)
print("NaNs", want.isnan().sum().item(), got.isnan().sum().item())
print("max diff", (want.nan_to_num(100.0) - got.nan_to_num(100.0)).abs().max().item())
