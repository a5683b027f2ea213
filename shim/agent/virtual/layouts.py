"""The strides of a CUDA op's results, which the CPU's kernel may choose otherwise.

The op's meta kernel gives them, as it does to the compiler.
"""

import re
from typing import Any

import torch

from . import host

# These differ even for contiguous arguments.
_ALWAYS = re.compile("linalg|fft|nonzero_static")
_MOST_KEPT = 10_000
_known: dict[str, Any] = {}


def _stand_in(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="meta")
    if isinstance(value, torch.Generator):
        return None
    return torch.device("meta") if isinstance(value, torch.device) else value


def on_meta(named: dict[str, Any]) -> Any:
    return host.each(_stand_in, named)


def as_cudnn_gives(op: Any, named: dict[str, Any], results: Any) -> Any:
    """A convolution's meta kernel leaves out that the library may put the channels last."""
    if op.__name__ not in ("convolution.default", "convolution_backward.default"):
        return results
    operands = named["input"], named["weight"]
    settings = ("stride", "padding", "dilation", "transposed", "output_padding", "groups")
    backend = torch._C._select_conv_backend(*operands, None, *map(named.get, settings), None)
    order = torch.contiguous_format
    if operands[0].dim() > 3:
        order = torch._C._conv_determine_backend_memory_format(*operands, backend)

    def ordered(like: Any) -> Any:
        return (
            like if like is None or like.dim() == 1 else torch.empty_like(like, memory_format=order)
        )

    return host.each(ordered, results)


def _form(value: Any) -> Any:
    return (value.shape, value.stride(), value.dtype) if isinstance(value, torch.Tensor) else value


def where_in_doubt(op: Any, named: dict[str, Any]) -> Any:
    """Meta tensors for its results; None where those of the CPU will do, or there are no others."""
    plain = all(tensor.is_contiguous() for tensor in host.tensors(named))
    shared = op._schema.is_mutable or torch.Tag.pointwise in op.tags
    if shared or (plain and not _ALWAYS.search(op.__name__)):
        return None
    key = repr((op, host.each(_form, named)))
    if key not in _known:
        if len(_known) > _MOST_KEPT:
            _known.clear()
        try:
            _known[key] = host.call(op, on_meta(named))
        except Exception:
            _known[key] = None
    return _known.get(key)
