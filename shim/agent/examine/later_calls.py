"""Shows diverge the outputs of a later call beside eager's, for it to say whether to examine."""

from collections.abc import Callable, Iterator
from typing import Any

import torch

from .. import channel, native, protocol, tensors
from ..reference import wrappers
from ..reference.eager_run import PlainRun
from . import outcome
from .outcome import Defined, Outcome
from .trial import Trials

# A role and a position, as in outcome.Output.
_Key = tuple[protocol.Role, int]


def arguments(eager: PlainRun) -> Iterator[tuple[Any, Any]]:
    """Each tensor that a custom op got from the compiled code, and from eager."""
    for custom in eager.custom_calls:
        if custom.match:
            yield from zip(custom.match.call.arguments, custom.arguments, strict=True)


def _as_tensors(compiled: Any, eager: Any) -> tuple[Any, Any] | None:
    """None for two things that are alike and hold no tensor. One side is None if they differ."""
    if isinstance(eager, float) and isinstance(compiled, float):
        # A number read out of a tensor is usually a float32.
        single = float(torch.tensor(eager, dtype=torch.float32, device="cpu")) == eager
        dtype = torch.float32 if single else torch.float64
        return tuple(torch.tensor([compiled, eager], dtype=dtype, device="cpu"))
    if tensors.is_plain(compiled) and tensors.is_plain(eager):
        return compiled, eager
    if isinstance(compiled, torch.Tensor) or isinstance(eager, torch.Tensor):
        return None, None
    return None if outcome.spelled(compiled) == outcome.spelled(eager) else (None, None)


def _pairs(received: Outcome, eager: PlainRun, *, backward: bool) -> dict[_Key, tuple[Any, Any]]:
    roles: dict[protocol.Role, Any] = {"argument": arguments(eager)}
    own = Outcome(eager.gradients, []) if backward else Outcome(eager.outputs, eager.inputs)
    role: protocol.Role = "gradient" if backward else "output"
    wrappers.check_alike(role, received.outputs, wrappers.layout(own.outputs))
    received, own = received.spread(), own.spread()
    outputs = zip(received.outputs, own.outputs, strict=True)
    roles[role] = (outcome.with_zeros(*pair) for pair in outputs) if backward else outputs
    inputs = zip(received.inputs, own.inputs, strict=True)
    # A weight that is lent has its checksum instead.
    roles["input"] = ((None, None) if tensors.is_lent(*pair) else pair for pair in inputs)
    return {
        (role, position): shown
        for role, pairs in roles.items()
        for position, pair in enumerate(pairs)
        if (shown := _as_tensors(*pair))
    }


def _show(
    place: protocol.Place,
    defined: Defined,
    pairs: dict[_Key, tuple[Any, Any]],
    wide: dict[_Key, Any],
    *,
    watched: bool = False,
) -> protocol.CheckReply:
    with native.describing() as describe:
        outputs = [
            protocol.CheckedOutput(
                role=role,
                position=position,
                compiled=describe(compiled),
                eager=describe(eager),
                float64=describe(wide.get((role, position))),
                seen=describe(defined.get((place.backward, role, position))),
            )
            for (role, position), (compiled, eager) in pairs.items()
        ]
        return channel.ask(protocol.Check(*place.parts(), outputs, bool(wide), watched))


def _in_float64(trials: Trials, keys: list[_Key], *, backward: bool) -> dict[_Key, Any]:
    """An output that has no tensor is None."""
    outputs = outcome.outputs_of(trials.eager, backward=backward)
    refs = {(o.role, o.position): o.ref for o in outputs if (o.role, o.position) in keys}
    references = trials.references
    references.wanted.update(ref.storage for ref in refs.values())
    return {key: references.float64.tensor(refs[key]) if key in refs else None for key in keys}


def has_news(place: protocol.Place, defined: Defined, received: Outcome) -> bool:
    """Whether diverge wants to examine a call that is only watched."""
    received = received.spread()
    role: protocol.Role = "gradient" if place.backward else "output"
    pairs: dict[_Key, tuple[Any, Any]] = {
        (role, position): (output, None)
        for position, output in enumerate(received.outputs)
        if tensors.is_plain(output)
    }
    return _show(place, defined, pairs, {}, watched=True).do == "examine"


def agrees(
    place: protocol.Place,
    defined: Defined,
    received: Outcome,
    eager: PlainRun,
    record: Callable[[], Trials],
) -> bool:
    """If so, diverge has closed the call's entry in its ledger."""
    if not all(custom.match for custom in eager.custom_calls):
        return False
    pairs = _pairs(received, eager, backward=place.backward)
    reply = _show(place, defined, pairs, {})
    if reply.do == "float64":
        keys = [list(pairs)[at] for at in reply.outputs]
        wide = _in_float64(record(), keys, backward=place.backward)
        reply = _show(place, defined, {key: pairs[key] for key in keys}, wide)
    return reply.do == "agree"
