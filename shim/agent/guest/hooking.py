"""Runs a hook so that the script cannot tell.

Whatever goes wrong in the hook, the function that it stands in for runs exactly once, and the
script gets that function's result or exception. Signal handlers wait while the hook's own code
runs, and not while the function does.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from .. import channel, internals
from . import signals, tracebacks


class Real:
    """The script's own call of a hooked function. `function` is that function, bare."""

    def __init__(self, function: Callable[..., Any], *, deferring: bool) -> None:
        self.function = function
        self.deferring = deferring
        self.returned: list[Any] = []
        self.raised: BaseException | None = None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            signals.state.deferring = self.deferring
            signals.deliver()
            self.returned.append(self.function(*args, **kwargs))
        except BaseException as error:
            self.raised = error
            raise
        finally:
            signals.state.deferring = True
        return self.returned[0]


def _run_hook(hook: Callable[..., Any], real: Real, args: Any, kwargs: Any) -> Any:
    try:
        return hook(real, *args, **kwargs)
    except Exception as error:
        if error is real.raised:
            raise
        with contextlib.suppress(Exception):
            what = "a call that diverge failed to observe"
            channel.leave_open(what, channel.explain(error), tracebacks.scripts_line())
    if real.raised:
        raise real.raised
    return real.returned[0] if real.returned else real(*args, **kwargs)


def visit(
    function: Callable[..., Any], hook: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    """Calls `hook(real, ...)`, which should call `real(...)` once."""
    before = signals.state.deferring
    real = Real(function, deferring=before)
    try:
        try:
            signals.state.deferring = True
            return _run_hook(hook, real, args, kwargs)
        finally:
            # The exception's traceback holds this frame, and so would hold itself.
            real.raised = None
            signals.state.deferring = before
            signals.deliver()
    except BaseException as error:
        tracebacks.hide_agent(error)
        raise


def hooked(function: Callable[..., Any], hook: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def stand_in(*args: Any, **kwargs: Any) -> Any:
        try:
            return visit(function, hook, *args, **kwargs)
        except BaseException as error:
            tracebacks.hide_agent(error)
            raise

    return stand_in


def install(owner: Any, name: str, hook: Callable[..., Any]) -> None:
    """Hooks an attribute for the life of the process."""
    setattr(owner, name, hooked(getattr(owner, name), hook))


def install_private(name: str, hook: Callable[..., Any]) -> None:
    """The same for one of PyTorch's, as internals.py names it."""
    install(*internals.locate(name), hook)
