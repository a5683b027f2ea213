"""Stands in for Inductor's compile: runs it, then the shadow, and wraps what it returns.

The wrapper owns the comparison with eager. The hook on CompiledFxGraph, in hooks.py, owns kernels.
They differ: AOTAutograd stands between them, and some graphs make no call to Inductor's code.
"""

import functools
import itertools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from .. import channel, internals, places, protocol
from ..channel import UnsupportedError
from ..examine import raising
from ..guest import hooking
from ..reference import eager_run
from ..shadow.compile import Shapes, compile_shadow
from ..shadow.nesting import all_nodes, copy_graph
from ..shadow.plan import Plan
from ..uncompiled.comparison import Debt
from . import bypasses, calls, outermost, phases
from .phases import Graph

_numbers = itertools.count()


class _Thread(threading.local):
    active = False
    # What the latest compile raised, with its graph, inputs and options.
    failure: tuple[Exception, Any, Any, dict[str, Any]] | None = None


_thread = _Thread()


def is_active() -> bool:
    return _thread.active


def _cache_hits() -> int:
    return int(internals.get("counters").get("inductor", {}).get("fxgraph_cache_hit", 0))


def announce(module: Any, options: dict[str, Any]) -> Graph:
    """This opens the graph's entry in the ledger, which its first call takes over."""
    reference = copy_graph(module)
    eager_run.unpack_lists(reference)
    state = eager_run.lift_state(reference)
    number, nodes = next(_numbers), all_nodes(module)
    ops = [places.describe(node) if node.op.startswith("call_") else None for node in nodes]
    channel.ask(protocol.Graph(number, places.graph_text(module), ops))
    patches = dict(options.get("config_patches") or {})
    return Graph(number, reference, state, patches)


def plan(graph: Graph, make_plans: Callable[..., list[Plan]]) -> None:
    with channel.attempting("the values inside it", protocol.Where(graph.number, backward=False)):
        try:
            graph.plans = make_plans(taps=True)
        except Exception as error:
            graph.plans = make_plans(taps=False)
            why = f"it does not compile with taps ({channel.explain(error)})"
            channel.note_unchecked("the values fused in it", why, protocol.Where(graph.number))


def _observed(graph: Graph, compiled: Any, text: str) -> Any:
    """Dynamo takes a function out of the wrapper that disables it, so the hook goes inside that."""
    inner = internals.get("innermost_fn")(compiled)
    call = hooking.hooked(inner, functools.partial(calls.observe, graph))
    setattr(call, bypasses.COMPILED_FROM, text)
    return call if inner is compiled else internals.get("disable_dynamo")(call)


def _compile(
    real: hooking.Real, module: Any, inputs: Any, args: Any, options: dict[str, Any]
) -> Any:
    pristine = None
    with channel.attempting("a graph", places.call_site(), essential=True):
        if args or not isinstance(module, torch.fx.GraphModule):
            raise UnsupportedError("its backend calls Inductor in a way that diverge does not know")
        shapes, text = Shapes(), bypasses.text_of(module)
        pristine = copy_graph(module)
    if pristine is None:
        return real(module, inputs, *args, **options)
    hits = _cache_hits()
    try:
        compiled = real(module, inputs, **options)
    except Exception as error:
        # Dynamo may yet restart the compile, or fall back to eager.
        _thread.failure = error, pristine, inputs, options
        raise
    with channel.attempting("a graph", places.call_site(), essential=True):
        graph = announce(pristine, options)
        graph.cached = _cache_hits() > hits
        arguments = real.function, pristine, inputs, options, shapes
        plan(graph, functools.partial(compile_shadow, *arguments))
        return _observed(graph, compiled, text)
    return compiled


@contextmanager
def outermost_compile() -> Iterator[bool]:
    """Whether this is one, and the script's: compile_fx calls itself to apply options."""
    if _thread.active or phases.is_examining():
        yield False
        return
    try:
        _thread.active = True
        channel.tell(protocol.Compiling(active=True))
        yield True
    finally:
        _thread.active = False
        channel.tell(protocol.Compiling(active=False))


def compile_graph(real: hooking.Real, module: Any, inputs: Any, *args: Any, **options: Any) -> Any:
    """Stands in for compile_fx."""
    with outermost_compile() as is_outermost:
        if is_outermost and internals.get("TracingContext").try_get() is not None:
            return _compile(real, module, inputs, args, options)
        if is_outermost:
            bypasses.note_without_dynamo()
        return real(module, inputs, *args, **options)


def _real_value(example: Any) -> Any:
    if isinstance(example, torch.SymInt | torch.SymFloat | torch.SymBool):
        return example.node.hint
    return example


def end_frame(error: BaseException | None) -> None:
    """Dynamo has finished with a frame. `error` is what it hands on to the script."""
    failure, _thread.failure = _thread.failure, None
    if error is None or raising.is_interruption(error) or phases.is_examining():
        return
    what = "a function that did not compile"
    if failure is None or failure[0] not in raising.chain(error):
        why = f"Dynamo raised {channel.describe(error)}"
        remedy = "Call the function without torch.compile, to see whether it raises too."
        outermost.owe(Debt(what, why, remedy, is_compilers=True))
        return
    _, module, examples, options = failure
    with channel.lock, channel.attempting(what, places.call_site(), essential=True):
        graph = announce(module, options)
        inputs = calls.inputs_of(graph, map(_real_value, examples))
        forward = calls.begin(graph, calls.place_of(graph, 1), inputs)
        examination = calls.save(forward, inputs)
        with phases.examining("its exception", forward.place):
            examination.show_exception(failure[0], forward.place, None, compiling=True)
