"""The examining pass: shows diverge each compiled tensor beside its references."""

import dataclasses
import itertools
from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch

from . import channel, lanes, memory, native, references
from .channel import Message
from .kernels import Run, Sighting
from .lanes import Evaluation
from .plan import Value
from .program import UNINITIALISED, Ref, Storage
from .references import Inputs, Result, Seed


@dataclass(frozen=True)
class Outcome:
    """What the real pass gave. For a backward, `outputs` has each input's gradient."""

    outputs: list[Any]
    inputs: list[Any]


class References:
    """A program's tensors in eager's precision and in float64."""

    def __init__(self) -> None:
        self.wanted: Counter[Storage] = Counter()
        self.eager = Evaluation(lanes.EAGER, lambda storage: self.wanted[storage] > 0)
        self.float64 = Evaluation(lanes.FLOAT64, self.eager.wanted)

    def of(self, ref: Ref) -> dict[str, Any]:
        inexact = ref.dtype.is_floating_point or ref.dtype.is_complex
        return {
            "eager": self.eager.tensor(ref),
            "float64": self.float64.tensor(ref) if inexact else None,
        }

    def let_go(self, ref: Ref) -> None:
        self.wanted[ref.storage] -= 1
        self.eager.release([ref.storage])
        self.float64.release([ref.storage])

    def replace(self, storage: Storage, row: Any) -> None:
        storage.given = row
        self.eager.forget_after(storage)
        self.float64.forget_after(storage)


def _defined(storage: Storage) -> Any:
    """Which elements have been written since `torch.empty`; None for a storage not from there."""
    writes = []
    while storage.step and storage.step.name not in UNINITIALISED:
        old = [old for old, new in storage.step.writes if new is storage]
        if not old or any(ref.is_whole() or ref.dtype != storage.dtype for ref in old):
            return None
        writes += old
        storage = old[0].storage
    if not storage.step:
        return None
    defined = torch.zeros(storage.length, dtype=torch.bool, device=storage.device)
    for ref in writes:
        defined.as_strided(ref.sizes, ref.strides, ref.offset).fill_(True)
    return defined


def _without_uninitialised(sighting: Sighting, ref: Ref) -> Sighting | None:
    defined = _defined(ref.storage) if ref.dtype == ref.storage.dtype else None
    if defined is None:
        return sighting
    seen = defined.as_strided(ref.sizes, ref.strides, ref.offset)
    seen = seen if sighting.seen is None else seen & sighting.seen
    return dataclasses.replace(sighting, seen=seen) if seen.any() else None


def _preference(sighting: Sighting) -> tuple[bool, bool, int]:
    unseen = 0 if sighting.seen is None else int(sighting.seen.numel() - sighting.seen.sum())
    return not sighting.stored, sighting.reader is not None, unseen


class Examination:
    """The references of one call. They outlive its forward, for its backward."""

    def __init__(self, module: Any, inputs: Inputs, seeds: list[Seed]) -> None:
        self.inputs = inputs
        self.eager = references.record_eager(module, inputs, seeds)
        self.references = References()
        self.ids = itertools.count()

    def give_tangents(self, tangents: list[Any]) -> None:
        if self.eager.backward_failure:
            raise self.eager.backward_failure
        for ref, tangent in zip(self.eager.tangents, tangents, strict=True):
            zeros = torch.zeros(ref.storage.length, dtype=ref.dtype, device=ref.storage.device)
            ref.storage.given = zeros if tangent is None else lanes.laid_out(tangent, ref, zeros)

    def examine(self, place: Message, run: Run | None, outcome: Outcome | None) -> None:
        channel.ask("examine", **place)
        _Pass(self, place, run).run(outcome)


class _Pass:
    """One phase of an examination."""

    def __init__(self, examination: Examination, place: Message, run: Run | None) -> None:
        self.examination = examination
        self.eager = examination.eager
        self.references = examination.references
        self.place = place
        self.backward = place["backward"]
        self.kernels = run
        self.inner = References()
        self.inner_refs: dict[Value, Ref] = {}
        self.results: dict[Value, list[Result]] = {}
        self.last: dict[Value, int] = {}
        # For each result or inner value seen whole: what it was, while it may still be read.
        self.written: dict[Result | Value, Any] = {}
        self.shown: set[Result | Value] = set()
        self.in_memory: set[Value] = set()
        self.outputs = self._outputs()

    def _outputs(self) -> list[tuple[str, int, Ref]]:
        eager = self.eager
        if self.backward:
            return [("gradient", at, ref) for at, ref in enumerate(eager.gradients) if ref]
        changed = zip(eager.inputs_before, eager.inputs_after, strict=True)
        return [
            *(("output", at, ref) for at, ref in enumerate(eager.outputs) if ref),
            *(("input", at, new) for at, (old, new) in enumerate(changed) if new and new != old),
        ]

    def _prepare(self, run: Run) -> None:
        plan = run.code.plan
        if plan is None:
            return
        self.inner_refs = references.record_lowered(plan, run.inputs, run.settings)
        self.last = run.code.last_sightings()
        self.in_memory = {stored.value for stored in itertools.chain(*plan.checkpoints)}
        for value in self.last:
            found = (self.eager.results.get(key) for key in value.keys)
            self.results[value] = list(dict.fromkeys(filter(None, found)))
            self.references.wanted.update(result.ref.storage for result in self.results[value])
            if ref := self._inner_ref(value):
                self.inner.wanted[ref.storage] += 1

    def _inner_ref(self, value: Value) -> Ref | None:
        """A value is shown as an inner one if it is no op's result and more than a view."""
        ref = self.inner_refs.get(value)
        is_view = getattr(value.node.target, "is_view", False)
        if not ref or self.results[value] or is_view or not ref.storage.step or value.op is None:
            return None
        return ref

    def run(self, outcome: Outcome | None) -> None:
        self.references.wanted.update(ref.storage for _, _, ref in self.outputs)
        if self.kernels:
            with channel.attempting("the values inside it", **self.place):
                self._prepare(self.kernels)
                self.kernels.replay(self.place, self._after_launch)
        if outcome:
            self._show_outcome(outcome)
        results = [r for r in self.eager.by_ref.values() if r.backward == self.backward]
        plan = self.kernels.code.plan if self.kernels else None
        values = [value for value in plan.values.values() if value.worth_seeing] if plan else []
        values = [value for value in values if value.node.op == "call_function"]
        channel.ask(
            "examined",
            ops=list(dict.fromkeys(result.op for result in results)),
            values=len(values),
            values_seen=sum(value in self.shown for value in values),
        )

    def _after_launch(self, launch: int, sightings: list[Sighting]) -> None:
        by_value: dict[Value, list[Sighting]] = {}
        for sighting in sorted(sightings, key=_preference):
            by_value.setdefault(sighting.value, []).append(sighting)
        self.shown.update(by_value)
        for value, (best, *_) in by_value.items():
            if (ref := self._inner_ref(value)) and value not in self.written:
                with channel.attempting("a value inside an op", op=value.op, **self.place):
                    self._show_inner(best, ref)
        pairs = [(result, value) for value in by_value for result in self.results[value]]
        for result, value in sorted(pairs, key=lambda pair: pair[0].order):
            with channel.attempting("an op's result", op=result.op, **self.place):
                self._show_result(result, by_value[value])
        for value in [value for value, last in self.last.items() if last <= launch]:
            self._retire(value)

    def _retire(self, value: Value) -> None:
        del self.last[value]
        for result in self.results[value]:
            self.references.let_go(result.ref)
            if result in self.written:
                self.written[result] = None
        if ref := self._inner_ref(value):
            self.inner.let_go(ref)

    def _describe(self, sighting: Sighting) -> Message:
        return {
            "id": next(self.examination.ids),
            "value": sighting.value.node.name,
            "dtype": str(sighting.value.dtype).removeprefix("torch."),
            "launch": sighting.launch,
            "stored": sighting.stored,
            "in_memory": sighting.stored or sighting.value in self.in_memory,
            "trusted": sighting.trusted,
            "reader": sighting.reader.op if sighting.reader else None,
        }

    def _show(self, fields: Message, **tensors: Any) -> Message:
        with native.describing() as describe:
            return channel.ask("tensor", **fields, **{k: describe(t) for k, t in tensors.items()})

    def _show_inner(self, sighting: Sighting, ref: Ref) -> None:
        if sighting.seen is None:
            self.written[sighting.value] = None
        if ref.storage.step and ref.storage.step.random:
            # The lowered graph, run eagerly, draws from another stream. It follows the kernel's.
            if ref.is_whole():
                data = sighting.data.to(ref.dtype)
                self.inner.replace(ref.storage, lanes.laid_out(data, ref))
        elif defined := _without_uninitialised(sighting, ref):
            fields = {**self._describe(sighting), "kind": "inner", "op": sighting.value.op}
            self._show(fields, compiled=sighting.data, seen=defined.seen, **self.inner.of(ref))

    def _show_result(self, result: Result, sightings: list[Sighting]) -> None:
        ref = result.ref
        for sighting in sightings:
            first = result not in self.written and sighting is sightings[0]
            written = self.written.get(result)
            if not first and (sighting.reader is None or written is None):
                continue
            defined = _without_uninitialised(sighting, ref)
            if defined is None or tuple(sighting.data.shape) != ref.sizes:
                continue
            fields = {
                **self._describe(sighting),
                "kind": "result" if first else "read",
                "op": result.op,
                "order": result.order,
                "view": result.is_view,
                "writer": ref.storage.step.op if ref.storage.step else None,
            }
            data = sighting.data.clone(memory_format=torch.contiguous_format)
            tensors = {"compiled": data, "seen": defined.seen, "written": written}
            self._show(fields, **tensors, **self.references.of(ref))
            self.shown.add(result)
            if first and sighting.seen is None:
                self.written[result] = data

    def _show_outcome(self, outcome: Outcome) -> None:
        for role, at, ref in self.outputs:
            data = (outcome.inputs if role == "input" else outcome.outputs)[at]
            if not memory.is_plain(data):
                continue
            result = self.eager.by_ref.get(ref)
            maker = ref.storage.step.op if ref.storage.step else None
            fields = {
                "id": next(self.examination.ids),
                "kind": "output",
                "role": role,
                "position": at,
                "op": result.op if result else maker,
                "order": result.order if result else None,
                "dtype": str(data.dtype).removeprefix("torch."),
                "stored": True,
                "in_memory": True,
                "trusted": True,
            }
            with channel.attempting("an output", essential=True, **self.place):
                self._show(fields, compiled=data, **self.references.of(ref))
