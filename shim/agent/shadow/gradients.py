"""Names the gradients of an op alike in the eager run and in AOTAutograd's trace.

("gradient", op, which) is what the op's backward gives to one of its arguments. ("total", op,
which) is the gradient of one of the op's results, summed over everything that used it.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import internals, tensors
from . import nesting
from .plan import Key

Note = Callable[[Key, Any], None]


def _note_parts(note: Note, key: Key, gradient: Any) -> None:
    for part, tensor in enumerate([] if gradient is None else tensors.parts(gradient)):
        note(key._replace(part=part), tensor)


def _note_one(note: Note, key: Key, position: int, gradients: Any, _incoming: Any) -> None:
    _note_parts(note, key, gradients[position])


class Watch:
    """Made just before an op runs, since an op that works in place changes its argument."""

    def __init__(self, op: int, arguments: list[Any]) -> None:
        self.op = op
        # The backward of a write through a view gives its gradient to the view's base.
        reached = [*arguments, *(t._base for t in arguments)]
        self.arguments = [
            (t, t.grad_fn, t.output_nr) if t is not None and t.requires_grad else None
            for t in reached
        ]
        self.first = internals.get("sequence_number")()

    def numbers(self) -> range:
        """The sequence numbers of the autograd nodes made since."""
        return range(self.first, internals.get("sequence_number")())

    def _argument_at(self, target: Any, output: int) -> int | None:
        for which, argument in enumerate(self.arguments):
            if argument is None:
                continue
            tensor, node, number = argument
            leaf = getattr(target, "variable", None)
            if (leaf is tensor) if node is None else (target is node and output == number):
                return which
        return None

    def hook(self, op_node: Any, results: list[Any], note: Note) -> None:
        if nesting.kind_of(op_node) in nesting.INLINED:
            return
        # Asking a view for its node after an assignment would make that node anew, and too early.
        # That changes the order in which gradients are added up, and so the code.
        if op_node.target is operator.setitem:
            results = [t if t._base is None else t._base for t in results]
        numbers = self.numbers()
        pending = [t.grad_fn for t in results if t.grad_fn is not None]
        visited = set()
        edges: dict[int, list[tuple[Any, int]]] = {}
        while pending:
            node = pending.pop()
            if node in visited or node._sequence_nr() not in numbers:
                continue
            visited.add(node)
            for position, (target, output) in enumerate(node.next_functions):
                if target is None:
                    continue
                which = self._argument_at(target, output)
                if which is None:
                    pending.append(target)
                else:
                    edges.setdefault(which, []).append((node, position))

        # Over several edges, the op's share is never one tensor.
        for which, ((node, position), *others) in edges.items():
            if not others:
                node.register_hook(
                    partial(_note_one, note, Key("gradient", self.op, which), position)
                )
        for which, result in enumerate(results):
            if result.grad_fn in visited:
                result.register_hook(partial(_note_parts, note, Key("total", self.op, which)))
