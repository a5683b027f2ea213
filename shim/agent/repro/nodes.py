"""Lists a call as one straight line of ops on plain tensors, each spelled as Python.

A body's ops are listed each time that they run, and an op on a subclass as the plain ones beneath.
"""

import contextlib
import keyword
import math
import re
from collections.abc import Callable
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from .. import internals, operators, places, tensors
from ..channel import UnsupportedError
from ..guest.modes import Mode
from ..protocol import Json
from ..reference import higher_order
from ..reference.interpreter import Call, Interpreter
from ..reference.sandbox import Sandbox
from ..shadow import nesting, results
from . import python_source
from .modules import Classes
from .python_source import Listed, Pieces

# The names that an extracted script has for itself.
_RESERVED = frozenset(
    (
        *("torch", "F", "copy", "math", "operator", "os"),
        *("fn", "run", "data", "saved", "outputs", "widening"),
    )
)
_IN_A_SUBCLASS = "a tensor subclass holds it"


def _size_of(tensor: Any) -> Json:
    """Enough to draw numbers of the same kind, and too little to give a weight away."""
    if not tensor.numel() or tensor.is_complex():
        return {"signed": True, "exponent": 0}
    if not tensor.is_floating_point():
        low, high = tensor.long().aminmax()
        return {"low": int(low), "high": int(high)}
    flat = tensor.detach().flatten()
    sample = flat[:: 1 + len(flat) // 4096].cpu().double().nan_to_num(0, 0, 0)
    typical = float(sample.abs().mean().nan_to_num(1, 1))
    return {
        "signed": bool(sample.min() < 0),
        "exponent": round(math.log10(typical)) if typical else 0,
    }


def _describe_value(value: Any) -> Json:
    if tensors.is_plain(value):
        tensor = {
            "dtype": tensors.dtype_name(value.dtype),
            "shape": list(value.shape),
            "strides": None if value.is_contiguous() else value.stride(),
            "device": value.device.type,
            "requires_grad": value.requires_grad,
        }
        return {"tensor": {**tensor, **_size_of(value)}}
    with contextlib.suppress(UnsupportedError):
        if value is not None:
            return {"literal": "".join(python_source.value(value)), "integer": type(value) is int}
    return {"holds_tensors": bool(tensors.tensors_in(value))}


def _is_wrapped_float(node: Any) -> bool:
    """Dynamo passes a Python float that varies as a tensor, and reads it out again."""
    source = node.args[0] if node.target == "item" else None
    example = source.meta.get("example_value") if source and source.op == "placeholder" else None
    return example is not None and example.dtype == torch.float64 and not example.dim()


class Listing:
    def __init__(self) -> None:
        self.nodes: list[Json] = []
        self.names = set(_RESERVED)
        # The number of the node that last gave each plain tensor.
        self.givers: Any = WeakIdKeyDictionary()
        # By its number, the value of each node that a script can only load.
        self.saved: dict[int, Any] = {}

    def add(self, name: str, value: Any, **facts: Any) -> int:
        name = re.sub(r"\W", "_", name.removeprefix("self."), flags=re.ASCII)
        name = name if name.isidentifier() else f"x{name}"
        unique, count = name, 1
        while unique in self.names or keyword.iskeyword(unique):
            unique, count = f"{name}_{count}", count + 1
        self.names.add(unique)
        self.nodes.append({"name": unique, **facts, **_describe_value(value)})
        number = len(self.nodes) - 1
        if tensors.is_plain(value):
            self.givers[value] = number
            if "unspelled" in facts:
                (self.saved[number],) = tensors.Copier().copy([value])
        return number

    def forget(self, changed: list[Any]) -> None:
        """An op that a script cannot hold has written to these."""
        storages = set(map(tensors.storage_id, filter(tensors.is_plain, changed)))
        for tensor in [t for t in self.givers if tensors.storage_id(t) in storages]:
            del self.givers[tensor]

    def spelled(self, spell: Callable[[], Pieces], numbers: dict[Any, int]) -> Json:
        """`numbers` has that of each node of a graph."""
        try:
            code = [numbers.get(p) if isinstance(p, torch.fx.Node) else p for p in spell()]
        except UnsupportedError as error:
            return {"unspelled": str(error)}
        code = [piece.number if isinstance(piece, Listed) else piece for piece in code]
        for piece in (piece for piece in code if not isinstance(piece, str)):
            if piece is None or self.nodes[piece].keys().isdisjoint(("code", "tensor", "literal")):
                why = None if piece is None else self.nodes[piece].get("unspelled")
                return {"unspelled": why or "it takes an object that a script cannot spell"}
        return {"code": code}

    def listed(self, value: Any, why: str) -> Any:
        """With Listed in place of each tensor. `why` is for one that no node gave."""

        def number(tensor: Any) -> Listed:
            if not tensors.is_plain(tensor):
                raise UnsupportedError(f"it holds {tensors.not_plain(tensor)}")
            if tensor not in self.givers:
                self.add("given", tensor, unspelled=why)
            return Listed(self.givers[tensor])

        return internals.get("map_leaves")(torch.Tensor, number, value)


class _Beneath(Mode):
    """Lists the plain ops that one op on a subclass comes to."""

    def __init__(self, listing: Listing, op: int | None) -> None:
        super().__init__()
        self.listing = listing
        self.op = op

    def run(self, target: Any, args: Any, kwargs: Any) -> Any:
        result = target(*args, **kwargs)
        made = tensors.tensors_in(result)
        if not made or not all(map(tensors.is_plain, [*made, *tensors.tensors_in((args, kwargs))])):
            return result
        listed = self.listing.listed((args, kwargs), _IN_A_SUBCLASS)
        with internals.get("no_dispatch_modes")():
            number = self.listing.add(
                operators.op_name(target),
                result,
                op_index=self.op,
                mutates=bool(operators.written_arguments(target, args, kwargs)),
                random=operators.may_draw(target),
                **self.listing.spelled(lambda: python_source.call(target, *listed), {}),
            )
            for at, item in enumerate(result if isinstance(result, list | tuple) else ()):
                code = self.listing.spelled([Listed(number), f"[{at}]"].copy, {})
                self.listing.add("item", item, op_index=self.op, **code)
        return result


class Describer(Interpreter):
    def __init__(self, module: Any, sandbox: Sandbox) -> None:
        super().__init__(module)
        self.sandbox = sandbox
        self.listing = Listing()
        self.classes = Classes(module)
        self.numbers: dict[Any, int] = {}
        # The numbers of the parts of the call's inputs.
        self.inputs: list[int] = []
        # The nodes that have been listed. An op is known by the first time that it runs.
        self.met: set[Any] = set()

    def enter(self, node: Any) -> Call | None:
        is_attention = nesting.kind_of(node) == higher_order.ATTENTION
        if is_attention and not higher_order.takes_all_scores(nesting.bodies_of(self.module, node)):
            return None
        return Call(self, node)

    def _add_input(self, node: Any, value: Any) -> None:
        if not self.caller:
            name, parts = places.input_name(node), tensors.parts(value)
            numbers = [self.listing.add(name, part) for part in parts]
            self.inputs += numbers
            self.numbers.update({node: numbers[0]} if parts[0] is value else {})
        elif tensors.is_plain(value):
            why = f"{nesting.kind_of(self.caller.node)} makes it for its body"
            self.numbers[node] = self.listing.listed(value, why).number
        elif not isinstance(value, torch.Tensor):
            self.numbers[node] = self.listing.add(node.name, value)

    def _code(self, node: Any, result: Any) -> Json:
        if _is_wrapped_float(node):
            return {}
        if (kind := nesting.kind_of(node)) in higher_order.RULES:
            why = f"{kind} makes it from what its body gives"
            return self.listing.spelled(
                lambda: python_source.value(self.listing.listed(result, why)), {}
            )
        code = self.listing.spelled(lambda: python_source.code(node), self.numbers)
        return {**code, "statement": python_source.is_statement(node)}

    def _is_in_a_branch(self) -> bool:
        """No graph break can be put there."""
        return bool(self.visit) or (
            self.caller is not None and nesting.kind_of(self.caller.node) == higher_order.ATTENTION
        )

    def _find_inputs(self, node: Any) -> None:
        for source in node.all_input_nodes:
            if tensors.is_plain(value := self.env[source]) and value not in self.listing.givers:
                why = "it is written by an op that a script cannot hold"
                self.numbers[source] = self.listing.listed(value, why).number

    def _add_op(self, node: Any, result: Any, written: list[Any], **facts: Any) -> None:
        code = self._code(node, result)
        if "unspelled" in code:
            self.listing.forget(written)
        self.numbers[node] = self.listing.add(
            node.name,
            result,
            mutates=bool(written),
            unbreakable=self._is_in_a_branch(),
            **facts,
            **code,
        )

    def run_node(self, node: Any) -> Any:
        start = len(self.listing.nodes)
        result = self._run_and_list(node)
        if around := self.classes.around(node):
            # Those of its bodies have their own already.
            for listed in self.listing.nodes[start:]:
                listed.setdefault("modules", around)
        return result

    def _run_and_list(self, node: Any) -> Any:
        arguments = tensors.tensors_in(self.fetch_args_kwargs_from_env(node))
        versions, draws = [*map(results.version_of, arguments)], self.sandbox.generators.draws
        op = None if node in self.met else node.meta.get(nesting.POSITION)
        self.met.add(node)
        self.numbers.pop(node, None)
        self.sandbox.custom_calls.clear()
        with internals.get("no_dispatch_modes")():
            self._find_inputs(node)
        values = (*arguments, node.meta.get("example_value"))
        is_beneath = node.op.startswith("call_") and not nesting.kind_of(node)
        is_beneath &= any(tensors.is_wrapper(type(value)) for value in values)
        with _Beneath(self.listing, op) if is_beneath else contextlib.nullcontext():
            result = super().run_node(node)
        with internals.get("no_dispatch_modes")():
            if node.op == "placeholder":
                self._add_input(node, result)
            elif node.op == "output":
                self._mark_returned([] if self.caller else tensors.parts(*arguments))
            elif is_beneath and tensors.is_plain(result):
                self.numbers[node] = self.listing.listed(result, _IN_A_SUBCLASS).number
            elif is_beneath and not tensors.tensors_in(result):
                self.numbers[node] = self.listing.add(node.name, result)
            elif not is_beneath and not isinstance(result, torch.fx.GraphModule):
                pairs = zip(arguments, versions, strict=True)
                written = [tensor for tensor, old in pairs if results.version_of(tensor) != old]
                if any(
                    call.match and call.match.call.written for call in self.sandbox.custom_calls
                ):
                    written = arguments
                random = self.sandbox.generators.draws > draws
                self._add_op(node, result, written, op_index=op, random=random)
        return result

    def _mark_returned(self, outputs: list[Any]) -> None:
        for output in outputs:
            if output in self.listing.givers:
                self.listing.nodes[self.listing.givers[output]]["returned"] = True
