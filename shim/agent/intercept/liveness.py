"""Lets diverge find out where the script is, even when it cannot answer."""

import atexit
import ctypes
import faulthandler
import json
import os
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from .. import channel
from ..channel import Message
from ..guest import tracebacks

# The address and length of a JSON object about the generated kernel that is running; or zeros.
_running = (ctypes.c_uint64 * 2)()
_SIGNAL = signal.SIGRTMAX - 3
_MFD_CLOEXEC = 1


def prepare() -> Message:
    """On that signal, Python writes the stack of each thread to that file."""
    # conda-forge's Python is built without os.memfd_create.
    stacks = ctypes.CDLL(None).memfd_create(b"diverge-stacks", _MFD_CLOEXEC)
    faulthandler.register(_SIGNAL, stacks)
    atexit.register(channel.tell, "exiting")
    atexit.register(_tell_exception)
    return {
        "running": ctypes.addressof(_running),
        "stacks": stacks,
        "stacks_signal": _SIGNAL,
        "libraries": [os.path.dirname(os.__file__), tracebacks.FOLDER],
    }


@contextmanager
def running(launch: Message) -> Iterator[None]:
    text = ctypes.create_string_buffer(
        json.dumps({**launch, "since_ms": time.monotonic_ns() // 10**6}).encode()
    )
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
    asked |= "CUDA" in str(error) or "NVIDIA" in str(error)
    no_cuda = bool(asked and torch and not torch.cuda.is_available())
    channel.tell("exception", message=channel.describe(error), no_cuda=no_cuda)
