"""The library of stacked.py. Its tests install it in a site-packages of their own."""

import torch


class Gate(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.randn(8))

    def forward(self, x):
        return torch.relu(x * self.scale)


class Stock(torch.nn.Sequential):
    def __init__(self):
        super().__init__(torch.nn.Tanh(), torch.nn.ReLU())


class Hooked(torch.nn.Softsign):
    def __init__(self):
        super().__init__()
        self.register_forward_hook(lambda _module, _inputs, output: output.relu())


def hidden():
    """No import finds this class."""

    class Hidden(Gate):
        pass

    return Hidden()


class Branch(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gate = Gate()

    def forward(self, x):
        return torch.cond(x.abs().sum() > 0, self.gate, torch.neg, (x,))
