"""Makes the script's signal handlers wait while the agent works, and then runs them as its own.

Python runs a handler wherever its main thread happens to be. Inside the agent, what it printed
would be muted, and what it raised would be taken for a failure of ours. Blocking the signal would
not help, as another thread would take it. So each handler is installed behind a relay.
"""

import os
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from . import tracebacks

# Under the `signal` module, which looks these functions up at each call.
_signal: Any = __import__("_signal")
_FROM_HANDLER = "_diverge_from_handler"


class _State(threading.local):
    # Set it by plain assignment: a handler can run at any call.
    deferring = False

    def __init__(self) -> None:
        self.pending: dict[int, _Relay] = {}


state = _State()


class _Relay:
    def __init__(self, handler: Callable[..., Any]) -> None:
        self.handler = handler

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if state.deferring:
            state.pending[number] = self
            return
        try:
            self.handler(number, tracebacks.outside_agent(frame))
        except BaseException as error:
            vars(error)[_FROM_HANDLER] = True
            tracebacks.hide_agent(error)
            raise


def deliver() -> None:
    """Runs the handlers that have waited, unless they must wait on."""
    if state.pending and not state.deferring:
        number = min(state.pending)
        try:
            state.pending.pop(number)(number, sys._getframe())
        finally:
            deliver()


def raised_by_handler(error: BaseException) -> bool:
    return _FROM_HANDLER in vars(error)


def _bare(handler: Any) -> Any:
    return handler.handler if isinstance(handler, _Relay) else handler


def install() -> None:
    """Call this on the main thread, before the script starts."""
    set_handler, get_handler = _signal.signal, _signal.getsignal

    def signal(number: int, handler: Any, /) -> Any:
        try:
            return _bare(set_handler(number, _Relay(handler) if callable(handler) else handler))
        except BaseException as error:
            tracebacks.hide_agent(error)
            raise

    def getsignal(number: int, /) -> Any:
        return _bare(get_handler(number))

    _signal.signal, _signal.getsignal = signal, getsignal
    for number in _signal.valid_signals():
        if callable(handler := get_handler(number)):
            signal(number, handler)
    os.register_at_fork(after_in_child=state.pending.clear)
