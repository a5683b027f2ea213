"""Puts the outputs of a phase on trial, and shows what experiments do to them."""

from collections import Counter
from collections.abc import Container, Iterator
from typing import Any

from .. import channel, native, protocol
from ..channel import UnsupportedError
from ..reference import evaluate
from ..reference.local import Patch
from ..reference.program import Ref, defined_elements
from ..reference.unrounded import Mended
from . import registrations
from .lifetimes import Lifetimes
from .outcome import Outcome, Output, outputs_of
from .trial import Trial, Trials, show_tensor

# An experiment shows its outputs as soon as they add up to this.
_BATCH_BYTES = 16 << 20


class Outputs:
    """From when this is made, the references keep what the outputs need."""

    def __init__(self, trials: Trials, place: protocol.Place) -> None:
        self.trials = trials
        self.place = place
        self.outputs = outputs_of(trials.eager, backward=place.backward)
        # How many of them diverge should expect.
        self.due = len(self.outputs)
        # diverge's id for each that was shown; and by that id, eager's tensor and the compiled one.
        self.ids: dict[Output, int] = {}
        self.shown: dict[int, tuple[Ref, Any]] = {}
        self.tried: set[Output] = set()
        trials.references.wanted.update(ref.storage for ref in self.refs())

    def refs(self) -> list[Ref]:
        return [output.ref for output in self.outputs]

    def _check_presence(self, outcome: Outcome) -> None:
        """What only one side has cannot be shown as a pair."""
        eager, backward = self.trials.eager, self.place.backward
        for custom in eager.customs[backward]:
            if not custom.match and not custom.step.makes:
                registrations.report_dropped(custom.target, custom.step.op, self.place)
        gradients = zip(outcome.outputs, eager.gradients, strict=True) if backward else ()
        for at, (compiled, ref) in enumerate(gradients):
            if (compiled is None) == (ref is None):
                continue
            if (self.trials.references.eager.tensor(ref) if ref else compiled).any():
                side = "eager" if ref else "the compiled code"
                raise UnsupportedError(f"only {side} gives input {at} a gradient")
            self.due -= ref is not None

    def show(self, outcome: Outcome, listed: Container[object]) -> None:
        """`listed` has the results that kernels were seen to give whole."""
        with channel.attempting("its results", self.place.where(), essential=True):
            self._check_presence(outcome)
        # An input comes before the views of it, which are then tried from there.
        viewed = {output.ref.storage for output in self.outputs if output.role == "output"}
        first = [o for o in self.outputs if o.role == "input" and o.ref.storage in viewed]
        for output in dict.fromkeys([*first, *self.outputs]):
            if output not in self.tried:
                self._show(output, outcome, listed)

    def show_finished(self, outcome: Outcome, lifetimes: Lifetimes) -> None:
        """Tries each gradient that the kernels have finished, and frees its references."""
        known = self.trials.known
        ready = [
            output
            for output in self.outputs
            if output.role == "gradient"
            and output not in self.tried
            and any(p.is_whole() for p in known.usable(output.ref.storage, "stored", None))
        ]
        awaited = lifetimes.awaited() if ready else set()
        if ready := [output for output in ready if output.ref.storage not in awaited]:
            for output in ready:
                self._show(output, outcome, lifetimes.whole)
                self.trials.references.let_go(output.ref)
                lifetimes.kept.remove(output.ref)
            lifetimes.forget_unneeded()

    def _show(self, output: Output, outcome: Outcome, listed: Container[object]) -> None:
        self.tried.add(output)
        data, ref = output.compiled(outcome), output.ref
        if data is None:
            return
        seen = defined_elements(ref) if tuple(data.shape) == ref.sizes else None
        self.trials.defined[self.place.backward, output.role, output.position] = seen
        with channel.attempting("an output", self.place.where(), essential=True):
            reply = self._try(output, Patch(ref, data, seen, stored=True, id=None), listed)
            if reply.id is not None:
                self.ids[output], self.shown[reply.id] = reply.id, (ref, data)

    def _try(
        self, output: Output, compiled: Patch, listed: Container[object]
    ) -> protocol.TensorReply:
        result, step = self.trials.eager.by_ref.get(output.ref), output.ref.storage.step
        op = result.op if result else step.op if step else None
        trial = Trial(self.trials, compiled, op, is_view=True, is_output=True)
        reply = show_tensor(
            compiled,
            self.trials.references,
            op=op,
            order=result.order if result else None,
            output=protocol.OutputFacts(
                output.role,
                output.position,
                listed=result in listed or output.role == "argument",
                view=result is not None and result.is_view,
            ),
            region=trial.region(doubtful=output.doubtful),
            trial=trial,
        )
        trial.conclude(reply)
        return reply

    def _changed(self, experiment: protocol.Experiment) -> Iterator[tuple[Any, Any, Any]]:
        chosen = [self.shown[number] for number in experiment.outputs]
        chosen.sort(key=lambda pair: pair[0].storage.step.number if pair[0].storage.step else -1)
        changed = self.trials.changed_run(experiment)
        wanted = Counter(ref.storage for ref, _ in chosen)
        changed.wanted = lambda storage: wanted[storage] > 0
        changed.only = set(evaluate.steps_behind(wanted, changed.has))
        eager = self.trials.references.eager
        self.trials.references.wanted.update(wanted)
        for ref, compiled in chosen:
            yield changed.tensor(ref).to(ref.dtype), eager.tensor(ref), compiled
            wanted[ref.storage] -= 1
            changed.release([ref.storage])

    def _mended(self, experiment: protocol.Experiment) -> Iterator[tuple[Any, Any, Any]]:
        mended = Mended([self.trials.rewrites[number] for number in experiment.ids])
        for number in experiment.outputs:
            captured = self.trials.references.float64.tensor(self.shown[number][0])
            if ref := mended.graph.output_like(captured):
                yield mended.tensor(ref), captured, mended.graph.run(0).tensor(ref)
            else:
                yield None, None, None

    def carry(self, experiment: protocol.Experiment) -> protocol.ExaminedReply:
        """Show some outputs of a changed run, each beside eager's and the compiled one."""
        is_mended = experiment.what == "mended"
        run = self._mended(experiment) if is_mended else self._changed(experiment)
        while True:
            with native.describing() as describe:
                outputs, size, more = [], 0, False
                try:
                    for each in run:
                        outputs.append(protocol.CarriedOutput(*map(describe, each)))
                        size += 0 if is_mended else each[0].nbytes
                        del each
                        if more := size >= _BATCH_BYTES:
                            break
                except Exception as error:
                    channel.trace(error)
                    return channel.ask(protocol.Carried(None, more=False))
                reply = channel.ask(protocol.Carried(outputs, more))
            if not more:
                return reply
