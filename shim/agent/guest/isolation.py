"""Keeps what the agent does on a thread from touching the script's modes and settings there."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

from .. import internals
from . import generators, muting

_DEVICES = ("cpu", "cuda")
_thread = threading.local()
_T = TypeVar("_T")


@dataclass(frozen=True)
class Settings:
    """What a graph's results depend on. `random` is only ever read, to start a sandbox from."""

    random: list[Any]
    grad: bool
    autocast: list[tuple[bool, Any]]
    autocast_cache: bool

    @classmethod
    def current(cls, *, random: bool = True) -> "Settings":
        return cls(
            generators.default_state() if random else [],
            torch.is_grad_enabled(),
            [(torch.is_autocast_enabled(d), torch.get_autocast_dtype(d)) for d in _DEVICES],
            torch.is_autocast_cache_enabled(),
        )

    def _apply(self) -> None:
        torch.set_grad_enabled(self.grad)
        torch.set_autocast_cache_enabled(self.autocast_cache)
        for device, (enabled, dtype) in zip(_DEVICES, self.autocast, strict=True):
            torch.set_autocast_enabled(device, enabled)
            torch.set_autocast_dtype(device, dtype)

    def autocast_dtypes(self) -> dict[str, str]:
        pairs = zip(_DEVICES, self.autocast, strict=True)
        return {device: str(dtype) for device, (enabled, dtype) in pairs if enabled}

    def plain(self) -> "Settings":
        """The same random state, with neither autograd nor autocast."""
        return Settings(self.random, False, [(False, d) for _, d in self.autocast], False)

    @contextmanager
    def applied(self) -> Iterator[None]:
        before = Settings.current(random=False)
        try:
            self._apply()
            # The cache is the script's, and would keep our copies of its weights alive.
            torch.set_autocast_cache_enabled(False)
            yield
        finally:
            before._apply()


@contextmanager
def unprofiled() -> Iterator[None]:
    """Keeps this thread's ops out of the script's profiler. PyTorch's switch cannot be read."""
    outer, _thread.unprofiled = getattr(_thread, "unprofiled", False), True
    try:
        internals.get("record_functions")(False)
        yield
    finally:
        _thread.unprofiled = outer
        internals.get("record_functions")(not outer)


@contextmanager
def unobserved() -> Iterator[None]:
    """Hides the agent's tensors from the script's modes, such as a FLOP counter."""
    with (
        unprofiled(),
        internals.get("no_function_modes")(),
        internals.get("no_dispatch_modes")(),
    ):
        yield


@contextmanager
def with_overrides() -> Iterator[None]:
    """Inside unobserved(): a subclass's `__torch_function__` runs, and still none of the modes."""
    modes = [
        torch._C._pop_torch_function_stack() for _ in range(torch._C._len_torch_function_stack())
    ]
    try:
        with internals.get("function_overrides")():
            yield
    finally:
        for mode in reversed(modes):
            torch._C._push_on_torch_function_stack(mode)


@contextmanager
def copying() -> Iterator[None]:
    """For copying the script's tensors in the middle of its own call."""
    with unobserved(), torch.inference_mode(False), torch.no_grad():
        yield


def keeping(copy: Callable[[], _T]) -> _T:
    """Makes copies that outlast the script's call.

    A CUDA graph warms up on a side stream, and all that its thread allocates meanwhile goes into
    the graph's pool. PyTorch raises if any of that is left over, so another thread makes them.
    """
    stream = torch.cuda.current_stream() if torch.cuda.is_initialized() else None
    if stream is None or stream == torch.cuda.default_stream():
        with copying():
            return copy()

    def on_that_stream() -> _T:
        with torch.cuda.stream(stream), copying():
            return copy()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(on_that_stream).result()


@contextmanager
def aside() -> Iterator[None]:
    """Plain eager PyTorch, in silence, with everything put back afterwards."""
    with ExitStack() as stack:
        stack.enter_context(unobserved())
        stack.enter_context(muting.muted())
        settings = Settings.current(random=False).plain()
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(settings.applied())
        # A device's backward would run on autograd's thread for it, which is the script's too.
        stack.enter_context(torch.autograd.set_multithreading_enabled(False))
        # Activation checkpointing counts the tensors that autograd saves.
        stack.enter_context(torch.autograd.graph.saved_tensors_hooks(torch.detach, lambda t: t))
        yield
