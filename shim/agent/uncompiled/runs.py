"""One run of a call, as diverge orders it: its forward, perhaps its backward, and its account."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import torch

from .. import budget, channel, internals, native, protocol
from ..guest import isolation
from . import gradients, graphs, state, tracing
from .accounts import Account, Before
from .lines import Lines, raised_at
from .state import State

Ask = Callable[[Any], Any]
NOT_REUSED = "its fork does not reuse the graphs that the script did"
# What uninitialised memory holds in a run that changes what it can. Any float made of it is finite.
_OTHER_BYTE = 0x3F


@dataclass
class Call:
    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    # What Dynamo evaluates the function's frames with.
    callback: Any

    def state(self, *result: Any) -> State:
        return state.take(self.function, self.args, self.kwargs, *result)


def call_function_as(code: protocol.RunCode, call: Call) -> Any:
    set_eval_frame = internals.get("set_eval_frame")
    graphs.thread.code = code
    set_eval_frame(None if code == "uncompiled" else call.callback)
    try:
        return call.function(*call.args, **call.kwargs)
    finally:
        set_eval_frame(None)
        graphs.thread.code = None


@dataclass
class Request:
    order: protocol.Run
    # For a backward: the gradient that enters at each path.
    tangents: dict[str, Any] | None
    seconds: int
    # As for an Account.
    strides: bool
    # If not, a run in which Dynamo makes a graph is no repeat of the script's call, and is void.
    may_compile: bool


@dataclass
class Run:
    request: Request
    call: Call
    before: Before
    ask: Ask
    # Holds the tensors of the account for as long as diverge may read them.
    held: ExitStack = field(default_factory=ExitStack)
    tracer: tracing.Tracer | None = None
    lines: Lines | None = None

    @property
    def order(self) -> protocol.Run:
        return self.request.order

    def _mode(self) -> ExitStack:
        stack = ExitStack()
        if self.order.traced:
            self.tracer = tracing.Tracer(
                self.ask,
                self.lines.calling if self.lines else [],
                trusts_empty=self.order.code != "backend",
            )
            graphs.thread.watcher = self.tracer.watcher()
            stack.callback(setattr, graphs.thread, "watcher", graphs.Watcher())
            stack.enter_context(self.tracer)
        elif self.order.change != "nothing":
            changes = self.order.change == "chance" and self.order.code == "uncompiled"
            stack.enter_context(tracing.Filling(_OTHER_BYTE if changes else 0))
        return stack

    def perform(self, around: Any) -> Account:
        """`around` is a context for the script's code alone."""
        describe, tangents = self.held.enter_context(native.describing()), self.request.tangents
        account = Account(self.before, describe, self.request.strides)
        try:
            with around, self._mode():
                result = call_function_as(self.order.code, self.call)
                if tangents is not None:
                    with isolation.unobserved():
                        now = self.call.state(result)
                    found = gradients.differentiate(now, self.before, tangents)
        except Exception as error:
            # The script's own backward has ended well, so this one fails for how it is run.
            if tangents is not None or budget.is_shortage(error):
                raise tracing.Stopped(
                    f"run on its own, it raised {channel.describe(error)}"
                ) from None
            account.add_exception(error, raised_at(error))
            return account
        if self.tracer:
            account.step_of = self.tracer.step_of
        if self.lines:
            account.line_of = self.lines.line_of
        with isolation.unobserved():
            if tangents is None:
                account.add_state(self.call.state(result))
            else:
                account.add_changes(now, self.call.state(result))
                for name, gradient in found.items():
                    account.add_derivative("gradient", name, gradient)
        return account

    def message(self, account: Account) -> protocol.Account:
        exits = self.tracer.exits if self.tracer else []
        message = protocol.Account(os.getpid(), account.items, account.unread, exits)
        message.exempt = self.before.exempt
        message.breached = next(iter(graphs.breaches), None)
        return message


def is_compiling_functions() -> list[Any]:
    return [torch.compiler.is_compiling, torch.compiler.is_dynamo_compiling]
