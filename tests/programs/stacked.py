"""Three layers, each with a miscompiled relu in the module that the first argument makes."""

import sys

import stacked_layers
import torch
import torch._inductor.config

torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"


class Derived(stacked_layers.Gate):
    pass


class Own(torch.nn.Module):
    def forward(self, x):
        return x.relu()


class Layer(torch.nn.Module):
    def __init__(self, make):
        super().__init__()
        self.part = make()

    def forward(self, x):
        return x + self.part(x.sin())


class Model(torch.nn.Module):
    def __init__(self, make):
        super().__init__()
        self.layers = torch.nn.ModuleList(Layer(make) for _ in range(3))

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x * 2


class Mixed(Model):
    """Only autocast lets it multiply those two dtypes."""

    def forward(self, x):
        with torch.autocast("cpu"):
            return super().forward(x) @ torch.eye(8, dtype=torch.bfloat16)


torch.manual_seed(0)
model = (Mixed if "autocast" in sys.argv else Model)(
    {**vars(stacked_layers), **globals()}[sys.argv[1]]
)
x = torch.randn(4, 8)
# The workaround goes here.
with torch.no_grad():
    compiled = torch.compile(model, fullgraph="fullgraph" in sys.argv)
    torch.testing.assert_close(compiled(x), model(x))
