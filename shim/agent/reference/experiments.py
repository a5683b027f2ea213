"""Eager runs with one thing changed, to measure what that thing does to the outputs."""

from dataclasses import dataclass, replace
from typing import Any

import torch

from . import precisions
from .evaluate import Evaluation
from .program import Ref, Step, Storage

# After so many elements, the directions in which an input moves begin again. It is a prime.
_PATTERN = 262_139


@dataclass(frozen=True)
class OwnError:
    """An op's compiled result, and eager's on the same inputs."""

    ref: Ref
    compiled: Any
    replayed: Any
    seen: Any

    def signs_alone(self) -> "OwnError":
        compiled = self.compiled.to(self.replayed.dtype)
        alike = (compiled == self.replayed) | (compiled.isnan() & self.replayed.isnan())
        return replace(self, seen=alike if self.seen is None else alike & self.seen)


class WithError(Evaluation):
    """One op errs as its kernel did."""

    def __init__(self, error: OwnError) -> None:
        super().__init__(precisions.EAGER)
        self.error = error

    def finish(self, storage: Storage, row: Any) -> Any:
        error = self.error
        if storage is not error.ref.storage:
            return row
        eager = precisions.window(row, error.ref)
        compiled = error.compiled.to(eager.dtype)
        changed = torch.where(compiled == error.replayed, eager, compiled)
        if eager.is_floating_point() or eager.is_complex():
            gap = compiled - error.replayed
            # Taking the compiled bits where that is possible keeps the sign of a zero or a NaN.
            whole = (eager == error.replayed) | ~gap.isfinite()
            changed = torch.where(whole, compiled, eager + gap)
            # An op that only hands on a NaN or an infinity has made no error.
            same = (compiled == error.replayed) | (compiled.isnan() & error.replayed.isnan())
            as_eager = (eager == error.replayed) | (eager.isnan() & error.replayed.isnan())
            changed = torch.where(same & ~as_eager, eager, changed)
        if error.seen is not None:
            changed = torch.where(error.seen, changed, eager)
        return precisions.laid_out(changed, error.ref, row.clone())


class WithoutRounding(Evaluation):
    """Some steps keep their float16 or bfloat16 results in float32, as their kernels did."""

    def __init__(self, steps: set[Step]) -> None:
        super().__init__(precisions.FLOAT32)
        self.steps = steps

    def finish(self, storage: Storage, row: Any) -> Any:
        return row if storage.step in self.steps else row.to(storage.dtype)


class WithInputsMoved(Evaluation):
    """Each input moves up or down by one unit in the last place. Zeros and infinities stay."""

    def __init__(self) -> None:
        super().__init__(precisions.EAGER)
        self.generator = torch.Generator().manual_seed(0)
        self.directions: dict[Storage, Any] = {}

    def fetch(self, storage: Storage) -> Any:
        row = super().fetch(storage)
        if storage.step or not row.is_floating_point() or row.element_size() == 1:
            return row
        if storage not in self.directions:
            up = torch.rand(min(len(row), _PATTERN), generator=self.generator) < 0.5
            self.directions[storage] = up.to(row.device)
        towards = torch.where(self.directions[storage], torch.inf, -torch.inf).to(row.dtype)
        moved = self.precision.empty(storage)[: len(row)]
        for part, own in zip(row.split(_PATTERN), moved.split(_PATTERN), strict=True):
            torch.nextafter(part, towards[: len(part)], out=own)
            torch.where((part == 0) | ~part.isfinite(), part, own, out=own)
        return moved
