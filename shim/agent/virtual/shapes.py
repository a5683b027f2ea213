"""TTIR's ops that move elements about within a block, and its product of matrices.

An array has one axis more than its TTIR type, the last, which runs over blocks of the grid.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import numbers
from .ttir import Op


def _broadcast(op: Op, values: Any) -> Any:
    return np.broadcast_to(values, (*op.types[-1].shape, values.shape[-1]))


def _reshape(op: Op, values: Any) -> Any:
    return values.reshape(*op.types[-1].shape, values.shape[-1])


def _transpose(op: Op, values: Any) -> Any:
    return values.transpose(*map(int, (op.attribute("order") or "").split(",")), -1)


def _histogram(op: Op, values: Any, mask: Any = True) -> Any:
    bins = np.arange(op.types[-1].shape[0]).reshape(-1, 1, 1)
    return ((values == bins) & mask).sum(1, np.int32)


def _dot(op: Op, first: Any, second: Any, total: Any) -> Any:
    """Tensor cores cut a float32 short, and do not round it."""
    if op.types[0].element == "f32" and op.attribute("inputPrecision") == "tf32":
        first, second = (
            (factor.view(np.int32) & numbers.TF32_BITS).view(np.float32)
            for factor in (first, second)
        )
    wide = np.float32 if total.dtype.kind == "f" and total.itemsize < 8 else np.float64
    product = np.matmul(*(np.moveaxis(f, -1, 0).astype(wide, order="C") for f in (first, second)))
    return numbers.rounded(np.moveaxis(product, 0, -1) + total, op.types[-1].element)


# As numbers.ELEMENTWISE.
OPS: dict[str, Callable[..., Any]] = {
    "splat": _broadcast,
    "broadcast": _broadcast,
    "reshape": _reshape,
    "expand_dims": _reshape,
    "unsplat": lambda _op, values: values.reshape(values.shape[-1]),
    "make_range": lambda op: np.arange(op.number("start"), op.number("end"), dtype="i4")[:, None],
    "trans": _transpose,
    "join": lambda _op, *halves: np.stack(np.broadcast_arrays(*halves), -2),
    "split": lambda _op, values: [values[..., 0, :], values[..., 1, :]],
    "cat": lambda _op, *halves: np.concatenate(np.broadcast_arrays(*halves)),
    "gather": lambda op, values, index: np.take_along_axis(values, index, op.number("axis")),
    "histogram": _histogram,
    "dot": _dot,
}
