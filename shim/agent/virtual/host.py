"""The host's way to the virtual GPU's tensors, and to PyTorch's CPU kernels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from . import runtime

CPU = torch.device("cpu")
_KEYS = torch._C.DispatchKey
_INCLUDED = torch._C.DispatchKeySet(_KEYS.BackendSelect)
_EXCLUDED = torch._C.DispatchKeySet(_KEYS.ADInplaceOrView)
for _key in ("AutogradFunctionality", "AutogradOther", "AutocastCPU", "AutocastCUDA", "Python"):
    _EXCLUDED = _EXCLUDED.add(getattr(_KEYS, _key))


@contextmanager
def plainly() -> Iterator[None]:
    """Below autograd, autocast and every mode, as a kernel is."""
    with torch._C._ForceDispatchKeyGuard(_INCLUDED, _EXCLUDED), torch._C.DisableTorchFunction():
        yield


def address(tensor: Any) -> int:
    """Where the host has a device tensor's storage."""
    start = tensor.untyped_storage().data_ptr()
    return int(start and start + runtime.ARENA_BYTES)


def alias(tensor: Any) -> Any:
    """A CPU tensor over the same bytes, which does not keep them allocated."""
    count = tensor.untyped_storage().nbytes()
    if not count:
        # This one can be resized, as an op does to its `out`.
        return torch.empty(tensor.shape, dtype=tensor.dtype, device=CPU)
    storage = torch._C._construct_storage_from_data_pointer(address(tensor), CPU, count)
    same = torch.empty(0, dtype=tensor.dtype, device=CPU)
    same.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
    torch._C._set_conj(same, tensor.is_conj())
    torch._C._set_neg(same, tensor.is_neg())
    return same


def each(change: Callable[[Any], Any], value: Any) -> Any:
    """Changes each leaf of an op's arguments or results."""
    if type(value) in (list, tuple):
        return type(value)(each(change, item) for item in value)
    if isinstance(value, dict):
        return {name: each(change, item) for name, item in value.items()}
    return change(value)


def tensors(value: Any) -> list[Any]:
    leaves: list[Any] = []
    each(leaves.append, value)
    return [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]


def call(op: Any, named: dict[str, Any]) -> Any:
    """`named` has every argument. The dispatcher turns a tensor made of a number back into that."""
    formals = op._schema.arguments
    args = [named[formal.name] for formal in formals if not formal.kwarg_only]
    numbers = (f for f in formals if isinstance(named[f.name], int | float | complex))
    callee = op.overloadpacket if any(str(formal.type) == "Tensor" for formal in numbers) else op
    return callee(*args, **{f.name: named[f.name] for f in formals if f.kwarg_only})


def through_torch(function: Callable[..., Any], *arrays: Any) -> Any:
    """For a function of NumPy's arrays that NumPy lacks."""
    with plainly():
        return function(*(torch.from_numpy(array.copy()) for array in arrays)).numpy()
