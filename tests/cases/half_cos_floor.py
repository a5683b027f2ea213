# Rewritten from pytorch/pytorch#145466.
import torch


def bucket(angle):
    wave = torch.cos(angle)  # culprit
    level = torch.floor(wave)  # culprit
    return level * 4 + 1


torch.manual_seed(0)
angle = torch.randn(40, 50, dtype=torch.float16)
want, got = bucket(angle), torch.compile(bucket)(angle)
print("max diff", (want - got).abs().max().item())
torch.testing.assert_close(got, want)
