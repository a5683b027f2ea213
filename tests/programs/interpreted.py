"""Runs a script with Inductor's Triton kernels under Triton's interpreter, in place of a GPU.

Usage: python interpreted.py SCRIPT [ARG...]
"""

import logging
import os
import runpy
import sys
import warnings

os.environ["TRITON_INTERPRET"] = "1"
warnings.filterwarnings("ignore")
logging.disable(logging.WARNING)

import numpy as np  # noqa: E402
import torch  # noqa: E402
import torch._inductor.config  # noqa: E402
import torch.utils._triton  # noqa: E402
import triton.language as tl  # noqa: E402
from torch._inductor import ir, scheduler  # noqa: E402
from torch._inductor.runtime.triton_helpers import libdevice  # noqa: E402
from triton.runtime import interpreter  # noqa: E402

torch._inductor.config.cpu_backend = "triton"
# A worker would look for a driver, as would the key of the cache.
torch._inductor.config.compile_threads = 1
torch.utils._triton.triton_hash_with_backend = lambda: "interpreted"
# Loops are then ordered, merged and partitioned as they are for a GPU.
ir.is_gpu = scheduler.is_gpu = lambda _device: True
scheduler.BaseSchedulerNode.is_cpu = lambda _node: False
scheduler.Scheduler.create_backend = lambda self, device: scheduler.get_scheduling_for_device(
    device.type
)(self)
# Triton 3.6 takes int() of an array with one element, which NumPy now refuses.
patch_tensor = interpreter._patch_lang_tensor


def patch_tensor_and_index(tensor, scope):
    patch_tensor(tensor, scope)
    tensor.__index__ = lambda block: block.handle.data.item()


interpreter._patch_lang_tensor = patch_tensor_and_index


def through_torch(name):
    """The interpreter has no libdevice. This rounds correctly, so it need not equal eager."""

    def function(*blocks):
        first = blocks[0].handle
        arrays = (block.handle.data if isinstance(block, tl.tensor) else block for block in blocks)
        exact = getattr(torch, name)(*(torch.from_numpy(np.array(a, np.float64)) for a in arrays))
        if exact.dtype == torch.bool:
            flags = interpreter.TensorHandle(exact.numpy(), tl.int1)
            return tl.tensor(flags, blocks[0].type.with_element_ty(tl.int1))
        rounded = interpreter.TensorHandle(exact.numpy().astype(first.data.dtype), first.dtype)
        return tl.tensor(rounded, blocks[0].type)

    return function


FUNCTIONS = """acosh atan ceil cos erf erfinv exp exp2 expm1 floor fmod isinf isnan lgamma log log1p
    log2 pow rsqrt signbit sin sqrt tan tanh trunc"""
for name in FUNCTIONS.split():
    setattr(libdevice, name, through_torch(name))
libdevice.nearbyint = through_torch("round")

if __name__ == "__main__":
    sys.argv.pop(0)
    runpy.run_path(sys.argv[0], run_name="__main__")
