"""Everything that is done with one call's saved inputs, once a phase of it has run."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from .. import channel, protocol
from ..channel import UnsupportedError
from ..kernels.relaunch import Run
from ..reference import eager_run, precisions, record
from ..reference.eager_run import Backward, Inputs, PlainRun, Seed
from ..reference.real_results import Matcher
from . import dynamo, forms, later_calls, raising, registrations
from .kernel_values import KernelValues
from .lifetimes import Lifetimes, Lowered
from .outcome import Defined, Outcome, with_zeros
from .outputs import Outputs
from .trial import Trials


@dataclass(eq=False)
class Learnt:
    """What examining a graph's earlier calls has shown."""

    # The phases (True for a backward) whose ops need no sandbox.
    pure: set[bool] = field(default_factory=set)
    defined: Defined = field(default_factory=dict)


@dataclass(eq=False)
class SavedPhase:
    """The forward or the backward of one call."""

    place: protocol.Place
    treatment: protocol.Treatment
    # --check-dynamo wants to see it.
    traced: bool
    # What its kernels began with, if they can be run again. An examining pass uses it up.
    run: Run | None = None


class Examination:
    def __init__(
        self,
        module: Any,
        learnt: Learnt,
        forward: SavedPhase,
        inputs: Inputs,
        show_recipe: Callable[[protocol.Place], None],
    ) -> None:
        self.module = module
        self.learnt = learnt
        self.forward = forward
        self.inputs = inputs
        self.show_recipe = show_recipe
        self.seeds: list[Seed] = []
        # What the forward's examining pass established. It is kept for one backward.
        self.forward_trials: Trials | None = None

    def finish_forward(self, outcome: Outcome, seeds: list[Seed]) -> None:
        self.seeds = seeds
        registrations.check(self.module, self.inputs.calls, self.forward.place)
        if self.forward.traced:
            place = self.forward.place
            with channel.attempting("what Dynamo captured", place.where(), essential=True):
                dynamo.show_graph(self.module, self.inputs, place)
        if self._needs_examining(self.forward, outcome, None):
            self.forward_trials = self._examine_forward(outcome)

    def finish_backward(
        self, phase: SavedPhase, given: Backward, outcome: Outcome, used: list[bool]
    ) -> None:
        """`used` says of each seed whether the loss depends on it."""
        registrations.check(self.module, given.calls, phase.place)
        if self._needs_examining(phase, outcome, given):
            trials = self.forward_trials or self._examine_forward(None)
            self._begin_backward(trials, given)
            self._examine(trials, phase, outcome)
        if not all(used) and any(g is not None and not g.isfinite().all() for g in outcome.outputs):
            self._check_without_unused(given, outcome, used)

    def show_exception(
        self,
        error: BaseException,
        place: protocol.Place,
        given: Backward | None,
        *,
        compiling: bool = False,
    ) -> None:
        if not compiling and raising.is_scripts(error):
            channel.ask(protocol.CutShort(*place.parts()))
        else:
            registrations.check(self.module, given.calls if given else self.inputs.calls, place)
            run = functools.partial(self._run_plainly, given)
            raising.show(error, place, run, compiling=compiling)

    def _run_plainly(self, given: Backward | None, run: PlainRun) -> PlainRun:
        pure = bool(given) in self.learnt.pure
        eager_run.run_plainly(self.module, self.inputs, given, run, pure=pure)
        return run

    def _record(self, given: Backward | None = None) -> Trials:
        trials = Trials(self.module, record.record_eager(self.module, self.inputs, self.seeds))
        if trials.eager.pure:
            self.learnt.pure.update({False, bool(self.seeds)})
        if given:
            self._begin_backward(trials, given)
        return trials

    def _begin_backward(self, trials: Trials, given: Backward) -> None:
        """Gives eager's recorded backward the real one's tangents and calls of custom ops."""
        eager = trials.eager
        if eager.backward_failure:
            raise eager.backward_failure
        for at, (ref, tangent) in enumerate(zip(eager.tangents, given.tangents, strict=True)):
            trials.name_input(f"gradient_{at}", ref)
            zeros = torch.zeros(ref.storage.length, dtype=ref.dtype, device=ref.storage.device)
            ref.storage.given = (
                zeros if tangent is None else precisions.laid_out(tangent, ref, zeros)
            )
        matcher = Matcher(given.calls, self.inputs.calls)
        for custom in eager.customs[True]:
            if custom.target is custom.step.target:
                arguments = [*map(trials.references.eager.tensor, custom.arguments)]
                custom.match = matcher.take(custom.signature, arguments)

    def _needs_examining(self, phase: SavedPhase, outcome: Outcome, given: Backward | None) -> bool:
        if phase.treatment != "check":
            return phase.treatment != "skip"
        eager = self._run_plainly(given, PlainRun())
        recorded = functools.partial(self._record, given)
        return not later_calls.agrees(phase.place, self.learnt.defined, outcome, eager, recorded)

    def _examine_forward(self, outcome: Outcome | None) -> Trials:
        trials = self._record()
        self._examine(trials, self.forward, outcome)
        return trials

    def _examine(self, trials: Trials, phase: SavedPhase, outcome: Outcome | None) -> None:
        """Without an outcome, this only prepares for a backward."""
        later = phase.treatment != "examine" or outcome is None
        all_twins = channel.ask(protocol.Examine(*phase.place.parts(), later)).all_twins
        reply = self._run_pass(trials, phase, outcome, all_twins=all_twins)
        trials.end_pass()
        phase.run = None
        self.learnt.defined.update(trials.defined)
        if reply.recipe:
            with channel.attempting("what diverge extract needs", phase.place.where()):
                self.show_recipe(phase.place)

    def _run_pass(
        self, trials: Trials, phase: SavedPhase, outcome: Outcome | None, *, all_twins: bool
    ) -> protocol.ExaminedReply:
        """The examining pass: the kernels' values, then the outputs, then any experiments."""
        place, run = phase.place, phase.run
        plan = run.code.plan if run else None
        trials.begin_pass(plan, backward=place.backward)
        outputs = Outputs(trials, place)
        lifetimes = None
        if run and plan:
            symbols = plan.bind_symbols(run.inputs)
            with channel.attempting("the values inside it", place.where()):
                forward = trials.unrounded_forward if place.backward else None
                lowered = Lowered(
                    *record.record_lowered(plan, run.inputs, run.settings, run.calls, forward)
                )
                trials.unrounded_forward = forward if place.backward else lowered.unrounded
                last = run.code.last_launches()
                lifetimes = Lifetimes(trials, lowered, plan, last, outputs.refs())
                inside = KernelValues(lifetimes, place, run, symbols)
                run.relaunch(place.where(), inside, all_twins=all_twins)
                inside.finish()
        if outcome:
            outputs.show(outcome, lifetimes.whole if lifetimes else {})
            if place.backward:
                forms.show_backward(trials.eager)
            else:
                forms.show_forward(trials.eager, self.inputs.values, run, outcome, outputs.ids)

        results = [result for result in trials.eager.ordered if result.backward == place.backward]
        ops = list(dict.fromkeys(result.op for result in results))
        reached = {result.op for result in results if result.ref.storage in trials.reached}
        values = plan.computed_values() if plan else []
        examined = protocol.Examined(
            outputs=outputs.due if outcome else None,
            ops=ops,
            unreached=sorted(set(ops) - reached),
            values=len(values),
            values_seen=len(lifetimes.seen.intersection(values)) if lifetimes else 0,
        )
        reply = channel.ask(examined)
        while reply.experiment:
            reply = outputs.carry(reply.experiment)
        return reply

    def _check_without_unused(self, given: Backward, outcome: Outcome, used: list[bool]) -> None:
        """Both sides multiply an unused output's gradient by zero. The script's eager would not."""
        seeds = list(itertools.compress(given.seeds, used))
        tangents = list(itertools.compress(given.tangents, used))
        eager = self._run_plainly(Backward(seeds, tangents, given.calls), PlainRun())
        for at, pair in enumerate(zip(outcome.outputs, eager.gradients, strict=True)):
            compiled, own = with_zeros(*pair)
            if compiled is not None and (own.isfinite() & ~compiled.isfinite()).any():
                raise UnsupportedError(
                    f"the gradient of input {at} has a NaN or an infinity that eager's has not,"
                    " from the backward of an output that the loss does not use",
                    "Detach that output inside the compiled function.",
                )
