"""Follows each of the user's ops through the shadow compile, to the values that it becomes.

Inductor's own `from_node` says which op a value came from, but not which value is the op's result.
That is known exactly only while AOTAutograd traces the op, so the result's node is tagged then.
When a pass replaces a node it vouches that the new one is equal, so the tags follow.
"""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from . import gradients, internals
from .plan import Key, Plan

# On a node of the Dynamo graph, its position there.
POSITION = "diverge_position"
# On traced nodes: the op; what the node was when traced; {key: the replacements since}.
_OP = "diverge_op"
_TRACED = "diverge_traced"
_KEYS = "diverge_keys"


def results_of(node: Any, arguments: list[Any], result: Any) -> list[Any]:
    """An assignment to a slice returns nothing; its result is the tensor that it changed."""
    return arguments[:1] if node.target is operator.setitem else gradients.tensors_in(result)


def is_tagged(node: Any) -> bool:
    return _KEYS in node.meta


def _tag(node: Any, key: Key, replacements: int) -> None:
    # Copies of a node share the dictionaries in its meta.
    node.meta[_KEYS] = {key: replacements, **node.meta.get(_KEYS, {})}


def _signature(node: Any) -> tuple[str, int]:
    name = str(node.target).replace("reshape", "view").replace("_.", ".")
    return name, len(node.all_input_nodes)


class Provenance:
    def __init__(self) -> None:
        self.tracer: Any = None
        self.backward_ops: dict[int, int] = {}
        # Tensors changed through a view: functionalization updates them when they are next used.
        self.stale: list[tuple[Key, Any, Any, int]] = []

    def _node_of(self, tensor: Any) -> Any:
        if isinstance(tensor, internals.get("FunctionalTensor")):
            tensor = internals.get("from_functional")(tensor.elem)
        slot = self.tracer.tensor_tracker.get(tensor)
        return slot.proxy.node if slot else None

    def _note(self, key: Key, tensor: Any) -> None:
        if (node := self._node_of(tensor)) is not None:
            _tag(node, key, 0)

    def _note_refreshed(self) -> None:
        waiting, self.stale = self.stale, []
        for key, tensor, node, version in waiting:
            if tensor._version != version:
                continue
            if self._node_of(tensor) is node:
                self.stale.append((key, tensor, node, version))
            else:
                self._note(key, tensor)

    def _trace_op(self, original: Callable[..., Any], interpreter: Any, node: Any) -> Any:
        op = node.meta.get(POSITION)
        mode = internals.get("get_proxy_mode")()
        if op is None or mode is None or not node.op.startswith("call_"):
            return original(interpreter, node)
        self.tracer = mode.tracer
        arguments = gradients.tensors_in(interpreter.fetch_args_kwargs_from_env(node))
        before = {id(tensor): self._node_of(tensor) for tensor in arguments}
        last = next(iter(reversed(self.tracer.graph.nodes)), None)
        watch = gradients.Watch(op, arguments)

        result = original(interpreter, node)

        for made in reversed(self.tracer.graph.nodes):
            if made is last:
                break
            made.meta.update({_OP: op, _TRACED: _signature(made)})
        self._note_refreshed()
        results = results_of(node, arguments, result)
        for which, tensor in enumerate(results):
            key = ("result", op, which)
            if id(tensor) not in before or before[id(tensor)] is not self._node_of(tensor):
                self._note(key, tensor)
            elif node.target is operator.setitem:
                self.stale.append((key, tensor, before[id(tensor)], tensor._version))
        watch.hook(results, self._note)
        self.backward_ops.update(dict.fromkeys(watch.numbers(), op))
        return result

    def _op_of(self, node: Any) -> int | None:
        op: int | None = node.meta.get(_OP)
        return self.backward_ops.get(node.meta.get("seq_nr")) if op is None else op

    def _replace(self, original: Callable[..., Any], old: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(old, *args, **kwargs)
        new = args[0] if args else kwargs["replace_with"]
        if not isinstance(new, torch.fx.Node):
            return result
        for key, replacements in old.meta.get(_KEYS, {}).items():
            _tag(new, key, replacements + 1)
        op, pending = self._op_of(old), [new]
        while op is not None and pending:
            node = pending.pop()
            if node.op == "call_function" and self._op_of(node) is None:
                node.meta.update({_OP: op, _TRACED: None})
                pending += node.all_input_nodes
        return result

    @contextmanager
    def tracking(self) -> Iterator[None]:
        """Relies on AOTAutograd running the Dynamo graph through one interpreter class."""
        with (
            internals.wrap("AotInterpreter.run_node", self._trace_op),
            internals.wrap("Node.replace_all_uses_with", self._replace),
        ):
            yield

    def label(self, plan: Plan) -> None:
        """Give each value its op, and each key to the value that has the best claim to it."""
        claims: dict[Key, tuple[int, Any]] = {}
        for node, value in plan.values.items():
            value.op = self._op_of(node)
            value.rewritten = node.meta.get(_TRACED, _signature(node)) != _signature(node)
            for key, replacements in node.meta.get(_KEYS, {}).items():
                in_phase = (key[0] != "result") == plan.backward
                if in_phase and value.worth_seeing and (key not in claims or replacements < claims[key][0]):
                    claims[key] = replacements, value
        for key, (replacements, value) in claims.items():
            value.keys.append(key)
            value.rewritten |= replacements > 0
