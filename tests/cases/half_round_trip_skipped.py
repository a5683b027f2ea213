# Rewritten from pytorch/pytorch#185337.
import torch


def rounding_error(w):
    w = w * 30
    stored = w.to(torch.float16).to(torch.float32)  # culprit
    return (w - stored).abs().sum(1)


torch.manual_seed(0)
w = torch.randn(6, 48)
print("max diff", (rounding_error(w) - torch.compile(rounding_error)(w)).abs().max().item())
