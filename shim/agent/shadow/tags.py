"""The marks that the shadow compile leaves in the meta of the nodes that it traces."""

from typing import Any, NamedTuple

import torch

from ..operators import USERS_KERNEL, op_name
from .plan import Key

# The user's op that a node is part of.
OP = "diverge_op"
WRITTEN = "diverge_written"
# One entry for each key, since passes merge one node's meta into another's.
_KEY = "diverge_key"


class Tag(NamedTuple):
    key: Key
    node: str  # its name, which tells it from a node that was only given a copy of its meta
    replacements: int
    by_a_pass: bool
    # Until this has run, the node does not hold the result: the launch of a Triton kernel of the
    # user's, by its number, or a write through a view that a pass has made, by its name.
    awaits: int | str | None


def users_launch(node: Any) -> int | None:
    return node.kwargs["constant_args_idx"] if op_name(node.target) == USERS_KERNEL else None


def tags_of(node: Any) -> list[Tag]:
    return [entry for entry in node.meta.values() if isinstance(entry, Tag)]


def is_tagged(node: Any) -> bool:
    return bool(tags_of(node))


def add(
    node: Any,
    key: Key,
    replacements: int = 0,
    *,
    by_a_pass: bool = False,
    awaits: int | str | None = None,
) -> None:
    node.meta.setdefault(f"{_KEY}{key}", Tag(key, node.name, replacements, by_a_pass, awaits))


def written_by(writer: Any, argument: Any) -> Any:
    """What is written in place has no node. This makes one up, where that is a result.

    It has the node whose tensor was written as `meta[WRITTEN]`.
    """
    awaited = users_launch(writer)
    if awaited is None:
        awaited = writer.name
        while getattr(argument.target, "is_view", False) and not _awaiting(argument, awaited):
            argument = argument.args[0]
    if not (tags := _awaiting(argument, awaited)):
        return None
    node = torch.fx.Graph().create_node(
        "call_function", writer.target, name=f"{argument.name}_written"
    )
    node.meta = {"val": argument.meta["val"], OP: tags[0].key.op, WRITTEN: argument}
    for tag in tags:
        add(node, tag.key, by_a_pass=tag.by_a_pass and isinstance(awaited, str))
    return node


def _awaiting(node: Any, awaited: int | str) -> list[Tag]:
    return [tag for tag in tags_of(node) if tag.awaits == awaited]
