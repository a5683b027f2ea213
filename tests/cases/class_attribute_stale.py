# Rewritten from pytorch/pytorch#176851.
import torch


class Settings:
    gain = 2.0


def amplify(x):
    act = x.tanh()
    loud = act * Settings.gain  # culprit
    return loud + 1


torch.manual_seed(0)
x = torch.randn(8)
fast = torch.compile(amplify)
fast(x)
Settings.gain = 5.0
print("max diff", (amplify(x) - fast(x)).abs().max().item())
