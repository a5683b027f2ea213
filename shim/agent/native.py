"""The C shim, through ctypes. shim.h documents each function."""

import ctypes
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import POINTER, c_char_p, c_int, c_int64, c_uint64, c_void_p
from enum import IntEnum
from typing import Any

from . import internals
from .channel import UnsupportedError


class Stop(IntEnum):
    BEGIN = 0
    ENTER = 1
    LEAVE = 2
    END = 3


class Ending(IntEnum):
    PARKED = 100
    DIED = 101
    TIMED_OUT = 102
    WROTE = 103
    USED_DESCRIPTOR = 104
    CONNECTED = 105
    SIGNALLED = 106
    STARTED = 107
    WAITED = 108
    TOUCHED_SHARED = 109
    CALLED_SYSTEM = 110


class Tap(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("seen", c_void_p),
        ("count", c_int64),
        ("kind", c_int64),
        ("misplaced", c_int64),
    )


class Trap(ctypes.Structure):
    _fields_ = (
        ("slot", c_int64),
        ("index", c_int64),
        ("watched", c_void_p),
        ("size", c_int64),
        ("last", ctypes.c_uint8 * 16),
        ("stop_at", c_int64),
        ("hits", c_int64),
        ("lane", c_int64),
        ("value", ctypes.c_double),
    )


class Fence(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("size", c_int64),
        ("strayed", c_int64),
        ("offset", c_int64),
        ("mapping", c_void_p),
        ("length", c_int64),
    )


_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "diverge_abi": (c_int,),
    "diverge_allow_tracing": (None, c_int),
    "diverge_bind": (c_char_p,),
    "diverge_describe": (c_void_p, c_void_p),
    "diverge_release": (None, c_void_p),
    "diverge_stop": (None, c_int64, c_int64, c_int64, POINTER(c_uint64)),
    "diverge_fence_init": (c_int, POINTER(Fence), c_int64, c_int),
    "diverge_fence_deinit": (None, POINTER(Fence)),
    "diverge_watch_fences": (None, POINTER(Fence), c_int64),
    "diverge_use_taps": (None, POINTER(Tap), POINTER(c_int64)),
    "diverge_start_worker": (c_int, c_int),
    "diverge_park_worker": (None,),
    "diverge_await_worker": (c_int, c_int),
    "diverge_end_worker": (None, c_int),
}

_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
shim: ctypes.CDLL


def load(path: str) -> None:
    global shim
    # Twins link to the shim's tap functions as they are loaded.
    shim = ctypes.CDLL(path, ctypes.RTLD_GLOBAL)
    for name, (result, *arguments) in _PROTOTYPES.items():
        function = getattr(shim, name)
        function.restype, function.argtypes = result, arguments


def snapshot(socket: int, fork_handlers: list[Any]) -> int:
    """The one call that holds Python's lock, as a fork must."""
    function = ctypes.PYFUNCTYPE(c_int, c_int, ctypes.py_object)(("diverge_snapshot", shim))
    pid: int = function(socket, fork_handlers)
    return pid


def bind() -> None:
    if missing := shim.diverge_bind():
        raise internals.MovedError(missing.decode())


def address(library: ctypes.CDLL, symbol: str) -> int:
    return ctypes.addressof(ctypes.c_char.in_dll(library, symbol))


def kernel_library(binding: Any) -> str | None:
    path = getattr(getattr(binding, "__self__", None), "__file__", None)
    return os.path.realpath(path) if path else None


def kernel_address(binding: Any) -> int | None:
    """Where the symbol `kernel` lies in the library behind a generated C++ kernel."""
    try:
        return address(ctypes.CDLL(binding.__self__.__file__, os.RTLD_NOLOAD), "kernel")
    except (AttributeError, OSError, ValueError):
        return None


def stop(event: Stop, index: int = 0, items: Sequence[int] = ()) -> None:
    shim.diverge_stop(event, index, len(items), (c_uint64 * len(items))(*items))


@contextmanager
def describing() -> Iterator[Callable[[Any], int]]:
    """Yields a function from a tensor to the address of its description, or from None to 0.

    The descriptions, and any copies staged to the host, last as long as the block.
    """
    described: list[int] = []

    def describe(tensor: Any) -> int:
        if tensor is None:
            return 0
        # Autograd's own zeros have no memory.
        tensor = tensor.clone() if tensor._is_zerotensor() else tensor
        if tensor.is_conj() or tensor.is_neg():
            tensor = tensor.detach().resolve_conj().resolve_neg()
        capsule = internals.get("tensor_handle")(tensor)
        description: int | None = shim.diverge_describe(_capsule_pointer(capsule, None))
        if not description:
            raise UnsupportedError(f"libtorch cannot describe a tensor on {tensor.device}")
        described.append(description)
        return description

    try:
        yield describe
    finally:
        for description in described:
            shim.diverge_release(description)
