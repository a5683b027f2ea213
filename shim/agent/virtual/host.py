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
    storage = torch._C._construct_storage_from_data_pointer(address(tensor), CPU, count)
    same = torch.empty(0, dtype=tensor.dtype, device=CPU)
    same.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
    torch._C._set_conj(same, tensor.is_conj())
    torch._C._set_neg(same, tensor.is_neg())
    return same


def through_torch(function: Callable[..., Any], *arrays: Any) -> Any:
    """For a function of NumPy's arrays that NumPy lacks."""
    with plainly():
        return function(*(torch.from_numpy(array.copy()) for array in arrays)).numpy()
