"""Shows diverge the values that buffers and taps give, as the kernels are run again."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .. import budget, channel, native, protocol, tensors
from ..kernels.candidates import Candidates
from ..kernels.faithful import Taps
from ..kernels.large_taps import LargeTaps
from ..kernels.observation import Observation
from ..kernels.relaunch import Run
from ..reference import precisions, slabs
from ..reference.local import Local, Patch
from ..reference.program import Ref, defined_elements
from ..reference.record import Result
from ..reference.unrounded import Counterpart
from ..shadow.plan import Site, Slot, Value
from . import tuning
from .lifetimes import Lifetimes, Lowered
from .steps import Steps
from .trial import Trial, defined_part, show_tensor


def _preference(observation: Observation) -> tuple[bool, bool, int]:
    seen = observation.seen
    unseen = 0 if seen is None else int(seen.numel() - seen.sum())
    return not observation.stored, observation.reader is not None, unseen


def _kept(compiled: Patch, *, is_borrowed: bool) -> Any:
    """Its data, laid out as eager has it where that saves each replay a copy."""
    data, ref = compiled.data, compiled.ref
    if not is_borrowed and data.is_contiguous() and not compiled.is_whole():
        return data
    if not is_borrowed and data.stride() == ref.strides:
        return data
    budget.claim(data.nbytes, data.device)
    if not ref.is_whole():
        return data.clone(memory_format=torch.contiguous_format)
    return data.new_empty_strided(ref.sizes, ref.strides).copy_(data)


class KernelValues:
    """A LaunchObserver."""

    def __init__(
        self,
        lifetimes: Lifetimes,
        place: protocol.Place,
        run: Run,
        symbols: dict[str, Any],
    ) -> None:
        self.after_launch: Callable[[], None] = lambda: None
        self.lifetimes = lifetimes
        self.trials = lifetimes.trials
        self.lowered = lifetimes.lowered
        self.place = place
        self.symbols = symbols
        self.run = run
        self.steps = Steps(lifetimes, place, functools.partial(run.exact_sum, symbols))
        self.deferred: list[tuple[Result, list[Observation]]] = [*self._folded()]
        # The latest launch's inner values, until it is known whether diverge wants them.
        self.inner: list[tuple[Observation, Patch]] = []
        self.wants_inner = False

    def _folded(self) -> Iterator[tuple[Result, list[Observation]]]:
        """Those that no kernel will show. What follows them is computed as if one had."""
        shown = set(itertools.chain(*self.lifetimes.results.values()))
        for value, number in self.lifetimes.plan.folded.items():
            for result in {*self.trials.eager.results_for(value.keys, ())} - shown:
                data = torch.full((), number, dtype=value.dtype, device=result.ref.storage.device)
                yield result, [Observation(value, -1, data.expand(result.ref.sizes))]

    def _expected(self, buffer: Observation) -> Any:
        """What a kernel should make of a buffer's inputs, as it had them; None if unknown."""
        ref, known = self.lowered.refs.get(buffer.value), self.lowered.known
        if results := self.lifetimes.results[buffer.value]:
            ref, known = results[0].ref, self.trials.known
        if ref is None or defined_elements(ref) is not None:
            return None
        return Local(precisions.FLOAT32, known, "seen", ref.storage).tensor(ref).to(ref.dtype)

    def enter(
        self, site: Site, earlier: int, run: Run, symbols: dict[str, Any]
    ) -> "KernelValues | None":
        op, outer, eager = site.caller.op, self.lifetimes.visit, self.trials.eager
        assert run.plan is not None
        if op is None:
            return None
        if (outer, op) in eager.trips and any(key.kind != "result" for key in run.plan.claimed()):
            earlier = eager.trips[outer, op] - 1 - earlier
        visit = (*outer, (op, earlier))
        if not self.trials.enter_body(run.plan, visit):
            return None
        lifetimes = Lifetimes(self.trials, Lowered(run, None), run, visit, [])
        return KernelValues(lifetimes, self.place, run, symbols)

    def clears(self, buffers: list[Observation], *, spares: bool = False) -> bool:
        with native.describing() as describe:
            pairs = [
                protocol.TensorPair(describe(buffer.data), describe(self._expected(buffer)))
                for buffer in buffers
            ]
            return channel.ask(protocol.Screen(pairs, spares)).cleared

    def show(
        self, launch: int, buffers: list[Observation], taps: Taps, tuned: Candidates | None
    ) -> None:
        lifetimes, observations = self.lifetimes, [*taps.shown, *buffers]
        if taps.merged and self.trials.surviving is not None:
            # The kernel's own compiler has merged it with those that are made from it.
            self.trials.surviving -= {result.op for result in lifetimes.results[taps.merged]}
        lifetimes.passed_by.update(taps.passed_by, [taps.merged] if taps.merged else [])
        before = self.trials.known.stored_only() if tuned else None
        if launch >= 0 and self.run.code.is_generated(launch) and not taps.passed_by:
            twin = self.run.code.twins.get(launch)
            self.steps.show(observations, taps.large, twin.taps if twin else [])
        self.wants_inner = False
        if taps.large:
            self._show_in_rounds(launch, observations, taps.large)
        else:
            self._show_round(observations)
        self._show_inner_values(wanted=self.wants_inner)
        shown = (
            {result.op for result in lifetimes.whole if isinstance(result, Result)}
            if taps.large
            else set()
        )
        waiting = {result.op for result, _ in self.deferred}
        self.steps.end_launch(shown - waiting - (lifetimes.coming_ops() if shown else set()))
        if tuned and before and channel.ask(protocol.Tuned(launch)).try_each:
            what = f"the autotuner's candidates for {tuned.kernel.name}"
            with channel.attempting(what, self.place.where()):
                tuning.show(lifetimes, before, tuned)
        lifetimes.end_launch(launch, [result.ref for result, _ in self.deferred])
        self.after_launch()

    def _is_needed(self, slot: Slot, stored: set[Value]) -> bool:
        value = slot.value
        if self.lifetimes.results[value]:
            return slot.reader is not None or value not in stored
        return self.trials.references.all_values or value.op in self.trials.eager.random_ops

    def _show_in_rounds(self, launch: int, small: list[Observation], large: LargeTaps) -> None:
        """In eager's order, so that each large tap is freed before the next few are fetched."""
        lifetimes = self.lifetimes

        def turn(value: Value) -> int:
            return min((result.order for result in lifetimes.results[value]), default=-1)

        stored = {observation.value for observation in small if observation.stored}
        numbers = {value: at for at, value in enumerate(lifetimes.results)}
        slots = [slot for slot in large.sizes if self._is_needed(slot, stored)]
        slots.sort(key=lambda s: (turn(s.value), numbers[s.value], s.reader is not None))
        for batch in large.batches(slots):
            slots = slots[len(batch) :]
            now = [o for o in small if turn(o.value) <= turn(batch[-1].value)]
            small = [o for o in small if turn(o.value) > turn(batch[-1].value)]
            with channel.attempting("an op's result", self.place.where(batch[0].value.op)):
                now = [*large.fetch(batch), *now]
            self._show_round(now)
            done = {o.value for o in now} - {slot.value for slot in slots}
            del now
            lifetimes.end_round(launch, done, [result.ref for result, _ in self.deferred])
        self._show_round(small)

    def _show_round(self, observations: list[Observation]) -> None:
        by_value: dict[Value, list[Observation]] = {}
        for observation in sorted(observations, key=_preference):
            by_value.setdefault(observation.value, []).append(observation)
        self.lifetimes.seen.update(by_value)
        for value, (best, *_) in by_value.items():
            with channel.attempting("a value inside an op", self.place.where(value.op)):
                self._take_inner(best)
        if self.trials.references.all_values:
            self._show_inner_values(wanted=True)
        results = self.lifetimes.results
        fresh = [(result, seen) for value, seen in by_value.items() for result in results[value]]
        self._show_results(fresh, self.lifetimes.coming_ops())

    def finish(self) -> None:
        self._show_results([], set())

    def _show_results(
        self, fresh: list[tuple[Result, list[Observation]]], coming: set[int]
    ) -> None:
        """A result waits for those before it that a later kernel will show, as when a pass has
        made it an input of the graph."""
        ready, self.deferred = [*self.deferred, *fresh], []
        for result, observations in sorted(ready, key=lambda pair: pair[0].order):
            with channel.attempting("an op's result", self.place.where(result.op)):
                own = None if result.is_view else result.ref.storage
                local = Local(precisions.EAGER, self.trials.known, "seen", own)
                steps = local.unseen_steps(result.ref)
                if any(step.op in coming and step.op != result.op for step in steps):
                    kept = [dataclasses.replace(o, data=o.data.clone()) for o in observations]
                    self.deferred.append((result, kept))
                    coming.add(result.op)
                else:
                    self._show_result(result, observations)

    def _overwriter(self, ref: Ref, observation: Observation) -> int | None:
        if observation.reader is None or not self.run.code.writes_its_input(observation.launch):
            return None
        steps = ref.storage.readers
        return next(
            (s.op for s in steps for old, _ in s.writes if old.storage is ref.storage), None
        )

    def _facts(
        self, result: Result, observation: Observation, *, read: bool
    ) -> protocol.ResultFacts:
        made = None if read else observation.value
        ref, dtype, strides = result.ref, None, None
        if made:
            dtype = protocol.TextSides(
                tensors.dtype_name(made.dtype), tensors.dtype_name(ref.dtype)
            )
            if (traced := made.traced_strides(self.symbols)) is not None:
                strides = protocol.SizesSides(traced, list(ref.strides))
        return protocol.ResultFacts(
            view=result.is_view,
            selects=result.is_view and result.selects,
            writer=ref.storage.step.op if ref.storage.step else None,
            overwriter=self._overwriter(ref, observation),
            dtype=dtype,
            strides=strides,
            rewritten=made is not None and self.lifetimes.plan.comes_from_a_pass(made, result.op),
            itself=self.place.backward and not result.is_gradient,
        )

    def _take_inner(self, observation: Observation) -> None:
        value, whole = observation.value, self.lifetimes.whole
        ref, references = self.lowered.refs.get(value), self.lowered.references
        if ref is None or value in whole or tuple(observation.data.shape) != ref.sizes:
            return
        if observation.seen is None:
            whole[value] = None
        is_draw = bool(ref.storage.step and ref.storage.step.random)
        self.trials.draws.offer(observation, is_draw=is_draw)
        if is_draw:
            # The lowered graph, run eagerly, draws from another stream. It follows the kernel's.
            references.pin(ref, observation.data, observation.seen)
            return
        compiled = defined_part(observation, ref)
        if compiled and self.lifetimes.inner_ref(value) and value.op is not None:
            self.inner.append((observation, compiled))

    def _show_inner_values(self, *, wanted: bool) -> None:
        inner, self.inner = self.inner, []
        for observation, compiled in inner if wanted else ():
            op, origin = observation.value.op, self.lifetimes.origin(observation)
            with channel.attempting("a value inside an op", self.place.where(op)):
                show_tensor(compiled, self.lowered.references, op=op, origin=origin)

    def _show_result(self, result: Result, observations: list[Observation]) -> None:
        whole = self.lifetimes.whole
        for observation in observations:
            compiled = defined_part(observation, result.ref)
            if compiled is None or tuple(observation.data.shape) != result.ref.sizes:
                continue
            if result not in whole and observation is observations[0]:
                self._try_result(result, observation, compiled)
            elif observation.reader and (written := whole.get(result)) is not None:
                show_tensor(
                    compiled,
                    self.trials.references,
                    op=result.op,
                    order=result.order,
                    origin=self.lifetimes.origin(observation),
                    result=self._facts(result, observation, read=True),
                    written=written,
                )

    def _try_result(self, result: Result, observation: Observation, compiled: Patch) -> None:
        compiled.data = _kept(compiled, is_borrowed=observation.stored and not observation.final)
        inner, lowered = self.lowered.refs.get(observation.value), None
        folded = observation.value in self.lifetimes.plan.folded
        if inner:
            local = Local(precisions.EAGER, self.lowered.known, "seen", inner.storage)
            lowered = functools.partial(local.slab, inner)
            # A body's graph starts from rounded inputs, which would show as a residual.
            if not self.lifetimes.visit:
                compiled.counterpart = Counterpart(self.lowered.unrounded, inner)
        elif folded:
            lowered = functools.partial(slabs.of_tensor, compiled.data)
        trial = Trial(self.trials, compiled, result.op, is_view=result.is_view, lowered=lowered)
        trial.try_steps = self.steps.try_waiting
        waiting = {value.op for value in self.steps.waiting}
        reply = show_tensor(
            compiled,
            self.trials.references,
            op=result.op,
            order=result.order,
            origin=self.lifetimes.origin(observation),
            result=self._facts(result, observation, read=False),
            region=trial.region(doubtful=False, folded=folded, waiting=waiting),
            trial=trial,
        )
        trial.conclude(reply)
        self.wants_inner |= reply.inner
        if reply.adopt and inner:
            self.lowered.known.add(Patch(inner, compiled.data, compiled.seen, stored=True, id=None))
        if compiled.seen is None:
            self.lifetimes.whole[result] = compiled.data
