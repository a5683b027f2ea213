"""Tags each op's result as AOTAutograd traces it, which is the only time that it is known exactly.

A body is traced on its own, and what that gives is often traced again. Tags are then handed on.
"""

import contextlib
import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .. import internals, tensors
from . import gradients, results, tags
from .nesting import POSITION
from .plan import Key
from .tags import OP


def _is_work_of(op: int, node: Any) -> bool:
    """It shows what that op computed, and not just what an earlier one did."""
    while node.target is operator.getitem or getattr(node.target, "is_view", False):
        node = node.args[0]
    return bool(node.meta.get(OP) == op)


class _Trace:
    """One graph that is being traced."""

    def __init__(self, tracer: Any) -> None:
        self.tracer = tracer
        # Tensors changed through a view: functionalization updates them when they are next used.
        self.stale: list[tuple[Key, Any, Any, int]] = []

    def node_of(self, tensor: Any) -> Any:
        if isinstance(tensor, internals.get("FunctionalTensor")):
            tensor = tensor.elem
        # A scan's body is traced again under torch.func.functionalize.
        while torch._is_functional_tensor(tensor):
            tensor = internals.get("from_functional")(tensor)
        slot = self.tracer.tensor_tracker.get(tensor)
        return slot.proxy.node if slot else None

    def _note(self, key: Key, tensor: Any, awaits: int | None = None) -> None:
        if (node := self.node_of(tensor)) is not None:
            tags.add(node, key, awaits=awaits)

    def _note_refreshed(self) -> None:
        waiting, self.stale = self.stale, []
        for key, tensor, node, version in waiting:
            if tensor._version != version:
                continue
            if self.node_of(tensor) is node:
                self.stale.append((key, tensor, node, version))
            else:
                self._note(key, tensor)

    def _note_written(self, key: Key, tensor: Any) -> None:
        """An op that writes through a view of it may first have brought it up to date."""
        # The write has been traced already, so this adds no node. For a view it would.
        if tensor._base is None:
            torch._sync(tensor)
        if (node := self.node_of(tensor)) is None:
            return
        if _is_work_of(key.op, node):
            tags.add(node, key)
            return
        for earlier, waiting, old, _ in self.stale:
            if waiting is tensor and old is not node:
                tags.add(node, earlier)
        self.stale.append((key, tensor, node, tensor._version))

    def note_gradient(self, key: Key, tensor: Any) -> None:
        """The backward of a write through a view makes its gradient by another such write."""
        self._note_refreshed()
        if tensor._version and (node := self.node_of(tensor)) is not None:
            self.stale.append((key, tensor, node, tensor._version))
        else:
            self._note(key, tensor)

    def end(self) -> None:
        """A gradient that is still as it was has been used so, and needed no update."""
        waiting, self.stale = self.stale, []
        for key, tensor, _, version in waiting:
            if key.kind != "result" and tensor._version == version:
                self._note(key, tensor)

    def follow(self, node: Any, op: int, arguments: list[Any], run: Callable[[], Any]) -> Any:
        """Runs one of the user's ops."""
        before = {id(part): self.node_of(part) for part in tensors.parts(*arguments)}
        versions = [*map(results.version_of, arguments)]

        result = run()

        found = results.results_of(node, arguments, result)
        for key, tensor in results.keyed(node, op, found):
            if node.target is operator.setitem:
                self._note_written(key, tensor)
            elif id(tensor) not in before or before[id(tensor)] is not self.node_of(tensor):
                self._note(key, tensor, tags.users_launch(node))
                # A view of what has been written is made again when it is first used.
                if tensor._base is not None and results.version_of(tensor):
                    self.stale.append((key, tensor, self.node_of(tensor), tensor._version))
        if (base := results.base_written(arguments, versions)) is not None:
            self._note_written(Key("result", op, len(found)), tensors.parts(base)[0])
        self._note_refreshed()
        return result


class _Silent(torch.fx.Interpreter):  # type: ignore[misc]
    """Runs a graph as its own code would, which hands no meta to the nodes that are traced."""

    def _set_current_node(self, _node: Any) -> Any:
        return contextlib.nullcontext()


def _is_marked(module: Any) -> bool:
    return any(POSITION in node.meta or OP in node.meta for node in module.graph.nodes)


class Tracing:
    def __init__(self) -> None:
        self.traces: dict[Any, _Trace] = {}
        # By the sequence number of each autograd node, the op that made it.
        self.backward_ops: dict[int, int] = {}
        # The ops that are running, each with the autograd node that was running when it began.
        self.running: list[tuple[int | None, Any]] = []
        self.traced: set[int] = set()

    def op_of(self, node: Any) -> int | None:
        op: int | None = node.meta.get(OP)
        return self.backward_ops.get(node.meta.get("seq_nr")) if op is None else op

    def end(self) -> None:
        for trace in self.traces.values():
            trace.end()
        self.traces.clear()

    def _create_node(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        node = original(*args, **kwargs)
        function = internals.get("current_autograd_node")()
        op, began_in = self.running[-1] if self.running else (None, None)
        if function is not None and function is not began_in:
            op = self.backward_ops.get(function._sequence_nr(), op)
        if op is not None and node.op == "call_function":
            node.meta[OP] = op
        return node

    @contextlib.contextmanager
    def _running(self, op: int | None) -> Iterator[None]:
        self.running.append((op, internals.get("current_autograd_node")()))
        try:
            yield
        finally:
            self.running.pop()

    def _run_node(self, original: Callable[..., Any], interpreter: Any, node: Any) -> Any:
        op = node.meta.get(POSITION, node.meta.get(OP))
        mode = internals.get("get_proxy_mode")()
        if op is None or mode is None or not node.op.startswith("call_"):
            return original(interpreter, node)
        trace = self.traces.setdefault(mode.tracer, _Trace(mode.tracer))
        arguments = tensors.tensors_in(interpreter.fetch_args_kwargs_from_env(node))
        watch = gradients.Watch(op, arguments)
        with self._running(op):
            if POSITION in node.meta:
                self.traced.add(op)
                result = trace.follow(node, op, arguments, lambda: original(interpreter, node))
                watch.hook(node, results.results_of(node, arguments, result), trace.note_gradient)
            else:
                result = original(interpreter, node)
                is_one = isinstance(result, torch.Tensor)
                new = trace.node_of(*tensors.tensors_in(result)) if is_one else None
                for tag in tags.tags_of(node) if new is not None else ():
                    tags.add(new, tag.key, by_a_pass=tag.by_a_pass, awaits=tag.awaits)
        for number in watch.numbers():
            self.backward_ops.setdefault(number, op)
        return result

    def _call_graph(
        self, original: Callable[..., Any], call: Any, module: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if kwargs or internals.get("get_proxy_mode")() is None or not _is_marked(module):
            return original(call, module, *args, **kwargs)
        return _Silent(module).run(*args)

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        with (
            internals.wrap("Interpreter.run_node", self._run_node),
            internals.wrap("GraphCall.__call__", self._call_graph),
            internals.wrap("Tracer.create_node", self._create_node),
        ):
            yield
