"""A twin is a real kernel's own source with tap lines added. It runs beside it, on copies."""

import ctypes
import difflib
import functools
import math
import re
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from . import internals, memory, native
from .channel import Message, UnsupportedError
from .plan import Plan, Slot, TapLine
from .wrapper import Kernel

_DECLARED = re.compile(r"\s*auto (tmp\d+)\b")
# In the order of enum shim_tap_kind.
_KINDS = (torch.float32, torch.float64, torch.int64, torch.bool)


@functools.cache
def _header() -> str:
    return Path(__file__).with_name("tap.hpp").read_text(encoding="utf-8")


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
        if ours and theirs and _declared(ours) != _declared(theirs):
            raise UnsupportedError("compiling it again gave other code, so it has no twin")
        if len(ours) == len(theirs):
            places.update({start + n: real_start + n for n in range(1, len(ours) + 1)})
        elif theirs and ours:
            places[end] = real_end
    return places


def _declared(lines: list[str]) -> list[str]:
    return [match[1] for line in lines if (match := _DECLARED.match(line))]


def _number_variables(taps: list[TapLine]) -> dict[Slot, int]:
    names: dict[Slot, set[str]] = {}
    for tap in taps:
        names.setdefault(tap.slot, set()).add(tap.variable)
    numbers: dict[frozenset[str], int] = {}
    return {s: numbers.setdefault(frozenset(n), len(numbers) + 1) for s, n in names.items()}


def _storage_dtype(dtype: Any) -> Any:
    """Kernels compute the narrow floats in float32, and a tap keeps what they computed."""
    if dtype in _KINDS:
        return dtype
    return torch.float32 if dtype.is_floating_point else torch.int64


@dataclass(frozen=True)
class Tapped:
    slot: Slot
    data: Any
    seen: Any  # None if every element was


@dataclass(frozen=True)
class TwinRun:
    # Each buffer that the real kernel wrote, with the twin's.
    pairs: list[tuple[Any, Any]]
    taps: list[Tapped]
    strays: int


class Twin:
    def __init__(self, plan: Plan, real: Kernel, shadow: Kernel, taps: list[TapLine]) -> None:
        self.plan = plan
        self.kernel = real
        lines = _lines(real.source)
        places = _places(_lines(shadow.source), lines)
        taps = [tap for tap in taps if tap.after in places]
        # Numbered afresh, so that identical layers have identical twins.
        self.slots = list(dict.fromkeys(tap.slot for tap in taps))
        numbers = [n for n, line in enumerate(real.source.split("\n"), 1) if line.strip()]
        # Each tap, with the line of the real source that it follows.
        self.placed = [(numbers[places[tap.after] - 1], tap) for tap in taps]
        self.variables = _number_variables(taps)
        for tap in taps:
            text = tap.text.replace("@", str(self.slots.index(tap.slot)))
            lines[places[tap.after] - 1] += f"\n{text} // tap"
        last_include = max(n for n, line in enumerate(lines) if line.startswith("#include"))
        lines.insert(last_include + 1, _header())
        self.source = "\n".join([*lines, ""])
        self.built: Callable[[], Any] | None = None

    def describe_taps(self) -> list[Message]:
        return [
            {
                "line": line,
                "variable": tap.variable,
                "slot": self.slots.index(tap.slot),
                "value": tap.slot.value.node.name,
                "op": tap.slot.value.op,
                "read": tap.slot.reader is not None,
                "reader": tap.slot.reader.op if tap.slot.reader else None,
                "text": tap.text,
            }
            for line, tap in self.placed
        ]

    def start_building(self, workers: Executor) -> None:
        """Twins land in Inductor's own cache of built kernels, keyed by their source."""
        if self.built is None:
            with internals.get("inductor_config").patch(self.plan.build_options):
                self.built = internals.get("KernelCache").load_pybinding_async(
                    list(self.kernel.argtypes), self.source, submit_fn=workers.submit
                )

    def copy_arguments(self, args: tuple[Any, ...]) -> list[Any]:
        """Call this before the real kernel runs. What both only read is shared."""
        written = {memory.storage_id(args[at]) for at in self.kernel.written()}
        return memory.Copier(memory.guarded_bytes).copy(args, only=written)

    def run(self, args: tuple[Any, ...], copies: list[Any], symbols: dict[str, Any]) -> TwinRun:
        assert self.built is not None
        table = (native.Tap * len(self.slots))()
        stores = {}
        for number, slot in enumerate(self.slots):
            try:
                shape = slot.value.shape(symbols)
            except KeyError:
                continue
            dtype = _storage_dtype(slot.value.dtype)
            data, seen = torch.zeros(shape, dtype=dtype), torch.zeros(shape, dtype=torch.bool)
            table[number] = native.Tap(
                data.data_ptr(),
                seen.data_ptr(),
                math.prod(shape),
                _KINDS.index(dtype),
            )
            stores[slot] = data, seen
        numbers = self.plan.tap_sizes(symbols)
        sizes = (ctypes.c_int64 * len(numbers))(*numbers)

        native.shim.diverge_use_taps(table, sizes)
        self.built()(*copies)

        taps = [
            Tapped(
                slot,
                data if data.is_floating_point() else data.to(slot.value.dtype),
                None if seen.all() else seen,
            )
            for slot, (data, seen) in stores.items()
            if seen.any()
        ]
        pairs = [(args[at], copies[at]) for at in self.kernel.written()]
        return TwinRun(pairs, taps, sum(tap.strays for tap in table))
