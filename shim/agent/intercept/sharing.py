"""Which of a call's large inputs need no copy, because its graph only reads them."""

import re
from collections.abc import Iterator
from typing import Any

import torch

from .. import operators, tensors
from ..shadow import nesting
from .phases import Graph

# Smaller weights are copied all the same, so that nothing depends on their staying as they are.
_LEAST_LENT = 32 << 20
# Ops that can change a tensor and leave its version as it was.
_UNCOUNTED = re.compile(r"resize|\bset_\b|set_data|version_count")


def _fakes(*nodes: Any) -> list[Any]:
    examples = tensors.tensors_in([node.meta.get("example_value") for node in nodes])
    return [*filter(_has_storage, examples)]


def _has_storage(fake: Any) -> bool:
    return fake.layout == torch.strided and not tensors.is_wrapper(type(fake))


def _written_in_python(module: Any) -> Iterator[Any]:
    """Each alias counts, since one that `.data` gives has a version of its own."""
    for node in nesting.all_nodes(module):
        yield from filter(tensors.was_written, _fakes(node))
        if operators.op_name(node.target) == operators.USERS_KERNEL:
            yield from _fakes(*node.all_input_nodes)


def _written_by_compiler(graph: Graph) -> Iterator[Any]:
    for plan in graph.plans:
        nodes = plan.module.graph.find_nodes(op="placeholder")
        yield from (nodes[at].meta["val"] for at in plan.written_inputs())


def _may_be(fake: Any, value: Any) -> bool:
    size = fake.untyped_storage().nbytes()
    is_as_large = not isinstance(size, int) or size == value.untyped_storage().nbytes()
    return bool(is_as_large and fake.dtype == value.dtype)


def _written(graph: Graph, inputs: tuple[Any, ...]) -> Iterator[int]:
    module = graph.module
    is_unclear = any(
        _UNCOUNTED.search(str(node.target))
        for node in nesting.all_nodes(module)
        if node.op.startswith("call_")
    )
    storages = set(map(tensors.storage_id, _written_in_python(module)))
    compilers = [*_written_by_compiler(graph)]
    for at, node in enumerate(module.graph.find_nodes(op="placeholder")):
        fakes = _fakes(node)
        if tensors.is_plain(inputs[at]) and (
            is_unclear
            or not fakes
            or tensors.storage_id(fakes[0]) in storages
            or any(_may_be(fake, inputs[at]) for fake in compilers)
        ):
            yield at


def read_only(graph: Graph, inputs: tuple[Any, ...]) -> list[int]:
    """Their positions."""
    large = [at for at, value in enumerate(inputs) if tensors.is_large(value)]
    if not large or not graph.plans or graph.ahead_of_time:
        return []
    if graph.written is None:
        graph.written = set(_written(graph, inputs))
    written = {tensors.storage_id(inputs[at]) for at in graph.written}
    return [at for at in large if tensors.storage_id(inputs[at]) not in written]


def to_lend(graph: Graph, unwritten: list[Any]) -> list[Any]:
    """The weights that the references read where the script has them."""
    weights = [
        value
        for value in unwritten
        if isinstance(value, torch.nn.Parameter) and (value.is_cuda or not value.is_shared())
    ]
    is_worth = sum(weight.nbytes for weight in weights) >= _LEAST_LENT
    return weights if is_worth and not graph.learnt.weights_change else []
