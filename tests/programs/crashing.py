import torch
import torch._inductor.config
from torch._inductor.codegen.cpp import CppOverrides, CppVecOverrides

torch._inductor.config.fx_graph_cache = False
for overrides in (CppOverrides, CppVecOverrides):
    overrides.atan = staticmethod(lambda x: f"(*(volatile int *)8 = 0, {x})")
torch.compile(lambda x: x.atan())(torch.randn(5, 19))
