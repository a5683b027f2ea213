"""Computes one step of a recorded program, in eager's precision or in a wider one."""

from contextlib import nullcontext
from typing import Any

import torch

from .. import internals, tensors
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


def laid_out(tensor: Any, ref: Ref, row: Any = None) -> Any:
    """The contents of a storage that has `tensor` at `ref`, and otherwise `row` or zeros."""
    if row is None:
        row = torch.zeros(ref.storage.length, dtype=tensor.dtype, device=tensor.device)
    # An element that is shown many times is written once.
    once = tuple(slice(None) if stride else slice(1) for stride in ref.strides)
    window(row, ref)[once].copy_(tensor[once])
    return row


def _is_cudnns(step: Step) -> bool:
    return "cudnn_attention" in step.name


class Precision:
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
            tensors.flat(result, torch.uint8).zero_()
        return result

    def run(self, step: Step, rows: dict[Storage, Any]) -> dict[Storage, Any]:
        # Given wider tensors, a Triton kernel would be another program, or no program. cuDNN's
        # attention would read them as float16.
        if self.dtypes and (step.name == USERS_KERNEL or step.customs or _is_cudnns(step)):
            return self.run_narrowly(step, rows)
        try:
            return self._run(step, rows)
        except (torch.OutOfMemoryError, torch.AcceleratorError):
            raise
        except (RuntimeError, ValueError, UnsupportedError) as error:
            # PyTorch has no exception of its own for a dtype that an op does not take. An
            # embedding bag takes any, but gives its indices another shape.
            if not self.dtypes or "allocate" in str(error):
                raise
        return self.run_narrowly(step, rows)

    def run_narrowly(self, step: Step, rows: dict[Storage, Any]) -> dict[Storage, Any]:
        """For an op that has no wide version."""
        step.stays_narrow = True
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
        if self.dtypes and step.name in ("softmax", "log_softmax") and args[2:] == (True,):
            # That flag asks CUDA for a float32 result from a float16 input.
            args = (*args[:2], False)
        written = [fill(old) for old, _ in step.writes]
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
            is_lazy = made.is_conj() or made.is_neg() or made._is_zerotensor()
            if in_place and ref.is_whole() and not is_lazy:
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
