# Rewritten from pytorch/pytorch#174049.
import torch


def attend(q, k, v, bias):
    q = q.tanh()
    keys = k.transpose(-2, -1)
    scores = q @ keys
    cooled = scores / 1.3  # culprit
    biased = cooled + bias
    weights = biased.softmax(dim=-1)
    mixed = weights @ v
    return mixed * 2


torch.manual_seed(0)
args = *(torch.randn(2, 3, 10, 16) for _ in range(3)), torch.randn(10, 10)
want, got = attend(*args), torch.compile(attend)(*args)
print("max diff", (want - got).abs().max().item())
