"""A compiled call's backward: save its tangents, let it run, and hand over its gradients."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .. import protocol, tensors
from ..channel import UnsupportedError
from ..examine.examination import Examination
from ..examine.outcome import Outcome
from ..reference.eager_run import Backward, Seed
from . import backward, phases
from .phases import Phase, examining


@dataclass(eq=False)
class ObservedBackward:
    """The call's autograd node owns this, and so keeps the forward's examination alive."""

    forward: Phase
    examination: Examination
    # What lies behind each of the node's tangents.
    seeds: dict[int, Seed]
    # For each gradient that the node returns, which of the call's inputs it is for.
    receivers: dict[int, int | None]
    # The storages of the call's large weights.
    weights: set[int]
    # The tangents of the latest backward that autograd filled with zeros: unused outputs.
    unused: set[int] = field(default_factory=set)
    # By position, the call's inputs that the backward may change.
    writable: dict[int, Any] = field(default_factory=dict)

    def note_unused(self, tangents: Any) -> None:
        self.unused = {at for at in self.seeds if tangents[at] is None}

    def _begin(self, place: protocol.Place, tangents: list[Any]) -> tuple[Phase, Backward] | None:
        phases.refuse_recording()
        phase = Phase(self.forward.graph, place, self.forward.signature, self.forward.occasion)
        if phase.treatment == "skip":
            return None
        others = (t for at, t in enumerate(tangents) if at not in self.seeds and t is not None)
        if any(part.any() for part in tensors.parts(*others)):
            raise UnsupportedError("a gradient flows into a result that eager's graph lacks")
        phase.weights, phase.owed = self.weights, self.forward.owed
        copies = phase.copier.copy(tangents[at] for at in self.seeds)
        before = dict(zip(self.writable, phase.copier.copy(self.writable.values()), strict=True))
        return phase, Backward(list(self.seeds.values()), copies, phase.recording.calls, before)

    def _outcome(self, gradients: Any) -> Outcome:
        positions = range(len(self.examination.inputs.values))
        changed = [self.writable.get(at) for at in positions] if self.writable else []
        outcome = Outcome([None] * len(positions), changed)
        for position, at in self.receivers.items():
            if at is not None:
                outcome.outputs[at] = gradients[position]
            elif gradients[position] is not None:
                raise UnsupportedError(
                    "it gives a gradient to a tensor that its inputs are views of"
                )
        return outcome

    def run(self, real: Callable[..., Any], node: Any, *args: Any) -> Any:
        place = dataclasses.replace(self.forward.place, backward=True)
        begun = None
        with examining("its backward", place):
            begun = self._begin(place, backward.tangents_in(args))
        if begun is None:
            return phases.run_unwatched(place, real, node, *args)
        phase, given = begun
        try:
            with phases.expecting(phase):
                gradients = real(node, *args)
        except BaseException as error:
            with examining("its exception", place):
                self.examination.show_exception(error, place, given)
            raise
        with examining("its backward", place):
            used = [number not in self.unused for number in self.seeds]
            self.examination.finish_backward(phase, given, self._outcome(gradients), used)
        # With retain_graph, the node would keep the forward's references alive.
        self.examination.forward_trials = None
        # With create_graph, the gradients have a backward of their own, which PyTorch refuses.
        for gradient in gradients:
            if backward.is_in_python(getattr(gradient, "grad_fn", None)):
                backward.intercept(gradient.grad_fn, functools.partial(phases.run_unwatched, place))
        return gradients
