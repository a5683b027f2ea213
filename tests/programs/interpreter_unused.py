"""A product that is cut to TF32 on a CPU, with Triton's interpreter on and the kernels in C++.

Usage: TRITON_INTERPRET=1 python interpreter_unused.py
"""

import torch
import torch._inductor.config
from torch._inductor.select_algorithm import extern_kernels

torch.manual_seed(0)
torch.backends.cuda.matmul.allow_tf32 = True
multiply = extern_kernels.mm
extern_kernels.mm = lambda *factors, out: multiply(
    *((factor.view(torch.int32) & -8192).view(torch.float32) for factor in factors), out=out
)
# The compile's own choice is the one that counts.
torch._inductor.config.cpu_backend = "triton"
compiled = torch.compile(lambda a, b: (a @ b) * 2, options={"cpu_backend": "cpp"})
compiled(torch.randn(24, 200), torch.randn(200, 40))
