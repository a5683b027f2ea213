"""Replays a tensor with one earlier op gone wrong, in a way that only that tensor would show."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from .local import Local, Patch
from .precisions import EAGER, Float64, Precision
from .program import Ref, Step, Storage, walk

# Of each kind.
_MOST = 8
_ARITHMETIC = ("add", "sub", "mul", "div")
_SOFTMAXES = ("softmax", "log_softmax")
_FITTING_STEPS = 12
_NUDGE = 1e-6


def _earlier_versions(storage: Storage) -> Iterator[tuple[int, Storage]]:
    """Each op that wrote it, the latest first, with the version that the op found."""
    while step := storage.step:
        found = next((old.storage for old, new in step.writes if new is storage), None)
        if found is None or found.length != storage.length or step.op is None:
            return
        yield step.op, found
        storage = found


def _uses(step: Step, storage: Storage) -> int:
    leaves: list[Any] = []
    walk(step.arguments, leaves.append)
    return sum(isinstance(leaf, Ref) and leaf.storage is storage for leaf in leaves)


@dataclasses.dataclass(frozen=True)
class LostWrite:
    """The compiler wrote to a copy, where eager had handed on the same memory."""

    op: int
    written: Storage
    before: Storage
    # Which of a step's arguments in that storage lacks the write; or all do.
    use: int | None

    def replay(self, compiled: Patch, local: Callable[[Precision], Local]) -> Any:
        ref, before = compiled.ref, self.before
        if ref.storage is self.written:
            return local(EAGER).tensor(dataclasses.replace(ref, storage=before))
        whole = Ref(
            before, before.dtype, (before.length,), (1,), 0, conjugated=False, negated=False
        )
        return local(_Unwritten(self, local(EAGER).tensor(whole))).tensor(ref)


class _Unwritten(Precision):
    def __init__(self, lost: LostWrite, row: Any) -> None:
        self.lost = lost
        self.row = row

    def run(self, step: Step, rows: dict[Storage, Any]) -> dict[Storage, Any]:
        lost, uses = self.lost, itertools.count()

        def unwrite(value: Any) -> Any:
            is_use = isinstance(value, Ref) and value.storage is lost.written
            if is_use and lost.use in (next(uses), None):
                return dataclasses.replace(value, storage=lost.before)
            return value

        writes = [
            (
                dataclasses.replace(old, storage=lost.before)
                if old.storage is lost.written and lost.use in (0, None)
                else old,
                new,
            )
            for old, new in step.writes
        ]
        changed = dataclasses.replace(step, arguments=walk(step.arguments, unwrite), writes=writes)
        return super().run(changed, {lost.before: self.row, **rows})


@dataclasses.dataclass(frozen=True)
class OtherNumber:
    """A pass that merged several ops took no notice of the number that one of them has."""

    op: int
    step: Step

    def replay(self, compiled: Patch, local: Callable[[Precision], Local]) -> Any:
        """With the number that comes nearest to the compiled tensor, by Gauss and Newton."""

        def result(number: float) -> Any:
            return local(_WithNumber(self.step, number)).tensor(compiled.ref)

        number, seen = (
            float(self.step.arguments[0][1]),
            1 if compiled.seen is None else compiled.seen,
        )
        for _ in range(_FITTING_STEPS):
            here, nudge = result(number), _NUDGE * (abs(number) or 1)
            slope = (result(number + nudge) - here) / nudge * seen
            number += float((slope * (compiled.data - here)).nansum() / slope.square().nansum())
        return result(number)


@dataclasses.dataclass(frozen=True)
class OtherDimension:
    """The same, for the dimension that a softmax is taken over."""

    op: int
    step: Step
    dimension: int

    def replay(self, compiled: Patch, local: Callable[[Precision], Local]) -> Any:
        return local(_WithNumber(self.step, self.dimension)).tensor(compiled.ref)


class _WithNumber(Float64):
    def __init__(self, step: Step, number: float) -> None:
        self.step = step
        self.number = number

    def works_in_slabs(self, step: Step) -> bool:
        return step is not self.step and super().works_in_slabs(step)

    def call(self, step: Step, args: Any, kwargs: Any, written: list[Any]) -> Any:
        args = (args[0], self.number, *args[2:]) if step is self.step else args
        return super().call(step, args, kwargs, written)


Alternative = LostWrite | OtherNumber | OtherDimension


def other_numbers(steps: list[Step]) -> list[Alternative]:
    def each() -> Iterator[Alternative]:
        for step in steps:
            args = step.arguments[0]
            if step.op is None:
                continue
            if step.name in _ARITHMETIC and type(args[1]) in (int, float):
                yield OtherNumber(step.op, step)
            elif step.name in _SOFTMAXES:
                yield from (OtherDimension(step.op, step, d) for d in range(len(args[0].sizes)))

    return list(itertools.islice(each(), _MOST))


def read_by(ops: set[int | None], ref: Ref) -> set[Storage]:
    """What those ops take from others to compute it."""
    pending, visited = [ref.storage], {ref.storage}
    while pending:
        if (step := pending.pop().step) and (step.op is None or step.op in ops):
            pending += (storage for storage in step.reads if storage not in visited)
            visited.update(step.reads)
    return visited - {ref.storage}


def lost_writes(
    ref: Ref, steps: list[Step], arrived: Callable[[], set[Storage]]
) -> list[LostWrite]:
    """For the tensor that these steps compute. Their own writes are their results, and not lost.

    The compiled steps are known to read the storages that `arrived` gives, at least once.
    """

    def each() -> Iterator[LostWrite]:
        ops = {step.op for step in steps}
        for storage in dict.fromkeys([ref.storage, *(s for step in steps for s in step.reads)]):
            for op, before in _earlier_versions(storage):
                if op in ops:
                    break
                uses = max((_uses(step, storage) for step in steps), default=0)
                every = [] if storage in arrived() else [None]
                for use in (*every, *range(uses if uses > 1 else 0)):
                    yield LostWrite(op, storage, before, use)

    return list(itertools.islice(each(), _MOST))
