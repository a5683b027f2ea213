"""Keeps each graph that Dynamo hands to a backend, so that a run can have it eagerly instead."""

import contextlib
import functools
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import torch

from .. import protocol
from ..shadow import nesting
from . import custom_ops


@dataclass(eq=False)
class Graph:
    # As it was captured, before any backend changed it.
    module: Any
    # The call that compiled it.
    born: protocol.Earlier | None
    # Whether a call of it is compared by "inductor"'s examination, or is "eager" as it stands.
    backend: Literal["inductor", "eager", "other"] = "inductor"
    backend_name: str = ""
    # Running its Python twice would change nothing: no graph break, side effect or Python draw.
    repeatable: bool = False
    # The code objects that Dynamo went through.
    traced: frozenset[Any] = frozenset()


@dataclass
class Watcher:
    """What a traced run wants to know of the graphs."""

    enter: Callable[[Any], None] = lambda _node: None
    leave: Callable[[Any], None] = lambda _outputs: None


class _Thread(threading.local):
    # Which code a compiled function runs on this thread. None is for the script's own calls.
    code: protocol.RunCode | None = None
    watcher: Watcher = Watcher()


thread = _Thread()
# What the custom ops of this process's runs have broken. Only a fork runs any.
breaches: list[protocol.Breached] = []
# How many graphs Dynamo has handed over in this process.
captures = 0


def _is_repeatable(output: Any, module: Any) -> bool:
    effects = output.side_effects
    changed = (
        v for v in effects._get_modified_vars() if "Existing" in type(v.mutation_type).__name__
    )
    return not (
        output.compile_subgraph_reason.graph_break
        or output.random_calls
        or any(True for _ in changed)
        or any(map(is_numpys, module.graph.nodes))
        or any(map(custom_ops.overload_of, module.graph.nodes))
    )


def is_numpys(node: Any) -> bool:
    """Dynamo turns NumPy's functions into PyTorch's, which round and draw otherwise."""
    target = node.target
    names = (type(target).__name__, getattr(target, "__name__", ""))
    return node.op == "call_function" and any("numpy" in name for name in names)


def capture(output: Any, module: Any, born: protocol.Earlier | None) -> Graph:
    """`output` is Dynamo's OutputGraph."""
    global captures
    captures += 1
    graph = Graph(nesting.copy_graph(module), born)
    with contextlib.suppress(AttributeError):
        graph.traced = frozenset(output.tracing_context.traced_code)
        graph.repeatable = _is_repeatable(output, module)
    return graph


def run_eagerly(module: Any, *args: Any) -> Any:
    """Interpreter.run() would make a progress bar, and with it a lock in a file."""
    interpreter = torch.fx.Interpreter(module)
    interpreter.args_iter = iter(args)
    try:
        for node in module.graph.nodes:
            thread.watcher.enter(node)
            # As it stands in a graph, it would draw other numbers for the backward.
            if nesting.kind_of(node) in nesting.CHECKPOINTS:
                result = run_eagerly(*interpreter.fetch_args_kwargs_from_env(node)[0])
            else:
                result = custom_ops.run(node, interpreter, breaches.append)
            interpreter.env[node] = result
            for dead in interpreter.user_to_last_uses.get(node, ()):
                del interpreter.env[dead]
    finally:
        thread.watcher.enter(None)
    return result


def piece_for(module: Any) -> Callable[..., Any]:
    """In place of what Inductor makes of a backend's piece, which is examined on its own."""
    return functools.partial(run_eagerly, nesting.copy_graph(module))
