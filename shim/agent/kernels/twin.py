"""A twin is a real kernel's own source with tap lines added. It runs beside it, on copies."""

import difflib
import math
from abc import ABC, abstractmethod
from collections.abc import Container, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import torch

from .. import budget, protocol, tensors
from ..channel import UnsupportedError
from ..shadow.plan import Plan, Slot, TapLine, Value
from . import parse
from .observation import Observation
from .parse import Kernel

# A tap's elements, and which of them were seen. None if its size is not known.
Store = tuple[Any, Any] | None


def _lines(source: str) -> list[str]:
    return [line for line in source.splitlines() if line.strip()]


def _places(shadow: list[str], real: list[str]) -> dict[int, int]:
    """For a count of the shadow's lines, the count of the real kernel's lines that it matches.

    The two differ when the cached kernel is stale or has been edited. Taps can still be placed,
    and then show that kernel's values, as long as its variables kept their names.
    """
    if len(shadow) == len(real):
        blocks = [(0, len(shadow), 0, len(real))]
    else:
        blocks = [b[1:] for b in difflib.SequenceMatcher(None, shadow, real, False).get_opcodes()]
    places = {}
    for start, end, real_start, real_end in blocks:
        ours, theirs = shadow[start:end], real[real_start:real_end]
        if ours and theirs and parse.declared(ours) != parse.declared(theirs):
            raise UnsupportedError("compiling it again gave other code, so it has no twin")
        if len(ours) == len(theirs):
            places.update({start + n: real_start + n for n in range(1, len(ours) + 1)})
        elif theirs and ours:
            places[end] = real_end
    return places


def _number_variables(taps: list[TapLine]) -> dict[Slot, int]:
    names: dict[Slot, set[str]] = {}
    for tap in taps:
        name = tap.slot.value.node.name if tap.slot.folded else tap.variable
        names.setdefault(tap.slot, set()).add(name)
    numbers: dict[frozenset[str], int] = {}
    return {s: numbers.setdefault(frozenset(n), len(numbers) + 1) for s, n in names.items()}


def _make_store(slot: Slot, symbols: dict[str, Any], device: Any) -> Store:
    try:
        shape = slot.value.shape(symbols)
    except KeyError:
        return None
    budget.claim(math.prod(shape) * (slot.dtype().itemsize + 1), device)
    data = torch.zeros(shape, dtype=slot.dtype(), device=device)
    return data, torch.zeros_like(data, dtype=torch.bool)


def _narrowed(data: Any, dtype: Any) -> Any:
    """An integer stays wide if the kernel held one that its dtype cannot."""
    if data.is_floating_point():
        return data
    narrow = data.to(dtype)
    return narrow if torch.equal(narrow.to(data.dtype), data) else data


@dataclass(frozen=True)
class Launch:
    """A call of a real kernel."""

    binding: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    # For a Triton kernel: another configuration than its autotuner chose.
    config: Any = None

    def device(self) -> Any:
        return next(filter(tensors.is_plain, self.args)).device


class Before:
    """A launch's arguments as they were, for other runs of it. What it only reads is shared."""

    def __init__(self, kernel: Kernel, args: Sequence[Any]) -> None:
        self.written = {tensors.storage_id(args[at]): args[at] for at in kernel.written()}
        # Most have yet to be written, and need no copy.
        self.rows = {
            key: None
            if tensors.is_blank(row)
            else tensors.plain_bytes(len(row), row.device).copy_(row)
            for key, tensor in self.written.items()
            for row in [tensors.flat(tensor, torch.uint8)]
        }
        self.args = args

    def copies(self) -> list[Any]:
        blocks = {}
        for key, tensor in self.written.items():
            blocks[key] = tensors.guarded_bytes(tensor.untyped_storage().nbytes(), tensor.device)
            if self.rows[key] is not None:
                blocks[key].copy_(self.rows[key])
        return [
            tensors.placed(arg, blocks[key], 0)
            if tensors.is_plain(arg) and (key := tensors.storage_id(arg)) in blocks
            else arg
            for arg in self.args
        ]


class Twin(ABC):
    def __init__(self, plan: Plan, real: Kernel, shadow: Kernel, taps: list[TapLine]) -> None:
        self.plan = plan
        self.kernel = real
        self.shadow = shadow
        self.taps = taps
        places = _places(_lines(shadow.source), _lines(real.source))
        skipped = self._lines_before_taps(shadow)
        numbers = [n for n, line in enumerate(real.source.split("\n"), 1) if line.strip()]
        # Each tap, with the line of the real source that it follows.
        self.placed = [
            (numbers[places[skipped + tap.after] - 1], tap)
            for tap in taps
            if skipped + tap.after in places
        ]
        # Numbered afresh, so that identical layers have identical twins.
        self.slots = list(dict.fromkeys(tap.slot for _, tap in self.placed))
        self.variables = _number_variables([tap for _, tap in self.placed])

    def _lines_before_taps(self, _kernel: Kernel) -> int:
        return 0

    def _text_of(self, tap: TapLine) -> str:
        return tap.text

    @abstractmethod
    def start_building(self, workers: Executor) -> None: ...

    @abstractmethod
    def _launch(
        self, real: Launch, copies: list[Any], stores: list[Store], sizes: list[int]
    ) -> int:
        """Returns `TwinRun.misplaced`."""

    def tapped_lines(self) -> list[str]:
        """An item for each line of the real source, which has that line's taps after it."""
        lines = self.kernel.source.split("\n")
        for line, tap in self.placed:
            text = self._text_of(tap).replace("@", str(self.slots.index(tap.slot)))
            lines[line - 1] += f"\n{tap.indent}{text}"
        return lines

    def describe_taps(self) -> list[protocol.Tap]:
        return [
            protocol.Tap(
                line=line,
                variable=tap.variable,
                slot=self.slots.index(tap.slot),
                value=tap.slot.value.node.name,
                op=tap.slot.value.op,
                read=tap.slot.reader is not None,
                reader=tap.slot.reader.op if tap.slot.reader else None,
                text=tap.text,
            )
            for line, tap in self.placed
            if not tap.slot.folded
        ]

    def without(self, value: Value) -> "Twin":
        taps = [tap for tap in self.taps if tap.slot.value is not value]
        return type(self)(self.plan, self.kernel, self.shadow, taps)

    def observe(
        self,
        index: int,
        real: Launch,
        copies: list[Any],
        symbols: dict[str, Any],
        slots: Container[Slot],
    ) -> tuple[list[Observation], int]:
        """What these taps show of a launch, and how many met an index outside their value."""
        stores = [
            _make_store(slot, symbols, real.device()) if slot in slots else None
            for slot in self.slots
        ]
        outside = self._launch(real, copies, stores, self.plan.tap_sizes(symbols))
        observations = [
            Observation(
                slot.value,
                index,
                _narrowed(store[0], slot.value.dtype),
                seen=None if store[1].view(torch.uint8).min() else store[1],
                reader=slot.reader,
                variable=self.variables[slot],
            )
            for slot, store in zip(self.slots, stores, strict=True)
            if store and store[1].numel() and store[1].view(torch.uint8).max()
        ]
        return observations, outside
