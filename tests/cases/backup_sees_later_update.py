# Rewritten from pytorch/pytorch#198131.
import torch


def step(backup, weight, grad):
    delta = grad.clamp(-1, 1) * 0.5
    backup[0:, :] = weight[0:, :]  # culprit
    weight.sub_(delta)  # culprit
    return delta.norm()


def run(f):
    torch.manual_seed(0)
    backup, weight, grad = torch.zeros(3, 9), torch.randn(3, 9), torch.randn(3, 9)
    f(backup, weight, grad)
    return torch.stack([backup, weight])


print("max diff", (run(step) - run(torch.compile(step))).abs().max().item())
