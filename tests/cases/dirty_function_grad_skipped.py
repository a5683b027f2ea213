# Rewritten from pytorch/pytorch#184113.
import torch


class DampInPlace(torch.autograd.Function):
    @staticmethod
    def forward(ctx, hidden):
        ctx.mark_dirty(hidden)  # culprit
        return hidden.mul_(0.25)  # culprit

    @staticmethod
    def backward(ctx, upstream):
        return upstream * 0.25  # culprit


def energy(weight, x):
    hidden = x * weight
    DampInPlace.apply(hidden)  # culprit
    return hidden.sin().sum()


def grad(f):
    torch.manual_seed(0)
    weight = torch.randn(6, requires_grad=True)
    f(weight, torch.randn(3, 6)).backward()
    return weight.grad


print("max diff", (grad(energy) - grad(torch.compile(energy))).abs().max().item())
