"""Loads the shim by itself, and stages tensors as it would those on a device."""

import ctypes
import os
import sys

import torch

sys.path.insert(0, sys.argv[1])
from agent import native


class Described(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("dtype", ctypes.c_int32),
        ("n_dims", ctypes.c_int32),
        ("sizes", ctypes.c_int64 * 64),
        ("strides", ctypes.c_int64 * 64),
    )


def stage(tensor):
    with native.describing() as describe, torch.profiler.profile(record_shapes=True) as profile:
        seen = Described.from_address(describe(tensor))
        sizes, strides = seen.sizes[: seen.n_dims], seen.strides[: seen.n_dims]
        span = 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
        row = torch.frombuffer((ctypes.c_int32 * span).from_address(seen.data), dtype=torch.int32)
        assert seen.data != tensor.data_ptr()
        assert torch.equal(row.as_strided(sizes, strides), tensor)
    copies = [e.input_shapes[0] for e in profile.events() if e.name == "aten::copy_"]
    print(strides, len(copies), max(torch.Size(shape).numel() for shape in copies))


native.load(sys.argv[2])
native.bind()
os.environ["TRITON_INTERPRET"] = "1"
large = torch.arange(3 * 2000 * 1500, dtype=torch.int32).view(3, 2000, 1500)
for view in large[1, 2, 3], large[0, :2, :3].t(), large[1].t(), large[:, 1:, 1::4]:
    stage(view)
