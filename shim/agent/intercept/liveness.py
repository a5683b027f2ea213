"""Lets diverge find out where the script is, even when it cannot answer."""

import atexit
import ctypes
import faulthandler
import linecache
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from .. import channel, internals, protocol, wire
from . import children

# The address and length of an encoded protocol.Running; or 0 while no generated kernel runs.
_running = (ctypes.c_uint64 * 2)()
STACKS_SIGNAL = signal.SIGRTMAX - 3
_MFD_CLOEXEC = 1


def prepare() -> int:
    """Returns the file that Python writes each thread's stack to, on STACKS_SIGNAL."""
    # conda-forge's Python is built without os.memfd_create.
    stacks: int = ctypes.CDLL(None).memfd_create(b"diverge-stacks", _MFD_CLOEXEC)
    faulthandler.register(STACKS_SIGNAL, stacks)
    if not children.is_child():
        atexit.register(_tell_exception)
    return stacks


def running_address() -> int:
    return ctypes.addressof(_running)


@contextmanager
def running(kernel: protocol.Running) -> Iterator[None]:
    text = ctypes.create_string_buffer(wire.encode(kernel))
    _running[:] = [ctypes.addressof(text), len(text) - 1]
    try:
        yield
    finally:
        _running[0] = 0


def _gave_up_for_cuda() -> bool:
    """Whether a script that compiled nothing tests for CUDA. torchrun's own module does."""
    if str(getattr(sys.modules["__main__"], "__package__", "")).startswith("torch."):
        return False
    path = getattr(sys.modules["__main__"], "__file__", None) or sys.argv[0]
    tests = any("cuda.is_available" in line for line in linecache.getlines(path))
    return tests and internals.COMPILER not in sys.modules


def _tell_exception() -> None:
    error, torch = getattr(sys, "last_value", None), sys.modules.get("torch")
    if not channel.is_connected():
        return
    if not isinstance(error, Exception):
        if torch and _gave_up_for_cuda() and not torch.cuda.is_available():
            channel.tell(protocol.Uncaught("it calls torch.cuda.is_available()", no_cuda=True))
        return
    frames = traceback.extract_tb(error.__traceback__)
    asked = any(f.name == "_lazy_init" and "cuda" in f.filename for f in frames)
    asked |= any("cuda.is_available" in (f.line or "") for f in frames[-1:])
    # Later lines may quote a compiler's command, with its paths.
    headline = channel.describe(error)
    asked |= "CUDA" in headline or "NVIDIA" in headline
    no_cuda = bool(asked and torch and not torch.cuda.is_available())
    channel.tell(protocol.Uncaught(headline, no_cuda))
