"""The error model: float64 that errs on purpose, as much as a correct kernel might.

Each run is one sample of what rounding can do to an op on its own inputs. Cancellation, poles,
steps and ties need no rules of their own: where rounding matters, the samples scatter. diverge
allows a compiled element a few times their scatter.

op_classes.py gives each op its class, and NoisyFloat64.call() each class its rule.
docs/verdicts.md gives the sizes in a table.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any, Literal

import torch

from .. import tensors
from ..guest import devices
from .op_classes import NEVER_PRODUCTS, OpClass, class_of
from .precisions import HALVES, Float64
from .program import Ref, Step, Storage, walk

_TF32_EPSILON = 2.0**-10
# A smaller relative error would be lost if it were added to one, to make a factor.
_LEAST_FACTOR = 1e-12
# How many roundings an op is allowed if it cannot be run in float64.
_NARROW_ONLY_ROUNDINGS = 16


def _is_inexact(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and (value.is_floating_point() or value.is_complex())


def _floats(value: Any) -> list[Any]:
    return [tensor for tensor in tensors.tensors_in(value) if _is_inexact(tensor)]


def _is_on_gpu(step: Step) -> bool:
    return any(storage.device.type == "cuda" for storage in step.outputs())


def _may_use_tf32(step: Step) -> bool:
    words = {"conv": "conv", "rnn": "rnn", "attention": "matmul"}
    kinds = [kind for word, kind in words.items() if word in step.name]
    kinds += ["matmul"] if class_of(step.name) is OpClass.PRODUCT else []
    single = any(storage.dtype.to_real() == torch.float32 for storage in step.reads)
    return single and _is_on_gpu(step) and any(map(devices.allows_tf32, kinds))


def _may_be_product(ref: Any) -> bool:
    step = ref.storage.step if isinstance(ref, Ref) and ref.dtype.is_floating_point else None
    return step is not None and step.name not in NEVER_PRODUCTS


def _fused_sizes(step: Step, args: Any) -> Iterator[Any]:
    """For each result, the size of the operands that a GPU's add may have taken unrounded."""
    fuses = step.name in ("add", "sub", "rsub") and _is_on_gpu(step)
    for at in itertools.count():
        operands = zip(step.arguments[0][:2], args, strict=False) if fuses else ()
        # A foreach op has lists of them.
        own = ((r[at], t[at]) if isinstance(r, list) else (r, t) for r, t in operands)
        yield sum(tensor.abs() for ref, tensor in own if _may_be_product(ref))


def _adds_atomically(step: Step) -> bool:
    args, kwargs = step.arguments
    if step.name.startswith("index_put"):
        return bool(kwargs.get("accumulate", any(args[3:4])))
    adds = class_of(step.name) is OpClass.SCATTER and step.name != "scatter"
    return adds or step.name == "scatter_reduce"


def cause_of_rounding(steps: list[Step]) -> Literal["tf32", "atomic"] | None:
    """What lets these steps round more, or less repeatably, than float32 arithmetic does."""
    if any(map(_may_use_tf32, steps)):
        return "tf32"
    return "atomic" if any(_is_on_gpu(s) and _adds_atomically(s) for s in steps) else None


def _terms(step: Step) -> int:
    """About how many numbers go into one element of the result."""
    name, op_class, args = step.name, class_of(step.name), step.arguments[0]
    leaves: list[Any] = []
    walk(args, leaves.append)
    operands = [leaf for leaf in leaves if isinstance(leaf, Ref)]
    if op_class is OpClass.PRODUCT:
        return max(ref.sizes[-1] if ref.sizes else 1 for ref in operands[-2:-1] or operands)
    if op_class is OpClass.SCATTER:
        indices = (r for r in operands if not (r.dtype.is_floating_point or r.dtype.is_complex))
        return max((math.prod(ref.sizes) for ref in indices), default=1)
    if name == "convolution":
        return int(math.prod(args[1].sizes) // max(1, min(args[1].sizes[:2])))
    if name == "convolution_backward":
        return int(max(math.prod(args[at].sizes) // args[at].sizes[1] for at in (0, 2)))
    largest = max((math.prod(ref.sizes) for ref in operands), default=1)
    counts = [math.prod(ref.sizes) for _, ref in step.makes]
    smallest = min(filter(None, counts), default=largest)
    shapes = [*(ref.sizes for ref in operands), *(ref.sizes for _, ref in step.makes)]
    longest = max((max(shape, default=1) for shape in shapes), default=1)
    ratio = largest // max(smallest, 1)
    reduces = op_class is OpClass.SUM and name != "cumsum"
    return int(max(1, ratio if reduces else max(ratio, longest)))


def _collisions(step: Step, args: Any, kwargs: Any) -> Any:
    """Where a scatter that does not add has several writers; None if it adds."""
    counts = torch.zeros(args[0].shape, device=args[0].device)
    if step.name == "scatter" and len(args) == 4 and "reduce" not in kwargs:
        return counts.scatter_add(args[1], args[2], counts.new_ones(args[2].shape)) > 1
    if step.name.startswith("index_put") and not kwargs.get("accumulate", any(args[3:4])):
        return torch.ops.aten.index_put(counts, args[1], counts.new_ones(()), True) > 1
    return None


def _only_moves(step: Step) -> bool:
    """Each float that it gives is one that it took, in the same dtype."""
    dtypes = {s.dtype for s in (*step.reads, *step.outputs()) if s.dtype.is_floating_point}
    numbers: list[Any] = []
    walk(step.arguments, numbers.append)
    has_constant = any(isinstance(number, float) for number in numbers)
    takes_floats = any(storage.dtype.is_floating_point for storage in step.reads)
    return len(dtypes) == 1 and takes_floats and not has_constant and step.name != "to_copy"


def _floors_a_quotient(step: Step) -> bool:
    """Its result is defined by its inputs alone, however near to an integer their quotient is."""
    return step.name == "floor_divide" or step.arguments[1].get("rounding_mode") == "floor"


def _divided_by_zero(step: Step, args: Any) -> Any:
    """Where a GPU has an integer divisor of zero, on which a CPU would trap; None for other ops."""
    divides = step.name in ("div", "floor_divide", "fmod", "remainder") and _is_on_gpu(step)
    if divides and isinstance(args[1], torch.Tensor):
        dtype = step.outputs()[0].dtype
        return None if dtype.is_floating_point or dtype.is_complex else args[1] == 0
    return None


class NoisyFloat64(Float64):
    copies = 4

    def __init__(self, sample: int) -> None:
        self.sample = sample
        self.generators: dict[Any, Any] = {}

    def epsilons(self, step: Step) -> tuple[float, float]:
        """The precision that the step computes in; and that it stores in, if that is narrower."""
        outputs, everything = step.outputs(), [*step.reads, *step.outputs()]
        storages = outputs if any(s.dtype.is_floating_point for s in outputs) else everything
        dtypes = {storage.dtype.to_real() for storage in storages}
        double = torch.float64 in dtypes and torch.float32 not in dtypes
        narrow = max((torch.finfo(dtype).eps for dtype in dtypes if dtype in HALVES), default=0.0)
        return torch.finfo(torch.float64 if double else torch.float32).eps, narrow

    def _draw(self, like: Any) -> Any:
        """Between a half and one in size, of either sign."""
        shape = (*like.shape, 2) if like.is_complex() else like.shape
        if like.device not in self.generators:
            self.generators[like.device] = torch.Generator(like.device).manual_seed(self.sample)
        generator = self.generators[like.device]
        unit = torch.rand(shape, generator=generator, dtype=torch.float32, device=like.device)
        unit = unit.sub_(0.5).add_(torch.copysign(unit.new_full((), 0.5), unit))
        return torch.view_as_complex(unit) if like.is_complex() else unit

    def _disturb(self, tensor: Any, size: Any) -> None:
        """It uses `size` up."""
        size = size.nan_to_num_(0, 0, 0)
        tensor += self._draw(tensor) * size

    def shaken(self, tensor: Any, relative: float) -> Any:
        if relative > _LEAST_FACTOR and tensor.dtype == torch.float64:
            return self._draw(tensor).double().mul_(relative).add_(1).mul_(tensor)
        copy = tensor.clone()
        self._disturb(copy, tensor.abs() * relative)
        # Adding zero would turn -0 into +0.
        return torch.where(tensor == 0, tensor, copy)

    def adopt(self, row: Any, storage: Storage) -> Any:
        """A consumer may have had a narrow float before it was rounded, or after."""
        if storage.dtype not in HALVES:
            return row
        return self.shaken(self.widen(row, storage), torch.finfo(storage.dtype).eps)

    def run_narrowly(self, step: Step, rows: dict[Storage, Any]) -> dict[Storage, Any]:
        """Fused attention on a GPU is such an op, and its gradient differs from run to run."""
        outputs = super().run_narrowly(step, rows)
        eps, narrow = self.epsilons(step)
        eps = _TF32_EPSILON if _may_use_tf32(step) else eps * _NARROW_ONLY_ROUNDINGS
        for storage, row in outputs.items():
            if _is_inexact(row):
                size, outputs[storage] = row.abs().nan_to_num(0, 0, 0), row.clone()
                self._disturb(
                    outputs[storage], (size + size.square().mean().sqrt()) * (eps + narrow)
                )
        return outputs

    def _shake_arguments(
        self, arguments: Any, written: list[Any], relative: float, absolute: float = 0
    ) -> Any:
        spared = set(map(tensors.storage_id, written))

        def shake(value: Any) -> Any:
            if not _is_inexact(value) or tensors.storage_id(value) in spared:
                return value
            shaken = self.shaken(value, relative)
            return shaken + self._draw(value).to(value.dtype) * absolute if absolute else shaken

        return walk(arguments, shake)

    def call(self, step: Step, args: Any, kwargs: Any, written: list[Any]) -> Any:
        rules = {
            OpClass.EXACT: self._exact,
            OpClass.TIES: self._ties,
            OpClass.UNDEFINED: self._undefined,
            OpClass.ROUNDED_ONCE: self._arithmetic,
            OpClass.SUM: self._sum,
            OpClass.PRODUCT: self._sum,
            OpClass.SCATTER: self._scatter,
            OpClass.RELATIVE: self._function,
            OpClass.SCALED_BY_INPUT: self._function,
            OpClass.OTHER: self._function,
        }
        unpromised = _divided_by_zero(step, args)
        result = rules[class_of(step.name)](step, args, kwargs, written)
        return result if unpromised is None else self._racing(result, unpromised)

    def _exact(self, step: Step, args: Any, kwargs: Any, written: list[Any]) -> Any:
        eps, narrow = self.epsilons(step)
        result = step.target(*args, **kwargs)
        if _only_moves(step):
            return result
        # A cast or a constant is rounded if the dtype cannot hold it.
        outputs = [s.dtype for s in step.outputs() if s.dtype.is_floating_point]
        for tensor in (written or _floats(result)) if outputs else ():
            if tensor.is_floating_point() and outputs[0].itemsize > 1:
                inexact = tensor.to(outputs[0]) != tensor
                self._disturb(tensor, tensor.abs() * inexact * (eps + narrow))
        return result

    def _ties(self, step: Step, args: Any, kwargs: Any, written: list[Any]) -> Any:
        """The absolute part breaks ties between zeros."""
        args = self._shake_arguments(args, written, self.epsilons(step)[0], absolute=1e-300)
        return self._exact(step, args, kwargs, written)

    def _undefined(self, step: Step, args: Any, kwargs: Any, _written: list[Any]) -> Any:
        return self._racing(step.target(*args, **kwargs), None)

    def _scatter(self, step: Step, args: Any, kwargs: Any, written: list[Any]) -> Any:
        if (collisions := _collisions(step, args, kwargs)) is not None:
            return self._racing(step.target(*args, **kwargs), collisions)
        return self._sum(step, args, kwargs, written)

    def _racing(self, result: Any, where: Any) -> Any:
        """Elements whose value nobody promises."""
        anything = math.nan if _is_inexact(result) else self._draw(result) > 0
        where = torch.ones_like(result, dtype=torch.bool) if where is None else where
        return result.copy_(torch.where(where, anything, result))

    def _arithmetic(self, step: Step, args: Any, kwargs: Any, written: list[Any]) -> Any:
        eps, narrow = self.epsilons(step)
        dtype = torch.float32 if eps > torch.finfo(torch.float64).eps else torch.float64

        def rounded_constant(value: Any) -> Any:
            if not isinstance(value, float) or float(torch.tensor(value, dtype=dtype)) == value:
                return value
            return value * (1 + (eps + narrow) * float(self._draw(torch.zeros(()))))

        if kwargs.get("alpha", 1) != 1:
            args = self._shake_arguments(args, written, eps + narrow)
        # Before the op, which may write to one of them.
        fused = [*itertools.islice(_fused_sizes(step, args), len(written or step.makes))]
        result = step.target(*walk(args, rounded_constant), **kwargs)
        for tensor, product in zip(written or tensors.tensors_in(result), fused, strict=False):
            if not _is_inexact(tensor):
                continue
            size = tensor.abs() * (2 * eps + narrow)
            if tensor.is_complex():
                size *= 2
            elif dtype == torch.float32:
                # A result that its dtype can hold is not rounded at all.
                size *= tensor.to(step.outputs()[0].dtype if narrow else dtype) != tensor
            self._disturb(tensor, size + product * eps)
        return result

    def _sum(self, step: Step, args: Any, kwargs: Any, written: list[Any]) -> Any:
        def magnitude(value: Any) -> Any:
            if _is_inexact(value):
                return value.abs().to(value.dtype)
            return abs(value) if isinstance(value, float) else value

        eps, narrow = self.epsilons(step)
        scales = {key: abs(kwargs[key]) for key in ("alpha", "beta") if key in kwargs}
        totals = _floats(step.target(*walk(args, magnitude), **{**kwargs, **scales}))
        cut = _TF32_EPSILON if _may_use_tf32(step) else 0
        shaken = self._shake_arguments(args, written, cut) if cut else args
        result = step.target(*shaken, **kwargs)
        terms = _terms(step)
        if class_of(step.name) is OpClass.SCATTER:
            eps += narrow
        for tensor, total in zip(_floats(result), totals, strict=True):
            # Random roundings add up slowly. Those of like terms all lean one way.
            scatter = total.abs() * (eps * (1 + math.sqrt(terms) / 8) + narrow / 8)
            self._disturb(tensor, scatter + tensor.abs() * (eps * terms / 16 + narrow + cut))
        return result

    def _function(self, step: Step, args: Any, kwargs: Any, written: list[Any]) -> Any:
        eps, narrow = self.epsilons(step)
        name, double = step.name, eps == torch.finfo(torch.float64).eps
        op_class = class_of(name)
        pointwise = step.is_pointwise or op_class is OpClass.RELATIVE
        follows_input = op_class is OpClass.SCALED_BY_INPUT or name.endswith("_backward")
        first = next(iter(_floats(args)), None) if pointwise and follows_input else None
        first = None if first is None else first.abs()
        if not pointwise:
            terms = _terms(step)
            # Interpolation computes its coordinates in floating point.
            resamples = name.startswith(("upsample", "grid_sampler"))
            eps *= 2 + math.sqrt(terms) / 4 + terms / (2 if resamples else 64)
            eps += _TF32_EPSILON if _may_use_tf32(step) else 0
        # A GPU's functions may flush a subnormal result to zero.
        flushed = torch.finfo(torch.float32).tiny if _is_on_gpu(step) and not double else 0
        if narrow or not _floors_a_quotient(step):
            args, kwargs = self._shake_arguments((args, kwargs), written, eps + narrow)
        if name.startswith("binary_cross_entropy") and "logits" not in name:
            at = int(name.endswith("backward"))
            args = (*args[:at], *(each.clamp(0, 1) for each in args[at : at + 2]), *args[at + 2 :])
        result = step.target(*args, **kwargs)
        for tensor in filter(
            _is_inexact, {id(t): t for t in [*_floats(result), *written]}.values()
        ):
            size = tensor.abs().nan_to_num_(0, 0, 0)
            if not pointwise:
                floor = size.square().mean().sqrt()
            elif follows_input:
                floor = 0 if first is None else first
            else:
                floor = 0 if op_class is OpClass.RELATIVE else 1
            error = (size + floor).mul_(eps * (4 if pointwise else 1)).add_(size, alpha=narrow)
            self._disturb(tensor, error + flushed * (size > 0) if flushed else error)
        return result


class InKernel(NoisyFloat64):
    """For one step of a kernel, whose result is not yet rounded to a narrow float.

    `unrounded` has the storages that the step is known to have read just as they are given.
    """

    def __init__(self, sample: int, step: Step, unrounded: set[Storage]) -> None:
        super().__init__(sample)
        self.unrounded = unrounded
        # Any other may be several loops, with narrow buffers between them.
        is_primitive = step.is_pointwise or step.name in ("sum", "mean", "mm", "bmm")
        self.step = step if is_primitive else None

    def epsilons(self, step: Step) -> tuple[float, float]:
        eps, narrow = super().epsilons(step)
        return eps, 0 if step is self.step else narrow

    def adopt(self, row: Any, storage: Storage) -> Any:
        """A value may be computed twice, with other instructions."""
        if not storage.dtype.is_floating_point:
            return row
        exactly = storage.dtype in HALVES and storage in self.unrounded
        eps = torch.finfo(torch.float32 if exactly else storage.dtype).eps
        return self.shaken(self.widen(row, storage), eps)
