"""Follows each of the user's ops through the shadow compile, to the values that it becomes.

Inductor's own `from_node` says which op a value came from, but not which value is the op's result.
So tracing.py tags that. When a pass replaces a node it vouches that the new one is equal, so the
tags follow.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from .. import internals
from ..operators import op_name
from . import nesting, tags
from .plan import Key, Plan, Value
from .tags import OP, Tag
from .tracing import Tracing

# On a node that one of Inductor's passes made or changed.
_REWRITTEN = "diverge_rewritten"
# On a node that a pass put in another's place, that one's name.
_REPLACES = "diverge_replaces"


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
        if user.op == "output" or user.meta.get(OP) != node.meta.get(OP):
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


def _is_uniform(node: Any) -> bool:
    return node.target is torch.ops.aten.full.default and isinstance(node.args[1], int | float)


def _may_hold(plan: Plan, node: Any, key: Key) -> bool:
    """A backward may compute a result of the forward again. What it is handed was seen there."""
    if key.kind == "result":
        return not plan.backward or node.op != "placeholder"
    return plan.backward


class Provenance:
    def __init__(self) -> None:
        self.tracing = Tracing()
        self.passes = 0
        # The constants that passes put in place of computed values, each with its number.
        self.folded: dict[Any, float] = {}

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
        for tag in tags.tags_of(old):
            by_a_pass = tag.by_a_pass or self.passes > 0
            awaits = _write_in_place_of(old, new) if tag.awaits is None else tag.awaits
            tags.add(new, tag.key, tag.replacements + 1, by_a_pass=by_a_pass, awaits=awaits)
        op, pending = self.tracing.op_of(old), [new]
        while op is not None and pending:
            node = pending.pop()
            if node.op == "call_function" and self.tracing.op_of(node) is None:
                node.meta[OP] = op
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
            for tag in tags.tags_of(old_input):
                if tag.awaits is not None:
                    tags.add(new_input, tag.key, tag.replacements + 1, awaits=tag.awaits)

    def _run_passes(
        self, original: Callable[..., Any], module: Any, *args: Any, **kwargs: Any
    ) -> Any:
        self.tracing.end()
        before = {node: _signature(node) for node in nesting.all_nodes(module)}
        self.passes += 1
        try:
            return original(module, *args, **kwargs)
        finally:
            self.passes -= 1
            self.tracing.end()
            for node in nesting.all_nodes(module):
                added = (n for n in node.all_input_nodes if n not in before)
                if before.get(node) != _signature(node) or None in map(self.tracing.op_of, added):
                    node.meta[_REWRITTEN] = True

    @contextmanager
    def tracking(self) -> Iterator[None]:
        with (
            self.tracing.following(),
            internals.wrap("Node.replace_all_uses_with", self._replace),
            internals.wrap("Node.replace_input_with", self._rewire),
            internals.wrap("compiler._recursive_joint_graph_passes", self._run_passes),
            internals.wrap("compiler._recursive_post_grad_passes", self._run_passes),
        ):
            yield

    def label(self, plan: Plan) -> None:
        """Give each value its op, and each key to the value that has the best claim to it."""
        plan.traced = self.tracing.traced
        claims: dict[Key, list[tuple[Tag, Value]]] = {}
        for node, value in plan.values.items():
            value.op = self.tracing.op_of(node)
            value.rewritten = _REWRITTEN in node.meta
            for tag in tags.tags_of(node) if value.worth_seeing else ():
                if _may_hold(plan, node, tag.key) and tag.awaits is None:
                    claims.setdefault(tag.key, []).append((tag, value))
        for key, rivals in claims.items():
            nodes = {value.node for _, value in rivals}
            last = [rival for rival in rivals if not _is_superseded(rival[1].node, nodes)]
            tag, value = min(
                last or rivals, key=lambda r: (r[0].node != r[1].node.name, r[0].replacements)
            )
            value.keys.append(key)
            if tag.by_a_pass:
                value.given_by_a_pass.add(key.op)

    def label_folded(self, plan: Plan) -> None:
        for node, number in self.folded.items():
            keys = [tag.key for tag in tags.tags_of(node)]
            keys = [key for key in keys if (key.kind != "result") == plan.backward]
            if keys and (dtype := node.kwargs.get("dtype")):
                folded = Value(node, [], dtype, op=keys[0].op, keys=keys, rewritten=True)
                plan.folded[folded] = number
