"""Everything that is done with one call's saved inputs, once a phase of it has run."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from .. import budget, channel, protocol, tensors
from ..channel import UnsupportedError
from ..kernels import proxy
from ..kernels.relaunch import Run
from ..reference import eager_run, precisions, record, wrappers
from ..reference.eager_run import Backward, Inputs, PlainEager, PlainRun, Seed
from ..reference.interpreter import Interpreter
from ..reference.program import Ref
from ..reference.real_results import Matcher, same_bits
from ..reference.record import Route
from . import dynamo, forms, later_calls, raising, registrations
from .kernel_values import KernelValues
from .lifetimes import Lifetimes, Lowered
from .loan import Loan
from .outcome import Defined, Outcome, with_zeros
from .outputs import Outputs
from .trial import Trials

# In a larger call, eager runs a later forward again for its backward, and holds nothing between.
_KEPT_BYTES = 64 << 20
_WEIGHT_CHANGED = "one of its weights was changed before it could be checked, and had no copy"
_CHANGED_MEANWHILE = "an input that its backward reads was changed after its forward"
_LEAVE_IT = "If your script does that, let it wait until the call and its backward have ended."


@dataclass(eq=False)
class Learnt:
    """What examining a graph's earlier calls has shown."""

    # The phases (True for a backward) whose ops need no sandbox.
    pure: set[bool] = field(default_factory=set)
    defined: Defined = field(default_factory=dict)
    # Its weights have changed under a reference that shared them.
    weights_change: bool = False
    # The size of the tensors in eager's run of the latest call that was recorded.
    bytes: int = 0
    runner: Callable[..., Any] | None = None


@dataclass(eq=False)
class SavedPhase:
    """The forward or the backward of one call."""

    place: protocol.Place
    treatment: protocol.Treatment
    # --check-dynamo wants to see it.
    traced: bool
    # What its kernels began with, if they can be run again. An examining pass uses it up.
    run: Run | None = None
    # The storages of the script's own tensors: a forward's inputs, or what a backward's run took.
    sources: list[Any] = field(default_factory=list)
    # The size of the gradients that the script will need room for.
    owed: int = 0


def _check_proxy(phase: SavedPhase) -> None:
    """Without one that is believed, the phase is judged at its outputs."""
    if phase.run and phase.run.real is not None:
        run, phase.run = phase.run, None
        with channel.attempting("the values inside it", phase.place.where()):
            if not proxy.is_believed(run):
                raise UnsupportedError(
                    "its kernels are called from C++, and give other bits than when they are"
                    " compiled to be called from Python"
                )
            phase.run = run


def _resume_input(trials: Trials, ref: Ref | None, held: Any) -> None:
    """For an input that the backward changes, which may hold other values by then."""
    if ref is None or held is None:
        raise UnsupportedError("eager's backward changes an input, and no such write was seen")
    references = trials.references
    if not same_bits(references.eager.tensor(ref), held):
        forward = {result.op for result in trials.eager.ordered if not result.backward}
        readers = (step for step in ref.storage.readers if not step.by_autograd)
        if ref.storage.step or any(step.op in forward for step in readers):
            raise UnsupportedError("an input of both its phases was changed between them")
        references.pin(ref, held, None)


def _may_be_unchanged(before: Any, now: Any) -> bool:
    """`now` lies in a later copy of the same storage. One of another part of it says nothing."""
    rows = tensors.flat(before, torch.uint8), tensors.flat(now, torch.uint8)
    if len(rows[0]) != len(rows[1]) or rows[0].is_set_to(rows[1]) or torch.equal(*rows):
        return True
    return same_bits(before, tensors.placed(before, now, 0))


class Examination:
    def __init__(
        self,
        module: Any,
        learnt: Learnt,
        forward: SavedPhase,
        inputs: Inputs,
        loan: Loan,
        show_recipe: Callable[[protocol.Place], None],
    ) -> None:
        self.module = module
        self.learnt = learnt
        self.forward = forward
        self.inputs = inputs
        self.loan = loan
        self.show_recipe = show_recipe
        self.seeds: list[Seed] = []
        self.route = Route()
        # For each seed that is a wrapper, a tangent of the form that the backward expects.
        self.expected: list[Any] = []
        # What the forward's examining pass established. It is kept for one backward.
        self.forward_trials: Trials | None = None
        # The same for a later call, which has only been compared at its outputs.
        self.plain_forward: PlainEager | None = None

    def _check_loan(self) -> None:
        if not self.loan.is_intact():
            self.learnt.weights_change = True
            raise UnsupportedError(_WEIGHT_CHANGED, _LEAVE_IT)

    def finish_forward(self, outcome: Outcome, seeds: list[Seed]) -> None:
        self.seeds = seeds
        entries = eager_run.entries_of([*outcome.outputs, *outcome.inputs], seeds)
        self.expected = [
            wrappers.tangent_for(entry) if tensors.is_wrapper(type(entry)) else None
            for entry in entries
        ]
        registrations.check(self.module, self.inputs.calls, self.forward.place)
        self._check_loan()
        if self.forward.traced:
            place = self.forward.place
            with channel.attempting("what Dynamo captured", place.where(), essential=True):
                dynamo.show_graph(self.module, self.inputs, place)
        if self._needs_examining(self.forward, outcome, None):
            trials = self._examine_forward(outcome)
            # Otherwise the backward has the forward examined again.
            self.forward_trials = (
                trials if seeds and budget.may_keep(trials.held(), self.forward.owed) else None
            )
            del trials
            budget.give_back()

    def finish_backward(
        self, phase: SavedPhase, given: Backward, outcome: Outcome, used: list[bool]
    ) -> None:
        """`used` says of each seed whether the loss depends on it."""
        registrations.check(self.module, given.calls, phase.place)
        self._check_loan()
        if phase.run:
            tangents = wrappers.as_coerced(given.tangents, self.expected, phase.run.tangents())
            given = replace(given, tangents=tangents)
        if self._needs_examining(phase, outcome, given):
            trials = self.forward_trials or self._examine_forward(None)
            self._begin_backward(trials, given)
            self._check_saved_inputs(trials, phase)
            _check_proxy(phase)
            self._examine(trials, phase, outcome)
            self.forward_trials = None
            del trials
            budget.give_back()
        gradients = (each for each in outcome.spread().outputs if each is not None)
        if not all(used) and not all(each.isfinite().all() for each in gradients):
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
            self._check_loan()
            eager = PlainEager(Interpreter(self.module).run, self.inputs)
            raising.show(error, place, eager, given, compiling=compiling)

    def _run_plainly(self, given: Backward | None) -> PlainRun:
        eager, self.plain_forward = self.plain_forward, None
        pure = bool(given) in self.learnt.pure
        if eager is None:
            self.learnt.runner = self.learnt.runner or eager_run.runner_of(self.module)
            eager = PlainEager(self.learnt.runner, self.inputs)
            eager.forward(pure=pure)
        if given:
            eager.backward(given, pure=pure)
        elif self.seeds and self.learnt.bytes <= _KEPT_BYTES:
            self.plain_forward = eager
        return eager.run

    def _record(self, given: Backward | None = None, route: Route | None = None) -> Trials:
        eager = record.record_eager(
            self.module, self.inputs, self.seeds, self.route if route is None else route
        )
        trials = Trials(self.module, eager)
        self.learnt.bytes = eager.bytes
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
        wrappers.check_alike("incoming gradient", given.tangents, eager.layouts["tangent"])
        tangents = wrappers.spread(given.tangents)
        for at, (ref, tangent) in enumerate(zip(eager.tangents, tangents, strict=True)):
            trials.name_input(f"gradient_{at}", ref)
            zeros = torch.zeros(ref.storage.length, dtype=ref.dtype, device=ref.storage.device)
            ref.storage.given = (
                zeros if tangent is None else precisions.laid_out(tangent, ref, zeros)
            )
        for at in eager.changed_by_backward:
            _resume_input(trials, eager.inputs_after[at], given.inputs.get(at))
        matcher = Matcher(given.calls, self.inputs.calls)
        for custom in eager.customs[True]:
            if custom.target is custom.step.target:
                arguments = [*map(trials.references.eager.tensor, custom.arguments)]
                custom.match = matcher.take(custom.signature, arguments)

    def _check_saved_inputs(self, trials: Trials, phase: SavedPhase) -> None:
        """Autograd does not notice a write through `.data`, and the reference has not had it."""
        eager = trials.eager
        inputs = zip(
            self.forward.sources,
            self.inputs.values,
            eager.inputs_before,
            eager.inputs_after,
            strict=False,
        )
        # One that the backward itself changes has been resumed from its new values.
        copies = {
            source: value
            for at, (source, value, old, new) in enumerate(inputs)
            if source and old == new and at not in eager.changed_by_backward
        }
        for source, now in zip(phase.sources, phase.run.inputs if phase.run else (), strict=False):
            if source in copies and not _may_be_unchanged(copies[source], now):
                raise UnsupportedError(_CHANGED_MEANWHILE, _LEAVE_IT)

    def _needs_examining(self, phase: SavedPhase, outcome: Outcome, given: Backward | None) -> bool:
        if phase.treatment == "watch":
            return later_calls.has_news(phase.place, self.learnt.defined, outcome)
        if phase.treatment != "check" or (given and given.inputs):
            return phase.treatment != "skip"
        eager = self._run_plainly(given)
        recorded = functools.partial(self._record, given, Route())
        return not later_calls.agrees(phase.place, self.learnt.defined, outcome, eager, recorded)

    def _examine_forward(self, outcome: Outcome | None) -> Trials:
        _check_proxy(self.forward)
        if (run := self.forward.run) and run.plan:
            scored = {value.op for value in run.code.tapped if value.per_score and not self.seeds}
            self.route = Route(run.bodies, scored)
        trials = self._record()
        found = self._examine(trials, self.forward, outcome)
        if outcome and trials.eager.rerouted and not found:
            # Every op is right, and yet eager would have gone another way. This shows why.
            again = SavedPhase(self.forward.place, "check", traced=False, run=run)
            self._examine(self._record(route=Route()), again, outcome)
        return trials

    def _examine(self, trials: Trials, phase: SavedPhase, outcome: Outcome | None) -> bool:
        """Whether it finds anything. Without an outcome, this only prepares for a backward."""
        if outcome:
            role = "gradient" if phase.place.backward else "output"
            wrappers.check_alike(role, outcome.outputs, trials.eager.layouts[role])
            outcome = outcome.spread()
        later = phase.treatment != "examine" or outcome is None
        how = channel.ask(protocol.Examine(*phase.place.parts(), later, trials.eager.bytes))
        trials.references.all_values = how.all_values
        reply = self._run_pass(trials, phase, outcome, all_twins=how.all_twins)
        trials.end_pass()
        phase.run = None
        self.learnt.defined.update(trials.defined)
        if reply.recipe:
            with channel.attempting("what diverge extract needs", phase.place.where()):
                self.show_recipe(phase.place)
        return reply.recipe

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
                lowered = Lowered(run, forward)
                trials.unrounded_forward = forward if place.backward else lowered.unrounded
                lifetimes = Lifetimes(trials, lowered, run, (), outputs.refs())
                inside = KernelValues(lifetimes, place, run, symbols)
                if outcome and place.backward and not trials.references.all_values:
                    inside.after_launch = functools.partial(
                        outputs.show_finished, outcome, lifetimes
                    )
                run.relaunch(place.where(), inside, all_twins=all_twins)
        if outcome:
            outputs.show(outcome, lifetimes.whole if lifetimes else {})
            if place.backward:
                forms.show_backward(trials.eager)
                trials.known.keep_for(())
            else:
                before = wrappers.spread(self.inputs.values)
                forms.show_forward(trials.eager, before, run, outcome, outputs.ids)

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
        self._check_loan()
        reply = channel.ask(examined)
        while reply.experiment:
            reply = outputs.carry(reply.experiment)
        if lifetimes:
            lifetimes.lowered.unrounded.runs.clear()
        return reply

    def _check_without_unused(self, given: Backward, outcome: Outcome, used: list[bool]) -> None:
        """Both sides multiply an unused output's gradient by zero. The script's eager would not."""
        seeds = list(itertools.compress(given.seeds, used))
        tangents = list(itertools.compress(given.tangents, used))
        eager = self._run_plainly(Backward(seeds, tangents, given.calls))
        for at, pair in enumerate(zip(outcome.outputs, eager.gradients, strict=True)):
            parts = zip(*map(tensors.parts, with_zeros(*pair)), strict=True)
            if any(c is not None and (own.isfinite() & ~c.isfinite()).any() for c, own in parts):
                raise UnsupportedError(
                    f"the gradient of input {at} has a NaN or an infinity that eager's has not,"
                    " from the backward of an output that the loss does not use",
                    "Detach that output inside the compiled function.",
                )
