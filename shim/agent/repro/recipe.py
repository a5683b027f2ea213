"""Describes a call that has a finding, so that diverge can write a script that makes it again."""

import contextlib
import keyword
import math
import re
from typing import Any

import torch

from .. import channel, native, places, protocol, tensors
from ..channel import UnsupportedError
from ..protocol import Json
from ..reference import eager_run
from ..reference.eager_run import Inputs
from ..reference.interpreter import Call, Interpreter
from ..reference.sandbox import Sandbox
from ..shadow import nesting
from . import machine, python_source

# The names that an extracted script has for itself.
_RESERVED = frozenset(
    ("torch", "F", "copy", "math", "operator", "os", "fn", "run", "data", "saved", "outputs")
)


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


class _Describer(Interpreter):
    def __init__(self, module: Any, sandbox: Sandbox) -> None:
        super().__init__(module)
        self.sandbox = sandbox
        self.nodes: list[Json] = []
        self.numbers: dict[Any, int] = {}
        self.names = set(_RESERVED)

    def enter(self, _node: Any) -> Call | None:
        return None

    def _name(self, node: Any) -> str:
        name = places.input_name(node) if node.op == "placeholder" else node.name
        name = re.sub(r"\W", "_", name.removeprefix("self."), flags=re.ASCII)
        name = name if name.isidentifier() else f"x{name}"
        while name in self.names or keyword.iskeyword(name):
            name += "_"
        self.names.add(name)
        return name

    def _code(self, node: Any) -> Json:
        if node.op == "placeholder" or _is_wrapped_float(node):
            return {}
        try:
            pieces = python_source.code(node)
        except UnsupportedError as error:
            return {"unspelled": str(error)}
        code = [piece if isinstance(piece, str) else self.numbers[piece] for piece in pieces]
        return {"code": code, "statement": python_source.is_statement(node)}

    def run_node(self, node: Any) -> Any:
        if node.op == "output":
            for returned in node.all_input_nodes:
                self.nodes[self.numbers[returned]]["returned"] = True
            return None
        arguments = tensors.tensors_in(self.fetch_args_kwargs_from_env(node))
        versions, draws = [t._version for t in arguments], self.sandbox.generators.draws
        with self.sandbox:
            result = super().run_node(node)
        self.numbers[node] = len(self.nodes)
        self.nodes.append(
            {
                "name": self._name(node),
                "op_index": node.meta.get(nesting.POSITION),
                "mutates": versions != [t._version for t in arguments],
                "random": self.sandbox.generators.draws > draws,
                **self._code(node),
                **_describe_value(result),
            }
        )
        return result


def _is_dynamic(module: Any) -> bool:
    examples = (n.meta.get("example_value") for n in module.graph.find_nodes(op="placeholder"))
    return any(isinstance(example, torch.SymInt) for example in examples)


def show(module: Any, inputs: Inputs, options: Json, place: protocol.Place) -> None:
    describer = _Describer(module, inputs.sandbox())
    with inputs.settings.applied():
        describer.run(*eager_run.scratch(inputs)[0])
    storages: dict[int, Any] = {}
    placeholders = module.graph.find_nodes(op="placeholder")
    for node, value in zip(placeholders, inputs.values, strict=True):
        if tensors.is_plain(value):
            storages.setdefault(tensors.storage_id(value), tensors.flat(value, torch.uint8))
            describer.nodes[describer.numbers[node]]["tensor"].update(
                storage=list(storages).index(tensors.storage_id(value)),
                offset=value.storage_offset(),
            )
    recipe = {
        **options,
        "nodes": describer.nodes,
        "dynamic": _is_dynamic(module),
        "grad": inputs.settings.grad and any(inputs.requires_grad),
        "autocast": inputs.settings.autocast_dtypes(),
    }
    size = sum(map(len, storages.values()))
    if channel.ask(protocol.Recipe(*place.parts(), recipe, size, machine.describe())).save:
        for number, row in enumerate(storages.values()):
            with native.describing() as describe:
                channel.ask(protocol.Storage(*place.parts(), number, describe(row)))
