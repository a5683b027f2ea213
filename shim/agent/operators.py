"""What running an op again would do, other than compute."""

import functools
import re
from typing import Any

import torch

from . import internals
from .channel import UnsupportedError

USERS_KERNEL = "triton_kernel_wrapper_mutation"
UNINITIALISED = frozenset(
    ("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided")
)
_FUNCTIONAL = "_c10d_functional"
_COLLECTIVES = ("all_", "reduce_scatter", "broadcast", "shard_dim_alltoall")
_COMMUNICATES = ("c10d", _FUNCTIONAL, "_c10d_functional_autograd", "symm_mem", "_dtensor")
_PYTORCHS = frozenset(
    (
        *_COMMUNICATES,
        *("aten", "prim", "prims", "rngprims", "higher_order", "inductor", "profiler", "streams"),
        *("mkl", "mkldnn", "onednn", "quantized", "_quantized", "quantized_decomposed", "fsdp"),
    )
)
# They set or read the default generator around another op.
RNG_WRAPPERS = ("run_and_save_rng_state", "run_with_rng_state", "graphsafe_run_with_rng_state")


def op_name(target: Any) -> str:
    name: str = getattr(target, "__name__", "")
    return name.split(".", maxsplit=1)[0].removeprefix("_foreach_").strip("_")


def is_pytorchs(namespace: str) -> bool:
    return namespace in _PYTORCHS


def is_higher_order(target: Any) -> bool:
    return isinstance(target, internals.get("HigherOrderOperator"))


@functools.cache
def is_custom(target: Any) -> bool:
    """An op that is not PyTorch's. A `triton_op` is not one: the compiler traces through it."""
    return (
        isinstance(target, internals.get("OpOverload"))
        and not is_pytorchs(target.namespace)
        and target._schema.name not in internals.get("triton_ops")
    )


@functools.cache
def may_draw(target: Any) -> bool:
    if not isinstance(target, internals.get("OpOverload")):
        return op_name(target) in RNG_WRAPPERS
    # Inductor's own random ops have no tag.
    return torch.Tag.nondeterministic_seeded in target.tags or (
        target.namespace in ("prims", "rngprims") and bool(re.search("rand|seed", target.name()))
    )


def is_wait(target: Any) -> bool:
    return getattr(target, "namespace", None) == _FUNCTIONAL and op_name(target).startswith("wait")


@functools.cache
def is_collective(target: Any) -> bool:
    """One that only gives tensors, so that a reference can be given those."""
    return getattr(target, "namespace", None) in (_FUNCTIONAL, "_dtensor") and (
        op_name(target).startswith(_COLLECTIVES)
    )


def is_given(target: Any) -> bool:
    """A reference does not run it, and is given its real result."""
    return is_custom(target) or is_collective(target)


def refuse_effects(target: Any) -> None:
    is_local = is_wait(target) or op_name(target).startswith(("wrap_tensor", "mesh_get"))
    if getattr(target, "namespace", None) in _COMMUNICATES and not (
        is_local or is_collective(target)
    ):
        raise UnsupportedError(f"running {target} again would talk to other processes")


def bound(target: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    """Each argument by name, however it was passed."""
    if not hasattr(target, "_schema"):
        return {str(at): value for at, value in enumerate(args)} | dict(sorted(kwargs.items()))
    return {
        formal.name: args[at] if at < len(args) else kwargs.get(formal.name, formal.default_value)
        for at, formal in enumerate(target._schema.arguments)
    }


def call(target: Any, named: dict[str, Any]) -> Any:
    """Takes what bound() gives."""
    formals = target._schema.arguments
    args = [named[formal.name] for formal in formals if not formal.kwarg_only]
    return target(*args, **{f.name: named[f.name] for f in formals if f.kwarg_only})


def written_arguments(target: Any, args: Any, kwargs: Any) -> list[Any]:
    name = op_name(target)
    written = [kwargs.get("kwargs")] if name == USERS_KERNEL else []
    # Batch norms update their running statistics without saying so in their schemas.
    updates = "batch_norm" in name and not any(word in name for word in ("backward", "functional"))
    for position, formal in enumerate(getattr(getattr(target, "_schema", None), "arguments", ())):
        declared = formal.alias_info is not None and formal.alias_info.is_write
        if declared or (updates and formal.name.startswith("running_")):
            written.append(args[position] if position < len(args) else kwargs.get(formal.name))
    return [argument for argument in internals.get("leaves")(written) if argument is not None]
