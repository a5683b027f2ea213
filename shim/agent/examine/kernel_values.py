"""Shows diverge the values that buffers and taps give, as the kernels are run again."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from typing import Any

import torch

from .. import channel, native, protocol, tensors
from ..kernels.candidates import Candidates
from ..kernels.observation import Observation
from ..kernels.relaunch import Run
from ..reference import precisions
from ..reference.local import Local, Patch
from ..reference.program import Ref, defined_elements
from ..reference.record import Result
from ..reference.unrounded import Counterpart
from ..shadow.plan import Site, Value
from . import tuning
from .lifetimes import Lifetimes, Lowered
from .steps import Steps
from .trial import Trial, defined_part, show_tensor


def _preference(observation: Observation) -> tuple[bool, bool, int]:
    seen = observation.seen
    unseen = 0 if seen is None else int(seen.numel() - seen.sum())
    return not observation.stored, observation.reader is not None, unseen


class KernelValues:
    """A LaunchObserver."""

    def __init__(
        self,
        lifetimes: Lifetimes,
        place: protocol.Place,
        run: Run,
        symbols: dict[str, Any],
    ) -> None:
        self.lifetimes = lifetimes
        self.trials = lifetimes.trials
        self.lowered = lifetimes.lowered
        self.place = place
        self.symbols = symbols
        self.run = run
        self.steps = Steps(lifetimes, place, functools.partial(run.exact_sum, symbols))
        self.deferred: list[tuple[Result, list[Observation]]] = [*self._folded()]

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

    def take_merged(self, value: Value) -> None:
        if self.trials.surviving is not None:
            self.trials.surviving -= {result.op for result in self.lifetimes.results[value]}
        self.lifetimes.passed_by.add(value)

    def show(
        self,
        launch: int,
        observations: list[Observation],
        passed_by: set[Value],
        tuned: Candidates | None,
    ) -> None:
        before = self.trials.known.stored_only() if tuned else None
        if launch >= 0 and self.run.code.is_generated(launch) and not passed_by:
            self.steps.show(observations)
        self._show_launch(observations, passed_by)
        if tuned and before and channel.ask(protocol.Tuned(launch)).try_each:
            what = f"the autotuner's candidates for {tuned.kernel.name}"
            with channel.attempting(what, self.place.where()):
                tuning.show(self.lifetimes, before, tuned)
        self.lifetimes.end_launch(launch, [result.ref for result, _ in self.deferred])

    def _show_launch(self, observations: list[Observation], passed_by: set[Value]) -> None:
        self.lifetimes.passed_by |= passed_by
        by_value: dict[Value, list[Observation]] = {}
        for observation in sorted(observations, key=_preference):
            by_value.setdefault(observation.value, []).append(observation)
        self.lifetimes.seen.update(by_value)
        for value, (best, *_) in by_value.items():
            with channel.attempting("a value inside an op", self.place.where(value.op)):
                self._show_inner(best)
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

    def _show_inner(self, observation: Observation) -> None:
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
            show_tensor(
                compiled, references, op=value.op, origin=self.lifetimes.origin(observation)
            )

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
        # An observation's data is only borrowed.
        compiled.data = compiled.data.clone(memory_format=torch.contiguous_format)
        inner, lowered = self.lowered.refs.get(observation.value), None
        folded = observation.value in self.lifetimes.plan.folded
        if inner:
            local = Local(precisions.EAGER, self.lowered.known, "seen", inner.storage)
            lowered = functools.partial(local.tensor, inner)
            # A body's graph starts from rounded inputs, which would show as a residual.
            if not self.lifetimes.visit:
                compiled.counterpart = Counterpart(self.lowered.unrounded, inner)
        elif folded:
            lowered = compiled.data.clone
        trial = Trial(self.trials, compiled, result.op, is_view=result.is_view, lowered=lowered)
        reply = show_tensor(
            compiled,
            self.trials.references,
            op=result.op,
            order=result.order,
            origin=self.lifetimes.origin(observation),
            result=self._facts(result, observation, read=False),
            region=trial.region(doubtful=False, folded=folded),
        )
        if trial.run(reply).adopt and inner:
            self.lowered.known.add(Patch(inner, compiled.data, compiled.seen, stored=True, id=None))
        if compiled.seen is None:
            self.lifetimes.whole[result] = compiled.data
