"""The taps of a launch that are too large to hold together. Its twin runs again for a few."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ..reference import slabs
from ..shadow.plan import Slot
from .observation import Observation

# A twin's taps are stored together if they fit in this, and so are those of one further run.
_MOST_BYTES = 64 << 20


def sizes(slots: list[Slot], symbols: dict[str, Any]) -> dict[Slot, int]:
    """The bytes of those that must wait; none if there is room for all."""
    counts = {}
    for slot in slots:
        try:
            counts[slot] = math.prod(slot.value.shape(symbols))
        except KeyError:
            continue
    if sum(count * slot.dtype().itemsize for slot, count in counts.items()) <= _MOST_BYTES:
        return {}
    return {s: n * s.dtype().itemsize for s, n in counts.items() if n >= slabs.LARGE}


@dataclass(frozen=True)
class LargeTaps:
    sizes: dict[Slot, int]
    # Runs the twin, and gives what these slots show.
    fetch: Callable[[list[Slot]], list[Observation]]

    def batches(self, slots: list[Slot]) -> Iterator[list[Slot]]:
        """In order. A value's first two stay together, so that the better seen can be chosen."""
        batch: list[Slot] = []
        for slot in slots:
            is_pair = len(batch) == 1 and batch[0].value is slot.value
            if (
                batch
                and not is_pair
                and sum(map(self.sizes.__getitem__, [*batch, slot])) > _MOST_BYTES
            ):
                yield batch
                batch = []
            batch.append(slot)
        if batch:
            yield batch
