"""What a CUDA op computes: its CPU kernel's result, except where CUDA differs."""

import functools
import os
import re
from collections.abc import Callable
from typing import Any

import torch

from . import attention, host, runtime
from .runtime import Fault, FaultError

_HALVES = (torch.float16, torch.bfloat16)
# By name, the setting that lets each use TF32. All add up in float32.
_PRODUCTS = {
    **dict.fromkeys(("addbmm", "addmm", "_addmm_activation", "baddbmm", "bmm", "mm"), "matmul"),
    **dict.fromkeys(("convolution", "_convolution", "convolution_backward"), "conv"),
}
_FACTORS = ("self", "mat1", "mat2", "batch1", "batch2", "input", "weight", "grad_output")
# CUDA's kernels give other dtypes or sizes than the CPU's, or take more dtypes.
_OWN_DTYPES = re.compile(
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
_BILINEAR = {"interpolation_mode": 0, "padding_mode": 0, "align_corners": True}
_DRAWS_PER_OP = 4


@functools.cache
def has_own_dtypes(op: Any) -> bool:
    """Whether it is computed in float32, for results that its meta kernel describes."""
    return bool(_OWN_DTYPES.fullmatch(op.__name__))


def draw_from(generator: Any, device: Any) -> Any:
    """A generator on the host that follows from the seed and offset of a device's, which moves."""
    generator = generator or torch.cuda.default_generators[device.index]
    if generator.device.type != "cuda":
        raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
    offset = generator.get_offset()
    # Through another generator with the same state, since setting an offset also resets an LSTM's.
    generator.graphsafe_get_state().set_offset(offset + _DRAWS_PER_OP)
    return torch.Generator().manual_seed(hash((generator.initial_seed(), offset)) % 2**63)


def _as_tf32(tensor: Any) -> Any:
    """Rounded to ten bits, as cuBLAS and cuDNN round it."""
    bits = (tensor.view(torch.int32) + (1 << 12)) & (-1 << 13)
    return torch.where(tensor.isfinite(), bits.view(torch.float32), tensor)


def _allows_tf32(kind: str) -> bool:
    setting = torch.backends.cudnn.conv if kind == "conv" else torch.backends.cuda.matmul
    return setting.fp32_precision == "tf32" and (kind != "conv" or torch.backends.cudnn.enabled)


def _widened(named: dict[str, Any]) -> dict[str, Any]:
    def widen(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return value.float() if value.dtype in _HALVES else value
        return torch.float32 if isinstance(value, torch.dtype) and value in _HALVES else value

    return {**host.each(widen, named), "half_to_float": False}


def _in_float32(op: Any, named: dict[str, Any]) -> Any:
    """Runs it on float32 copies of its narrow tensors. What it writes to those is copied back."""
    wide = _widened(named)
    result = _on_cpu(op, wide)
    originals = {}
    for formal in op._schema.arguments:
        if formal.name.startswith("running_") or (formal.alias_info and formal.alias_info.is_write):
            pairs = zip(*(host.tensors(each[formal.name]) for each in (named, wide)), strict=True)
            originals.update(
                {
                    id(new): (old if old.numel() else old.resize_as_(new)).copy_(new)
                    for old, new in pairs
                }
            )
    narrow = next((t.dtype for t in host.tensors(named) if t.dtype in _HALVES), torch.float32)

    def narrowed(value: Any) -> Any:
        is_wide = getattr(value, "dtype", None) == torch.float32 and not has_own_dtypes(op)
        return originals.get(id(value), value.to(narrow) if is_wide else value)

    return host.each(narrowed, result)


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
        result = host.call(op.overloadpacket.default, _widened(named))
        return named["out"].copy_(result) if "out" in named else result
    return _in_float32(op, named) if dtype in _HALVES else host.call(op, named)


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
    "cudnn_grid_sampler": lambda named, _device: _in_any_dtype(
        torch.ops.aten.grid_sampler_2d.default, {**_BILINEAR, **named, "input": named["self"]}
    ),
    "cudnn_grid_sampler_backward": lambda named, _device: _in_any_dtype(
        torch.ops.aten.grid_sampler_2d_backward.default,
        {**_BILINEAR, **named, "input": named["self"], "output_mask": [True, True]},
    ),
    **{name: functools.partial(_attention, name=name) for name in attention.OPS},
}


def _on_cpu(op: Any, named: dict[str, Any]) -> Any:
    if torch._C._dispatch_has_computed_kernel_for_dispatch_key(op.name(), "CPU"):
        return host.call(op, named)
    from torch._decomp import decomposition_table  # noqa: PLC0415 (few ops need it)

    if op not in decomposition_table:
        runtime.refuse(f"{op}, which has no CPU kernel")
    return decomposition_table[op](*(named[formal.name] for formal in op._schema.arguments))


def _in_any_dtype(op: Any, named: dict[str, Any]) -> Any:
    try:
        return (_in_float32 if has_own_dtypes(op) else _on_cpu)(op, named)
    except RuntimeError as error:
        if not re.search("not implemented for '(Half|BFloat16)'", str(error)):
            raise
    return _in_float32(op, named)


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
        return _in_any_dtype(op, named)
    except (IndexError, RuntimeError) as error:
        if _ASSERTED.search(str(error)):
            os.write(2, f"{op}: Assertion `{error}` failed.\n".encode())
            raise FaultError(Fault.ASSERTION) from None
        if re.search("not implemented (for|on the CPU)|not resizable", str(error)):
            runtime.refuse(f"this use of {op} ({error})")
        raise
