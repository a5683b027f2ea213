"""Describes a call that has a finding, so that diverge can write a script that makes it again."""

from typing import Any

import torch

from .. import channel, native, protocol, tensors
from ..channel import UnsupportedError
from ..protocol import Json
from ..reference import eager_run
from ..reference.eager_run import Inputs
from ..shadow import nesting
from . import machine
from .nodes import Describer


def _is_dynamic(module: Any) -> bool:
    examples = (n.meta.get("example_value") for n in module.graph.find_nodes(op="placeholder"))
    return any(isinstance(example, torch.SymInt) for example in examples)


def _run_own_backwards(module: Any, outputs: Any, leaves: list[Any]) -> None:
    """The ops in the backward of an autograd.Function, or in a hook, are the user's too."""
    kinds = map(nesting.kind_of, nesting.all_nodes(module))
    entries = [output for output in tensors.tensors_in(outputs) if output.requires_grad]
    if entries and not {"autograd_function_apply", "register_hook"}.isdisjoint(kinds):
        eager_run.differentiate(entries, [*map(torch.ones_like, entries)], leaves)


def show(module: Any, inputs: Inputs, options: Json, place: protocol.Place) -> None:
    if any("_vmap_" in node.name for node in nesting.all_nodes(module)):
        raise UnsupportedError("a script cannot hold ops that run under vmap")
    describer = Describer(module, inputs.sandbox())
    with inputs.settings.applied():
        values, leaves = eager_run.scratch(inputs)
        with describer.sandbox:
            _run_own_backwards(module, describer.run(*values), leaves)
    nodes = describer.listing.nodes
    storages: dict[int, Any] = {}
    given = zip(describer.inputs, tensors.parts(*inputs.values), strict=True)
    for number, value in (*given, *describer.listing.saved.items()):
        if tensors.is_plain(value):
            storages.setdefault(tensors.storage_id(value), tensors.flat(value, torch.uint8))
            nodes[number]["tensor"].update(
                storage=list(storages).index(tensors.storage_id(value)),
                offset=value.storage_offset(),
            )
    recipe = {
        **options,
        "nodes": nodes,
        "classes": describer.classes.described,
        "dynamic": _is_dynamic(module),
        "grad": inputs.settings.grad and any(inputs.requires_grad),
        "autocast": inputs.settings.autocast_dtypes(),
    }
    size = sum(map(len, storages.values()))
    if channel.ask(protocol.Recipe(*place.parts(), recipe, size, machine.describe())).save:
        for number, row in enumerate(storages.values()):
            with native.describing() as describe:
                channel.ask(protocol.Storage(*place.parts(), number, describe(row)))
