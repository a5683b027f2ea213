"""Repeats a call in the script's own process, for tensors on a device, which a fork cannot use.

That is done only where it can change nothing: Dynamo saw one graph, no break and no side effect,
and the call wrote to no tensor that was there before it. The repeat draws from generators of its
own. It is stopped at such a write, at Python that Dynamo did not see, and at is_compiling().
"""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

import torch

from .. import channel, operators, places, protocol, tensors
from ..channel import UnsupportedError
from ..guest import generators, isolation, muting
from ..reference.real_results import Matcher
from ..reference.sandbox import Sandbox
from ..shadow import nesting
from . import accounts, runs, state
from .accounts import Before
from .graphs import Graph
from .runs import Call, Request, Run
from .tracing import Stopped

_WHY = "a fork cannot use the GPU, and"


def _storages(values: Any) -> set[int]:
    return set(map(tensors.storage_id, filter(tensors.is_plain, tensors.tensors_in(values))))


class _Guarded(Sandbox):
    def __init__(self, random: list[Any]) -> None:
        super().__init__(random, Matcher([]))
        self.made: set[int] = set()

    def run(self, target: Any, args: Any, kwargs: Any) -> Any:
        written = tensors.tensors_in(operators.written_arguments(target, args, kwargs))
        # Batch norm writes its statistics only in training, which the real call would have shown.
        if "batch_norm" in operators.op_name(target):
            written *= bool(operators.bound(target, args, kwargs).get("training", False))
        is_own = all(map(tensors.is_plain, written)) and self.made >= _storages(written)
        if operators.is_given(target) or not is_own:
            raise Stopped(f"{target} could change something if it ran again")
        try:
            result = super().run(target, args, kwargs)
        except UnsupportedError as error:
            raise Stopped(str(error)) from None
        self.made |= _storages(result) - _storages((args, kwargs))
        return result


class Repeats:
    def __init__(self, call: Call, before: Before) -> None:
        # With False, Dynamo runs what it has, and compiles nothing into the script's cache.
        self.call: Call | None = dataclasses.replace(call, callback=False)
        self.before = before
        self.random = generators.default_state()
        self.traced: frozenset[Any] = frozenset()
        self.asks = False
        self.held = contextlib.ExitStack()

    def admit(self, used: list[Graph], now: state.State) -> None:
        """Raises unless the call that has just used these graphs may be repeated."""
        found = accounts.tensors_of(now)
        written = (
            p for p in self.before.versions if p in found and self.before.is_written(p, found[p])
        )
        changed = (path for path in self.before.changes(now) if not state.is_in_result(path))
        if len(used) != 1 or not used[0].repeatable or any(written) or any(changed):
            raise UnsupportedError(f"{_WHY} it has a graph break, a custom op or a side effect")
        if used[0].backend == "other":
            raise UnsupportedError(f"{_WHY} its backend may not be safe to run again")
        if {*map(nesting.kind_of, nesting.all_nodes(used[0].module))} - {None, *nesting.INLINED}:
            raise UnsupportedError(f"{_WHY} a higher-order op in it would compile")
        self.traced = used[0].traced

    def _profile(self, frame: FrameType, event: str, _value: Any) -> None:
        code = frame.f_code
        if event != "call" or not frame.f_back:
            return
        if any(code.co_name == each.__name__ for each in runs.is_compiling_functions()):
            self.asks = True
            # Scripts keep just their side effects from the compiler in this way.
            if places.is_users(frame.f_back.f_code.co_filename):
                raise Stopped("it asks whether it is being compiled")
        is_users = places.is_users(code.co_filename) and not state.is_installed(code.co_filename)
        if is_users and code not in self.traced and not code.co_name.endswith(("comp>", "expr>")):
            raise Stopped(f"uncompiled, it runs {code.co_name}, which Dynamo did not see")

    @contextlib.contextmanager
    def _guarding(self, code: protocol.RunCode) -> Iterator[None]:
        scripts = sys.getprofile()
        with _Guarded(self.random):
            if code == "uncompiled":
                sys.setprofile(self._profile)
            try:
                yield
            finally:
                sys.setprofile(scripts)

    def run(self, request: Request) -> protocol.AccountReply:
        order = request.order
        if order.change == "guards" or (order.change == "compiling" and self.asks):
            raise UnsupportedError(f"{_WHY} it differs, but asks whether it is being compiled")
        if self.call is None or sys.getprofile() is not None:
            raise UnsupportedError(f"{_WHY} the script is being profiled")
        run = Run(request, self.call, self.before, channel.ask, held=self.held)
        hooks = torch._C._autograd._top_saved_tensors_default_hooks(True)
        saving = torch.autograd.graph.saved_tensors_hooks(torch.detach, lambda saved: saved)
        try:
            with (
                isolation.unobserved(),
                muting.muted(),
                saving if hooks else contextlib.nullcontext(),
            ):
                return channel.ask(run.message(run.perform(self._guarding(order.code))))
        except Stopped as stopped:
            raise UnsupportedError(f"{_WHY} {stopped}") from None

    def end_runs(self) -> None:
        self.held.close()

    def close(self) -> None:
        self.call = None
