"""Follows which values of a lowered graph may still be seen, and frees what only the rest need."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from .. import protocol
from ..kernels.observation import Observation
from ..kernels.relaunch import Run
from ..reference import lowered as lowered_graph
from ..reference.evaluate import References
from ..reference.interpreter import Visit
from ..reference.local import CompiledValues
from ..reference.program import Ref, Storage
from ..reference.record import Result
from ..reference.unrounded import Unrounded
from ..shadow.plan import Plan, Value
from .trial import Trials


class Lowered:
    """The lowered graph, recorded as a program of its own."""

    def __init__(self, run: Run, forward: Unrounded | None) -> None:
        """`forward` is for a backward."""
        assert run.plan is not None
        self.refs, self.unrounded = lowered_graph.record(
            run.plan, run.inputs, run.settings, run.calls, forward
        )
        self.references = References()
        # The results of ops, as this program has them.
        self.known = CompiledValues()


def _still_to_come(trials: Trials, plan: Plan) -> Iterator[Ref]:
    eager = trials.eager
    for result in eager.ordered:
        if (result.backward and not trials.backward) or result.visit:
            yield result.ref
    if not trials.backward:
        yield from filter(None, eager.gradients)
        yield from eager.changed_by_backward.values()
        again = (eager.results.get(key, {}).values() for key in plan.recomputed)
        yield from (result.ref for result in itertools.chain(*again))


class Lifetimes:
    """For a graph, or for one run of a body."""

    def __init__(
        self,
        trials: Trials,
        lowered: Lowered,
        run: Run,
        visit: Visit,
        outputs: list[Ref],
    ) -> None:
        assert run.plan is not None
        self.trials = trials
        self.lowered = lowered
        lowered.references.all_values = trials.references.all_values
        self.plan = plan = run.plan
        self.visit = visit
        last = run.code.last_launches(plan)
        # What will be tried after the last launch, or in a body.
        self.kept = [] if visit else [*outputs, *_still_to_come(trials, plan)]
        # For each value still to be seen, the last launch that can show it.
        self.last = last
        # The results of eager's ops that each value stands for.
        self.results: dict[Value, list[Result]] = {}
        self.in_memory = {stored.value for stored in itertools.chain(*plan.boundaries)}
        self.seen: set[Value] = set()
        self.deferred: list[Ref] = []
        # What twins would have shown, had they been run.
        self.passed_by: set[Value] = set()
        # What was seen whole. A result's data is kept while kernels may still read it.
        self.whole: dict[Result | Value, Any] = {}
        for value in last:
            self.results[value] = trials.eager.results_for(value.keys, visit)
            for result in self.results[value]:
                # The backward goes on from what it computes again, and not from the forward's.
                if trials.backward and not result.backward and not result.is_view:
                    trials.known.patches.pop(result.ref.storage, None)
            trials.references.wanted.update(result.ref.storage for result in self.results[value])
            if ref := self.inner_ref(value):
                lowered.references.wanted[ref.storage] += 1

    def inner_ref(self, value: Value) -> Ref | None:
        """A value is shown as an inner one if it is computed, and is no op's result."""
        ref = self.lowered.refs.get(value)
        if not ref or self.results[value] or value.keys or not ref.storage.step:
            return None
        return ref

    def origin(self, observation: Observation) -> protocol.Origin:
        return protocol.Origin(
            value=observation.value.node.name,
            launch=observation.launch,
            stored=observation.stored,
            in_memory=observation.stored or observation.value in self.in_memory,
            trusted=observation.trusted,
            variable=observation.variable,
            reader=observation.reader.op if observation.reader else None,
        )

    def coming_ops(self) -> set[int]:
        """The ops whose results have not been seen, and that a later launch will show."""
        awaited = self.last.keys() - self.seen - (self.passed_by - self.in_memory)
        return {result.op for value in awaited for result in self.results[value]}

    def end_launch(self, launch: int, deferred: list[Ref]) -> None:
        """`deferred` has been seen, but is still to be tried."""
        self.end_round(launch, list(self.last), deferred)

    def end_round(self, launch: int, values: Iterable[Value], deferred: list[Ref]) -> None:
        """This launch has shown all that it has of these values."""
        for value in values:
            if value in self.last and self.last[value] <= launch:
                self._retire(value)
        self.deferred = deferred
        self.forget_unneeded()

    def forget_unneeded(self) -> None:
        waiting = [v for v in self.last if any(r not in self.whole for r in self.results[v])]
        refs = [result.ref for value in waiting for result in self.results[value]]
        if not self.visit:
            self.trials.known.keep_for(ref.storage for ref in (*refs, *self.kept, *self.deferred))
        inner = (self.lowered.refs.get(value) for value in waiting)
        self.lowered.known.keep_for(ref.storage for ref in inner if ref)

    def awaited(self) -> set[Storage]:
        """The storages that have results still to be tried."""
        coming = (result.ref for value in self.last for result in self.results[value])
        return {ref.storage for ref in (*coming, *self.deferred)}

    def _retire(self, value: Value) -> None:
        del self.last[value]
        for result in self.results[value]:
            self.trials.references.let_go(result.ref)
            if result in self.whole:
                self.whole[result] = None
        if ref := self.inner_ref(value):
            self.lowered.references.let_go(ref)
