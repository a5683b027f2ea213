"""The examining pass: shows diverge each compiled tensor beside its references."""

import dataclasses
import functools
import itertools
from typing import Any

import torch

from .. import channel, devices, native, places, tensors
from ..channel import Message, UnsupportedError
from ..kernels.relaunch import Observation, Run
from ..reference import precisions, record, sandbox
from ..reference.eager_run import Backward, Inputs, Seed
from ..reference.evaluate import References
from ..reference.local import CompiledValues, Local, Patch
from ..reference.program import Ref, defined_elements
from ..reference.real_results import Matcher
from ..reference.record import Result
from ..shadow import plan
from ..shadow.plan import Value
from . import outcome, trial
from .outcome import Outcome, Output
from .trial import Subject, Trials

# By phase (True for a backward), role and position: the elements that are defined in an output
# that is partly uninitialised.
Defined = dict[tuple[bool, str, int], Any]


def _without_uninitialised(observation: Observation, ref: Ref) -> Observation | None:
    defined = defined_elements(ref)
    if defined is None:
        return observation
    seen = defined if observation.seen is None else defined & observation.seen
    return dataclasses.replace(observation, seen=seen) if seen.any() else None


def _preference(observation: Observation) -> tuple[bool, bool, int]:
    unseen = (
        0 if observation.seen is None else int(observation.seen.numel() - observation.seen.sum())
    )
    return not observation.stored, observation.reader is not None, unseen


class Examination:
    """The references of one call. They outlive its forward, for its backward."""

    def __init__(self, module: Any, inputs: Inputs, seeds: list[Seed]) -> None:
        self.inputs = inputs
        self.eager = record.record_eager(module, inputs, seeds)
        self.trials = Trials(References())
        self.defined: Defined = {}
        self.trials.draws.offers = {op: [] for op in self.eager.random_ops}
        names = map(places.input_name, module.graph.find_nodes(op="placeholder"))
        for name, ref in zip(names, self.eager.inputs_before, strict=False):
            self.trials.name_input(name, ref)

    def begin_backward(self, given: Backward) -> None:
        if self.eager.backward_failure:
            raise self.eager.backward_failure
        for at, (ref, tangent) in enumerate(zip(self.eager.tangents, given.tangents, strict=True)):
            self.trials.name_input(f"gradient_{at}", ref)
            zeros = torch.zeros(ref.storage.length, dtype=ref.dtype, device=ref.storage.device)
            ref.storage.given = (
                zeros if tangent is None else precisions.laid_out(tangent, ref, zeros)
            )
        matcher = Matcher(given.calls, self.inputs.calls)
        for custom in self.eager.customs[True]:
            if custom.target is custom.step.target:
                tensors = [*map(self.trials.references.eager.tensor, custom.arguments)]
                custom.match = matcher.take(custom.signature, tensors)

    def in_float64(self, keys: list[tuple[str, int]], *, backward: bool) -> dict[Any, Any]:
        """Some outputs, each named by its role and position. One that has no tensor is None."""
        outputs = outcome.outputs_of(self.eager, backward=backward)
        refs = {(o.role, o.position): o.ref for o in outputs if (o.role, o.position) in keys}
        references = self.trials.references
        references.wanted.update(ref.storage for ref in refs.values())
        return {key: references.float64.tensor(refs[key]) if key in refs else None for key in keys}

    def examine(
        self, place: Message, run: Run | None, received: Outcome | None, *, later: bool
    ) -> Message:
        """Returns diverge's last request. Without an outcome, this only prepares for a backward."""
        request = channel.ask("examine", later=later, **place)
        with devices.judging(run.code.generated_kinds() if run else set()):
            request = _Pass(self, place, run).run(received, all_twins=request["all_twins"])
        self.trials.end_pass()
        return request


class _Pass:
    """One phase of an examination."""

    def __init__(self, examination: Examination, place: Message, run: Run | None) -> None:
        self.inputs = examination.inputs
        self.eager = examination.eager
        self.defined = examination.defined
        self.trials = examination.trials
        self.references = self.trials.references
        self.place = place
        self.backward: bool = place["backward"]
        self.kernels = run
        self.plan = run.code.plan if run else None
        self.outputs = outcome.outputs_of(self.eager, backward=self.backward)
        self.outputs_due = len(self.outputs)
        self.symbols = self.plan.bind_symbols(run.inputs) if run and self.plan else {}

        # The lowered graph's program, and the results of ops as that program has them.
        self.inner = References()
        self.inner_refs: dict[Value, Ref] = {}
        self.inner_known = CompiledValues()

        self.results: dict[Value, list[Result]] = {}
        self.in_memory: set[Value] = set()
        # For each value still to be seen, the last launch that can show it.
        self.last: dict[Value, int] = {}
        self.seen: set[Value] = set()
        self.passed_by: set[Value] = set()
        self.deferred: list[tuple[Result, list[Observation]]] = []
        # What was seen whole. A result's data is kept while kernels may still read it.
        self.whole: dict[Result | Value, Any] = {}

    def run(self, received: Outcome | None, *, all_twins: bool) -> Message:
        self.references.wanted.update(output.ref.storage for output in self.outputs)
        if self.kernels and self.plan:
            with channel.attempting("the values inside it", **self.place):
                self._prepare(self.kernels, self.plan)
                self.kernels.relaunch(self.place, self, all_twins=all_twins)
                self.last.clear()
                self._show_results([])
        shown = self._show_outcome(received) if received else {}
        results = [r for r in self.eager.ordered if r.backward == self.backward]
        values = self.plan.computed_values() if self.plan else []
        request = channel.ask(
            "examined",
            outputs=self.outputs_due if received else None,
            ops=list(dict.fromkeys(result.op for result in results)),
            unreached=sorted({r.op for r in results} - self._checked_ops(results)),
            values=len(values),
            values_seen=len(self.seen.intersection(values)),
        )
        while request["do"] == "carry":
            request = self.trials.carry(request, shown)
        return request

    def _checked_ops(self, results: list[Result]) -> set[int]:
        return {result.op for result in results if result.ref.storage in self.trials.reached}

    def _prepare(self, run: Run, lowered: plan.Plan) -> None:
        self.inner_refs = record.record_lowered(lowered, run.inputs, run.settings, run.calls)
        self.last = run.code.last_launches()
        self.in_memory = {stored.value for stored in itertools.chain(*lowered.boundaries)}
        for value in self.last:
            found = (self.eager.results.get(key) for key in value.keys)
            self.results[value] = list(dict.fromkeys(filter(None, found)))
            self.references.wanted.update(result.ref.storage for result in self.results[value])
            if ref := self._inner_ref(value):
                self.inner.wanted[ref.storage] += 1

    @functools.cached_property
    def surviving_ops(self) -> set[int] | None:
        """The ops whose results are in the lowered graph; None if that is not known."""
        if self.plan is None:
            return None
        keys = (key for value in self.plan.values.values() for key in value.keys)
        return {result.op for key in keys if (result := self.eager.results.get(key))}

    def _inner_ref(self, value: Value) -> Ref | None:
        """A value is shown as an inner one if it is computed, and is no op's result."""
        ref = self.inner_refs.get(value)
        if not ref or self.results[value] or value.keys or not ref.storage.step:
            return None
        return ref

    def _expected(self, buffer: Observation) -> Any:
        """What eager makes of a buffer's inputs, as the compiled side had them; None if unknown."""
        ref, known = self.inner_refs.get(buffer.value), self.inner_known
        if results := self.results[buffer.value]:
            ref, known = results[0].ref, self.trials.known
        if ref is None or defined_elements(ref) is not None:
            return None
        return Local(precisions.EAGER, known, "seen", ref.storage).tensor(ref)

    def clears(self, buffers: list[Observation]) -> bool:
        with native.describing() as describe:
            pairs = [[describe(b.data), describe(self._expected(b))] for b in buffers]
            return bool(channel.ask("screen", pairs=pairs)["cleared"])

    def show(self, launch: int, observations: list[Observation], passed_by: set[Value]) -> None:
        self.passed_by |= passed_by
        by_value: dict[Value, list[Observation]] = {}
        for observation in sorted(observations, key=_preference):
            by_value.setdefault(observation.value, []).append(observation)
        self.seen.update(by_value)
        for value, (best, *_) in by_value.items():
            with channel.attempting("a value inside an op", op=value.op, **self.place):
                self._show_inner(best)
        self._show_results(
            [(result, seen) for value, seen in by_value.items() for result in self.results[value]]
        )
        for value in [value for value, last in self.last.items() if last <= launch]:
            self._retire(value)
        self._forget()

    def _show_results(self, fresh: list[tuple[Result, list[Observation]]]) -> None:
        """A result waits for those before it that a later kernel will show, as when a pass has
        made it an input of the graph."""
        ready, self.deferred = [*self.deferred, *fresh], []
        awaited = self.last.keys() - self.seen - (self.passed_by - self.in_memory)
        coming = {result.op for value in awaited for result in self.results[value]}
        for result, observations in sorted(ready, key=lambda pair: pair[0].order):
            with channel.attempting("an op's result", op=result.op, **self.place):
                own = None if result.is_view else result.ref.storage
                steps = Local(precisions.EAGER, self.trials.known, "seen", own).unseen_steps(
                    result.ref
                )
                if any(step.op in coming and step.op != result.op for step in steps):
                    kept = [dataclasses.replace(s, data=s.data.clone()) for s in observations]
                    self.deferred.append((result, kept))
                    coming.add(result.op)
                else:
                    self._show_result(result, observations)

    def _retire(self, value: Value) -> None:
        del self.last[value]
        for result in self.results[value]:
            self.references.let_go(result.ref)
            if result in self.whole:
                self.whole[result] = None
        if ref := self._inner_ref(value):
            self.inner.let_go(ref)

    def _forget(self) -> None:
        waiting = [v for v in self.last if any(r not in self.whole for r in self.results[v])]
        refs = [result.ref for value in waiting for result in self.results[value]]
        refs += [output.ref for output in self.outputs] + [r.ref for r, _ in self.deferred]
        if not self.backward:
            refs += [result.ref for result in self.eager.ordered if result.backward]
            refs += filter(None, self.eager.gradients)
        self.trials.known.keep_for(ref.storage for ref in refs)
        inner = (self.inner_refs.get(value) for value in waiting)
        self.inner_known.keep_for(ref.storage for ref in inner if ref)

    def _describe(self, observation: Observation) -> Message:
        return {
            "value": observation.value.node.name,
            "launch": observation.launch,
            "stored": observation.stored,
            "in_memory": observation.stored or observation.value in self.in_memory,
            "trusted": observation.trusted,
            "variable": observation.variable,
            "reader": observation.reader.op if observation.reader else None,
        }

    def _show_inner(self, observation: Observation) -> None:
        value = observation.value
        ref = self.inner_refs.get(value)
        if ref is None or value in self.whole or tuple(observation.data.shape) != ref.sizes:
            return
        if observation.seen is None:
            self.whole[value] = None
        is_draw = bool(ref.storage.step and ref.storage.step.random)
        self.trials.draws.offer(observation, is_draw=is_draw)
        if is_draw:
            # The lowered graph, run eagerly, draws from another stream. It follows the kernel's.
            self.inner.pin(ref, observation.data, observation.seen)
            return
        defined = _without_uninitialised(observation, ref)
        if defined and self._inner_ref(value) and value.op is not None:
            fields = {**self._describe(observation), "kind": "inner", "op": value.op}
            tensors = {"compiled": observation.data, "seen": defined.seen, **self.inner.of(ref)}
            trial.show("tensor", fields, **tensors)

    def _show_result(self, result: Result, observations: list[Observation]) -> None:
        ref = result.ref
        for observation in observations:
            defined = _without_uninitialised(observation, ref)
            if defined is None or tuple(observation.data.shape) != ref.sizes:
                continue
            step = ref.storage.step
            fields = {
                **self._describe(observation),
                "op": result.op,
                "order": result.order,
                "view": result.is_view,
                "selects": result.is_view and result.selects,
                "writer": step.op if step else None,
            }
            written = self.whole.get(result)
            if result not in self.whole and observation is observations[0]:
                self._try_result(result, defined, fields)
            elif observation.reader and written is not None:
                tensors = {"compiled": observation.data, "seen": defined.seen, "written": written}
                tensors.update(self.references.of(ref))
                trial.show("tensor", {**fields, "kind": "read"}, **tensors)

    def _try_result(self, result: Result, observation: Observation, fields: Message) -> None:
        value, ref = observation.value, result.ref
        data = observation.data.clone(memory_format=torch.contiguous_format)
        inner = self.inner_refs.get(value)
        local = Local(precisions.EAGER, self.inner_known, "seen", inner.storage if inner else None)
        subject = Subject(
            ref,
            data,
            observation.seen,
            observation.stored,
            result.is_view,
            lowered=functools.partial(local.tensor, inner) if inner else None,
        )
        fields = {
            **fields,
            "kind": "result",
            "dtype": [tensors.dtype_name(value.dtype), tensors.dtype_name(ref.dtype)],
            "strides": [value.traced_strides(self.symbols), ref.strides],
            "rewritten": self.plan is not None and self.plan.comes_from_a_pass(value, result.op),
        }
        request = self._try(subject, fields)
        if inner and request.get("adopt"):
            self.inner_known.add(Patch(inner, data, observation.seen, stored=True, id=None))
        if observation.seen is None:
            self.whole[result] = data

    def _try(self, subject: Subject, fields: Message) -> Message:
        return self.trials.run(subject, fields, self.surviving_ops, backward=self.backward)

    def _check_presence(self, received: Outcome) -> None:
        """What only one side has cannot be shown as a pair."""
        for custom in self.eager.customs[self.backward]:
            if not custom.match and not custom.step.makes:
                raise sandbox.never_called(custom.target)
        gradients = (
            zip(received.outputs, self.eager.gradients, strict=True) if self.backward else ()
        )
        for at, (compiled, ref) in enumerate(gradients):
            if (compiled is None) == (ref is None):
                continue
            if (self.references.eager.tensor(ref) if ref else compiled).any():
                side = "eager" if ref else "the compiled code"
                raise UnsupportedError(f"only {side} gives input {at} a gradient")
            self.outputs_due -= ref is not None

    def _show_outcome(self, received: Outcome) -> dict[int, tuple[Ref, Any]]:
        ids: dict[Output, int] = {}
        with channel.attempting("its results", essential=True, **self.place):
            self._check_presence(received)
        for output in self.outputs:
            data, ref = output.compiled(received), output.ref
            if data is None:
                continue
            result = self.eager.by_ref.get(ref)
            fields = {
                "kind": "output",
                "role": output.role,
                "position": output.position,
                "op": result.op if result else ref.storage.step.op if ref.storage.step else None,
                "order": result.order if result else None,
                "listed": result in self.whole or output.role == "argument",
                **dict.fromkeys(("stored", "in_memory", "trusted"), True),
            }
            seen = defined_elements(ref) if tuple(data.shape) == ref.sizes else None
            self.defined[self.backward, output.role, output.position] = seen
            subject = Subject(
                ref, data, seen, stored=True, is_view=True, is_output=True, doubtful=output.doubtful
            )
            with channel.attempting("an output", essential=True, **self.place):
                if (number := self._try(subject, fields).get("id")) is not None:
                    ids[output] = number
        if self.backward:
            outcome.show_backward_forms(self.eager)
        else:
            outcome.show_forms(self.eager, self.inputs, self.kernels, received, ids)
        return {number: (output.ref, output.compiled(received)) for output, number in ids.items()}
