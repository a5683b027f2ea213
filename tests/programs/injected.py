"""Faults put into Inductor's C++, each at a marked line, beside noise that is no fault."""

import torch
import torch._inductor.config
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.codegen.cpp import CppOverrides, CppVecOverrides

# The damaged code must not be cached under the key of right code.
torch._inductor.config.fx_graph_cache = False
torch.manual_seed(0)


def generate_as(name, template):
    for overrides, space in ((CppOverrides, "std::"), (CppVecOverrides, "")):
        function = staticmethod(lambda x, space=space: template.format(x=x, space=space))
        setattr(overrides, name, function)


generate_as("atan", "decltype({x})(-1) * {x}")
generate_as("sinh", "{x} + {x}")
build = AsyncCompile.cpp_pybinding
AsyncCompile.cpp_pybinding = lambda self, types, source: build(
    self, types, source.replace("(0.8125)", "(0.8126)").replace("(0.4375)", "(1e30)")
)


def tiny(x):
    small = x * 1e-5
    angle = small.atan()  # flipped sign
    return angle * 3


def two_faults(x):
    doubled = x.sinh()  # first fault
    waves = doubled.cos() + 2
    scaled = waves * 0.8125  # second fault
    return scaled.sum(1)


def rare(x):
    capped = x.clamp(max=0.4375)  # one element
    return capped - 1


def cancelling(x):
    shifted = (x + 1000).erf() * x.exp() + 1e4
    return (shifted - 1e4).cumsum(1).floor()  # innocent


torch.compile(tiny)(torch.rand(5, 19) + 1)
torch.compile(two_faults)(torch.randn(5, 19))
torch.compile(cancelling)(torch.randn(50, 1900))

quiet = torch.rand(1000, 1000) * 0.4
for step in range(4):
    quiet[123, 456] = step * 0.2
    torch.compile(rare)(quiet)
