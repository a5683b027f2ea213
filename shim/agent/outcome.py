"""What the script itself received from a call: its outputs, and its inputs afterwards."""

from dataclasses import dataclass
from typing import Any

import torch

from . import channel, memory, native, program, references
from .program import Ref, Storage
from .references import Eager, Inputs
from .replay import Run


@dataclass(frozen=True)
class Outcome:
    """For a backward, `outputs` has each input's gradient."""

    outputs: list[Any]
    inputs: list[Any]


@dataclass(frozen=True)
class Output:
    role: str  # "output", "input" or "gradient"
    position: int
    ref: Ref

    def compiled(self, outcome: Outcome) -> Any:
        data = (outcome.inputs if self.role == "input" else outcome.outputs)[self.position]
        return data if memory.is_plain(data) else None


def outputs_of(eager: Eager, *, backward: bool) -> list[Output]:
    if backward:
        return [Output("gradient", at, ref) for at, ref in enumerate(eager.gradients) if ref]
    inputs = enumerate(zip(eager.inputs_before, eager.inputs_after, strict=True))
    return [
        *(Output("output", at, ref) for at, ref in enumerate(eager.outputs) if ref),
        *(Output("input", at, new) for at, (old, new) in inputs if new and new != old),
    ]


def _changer(run: Run | None, before: Any) -> int | None:
    """The op that Inductor made work in place on an input."""
    if run is None or run.code.plan is None:
        return None
    plan = run.code.plan
    placeholders = zip(plan.module.graph.find_nodes(op="placeholder"), run.inputs, strict=True)
    storages = {
        memory.fake_storage(node)
        for node, given in placeholders
        if memory.is_plain(given) and memory.storage_id(given) == memory.storage_id(before)
    }
    for node, value in plan.values.items():
        written = program.written_arguments(node.target, node.args, node.kwargs)
        if not storages.isdisjoint(map(memory.fake_storage, written)):
            return value.op
    return None


def _extent(tensor: Any) -> range:
    start = tensor.storage_offset() * tensor.element_size()
    return range(start, start + memory.reach(tensor.shape, tensor.stride()) * tensor.element_size())


def _first_sharing(values: list[Any], refs: list[Ref | None]) -> list[list[int]]:
    """For each value, the first that shares its memory: on the compiled side, and in eager.

    Tensors that Inductor only packed side by side in one allocation share nothing.
    """
    compiled: dict[int, list[int]] = {}
    eager: dict[Storage, int] = {}
    firsts = [[at, at] for at in range(len(values))]
    for at, (value, ref) in enumerate(zip(values, refs, strict=True)):
        if ref is None or not memory.is_plain(value) or not value.numel():
            continue
        firsts[at][1] = eager.setdefault(ref.storage, at)
        neighbours = compiled.setdefault(memory.storage_id(value), [])
        neighbours.append(at)
        own = _extent(value)
        for other in neighbours:
            theirs = _extent(values[other])
            if firsts[other][1] == firsts[at][1] or (
                own.start < theirs.stop and theirs.start < own.stop
            ):
                firsts[at][0] = other
                break
    return firsts


def show_forms(
    eager: Eager, inputs: Inputs, run: Run | None, outcome: Outcome, ids: dict[Output, int]
) -> None:
    """Everything about the inputs and outputs of a forward, other than the outputs' values."""
    values = [*outcome.inputs, *outcome.outputs]
    refs = [*eager.inputs_after, *eager.outputs]
    memories = _first_sharing(values, refs)
    objects = zip(references.identities(values), eager.identities, strict=True)
    ops = [None] * len(outcome.inputs) + eager.output_ops
    forms: list[channel.Message | None] = []
    with native.describing() as describe:
        for at, (value, ref, shares, same) in enumerate(
            zip(values, refs, memories, objects, strict=True)
        ):
            if ref is None or not isinstance(value, torch.Tensor):
                forms.append(None)
                continue
            is_input = at < len(outcome.inputs)
            role, position = ("input", at) if is_input else ("output", at - len(outcome.inputs))
            form = {
                "role": role,
                "position": position,
                "op": ops[at],
                "id": ids.get(Output(role, position, ref)),
                "dtype": [str(t.dtype).removeprefix("torch.") for t in (value, ref)],
                "shape": [list(value.shape), ref.sizes],
                "strides": [value.stride(), ref.strides],
                "dense": ref.is_dense(),
                "memory": shares,
                "object": same,
            }
            if is_input and ref == eager.inputs_before[at]:
                before = inputs.values[at]
                form.update(unchanged=[describe(value), describe(before)], op=_changer(run, before))
            forms.append(form)
        channel.ask("forms", forms=forms)
