"""The part of the autograd graph that one call made: where gradients enter it and leave it."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.autograd.graph import GradientEdge

from .. import internals
from ..guest import hooking, isolation
from . import accounts
from .accounts import Before
from .state import State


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

    def __init__(self, on_flow: Callable[["Flows"], None]) -> None:
        self.on_flow = on_flow
        # By the path of an entry, and by the name of what a gradient is for.
        self.incoming: dict[str, Any] = {}
        self.outgoing: dict[str, Any] = {}

    def _note(self, sums: str, routes: list[tuple[int, str, int]]) -> Any:
        def note(gradients: Any, *_: Any) -> None:
            totals = getattr(self, sums)
            with isolation.copying():
                for at, name, sign in routes:
                    if (part := gradients[at]) is not None:
                        part = part.detach().clone() if sign > 0 else -part.detach()
                        totals[name] = totals[name] + part if name in totals else part
            self.on_flow(self)

        return untraced(note)

    def watch_entries(self, entries: dict[str, Any], before: Before) -> None:
        """What reaches one entry from another, inside the call, is not counted."""
        paths = {(tensor.grad_fn, tensor.output_nr): path for path, tensor in entries.items()}
        for (node, number), path in paths.items():
            node.register_prehook(self._note("incoming", [(number, path, 1)]))
        for node, at, *edge in _edges(entries, before) if len(paths) > 1 else ():
            if path := paths.get((edge[0], edge[1]), ""):
                node.register_hook(self._note("incoming", [(at, path, -1)]))

    def watch_exits(self, entries: dict[str, Any], before: Before, now: State) -> None:
        routes: dict[Any, list[tuple[int, str, int]]] = {}
        for node, at, name, _ in exits(entries, before, now):
            routes.setdefault(node, []).append((at, name, 1))
        for node, own in routes.items():
            node.register_hook(self._note("outgoing", own))


def exits(entries: dict[str, Any], before: Before, now: State) -> list[tuple[Any, int, str, Any]]:
    """For each edge that leaves the call: its node, which of its edges, a name, and the edge.

    A leaf that the call made and dropped has no name that holds in another run, and is left out.
    """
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


def differentiate(now: State, before: Before, tangents: dict[str, Any]) -> dict[str, Any]:
    """Runs the call's backward. A tangent for what this run did not make is left out."""
    found = accounts.tensors_of(now)
    entries = {p: found[p] for p in tangents if p in found and found[p].grad_fn is not None}
    edges = {name: edge for *_, name, edge in exits(entries, before, now)}
    if not edges:
        return {}
    outputs, given = list(entries.values()), [tangents[path] for path in entries]
    gradients = torch.autograd.grad(outputs, list(edges.values()), given, allow_unused=True)
    return dict(zip(edges, gradients, strict=True))
