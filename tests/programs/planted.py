"""Makes Inductor generate wrong code for a few functions that nothing else here uses.

`atan` is always wrong, and so is the gradient of `sinh`. `asin` is wrong only in a backward.
"""

import torch
import torch._functorch.config
import torch._inductor.config
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.codegen.cpp import CppOverrides, CppVecOverrides
from torch._inductor.codegen.triton import TritonOverrides
from torch._inductor.virtualized import V

# The damaged code must not be cached under the key of right code.
torch._inductor.config.fx_graph_cache = False
torch._functorch.config.enable_autograd_cache = False


def spoil(name, when=lambda: True):
    for overrides in (CppOverrides, CppVecOverrides, TritonOverrides):
        right = getattr(overrides, name)

        def generate(x, right=right):
            return f"{x} + {x}" if when() else right(x)

        generate.__name__ = name
        setattr(overrides, name, staticmethod(generate))


spoil("atan")
spoil("cosh")
spoil("asin", lambda: V.graph.is_backward)


def misread(number):
    """From now on, C++ kernels have 1 in place of that constant."""
    build = AsyncCompile.cpp_pybinding
    AsyncCompile.cpp_pybinding = lambda self, types, source: build(
        self, types, source.replace(f"({number})", "(1.0)")
    )
