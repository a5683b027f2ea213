"""Evaluates a recorded program on demand, in eager's precision or in a wider one."""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from typing import Any

import torch

from ..channel import UnsupportedError
from .precisions import EAGER, FLOAT64, Precision, laid_out, window
from .program import Ref, Step, Storage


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
    GRACE = 8

    def __init__(
        self, precision: Precision, wanted: Callable[[Storage], bool] = lambda _: False
    ) -> None:
        self.precision = precision
        self.wanted = wanted
        self.rows: dict[Storage, Any] = {}
        self.done: set[Step] = set()
        self.dying: deque[Storage] = deque()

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

    def tensor(self, ref: Ref) -> Any:
        steps = steps_behind([ref.storage], self.has)
        self.done.difference_update(steps)
        for step in steps:
            outputs = self.precision.run(step, {s: self.fetch(s) for s in step.reads})
            self.rows.update({s: self.finish(s, r) for s, r in outputs.items() if not self.has(s)})
            self.done.add(step)
            self.release((*step.reads, *outputs), sparing=ref.storage)
        return self.read(ref)

    def read(self, ref: Ref) -> Any:
        return window(self.precision.widen(self.fetch(ref.storage), ref.storage), ref)

    def _is_dead(self, storage: Storage) -> bool:
        return not self.wanted(storage) and self.done.issuperset(storage.readers)

    def release(self, storages: Iterable[Storage], sparing: Storage | None = None) -> None:
        self.dying.extend(s for s in storages if s in self.rows and self._is_dead(s))
        while len(self.dying) > self.GRACE:
            storage = self.dying.popleft()
            if storage is not sparing and self._is_dead(storage):
                self.rows.pop(storage, None)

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

    def __init__(self) -> None:
        # How many tensors still to be shown lie in each storage.
        self.wanted: Counter[Storage] = Counter()
        self.eager = Evaluation(EAGER, lambda storage: self.wanted[storage] > 0)
        self.float64 = Evaluation(FLOAT64, self.eager.wanted)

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

    def pin(self, ref: Ref, data: Any, seen: Any) -> None:
        """From now on, every precision has the seen elements of `data` at `ref`."""
        own = self.eager.tensor(ref)
        data = data.to(own.dtype)
        merged = data if seen is None else torch.where(seen, data, own)
        ref.storage.given = laid_out(merged, ref, self.eager.fetch(ref.storage).clone())
        self.eager.forget_after(ref.storage)
        self.float64.forget_after(ref.storage)
