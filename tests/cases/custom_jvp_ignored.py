# Rewritten from pytorch/pytorch#192985.
import torch


class StraightRound(torch.autograd.Function):
    @staticmethod
    def forward(x):
        return x.round()  # culprit

    @staticmethod
    def setup_context(ctx, inputs, output):
        pass

    @staticmethod
    def jvp(ctx, direction):
        return direction.clone()


def quantise(x):
    scaled = x * 4
    steps = StraightRound.apply(scaled)  # culprit
    return steps / 4


def slope(x, direction):
    return torch.func.jvp(quantise, (x,), (direction,))[1]  # culprit


torch.manual_seed(0)
x, direction = torch.randn(9), torch.randn(9)
print("max diff", (slope(x, direction) - torch.compile(slope)(x, direction)).abs().max().item())
