"""Shows diverge each tensor that a run makes, with its line and the tensors that it came from."""

import bisect
import contextlib
import inspect
import linecache
import os
import sys
import time
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from .. import internals, native, operators, places, protocol, tensors
from ..guest import tracebacks
from ..guest.modes import Mode
from . import graphs, state
from .accounts import Before
from .state import State

_MOST_STEPS = 20_000
_WATCHING_S = 3
_HOOK_CALLERS = ("torch/utils/hooks.py", "torch/autograd/graph.py")
# Built-in functions that answer otherwise in each process, besides those of `time`.
_UNSTEADY = frozenset(("urandom", "getrandom", "getpid", "id", "now", "today", "utcnow"))


def _calls_hook(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    in_module = file.endswith("torch/nn/modules/module.py")
    return file.endswith(_HOOK_CALLERS) or (
        in_module and "hook(" in linecache.getline(file, frame.f_lineno)
    )


def line_at(frame: FrameType | None) -> protocol.Line:
    """The user's innermost line; and for one inside a hook, the line that the hook was run for."""
    site = places.caller(frame)
    line = protocol.Line(site.file, site.line)
    inner = None
    while frame and frame.f_code.co_name != "call_function_as":
        if inner and _calls_hook(frame):
            owner = places.caller(frame)
            line.hook = protocol.Hook(inner.f_code.co_name, owner.file, owner.line)
            break
        inner = frame if places.is_users(frame.f_code.co_filename) else None
        frame = frame.f_back
    return line


def _scalars(args: Any, kwargs: Any) -> str:
    leaves = internals.get("leaves")((args, kwargs))
    plain = (leaf for leaf in leaves if isinstance(leaf, int | float | str | torch.dtype))
    return ", ".join(f"{leaf:.6g}" if isinstance(leaf, float) else str(leaf) for leaf in plain)[:80]


def _has_data(tensor: Any) -> bool:
    return tensors.is_plain(tensor) and not tensor._is_zerotensor()


def _view(tensor: Any) -> tuple[Any, ...]:
    return tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype


class Filling(Mode):
    """Gives uninitialised memory one value, which a run can choose."""

    def __init__(self, byte: int) -> None:
        super().__init__()
        self.byte = byte

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Dynamo goes on compiling under such a mode."""
        return True

    def __torch_dispatch__(
        self, target: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        callback = torch._C._dynamo.eval_frame.set_eval_frame(None)
        try:
            return self.run(target, args, kwargs or {})
        finally:
            torch._C._dynamo.eval_frame.set_eval_frame(callback)

    def run(self, target: Any, args: Any, kwargs: Any) -> Any:
        result = target(*args, **kwargs)
        if operators.op_name(target) in operators.UNINITIALISED and _has_data(result):
            tensors.flat(result, torch.uint8).fill_(self.byte)
        return result


internals.get("skip_code")(inspect.unwrap(Filling.__torch_dispatch__).__code__)


class Tracer(Filling):
    def __init__(self, ask: Callable[[protocol.Step], object], *, trusts_empty: bool) -> None:
        super().__init__(0)
        self.ask = ask
        # A backend's own kernels fill their buffers unseen.
        self.trusts_empty = trusts_empty
        self.count = 0
        # For each storage: the step that made each view of it, and under None its latest writer.
        self.storages: dict[StorageWeakRef, dict[Any, int]] = {}
        # The steps whose values Python may have read.
        self.exits: list[int] = []
        self.node: Any = None
        # Autograd's sequence number at each op of the forward, and the op's line.
        self.numbers: list[int] = []
        self.lines: list[protocol.Line] = []

    def watcher(self) -> graphs.Watcher:
        return graphs.Watcher(lambda node: setattr(self, "node", node), self._note_exits)

    def _note_exits(self, values: Any) -> None:
        steps = map(self.step_of, filter(_has_data, tensors.tensors_in(values)))
        self.exits += [step for step in steps if step is not None]

    def _views(self, tensor: Any) -> dict[Any, int]:
        return self.storages.setdefault(StorageWeakRef(tensor.untyped_storage()), {})

    def step_of(self, tensor: Any) -> int | None:
        views = self._views(tensor) if self.count < _MOST_STEPS else {}
        return max((views[key] for key in (_view(tensor), None) if key in views), default=None)

    def _line(self) -> protocol.Line:
        line = line_at(sys._getframe())
        if self.node is not None and (op := places.describe(self.node)).stack:
            line = protocol.Line(op.file, op.line)
        node = internals.get("current_autograd_node")()
        if node is None:
            self.numbers.append(internals.get("sequence_number")())
            self.lines.append(line)
        elif (at := bisect.bisect(self.numbers, node._sequence_nr())) < len(self.lines):
            forward = self.lines[at]
            if not line.hook:
                return forward
            line.hook = protocol.Hook(line.hook.name, forward.file, forward.line)
        return line

    def _show(self, tensor: Any, step: protocol.Step, *, writes: bool = False) -> int:
        with native.describing() as describe, internals.get("no_function_modes")():
            step.tensor = describe(tensor)
            self.ask(step)
        views = self._views(tensor)
        views[_view(tensor)] = self.count
        if writes:
            views[None] = self.count
        self.count += 1
        return self.count - 1

    def _parents(self, arguments: list[Any], line: protocol.Line) -> list[int]:
        parents = []
        for tensor in filter(_has_data, arguments):
            views = self._views(tensor)
            if not views:
                self._show(tensor, protocol.Step(os.getpid(), None, "", line, [], exact=True))
            keys = [key for key in (_view(tensor), None) if key in views] or list(views)[:1]
            parents += [views[key] for key in keys]
        return parents

    def run(self, target: Any, args: Any, kwargs: Any) -> Any:
        if self.count >= _MOST_STEPS or internals.get("active_fake_mode")() is not None:
            return super().run(target, args, kwargs)
        line, name = self._line(), operators.op_name(target)
        parents = self._parents(tensors.tensors_in((args, kwargs)), line)
        result = super().run(target, args, kwargs)
        results = tensors.tensors_in(result)
        written = tensors.tensors_in(operators.written_arguments(target, args, kwargs))
        if not results and not written:
            self.exits += parents
        exact = not (
            (self.node is not None and graphs.is_numpys(self.node))
            or (name in operators.UNINITIALISED and not self.trusts_empty)
            or (operators.may_draw(target) and "attention" not in name)
        )
        step = protocol.Step(os.getpid(), name, _scalars(args, kwargs), line, parents, exact)
        step.backward = internals.get("current_autograd_node")() is not None
        for tensor in filter(_has_data, results):
            if not any(tensor is other for other in written):
                self._show(tensor, step)
        for tensor in filter(_has_data, written):
            # An assignment to a slice changes the whole of the tensor that it is a view of.
            whole = tensor._base if tensor._is_view() else tensor
            self._show(whole if _has_data(whole) else tensor, step, writes=True)
        return result


class Lines:
    """Follows an uncompiled run line by line, to learn which line last changed each path."""

    def __init__(self, before: Before, take: Callable[[], State]) -> None:
        self.before = before
        self.take = take
        self.changes: dict[str, str] = {}
        self.changed_at: dict[str, protocol.Line] = {}
        self.latest: protocol.Line | None = None
        self.returned_at: protocol.Line | None = None
        self.seconds_left: float = _WATCHING_S
        self.is_unsteady = False

    def line_of(self, path: str) -> protocol.Line | None:
        if state.is_in_result(path):
            return self.returned_at
        return self.changed_at.get(path) if self.seconds_left > 0 else None

    def _trace(self, frame: FrameType, event: str, _value: Any) -> Any:
        file = frame.f_code.co_filename
        if not places.is_users(file) or state.is_pythons(file):
            return None
        if self.seconds_left > 0:
            start = time.monotonic()
            changes = self.before.changes(self.take())
            for path in changes.keys() | self.changes.keys():
                if changes.get(path) != self.changes.get(path) and self.latest:
                    self.changed_at[path] = self.latest
            self.changes = changes
            self.seconds_left -= time.monotonic() - start
        self.latest = line_at(frame.f_back if event == "return" else frame)
        if event == "return":
            self.returned_at = line_at(frame)
        return self._trace

    def _profile(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call" and places.is_users(frame.f_code.co_filename):
            self.is_unsteady |= function.__module__ == "time" or function.__name__ in _UNSTEADY

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        """Only a fork may do this, as it takes the place of the script's own tracer."""
        sys.settrace(self._trace)
        sys.setprofile(self._profile)
        try:
            yield
        finally:
            sys.setprofile(None)
            sys.settrace(None)


def raised_at(error: BaseException) -> protocol.Line | None:
    for entry in reversed(tracebacks.entries(error)):
        if places.is_users(entry.tb_frame.f_code.co_filename):
            return protocol.Line(places.caller(entry.tb_frame).file, entry.tb_lineno)
    return None
