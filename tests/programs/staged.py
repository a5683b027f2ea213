"""Loads the shim by itself, and stages a strided tensor as it would one on a device."""

import ctypes
import sys

import torch

sys.path.insert(0, sys.argv[1])
from agent import native


class Described(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.POINTER(ctypes.c_int32)),
        ("dtype", ctypes.c_int32),
        ("n_dims", ctypes.c_int32),
        ("sizes", ctypes.c_int64 * 64),
        ("strides", ctypes.c_int64 * 64),
    )


native.load(sys.argv[2])
native.bind()
tensor = torch.arange(6, dtype=torch.int32).view(2, 3).t()
for stage in (False, True):
    with native.describing(stage=stage) as describe:
        seen = Described.from_address(describe(tensor))
        print(seen.dtype, seen.sizes[: seen.n_dims], seen.strides[: seen.n_dims], seen.data[:6])
