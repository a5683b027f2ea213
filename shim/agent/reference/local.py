"""What the compiled side really had, and references that start from it."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import torch

from . import evaluate, precisions, slabs
from .evaluate import Evaluation
from .precisions import Precision
from .program import Ref, Step, Storage

if TYPE_CHECKING:
    from .unrounded import Counterpart


@dataclass
class Patch:
    """A compiled tensor, which gives some or all of a storage."""

    ref: Ref
    data: Any
    seen: Any
    stored: bool
    id: int | None  # diverge's, within the current pass
    suspect: bool = False
    counterpart: "Counterpart | None" = None

    def is_whole(self) -> bool:
        return self.seen is None and self.ref.is_whole()

    @functools.cached_property
    def row(self) -> Any:
        """The contents of the storage, for a whole one."""
        return precisions.as_row(self.data, self.ref)


class CompiledValues:
    def __init__(self) -> None:
        self.patches: dict[Storage, list[Patch]] = {}

    def add(self, patch: Patch) -> None:
        ref = patch.ref
        overlaps = any(n > 1 and step == 0 for n, step in zip(ref.sizes, ref.strides, strict=True))
        if ref.storage.step is None or overlaps or ref.dtype != ref.storage.dtype:
            return
        patches = self.patches.setdefault(ref.storage, [])
        if not any(old.is_whole() and (old.stored or not patch.stored) for old in patches):
            patches.append(patch)

    def usable(self, storage: Storage, depth: str, own: Storage | None) -> list[Patch]:
        """`depth` is as in protocol.Replay."""
        if storage is own or depth == "inputs":
            return []
        return [
            patch
            for patch in self.patches.get(storage, ())
            if patch.stored or depth == "seen" or (patch.suspect and depth == "suspects")
        ]

    def stored_only(self) -> "CompiledValues":
        """Those that buffers have shown so far."""
        copy = CompiledValues()
        copy.patches = {storage: self.usable(storage, "stored", None) for storage in self.patches}
        return copy

    def _starts(self, storages: set[Storage], depth: str) -> set[Storage]:
        pending = [read for storage in storages if storage.step for read in storage.step.reads]
        reached: set[Storage] = set()
        while pending:
            storage = pending.pop()
            if storage in reached:
                continue
            reached.add(storage)
            if storage.step and not any(p.is_whole() for p in self.usable(storage, depth, None)):
                pending += storage.step.reads
        return reached | storages

    def keep_for(self, storages: Iterable[Storage]) -> None:
        """Forget whatever no replay of these storages can start from."""
        own = set(storages)
        reached = self._starts(own, "stored")
        self.patches = {s: patches for s, patches in self.patches.items() if s in reached}
        if tapped := [s for s in self.patches if slabs.is_large(s)]:
            # A tap that was cleared is of use only where it is the nearest.
            for storage in set(tapped) - self._starts(own, "seen"):
                self.patches[storage] = self.usable(storage, "suspects", None)

    def has_suspects(self) -> bool:
        return any(patch.suspect for patches in self.patches.values() for patch in patches)

    def end_pass(self) -> None:
        for patches in self.patches.values():
            for patch in patches:
                patch.id = None


class Local(Evaluation):
    """Replays the ops behind one tensor, from the nearest tensors that the compiled side had.

    `own` is the storage on trial, which must not vouch for itself.
    """

    def __init__(
        self, precision: Precision, known: CompiledValues, depth: str, own: Storage | None
    ) -> None:
        super().__init__(precision)
        self.known = known
        self.depth = depth
        self.own = own

    def _patches(self, storage: Storage) -> list[Patch]:
        return self.known.usable(storage, self.depth, self.own)

    def has(self, storage: Storage) -> bool:
        return super().has(storage) or any(patch.is_whole() for patch in self._patches(storage))

    def _whole(self, storage: Storage) -> Patch | None:
        return next((patch for patch in self._patches(storage) if patch.is_whole()), None)

    def fetch(self, storage: Storage) -> Any:
        if storage not in self.rows and (patch := self._whole(storage)):
            self.rows[storage] = self.precision.adopt(patch.row, storage)
        return super().fetch(storage)

    def read_part(self, ref: Ref) -> Any:
        storage = ref.storage
        patch = self._whole(storage) if ref.dtype == storage.dtype else None
        if patch is None or storage in self.rows:
            return super().read_part(ref)
        part = self.precision.adopt(precisions.once(precisions.window(patch.row, ref)), storage)
        return self.precision.widen(part, storage).expand(ref.sizes)

    def is_cuttable(self, storage: Storage) -> bool:
        return not self._patches(storage)

    def _is_dead(self, storage: Storage) -> bool:
        """It serves one tensor, so only a further slab of that could read anything again."""
        return storage.length >= evaluate.SMALL or super()._is_dead(storage)

    def finish(self, storage: Storage, row: Any) -> Any:
        for patch in self._patches(storage):
            part = precisions.window(row, patch.ref)
            data = self.precision.adopt(patch.data, storage).to(part.dtype)
            merged = data if patch.seen is None else torch.where(patch.seen, data, part)
            row = precisions.laid_out(merged, patch.ref, row.clone())
        return row

    def steps(self, ref: Ref) -> list[Step]:
        """Every step that a replay runs."""
        return evaluate.steps_behind([ref.storage], self.has)

    def unseen_steps(self, ref: Ref) -> list[Step]:
        """Those of them of whose results nothing was seen; or only a part, if the rest passes
        through a later write to some of its elements, and would be taken for that write's."""
        passing: set[Storage] = set()

        def is_seen(storage: Storage) -> bool:
            return self.has(storage) or (bool(self._patches(storage)) and storage not in passing)

        steps = evaluate.steps_behind([ref.storage], is_seen)
        for old, new in (write for step in steps for write in step.writes):
            if not old.is_whole() and ref != replace(old, storage=new) and is_seen(old.storage):
                passing.add(old.storage)
        return evaluate.steps_behind([ref.storage], is_seen) if passing else steps

    def starts(self, ref: Ref, steps: list[Step]) -> list[Storage]:
        return list(dict.fromkeys([ref.storage, *(read for s in steps for read in s.reads)]))

    def patches_under(self, ref: Ref, steps: list[Step]) -> list[Patch]:
        return [patch for storage in self.starts(ref, steps) for patch in self._patches(storage)]
