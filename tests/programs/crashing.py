"""A kernel that goes wrong in atan, once an input is large.

Usage: python crashing.py segv|abort|illegal|hang|read|write|underrun FIRST_LARGE_CALL [ROWS]
"""

import sys

import torch
import torch._inductor.config
from torch._inductor.codegen.cpp import CppOverrides, CppVecOverrides

FAULTS = {
    "segv": "*(volatile int *)8 = 0;",
    "abort": "abort();",
    "illegal": "__builtin_trap();",
    "hang": "for (volatile int spin = 1; spin;) {}",
    # These three leave every number right, and stay within the allocator's own padding.
    "read": "(void)((const volatile float *)in_ptr0)[95];",
    "write": "((volatile float *)out_ptr0)[95] = 0;",
    "underrun": "(void)((const volatile float *)in_ptr0)[-1];",
}
fault, first_large = FAULTS[sys.argv[1]], int(sys.argv[2])
rows = int(sys.argv[3]) if sys.argv[3:] else 5
# The damaged code must not be cached under the key of right code.
torch._inductor.config.fx_graph_cache = False
for overrides, form in ((CppOverrides, "std::atan({})"), (CppVecOverrides, "{}.atan()")):
    overrides.atan = staticmethod(
        lambda x, form=form: f"({{ if (in_ptr0[0] > 50) {{ {fault} }} {form.format(x)}; }})"
    )


@torch.compile
def turn(x):
    doubled = x * 2
    angle = doubled.atan()
    return angle + 1


for call in range(1, max(first_large, 1) + 1):
    x = torch.randn(rows, 19)
    x[0, 0] = 77 if call == first_large else 0
    turn(x)
