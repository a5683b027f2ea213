"""Compiles a copy of a Dynamo graph a second time, to learn what the real compile does not tell.

The real compile runs first and unchanged, so it uses and fills the user's caches as it
always does. The shadow runs with the caches off, stops short of building kernels, and is never
run. Whatever it changes in the compiler's state is put back.
"""

import copy
import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from .. import internals
from ..guest import isolation, muting
from . import provenance, timings
from .lowering import Watcher
from .nesting import copy_graph
from .plan import Plan

_INDUCTOR = {"fx_graph_cache": False, "fx_graph_remote_cache": False, "trace.enabled": False}
_AOT = {
    "enable_autograd_cache": False,
    "enable_remote_autograd_cache": False,
    "force_non_lazy_backward_lowering": True,
}
_CUDA_GRAPH_SETUP = (
    "output_code.cudagraph_post_compile",
    "output_code.cudagraph_partition_post_compile",
)


class _Snapshot:
    """An object's attributes, and the contents of those that are containers."""

    def __init__(self, owner: Any) -> None:
        self.owner = owner
        self.attributes = dict(vars(owner))
        containers = (v for v in self.attributes.values() if isinstance(v, dict | list | set))
        self.contents = [(container, copy.copy(container)) for container in containers]

    def restore(self) -> None:
        vars(self.owner).clear()
        vars(self.owner).update(self.attributes)
        for container, saved in self.contents:
            if isinstance(container, list):
                container[:] = saved
            else:
                container.clear()
                container.update(saved)


class Shapes:
    """What the compiler knows, at one moment, about symbolic sizes."""

    def __init__(self) -> None:
        mode = internals.get("TracingContext").get().fake_mode
        self.known = mode.shape_env if mode else None
        if self.known:
            self.snapshot = _Snapshot(self.known)
            self.asserts = {s: list(a) for s, a in self.known.deferred_runtime_asserts.items()}

    def restore(self) -> None:
        if not self.known:
            return
        self.snapshot.restore()
        self.known.deferred_runtime_asserts.update({s: list(a) for s, a in self.asserts.items()})
        for method in vars(type(self.known)).values():
            if hasattr(method, "cache_clear"):
                method.cache_clear()


@contextmanager
def _restoring_counts() -> Iterator[None]:
    counters = internals.get("counters")
    saved = {name: counter.copy() for name, counter in counters.items()}
    metrics = vars(internals.get("inductor_metrics"))
    numbers = {name: copy.copy(v) for name, v in metrics.items() if isinstance(v, int | list)}
    try:
        yield
    finally:
        counters.clear()
        counters.update(saved)
        metrics.update(numbers)


@contextmanager
def _leaving_no_trace() -> Iterator[None]:
    context = internals.get("TracingContext").get()
    specialized = set(internals.get("TensorifyState").force_specializations)
    with ExitStack() as stack:
        stack.enter_context(muting.muted())
        stack.enter_context(isolation.unprofiled())
        stack.enter_context(_restoring_counts())
        stack.callback(_Snapshot(context).restore)
        # A trace that fails under vmap may leave that on.
        levels = torch._C._functorch.get_dynamic_layer_stack_depth()
        stack.callback(torch._C._functorch.pop_dynamic_layer_stack_and_undo_to_depth, levels)
        # The bodies that the real compile traced are its own, and have no tags.
        context.hop_dispatch_set_cache = type(context.hop_dispatch_set_cache)()
        # A guard that the shadow added would cause recompiles, or hide a fault that lacks one.
        stack.callback(Shapes().restore)
        stack.enter_context(internals.replace("TensorifyState.force_specializations", specialized))
        stack.enter_context(internals.replace("aot_autograd.AOT_COUNTER", itertools.count()))
        stack.enter_context(internals.replace("GraphLowering.save_output_code", None))
        # The shadow must not meet the script's CUDA graphs.
        for name in _CUDA_GRAPH_SETUP:
            stack.enter_context(internals.replace(name, lambda *_args, **_kwargs: None))
        stack.enter_context(internals.get("aot_config").patch(_AOT))
        yield


def compile_shadow(
    compile_fx: Callable[..., Any],
    module: Any,
    inputs: Any,
    options: dict[str, Any],
    shapes: Shapes,
    *,
    taps: bool,
) -> list[Plan]:
    """`shapes` is from before the real compile, which may have fixed a size only at its end."""
    patches = {**(options.get("config_patches") or {}), **_INDUCTOR}
    is_proxy = patches.get("cpp_wrapper", internals.get("inductor_config").cpp_wrapper)
    patches["cpp_wrapper"] = False
    origins, watcher = provenance.Provenance(), Watcher(taps=taps, is_proxy=is_proxy)
    with _leaving_no_trace(), origins.tracking(), watcher.watching(), timings.in_shadow():
        shapes.restore()
        compile_fx(copy_graph(module), list(inputs), **{**options, "config_patches": patches})
    plans = [lowering.plan for lowering in watcher.lowerings.values() if lowering.plan.source]
    for plan in plans:
        for each in plan.family().values():
            origins.label(each)
        origins.label_folded(plan)
    again = {
        key for plan in plans if plan.backward for key in plan.claimed() if key.kind == "result"
    }
    for plan in plans:
        plan.recomputed = again
    return plans
