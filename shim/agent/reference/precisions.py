"""Computes one step of a recorded program, in eager's precision or in a wider one."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch

from .. import budget, internals, tensors
from ..channel import UnsupportedError
from ..operators import UNINITIALISED, USERS_KERNEL
from .program import Ref, Step, Storage, walk
from .real_results import Matcher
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
        row = tensors.flat(row, target)
    tensor = row.as_strided(ref.sizes, ref.strides, ref.offset)
    tensor = tensor.conj() if ref.conjugated else tensor
    return torch._neg_view(tensor) if ref.negated else tensor


def once(tensor: Any) -> Any:
    """Without the repeats of an expanded tensor."""
    return tensor[tuple(slice(None) if stride else slice(1) for stride in tensor.stride())]


def laid_out(tensor: Any, ref: Ref, row: Any = None) -> Any:
    """The contents of a storage that has `tensor` at `ref`, and otherwise `row` or zeros."""
    if row is None:
        budget.claim(ref.storage.length * tensor.element_size(), tensor.device)
        row = torch.zeros(ref.storage.length, dtype=tensor.dtype, device=tensor.device)
    # An element that is shown many times is written once.
    first = tuple(slice(None) if stride else slice(1) for stride in ref.strides)
    window(row, ref)[first].copy_(tensor[first])
    return row


def as_row(tensor: Any, ref: Ref) -> Any:
    """The same without a copy, where the tensor lies in its own memory as `ref` does in eager's."""
    steps = zip(ref.sizes, ref.strides, tensor.stride(), strict=True)
    in_place = all(size == 1 or ours == theirs for size, ours, theirs in steps)
    in_place &= tensor.storage_offset() == ref.offset
    if (
        in_place
        and ref.is_whole()
        and not (tensors.is_lazy(tensor) or ref.conjugated or ref.negated)
    ):
        return tensors.flat(tensor)[: ref.storage.length]
    return laid_out(tensor, ref)


def _is_cudnns(step: Step) -> bool:
    return "cudnn_attention" in step.name


class Precision:
    """How a step is computed: here, just as eager computes it."""

    dtypes: dict[Any, Any] = {}  # noqa: RUF012

    # How many copies of its arguments and results a step may hold at once.
    copies = 1

    def bytes_of(self, storage: Storage) -> int:
        return int(storage.length * self.dtypes.get(storage.dtype, storage.dtype).itemsize)

    def empty(self, storage: Storage) -> Any:
        row = tensors.plain_bytes(self.bytes_of(storage), storage.device)
        return row.view(self.dtypes.get(storage.dtype, storage.dtype))

    def works_in_slabs(self, step: Step) -> bool:
        """Eager's own precision does not, since a library may round a slab otherwise."""
        return any(storage.dtype in self.dtypes for storage in (*step.reads, *step.outputs()))

    def widen(self, row: Any, storage: Storage) -> Any:
        return row.to(self.dtypes.get(storage.dtype, storage.dtype))

    def adopt(self, row: Any, _storage: Storage) -> Any:
        """Takes in contents that the compiled side had."""
        return row

    def call(self, step: Step, args: Any, kwargs: Any, _written: list[Any]) -> Any:
        result = step.target(*args, **kwargs)
        if step.name in UNINITIALISED:
            tensors.flat(result, torch.uint8).zero_()
        return result

    def run(self, step: Step, rows: dict[Storage, Any]) -> dict[Storage, Any]:
        # Given wider tensors, a Triton kernel would be another program, or no program. cuDNN's
        # attention would read them as float16.
        if self.dtypes and (step.name == USERS_KERNEL or step.customs or _is_cudnns(step)):
            return self.run_narrowly(step, rows)
        try:
            return self._run(step, rows)
        except Exception as error:
            if not self.may_be_too_wide(error):
                raise
        return self.run_narrowly(step, rows)

    def may_be_too_wide(self, error: Exception) -> bool:
        """PyTorch has no exception of its own for a dtype that an op does not take. An embedding
        bag takes any, but gives its indices another shape."""
        return (
            bool(self.dtypes)
            and isinstance(error, RuntimeError | ValueError | UnsupportedError)
            and not (budget.is_shortage(error) or isinstance(error, torch.AcceleratorError))
        )

    def filled(self, step: Step, arguments: Any, tensor_at: Callable[[Ref], Any]) -> Any:
        def fill(value: Any) -> Any:
            if isinstance(value, Ref):
                return tensor_at(value)
            return self.dtypes.get(value, value) if isinstance(value, torch.dtype) else value

        args, kwargs = walk(arguments, fill)
        if self.dtypes and step.name in ("softmax", "log_softmax") and args[2:] == (True,):
            # That flag asks CUDA for a float32 result from a float16 input.
            args = (*args[:2], False)
        return args, kwargs

    def _claim(self, step: Step, rows: dict[Storage, Any]) -> None:
        made = step.outputs()
        kept = (self.bytes_of(s) for s, row in rows.items() if row.dtype not in self.dtypes)
        count = self.copies * sum(map(self.bytes_of, (*rows, *made))) - sum(kept)
        budget.claim(count, made[0].device)

    def run_narrowly(self, step: Step, rows: dict[Storage, Any]) -> dict[Storage, Any]:
        """For an op that has no wide version."""
        step.stays_narrow = True
        return {s: self.widen(row, s) for s, row in EAGER.run(step, rows).items()}

    def _run(self, step: Step, rows: dict[Storage, Any]) -> dict[Storage, Any]:
        self._claim(step, rows)
        rows = {storage: self.widen(row, storage) for storage, row in rows.items()}
        outputs: dict[Storage, Any] = {}
        for old, new in step.writes:
            if new not in outputs:
                row = rows[old.storage]
                outputs[new] = rows[old.storage] = row.new_zeros(max(new.length, len(row)))
                outputs[new][: len(row)] = row
        args, kwargs = self.filled(step, step.arguments, lambda ref: window(rows[ref.storage], ref))
        written = [window(rows[old.storage], old) for old, _ in step.writes]
        sandbox = None
        if step.needs_sandbox:
            sandbox = Sandbox(step.state, Matcher(step.real_calls()), repeats=True)
        with sandbox or nullcontext():
            leaves = internals.get("leaves")(self.call(step, args, kwargs, written))
        for position, ref in step.makes:
            made = leaves[position]
            if made is None or tuple(made.shape) != ref.sizes:
                raise UnsupportedError(f"{step.name} gave another shape on other inputs")
            made = self.widen(made, ref.storage) if ref.dtype == ref.storage.dtype else made
            in_place = made.stride() == ref.strides and made.storage_offset() == ref.offset
            if in_place and ref.is_whole() and not tensors.is_lazy(made):
                outputs[ref.storage] = tensors.flat(made)
            else:
                outputs[ref.storage] = laid_out(made, ref, outputs.get(ref.storage))
        return outputs


class Float64(Precision):
    dtypes = {  # noqa: RUF012
        **dict.fromkeys((*HALVES, torch.float32), torch.float64),
        **dict.fromkeys((torch.complex32, torch.complex64), torch.complex128),
    }


class Float32(Precision):
    """Kernels compute the narrow floats in float32."""

    dtypes = dict.fromkeys(HALVES, torch.float32)


def _rounded(number: float, dtype: Any) -> float:
    """An integer that the dtype holds stays one, as some ops take nothing else."""
    rounded = float(torch.tensor(number, dtype=torch.float64, device="cpu").to(dtype))
    return number if rounded == number else rounded


class NumbersRounded(Float32):
    """Some kernels first round the Python numbers that a pointwise op takes to its narrow dtype."""

    def call(self, step: Step, args: Any, kwargs: Any, written: list[Any]) -> Any:
        dtype = step.outputs()[0].dtype
        if dtype in HALVES and step.is_pointwise:
            args = [_rounded(arg, dtype) if type(arg) in (int, float) else arg for arg in args]
        return super().call(step, args, kwargs, written)


EAGER = Precision()
FLOAT32 = Float32()
FLOAT64 = Float64()
