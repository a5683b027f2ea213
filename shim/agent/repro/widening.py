"""Runs one of extract's scripts in float64, from the same inputs and incoming gradients."""

from collections.abc import Callable
from typing import Any

import torch

from .. import internals, tensors
from ..channel import UnsupportedError
from ..guest.modes import Mode

# A cast to float8 is a quantisation that the model means, so it stays.
_WIDER = {
    **dict.fromkeys((torch.float16, torch.bfloat16, torch.float32), torch.float64),
    **dict.fromkeys((torch.complex32, torch.complex64), torch.complex128),
}


def _wider(dtype: Any) -> Any:
    return _WIDER.get(dtype, dtype)


class _Wide(Mode):
    """No op is asked for a narrower dtype, or gives one."""

    def run(self, target: Any, args: Any, kwargs: Any) -> Any:
        if target is torch.ops.aten.view.dtype and {args[0].dtype, args[1]} & {
            *_WIDER,
            *_WIDER.values(),
        }:
            raise UnsupportedError("it reads the bits of a float")
        each = internals.get("map_leaves")
        args, kwargs = each(torch.dtype, _wider, (args, kwargs))
        return each(torch.Tensor, lambda own: own.to(_wider(own.dtype)), target(*args, **kwargs))


class Widening:
    def __init__(self) -> None:
        # The narrow one is kept, so that its address is not used again.
        self.rows: dict[tuple[Any, Any], tuple[Any, Any]] = {}

    def input(self, tensor: Any) -> Any:
        """Inputs keep their strides, and share what they shared."""
        if tensor.dtype not in _WIDER:
            return tensor
        key = tensors.storage_id(tensor), tensor.dtype
        if key not in self.rows:
            row = tensor.new_empty(0).set_(tensor.untyped_storage())
            self.rows[key] = row, row.to(_WIDER[tensor.dtype])
        row = self.rows[key][1]
        place = tensor.storage_offset(), tensor.shape, tensor.stride()
        return row.new_empty(0).set_(row.untyped_storage(), *place)

    @staticmethod
    def function(fn: Callable[..., Any], dtypes: list[Any]) -> Callable[..., Any]:
        """`dtypes` are those of its outputs in eager, which round the incoming gradients."""

        def rounding(output: Any, dtype: Any) -> Any:
            if output.requires_grad:
                output = output.view_as(output)
                output.register_hook(lambda gradient: gradient.to(dtype).to(gradient.dtype))
            return output

        def wide(*inputs: Any) -> list[Any]:
            torch.set_default_dtype(torch.float64)
            try:
                outputs = _Wide().around(fn)(*inputs)
            finally:
                torch.set_default_dtype(usual)
            return list(map(rounding, outputs, dtypes))

        usual = torch.get_default_dtype()
        return wide
