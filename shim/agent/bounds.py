"""Runs a kernel on fenced copies of its arguments, to see whether it stays inside them."""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import torch

from . import channel, memory, native
from .channel import Message, UnsupportedError
from .generated import Kernel
from .twin import Launch

_WRITE = 2
_GUARD = 1 << 16
# Not the NaN that lies around the inputs, which a stray write may merely pass on.
_UNTOUCHED = 0xA5


def _position(copies: list[Any], start: int) -> int:
    return next(
        at
        for at, copy in enumerate(copies)
        if memory.is_plain(copy) and copy.untyped_storage().data_ptr() == start
    )


def _on_host(run: Any, args: tuple[Any, ...], *, at_end: bool) -> Iterator[Message]:
    """A page fences one end of a buffer to the byte, so each end takes a run."""
    fences = (native.Fence * len(args))()
    used: list[native.Fence] = []

    def allocate(count: int, device: Any) -> Any:
        if not count:
            return memory.plain_bytes(0, device)
        used.append(fence := fences[len(used)])
        stack.callback(native.shim.diverge_fence_deinit, fence)
        if not native.shim.diverge_fence_init(fence, count, at_end):
            raise UnsupportedError("there is no memory for a fenced copy")
        return torch.frombuffer((ctypes.c_char * count).from_address(fence.data), dtype=torch.uint8)

    with ExitStack() as stack:
        copies = memory.Copier(allocate, whole=True).copy(args)
        native.shim.diverge_watch_fences(fences, len(fences))
        stack.callback(native.shim.diverge_watch_fences, None, 0)
        try:
            run(*copies)
        except RuntimeError:
            # What it read from a margin may have failed its own check of an index.
            if not any(fence.strayed for fence in used):
                raise
        for fence in (fence for fence in used if fence.strayed):
            where = {"bytes": fence.size, "offset": fence.offset}
            yield {
                "argument": _position(copies, fence.data),
                "write": fence.strayed == _WRITE,
                **where,
            }


def _on_device(run: Any, kernel: Kernel, launch: Launch) -> Iterator[Message]:
    """A device has no fences, so only writes show, in the guard zones."""
    blocks = []

    def allocate(count: int, device: Any) -> Any:
        blocks.append(memory.plain_bytes(count + 2 * _GUARD, device).fill_(_UNTOUCHED))
        inside = blocks[-1].untyped_storage()[_GUARD : _GUARD + count]
        return memory.plain_bytes(0, device).set_(inside)

    written = {memory.storage_id(launch.args[at]) for at in kernel.written()}
    copies = memory.Copier(allocate, whole=True).copy(launch.args, only=written)
    run(*copies, **launch.kwargs)
    for block in blocks:
        size = len(block) - 2 * _GUARD
        block[_GUARD:-_GUARD] = _UNTOUCHED
        if size and any(end != _UNTOUCHED for end in block.aminmax()):
            where = {"bytes": size, "offset": int((block != _UNTOUCHED).nonzero()[0]) - _GUARD}
            yield {"argument": _position(copies, block.data_ptr() + _GUARD), "write": True, **where}


def check(run: Any, kernel: Kernel, launch: Launch, index: int) -> None:
    if kernel.kind == "cpp":
        strays = [s for at_end in (True, False) for s in _on_host(run, launch.args, at_end=at_end)]
    else:
        strays = list(_on_device(run, kernel, launch))
    for stray in sorted(strays, key=lambda stray: not stray["write"]):
        channel.ask("stray", launch=index, **stray)
