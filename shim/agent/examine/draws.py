"""Lets the references carry on with the random numbers that the compiled side drew."""

import dataclasses
from typing import Any

import torch

from ..kernels.observation import Observation
from ..reference.evaluate import References
from ..reference.program import Ref, Step, Storage


class Draws:
    def __init__(self, references: References) -> None:
        self.references = references
        # The random steps known to hold the compiled side's draws.
        self.agreed: set[Step] = set()
        # The draws that could not be followed, and the compiled results taken in their place.
        self.lost: set[Step] = set()
        self.taken: set[Storage] = set()
        # For each op that draws: (whether it is the draw itself, and not a mask; data; seen).
        self.offers: dict[int | None, list[tuple[bool, Any, Any]]] = {}

    def open_steps(self, storages: list[Storage]) -> list[Step]:
        steps = (storage.step for storage in storages if storage not in self.taken)
        return [s for s in dict.fromkeys(steps) if s and s.random and s not in self.agreed]

    def offer(self, observation: Observation, *, is_draw: bool) -> None:
        offers = self.offers.get(observation.value.op)
        if (
            offers is not None
            and observation.trusted
            and (is_draw or observation.data.dtype == torch.bool)
        ):
            offers.append((is_draw, observation.data.clone(), observation.seen))

    def withdraw(self, ops: set[int]) -> None:
        """These ops are about to draw again, in another run of their body."""
        for op in ops & self.offers.keys():
            self.offers[op].clear()

    def _compiled_draw(self, step: Step, ref: Ref) -> tuple[Any, Any] | None:
        # Eager draws dropout's mask directly. A kernel draws uniform numbers and compares them.
        wants_mask = step.name in ("bernoulli", "native_dropout")
        for is_draw, data, seen in self.offers.get(step.op, ()):
            fits = data.dtype == torch.bool if wants_mask else is_draw
            alike = wants_mask or data.is_floating_point() == ref.dtype.is_floating_point
            if fits and alike and tuple(data.shape) == ref.sizes:
                return data, seen
        return None

    def redraw(self, steps: list[Step]) -> None:
        """Give these steps the compiled side's draws, where those were seen."""
        for step in steps:
            written = [dataclasses.replace(old, storage=new) for old, new in step.writes]
            ref = (written or [ref for _, ref in step.makes])[-1]
            if found := self._compiled_draw(step, ref):
                self.references.pin(ref, *found)
