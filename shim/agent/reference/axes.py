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
    """One way to cut a step."""

    # The dimension of its results, unless `results` says otherwise.
    dim: int
    # By position, the arguments that are cut with them, and along which dimension.
    arguments: dict[int, int]
    # The same for the results. One that is left out is of no use in such a run.
    results: dict[int, int] | None = None
    # The first argument is the result's shape.
    sized: bool = False

    def dim_of(self, position: int) -> int | None:
        return self.dim if self.results is None else self.results.get(position)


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


def _rows(shape: int, cut: tuple[int, ...], args: Any, _made: Ref) -> Iterator[Axis]:
    for dim in range(_rank(args[0]) - len(args[shape])):
        yield Axis(dim, dict.fromkeys(cut, dim), None if len(cut) == 1 else {0: dim})


def _batch(cut: tuple[int, ...], _args: Any, _made: Ref) -> Iterator[Axis]:
    yield Axis(0, dict.fromkeys(cut, 0), None if len(cut) == 1 else {0: 0})


def _channels(args: Any, _made: Ref) -> Iterator[Axis]:
    refs = {at: arg for at, arg in enumerate(args) if isinstance(arg, Ref) and 0 not in arg.sizes}
    yield Axis(1, {at: int(_rank(ref) > 1) for at, ref in refs.items()}, {0: 1, 1: 0, 2: 0})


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
    "native_batch_norm native_batch_norm_backward": _channels,
    "embedding": _lookup,
    "embedding_dense_backward": _lookups_gradient,
    "index_put unsafe_index_put": _scatter,
    "full ones zeros": _filled,
}
_RULES = {name: rule for names, rule in _TABLE.items() for name in names.split()}


def results(step: Step) -> dict[Storage, tuple[int, Ref]]:
    """Each with its position among what the step returns. If it makes none, what it changes."""
    written = [(0, replace(old, storage=new)) for old, new in step.writes]
    return {ref.storage: (at, ref) for at, ref in step.makes or written if 0 not in ref.sizes}


def is_simple(ref: Ref) -> bool:
    return ref.dtype == ref.storage.dtype and not (ref.conjugated or ref.negated or 0 in ref.sizes)


def _has_own_layout(step: Step) -> bool:
    """It fills each of its results, and nothing that it changes is another argument too."""
    args, kwargs = step.arguments
    made = [ref for _, ref in results(step).values()]
    storages = [arg.storage for arg in args if isinstance(arg, Ref)]
    return (
        bool(made)
        and len({ref.storage for _, ref in step.makes}) == len(step.makes)
        and all(is_simple(ref) and ref.is_whole() and not ref.offset for ref in made)
        and not any(isinstance(value, Ref) for value in kwargs.values())
        and all(storages.count(old.storage) == 1 for old, _ in step.writes)
        and (bool(step.makes) or [old for old, _ in step.writes] == [args[0]])
    )


def axes_of(step: Step) -> list[Axis]:
    rule = _pointwise if step.is_pointwise else _RULES.get(step.name)
    is_foreach = "_foreach_" in getattr(step.target, "__name__", "")
    if rule is None or is_foreach or step.needs_sandbox or not _has_own_layout(step):
        return []
    _, first = next(iter(results(step).values()))
    return [*rule(step.arguments[0], first)] if first.sizes else []
