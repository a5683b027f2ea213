# Rewritten from pytorch/pytorch#197829.
import torch


def push(history, sample):
    level = sample.tanh()
    older = history[:-1].clone()  # culprit
    history[1:] = older  # culprit
    return level * 2


def run(f):
    torch.manual_seed(0)
    history, sample = torch.randn(6, 20), torch.randn(20)
    f(history, sample)
    return history


want, got = run(push), run(torch.compile(push))
print("max diff", (want - got).abs().max().item())
