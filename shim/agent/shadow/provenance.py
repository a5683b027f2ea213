"""Follows each of the user's ops through the shadow compile, to the values that it becomes.

Inductor's own `from_node` says which op a value came from, but not which value is the op's result.
That is known exactly only while AOTAutograd traces the op, so the result's node is tagged then.
When a pass replaces a node it vouches that the new one is equal, so the tags follow.
"""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch

from .. import internals, tensors
from ..operators import USERS_KERNEL, op_name
from . import gradients
from .plan import Key, Plan, Value

# On a node of the Dynamo graph, its position there.
POSITION = "diverge_position"
# On traced nodes: the op; and that one of Inductor's passes made or changed the node.
_OP = "diverge_op"
_REWRITTEN = "diverge_rewritten"
# On a node that a pass put in another's place, that one's name.
_REPLACES = "diverge_replaces"
WRITTEN = "diverge_written"
# One entry for each key, since passes merge one node's meta into another's.
_KEY = "diverge_key"


class _Tag(NamedTuple):
    key: Key
    node: str  # its name, which tells it from a node that was only given a copy of its meta
    replacements: int
    by_a_pass: bool
    # Until this has run, the node does not hold the result: the launch of a Triton kernel of the
    # user's, by its number, or a write through a view that a pass has made, by its name.
    awaits: int | str | None


def _users_launch(node: Any) -> int | None:
    return node.kwargs["constant_args_idx"] if op_name(node.target) == USERS_KERNEL else None


def results_of(node: Any, arguments: list[Any], result: Any) -> list[Any]:
    """An assignment to a slice, or a Triton kernel, has for its result what it changed."""
    if op_name(node.target) == USERS_KERNEL:
        return arguments
    return arguments[:1] if node.target is operator.setitem else tensors.tensors_in(result)


def base_written(arguments: list[Any], versions: list[int]) -> Any:
    """The tensor that an op has changed through a view of it, which is then a result too."""
    changed = (t for t, old in zip(arguments, versions, strict=True) if version_of(t) != old)
    return next((tensor._base for tensor in changed if tensor._base is not None), None)


def version_of(tensor: Any) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)


def _tags(node: Any) -> list[_Tag]:
    return [entry for entry in node.meta.values() if isinstance(entry, _Tag)]


def is_tagged(node: Any) -> bool:
    return bool(_tags(node))


def _tag(
    node: Any,
    key: Key,
    replacements: int = 0,
    *,
    by_a_pass: bool = False,
    awaits: int | str | None = None,
) -> None:
    node.meta.setdefault(f"{_KEY}{key}", _Tag(key, node.name, replacements, by_a_pass, awaits))


def written_by(writer: Any, argument: Any) -> Any:
    """What is written in place has no node. This makes one up, where that is a result.

    It has the node whose tensor was written as `meta[WRITTEN]`.
    """
    awaited = _users_launch(writer)
    if awaited is None:
        awaited = writer.name
        while getattr(argument.target, "is_view", False) and not _awaiting(argument, awaited):
            argument = argument.args[0]
    if not (tags := _awaiting(argument, awaited)):
        return None
    node = torch.fx.Graph().create_node(
        "call_function", writer.target, name=f"{argument.name}_written"
    )
    node.meta = {"val": argument.meta["val"], _OP: tags[0].key[1], WRITTEN: argument}
    for tag in tags:
        _tag(node, tag.key, by_a_pass=tag.by_a_pass and isinstance(awaited, str))
    return node


def _awaiting(node: Any, awaited: int | str) -> list[_Tag]:
    return [tag for tag in _tags(node) if tag.awaits == awaited]


def _write_in_place_of(old: Any, new: Any) -> str | None:
    """A pass turns a scatter into a write through a view of `new`, just before where it stood."""
    write = old.prev
    if "generalized_scatter" not in str(old.target) or op_name(write.target) != "copy":
        return None
    return str(write.name) if write is not new else None


def _signature(node: Any) -> tuple[str, int, str]:
    """Turning a view into a reshape, or an op into its in-place form, is not rewriting it."""
    name = str(node.target).replace("reshape", "view").replace("_.", ".")
    leaves = internals.get("leaves")((node.args, node.kwargs))
    return name, len(node.all_input_nodes), str([n for n in leaves if isinstance(n, int | float)])


def _has_same_form(one: Any, other: Any) -> bool:
    values = [node.meta.get("val") for node in (one, other)]
    forms = {(str(v.shape), v.dtype) if isinstance(v, torch.Tensor) else id(v) for v in values}
    return len(forms) == 1 and not getattr(other.target, "is_view", False)


def _is_superseded(node: Any, rivals: set[Any]) -> bool:
    """A pass has replaced it with something made from it, and nothing else uses it."""
    heirs = {rival for rival in rivals if rival.meta.get(_REPLACES) == node.name}
    pending, visited = list(node.users), set()
    while heirs and pending:
        user = pending.pop()
        if user in heirs or user in visited:
            continue
        if user.op == "output" or user.meta.get(_OP) != node.meta.get(_OP):
            return False
        visited.add(user)
        pending += user.users
    return bool(heirs and node.users)


def _depends_on_data(node: Any) -> bool:
    pending, visited = [node], {node}
    while pending:
        if (own := pending.pop()).op == "placeholder":
            return True
        pending += (source for source in own.all_input_nodes if source not in visited)
        visited.update(own.all_input_nodes)
    return False


def _is_work_of(op: int, node: Any) -> bool:
    """It shows what that op computed, and not just what an earlier one did."""
    while node.target is operator.getitem or getattr(node.target, "is_view", False):
        node = node.args[0]
    return bool(node.meta.get(_OP) == op)


def _is_uniform(node: Any) -> bool:
    return node.target is torch.ops.aten.full.default and isinstance(node.args[1], int | float)


class Provenance:
    def __init__(self) -> None:
        self.tracer: Any = None
        self.passes = 0
        self.backward_ops: dict[int, int] = {}
        # Tensors changed through a view: functionalization updates them when they are next used.
        self.stale: list[tuple[Key, Any, Any, int]] = []
        # The constants that passes put in place of computed values, each with its number.
        self.folded: dict[Any, float] = {}

    def _node_of(self, tensor: Any) -> Any:
        if isinstance(tensor, internals.get("FunctionalTensor")):
            tensor = internals.get("from_functional")(tensor.elem)
        slot = self.tracer.tensor_tracker.get(tensor)
        return slot.proxy.node if slot else None

    def _note(self, key: Key, tensor: Any, awaits: int | None = None) -> None:
        if (node := self._node_of(tensor)) is not None:
            _tag(node, key, awaits=awaits)

    def _note_refreshed(self) -> None:
        waiting, self.stale = self.stale, []
        for key, tensor, node, version in waiting:
            if tensor._version != version:
                continue
            if self._node_of(tensor) is node:
                self.stale.append((key, tensor, node, version))
            else:
                self._note(key, tensor)

    def _note_written(self, key: Key, tensor: Any) -> None:
        """An op that writes through a view of it may first have brought it up to date."""
        # The write has been traced already, so this adds no node. For a view it would.
        if tensor._base is None:
            torch._sync(tensor)
        if (node := self._node_of(tensor)) is None:
            return
        if _is_work_of(key[1], node):
            _tag(node, key)
            return
        for earlier, waiting, old, _ in self.stale:
            if waiting is tensor and old is not node:
                _tag(node, earlier)
        self.stale.append((key, tensor, node, tensor._version))

    def _note_gradient(self, key: Key, tensor: Any) -> None:
        """The backward of a write through a view makes its gradient by another such write."""
        self._note_refreshed()
        if tensor._version and (node := self._node_of(tensor)) is not None:
            self.stale.append((key, tensor, node, tensor._version))
        else:
            self._note(key, tensor)

    def _end_tracing(self) -> None:
        """A gradient that is still as it was has been used so, and needed no update."""
        waiting, self.stale = self.stale, []
        for key, tensor, _, version in waiting:
            if key[0] != "result" and tensor._version == version:
                self._note(key, tensor)

    def _trace_op(self, original: Callable[..., Any], interpreter: Any, node: Any) -> Any:
        op = node.meta.get(POSITION)
        mode = internals.get("get_proxy_mode")()
        if op is None or mode is None or not node.op.startswith("call_"):
            return original(interpreter, node)
        self.tracer = mode.tracer
        arguments = tensors.tensors_in(interpreter.fetch_args_kwargs_from_env(node))
        before = {id(tensor): self._node_of(tensor) for tensor in arguments}
        versions = [*map(version_of, arguments)]
        last = next(iter(reversed(self.tracer.graph.nodes)), None)
        watch = gradients.Watch(op, arguments)

        result = original(interpreter, node)

        for made in reversed(self.tracer.graph.nodes):
            if made is last:
                break
            made.meta[_OP] = op
        results = results_of(node, arguments, result)
        for which, tensor in enumerate(results):
            key = ("result", op, which)
            if node.target is operator.setitem:
                self._note_written(key, tensor)
            elif id(tensor) not in before or before[id(tensor)] is not self._node_of(tensor):
                self._note(key, tensor, _users_launch(node))
                # A view of what has been written is made again when it is first used.
                if tensor._base is not None and version_of(tensor):
                    self.stale.append((key, tensor, self._node_of(tensor), tensor._version))
        if (base := base_written(arguments, versions)) is not None:
            self._note_written(("result", op, len(results)), base)
        self._note_refreshed()
        watch.hook(node.target, results, self._note_gradient)
        self.backward_ops.update(dict.fromkeys(watch.numbers(), op))
        return result

    def _op_of(self, node: Any) -> int | None:
        op: int | None = node.meta.get(_OP)
        return self.backward_ops.get(node.meta.get("seq_nr")) if op is None else op

    def _replace(self, original: Callable[..., Any], old: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(old, *args, **kwargs)
        new = args[0] if args else kwargs["replace_with"]
        if isinstance(new, torch.fx.Node):
            self._hand_on(old, new)
        return result

    def _hand_on(self, old: Any, new: Any) -> None:
        new.meta[_REPLACES] = old.name
        if self.passes and _is_uniform(new) and _depends_on_data(old):
            self.folded[new] = new.args[1]
        for tag in _tags(old):
            by_a_pass = tag.by_a_pass or self.passes > 0
            awaits = _write_in_place_of(old, new) if tag.awaits is None else tag.awaits
            _tag(new, tag.key, tag.replacements + 1, by_a_pass=by_a_pass, awaits=awaits)
        op, pending = self._op_of(old), [new]
        while op is not None and pending:
            node = pending.pop()
            if node.op == "call_function" and self._op_of(node) is None:
                node.meta[_OP] = op
                pending += node.all_input_nodes

    def _rewire(
        self, original: Callable[..., Any], user: Any, old_input: Any, new_input: Any
    ) -> None:
        """PyTorch 2.16 puts a Triton kernel's result back in its argument one user at a time."""
        original(user, old_input, new_input)
        if not isinstance(new_input, torch.fx.Node):
            return
        # A pass has put a node of its own between a result and all that use it.
        if (
            self.passes
            and [*old_input.users] == [new_input]
            and _has_same_form(old_input, new_input)
        ):
            self._hand_on(old_input, new_input)
        elif not old_input.users:
            for tag in _tags(old_input):
                if tag.awaits is not None:
                    _tag(new_input, tag.key, tag.replacements + 1, awaits=tag.awaits)

    def _run_passes(
        self, original: Callable[..., Any], module: Any, *args: Any, **kwargs: Any
    ) -> Any:
        self._end_tracing()
        before = {node: _signature(node) for node in module.graph.nodes}
        self.passes += 1
        try:
            return original(module, *args, **kwargs)
        finally:
            self.passes -= 1
            for node in module.graph.nodes:
                added = (n for n in node.all_input_nodes if n not in before)
                if before.get(node) != _signature(node) or None in map(self._op_of, added):
                    node.meta[_REWRITTEN] = True

    @contextmanager
    def tracking(self) -> Iterator[None]:
        """Relies on AOTAutograd running the Dynamo graph through one interpreter class."""
        with (
            internals.wrap("AotInterpreter.run_node", self._trace_op),
            internals.wrap("Node.replace_all_uses_with", self._replace),
            internals.wrap("Node.replace_input_with", self._rewire),
            internals.wrap("compiler._recursive_joint_graph_passes", self._run_passes),
            internals.wrap("compiler._recursive_post_grad_passes", self._run_passes),
        ):
            yield

    def label(self, plan: Plan) -> None:
        """Give each value its op, and each key to the value that has the best claim to it."""
        claims: dict[Key, list[tuple[_Tag, Value]]] = {}
        for node, value in plan.values.items():
            value.op = self._op_of(node)
            value.rewritten = _REWRITTEN in node.meta
            for tag in _tags(node) if value.worth_seeing else ():
                if (tag.key[0] != "result") == plan.backward and tag.awaits is None:
                    claims.setdefault(tag.key, []).append((tag, value))
        for key, rivals in claims.items():
            nodes = {value.node for _, value in rivals}
            last = [rival for rival in rivals if not _is_superseded(rival[1].node, nodes)]
            tag, value = min(
                last or rivals, key=lambda r: (r[0].node != r[1].node.name, r[0].replacements)
            )
            value.keys.append(key)
            if tag.by_a_pass:
                value.given_by_a_pass.add(key[1])
        for node, number in self.folded.items():
            keys = [tag.key for tag in _tags(node) if (tag.key[0] != "result") == plan.backward]
            if keys and (dtype := node.kwargs.get("dtype")):
                plan.folded[Value(node, [], dtype, op=keys[0][1], keys=keys, rewritten=True)] = (
                    number
                )
