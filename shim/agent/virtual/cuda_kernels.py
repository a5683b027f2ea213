"""The ops that have no CPU kernel, or whose CPU kernel gives other results than CUDA's."""

import functools
import os
from collections.abc import Callable
from typing import Any

import torch

from . import attention, cpu_kernels, host, recurrent
from .runtime import Fault, FaultError

_BILINEAR = {"interpolation_mode": 0, "padding_mode": 0, "align_corners": True}
_DRAWS_PER_OP = 4
# The conversion that a GPU makes to each. Its narrowest is to 16 bits.
_SIGNED = {torch.int8: "int16", torch.int16: "int16", torch.int32: "int32", torch.int64: "int64"}


def draw_from(generator: Any, device: Any) -> Any:
    """A generator on the host that follows from the seed and offset of a device's, which moves."""
    generator = generator or torch.cuda.default_generators[device.index]
    if generator.device.type != "cuda":
        raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
    offset = generator.get_offset()
    # Through another generator with the same state, since setting an offset also resets an LSTM's.
    generator.graphsafe_get_state().set_offset(offset + _DRAWS_PER_OP)
    return torch.Generator().manual_seed(hash((generator.initial_seed(), offset)) % 2**63)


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


def _cell(named: dict[str, Any], _device: Any, *, name: str) -> Any:
    dtype, results = host.tensors(named)[0].dtype, recurrent.OPS[name](cpu_kernels.widened(named))
    return tuple(None if each is None else each.to(dtype) for each in results)


def _embedding_bag(named: dict[str, Any], _device: Any) -> Any:
    """The CPU's kernel leaves out those of its results that its own backward does not need."""
    result, _, _, chosen = cpu_kernels.in_any_dtype(torch.ops.aten._embedding_bag.default, named)
    indices = named["indices"]
    starts = named["offsets"][: len(result)].long()
    bags = torch.bucketize(torch.arange(len(indices)), starts, right=True) - 1
    counted = (indices != named["padding_idx"]).to(indices.dtype)
    sizes = indices.new_zeros(len(named["offsets"])).index_add_(0, bags, counted)
    return result, bags.to(indices.dtype), sizes, chosen if chosen.dim() == 2 else sizes[:0]


def _copy(named: dict[str, Any], _device: Any) -> Any:
    """A float that an integer cannot hold is converted as in a Triton kernel."""
    from . import numbers  # noqa: PLC0415 (it imports NumPy, which the script may configure)

    target, source = named["self"], named["src"]
    if source.is_floating_point() and target.dtype in _SIGNED:
        values = source.to(torch.promote_types(source.dtype, torch.float32)).numpy(force=True)
        source = torch.as_tensor(numbers.saturated(values, _SIGNED[target.dtype]), device="cpu")
    return target.copy_(source)


def _log_sigmoid(named: dict[str, Any], _device: Any) -> Any:
    result = torch.nn.functional.logsigmoid(named["self"])
    if "output" in named:
        return named["output"].resize_as_(result).copy_(result), named["buffer"]
    return result, result.new_empty(0)


def _log_sigmoid_backward(named: dict[str, Any], _device: Any) -> Any:
    given = named["self"]
    wide = given.to(torch.promote_types(given.dtype, torch.float32))
    return (named["grad_output"] * (-wide).sigmoid()).to(given.dtype)


OPS: dict[str, Callable[[dict[str, Any], Any], Any]] = {
    "native_dropout": _native_dropout,
    "_fused_dropout": _fused_dropout,
    "_assert_async": _assert,
    "_embedding_bag": _embedding_bag,
    "_embedding_bag_forward_only": _embedding_bag,
    "copy_": _copy,
    "_use_cudnn_ctc_loss": lambda _named, _device: False,
    # The CPU's forward keeps a buffer for its backward, and CUDA's does not.
    "log_sigmoid_forward": _log_sigmoid,
    "log_sigmoid_backward": _log_sigmoid_backward,
    "cudnn_grid_sampler": lambda named, _device: cpu_kernels.in_any_dtype(
        torch.ops.aten.grid_sampler_2d.default, {**_BILINEAR, **named, "input": named["self"]}
    ),
    "cudnn_grid_sampler_backward": lambda named, _device: cpu_kernels.in_any_dtype(
        torch.ops.aten.grid_sampler_2d_backward.default,
        {**_BILINEAR, **named, "input": named["self"], "output_mask": [True, True]},
    ),
    **{name: functools.partial(_attention, name=name) for name in attention.OPS},
    **{name: functools.partial(_cell, name=name) for name in recurrent.OPS},
}
