"""Programs whose kernels load under a mask at the edge of a buffer. Each is a graph of its own.

Usage: python overreads.py NAME...
"""

import sys

import torch
import torch._inductor.config
import torch.nn.functional as F
from torch._inductor.codegen.cpp import CppVecKernel, CppVecOverrides


def rand(*shape, dtype=torch.float32):
    return (torch.randn(shape) * 20).to(dtype)


def compare(function, *arguments, **options):
    torch._dynamo.reset()
    compiled = torch.compile(function, **options)
    torch.testing.assert_close(compiled(*arguments), function(*arguments), atol=1e-3, rtol=1e-2)


def padding():
    compare(lambda x: F.pad(x, (3, 0)) + 1, rand(16, 67))
    compare(lambda x, keep: F.pad(x * keep, (1, 12)), rand(16, 67), rand(16, 67) > 0)


def outer_padding():
    """The mask is the same for all lanes, so it does not cover the inner loop's tail."""
    compare(lambda x: F.pad(x, (0, 0, 0, 1)), rand(10, 11, 19))


def other_dtypes():
    dtypes = torch.bool, torch.uint8, torch.int32, torch.int64, torch.half, torch.double
    compare(
        lambda *xs: [F.pad(x, (0, 0, 1, 0)) for x in xs],
        *(rand(3, 5 + at, 35, dtype=dtype) for at, dtype in enumerate(dtypes)),
    )


def bools_in_a_tail():
    compare(lambda x, keep: torch.where(keep, x, 0.5), rand(5, 19), rand(5, 19) > 0)


def read_both_ways():
    compare(lambda x: x + F.pad(x, (0, 0, 1, 0))[:-1] + F.pad(x, (0, 0, 0, 1))[1:], rand(7, 19))


def written_and_then_read():
    compare(lambda x: F.pad(x.sum(0), (0, 0, 1, 1)), rand(40, 6, 19))


def gradient():
    x = rand(9, 19).requires_grad_()
    torch.compile(lambda x: x[2:-1] * 2)(x).backward(rand(6, 19))


def symbolic_sizes():
    compare(lambda x: F.pad(x, (2, 0, 1, 0)), rand(6, 19), dynamic=True)


def own_build_options():
    """Vectors that are narrower than this CPU's, if it has AVX-512, and a flag for the compiler."""
    options = {"cpp.simdlen": 256, "cpp.enable_floating_point_contract_flag": "fast"}
    compare(lambda x: F.pad(x, (0, 0, 1, 0)), rand(5, 19), options=options)


def damaged():
    # The damaged code must not be cached under the key of right code.
    torch._inductor.config.fx_graph_cache = False


def atan_with(statement):
    damaged()
    CppVecOverrides.atan = staticmethod(lambda x: f"({{ {statement} {x}.atan(); }})")


def read_beside_padding():
    """It comes after the masked load has strayed from the same buffer, and is just as near."""
    atan_with("if (x0 == 5 && x1 >= 16) (void)((const volatile float *)in_ptr0)[96];")
    compare(lambda x: F.pad(x, (0, 0, 1, 0)).atan(), rand(5, 19))


def write_under_a_mask():
    """The write changes no bit, since the script's own heap lies there."""
    atan_with("__atomic_fetch_or((volatile int *)out_ptr0 + 114, 0, __ATOMIC_RELAXED);")
    compare(lambda x: F.pad(x.atan(), (0, 0, 1, 0)), rand(5, 19))


def lanes_that_are_kept():
    """Every load is one element late. NaN and zero, which lie outside, both give right results."""
    damaged()
    load = CppVecKernel.load
    CppVecKernel.load = lambda kernel, name, index: load(kernel, name, index + 1)
    torch.compile(lambda x: F.pad((x > 0).float(), (0, 0, 1, 0)))(-torch.ones(5, 19))


if __name__ == "__main__":
    torch.manual_seed(0)
    for name in sys.argv[1:]:
        globals()[name]()
