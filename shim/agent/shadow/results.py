"""Says what an op's results are, alike for the eager run and for AOTAutograd's trace."""

import operator
from collections.abc import Iterator
from typing import Any

from .. import tensors
from ..operators import USERS_KERNEL, op_name
from . import nesting
from .plan import Key


def results_of(node: Any, arguments: list[Any], result: Any) -> list[Any]:
    """An assignment to a slice, or a Triton kernel, has for its result what it changed."""
    if op_name(node.target) == USERS_KERNEL:
        return arguments
    return arguments[:1] if node.target is operator.setitem else tensors.tensors_in(result)


def keyed(node: Any, op: int, results: list[Any]) -> Iterator[tuple[Key, Any]]:
    """Each plain tensor in them."""
    for which, result in enumerate([] if nesting.kind_of(node) in nesting.INLINED else results):
        for part, tensor in enumerate(tensors.parts(result)):
            yield Key("result", op, which, part), tensor


def base_written(arguments: list[Any], versions: list[int]) -> Any:
    """The tensor that an op has changed through a view of it, which is then a result too."""
    changed = (t for t, old in zip(arguments, versions, strict=True) if version_of(t) != old)
    return next((tensor._base for tensor in changed if tensor._base is not None), None)


def version_of(tensor: Any) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)
