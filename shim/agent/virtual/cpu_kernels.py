"""Runs an op's CPU kernel, in float32 if that lacks the dtype or CUDA's kernel would widen it."""

import functools
import re
from typing import Any

import torch

from . import host, runtime

HALVES = (torch.float16, torch.bfloat16)
# CUDA's kernels give other dtypes or sizes than the CPU's, or take more dtypes.
_OWN_DTYPES = re.compile(
    r"(mm|bmm|addmm|baddbmm)\.dtype|(convolution.*|_(log_)?softmax.*|native_layer_norm.*"
    r"|_?(native|cudnn)_batch_norm(_legit|_backward)?|_fused_rms_norm.*|_scaled_dot_product.*)"
    r"\.(default|no_stats)"
)


@functools.cache
def has_own_dtypes(op: Any) -> bool:
    """Whether it is computed in float32, for results that its meta kernel describes."""
    return bool(_OWN_DTYPES.fullmatch(op.__name__))


def widened(named: dict[str, Any]) -> dict[str, Any]:
    def widen(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return value.float() if value.dtype in HALVES else value
        return torch.float32 if isinstance(value, torch.dtype) and value in HALVES else value

    return {**host.each(widen, named), "half_to_float": False}


def in_float32(op: Any, named: dict[str, Any]) -> Any:
    """Runs it on float32 copies of its narrow tensors. What it writes to those is copied back."""
    wide = widened(named)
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
    narrow = next((t.dtype for t in host.tensors(named) if t.dtype in HALVES), torch.float32)

    def narrowed(value: Any) -> Any:
        is_wide = getattr(value, "dtype", None) == torch.float32 and not has_own_dtypes(op)
        return originals.get(id(value), value.to(narrow) if is_wide else value)

    return host.each(narrowed, result)


def _on_cpu(op: Any, named: dict[str, Any]) -> Any:
    if torch._C._dispatch_has_computed_kernel_for_dispatch_key(op.name(), "CPU"):
        return host.call(op, named)
    from torch._decomp import decomposition_table  # noqa: PLC0415 (few ops need it)

    if op not in decomposition_table:
        runtime.refuse(f"{op}, which has no CPU kernel")
    return decomposition_table[op](*(named[formal.name] for formal in op._schema.arguments))


def in_any_dtype(op: Any, named: dict[str, Any]) -> Any:
    try:
        return (in_float32 if has_own_dtypes(op) else _on_cpu)(op, named)
    except RuntimeError as error:
        if not re.search("not implemented for '(Half|BFloat16)'", str(error)):
            raise
    return in_float32(op, named)
