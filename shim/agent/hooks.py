"""The two hooks on the real compile.

The outer one, around what Inductor hands to Dynamo, owns the comparison with eager. The inner one,
on CompiledFxGraph, owns kernels. They differ: AOTAutograd stands between them, and some graphs
make no call to Inductor's code at all.
"""

import functools
import itertools
import threading
import weakref
from collections.abc import Callable
from typing import Any

import torch

from . import calls, channel, internals, places, references, shadow
from .calls import Graph
from .channel import Message, UnsupportedError
from .plan import Plan

_numbers = itertools.count()
_compiling = threading.local()
# Each CompiledFxGraph's own `call`, by id. An attribute would be saved in the user's cache.
_entries: dict[int, Any] = {}


def _remember_entry(original: Callable[..., Any], compiled: Any, *args: Any, **kwargs: Any) -> Any:
    """post_compile hides `call` behind wrappers for alignment and CUDA graphs."""
    if id(compiled) not in _entries:
        _entries[id(compiled)] = compiled.current_callable
        weakref.finalize(compiled, _entries.pop, id(compiled), None)
    return original(compiled, *args, **kwargs)


def _run_compiled(original: Callable[..., Any], compiled: Any, inputs: list[Any]) -> Any:
    phase = calls.current_phase()
    if phase is None or not channel.is_open():
        return original(compiled, inputs)
    run = functools.partial(original, compiled, inputs)
    return phase.run_kernels(run, compiled, _entries.get(id(compiled)), inputs)


@functools.cache
def _install_inner_hook() -> None:
    internals.install("CompiledFxGraph.post_compile", _remember_entry)
    internals.install("CompiledFxGraph.__call__", _run_compiled)


def _cache_hits() -> int:
    return int(internals.get("counters").get("inductor", {}).get("fxgraph_cache_hit", 0))


def _announce(number: int, module: Any) -> Message:
    nodes = module.graph.nodes
    return channel.ask(
        "graph",
        graph=number,
        source=places.graph_text(module),
        ops=[places.describe(node) if node.op.startswith("call_") else None for node in nodes],
    )


def _plan(graph: Graph, compile_shadow: Callable[..., list[Plan]]) -> None:
    with channel.attempting("the values inside it", graph=graph.number):
        try:
            graph.plans = compile_shadow(taps=True)
        except Exception as error:
            graph.plans = compile_shadow(taps=False)
            why = f"it does not compile with taps ({channel.explain(error)})"
            channel.tell("unchecked", what="the values fused in it", why=why, graph=graph.number)


def _observed(graph: Graph, compiled: Any) -> Any:
    @functools.wraps(compiled)
    def call(*args: Any) -> Any:
        return calls.observe(graph, compiled, args)

    # Dynamo unwraps a function that carries its marks, which would skip this one.
    for name in [name for name in vars(call) if name.startswith("_torchdynamo")]:
        delattr(call, name)
    return call


def compile_graph(
    original: Callable[..., Any], module: Any, inputs: Any, *args: Any, **options: Any
) -> Any:
    """Stands in for compile_fx, which calls itself to apply options."""
    from_dynamo = internals.get("TracingContext").try_get() is not None
    if getattr(_compiling, "active", False) or calls.is_examining() or not from_dynamo:
        return original(module, inputs, *args, **options)
    _install_inner_hook()
    channel.tell("compiling", active=True)
    pristine = None
    with channel.attempting("a graph", essential=True, **places.call_site()):
        if args or not isinstance(module, torch.fx.GraphModule):
            raise UnsupportedError("its backend calls Inductor in a way that diverge does not know")
        shapes = shadow.Shapes()
        pristine = shadow.copy_graph(module)

    # Dynamo restarts a compile by raising through here.
    _compiling.active = True
    try:
        hits = _cache_hits()
        compiled = original(module, inputs, *args, **options)
        if pristine is None:
            return compiled
        with channel.attempting("a graph", essential=True, **places.call_site()):
            reference = shadow.copy_graph(pristine)
            state = references.lift_state(reference)
            number = next(_numbers)
            chosen = _announce(number, pristine)["calls"]
            patches = dict(options.get("config_patches") or {})
            graph = Graph(number, reference, state, _cache_hits() > hits, chosen, patches)
            compile_shadow = functools.partial(
                shadow.compile_shadow, original, pristine, inputs, options, shapes
            )
            _plan(graph, compile_shadow)
            return _observed(graph, compiled)
        return compiled
    finally:
        _compiling.active = False
        channel.tell("compiling", active=False)
