"""What a CUDA op computes: its CPU kernel's result, except where CUDA differs."""

import os
import re
from typing import Any

import torch

from . import cpu_kernels, cuda_kernels, host, runtime
from .runtime import Fault, FaultError

# By name, the setting that lets each use TF32. All add up in float32.
_PRODUCTS = {
    **dict.fromkeys(("addbmm", "addmm", "_addmm_activation", "baddbmm", "bmm", "mm"), "matmul"),
    **dict.fromkeys(("convolution", "_convolution", "convolution_backward"), "conv"),
}
_FACTORS = ("self", "mat1", "mat2", "batch1", "batch2", "input", "weight", "grad_output")
# What the CPU refuses in these words, a CUDA kernel finds only as it runs.
_ASSERTED = re.compile(
    r"index -?\d+ is out of bounds|index out of range in self|out of range: tried to access"
    r"|Target -?\d+ is out of bounds|should be between 0 and 1|probability tensor contains"
    r"|invalid multinomial distribution|Expected p_in >= 0|Expected idx >= 0|invalid max index"
)
_REFUSED = re.compile(
    "not implemented (for|on the CPU)|not resizable|doesn't support tensors of type"
)


def _as_tf32(tensor: Any) -> Any:
    """Rounded to ten bits, as cuBLAS and cuDNN round it."""
    bits = (tensor.view(torch.int32) + (1 << 12)) & (-1 << 13)
    return torch.where(tensor.isfinite(), bits.view(torch.float32), tensor)


def _allows_tf32(kind: str) -> bool:
    setting = torch.backends.cudnn.conv if kind == "conv" else torch.backends.cuda.matmul
    return setting.fp32_precision == "tf32" and (kind != "conv" or torch.backends.cudnn.enabled)


def _product(op: Any, kind: str, named: dict[str, Any]) -> Any:
    runtime.clock_ms += runtime.PRODUCT_MS
    factors = [n for n in _FACTORS if n in named and not (n == "self" and "beta" in named)]
    dtype, *others = {named[name].dtype for name in factors}
    if others:
        return host.call(op, named)
    if not (dtype.is_floating_point or dtype.is_complex):
        raise NotImplementedError(f"{op} is not implemented for {dtype} on CUDA")
    if dtype == torch.float32 and _allows_tf32(kind):
        named = {**named, **{name: _as_tf32(named[name]) for name in factors}}
    if "out_dtype" in named:
        result = host.call(op.overloadpacket.default, cpu_kernels.widened(named))
        return named["out"].copy_(result) if "out" in named else result
    return (
        cpu_kernels.in_float32(op, named) if dtype in cpu_kernels.HALVES else host.call(op, named)
    )


def _divide(op: Any, named: dict[str, Any]) -> Any:
    """A GPU does not trap on an integer divisor of zero. Nobody promises the result."""
    divisor = named["other"]
    return cpu_kernels.in_any_dtype(op, {**named, "other": divisor + (divisor == 0)})


def compute(op: Any, named: dict[str, Any], device: Any) -> Any:
    """`named` has every argument. `device` is where the op was to run."""
    name = op.__name__.partition(".")[0]
    if kind := _PRODUCTS.get(name.removesuffix("_")):
        return _product(op, kind, named)
    own = cuda_kernels.OPS.get(name)
    if "generator" in named and not own:
        named = {**named, "generator": cuda_kernels.draw_from(named["generator"], device)}
    try:
        return own(named, device) if own else cpu_kernels.in_any_dtype(op, named)
    except (IndexError, RuntimeError) as error:
        if "ZeroDivisionError" in str(error) and "other" in named:
            return _divide(op, named)
        if _ASSERTED.search(str(error)):
            os.write(2, f"{op}: Assertion `{error}` failed.\n".encode())
            raise FaultError(Fault.ASSERTION) from None
        if _REFUSED.search(str(error)):
            runtime.refuse(f"this use of {op} ({error})")
        raise
