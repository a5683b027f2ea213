"""Keeps a reference from failing an assertion on a GPU, which would kill the script.

A CUDA kernel checks an index or a probability as it runs, and the failure is sticky. The CPU's
kernel raises an ordinary exception, so such an op is tried there first.
"""

import functools
from typing import Any

import torch

from .. import internals, operators, tensors

# They check only their integers.
_ON_INDICES = """
    embedding embedding_bag embedding_bag_forward_only embedding_dense_backward gather index
    index_add index_copy index_fill index_put index_put_impl index_reduce index_select max_unpool2d
    max_unpool3d multi_margin_loss multilabel_margin_loss_forward nll_loss2d_backward
    nll_loss2d_forward nll_loss_backward nll_loss_forward put repeat_interleave scatter scatter_add
    scatter_reduce take unsafe_index unsafe_index_put
"""
_ON_VALUES = "assert_async bernoulli binary_cross_entropy masked_scatter multinomial normal poisson"


@functools.cache
def _checks(target: Any) -> bool:
    is_atens = getattr(target, "namespace", None) == "aten"
    return is_atens and operators.op_name(target) in f"{_ON_INDICES} {_ON_VALUES}".split()


def may_assert(target: Any, devices: Any) -> bool:
    """`devices` yields those of its arguments."""
    return _checks(target) and any(device.type == "cuda" for device in devices)


def try_on_host(target: Any, args: Any, kwargs: Any) -> None:
    """Raises if the op refuses these values there. No argument or generator is changed."""
    needs_values = operators.op_name(target) in _ON_VALUES.split()

    def on_host(tensor: Any) -> Any:
        if tensor.is_floating_point() and not needs_values:
            return torch.empty(tensor.shape, dtype=torch.float32, device="cpu")
        dtype = torch.float64 if tensor.is_floating_point() else tensor.dtype
        return tensor.detach().to("cpu", dtype, copy=True)

    named = operators.bound(target, args, kwargs)
    if all(map(tensors.is_plain, tensors.tensors_in(named))):
        named = internals.get("map_leaves")(torch.Tensor, on_host, named)
        named.update({"generator": torch.Generator()} if "generator" in named else {})
        named.update({"device": torch.device("cpu")} if "device" in named else {})
        try:
            operators.call(target, named)
        except RuntimeError as error:
            if "not implemented for" not in str(error):
                raise
