"""Runs a Triton kernel's TTIR, for many blocks of its grid at once.

Each value is an array whose last axis runs over those blocks, or has one item if all have the same.
Where their control flow parts, each group goes on by itself.
"""

import functools
import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .. import channel
from . import libdevice, memory, numbers, runtime, shapes, ttir
from .runtime import Fault, FaultError
from .ttir import Kernel, Op, Region

# The most elements of one value, over all the blocks that run at once.
_AT_ONCE = 1 << 17
# A loop that polls memory this often waits for a block that has yet to run.
_MOST_POLLS = 100_000
_IGNORED = ("barrier", "assume")
_PURE = {
    **numbers.ELEMENTWISE,
    **shapes.OPS,
    "extern_elementwise": libdevice.call,
    "elementwise_inline_asm": libdevice.instruction,
}
# After these a product is still in its register, so an add can take its factors in its place.
_KEEP_REGISTERS = ("splat", "broadcast", "expand_dims")

Values = list[Any]


def _of_blocks(value: Any, chosen: Any) -> Any:
    return value if value.shape[-1] == 1 else value[..., chosen]


@dataclass
class _Blocks:
    kernel: Kernel
    name: str
    device: int
    fuses: bool
    grid: tuple[int, ...]
    # For each axis of the grid, the index of each block.
    places: Any
    values: dict[str, Any] = field(default_factory=dict)
    # For each value that is a product of floats, its factors.
    factors: dict[str, Values] = field(default_factory=dict)

    def enter(self, region: Region, given: Values, label: str = "") -> Values:
        """Returns what the region yields."""
        block = region[label]
        self.values.update(zip(block.parameters, given, strict=True))
        for name in block.parameters:
            self.factors.pop(name, None)
        for op in block.ops:
            kind = op.name.rpartition(".")[2]
            operands = [self.values[name] for name in op.operands]
            if kind in ("yield", "return", "condition"):
                return operands
            if kind in ("br", "cond_br"):
                first = operands[0] if kind == "cond_br" else np.ones(1, np.bool_)
                return self._apart(
                    first, functools.partial(_Blocks._jump, region=region, op=op), []
                )
            results = self._run(kind, op, operands)
            for name, value in zip(op.results, results, strict=False):
                self.values[name] = value
        return []

    def _run(self, kind: str, op: Op, operands: Values) -> Values:
        if op.results and self.fuses and (fused := self._fuse(kind, op, operands)) is not None:
            return [fused]
        if kind in _PURE:
            result = _PURE[kind](op, *operands)
        elif kind in _IGNORED:
            result = None
        elif method := getattr(self, f"_op_{kind}", None):
            result = method(op, *operands)
        else:
            runtime.refuse(f"Triton's {op.name}, in {self.name}")
        return result if isinstance(result, list) else [result]

    def _fuse(self, kind: str, op: Op, operands: Values) -> Any:
        """A GPU's add takes a product unrounded, even where the rounded one is also used."""
        self.factors.pop(op.results[0], None)
        products = [self.factors.get(name) for name in op.operands]
        if kind == "mulf":
            self.factors[op.results[0]] = operands
        elif kind == "negf" and products[0]:
            self.factors[op.results[0]] = [-products[0][0], products[0][1]]
        elif kind in _KEEP_REGISTERS and products[0]:
            self.factors[op.results[0]] = [_PURE[kind](op, factor) for factor in products[0]]
        elif kind in ("addf", "subf") and (factors := products[0] or products[1]):
            (first, second), addend = factors, operands[bool(products[0])]
            if kind == "subf":
                first, addend = (first, -addend) if products[0] else (-first, addend)
            return numbers.rounded(numbers.fused(first, second, addend), op.types[-1].element)
        return None

    def _apart(self, keys: Any, run: Callable[..., Values], given: Values) -> Values:
        """Calls `run(blocks, key, given)` for each group of blocks with the same key."""
        if (keys == keys[0]).all():
            return run(self, keys[0], given)
        merged: Values = []
        for key in np.unique(keys):
            pick = functools.partial(_of_blocks, chosen=keys == key)
            group = replace(
                self,
                places=pick(self.places),
                values={name: pick(value) for name, value in self.values.items()},
                factors={name: [*map(pick, pair)] for name, pair in self.factors.items()},
            )
            results = run(group, key, [*map(pick, given)])
            merged = merged or [np.empty((*r.shape[:-1], len(keys)), r.dtype) for r in results]
            for whole, part in zip(merged, results, strict=True):
                whole[..., keys == key] = part
        return merged

    def _jump(self, first: bool, _given: Values, region: Region, op: Op) -> Values:
        label, names = op.jumps()[not first]
        return self.enter(region, [self.values[name] for name in names], label)

    def _op_if(self, op: Op, condition: Any) -> Values:
        def run(blocks: _Blocks, taken: bool, _given: Values) -> Values:
            branches = op.regions[:1] if taken else op.regions[1:]
            return blocks.enter(branches[0], []) if branches else []

        return self._apart(condition, run, [])

    def _op_for(self, op: Op, start: Any, end: Any, step: Any, *initial: Any) -> Values:
        def run(blocks: _Blocks, turns: int, given: Values) -> Values:
            at, stride, *carried = given
            for _ in range(turns):
                carried, at = blocks.enter(op.regions[0], [at, *carried]), at + stride
            return carried

        turns = np.maximum(0, -((start.astype(np.int64) - end) // step))
        return self._apart(turns, run, [start, step, *initial])

    def _op_while(self, op: Op, *initial: Any) -> Values:
        def go_on(blocks: _Blocks, again: bool, carried: Values) -> Values:
            return blocks._op_while(op, *blocks.enter(op.regions[1], carried)) if again else carried

        carried, turns = list(initial), 0
        while True:
            again, *carried = self.enter(op.regions[0], carried)
            if not again.all():
                return self._apart(again, go_on, carried)
            carried, turns = self.enter(op.regions[1], carried), turns + 1
            if turns > _MOST_POLLS:
                runtime.refuse(f"a block that waits for a later one, in {self.name}")

    def _op_call(self, op: Op, *given: Any) -> Values:
        inner = replace(self, values={}, factors={})
        return inner.enter(self.kernel.functions[ttir.callee(op)], list(given))

    def _rows(self, op: Op, operands: tuple[Any, ...]) -> Values:
        return [np.moveaxis(v, op.number("axis"), 0) for v in np.broadcast_arrays(*operands)]

    def _combine(self, op: Op, earlier: Values, later: Values) -> Values:
        results = self.enter(op.regions[0], [*earlier, *later])
        return list(np.broadcast_arrays(*results, later[0]))[:-1]

    def _op_reduce(self, op: Op, *operands: Any) -> Values:
        """As a tree. A block's sizes are powers of two."""
        rows = self._rows(op, operands)
        while len(rows[0]) > 1:
            rows = self._combine(op, [row[::2] for row in rows], [row[1::2] for row in rows])
        return [row[0] for row in rows]

    def _op_scan(self, op: Op, *operands: Any) -> Values:
        order = slice(None, None, -1 if op.attribute("reverse") == "true" else 1)
        rows, gap = [row[order].copy() for row in self._rows(op, operands)], 1
        while gap < len(rows[0]):
            sums = self._combine(op, [row[:-gap] for row in rows], [row[gap:] for row in rows])
            rows = [
                np.concatenate([np.broadcast_to(row[:gap], (gap, *new.shape[1:])), new])
                for row, new in zip(rows, sums, strict=True)
            ]
            gap *= 2
        return [np.moveaxis(row[order], 0, op.number("axis")) for row in rows]

    def _op_get_program_id(self, op: Op) -> Any:
        return self.places["xyz".index(op.word)]

    def _op_get_num_programs(self, op: Op) -> Any:
        return np.array([self.grid["xyz".index(op.word)]], np.int32)

    def _op_load(self, op: Op, *operands: Any) -> Any:
        return memory.load(self.device, op, *operands)

    def _op_store(self, op: Op, *operands: Any) -> None:
        memory.store(self.device, op, *operands)

    def _op_atomic_rmw(self, op: Op, *operands: Any) -> Any:
        return memory.atomic(self.device, self.places.shape[1], op, *operands)

    _op_atomic_cas = _op_atomic_rmw

    def _op_assert(self, op: Op, holds: Any) -> None:
        if not holds.all():
            message = op.text.partition('"')[2].rpartition('"')[0]
            os.write(2, f"{self.name}: Assertion `{message}` failed.\n".encode())
            raise FaultError(Fault.ASSERTION)


def _at_once(text: str, kernel: Kernel, metadata: Any, count: int) -> int:
    """Blocks that poll each other's results run in order, unless all must run together."""
    if getattr(metadata, "launch_cooperative_grid", False):
        return count
    polls = "scf.while" in text and re.search(r"tt\.atomic|isVolatile = true", text)
    return 1 if polls else max(1, _AT_ONCE // kernel.largest)


def _launch(text: str, metadata: Any, device: int, grid: tuple[int, ...], given: Values) -> None:
    kernel, count = ttir.read(text), math.prod(grid)
    if not count:
        return
    arguments = []
    for value, (kind, divisor) in zip(given, kernel.parameters, strict=True):
        if kind.is_pointer and value % divisor:
            raise FaultError(Fault.MISALIGNED)
        arguments.append(numbers.scalar(value, kind))
    step = _at_once(text, kernel, metadata, count)
    with np.errstate(all="ignore"):
        for first in range(0, count, step):
            indices = np.unravel_index(np.arange(first, min(first + step, count)), grid, order="F")
            places = np.array(indices, np.int32)
            blocks = _Blocks(kernel, metadata.name, device, metadata.enable_fp_fusion, grid, places)
            blocks.enter(kernel.entry, arguments)


def launch(text: str, metadata: Any, device: int, grid: tuple[int, ...], given: Values) -> None:
    """A failure of the model's own must not pass for the compiled code's."""
    try:
        _launch(text, metadata, device, grid, given)
    except (ArithmeticError, AssertionError, LookupError, TypeError, ValueError) as error:
        runtime.refuse(f"something in {metadata.name} ({channel.explain(error)})")
