"""What the script itself received from a call: its outputs, and its inputs afterwards."""

from dataclasses import dataclass, field
from typing import Any

import torch

from .. import channel, native, operators, tensors
from ..channel import Message
from ..kernels.relaunch import Run
from ..reference import record
from ..reference.eager_run import Inputs
from ..reference.program import Custom, Ref, Storage
from ..reference.record import Eager, Number


@dataclass(frozen=True)
class Outcome:
    """For a backward, `outputs` has each input's gradient."""

    outputs: list[Any]
    inputs: list[Any]


@dataclass(frozen=True)
class Output:
    """A tensor that leaves the compiled code: for the script, or as a custom op's argument."""

    role: str  # "output", "input", "gradient" or "argument"
    position: int
    ref: Ref
    argument: Any = field(default=None, compare=False)
    # It may belong to another call of that op, or lies where eager cannot be replayed.
    doubtful: bool = False
    # The script receives it as a Python number.
    is_number: bool = False

    def compiled(self, outcome: Outcome) -> Any:
        """None if the script got something else than a plain tensor in its place."""
        if self.role == "argument":
            return self.argument
        data = (outcome.inputs if self.role == "input" else outcome.outputs)[self.position]
        if self.is_number and tensors.is_plain(data):
            data = data.item()
        if self.is_number and isinstance(data, int | float | complex):
            dtype = torch.int64 if type(data) is int else self.ref.dtype
            return torch.tensor(data, dtype=dtype, device=self.ref.storage.device).expand(
                self.ref.sizes
            )
        return data if tensors.is_plain(data) else None


def _arguments(customs: list[Custom]) -> list[Output]:
    found: list[Output] = []
    for custom in customs:
        if match := custom.match:
            doubtful = not match.certain or custom.target is not custom.step.target
            for ref, data in zip(custom.arguments, match.call.arguments, strict=True):
                found.append(Output("argument", len(found), ref, data, doubtful))
    return found


def outputs_of(eager: Eager, *, backward: bool) -> list[Output]:
    arguments = _arguments(eager.customs[backward])
    if backward:
        gradients = enumerate(eager.gradients)
        return [*arguments, *(Output("gradient", at, ref) for at, ref in gradients if ref)]
    # A number that was read out of a tensor is judged as that tensor.
    returned = [
        eager.numbers[at].source if at in eager.numbers else ref
        for at, ref in enumerate(eager.outputs)
    ]
    inputs = enumerate(zip(eager.inputs_before, eager.inputs_after, strict=True))
    return [
        *arguments,
        *(
            Output("output", at, ref, is_number=at in eager.numbers)
            for at, ref in enumerate(returned)
            if ref
        ),
        *(Output("input", at, new) for at, (old, new) in inputs if new and new != old),
    ]


def with_zeros(compiled: Any, eager: Any) -> tuple[Any, Any]:
    """A gradient that is missing on one side counts as zeros."""
    if (compiled is None) == (eager is None):
        return compiled, eager
    zeros = torch.zeros_like(eager if compiled is None else compiled)
    return (zeros, eager) if compiled is None else (compiled, zeros)


def spelled(value: Any) -> tuple[str, str | None]:
    """The type of an output that is no tensor; and its value, if that can be compared."""
    plain = isinstance(value, int | float | complex | str | torch.dtype | torch.device)
    return type(value).__name__, repr(value) if plain else None


def _changer(run: Run | None, before: Any) -> int | None:
    """The op that Inductor made work in place on an input."""
    if run is None or run.code.plan is None:
        return None
    plan = run.code.plan
    placeholders = zip(plan.module.graph.find_nodes(op="placeholder"), run.inputs, strict=True)
    storages = {
        tensors.fake_storage(node)
        for node, given in placeholders
        if tensors.is_plain(given) and tensors.storage_id(given) == tensors.storage_id(before)
    }
    for node, value in plan.values.items():
        written = operators.written_arguments(node.target, node.args, node.kwargs)
        if not storages.isdisjoint(map(tensors.fake_storage, written)):
            return value.op
    return None


def _extent(tensor: Any) -> range:
    start = tensor.storage_offset() * tensor.element_size()
    return range(
        start, start + tensors.reach(tensor.shape, tensor.stride()) * tensor.element_size()
    )


def _first_sharing(values: list[Any], refs: list[Ref | None]) -> list[list[int]]:
    """For each value, the first that shares its memory: on the compiled side, and in eager.

    Tensors that Inductor only packed side by side in one allocation share nothing.
    """
    compiled: dict[int, list[int]] = {}
    eager: dict[Storage, int] = {}
    firsts = [[at, at] for at in range(len(values))]
    for at, (value, ref) in enumerate(zip(values, refs, strict=True)):
        if ref is None or not tensors.is_plain(value) or not value.numel():
            continue
        firsts[at][1] = eager.setdefault(ref.storage, at)
        neighbours = compiled.setdefault(tensors.storage_id(value), [])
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


def _number_form(value: Any, number: Number | None, eager_type: str) -> Message:
    kind, text = spelled(value)
    form: Message = {"dtype": [kind, eager_type]}
    if number and not number.source:
        form.update(number=[text, spelled(number.value)[1]], ops=number.ops)
        form.update(from_data=number.from_data)
    return form


def _argument_forms(customs: list[Custom], first: int) -> list[Message]:
    """A custom op that writes over its own input gives another result, which was taken on trust."""
    forms: list[Message] = []
    for custom in customs:
        if not custom.match:
            continue
        call, start = custom.match.call, first + len(forms)
        for at, (compiled, eager) in enumerate(_first_sharing(call.arguments, [*custom.arguments])):
            harmful = compiled not in (at, eager) and not call.written.keys().isdisjoint(
                (at, compiled)
            )
            shares = [start + compiled, start + eager] if harmful else [start + at] * 2
            form = {"role": "argument", "position": at, "op": custom.step.op, "memory": shares}
            forms.append(form)
    return forms


def show_backward_forms(eager: Eager) -> None:
    channel.ask("forms", forms=_argument_forms(eager.customs[True], 0))


def show_forms(
    eager: Eager, inputs: Inputs, run: Run | None, outcome: Outcome, ids: dict[Output, int]
) -> None:
    """Everything about the inputs and outputs of a forward, other than the outputs' values."""
    values = [*outcome.inputs, *outcome.outputs]
    refs = [*eager.inputs_after, *eager.outputs]
    memories = _first_sharing(values, refs)
    objects = zip(record.identities(values), eager.identities, strict=True)
    ops = [None] * len(outcome.inputs) + eager.output_ops
    forms: list[Message | None] = []
    with native.describing() as describe:
        for at, (value, ref, shares, same) in enumerate(
            zip(values, refs, memories, objects, strict=True)
        ):
            is_input = at < len(outcome.inputs)
            role, position = ("input", at) if is_input else ("output", at - len(outcome.inputs))
            place = {"role": role, "position": position, "op": ops[at]}
            if ref is None or not isinstance(value, torch.Tensor):
                number = None if is_input else eager.numbers.get(position)
                kind = spelled(number.value)[0] if number else "Tensor"
                forms.append(None if is_input else place | _number_form(value, number, kind))
                continue
            form = {
                **place,
                "id": ids.get(Output(role, position, ref)),
                "dtype": [tensors.dtype_name(t.dtype) for t in (value, ref)],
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
        channel.ask("forms", forms=[*forms, *_argument_forms(eager.customs[False], len(forms))])
