"""Stands in for Dynamo's call of its backend, whichever that is, and wraps what it returns."""

import functools
from typing import Any

from .. import internals
from ..guest import hooking
from ..uncompiled import graphs
from ..uncompiled.graphs import Graph
from . import bypasses, outermost


def _call(graph: Graph, real: hooking.Real, *args: Any) -> Any:
    if not graphs.thread.code:
        return outermost.run_graph(graph, functools.partial(real, *args))
    if graphs.thread.code == "captured" or graph.backend != "other":
        real.function = functools.partial(graphs.run_eagerly, graph.module)
    result = real(*args)
    graphs.thread.watcher.leave(result)
    return result


def compile_graph(real: hooking.Real, output: Any, module: Any, *args: Any) -> Any:
    # In an uncompiled run, only the likes of torch.cond compile.
    if graphs.thread.code == "uncompiled":
        return real(output, module, *args)
    if output.export or not (outermost.current() or graphs.thread.code):
        return bypasses.call_backend(real, output, module, *args)
    graph = graphs.capture(output, module, outermost.current())
    if graphs.thread.code == "captured":
        compiled: Any = graph.module.forward
    else:
        compiled, graph.backend = bypasses.classify_backend(real, output, module, *args)
    graph.backend_name = bypasses.shown_name(output)
    # Dynamo takes a function out of the wrapper that disables it, so the hook goes inside that.
    return hooking.hooked(internals.get("innermost_fn")(compiled), functools.partial(_call, graph))
