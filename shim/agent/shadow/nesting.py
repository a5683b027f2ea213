"""Graphs inside graphs: the bodies of higher-order ops, and one numbering for all their nodes."""

import operator
from collections.abc import Iterator
from typing import Any

import torch

from .. import operators

# On a node of the Dynamo graph or of one of its bodies, its position among all_nodes().
POSITION = "diverge_position"
CHECKPOINTS = ("tag_activation_checkpoint", "wrap_activation_checkpoint")
# AOTAutograd traces their bodies as part of the graph around them, so they have no results.
INLINED = frozenset(
    (
        *CHECKPOINTS,
        "autograd_function_apply",
        *("register_hook", "wrap", "wrap_with_set_grad_enabled", "wrap_with_autocast"),
    )
)


def kind_of(node: Any) -> str | None:
    """The name of the higher-order op that a node calls; or None."""
    return operators.op_name(node.target) if operators.is_higher_order(node.target) else None


def bodies_of(module: Any, node: Any) -> list[Any]:
    """The graphs that a node of `module` takes, in the order of its arguments."""
    taken: list[Any] = []
    torch.fx.map_arg((node.args, node.kwargs), taken.append)
    held = (operator.attrgetter(own.target)(module) for own in taken if own.op == "get_attr")
    return [body for body in held if isinstance(body, torch.fx.GraphModule)]


def all_nodes(module: Any, entered: set[Any] | None = None) -> Iterator[Any]:
    """A body's nodes come just before the first op that runs it."""
    entered = set() if entered is None else entered
    for node in module.graph.nodes:
        for body in bodies_of(module, node) if kind_of(node) else ():
            if body not in entered:
                entered.add(body)
                yield from all_nodes(body, entered)
        yield node


def _copy(module: Any) -> Any:
    graph = torch.fx.Graph()
    copies: dict[Any, Any] = {}
    for node in module.graph.nodes:
        copies[node] = duplicate = graph.node_copy(node, copies.__getitem__)
        duplicate.name = node.name
        if hasattr(node, "_dynamo_source"):
            duplicate._dynamo_source = node._dynamo_source
    graph.set_codegen(module.graph._codegen)
    result = torch.fx.GraphModule(module, graph)
    for name, child in list(result.named_children()):
        if isinstance(child, torch.fx.GraphModule):
            setattr(result, name, _copy(child))
    result.meta = dict(module.meta)
    for name, attribute in vars(module).items():
        if name not in vars(result):
            vars(result)[name] = attribute
    return result


def copy_graph(module: Any) -> Any:
    """A numbered copy that passes can change freely. It shares the original's tensors."""
    result = _copy(module)
    for position, node in enumerate(all_nodes(result)):
        node.meta[POSITION] = position
    return result
