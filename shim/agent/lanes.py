"""Evaluates a recorded program on demand, in eager's precision or in a wider one."""

from collections import deque
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any

import torch

from . import internals, memory
from .channel import UnsupportedError
from .given import Matcher
from .operators import USERS_KERNEL
from .program import UNINITIALISED, Ref, Step, Storage, walk
from .sandbox import Sandbox

HALVES = (torch.float16, torch.bfloat16)


def window(row: Any, ref: Ref) -> Any:
    """The tensor `ref`, given the contents of its storage in any precision."""
    native = ref.storage.dtype
    if ref.dtype != native:
        if ref.dtype.to_real() != native.to_real():
            # Bits mean something only in the precision that they were written for.
            row, target = row.to(native), ref.dtype
        else:
            target = row.dtype.to_complex() if ref.dtype.is_complex else row.dtype.to_real()
        row = memory.flat(row, target)
    tensor = row.as_strided(ref.sizes, ref.strides, ref.offset)
    tensor = tensor.conj() if ref.conjugated else tensor
    return torch._neg_view(tensor) if ref.negated else tensor


def laid_out(tensor: Any, ref: Ref, row: Any = None) -> Any:
    """The contents of a storage that has `tensor` at `ref`, and otherwise `row` or zeros."""
    if row is None:
        row = torch.zeros(ref.storage.length, dtype=tensor.dtype, device=tensor.device)
    window(row, ref).copy_(tensor)
    return row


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


class Lane:
    """How a step is computed: here, just as eager computes it."""

    dtypes: dict[Any, Any] = {}  # noqa: RUF012

    def widen(self, row: Any, storage: Storage) -> Any:
        return row.to(self.dtypes.get(storage.dtype, storage.dtype))

    def adopt(self, row: Any, _storage: Storage) -> Any:
        """Takes in contents that the compiled side had."""
        return row

    def call(self, step: Step, args: Any, kwargs: Any, _written: list[Any]) -> Any:
        result = step.target(*args, **kwargs)
        if step.name in UNINITIALISED:
            memory.flat(result, torch.uint8).zero_()
        return result

    def run(self, step: Step, rows: dict[Storage, Any]) -> dict[Storage, Any]:
        # Given wider tensors, a Triton kernel would be another program, or no program.
        if self.dtypes and (step.name == USERS_KERNEL or step.customs):
            return self.run_narrowly(step, rows)
        try:
            return self._run(step, rows)
        except (RuntimeError, NotImplementedError):
            if not self.dtypes:
                raise
        return self.run_narrowly(step, rows)

    def run_narrowly(self, step: Step, rows: dict[Storage, Any]) -> dict[Storage, Any]:
        """For an op that has no wide version."""
        return {s: self.widen(row, s) for s, row in EAGER.run(step, rows).items()}

    def _run(self, step: Step, rows: dict[Storage, Any]) -> dict[Storage, Any]:
        rows = {storage: self.widen(row, storage) for storage, row in rows.items()}
        outputs: dict[Storage, Any] = {}
        for old, new in step.writes:
            if new not in outputs:
                row = rows[old.storage]
                outputs[new] = rows[old.storage] = row.new_zeros(max(new.length, len(row)))
                outputs[new][: len(row)] = row

        def fill(value: Any) -> Any:
            if isinstance(value, Ref):
                return window(rows[value.storage], value)
            return self.dtypes.get(value, value) if isinstance(value, torch.dtype) else value

        args, kwargs = walk(step.arguments, fill)
        written = [fill(old) for old, _ in step.writes]
        sandbox = (
            Sandbox([], Matcher(step.real_calls()), repeats=True) if step.needs_sandbox else None
        )
        with sandbox or nullcontext():
            leaves = internals.get("leaves")(self.call(step, args, kwargs, written))
        for position, ref in step.makes:
            made = leaves[position]
            if made is None or tuple(made.shape) != ref.sizes:
                raise UnsupportedError(f"{step.name} gave another shape on other inputs")
            made = self.widen(made, ref.storage) if ref.dtype == ref.storage.dtype else made
            in_place = made.stride() == ref.strides and made.storage_offset() == ref.offset
            if in_place and ref.is_whole() and not (made.is_conj() or made.is_neg()):
                outputs[ref.storage] = memory.flat(made)
            else:
                outputs[ref.storage] = laid_out(made, ref, outputs.get(ref.storage))
        return outputs


class Float64Lane(Lane):
    dtypes = {  # noqa: RUF012
        **dict.fromkeys((*HALVES, torch.float32), torch.float64),
        **dict.fromkeys((torch.complex32, torch.complex64), torch.complex128),
    }


class Float32Lane(Lane):
    """Kernels compute the narrow floats in float32."""

    dtypes = dict.fromkeys(HALVES, torch.float32)


EAGER = Lane()
FLOAT32 = Float32Lane()
FLOAT64 = Float64Lane()


class Evaluation:
    """The tensors of a program in one lane. It keeps only what a later step will read."""

    # Recently dead storages are kept too: an op is evaluated twice when its draws are replaced.
    GRACE = 8

    def __init__(self, lane: Lane, wanted: Callable[[Storage], bool] = lambda _: False) -> None:
        self.lane = lane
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
            outputs = self.lane.run(step, {s: self.fetch(s) for s in step.reads})
            self.rows.update({s: self.finish(s, r) for s, r in outputs.items() if not self.has(s)})
            self.done.add(step)
            self.release((*step.reads, *outputs), sparing=ref.storage)
        return self.read(ref)

    def read(self, ref: Ref) -> Any:
        return window(self.lane.widen(self.fetch(ref.storage), ref.storage), ref)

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
