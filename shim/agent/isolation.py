"""Keeps what the agent does from touching the script: its random state, modes and output."""

import logging
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from typing import Any

import torch

from . import internals

_DEVICES = ("cpu", "cuda")


def random_state() -> list[Any]:
    on_device = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    return [torch.get_rng_state(), *on_device]


def set_random_state(state: list[Any]) -> None:
    torch.set_rng_state(state[0])
    if state[1:]:
        torch.cuda.set_rng_state_all(state[1:])


@dataclass(frozen=True)
class Settings:
    """The global state that a graph's results depend on, and that a graph can change."""

    random: list[Any]
    grad: bool
    autocast: list[tuple[bool, Any]]
    autocast_cache: bool

    @classmethod
    def current(cls) -> "Settings":
        return cls(
            random_state(),
            torch.is_grad_enabled(),
            [(torch.is_autocast_enabled(d), torch.get_autocast_dtype(d)) for d in _DEVICES],
            torch.is_autocast_cache_enabled(),
        )

    def _apply(self) -> None:
        set_random_state(self.random)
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
        before = Settings.current()
        self._apply()
        # The cache is the script's, and would keep our copies of its weights alive.
        torch.set_autocast_cache_enabled(False)
        try:
            yield
        finally:
            before._apply()


class _Muted:
    """A stream that drops what one thread writes to it."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._thread: int | None = threading.get_ident()

    def write(self, text: str) -> Any:
        return len(text) if threading.get_ident() == self._thread else self._stream.write(text)

    def unmute(self) -> None:
        self._thread = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def silence() -> Iterator[None]:
    """Compiler passes and custom ops run again under the agent, and must not print again."""
    out, err = _Muted(sys.stdout), _Muted(sys.stderr)
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with redirect_stdout(out), redirect_stderr(err), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)
        # A logging handler made meanwhile may have kept one of them.
        out.unmute()
        err.unmute()


@contextmanager
def unobserved() -> Iterator[None]:
    """Hides the agent's tensors from the script's modes, such as a FLOP counter."""
    with (
        internals.get("no_function_modes")(),
        internals.get("no_dispatch_modes")(),
    ):
        yield


@contextmanager
def aside() -> Iterator[None]:
    """Plain eager PyTorch, in silence, with everything put back afterwards."""
    with ExitStack() as stack:
        stack.enter_context(unobserved())
        stack.enter_context(silence())
        settings = Settings.current().plain()
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(settings.applied())
        # A device's backward would run on autograd's thread for it, which is the script's too.
        stack.enter_context(torch.autograd.set_multithreading_enabled(False))
        # Activation checkpointing counts the tensors that autograd saves.
        stack.enter_context(torch.autograd.graph.saved_tensors_hooks(torch.detach, lambda t: t))
        yield
