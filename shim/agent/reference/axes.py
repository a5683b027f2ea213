"""Along which dimensions a step can be cut, so that a slab of its result needs only a slab of each
argument. A step that has no rule here is computed whole."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch

from .program import Ref, Step, Storage


@dataclass(frozen=True)
class Axis:
    """A dimension of the step's first result."""

    dim: int
    # By position, the arguments that are cut with it, and along which dimension.
    arguments: dict[int, int]
    # The further results have it too, as the same dimension. Otherwise they are of no use.
    shared: bool = True
    # The first argument is the result's shape.
    sized: bool = False


_Rule = Callable[[Any, Ref], Iterator[Axis]]


def _rank(ref: Ref) -> int:
    return len(ref.sizes)


def _broadcast(args: Any, made: Ref, dim: int, positions: Any = None) -> dict[int, int]:
    found = {}
    for at in range(len(args)) if positions is None else positions:
        if isinstance(arg := args[at], Ref):
            own = dim - _rank(made) + _rank(arg)
            found.update({at: own} if own >= 0 and arg.sizes[own] > 1 else {})
    return found


def _pointwise(args: Any, made: Ref) -> Iterator[Axis]:
    return (Axis(dim, _broadcast(args, made, dim)) for dim in range(_rank(made)))


def _along(position: int, args: Any, made: Ref) -> Iterator[Axis]:
    return (axis for axis in _pointwise(args, made) if axis.dim != args[position] % _rank(made))


def _joined(args: Any, made: Ref) -> Iterator[Axis]:
    along = (args[1] if len(args) > 1 else 0) % _rank(made)
    if all(_rank(part) == _rank(made) for part in args[0]):
        yield from (Axis(dim, {0: dim}) for dim in range(_rank(made)) if dim != along)


def _reduction(args: Any, made: Ref) -> Iterator[Axis]:
    dims = args[1] if len(args) > 1 else None
    dims = [dims] if type(dims) is int else dims
    if dims and isinstance(dims, list):
        reduced = {dim % _rank(args[0]) for dim in dims}
        kept = [dim for dim in range(_rank(args[0])) if dim not in reduced]
        for at, dim in enumerate(kept):
            yield Axis(dim if _rank(made) == _rank(args[0]) else at, {0: dim})


def _product(args: Any, made: Ref) -> Iterator[Axis]:
    right = max(at for at, arg in enumerate(args) if isinstance(arg, Ref))
    for dim in range(_rank(made)):
        sides = {right - 1: dim != _rank(made) - 1, right: dim != _rank(made) - 2}
        added = _broadcast(args, made, dim, range(right - 1))
        yield Axis(dim, {**added, **{at: dim for at, is_cut in sides.items() if is_cut}})


def _rows(shape: int, cut: tuple[int, ...], args: Any, made: Ref) -> Iterator[Axis]:
    for dim in range(_rank(made) - len(args[shape])):
        yield Axis(dim, dict.fromkeys(cut, dim), shared=len(cut) == 1)


def _batch(cut: tuple[int, ...], _args: Any, _made: Ref) -> Iterator[Axis]:
    yield Axis(0, dict.fromkeys(cut, 0), shared=len(cut) == 1)


def _planes(args: Any, made: Ref) -> Iterator[Axis]:
    cut = [at for at, arg in enumerate(args) if isinstance(arg, Ref)]
    return (Axis(dim, dict.fromkeys(cut, dim)) for dim in range(_rank(made) - 2))


def _lookup(_args: Any, made: Ref) -> Iterator[Axis]:
    yield Axis(_rank(made) - 1, {0: 1})


def _lookups_gradient(args: Any, _made: Ref) -> Iterator[Axis]:
    yield Axis(1, {0: _rank(args[0]) - 1})


def _scatter(args: Any, made: Ref) -> Iterator[Axis]:
    if not any(index and index.dtype in (torch.bool, torch.uint8) for index in args[1]):
        for dim in range(len(args[1]), _rank(made)):
            yield Axis(dim, _broadcast(args, made, dim, (0, 2)))


def _filled(_args: Any, made: Ref) -> Iterator[Axis]:
    return (Axis(dim, {}, sized=True) for dim in range(_rank(made)))


_TABLE: dict[str, _Rule] = {
    "to_copy clone copy convert_element_type fill full_like ones_like zero zeros_like": _pointwise,
    "cumsum log_softmax softmax": functools.partial(_along, 1),
    "log_softmax_backward_data softmax_backward_data": functools.partial(_along, 2),
    "cat": _joined,
    "amax amin mean prepare_softmax_online sum var var_mean": _reduction,
    "addmm baddbmm bmm mm": _product,
    "native_layer_norm": functools.partial(_rows, 1, (0,)),
    "native_layer_norm_backward": functools.partial(_rows, 2, (0, 1, 3, 4)),
    "convolution": functools.partial(_batch, (0,)),
    "convolution_backward": functools.partial(_batch, (0, 1)),
    "avg_pool2d avg_pool2d_backward upsample_bilinear2d upsample_nearest2d": _planes,
    "max_pool2d_with_indices max_pool2d_with_indices_backward": _planes,
    "embedding": _lookup,
    "embedding_dense_backward": _lookups_gradient,
    "index_put unsafe_index_put": _scatter,
    "full ones zeros": _filled,
}
_RULES = {name: rule for names, rule in _TABLE.items() for name in names.split()}


def results(step: Step) -> dict[Storage, tuple[int, Ref]]:
    """Each that it makes or changes, with its position among what it returns."""
    written = [(0, replace(old, storage=new)) for old, new in step.writes]
    return {ref.storage: (at, ref) for at, ref in (*written, *step.makes)}


def is_simple(ref: Ref) -> bool:
    return ref.dtype == ref.storage.dtype and not (ref.conjugated or ref.negated or 0 in ref.sizes)


def _has_own_layout(step: Step) -> bool:
    """It fills each of its results, and changes at most its first argument."""
    args, kwargs = step.arguments
    made = [ref for _, ref in results(step).values()]
    others = [*args[1:], *kwargs.values()]
    return (
        len(made) == len(step.writes) + len(step.makes)
        and all(is_simple(ref) and ref.is_whole() and not ref.offset for ref in made)
        and not any(isinstance(value, Ref) for value in kwargs.values())
        and all(
            old == args[0]
            and old.is_whole()
            and not step.makes
            and not any(isinstance(arg, Ref) and arg.storage is old.storage for arg in others)
            for old, _ in step.writes
        )
    )


def axes_of(step: Step) -> list[Axis]:
    rule = _pointwise if step.is_pointwise else _RULES.get(step.name)
    is_foreach = "_foreach_" in getattr(step.target, "__name__", "")
    if rule is None or is_foreach or step.needs_sandbox or not _has_own_layout(step):
        return []
    position, first = next(iter(results(step).values()))
    return [] if position or not first.sizes else [*rule(step.arguments[0], first)]
