"""Replays an op as if a write in place had not reached one of its arguments.

That is what compiled code does if it copies a tensor where eager hands on the same memory.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from .local import Local
from .precisions import EAGER, Precision
from .program import Ref, Step, Storage, walk

_MOST = 8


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
    op: int
    written: Storage
    before: Storage
    # Which of a step's arguments in that storage lacks the write; or all do.
    use: int | None

    def replay(self, ref: Ref, local: Callable[[Precision], Local]) -> Any:
        before = self.before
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


def possible(ref: Ref, steps: list[Step]) -> list[LostWrite]:
    """For the tensor that these steps compute. Their own writes are their results, and not lost."""

    def each() -> Iterator[LostWrite]:
        ops = {step.op for step in steps}
        for storage in dict.fromkeys([ref.storage, *(s for step in steps for s in step.reads)]):
            for op, before in _earlier_versions(storage):
                if op in ops:
                    break
                uses = max((_uses(step, storage) for step in steps), default=0)
                for use in (None, *range(uses if uses > 1 else 0)):
                    yield LostWrite(op, storage, before, use)

    return list(itertools.islice(each(), _MOST))
