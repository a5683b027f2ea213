"""The library that stands in for CUDA, through ctypes. shim/virtual/virtual.h documents it."""

import atexit
import ctypes
from collections.abc import Callable
from enum import IntEnum
from typing import NoReturn

from .. import channel
from ..channel import UnsupportedError

PAGE_BITS = 21
PAGES = 1 << 16
ARENA_BYTES = PAGES << PAGE_BITS
OWNER_HOST = 255

_Replay = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int64)


class Fault(IntEnum):
    ILLEGAL_ADDRESS = 700
    ASSERTION = 710
    MISALIGNED = 716


class FaultError(Exception):
    """Ends a kernel. The script hears of it only when it next uses the device."""

    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class _State(ctypes.Structure):
    _fields_ = (
        ("arena", ctypes.c_void_p),
        ("fault", ctypes.c_int32),
        ("version", ctypes.c_int32),
        ("recording", ctypes.c_int64),
        ("unmodelled", ctypes.c_char_p),
        ("replay", _Replay),
        ("owners", ctypes.c_uint8 * PAGES),
    )


state: _State
# What the autotuner takes for time. A library's product is slower than any generated kernel.
clock_ms = 0.0
KERNEL_MS, PRODUCT_MS = 0.01, 0.02
_library: ctypes.CDLL
# By CUDA graph, the work that it has recorded.
_graphs: dict[int, list[Callable[[], None]]] = {}


def _leave_open(why: str) -> None:
    channel.leave_open("what the script asked of the GPU", why, remedy="Run it on a real GPU.")


def refuse(what: str) -> NoReturn:
    """The script may catch the exception, so the run is first marked as not checked."""
    why = f"{channel.UNMODELLED} {what}"
    _leave_open(why)
    raise NotImplementedError(why)


def _tell_of_refusal() -> None:
    if state.unmodelled:
        _leave_open(state.unmodelled.decode())


def run(work: Callable[[], None]) -> None:
    """Runs a kernel, unless the device has faulted."""
    try:
        if not state.fault:
            work()
    except FaultError as error:
        state.fault = error.fault


def is_recording(stream: int) -> bool:
    status = ctypes.c_int()
    _library.cudaStreamIsCapturing(ctypes.c_void_p(stream), ctypes.byref(status))
    return bool(status)


def record(work: Callable[[], None]) -> None:
    """`work` must hold addresses and not tensors, as a CUDA graph does."""
    _graphs.setdefault(state.recording, []).append(work)


def _replay(graph: int) -> int:
    try:
        for work in _graphs.get(graph, ()):
            run(work)
    except Exception as error:
        channel.leave_open("a CUDA graph's replay", channel.explain(error))
        return -1
    return 0


def load(path: str, version: int) -> None:
    """Call this before PyTorch is imported."""
    global state, _library
    _library = ctypes.CDLL(path, ctypes.RTLD_GLOBAL)
    state = _State.in_dll(_library, "diverge_virtual_gpu")
    if not state.arena:
        raise UnsupportedError(
            f"the virtual GPU cannot reserve {2 * ARENA_BYTES >> 30} GiB of addresses;"
            " raise the limit that ulimit -v sets"
        )
    state.version, state.replay = version, _Replay(_replay)
    atexit.register(_tell_of_refusal)
