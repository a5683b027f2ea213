"""Which of a call's large inputs need no copy, because its graph only reads them."""

from collections.abc import Iterator
from typing import Any

import torch

from .. import tensors
from ..shadow import nesting
from .phases import Graph

# Smaller weights are copied all the same, so that nothing depends on their staying as they are.
_LEAST_LENT = 32 << 20


def _written_by_compiler(graph: Graph) -> Iterator[Any]:
    """The fake tensors. AOTAutograd sees writes that Dynamo does not, as those through `.data`."""
    for plan in graph.plans:
        nodes = plan.module.graph.find_nodes(op="placeholder")
        yield from (nodes[at].meta["val"] for at in plan.written_inputs())


def _may_be(fake: Any, value: Any) -> bool:
    size = fake.untyped_storage().nbytes()
    return not isinstance(size, int) or size == value.untyped_storage().nbytes()


def read_only(graph: Graph, inputs: tuple[Any, ...]) -> list[int]:
    """Their positions."""
    large = [at for at, value in enumerate(inputs) if tensors.is_large(value)]
    if not large or not graph.plans or graph.ahead_of_time:
        return []
    if graph.written is None:
        resizes = any("resize" in str(node.target) for node in nesting.all_nodes(graph.module))
        compilers, graph.written = [*_written_by_compiler(graph)], set()
        for at, node in enumerate(graph.module.graph.find_nodes(op="placeholder")):
            fake, value = node.meta.get("example_value"), inputs[at]
            if tensors.is_plain(value) and (
                resizes
                or not isinstance(fake, torch.Tensor)
                or tensors.was_written(fake)
                or any(each.dtype == value.dtype and _may_be(each, value) for each in compilers)
            ):
                graph.written.add(at)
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
