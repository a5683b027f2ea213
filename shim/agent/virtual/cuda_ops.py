"""What a CUDA op computes, on the host's tensors: its CPU kernel's result, but where CUDA differs."""

import functools
import os
import re
from collections.abc import Callable
from typing import Any

import torch

from . import attention, runtime
from .runtime import Fault, FaultError

_HALVES = (torch.float16, torch.bfloat16)
# By name, the setting that lets each use TF32. All add up in float32.
_PRODUCTS = {
    **dict.fromkeys(("addbmm", "addmm", "_addmm_activation", "baddbmm", "bmm", "mm"), "matmul"),
    **dict.fromkeys(("convolution", "_convolution", "convolution_backward"), "conv"),
}
_FACTORS = ("self", "mat1", "mat2", "batch1", "batch2", "input", "weight", "grad_output")
# CUDA's kernels give other dtypes or strides than the CPU's, or take more dtypes.
_OWN_LAYOUT = re.compile(
    r"(mm|bmm|addmm|baddbmm)\.dtype|(convolution.*|_(log_)?softmax.*|native_layer_norm.*"
    r"|_?(native|cudnn)_batch_norm(_legit|_backward)?|_fused_rms_norm.*|_scaled_dot_product.*)"
    r"\.(default|no_stats)"
)
# What the CPU refuses in these words, a CUDA kernel finds only as it runs.
_ASSERTED = re.compile(
    r"index -?\d+ is out of bounds|index out of range in self|out of range: tried to access"
    r"|Target -?\d+ is out of bounds|should be between 0 and 1|probability tensor contains"
    r"|invalid multinomial distribution|Expected p_in >= 0|Expected idx >= 0|invalid max index"
)
_DRAWS_PER_OP = 4


def call(op: Any, named: dict[str, Any]) -> Any:
    formals = op._schema.arguments
    args = [named[formal.name] for formal in formals if not formal.kwarg_only]
    return op(*args, **{formal.name: named[formal.name] for formal in formals if formal.kwarg_only})


@functools.cache
def has_own_layout(op: Any) -> bool:
    """Whether its results are laid out as its meta kernel says, and not as the CPU's does."""
    return bool(_OWN_LAYOUT.fullmatch(op.__name__))


def draw_from(generator: Any, device: Any) -> Any:
    """A generator on the host that follows from the seed and offset of a device's, which moves."""
    generator = generator or torch.cuda.default_generators[device.index]
    if generator.device.type != "cuda":
        raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
    offset = generator.get_offset()
    generator.set_offset(offset + _DRAWS_PER_OP)
    return torch.Generator().manual_seed(hash((generator.initial_seed(), offset)) % 2**63)


def _as_tf32(tensor: Any) -> Any:
    """Rounded to ten bits, as cuBLAS and cuDNN round it."""
    bits = (tensor.view(torch.int32) + (1 << 12)) & (-1 << 13)
    return torch.where(tensor.isfinite(), bits.view(torch.float32), tensor)


def _allows_tf32(kind: str) -> bool:
    setting = torch.backends.cudnn.conv if kind == "conv" else torch.backends.cuda.matmul
    return setting.fp32_precision == "tf32" and (kind != "conv" or torch.backends.cudnn.enabled)


def _widened(named: dict[str, Any]) -> dict[str, Any]:
    wide = {n: v.float() if getattr(v, "dtype", None) in _HALVES else v for n, v in named.items()}
    changed = {"half_to_float": False, "input_dtype": torch.float32}
    narrow = any(wide[name] is not named[name] for name in named) or named.get("input_dtype") in _HALVES
    return {**wide, **{name: v for name, v in changed.items() if name in named and narrow}}


def _product(op: Any, kind: str, named: dict[str, Any]) -> Any:
    factors = [n for n in _FACTORS if n in named and not (n == "self" and "beta" in named)]
    first = named[factors[0]]
    if any(named[name].dtype != first.dtype for name in factors):
        return call(op, named)
    if not (first.is_floating_point() or first.is_complex()):
        raise NotImplementedError(f'"{op.__name__}" not implemented for {first.dtype} on CUDA')
    if first.dtype == torch.float32 and _allows_tf32(kind):
        named = {**named, **{name: _as_tf32(named[name]) for name in factors}}
    if "out_dtype" not in named and (first.dtype not in _HALVES or op._schema.name.endswith("_")):
        return call(op, named)
    result = call(op.overloadpacket.default, _widened(named))
    if "out" in named:
        return named["out"].resize_(result.shape).copy_(result) if not named["out"].numel() else named["out"].copy_(result)
    return result if has_own_layout(op) else result.to(first.dtype)


def _dropout(tensor: Any, keep: float, generator: Any) -> tuple[Any, Any]:
    mask = torch.empty_like(tensor, dtype=torch.bool).bernoulli_(keep, generator=generator)
    return tensor * mask * (1 / keep if keep else 0), mask


def _native_dropout(named: dict[str, Any], device: Any) -> Any:
    if named["train"] is False:
        return named["input"].clone(), torch.ones_like(named["input"], dtype=torch.bool)
    return _dropout(named["input"], 1 - named["p"], draw_from(None, device))


def _fused_dropout(named: dict[str, Any], device: Any) -> Any:
    result, mask = _dropout(named["self"], named["p"], draw_from(named["generator"], device))
    return result, mask.to(torch.uint8)


def _assert(named: dict[str, Any], _device: Any) -> None:
    if not named["self"]:
        os.write(2, f"Assertion `{named.get('assert_msg', 'input[0] != 0')}` failed.\n".encode())
        raise FaultError(Fault.ASSERTION)


def _attention(named: dict[str, Any], device: Any, *, name: str) -> Any:
    return attention.compute(name, named, lambda: draw_from(None, device).initial_seed())


_OWN: dict[str, Callable[[dict[str, Any], Any], Any]] = {
    "native_dropout": _native_dropout,
    "_fused_dropout": _fused_dropout,
    "_assert_async": _assert,
    **{name: functools.partial(_attention, name=name) for name in attention.OPS},
}


def _on_cpu(op: Any, named: dict[str, Any]) -> Any:
    if op.has_kernel_for_dispatch_key("CPU") or torch._C._dispatch_has_computed_kernel_for_dispatch_key(op.name(), "CPU"):
        return call(op, named)
    from torch._decomp import decomposition_table  # noqa: PLC0415 (few ops need it)

    if op not in decomposition_table:
        runtime.refuse(f"{op}, which has no CPU kernel")
    return decomposition_table[op](*named.values())


def compute(op: Any, named: dict[str, Any], device: Any) -> Any:
    """`named` has every argument. `device` is where the op was to run."""
    name = op.__name__.partition(".")[0]
    if name in _OWN:
        return _OWN[name](named, device)
    if kind := _PRODUCTS.get(name.removesuffix("_")):
        return _product(op, kind, named)
    if "generator" in named:
        named = {**named, "generator": draw_from(named["generator"], device)}
    try:
        if not has_own_layout(op):
            return _on_cpu(op, named)
        wide = _widened(named)
        result = _on_cpu(op, wide)
        for statistic in {"running_mean", "running_var"} & {n for n in named if wide[n] is not named[n]}:
            named[statistic].copy_(wide[statistic])
        return result
    except (IndexError, RuntimeError) as error:
        if _ASSERTED.search(str(error)):
            os.write(2, f"{op}: Assertion `{error}` failed.\n".encode())
            raise FaultError(Fault.ASSERTION) from None
        if "not implemented for" in str(error):
            runtime.refuse(f"{op} on these dtypes ({error})")
        raise
