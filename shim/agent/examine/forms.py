"""Shows diverge all about a call's inputs and outputs but their elements."""

from typing import Any

import torch

from .. import channel, native, operators, protocol, tensors
from ..channel import UnsupportedError
from ..guest import tracebacks
from ..kernels.relaunch import Run
from ..protocol import Form, IntegerSides, SizesSides, TextSides
from ..reference import record
from ..reference.program import Custom, Ref, Storage
from ..reference.real_results import same_bits
from ..reference.record import Eager, Number
from .outcome import Outcome, Output, spelled


def _changers(run: Run | None) -> dict[int, int | None]:
    """By the id of an input's storage, the op that Inductor made work in place on it."""
    if run is None or (plan := run.code.plan) is None:
        return {}
    ops: dict[int | None, int | None] = {}
    for node, value in plan.values.items():
        for written in operators.written_arguments(node.target, node.args, node.kwargs):
            ops.setdefault(tensors.fake_storage(written), value.op)
    placeholders = zip(plan.module.graph.find_nodes(op="placeholder"), run.inputs, strict=True)
    return {
        tensors.storage_id(given): ops[tensors.fake_storage(node)]
        for node, given in placeholders
        if tensors.is_plain(given) and tensors.fake_storage(node) in ops
    }


def _extent(tensor: Any) -> range:
    start = tensor.storage_offset() * tensor.element_size()
    return range(
        start, start + tensors.reach(tensor.shape, tensor.stride()) * tensor.element_size()
    )


def _first_sharing(values: list[Any], refs: list[Ref | None]) -> list[IntegerSides]:
    """For each value, the first that shares its memory: on the compiled side, and in eager.

    Tensors that Inductor only packed side by side in one allocation share nothing.
    """
    compiled: dict[int, list[int]] = {}
    eager: dict[Storage, int] = {}
    firsts = [IntegerSides(at, at) for at in range(len(values))]
    for at, (value, ref) in enumerate(zip(values, refs, strict=True)):
        if ref is None or not tensors.is_plain(value) or not value.numel():
            continue
        firsts[at].eager = eager.setdefault(ref.storage, at)
        neighbours = compiled.setdefault(tensors.storage_id(value), [])
        neighbours.append(at)
        own = _extent(value)
        for other in neighbours:
            theirs = _extent(values[other])
            if firsts[other].eager == firsts[at].eager or (
                own.start < theirs.stop and theirs.start < own.stop
            ):
                firsts[at].compiled = other
                break
    return firsts


def _number_form(position: int, op: int | None, value: Any, number: Number | None) -> Form:
    """For an output that is no tensor on one side or on both."""
    kind, text = spelled(value)
    eager_kind, eager_text = spelled(number.value) if number else ("Tensor", None)
    form = Form("output", position, op, dtype=TextSides(kind, eager_kind))
    if number and not number.source:
        form.number = TextSides(text, eager_text)
        form.ops, form.from_data = number.ops, number.from_data
    return form


def _is_shared(value: Any) -> bool:
    return bool(not value.is_cuda and value.is_shared())


def _argument_forms(customs: list[Custom], first: int) -> list[Form]:
    """A custom op that writes over its own input gives another result, which was taken on trust."""
    forms: list[Form] = []
    for custom in customs:
        if not custom.match:
            continue
        call, start = custom.match.call, first + len(forms)
        for at, shares in enumerate(_first_sharing(call.arguments, [*custom.arguments])):
            written = not call.written.keys().isdisjoint((at, shares.compiled))
            harmful = written and shares.compiled not in (at, shares.eager)
            compiled, eager = (shares.compiled, shares.eager) if harmful else (at, at)
            memory = IntegerSides(start + compiled, start + eager)
            forms.append(Form("argument", at, custom.step.op, memory=memory))
    return forms


def show_backward(eager: Eager) -> None:
    channel.ask(protocol.Forms([*_argument_forms(eager.customs[True], 0)]))


def show_forward(
    eager: Eager, before: list[Any], run: Run | None, outcome: Outcome, ids: dict[Output, int]
) -> None:
    """`before` has the inputs as they were before the call."""
    values = [*outcome.inputs, *outcome.outputs]
    refs = [*eager.inputs_after, *eager.outputs]
    memories = _first_sharing(values, refs)
    objects = zip(record.identities(values), eager.identities, strict=True)
    ops = [None] * len(outcome.inputs) + eager.output_ops
    forms: list[Form | None] = []
    changers, is_racing = _changers(run), tracebacks.script_has_other_threads()
    with native.describing() as describe:
        for at, (value, ref, shares, same) in enumerate(
            zip(values, refs, memories, objects, strict=True)
        ):
            is_input = at < len(outcome.inputs)
            role: protocol.Role = "input" if is_input else "output"
            position = at if is_input else at - len(outcome.inputs)
            if ref is None or not isinstance(value, torch.Tensor):
                number = eager.numbers.get(position)
                forms.append(None if is_input else _number_form(position, ops[at], value, number))
                continue
            form = Form(
                role,
                position,
                ops[at],
                id=ids.get(Output(role, position, ref)),
                dtype=TextSides(tensors.dtype_name(value.dtype), tensors.dtype_name(ref.dtype)),
                shape=SizesSides(list(value.shape), list(ref.sizes)),
                strides=SizesSides(list(value.stride()), list(ref.strides)),
                dense=ref.is_dense(),
                memory=shares,
                object=IntegerSides(*same),
            )
            # A weight that is lent has its checksum instead.
            if (
                is_input
                and ref == eager.inputs_before[at]
                and not tensors.is_lent(value, before[at])
            ):
                is_written = tensors.storage_id(before[at]) in changers
                if (
                    not is_written
                    and (is_racing or _is_shared(value))
                    and not same_bits(value, before[at])
                ):
                    raise UnsupportedError(
                        f"input {at} changed during the call, perhaps by another thread or process"
                    )
                form.unchanged = protocol.TensorPair(describe(value), describe(before[at]))
                form.op = changers.get(tensors.storage_id(before[at]))
            forms.append(form)
        channel.ask(protocol.Forms([*forms, *_argument_forms(eager.customs[False], len(forms))]))
