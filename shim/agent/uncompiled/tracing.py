"""Shows diverge each tensor that a run makes, with its line and the tensors that it came from."""

import bisect
import contextlib
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from .. import channel, internals, native, operators, places, protocol, tensors
from ..guest import isolation
from ..guest.modes import Mode
from . import graphs, lines

_MOST_STEPS = 20_000


class Stopped(BaseException):
    """The agent ends a run. The script's `except Exception` must not take this for its own."""


@contextlib.contextmanager
def _own_work() -> Iterator[None]:
    try:
        with isolation.unobserved():
            yield
    except Exception as error:
        raise Stopped(f"it could not be traced ({channel.explain(error)})") from None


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
    def __init__(
        self, ask: Callable[[protocol.Step], object], calling: list[str], *, trusts_empty: bool
    ) -> None:
        """`calling` has the names of PyTorch's functions that are running, if those are known."""
        super().__init__(0)
        self.calling = calling
        self.ask = ask
        # A backend's own kernels fill their buffers unseen.
        self.trusts_empty = trusts_empty
        self.count = 0
        # For each storage: the step that made each view of it, and under None its latest writer.
        self.storages: dict[StorageWeakRef, dict[Any, int]] = {}
        # The steps whose values Python may have read.
        self.exits: list[int] = []
        self.node: Any = None
        # Autograd's sequence number at each op of the forward, and the op's origin.
        self.numbers: list[int] = []
        self.origins: list[tuple[str, protocol.Line]] = []

    def watcher(self) -> graphs.Watcher:
        return graphs.Watcher(self._enter_node, self._note_exits)

    def _enter_node(self, node: Any) -> None:
        self.node = node

    def _note_exits(self, values: Any) -> None:
        if self.count < _MOST_STEPS:
            with _own_work():
                self.exits += self._parents(tensors.tensors_in(values), protocol.Line(None, None))

    def _views(self, tensor: Any) -> dict[Any, int]:
        return self.storages.setdefault(StorageWeakRef(tensor.untyped_storage()), {})

    def step_of(self, tensor: Any) -> int | None:
        views = self._views(tensor) if self.count < _MOST_STEPS else {}
        return max((views[key] for key in (_view(tensor), None) if key in views), default=None)

    def _origin(self, op: str) -> tuple[str, protocol.Line]:
        """What the user calls the running op, and its line."""
        name = self.calling[-1] if self.calling and self.calling[-1] != "apply" else op
        line = lines.line_at(sys._getframe())
        if self.node is not None and (described := places.describe(self.node)).stack:
            name, line = described.op, protocol.Line(described.file, described.line)
        node = internals.get("current_autograd_node")()
        if node is None:
            self.numbers.append(internals.get("sequence_number")())
            self.origins.append((name, line))
        elif (at := bisect.bisect(self.numbers, node._sequence_nr())) < len(self.origins):
            forward = self.origins[at][1]
            if not line.hook:
                is_own = lines.is_users_backward(sys._getframe())
                return (name, line) if is_own else self.origins[at]
            line.hook = protocol.Hook(line.hook.name, forward.file, forward.line)
        return name, line

    def _show(self, tensor: Any, step: protocol.Step, *, writes: bool = False) -> int:
        with native.describing() as describe:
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
                self._show(tensor, protocol.Step(os.getpid(), None, "", "", line, [], exact=True))
            keys = [key for key in (_view(tensor), None) if key in views] or list(views)[:1]
            parents += [views[key] for key in keys]
        return parents

    def _show_results(self, step: protocol.Step, result: Any, written: list[Any]) -> None:
        results = tensors.tensors_in(result)
        if not results and not written:
            self.exits += step.parents
        for tensor in filter(_has_data, results):
            if not any(tensor is other for other in written):
                self._show(tensor, step)
        for tensor in filter(_has_data, written):
            # An assignment to a slice changes the whole of the tensor that it is a view of.
            whole = tensor._base if tensor._is_view() else tensor
            self._show(whole if _has_data(whole) else tensor, step, writes=True)

    def _begin_step(self, target: Any, args: Any, kwargs: Any) -> protocol.Step:
        op = operators.op_name(target)
        name, line = self._origin(op)
        parents = self._parents(tensors.tensors_in((args, kwargs)), line)
        exact = not (
            (self.node is not None and graphs.is_numpys(self.node))
            or (op in operators.UNINITIALISED and not self.trusts_empty)
            or (operators.may_draw(target) and "attention" not in op)
        )
        backward = internals.get("current_autograd_node")() is not None
        scalars = _scalars(args, kwargs)
        return protocol.Step(os.getpid(), op, name, scalars, line, parents, exact, backward)

    def run(self, target: Any, args: Any, kwargs: Any) -> Any:
        if self.count >= _MOST_STEPS or internals.get("active_fake_mode")() is not None:
            return super().run(target, args, kwargs)
        with _own_work():
            step = self._begin_step(target, args, kwargs)
            written = tensors.tensors_in(operators.written_arguments(target, args, kwargs))
        result = super().run(target, args, kwargs)
        with _own_work():
            self._show_results(step, result, written)
        return result
