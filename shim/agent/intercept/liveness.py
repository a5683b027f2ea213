"""Lets diverge find out where the script is, even when it cannot answer."""

import atexit
import ctypes
import faulthandler
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from .. import channel, protocol, wire

# The address and length of an encoded protocol.Running; or 0 while no generated kernel runs.
_running = (ctypes.c_uint64 * 2)()
STACKS_SIGNAL = signal.SIGRTMAX - 3
_MFD_CLOEXEC = 1


def prepare() -> int:
    """Returns the file that Python writes each thread's stack to, on STACKS_SIGNAL."""
    # conda-forge's Python is built without os.memfd_create.
    stacks: int = ctypes.CDLL(None).memfd_create(b"diverge-stacks", _MFD_CLOEXEC)
    faulthandler.register(STACKS_SIGNAL, stacks)
    atexit.register(channel.tell, protocol.Exiting())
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


def _tell_exception() -> None:
    error = getattr(sys, "last_value", None)
    if not isinstance(error, Exception) or not channel.is_open():
        return
    frames = traceback.extract_tb(error.__traceback__)
    torch = sys.modules.get("torch")
    asked = any(f.name == "_lazy_init" and "cuda" in f.filename for f in frames)
    asked |= "cuda.is_available" in (frames[-1].line or "" if frames else "")
    # Later lines may quote a compiler's command, with its paths.
    headline = channel.describe(error)
    asked |= "CUDA" in headline or "NVIDIA" in headline
    no_cuda = bool(asked and torch and not torch.cuda.is_available())
    channel.tell(protocol.Uncaught(headline, no_cuda))
