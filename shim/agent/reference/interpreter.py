"""Runs a graph node by node, and goes into the bodies of its higher-order ops."""

import contextlib
import copy
from collections import Counter
from typing import Any

import torch

from .. import internals, tensors
from ..guest import isolation
from ..shadow import nesting
from . import higher_order

# One run of a body: for each op around it that Inductor lowers apart, from the outermost, that op
# and how often it had run the same body before.
Visit = tuple[tuple[int, int], ...]


class Call:
    """A higher_order.Call."""

    def __init__(self, interpreter: "Interpreter", node: Any) -> None:
        self.interpreter = interpreter
        self.node = node
        self.target = node.target
        self.runs: Counter[Any] = Counter()

    def run(self, body: Any, *args: Any) -> Any:
        inner = copy.copy(self.interpreter)
        torch.fx.Interpreter.__init__(inner, body)
        inner.extra_traceback, inner.caller = False, self
        if nesting.kind_of(self.node) not in (*nesting.INLINED, higher_order.ATTENTION):
            inner.visit += ((self.node.meta.get(nesting.POSITION), self.runs[body]),)
        self.runs[body] += 1
        return inner.run(*args, enable_io_processing=False)

    def choose(self, own: int) -> int:
        return own

    def note(self, _which: int, _tensor: Any) -> None:
        return


class Interpreter(torch.fx.Interpreter):  # type: ignore[misc]
    """A body is run by a shallow copy, which shares whatever a subclass collects."""

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.extra_traceback = False
        self.visit: Visit = ()
        self.caller: Call | None = None

    def enter(self, node: Any) -> Call | None:
        """For an op that has a rule. With None, PyTorch runs it as one op."""
        return None if nesting.kind_of(node) == higher_order.ATTENTION else Call(self, node)

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        rule = higher_order.RULES.get(nesting.kind_of(self.latest) or "")
        if rule and (call := self.enter(self.latest)):
            return rule(call, *args, **kwargs)
        with self._overrides(args, kwargs):
            return super().call_function(target, args, kwargs)

    def call_method(self, target: Any, args: Any, kwargs: Any) -> Any:
        with self._overrides(args, kwargs):
            return super().call_method(target, args, kwargs)

    def _overrides(self, args: Any, kwargs: Any) -> Any:
        """Dynamo leaves a wrapper's `__torch_function__` to run as the graph does."""
        wraps = any(tensors.is_wrapper(type(each)) for each in tensors.tensors_in((args, kwargs)))
        return isolation.with_overrides() if wraps else contextlib.nullcontext()

    def run(self, *args: Any, **options: Any) -> Any:
        self.latest = None
        try:
            return super().run(*args, **options)
        except BaseException:
            self._leave_blocks()
            raise

    def fetch_args_kwargs_from_env(self, node: Any) -> Any:
        self.latest = node
        return super().fetch_args_kwargs_from_env(node)

    def _leave_blocks(self) -> None:
        """A `with` block is a pair of nodes that change PyTorch's state, and no tensor."""
        node = self.latest
        while node is not None and (node := node.next).op not in ("output", "root"):
            if not all(source in self.env for source in node.all_input_nodes):
                continue
            args, kwargs = super().fetch_args_kwargs_from_env(node)
            holds = tensors.tensors_in((args, kwargs, node.meta.get("example_value")))
            is_op = isinstance(node.target, internals.get("OperatorBase"))
            if node.op == "call_function" and not holds and not is_op:
                with contextlib.suppress(Exception):
                    self.env[node] = node.target(*args, **kwargs)
