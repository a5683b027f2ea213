"""Triton functions that edited kernels call, as `diverge.NAME`.

Triton evaluates their annotations, and refuses names that are not its own.
"""

import triton
import triton.language as tl


@triton.jit
def tap(
    table: tl.tensor,
    slot: tl.tensor,
    index: tl.tensor,
    value: tl.tensor,
    mask: tl.tensor,
    dtype: tl.constexpr,
) -> None:
    """A slot's row has its data, its marks, its count, and a flag for an index beyond that."""
    row = table + 4 * slot
    index, value = tl.broadcast(tl.cast(index, tl.int64), tl.cast(value, dtype))
    index, mask = tl.broadcast(index, mask)
    count = tl.load(row + 2) + tl.zeros_like(index)
    inside = (index >= 0) & (index < count)
    tl.store(tl.load(row).to(tl.pointer_type(dtype)) + index, value, mask & inside)
    tl.store(tl.load(row + 1).to(tl.pointer_type(tl.int8)) + index, 1, mask & inside)
    tl.store(row + 3 + tl.zeros_like(index), 1, mask & ~inside & (count > 0))


@triton.jit
def cut(terms: tl.tensor, exponent: tl.tensor) -> tl.tensor:
    """Cuts the terms of a sum to multiples of a power of two."""
    quantum = ((1023 + exponent) << 52).to(tl.float64, bitcast=True)
    return ((terms.to(tl.float64) / quantum).to(tl.int64).to(tl.float64) * quantum).to(terms.dtype)


# The most lanes of one variable that a probe shows.
LANES = tl.constexpr(4096)


@triton.jit
def meet(probe: tl.tensor, where: tl.tensor, mask: tl.tensor) -> tl.tensor:
    """`probe` has the target and a count; the first block to meet the target adds its place."""
    hit = (tl.cast(where, tl.int64) + tl.zeros([1], tl.int64) == tl.load(probe)) & mask
    met = tl.max(hit.to(tl.int64))
    earlier = tl.atomic_add(probe + 1, met)
    for axis in tl.static_range(3):
        tl.store(probe + 2 + axis, tl.program_id(axis), earlier < met)
    return hit.to(tl.int64) > earlier


@triton.jit
def show(rows: tl.tensor, row: tl.tensor, hit: tl.tensor, value: tl.tensor) -> None:
    """A row has the lanes as float64, then for each its float's width, 1 for an integer, or 0."""
    if value.dtype.is_ptr():
        value = value.to(tl.int64)
    value, hit = tl.broadcast(value, hit)
    lane = tl.reshape(tl.arange(0, hit.numel), hit.shape) % LANES
    at = rows + 2 * LANES * row + lane
    tl.store(at, value.to(tl.float64).to(tl.int64, bitcast=True), hit)
    tl.store(at + LANES, value.dtype.primitive_bitwidth if value.dtype.is_floating() else 1, hit)
