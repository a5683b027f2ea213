"""Computes a slab of a large tensor from slabs of what it is made of, and chooses the slabs."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol

import torch

from .. import internals, tensors
from ..protocol import Slab
from . import axes
from .axes import Axis
from .precisions import Precision
from .program import Ref, Step, Storage

# A storage of so many elements is large. Slabs are chosen to touch about this many in each.
LARGE = 1 << 20
_SLAB = 1 << 18
# Slabs are made fewer until all of them cost at most this many times what the whole would.
_MOST_WASTE = 3
# A slab is followed back through so many steps. What lies before them is computed whole.
_DEEPEST = 24
_NEAR = 4


class Source(Protocol):
    """An Evaluation."""

    precision: Precision

    def has(self, storage: Storage) -> bool: ...
    def is_cuttable(self, storage: Storage) -> bool: ...
    def compute(self, storage: Storage) -> None: ...
    def read_part(self, ref: Ref) -> Any: ...


def is_large(*storages: Storage) -> bool:
    return any(storage.length >= LARGE for storage in storages)


def narrowed(ref: Ref, slab: Slab | None) -> Ref:
    if slab is None:
        return ref
    sizes = (*ref.sizes[: slab.dim], slab.length, *ref.sizes[slab.dim + 1 :])
    return replace(ref, sizes=sizes, offset=ref.offset + slab.start * ref.strides[slab.dim])


def of_tensor(tensor: Any, slab: Slab | None) -> Any:
    return tensor if slab is None else tensor.narrow(slab.dim, slab.start, slab.length)


def _packed(ref: Ref, whole: Ref, slab: Slab) -> Ref:
    """Where `ref` lies in a row that holds only that slab of `whole`."""
    stride = whole.strides[slab.dim]
    line, short = stride * whole.sizes[slab.dim], stride * slab.length
    strides = tuple(s if s % line else s // line * short for s in ref.strides)
    offset = ref.offset // line * short + ref.offset % line - slab.start * stride
    return replace(ref, strides=strides, offset=offset)


def _slab_around(ref: Ref, whole: Ref, dim: int) -> Slab | None:
    """The least slab of `whole` that has all of `ref`, which is another view of its storage."""
    stride, size = whole.strides[dim], whole.sizes[dim]
    if size == 1:
        return None
    line = stride * size
    inner = ((n - 1) * s for n, s in zip(ref.sizes, ref.strides, strict=True) if s % line)
    first = ref.offset % line
    start, end = first // stride, (first + sum(inner)) // stride + 1
    return Slab(dim, start, end - start) if end <= size and end - start < size else None


@dataclass(frozen=True)
class _Cut:
    """One step, for one slab of its results."""

    step: Step
    axis: Axis
    slab: Slab

    def arguments(self) -> list[Any]:
        args = list(self.step.arguments[0])
        for at, dim in self.axis.arguments.items():
            cut = functools.partial(narrowed, slab=replace(self.slab, dim=dim))
            args[at] = [*map(cut, args[at])] if isinstance(args[at], list) else cut(args[at])
        if self.axis.sized:
            args[0] = list(narrowed(self.step.makes[0][1], self.slab).sizes)
        return args

    def reads(self) -> list[Ref]:
        listed = (arg if isinstance(arg, list) else [arg] for arg in self.arguments())
        return [each for items in listed for each in items if isinstance(each, Ref)]

    def results(self) -> Iterator[tuple[int, Ref, Slab]]:
        for position, whole in axes.results(self.step).values():
            if (dim := self.axis.dim_of(position)) is not None:
                yield position, whole, replace(self.slab, dim=dim)


def _cut_for(ref: Ref) -> _Cut | None:
    """The least that the step behind `ref` must compute; None if that is everything."""
    step, cuts = ref.storage.step, []
    if step is None or not axes.is_simple(ref) or ref.storage not in axes.results(step):
        return None
    position, whole = axes.results(step)[ref.storage]
    for axis in axes.axes_of(step):
        dim = axis.dim_of(position)
        if dim is not None and (slab := _slab_around(ref, whole, dim)):
            cuts.append((slab.length / whole.sizes[dim], _Cut(step, axis, slab)))
    return min(cuts, key=lambda pair: pair[0])[1] if cuts else None


def _is_near_large(source: Source, storage: Storage, hops: int = _NEAR) -> bool:
    if source.has(storage) or storage.step is None:
        return False
    reads = storage.step.reads if hops else []
    return is_large(storage, *reads) or any(_is_near_large(source, s, hops - 1) for s in reads)


def _chosen_cut(source: Source, ref: Ref, depth: int) -> _Cut | None:
    """Small tensors are computed whole, and then serve every slab."""
    is_worth = depth < _DEEPEST and _is_near_large(source, ref.storage)
    return _cut_for(ref) if is_worth and source.is_cuttable(ref.storage) else None


class Parts:
    """The parts of tensors that one slab needs. Each is computed once."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.read: dict[Ref, Any] = {}
        self.rows: dict[tuple[Storage, Slab], Any] = {}

    def tensor(self, ref: Ref, depth: int = 0) -> Any:
        cut = _chosen_cut(self.source, ref, depth)
        if cut and ((ref.storage, cut.slab) in self.rows or self.run(cut, depth)):
            place = _packed(ref, axes.results(cut.step)[ref.storage][1], cut.slab)
            row = self.rows[ref.storage, cut.slab]
            return row.as_strided(place.sizes, place.strides, place.offset)
        if ref not in self.read:
            self.source.compute(ref.storage)
            self.read[ref] = self.source.read_part(ref)
        return self.read[ref]

    def run(self, cut: _Cut, depth: int) -> bool:
        """False if the step does not take this precision's dtypes."""
        precision, step = self.source.precision, cut.step
        given = {ref: self.tensor(ref, depth + 1) for ref in cut.reads()}
        args, kwargs = precision.filled(
            step, (tuple(cut.arguments()), step.arguments[1]), given.__getitem__
        )
        changed = [step.arguments[0].index(old) for old, _ in step.writes]
        args = tuple(arg.clone() if at in changed else arg for at, arg in enumerate(args))
        written = [args[at] for at in changed]
        try:
            result = precision.call(step, args, kwargs, written)
        except Exception as error:
            if not precision.may_be_too_wide(error):
                raise
            return False
        leaves = internals.get("leaves")(result) if step.makes else written
        for position, whole, slab in cut.results():
            place = _packed(narrowed(whole, slab), whole, slab)
            made = precision.widen(leaves[position], whole.storage)
            if tuple(made.shape) != place.sizes:
                return False
            if made.stride() != place.strides or made.storage_offset() or made._is_zerotensor():
                made = made.new_empty_strided(place.sizes, place.strides).copy_(made)
            self.rows[whole.storage, slab] = tensors.flat(made)
        return True


def _elements(ref: Ref) -> int:
    return math.prod(n for n, stride in zip(ref.sizes, ref.strides, strict=True) if stride)


def _cost(source: Source, ref: Ref, depth: int, met: set[Any]) -> int:
    """How many elements it takes to compute `ref`."""
    if ref in met:
        return 0
    met.add(ref)
    if cut := _chosen_cut(source, ref, depth):
        return _elements(ref) + sum(_cost(source, read, depth + 1, met) for read in cut.reads())
    return _elements(ref) + _cost_of_whole(source, ref.storage, met)


def _cost_of_whole(source: Source, storage: Storage, met: set[Any]) -> int:
    total, pending = 0, [storage]
    while pending:
        if (step := (own := pending.pop()).step) and step not in met and not source.has(own):
            met.add(step)
            total += own.length + sum(read.length for read in step.reads if source.has(read))
            pending += step.reads
    return total


def _first_slab(
    ref: Ref, dims: list[int], largest: int, whole: int, cost: Callable[[Slab], int]
) -> Slab | None:
    count = math.ceil(largest / _SLAB)
    outermost_first = sorted((d for d in dims if ref.sizes[d] > 1), key=lambda d: -ref.strides[d])
    while count > 1:
        slabs = [Slab(dim, 0, math.ceil(ref.sizes[dim] / count)) for dim in outermost_first]
        costs = {slab: cost(slab) for slab in slabs}
        for slab in sorted(slabs, key=costs.__getitem__):
            if costs[slab] * math.ceil(ref.sizes[slab.dim] / slab.length) <= _MOST_WASTE * whole:
                return slab if 2 * costs[slab] <= whole else None
        count //= 2
    return None


def plain_slab(ref: Ref) -> Slab | None:
    """The first slab, for a tensor that is only read."""
    size = math.prod(ref.sizes)
    if size < LARGE:
        return None
    dim = next(dim for dim, length in enumerate(ref.sizes) if length > 1)
    return Slab(dim, 0, math.ceil(ref.sizes[dim] * _SLAB / size))


def plan(ref: Ref, storages: list[Storage], sources: list[Source]) -> Slab | None:
    """The first of the slabs in which each source should compute `ref`, from these storages."""
    if not is_large(*storages):
        return None
    whole = sum(_elements(ref) + _cost_of_whole(source, ref.storage, set()) for source in sources)

    def cost(slab: Slab) -> int:
        return sum(_cost(source, narrowed(ref, slab), 0, set()) for source in sources)

    largest = max(storage.length for storage in storages)
    return _first_slab(ref, [*range(len(ref.sizes))], largest, whole, cost)


def assemble(source: Source, step: Step) -> dict[Storage, Any] | None:
    """The results of a step whose arguments `source` has, with none of those widened whole."""
    made = [*axes.results(step).values()]
    if len(made) != len(step.outputs()):
        return None
    position, first = made[0]
    usable = {
        dim: axis
        for axis in axes.axes_of(step)
        if all(axis.dim_of(at) is not None for at, _ in made)
        and (dim := axis.dim_of(position)) is not None
    }
    lengths = [storage.length for storage in (*step.reads, first.storage)]

    def cost(slab: Slab) -> int:
        cut = _Cut(step, usable[slab.dim], slab)
        return sum(map(_elements, (narrowed(first, slab), *cut.reads())))

    if (slab := _first_slab(first, [*usable], max(lengths), sum(lengths), cost)) is None:
        return None
    rows = {s: source.precision.empty(s) for s in step.outputs()}
    for start in range(0, size := first.sizes[slab.dim], slab.length):
        own, parts = Slab(slab.dim, start, min(slab.length, size - start)), Parts(source)
        if not parts.run(cut := _Cut(step, usable[slab.dim], own), _DEEPEST):
            return None
        for _, whole, its in cut.results():
            part = narrowed(whole, its)
            _window(rows[whole.storage], part).copy_(
                _window(parts.rows[whole.storage, its], _packed(part, whole, its))
            )
    return rows


def _window(row: Any, ref: Ref) -> Any:
    return torch.as_strided(row, ref.sizes, ref.strides, ref.offset)


def gather(source: Source, ref: Ref, slab: Slab) -> Any:
    """All of `ref`, from slabs that begin with this one."""
    row = source.precision.empty(replace(ref.storage, length=math.prod(ref.sizes)))
    whole = row.view(ref.sizes)
    for start in range(0, size := ref.sizes[slab.dim], slab.length):
        own = Slab(slab.dim, start, min(slab.length, size - start))
        of_tensor(whole, own).copy_(Parts(source).tensor(narrowed(ref, own)))
    return whole
