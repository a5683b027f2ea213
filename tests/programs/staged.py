"""Stages tensors that lie on a device, through the shim that diverge has loaded."""

import ctypes
import sys

import torch
from torch.utils._python_dispatch import TorchDispatchMode

native = sys.modules["_diverge.native"]


class Described(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("dtype", ctypes.c_int32),
        ("n_dims", ctypes.c_int32),
        ("sizes", ctypes.c_int64 * 64),
        ("strides", ctypes.c_int64 * 64),
    )


class Copies(TorchDispatchMode):
    def __init__(self):
        self.sizes = []

    def __torch_dispatch__(self, op, _types, args=(), kwargs=None):
        self.sizes += [args[0].numel()] if op is torch.ops.aten.copy_.default else []
        return op(*args, **(kwargs or {}))


def stage(tensor):
    with native.describing() as describe:
        with Copies() as copies:
            seen = Described.from_address(describe(tensor))
        sizes, strides = seen.sizes[: seen.n_dims], seen.strides[: seen.n_dims]
        span = 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
        row = torch.frombuffer((ctypes.c_int32 * span).from_address(seen.data), dtype=torch.int32)
        assert seen.data != tensor.data_ptr()
        assert torch.equal(row.as_strided(sizes, strides), tensor.cpu())
    print(strides, len(copies.sizes), max(copies.sizes))


native.bind()
large = torch.arange(3 * 2000 * 1500, dtype=torch.int32, device="cuda").view(3, 2000, 1500)
for view in large[1, 2, 3], large[0, :2, :3].t(), large[1].t(), large[:, 1:, 1::4]:
    stage(view)
