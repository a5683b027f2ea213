"""Puts each step of the lowered graph that a kernel computes on trial, in the kernel's arithmetic.

A step is one primitive, and taps give its inputs in float32 even in a kernel for narrow floats. So
its allowance is far smaller than that of the op that it is part of.
"""

import contextlib
import functools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from typing import Any

import torch

from .. import channel, native, protocol
from ..kernels import exact_sum
from ..kernels.large_taps import LargeTaps
from ..kernels.observation import Observation
from ..operators import op_name
from ..reference import precisions, slabs
from ..reference.error_model import InKernel
from ..reference.evaluate import SMALL, steps_behind
from ..reference.local import CompiledValues, Local, Patch
from ..reference.program import Ref, Step, Storage, defined_elements
from ..shadow.plan import SUMS, Slot, TapLine, Value
from .lifetimes import Lifetimes
from .trial import answer_replays

# Gives a sum as the kernels compute it, from terms cut to the quantum with that exponent.
Summer = Callable[[Value, int], Any]
# Taps by the value that read them; or by None, as they were computed.
_ByReader = dict[Value | None, CompiledValues]


class _Inputs(CompiledValues):
    """What one step read. Of the sources that have a storage, the first is believed."""

    def __init__(self, sources: list[CompiledValues]) -> None:
        super().__init__()
        self.sources = sources

    def usable(self, storage: Storage, depth: str, own: Storage | None) -> list[Patch]:
        return next(filter(None, (s.usable(storage, depth, own) for s in self.sources)), [])


@dataclass
class _Shown:
    taps: _ByReader = field(default_factory=lambda: defaultdict(CompiledValues))
    buffers: CompiledValues = field(default_factory=CompiledValues)
    # The best view of each value.
    own: dict[Value, Patch] = field(default_factory=dict)


class _OnOtherTerms(precisions.Float64):
    def __init__(self, step: Step, change: Callable[[Any], Any]) -> None:
        self.step = step
        self.change = change

    def call(self, step: Step, args: Any, kwargs: Any, written: list[Any]) -> Any:
        if step is self.step:
            args, kwargs = (self.change(args[0]), *args[1:]), {**kwargs, "dtype": torch.float64}
        return super().call(step, args, kwargs, written)


def _terms_of(step: Step) -> Ref | None:
    terms = step.arguments[0][0] if step.name in SUMS else None
    return terms if terms and terms.dtype.is_floating_point else None


def _is_made(ref: Ref) -> bool:
    """It is a step's own result, and neither a view nor changed in place."""
    return any(ref == made for _, made in (ref.storage.step.makes if ref.storage.step else ()))


def _fits(data: Any, dtype: Any) -> bool:
    if data.dtype == dtype:
        return True
    parts = (
        data.split(max(1, SMALL * len(data) // data.numel())) if data.numel() > SMALL else [data]
    )
    return all(((part.to(dtype) == part) | part.isnan()).all() for part in parts)


class Steps:
    def __init__(self, lifetimes: Lifetimes, where: protocol.Place, summer: Summer) -> None:
        self.lifetimes = lifetimes
        self.refs = lifetimes.lowered.refs
        self.place = where
        self.summer = summer
        self.order = {value: at for at, value in enumerate(self.refs)}
        self.tried: set[Ref] = set()
        self.in_memory = {self.refs[v].storage for v in lifetimes.in_memory if v in self.refs}
        # The narrow floats that the latest launch computed, and those that needed no rounding.
        self.computed: set[Storage] = set()
        self.never_rounded: set[Storage] = set()
        # The taps of the latest launch, and of the one before it.
        self.latest: _ByReader = {}
        self.earlier: _ByReader = {}
        # While a launch is being shown.
        self.observations: list[Observation] = []
        self.large: LargeTaps | None = None
        self.slots: list[Slot] = []
        self.waiting: list[Value] = []

    def _take(self, observations: list[Observation]) -> _Shown:
        shown = _Shown()
        for each in sorted(observations, key=lambda o: (o.reader is not None, o.stored)):
            ref = self.refs.get(each.value)
            if ref and each.trusted and tuple(each.data.shape) == ref.sizes:
                patch = Patch(ref, each.data, each.seen, each.stored, id=None)
                (shown.buffers if each.stored else shown.taps[each.reader]).add(patch)
                shown.own.setdefault(each.value, patch)
        return shown

    def _try_shown(self, value: Value, shown: _Shown) -> None:
        sources = [shown.taps[value], shown.taps[None], shown.buffers]
        if op_name(value.node.target) in SUMS:
            sources += [self.earlier[key] for key in (value, None) if key in self.earlier]
        with channel.attempting("a step of an op", self.place.where(value.op)):
            self._try(value, shown.own[value], _Inputs([*sources, self.lifetimes.lowered.known]))

    def _with_unknown_inputs(self, lines: list[TapLine]) -> set[Storage]:
        """The steps that may have read other values than the taps show.

        A kernel that stores a narrow float goes on with it unrounded in that loop, and loads it
        rounded in the next. Of a value that both loops make from it, the tap keeps the second.
        """
        made = [
            (self.refs[line.slot.value].storage, line.after)
            for line in lines
            if line.slot.reader is None and line.slot.value in self.refs
        ]
        counts, last = Counter(storage for storage, _ in made), dict(made)
        stored = {s for s in self.computed & self.in_memory if s.dtype in precisions.HALVES}

        def is_made_twice(storage: Storage) -> bool:
            steps = steps_behind([storage], lambda s: s not in self.computed)
            narrow = (read for step in steps for read in step.reads if read in stored)
            return any(counts[storage] > counts[read] for read in narrow)

        twice = {s for s in counts if stored and s not in stored and is_made_twice(s)}
        return {
            result
            for storage in twice
            for step in storage.readers
            for result in step.outputs()
            if not step.is_pointwise or last.get(result, 0) < last[storage]
        }

    def show(
        self, observations: list[Observation], large: LargeTaps | None, lines: list[TapLine]
    ) -> None:
        """Takes what one generated kernel showed. Beside large taps, its steps wait."""
        shown = self._take(observations)
        self.earlier, self.latest = self.latest, shown.taps
        slots = [s for s in large.sizes if s.value in self.refs] if large else []
        values = {*shown.own, *(slot.value for slot in slots)}
        fresh = (self.refs[value] for value in values - self.lifetimes.seen)
        tapped = (self.refs[slot.value].storage for slot in slots if slot.reader is None)
        self.computed = {ref.storage for ref in fresh if _is_made(ref)}
        self.computed.update(shown.taps[None].patches, shown.buffers.patches, tapped)
        self.observations, self.large, self.slots = observations, large, slots
        unknown = self._with_unknown_inputs(lines)
        for value in sorted(values, key=self.order.__getitem__):
            if self.refs[value].storage not in unknown and self._is_due(value, self.refs[value]):
                self.tried.add(self.refs[value])
                if large:
                    self.waiting.append(value)
                else:
                    self._try_shown(value, shown)

    def _slots_for(self, value: Value) -> list[Slot]:
        step = self.refs[value].storage.step
        assert step is not None
        own = [slot for slot in self.slots if slot.value is value]
        read = [slot for slot in self.slots if slot.reader is value]
        lacking = set(step.reads) - {self.refs[slot.value].storage for slot in read}
        made = [s for s in self.slots if not s.reader and self.refs[s.value].storage in lacking]
        return [*sorted(own, key=lambda slot: slot.reader is not None)[:1], *read, *made]

    def try_waiting(self, ops: Container[int | None]) -> None:
        for value in [value for value in self.waiting if value.op in ops]:
            self.waiting.remove(value)
            fetched = self.large.fetch(self._slots_for(value)) if self.large else []
            if value in (shown := self._take([*fetched, *self.observations])).own:
                self._try_shown(value, shown)
            del fetched, shown

    def end_launch(self, settled: Container[int | None]) -> None:
        """Nothing more will be asked of the steps of the `settled` ops."""
        if self.large:
            with channel.attempting("a step of an op", self.place.where()):
                self.try_waiting({value.op for value in self.waiting if value.op not in settled})
                # A long sum may be begun by one kernel, and finished by the next.
                readers = {slot.reader for slot in self.slots if slot.reader}
                begun = {v for v in readers if op_name(v.node.target) in SUMS and v in self.refs}
                begun = {value for value in begun if self.refs[value] not in self.tried}
                terms = self.large.fetch([slot for slot in self.slots if slot.reader in begun])
                self.latest.update(self._take(terms).taps)
        self.observations, self.large, self.slots, self.waiting = [], None, [], []
        self.earlier = {}

    def _is_due(self, value: Value, ref: Ref) -> bool:
        step = ref.storage.step
        return (
            step is not None
            and value.op is not None
            and value not in self.lifetimes.seen
            and ref not in self.tried
            and ref.dtype.is_floating_point
            and _is_made(ref)
            and not (step.random or step.needs_sandbox)
            and defined_elements(ref) is None
        )

    def _is_read_as_shown(self, storage: Storage, inputs: _Inputs) -> bool:
        """A kernel that rounds a value to a narrow float may still use it as it was before."""
        shown = inputs.usable(storage, "seen", None)
        if storage.dtype not in precisions.HALVES or storage.given is not None:
            return True
        if all(_fits(patch.data, storage.dtype) for patch in shown):
            return bool(shown) and (storage in self.never_rounded or storage not in self.computed)
        return storage in inputs.sources[0].patches or storage not in self.in_memory

    def _try(self, value: Value, compiled: Patch, inputs: _Inputs) -> None:
        ref, step = compiled.ref, compiled.ref.storage.step
        assert step is not None
        unrounded = {s for s in step.reads if self._is_read_as_shown(s, inputs)}

        def local(precision: precisions.Precision) -> Local:
            return Local(precision, inputs, "seen", ref.storage)

        in_float32 = None
        # If this fails, diverge asks for it again, and then hears why.
        with contextlib.suppress(Exception):
            in_float32 = local(precisions.NumbersRounded()).tensor(ref)
            if _fits(in_float32, ref.dtype) and unrounded.issuperset(step.reads):
                self.never_rounded.add(ref.storage)
        terms = _terms_of(step)
        # Its exact value is known only if its terms are.
        if terms and (
            terms.storage not in unrounded or local(precisions.EAGER).unseen_steps(ref) != [step]
        ):
            terms = None
        count = math.prod(terms.sizes) // math.prod(ref.sizes) if terms and all(ref.sizes) else 0

        @functools.cache
        def summed(*, emptied: bool) -> Any:
            if emptied:
                return self.summer(value, exact_sum.HUGE_EXPONENT)
            magnitude = local(_OnOtherTerms(step, torch.abs)).tensor(ref)
            # A mean is a sum that is then divided.
            scale = count if step.name == "mean" else 1
            exponent = exact_sum.exponent_for(float(magnitude.max()) * scale, value.dtype)
            cut = functools.partial(exact_sum.cut, exponent=exponent)
            exact = local(_OnOtherTerms(step, cut)).tensor(ref)
            return self.summer(value, exponent).double() - exact

        def replay(asked: protocol.Replay, slab: protocol.Slab | None) -> Any:
            if asked.precision in ("emptied", "residual"):
                return slabs.of_tensor(summed(emptied=asked.precision == "emptied"), slab)
            if asked.precision == "noisy":
                return local(InKernel(asked.sample, step, unrounded)).slab(ref, slab)
            if asked.precision == "float64":
                return local(precisions.FLOAT64).slab(ref, slab)
            if in_float32 is None:
                return local(precisions.NumbersRounded()).slab(ref, slab)
            return slabs.of_tensor(in_float32, slab)

        data = compiled.data.to(ref.dtype)
        with native.describing() as describe:
            message = protocol.Tensor(
                kind="inner",
                op=value.op,
                order=None,
                origin=None,
                result=None,
                output=None,
                step=protocol.StepFacts(count),
                region=None,
                compiled=describe(data),
                seen=describe(compiled.seen),
                eager=describe(None if in_float32 is None else in_float32.to(ref.dtype)),
                float64=0,
                written=0,
                candidate=None,
                slab=slabs.plan(ref, [ref.storage, *step.reads], [local(precisions.FLOAT64)]),
            )
            answer_replays(channel.ask(message), replay, (data, compiled.seen))
