"""The part of the autograd graph that one call made: where gradients enter it and leave it."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch.autograd.graph import GradientEdge

from .. import channel, internals
from ..channel import UnsupportedError
from ..guest import autograd_hooks, hooking, isolation
from . import accounts
from .accounts import Before
from .state import State

# An edge that leaves the call: its node, which of that node's edges, a name, and the edge.
Exit = tuple[Any, int, str, Any]
# Which of a hook's gradients, the sum that it goes to, and its sign there.
Route = tuple[int, str, int]


def _is_own(node: Any, before: Before) -> bool:
    return not hasattr(node, "variable") and node._sequence_nr() >= before.first_node


def entries_of(now: State, before: Before) -> dict[str, Any]:
    """The tensors through which a gradient can enter the call, by the first path to each."""
    found: dict[tuple[Any, int], tuple[str, Any]] = {}
    with internals.get("no_function_modes")():
        for path, tensor in accounts.tensors_of(now).items():
            written = before.is_written(path, tensor)
            if written and tensor.grad_fn is not None and _is_own(tensor.grad_fn, before):
                found.setdefault((tensor.grad_fn, tensor.output_nr), (path, tensor))
    return dict(found.values())


def _edges(entries: dict[str, Any], before: Before) -> Iterator[tuple[Any, int, Any, int]]:
    """For each edge from one of the call's nodes: that node, which of its edges, and its end."""
    nodes = list(dict.fromkeys(tensor.grad_fn for tensor in entries.values()))
    seen = set(nodes)
    for node in nodes:
        for at, (target, number) in enumerate(node.next_functions):
            if target is None:
                continue
            yield node, at, target, number
            if target not in seen and _is_own(target, before):
                seen.add(target)
                nodes.append(target)


def untraced(note: Callable[..., None]) -> Any:
    hook = hooking.hooked(lambda *_: None, lambda _real, *gradients: note(*gradients))
    return internals.get("disable_dynamo")(hook)


class Flows:
    """Sums what a backward sends into the call's part of the graph, and out of it.

    The graph's nodes own it through their hooks, so it keeps none of them.
    """

    def __init__(self, on_flow: Callable[["Flows"], None] | None = None) -> None:
        """`on_flow` is for the script's own backward."""
        self.on_flow = on_flow
        # By the path of an entry, and by the name of what a gradient is for.
        self.incoming: dict[str, Any] = {}
        self.outgoing: dict[str, Any] = {}
        self.failure: UnsupportedError | None = None

    def clear(self) -> None:
        self.incoming, self.outgoing, self.failure = {}, {}, None

    def _add(self, totals: dict[str, Any], gradients: Any, routes: list[Route]) -> None:
        for at, name, sign in routes:
            if (part := gradients[at]) is not None:
                part = part.detach() if sign > 0 else -part.detach()
                if name in totals:
                    totals[name] = totals[name] + part
                else:
                    # The script's autograd reuses a gradient's memory.
                    totals[name] = part.clone() if self.on_flow else part

    def _note(self, routes: list[Route], *, incoming: bool) -> Any:
        def note(gradients: Any, *_: Any) -> None:
            totals = self.incoming if incoming else self.outgoing
            try:
                with isolation.copying() if self.on_flow else contextlib.nullcontext():
                    self._add(totals, gradients, routes)
            except RuntimeError as error:
                why = f"its gradients cannot be copied ({channel.describe(error)})"
                self.failure = UnsupportedError(why)
            if self.on_flow:
                self.on_flow(self)

        return untraced(note)

    def watch_entries(self, entries: dict[str, Any], before: Before) -> None:
        """What reaches one entry from another, inside the call, is not counted."""
        paths = {(tensor.grad_fn, tensor.output_nr): path for path, tensor in entries.items()}
        for (node, number), path in paths.items():
            autograd_hooks.keep(
                node.register_prehook(self._note([(number, path, 1)], incoming=True))
            )
        for node, at, *edge in _edges(entries, before) if len(paths) > 1 else ():
            if path := paths.get((edge[0], edge[1]), ""):
                autograd_hooks.keep(node.register_hook(self._note([(at, path, -1)], incoming=True)))

    def watch_exits(self, leaving: Iterable[Exit]) -> None:
        routes: dict[Any, list[Route]] = {}
        for node, at, name, _ in leaving:
            routes.setdefault(node, []).append((at, name, 1))
        for node, own in routes.items():
            autograd_hooks.keep(node.register_hook(self._note(own, incoming=False)))


def exits(entries: dict[str, Any], before: Before, now: State) -> list[Exit]:
    """A leaf that the call made and dropped is left out: no name of it holds in another run."""
    found = accounts.tensors_of(now)
    leaves = {**{tensor._cdata: path for path, tensor in reversed(found.items())}, **before.names}
    inner = {(tensor.grad_fn, tensor.output_nr): path for path, tensor in reversed(found.items())}
    edges = []
    for node, at, target, number in _edges(entries, before):
        if hasattr(target, "variable"):
            name = leaves.get(target.variable._cdata)
        elif _is_own(target, before):
            continue
        else:
            name = inner.get((target, number), f"result {number} of node {target._sequence_nr()}")
        if name:
            edges.append((node, at, f"the gradient of {name}", GradientEdge(target, number)))
    return edges


class _Left(Exception):
    """The backward has gone on to what came before the call."""


def _leave(_gradients: Any) -> None:
    raise _Left


def differentiate(now: State, before: Before, tangents: dict[str, Any]) -> dict[str, Any]:
    """In a fork: runs the call's backward. A tangent for what this run did not make is left out."""
    found = accounts.tensors_of(now)
    entries = {p: found[p] for p in tangents if p in found and found[p].grad_fn is not None}
    leaving = exits(entries, before, now)
    edges = {name: edge for *_, name, edge in leaving}
    flows = Flows()
    flows.watch_exits(leaving)
    for path, tensor in found.items():
        if tensor._backward_hooks and (name := f"the gradient of {path}") in edges:
            note = functools.partial(flows.outgoing.__setitem__, f"{name}, after its hooks")
            tensor.register_hook(note)
    # An earlier call may lead to the same weights. Autograd runs the newest nodes first.
    for edge in edges.values():
        if not hasattr(edge.node, "variable"):
            edge.node.register_prehook(_leave)
    outputs, given = list(entries.values()), [tangents[path] for path in entries]
    with contextlib.suppress(_Left):
        if edges:
            torch.autograd.grad(outputs, list(edges.values()), given, allow_unused=True)
    if flows.failure:
        raise flows.failure
    return flows.outgoing
