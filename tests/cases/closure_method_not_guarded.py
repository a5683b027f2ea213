# Rewritten from pytorch/pytorch#197811.
import torch


def combiner(method):
    def combine(a, b):
        act = a.sigmoid()
        joined = method(act, b)  # culprit
        return joined - 1

    return combine


torch.manual_seed(0)
a, b = torch.randn(5, 4), torch.randn(5, 4)
functions = [combiner(torch.Tensor.__add__), combiner(torch.Tensor.__mul__)]
print("max diff", max((f(a, b) - torch.compile(f)(a, b)).abs().max().item() for f in functions))
