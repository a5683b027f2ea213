"""What the script itself received from a call: its outputs, and its inputs afterwards."""

from dataclasses import dataclass, field
from typing import Any

import torch

from .. import protocol, tensors
from ..reference import wrappers
from ..reference.program import Custom, Ref
from ..reference.record import Eager

# By phase (True for a backward), role and position: the elements that are defined in an output
# that is partly uninitialised.
Defined = dict[tuple[bool, protocol.Role, int], Any]


@dataclass(frozen=True)
class Outcome:
    """For a backward, `outputs` has each input's gradient."""

    outputs: list[Any]
    inputs: list[Any]

    def spread(self) -> "Outcome":
        return Outcome(wrappers.spread(self.outputs), wrappers.spread(self.inputs))


@dataclass(frozen=True)
class Output:
    """A tensor that leaves the compiled code: for the script, or as a custom op's argument."""

    role: protocol.Role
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
        return [
            *arguments,
            *(Output("gradient", at, ref) for at, ref in gradients if ref),
            *(Output("input", at, ref) for at, ref in eager.changed_by_backward.items()),
        ]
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
