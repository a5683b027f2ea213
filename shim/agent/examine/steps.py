"""Puts each step of the lowered graph that a kernel computes on trial, in the kernel's arithmetic.

A step is one primitive, and taps give its inputs in float32 even in a kernel for narrow floats. So
its allowance is far smaller than that of the op that it is part of.
"""

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch

from .. import channel, native, protocol
from ..kernels import exact_sum
from ..kernels.observation import Observation
from ..operators import op_name
from ..reference import precisions
from ..reference.error_model import InKernel
from ..reference.local import CompiledValues, Local, Patch
from ..reference.program import Ref, Step, Storage, defined_elements
from ..shadow.plan import SUMS, Value
from .lifetimes import Lifetimes
from .trial import answer_replays

# Gives a sum as the kernels compute it, from terms cut to the quantum with that exponent.
Summer = Callable[[Value, int], Any]


class _Inputs(CompiledValues):
    """What one step read. Of the sources that have a storage, the first is believed."""

    def __init__(self, sources: list[CompiledValues]) -> None:
        super().__init__()
        self.sources = sources

    def usable(self, storage: Storage, depth: str, own: Storage | None) -> list[Patch]:
        return next(filter(None, (s.usable(storage, depth, own) for s in self.sources)), [])


def _terms_of(step: Step) -> Ref | None:
    terms = step.arguments[0][0] if step.name in SUMS else None
    return terms if terms and terms.dtype.is_floating_point else None


def _is_made(ref: Ref) -> bool:
    """It is a step's own result, and neither a view nor changed in place."""
    return any(ref == made for _, made in (ref.storage.step.makes if ref.storage.step else ()))


def _fits(data: Any, dtype: Any) -> bool:
    return bool(((data.to(dtype) == data) | data.isnan()).all())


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
        # The latest launch's taps, by the value that read them; or by None, as they were computed.
        self.taps: dict[Value | None, CompiledValues] = {}

    def show(self, observations: list[Observation]) -> None:
        """Takes what one generated kernel showed."""
        # A long sum may be begun by one kernel, and finished by the next.
        earlier, self.taps = self.taps, defaultdict(CompiledValues)
        buffers = CompiledValues()
        own: dict[Value, Patch] = {}
        for each in sorted(observations, key=lambda o: (o.reader is not None, o.stored)):
            ref = self.refs.get(each.value)
            if ref and each.trusted and tuple(each.data.shape) == ref.sizes:
                patch = Patch(ref, each.data, each.seen, each.stored, id=None)
                (buffers if each.stored else self.taps[each.reader]).add(patch)
                own.setdefault(each.value, patch)
        fresh = (p.ref for v, p in own.items() if v not in self.lifetimes.seen)
        made = (ref.storage for ref in fresh if _is_made(ref))
        self.computed = {*made, *self.taps[None].patches, *buffers.patches}
        for value in sorted(own, key=self.order.__getitem__):
            if self._is_due(value, own[value].ref):
                self.tried.add(own[value].ref)
                sources = [self.taps[value], self.taps[None], buffers]
                if op_name(value.node.target) in SUMS:
                    sources += [earlier[key] for key in (value, None) if key in earlier]
                with channel.attempting("a step of an op", self.place.where(value.op)):
                    self._try(value, own[value], _Inputs([*sources, self.lifetimes.lowered.known]))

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

    def _is_read_as_shown(self, storage: Storage, reader: Value, inputs: _Inputs) -> bool:
        """A kernel that rounds a value to a narrow float may still use it as it was before."""
        shown = inputs.usable(storage, "seen", None)
        if storage.dtype not in precisions.HALVES or storage.given is not None:
            return True
        if all(_fits(patch.data, storage.dtype) for patch in shown):
            return bool(shown) and (storage in self.never_rounded or storage not in self.computed)
        return storage in self.taps[reader].patches or storage not in self.in_memory

    def _try(self, value: Value, compiled: Patch, inputs: _Inputs) -> None:
        ref, step = compiled.ref, compiled.ref.storage.step
        assert step is not None
        unrounded = {s for s in step.reads if self._is_read_as_shown(s, value, inputs)}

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

        def replay(asked: protocol.Replay) -> Any:
            if asked.precision == "emptied":
                return self.summer(value, exact_sum.HUGE_EXPONENT)
            if asked.precision == "residual":
                assert terms is not None
                return self._residual(value, step, local(precisions.FLOAT64).tensor(terms))
            if asked.precision == "noisy":
                return local(InKernel(asked.sample, step, unrounded)).tensor(ref)
            if asked.precision == "float64":
                return local(precisions.FLOAT64).tensor(ref)
            return (
                local(precisions.NumbersRounded()).tensor(ref) if in_float32 is None else in_float32
            )

        with native.describing() as describe:
            reply = channel.ask(
                protocol.Tensor(
                    kind="inner",
                    op=value.op,
                    order=None,
                    origin=None,
                    result=None,
                    output=None,
                    step=protocol.StepFacts(count),
                    region=None,
                    compiled=describe(compiled.data.to(ref.dtype)),
                    seen=describe(compiled.seen),
                    eager=describe(in_float32),
                    float64=0,
                    written=0,
                    candidate=None,
                )
            )
        answer_replays(reply, replay)

    def _residual(self, value: Value, step: Step, terms: Any) -> Any:
        args, kwargs = step.arguments[0][1:], {**step.arguments[1], "dtype": torch.float64}
        magnitude = step.target(terms.abs(), *args, **kwargs)
        # A mean is a sum that is then divided.
        scale = terms.numel() // magnitude.numel() if step.name == "mean" else 1
        exponent = exact_sum.exponent_for(float(magnitude.max()) * scale, value.dtype)
        exact = step.target(exact_sum.cut(terms, exponent), *args, **kwargs)
        return self.summer(value, exponent).double() - exact
