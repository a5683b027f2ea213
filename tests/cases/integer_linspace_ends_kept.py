# Rewritten from pytorch/pytorch#187396.
import torch


def sample(signal):
    level = signal.abs()
    taps = torch.linspace(1.8, 14.6, 7, dtype=torch.int64)  # culprit
    picked = level[taps]
    return picked + 1


torch.manual_seed(0)
signal = torch.randn(16)
want, got = sample(signal), torch.compile(sample)(signal)
print("max diff", (want - got).abs().max().item())
