# Rewritten from pytorch/pytorch#197860.
import torch


class Gate:
    def squash(self, x):
        return x.sigmoid()  # culprit


def patched(self, x):
    return x.tanh()  # culprit


def forward(x):
    shifted = x - 1
    gated = gate.squash(shifted)  # culprit
    return gated * x


torch.manual_seed(0)
gate, x = Gate(), torch.randn(4, 5)
fast = torch.compile(forward)
fast(x)
Gate.squash.__code__ = patched.__code__  # culprit
print("max diff", (forward(x) - fast(x)).abs().max().item())
