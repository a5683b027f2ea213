"""Runs a kernel on fenced copies of its arguments, to see whether it stays inside them."""

import ctypes
import dataclasses
import functools
import mmap
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import torch

from .. import budget, channel, native, tensors
from ..channel import UnsupportedError
from ..protocol import Stray
from ..tensors import GUARD
from . import confined
from .parse import Kernel
from .twin import Launch

_WRITE = 2
# Not the NaN that lies around the inputs, which a stray write may merely pass on.
_UNTOUCHED = 0xA5
# Threads that race give other bits by chance, but hardly ever the same two this many times over.
_REPEATS = 8


def _position(copies: list[Any], start: int) -> int:
    return next(
        at
        for at, copy in enumerate(copies)
        if tensors.is_plain(copy) and copy.untyped_storage().data_ptr() == start
    )


def _at_one_end(
    run: Any, args: tuple[Any, ...], index: int, only: set[int] | None, *, at_end: bool
) -> Iterator[Stray]:
    fences = (native.Fence * len(args))()
    used: list[native.Fence] = []

    def allocate(count: int, device: Any) -> Any:
        if not count:
            return tensors.plain_bytes(0, device)
        budget.claim(count, device)
        used.append(fence := fences[len(used)])
        stack.callback(native.shim.diverge_fence_deinit, fence)
        if not native.shim.diverge_fence_init(fence, count, at_end):
            raise UnsupportedError("there is no memory for a fenced copy")
        return torch.frombuffer((ctypes.c_char * count).from_address(fence.data), dtype=torch.uint8)

    with ExitStack() as stack:
        copies = tensors.Copier(allocate, whole=True).copy(args, only)
        native.shim.diverge_watch_fences(fences, len(fences))
        stack.callback(native.shim.diverge_watch_fences, None, 0)
        try:
            run(*copies)
        except RuntimeError:
            # What it read from a margin may have failed its own check of an index.
            if not any(fence.strayed for fence in used):
                raise
        for fence in (fence for fence in used if fence.strayed):
            argument = _position(copies, fence.data)
            yield Stray(index, argument, fence.strayed == _WRITE, fence.size, fence.offset)


def _on_host(run: Any, kernel: Kernel, args: tuple[Any, ...], index: int) -> list[Stray]:
    """A page fences one end of a buffer to the byte, so each end takes a run. The first has fenced
    both ends of a buffer of whole pages, which the second then need not copy in order to read."""
    strays = [*_at_one_end(run, args, index, None, at_end=True)]
    ragged = {
        tensors.storage_id(arg)
        for arg in filter(tensors.is_plain, args)
        if arg.untyped_storage().nbytes() % mmap.PAGESIZE
    }
    if not (strays or ragged):
        return []
    only = None if strays else ragged | {tensors.storage_id(args[at]) for at in kernel.written()}
    return [*strays, *_at_one_end(run, args, index, only, at_end=False)]


def _results(run: Any, kernel: Kernel, args: tuple[Any, ...]) -> list[Any] | None:
    """The bytes of the buffers that it writes; None if it fails one of its own checks."""
    copies = tensors.Copier(tensors.guarded_bytes, whole=True).copy(args)
    try:
        run(*copies)
    except RuntimeError:
        return None
    return [tensors.flat(copies[at], torch.uint8) for at in kernel.written()]


def _same(first: list[Any] | None, second: list[Any] | None) -> bool:
    if first is None or second is None:
        return first is second
    return all(map(torch.equal, first, second))


def _differ_repeatably(*runs: Callable[[], list[Any] | None]) -> bool:
    results = [run() for run in runs]
    return not _same(*results) and all(
        _same(run(), result)
        for _ in range(_REPEATS)
        for run, result in zip(runs, results, strict=True)
    )


def _with_masks_told_apart(
    strays: list[Stray], kernel: Kernel, args: tuple[Any, ...], options: dict[str, Any]
) -> Iterator[Stray]:
    """A read is "masked" if nothing but masked loads leaves that buffer, and is then "used" if what
    they find outside it changes a result."""
    inside = confined.ConfinedKernel(kernel, options)
    loaded: dict[int, list[int]] = {}
    for at in inside.masked:
        loaded.setdefault(tensors.storage_id(args[at]), []).append(at)
    doubtful: dict[int, Stray] = {}
    for stray in strays:
        if stray.write or tensors.storage_id(args[stray.argument]) not in loaded:
            yield stray
        else:
            doubtful.setdefault(stray.argument, stray)
    if not doubtful:
        return

    def results(filled: dict[int, float]) -> Callable[[], list[Any] | None]:
        return functools.partial(_results, inside.launcher(filled), kernel, args)

    # Such a kernel is a finding whatever its masked loads do, and is safe only between fences.
    if unmasked := _on_host(inside.launcher({}), kernel, args, strays[0].launch):
        yield from (stray for stray in unmasked if stray.argument in doubtful)
        return
    for at, stray in doubtful.items():
        sharing = loaded[tensors.storage_id(args[at])]
        used = any(
            _differ_repeatably(results({}), results(dict.fromkeys(sharing, filler)))
            for filler in confined.fillers(args[sharing[0]])
        )
        yield dataclasses.replace(stray, masked=True, used=used)


def _on_device(run: Any, kernel: Kernel, launch: Launch, index: int) -> Iterator[Stray]:
    """A device has no fences, so only writes show, in the guard zones."""
    blocks = []

    def allocate(count: int, device: Any) -> Any:
        block, inside = tensors.between_guards(count, GUARD, _UNTOUCHED, device)
        blocks.append(block)
        return inside

    written = {tensors.storage_id(launch.args[at]) for at in kernel.written()}
    copies = tensors.Copier(allocate, whole=True).copy(launch.args, only=written)
    run(*copies, **launch.kwargs)
    for block in blocks:
        size = len(block) - 2 * GUARD
        block[GUARD:-GUARD] = _UNTOUCHED
        if size and any(end != _UNTOUCHED for end in block.aminmax()):
            offset = int((block != _UNTOUCHED).nonzero()[0]) - GUARD
            argument = _position(copies, block.data_ptr() + GUARD)
            yield Stray(index, argument, write=True, bytes=size, offset=offset)


def check(run: Any, kernel: Kernel, launch: Launch, index: int, options: dict[str, Any]) -> None:
    if kernel.kind != "cpp":
        strays = _on_device(run, kernel, launch, index)
    elif found := sorted(_on_host(run, kernel, launch.args, index), key=lambda s: not s.write):
        strays = _with_masks_told_apart(found, kernel, launch.args, options)
    else:
        return
    for stray in strays:
        channel.ask(stray)
