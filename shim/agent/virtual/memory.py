"""A Triton kernel's loads, stores and atomic operations."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from . import numbers, runtime
from .runtime import Fault, FaultError
from .ttir import Op


def _unsigned(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda old, new: function(numbers.unsigned(old), numbers.unsigned(new)).view(old.dtype)


_UPDATES: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "fadd": np.add,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "max": np.maximum,
    "min": np.minimum,
    "umax": _unsigned(np.maximum),
    "umin": _unsigned(np.minimum),
    "exch": lambda _old, new: new,
}


@functools.cache
def _cells(dtype: Any) -> Any:
    """All of the devices' memory."""
    start = runtime.state.arena + runtime.ARENA_BYTES
    return np.frombuffer(
        memoryview((ctypes.c_char * runtime.ARENA_BYTES).from_address(start)), dtype
    )


def _places(device: int, addresses: Any, element: str) -> tuple[Any, Any]:
    """The memory as an array of that type, and each address as an index into it."""
    dtype, offsets = numbers.stored_as(element), addresses - runtime.state.arena
    if offsets.size:
        pages = numbers.unsigned(offsets) >> np.uint64(runtime.PAGE_BITS)
        owners = np.frombuffer(runtime.state.owners, np.uint8)
        if pages.max() >= runtime.PAGES:
            raise FaultError(Fault.ILLEGAL_ADDRESS)
        owners = owners[pages.view(np.int64)]
        if (owners[owners != device + 1] != runtime.OWNER_HOST).any():
            raise FaultError(Fault.ILLEGAL_ADDRESS)
        if np.bitwise_or.reduce(offsets, None) % dtype.itemsize:
            raise FaultError(Fault.MISALIGNED)
    return _cells(dtype), offsets >> dtype.itemsize.bit_length() - 1


def load(device: int, op: Op, addresses: Any, mask: Any = None, other: Any = None) -> Any:
    element = op.types[0].element
    if mask is None or mask.all():
        cells, places = _places(device, addresses, element)
        return numbers.from_bits(cells[places], element)
    # Without `other`, a lane that is masked off holds zero.
    other = np.zeros(1, numbers.held_as(element)) if other is None else other
    addresses, mask, other = np.broadcast_arrays(addresses, mask, other)
    cells, places = _places(device, addresses[mask], element)
    result = other.copy()
    result[mask] = numbers.from_bits(cells[places], element)
    return result


def store(device: int, op: Op, addresses: Any, values: Any, mask: Any = True) -> None:
    element = op.types[0].element
    addresses, values, mask = np.broadcast_arrays(addresses, values, mask)
    cells, places = _places(device, addresses[mask], element)
    cells[places] = numbers.to_bits(values[mask], element)


def _turns(places: Any) -> list[Any]:
    """The lanes in groups, in order, so that no two in a group have the same place."""
    order = np.argsort(places, kind="stable")
    turn = np.arange(len(order)) - np.searchsorted(places[order], places[order])
    by_turn = np.argsort(turn, kind="stable")
    return list(np.split(order[by_turn], np.flatnonzero(np.diff(turn[by_turn])) + 1))


def atomic(device: int, blocks: int, op: Op, addresses: Any, *operands: Any) -> Any:
    """Every block takes part, even where all have the same operands."""
    element, swaps = op.types[0].element, op.name.endswith("cas")
    mask = np.ones(blocks, np.bool_) & (True if swaps or len(operands) < 2 else operands[1])
    mask, addresses, *whole = np.broadcast_arrays(mask, addresses, *operands[: 1 + swaps])
    cells, places = _places(device, addresses[mask], element)
    given = [operand[mask] for operand in whole]
    olds = np.zeros_like(given[0])
    for lanes in _turns(places):
        olds[lanes] = old = numbers.from_bits(cells[places[lanes]], element)
        if swaps:
            new = np.where(old == given[0][lanes], given[1][lanes], old)
        else:
            new = _UPDATES[op.word](old, given[0][lanes])
        cells[places[lanes]] = numbers.to_bits(new, element)
    result = np.zeros(mask.shape, olds.dtype)
    result[mask] = olds
    return result
