"""Spells a node of a Dynamo graph as the Python that a person would write for it."""

import math
import operator
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch

from ..channel import UnsupportedError


@dataclass(frozen=True)
class Listed:
    """A tensor, by the number of the node that gave it."""

    number: int


# Text, and the nodes whose names go between.
Pieces = list[Any]

# fmt: off
_INFIX = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**",
    "matmul": "@", "and_": "&", "or_": "|", "xor": "^", "lshift": "<<", "rshift": ">>",
    "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!=",
}
# fmt: on
_PREFIX = {"neg": "-", "pos": "+", "invert": "~"}
_HOMES = {
    "torch.": "torch",
    "F.": "torch.nn.functional",
    "torch.linalg.": "torch.linalg",
    "torch.special.": "torch.special",
    "torch.fft.": "torch.fft",
    "math.": "math",
    "operator.": "operator",
    "": "builtins",
}


def _joined(items: Iterable[Pieces]) -> Pieces:
    return [piece for item in items for piece in (", ", *item)][1:]


def value(given: Any) -> Pieces:
    if isinstance(given, torch.fx.Node | Listed):
        return [given]
    if isinstance(given, list):
        return ["[", *_joined(map(value, given)), "]"]
    if isinstance(given, tuple):
        return ["(", *_joined(map(value, given)), ",)" if len(given) == 1 else ")"]
    if isinstance(given, slice):
        return ["slice", *value((given.start, given.stop, given.step))]
    if isinstance(given, torch.device):
        return [f"torch.device({str(given)!r})"]
    if isinstance(given, float) and not math.isfinite(given):
        return [f"float({str(given)!r})"]
    if given is Ellipsis:
        return ["..."]
    plain = (bool, int, float, complex, str, torch.dtype, torch.layout, torch.memory_format)
    if given is None or type(given) in plain:
        return [repr(given)]
    raise UnsupportedError(f"it takes a {type(given).__name__}, which a script cannot spell")


def _index(given: Any) -> Pieces:
    if not isinstance(given, slice):
        return value(given)
    start, stop, step = (
        [] if part is None else value(part) for part in (given.start, given.stop, given.step)
    )
    return [*start, ":", *stop, *([":", *step] if step else [])]


def _subscript(base: Any, index: Any) -> Pieces:
    several = isinstance(index, tuple) and len(index) > 1
    return [*value(base), "[", *(_joined(map(_index, index)) if several else _index(index)), "]"]


def _function(target: Any) -> str:
    if getattr(target, "namespace", None) in ("aten", "prims"):
        return f"torch.ops.{target}"
    if getattr(target, "_qualified_op_name", "").startswith(("aten::", "prims::")):
        return f"torch.ops.{target}"
    name = getattr(target, "__name__", "")
    short = name.removeprefix("linalg_").removeprefix("special_").removeprefix("fft_")
    module = getattr(target, "__module__", None) or ""
    homes = {**_HOMES, f"{module}.": module} if module.startswith("torch.") else _HOMES
    if not isinstance(target, torch._ops.OperatorBase | torch._ops.OpOverloadPacket):
        for prefix, home in homes.items():
            for spelled in (short, name):
                if getattr(sys.modules.get(home), spelled, None) is target:
                    return prefix + spelled
    if getattr(torch.Tensor, name, None) is target:
        return f"torch.Tensor.{name}"
    if getattr(target, "_qualified_op_name", str(target)).startswith("_c10d"):
        raise UnsupportedError("it talks to other processes")
    raise UnsupportedError("it is a custom op, or has a graph of its own inside")


def _call(callee: Pieces, args: Any, kwargs: dict[str, Any]) -> Pieces:
    named = ([f"{name}=", *value(given)] for name, given in kwargs.items())
    return [*callee, "(", *_joined([*map(value, args), *named]), ")"]


def call(target: Any, args: Any, kwargs: dict[str, Any]) -> Pieces:
    return _call([_function(target)], args, kwargs)


def _operand(given: Any) -> Pieces:
    return (
        ["(", *value(given), ")"] if isinstance(given, int | float) and given < 0 else value(given)
    )


def is_statement(node: Any) -> bool:
    return node.target is operator.setitem


def code(node: Any) -> Pieces:
    target, args = node.target, node.args
    if node.op == "call_method":
        return _call([*value(args[0]), f".{target}"], args[1:], node.kwargs)
    if node.op != "call_function":
        raise UnsupportedError("it is a module, or an object that the graph holds")
    name = getattr(target, "__name__", "")
    if getattr(operator, name, None) is target:
        if name in _INFIX:
            return [*_operand(args[0]), f" {_INFIX[name]} ", *value(args[1])]
        if name in _PREFIX:
            return [_PREFIX[name], *value(args[0])]
        if name == "getitem":
            return _subscript(*args)
        if name == "setitem":
            return [*_subscript(*args[:2]), " = ", *value(args[2])]
    if target is getattr:
        return [*value(args[0]), f".{args[1]}"]
    return call(target, args, node.kwargs)
