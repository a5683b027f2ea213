"""Finds a compiled call in the autograd graph, and hooks its backward."""

import weakref
from collections.abc import Callable
from typing import Any

import torch

from .. import internals
from ..guest import autograd_hooks, hooking, tracebacks
from ..reference.eager_run import Seed

# On a node, the hook for its backward. The node owns it, so both are freed together.
_HOOK = "_diverge_hook"
_hooked: Any = weakref.WeakSet()

Edge = tuple[Any, int]


def edge_of(value: Any) -> Edge | None:
    """Where a tensor's gradient goes."""
    if not getattr(value, "requires_grad", False):
        return None
    return (value, 0) if value.grad_fn is None else (value.grad_fn, value.output_nr)


def _is_new(node: Any, first: int) -> bool:
    return node is not None and node._sequence_nr() >= first


def is_in_python(node: Any) -> bool:
    return isinstance(node, torch.autograd.function.BackwardCFunction)


def _is_compiled(node: Any, first: int) -> bool:
    """The graph's own functions are inlined, so it makes no other node written in Python."""
    return is_in_python(node) and _is_new(node, first)


def find_node(outputs: list[Any], inputs: list[Any], first: int) -> tuple[Any, dict[int, Seed]]:
    """The node that a call made, and what lies behind each of its tangents.

    `first` is autograd's sequence number from before the call.
    """
    edges: list[tuple[Edge, Seed]] = []
    for at, output in enumerate(outputs):
        if isinstance(output, torch.Tensor):
            for tensor in (output, output._base) if output._is_view() else (output,):
                edges.append(((tensor.grad_fn, tensor.output_nr), Seed(at, tensor is not output)))
    for at, value in enumerate(inputs, len(outputs)):
        if isinstance(value, torch.Tensor) and value.requires_grad:
            # An input that the graph changes has its new value copied in afterwards.
            copy = (value._base if value._is_view() else value).grad_fn
            if _is_new(copy, first):
                edges += [(edge, Seed(at, base=False)) for edge in copy.next_functions[1:]]
    node, seeds = None, {}
    for (function, number), seed in edges:
        if _is_compiled(function, first) and number not in seeds:
            node, seeds[number] = function, seed
    return node, seeds


def receivers(node: Any, edges: list[Edge | None]) -> dict[int, int | None]:
    """For each gradient that the node returns, which of these edges it goes along."""

    def receiver(target: Any, number: int) -> int | None:
        for at, edge in enumerate(edges):
            if edge and (getattr(target, "variable", target) is edge[0]) and edge[1] == number:
                return at
        return None

    positions = [at for at, needed in enumerate(node.needs_input_grad) if needed]
    found = [receiver(*edge) for edge in node.next_functions if edge[0] is not None]
    return dict(zip(positions, found, strict=True))


def tangents_in(args: tuple[Any, ...]) -> list[Any]:
    """Recent releases pass them in one list, which the backward empties."""
    return list(args[0] if len(args) == 1 and isinstance(args[0], list) else args)


def _dispatch(real: hooking.Real, node: Any, *args: Any) -> Any:
    hook = getattr(node, _HOOK, None)
    return hook(real, node, *args) if hook else real(node, *args)


def _stand_in(backward: Callable[..., Any]) -> Callable[..., Any]:
    """A backward may start inside a compiled function, where Dynamo would trace the hook."""
    untraced = internals.get("disable_dynamo")(hooking.hooked(backward, _dispatch))

    def stand_in(*args: Any) -> Any:
        try:
            return untraced(*args)
        except BaseException as error:
            # Neither this frame nor that of Dynamo's wrapper is the script's.
            error.__traceback__ = tracebacks.entries(error)[1].tb_next
            raise

    internals.get("skip_code")(stand_in.__code__)
    return stand_in


def before(node: Any, note: Callable[[Any], None]) -> None:
    """Calls `note` with the node's tangents while those that are missing are still None."""
    hook = hooking.hooked(lambda _tangents: None, lambda _real, tangents: note(tangents))
    if not autograd_hooks.is_compiled():
        autograd_hooks.keep(node.register_prehook(internals.get("disable_dynamo")(hook)))


def intercept(node: Any, hook: Callable[..., Any]) -> None:
    """Calls `hook(real, node, *args)` for its backward. Autograd's own hooks miss exceptions."""
    function = node._forward_cls
    if function not in _hooked:
        function.backward = staticmethod(_stand_in(function.backward))
        _hooked.add(function)
    setattr(node, _HOOK, hook)
