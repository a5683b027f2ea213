"""Evaluates a recorded program on demand, in eager's precision or in a wider one."""

from collections import Counter, deque
from collections.abc import Callable, Container, Iterable
from typing import Any

import torch

from .. import budget
from ..channel import UnsupportedError
from ..protocol import Slab
from . import slabs
from .precisions import EAGER, FLOAT64, Precision, laid_out, once, window
from .program import Ref, Step, Storage

# The elements of a storage that is not worth freeing at once.
SMALL = 1 << 18


def steps_behind(storages: Iterable[Storage], stop: Callable[[Storage], bool]) -> list[Step]:
    """The steps that compute these storages from those where `stop` holds, in order."""
    steps: set[Step] = set()
    pending = list(storages)
    while pending:
        storage = pending.pop()
        if not stop(storage) and storage.step and storage.step not in steps:
            steps.add(storage.step)
            pending += storage.step.reads
    return sorted(steps, key=lambda step: step.number)


class Evaluation:
    """The tensors of a program in one precision. It keeps only what a later step will read."""

    # Recently dead storages are kept too: an op is evaluated twice when its draws are replaced.
    # Large ones are kept only for the ops that draw.
    GRACE = 8
    random_ops: Container[int | None] = ()
    # If it is known that no other steps will be asked for.
    only: set[Step] | None = None

    def __init__(
        self, precision: Precision, wanted: Callable[[Storage], bool] = lambda _: False
    ) -> None:
        self.precision = precision
        self.wanted = wanted
        self.rows: dict[Storage, Any] = {}
        self.done: set[Step] = set()
        self.dying: deque[Storage] = deque()
        # How many of the steps that are about to run read each storage.
        self.due: Counter[Storage] = Counter()
        budget.caches.add(self)

    def has(self, storage: Storage) -> bool:
        return storage.given is not None or storage in self.rows

    def fetch(self, storage: Storage) -> Any:
        row = self.rows.get(storage, storage.given)
        if row is None:
            raise UnsupportedError("an input of the reference is missing")
        return row

    def finish(self, _storage: Storage, row: Any) -> Any:
        """The contents to keep for a storage that was just computed."""
        return row

    def is_cuttable(self, _storage: Storage) -> bool:
        """Whether its step alone gives its contents."""
        return True

    def _run(self, step: Step) -> dict[Storage, Any]:
        is_large = slabs.is_large(*step.reads, *step.outputs())
        if (
            is_large
            and self.precision.works_in_slabs(step)
            and (rows := slabs.assemble(self, step))
        ):
            return rows
        return self.precision.run(step, {s: self.fetch(s) for s in step.reads})

    def compute(self, storage: Storage) -> None:
        if not (steps := steps_behind([storage], self.has)):
            return
        self.done.difference_update(steps)
        self.due = Counter([storage, *(read for step in steps for read in step.reads)])
        try:
            for step in steps:
                made = self._run(step)
                self.rows.update({s: self.finish(s, r) for s, r in made.items() if not self.has(s)})
                del made
                self.done.add(step)
                self.due.subtract(step.reads)
                self.release((*step.reads, *step.outputs()))
        finally:
            self.due = Counter()

    def tensor(self, ref: Ref) -> Any:
        self.compute(ref.storage)
        return self.read(ref)

    def slab(self, ref: Ref, slab: Slab | None) -> Any:
        """Computes no more of what is large than that slab needs."""
        if slab is None:
            return self.tensor(ref)
        return slabs.Parts(self).tensor(slabs.narrowed(ref, slab))

    def read(self, ref: Ref) -> Any:
        return window(self.precision.widen(self.fetch(ref.storage), ref.storage), ref)

    def read_part(self, ref: Ref) -> Any:
        """The same, but only its own elements are widened."""
        if ref.dtype != ref.storage.dtype:
            return self.read(ref)
        part = once(window(self.fetch(ref.storage), ref))
        return self.precision.widen(part, ref.storage).expand(ref.sizes)

    def _is_dead(self, storage: Storage) -> bool:
        readers = storage.readers if self.only is None else self.only.intersection(storage.readers)
        return not self.wanted(storage) and self.done.issuperset(readers)

    def release(self, storages: Iterable[Storage]) -> None:
        for storage in storages:
            if storage not in self.rows or self.due[storage] > 0 or not self._is_dead(storage):
                continue
            if storage.length >= SMALL and not any(
                step.op in self.random_ops for step in storage.readers
            ):
                del self.rows[storage]
            else:
                self.dying.append(storage)
        while len(self.dying) > self.GRACE:
            storage = self.dying.popleft()
            if self.due[storage] <= 0 and self._is_dead(storage):
                self.rows.pop(storage, None)

    def shed(self) -> None:
        for storage in [storage for storage in self.rows if self.due[storage] <= 0]:
            del self.rows[storage]

    def forget_after(self, changed: Storage) -> None:
        """Drop everything that was computed from a storage whose contents have been replaced."""
        self.rows.pop(changed, None)
        pending = list(changed.readers)
        while pending:
            step = pending.pop()
            if step in self.done:
                self.done.discard(step)
                for storage in step.outputs():
                    self.rows.pop(storage, None)
                    pending += storage.readers


class References:
    """A recorded program's tensors, in eager's precision and in float64."""

    def __init__(self, random_ops: Container[int | None] = ()) -> None:
        # How many tensors still to be shown lie in each storage.
        self.wanted: Counter[Storage] = Counter()
        wanted = self.wanted
        self.eager = Evaluation(EAGER, lambda storage: wanted[storage] > 0)
        self.float64 = Evaluation(FLOAT64, self.eager.wanted)
        self.eager.random_ops = self.float64.random_ops = random_ops
        # diverge wants every tensor in float64.
        self.all_values = True

    def of(self, ref: Ref) -> dict[str, Any]:
        inexact = ref.dtype.is_floating_point or ref.dtype.is_complex
        return {
            "eager": self.eager.tensor(ref),
            "float64": self.float64.tensor(ref) if inexact and self.all_values else None,
        }

    def in_float64(self, ref: Ref) -> Any:
        """For one tensor of a large graph. Nothing is kept of what it takes."""
        run = Evaluation(FLOAT64)
        steps = steps_behind([ref.storage], run.has)
        run.only = set(steps)
        storages = [ref.storage, *(read for step in steps[-1:] for read in step.reads)]
        slab = slabs.plan(ref, storages, [run]) if ref.dtype == ref.storage.dtype else None
        return slabs.gather(run, ref, slab) if slab else run.tensor(ref)

    def let_go(self, ref: Ref) -> None:
        self.wanted[ref.storage] -= 1
        self.eager.release([ref.storage])
        self.float64.release([ref.storage])

    def pin(self, ref: Ref, data: Any, seen: Any) -> None:
        """From now on, every precision has the seen elements of `data` at `ref`."""
        own = self.eager.tensor(ref)
        data = data.to(own.dtype)
        merged = data if seen is None else torch.where(seen, data, own)
        ref.storage.given = laid_out(merged, ref, self.eager.fetch(ref.storage).clone())
        self.eager.forget_after(ref.storage)
        self.float64.forget_after(ref.storage)
