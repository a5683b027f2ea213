"""Waits for gradients to pass through a compared call, and then for that whole backward to end."""

import weakref
from collections.abc import Iterable
from typing import Any, Protocol

import torch

from .. import channel, internals
from ..channel import UnsupportedError
from ..guest import autograd_hooks
from . import gradients
from .accounts import Before
from .gradients import Flows

# So many calls may wait, each with its snapshot.
_MOST_WAITING = 32
_TRACED = "compiled autograd would trace the hooks that wait for its backward"


class Waiter(Protocol):
    before: Before

    def is_waiting(self) -> bool: ...

    def close(self, why: str) -> None: ...

    def abandon(self, why: str) -> None: ...

    def finish_backward(self, flows: Flows, *, last: bool) -> None: ...


_waiting: list[weakref.ref[Waiter]] = []


def _make_room() -> None:
    alive = [waiter for ref in _waiting if (waiter := ref()) and waiter.is_waiting()]
    if len(alive) >= _MOST_WAITING:
        alive.pop(0).close(f"{_MOST_WAITING} later calls were waiting for theirs")
    _waiting[:] = map(weakref.ref, alive)


def leave_to_compiled_autograd() -> None:
    for waiter in [waiter for ref in _waiting if (waiter := ref())]:
        waiter.abandon(_TRACED)
    _waiting.clear()
    autograd_hooks.withdraw()


def wait(waiter: Waiter, entries: dict[str, Any], leaving: Iterable[gradients.Exit]) -> None:
    """The call's autograd nodes own `waiter` from here on."""
    if autograd_hooks.is_compiled():
        raise UnsupportedError(_TRACED)
    queued = False

    def finish(flows: Flows, *, last: bool) -> None:
        nonlocal queued
        queued = False
        try:
            waiter.finish_backward(flows, last=last)
        finally:
            flows.clear()

    def queue(flows: Flows) -> None:
        nonlocal queued
        if not queued and channel.is_open():
            queued = True
            last = not torch._C._autograd._get_current_graph_task_keep_graph()
            callback = gradients.untraced(lambda: finish(flows, last=last))
            torch.autograd.Variable._execution_engine.queue_callback(callback)

    _make_room()
    _waiting.append(weakref.ref(waiter))
    flows = Flows(queue)
    with internals.get("no_function_modes")():
        flows.watch_entries(entries, waiter.before)
        flows.watch_exits(leaving)
