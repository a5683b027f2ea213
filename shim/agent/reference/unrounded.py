"""The lowered graph in float64, where no rounding can hide what a pass or a decomposition did."""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch

from ..channel import UnsupportedError
from ..protocol import Slab
from . import precisions, slabs
from .error_model import NoisyFloat64
from .evaluate import Evaluation
from .local import CompiledValues, Local, Patch
from .precisions import FLOAT64
from .program import Ref, Step, Storage

_FILLS = ("full", "scalar_tensor")
# Of the saved tensors that a backward has read, the forward keeps the latest, up to this.
_RECENT_BYTES = 16 << 20


class _ConstantsMoved(NoisyFloat64):
    """The compiler works out constants in eager's dtypes, and they stay rounded in any other."""

    def moved(self, row: Any, storage: Storage) -> Any:
        if not storage.dtype.is_floating_point:
            return row
        row = self.widen(row, storage)
        return torch.where(
            row == row.round(), row, self.shaken(row, torch.finfo(storage.dtype).eps / 2)
        )

    def call(self, step: Step, args: Any, kwargs: Any, written: list[Any]) -> Any:
        result = FLOAT64.call(step, args, kwargs, written)
        if step.name in _FILLS and result.numel():
            # Each element has the same rounding.
            result.fill_(self.moved(result.flatten()[0], step.outputs()[0]))
        return result


@dataclass(eq=False)
class Unrounded:
    """One phase's lowered graph."""

    constants: set[Storage]
    # What a backward's inputs were in the forward.
    saved: dict[Storage, tuple[Ref, "Counterpart"]]
    outputs: list[Ref]
    # The inputs that it changes, as it leaves them.
    changed: list[Ref]

    def __post_init__(self) -> None:
        self.runs: dict[int, _Run] = {}

    def run(self, sample: int) -> "_Run":
        """Sample 0 is the plain run. The others have the constants moved."""
        if sample not in self.runs:
            self.runs[sample] = _Run(self, sample)
        return self.runs[sample]

    def output_like(self, tensor: Any) -> Ref | None:
        """AOTAutograd adds outputs and moves them, so one is known by its values."""

        def distance(ref: Ref) -> float:
            own = self.run(0).tensor(ref)
            same = (own == tensor) | (own.isnan() & tensor.isnan())
            gap = own.cdouble() - tensor if tensor.is_complex() else own.double() - tensor.double()
            return float(gap.abs().masked_fill(same, 0).nan_to_num(1e30, 1e30).sum())

        alike = [
            ref
            for ref in (*self.outputs, *self.changed)
            if ref.sizes == tuple(tensor.shape) and ref.dtype.is_complex == tensor.is_complex()
        ]
        return min(alike, key=distance, default=None)


@dataclass(frozen=True)
class Counterpart:
    """Where the lowered graph has one of eager's results."""

    graph: Unrounded
    ref: Ref

    def tensor(self, sample: int, slab: Slab | None = None) -> Any:
        return self.graph.run(sample).slab(self.ref, slab)


def _source_of_cast(step: Step) -> Storage | None:
    """For a cast that leaves every element as it is, and where it is, in float64."""
    if step.name != "convert_element_type":
        return None
    old, new = step.arguments[0][0], step.makes[0][1]
    is_wide = all(FLOAT64.dtypes.get(ref.dtype) == torch.float64 for ref in (old, new))
    is_plain = old.is_whole() and new.is_whole()
    is_alike = replace(old, storage=new.storage, dtype=new.dtype) == new
    return old.storage if is_wide and is_plain and is_alike else None


class _Run(Evaluation):
    def __init__(self, graph: Unrounded, sample: int) -> None:
        self.noise = _ConstantsMoved(sample) if sample else None
        kept = {
            r.storage for r in (*graph.outputs, *graph.changed) if not slabs.is_large(r.storage)
        }
        super().__init__(self.noise or FLOAT64, kept.__contains__)
        self.graph = graph
        self.sample = sample
        self.inputs: dict[Storage, Any] = {}
        # What the backward has read, in order, with the bytes of each.
        self.recent: dict[Storage, int] = {}

    def _run(self, step: Step) -> dict[Storage, Any]:
        # Autocast's copy of each weight would take four times the room that it does in the script.
        if source := _source_of_cast(step):
            return {step.outputs()[0]: self.fetch(source)}
        return super()._run(step)

    def saved_tensor(self, ref: Ref) -> Any:
        """A backward reads these from last to first, and seldom comes back to one."""
        self.compute(ref.storage)
        row = self.fetch(ref.storage)
        # Whoever reads it widens the part that it needs.
        tensor = precisions.window(row, ref) if ref.dtype == ref.storage.dtype else self.read(ref)
        self.recent.pop(ref.storage, None)
        while sum(self.recent.values()) > _RECENT_BYTES:
            oldest = next(iter(self.recent))
            del self.recent[oldest]
            self.rows.pop(oldest, None)
        self.recent[ref.storage] = row.nbytes
        return tensor

    def fetch(self, storage: Storage) -> Any:
        if storage in self.graph.saved:
            ref, source = self.graph.saved[storage]
            return precisions.as_row(source.graph.run(self.sample).saved_tensor(source.ref), ref)
        if self.noise and storage in self.graph.constants and storage not in self.inputs:
            self.inputs[storage] = self.noise.moved(super().fetch(storage), storage)
        return self.inputs[storage] if storage in self.inputs else super().fetch(storage)


def _lie_alike(one: Ref, other: Ref) -> bool:
    is_large = slabs.is_large(one.storage) and one.is_whole() and other.is_whole()
    return is_large and replace(one, storage=other.storage) == other


class _OnLowered(Local):
    """It takes from the lowered graph only the slabs that it reads of the `large` storages."""

    def __init__(self, own: Storage, sample: int) -> None:
        super().__init__(FLOAT64, CompiledValues(), "seen", own)
        self.sample = sample
        self.large: dict[Storage, Counterpart] = {}

    def has(self, storage: Storage) -> bool:
        return (storage in self.large and storage is not self.own) or super().has(storage)

    def fetch(self, storage: Storage) -> Any:
        if storage is self.own or (source := self.large.get(storage)) is None:
            return super().fetch(storage)
        return precisions.as_row(source.tensor(self.sample), source.ref)

    def read_part(self, ref: Ref) -> Any:
        if ref.storage is self.own or (source := self.large.get(ref.storage)) is None:
            return super().read_part(ref)
        parts = slabs.Parts(source.graph.run(self.sample))
        return parts.tensor(replace(ref, storage=source.ref.storage))


@dataclass(frozen=True)
class Rewrite:
    """One op as the lowered graph has it, and as eager has it."""

    ref: Ref
    lowered: Counterpart
    # Eager's results that the op starts from, and which of their elements it takes from there.
    starts: list[tuple[Ref, Any, Counterpart | None]]

    def eager(self, sample: int, slab: Slab | None = None) -> Any:
        """Eager's op, on the lowered graph's values of its inputs."""
        local = _OnLowered(self.ref.storage, sample)
        for ref, seen, counterpart in self.starts:
            if counterpart is None:
                raise UnsupportedError("the lowered graph lacks one of its inputs")
            if slab and seen is None and _lie_alike(ref, counterpart.ref):
                local.large[ref.storage] = counterpart
            else:
                local.known.add(Patch(ref, counterpart.tensor(sample), seen, stored=True, id=None))
        steps, result = local.steps(self.ref), local.slab(self.ref, slab)
        if any(step.stays_narrow for step in steps):
            raise UnsupportedError("eager cannot run it in float64")
        return result

    def residual(self, sample: int, slab: Slab | None) -> Any:
        eager = self.eager(sample, slab)
        return self.lowered.tensor(sample, slab) - eager


class Mended(_Run):
    """The lowered graph, less the difference that some of its ops make beside eager's."""

    def __init__(self, rewrites: list[Rewrite]) -> None:
        super().__init__(rewrites[0].lowered.graph, 0)
        self.changes = [(r.lowered.ref, r.eager(0), r.lowered.tensor(0)) for r in rewrites]

    def finish(self, storage: Storage, row: Any) -> Any:
        for ref, eager, lowered in self.changes:
            if ref.storage is storage:
                row = self.precision.widen(row, storage)
                mended = eager.to(row.dtype)
                if row.is_floating_point() or row.is_complex():
                    # Another of them may have changed its inputs.
                    moved = precisions.window(row, ref) - lowered
                    mended = torch.where(moved.abs() < math.inf, mended + moved, mended)
                row = precisions.laid_out(mended, ref, row.clone())
        return row
