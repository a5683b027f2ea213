"""Follows an AOTInductor model from its compile to its calls, if both are in this process."""

import functools
import os
import types
import zipfile
from typing import Any

import torch

from .. import channel, internals, operators, tensors
from ..channel import UnsupportedError
from ..guest import hooking, isolation
from ..shadow import nesting
from ..shadow.compile import Shapes, compile_shadow
from . import bypasses, calls, compiling, phases
from .phases import Graph

_WHAT = "an AOTInductor model"
# By the name of each file that a compile made, its graph; or why it has none.
_compiled: dict[str, Graph | str] = {}
# By the id of what runs it.
_loaded: dict[int, Graph] = {}


def _flat(module: Any) -> Any:
    """The model takes and gives lists of tensors, and checks their sizes only on request."""
    copy = nesting.copy_graph(module)
    copy.graph.set_codegen(torch.fx.graph.CodeGen())
    for node in copy.graph.find_nodes(op="call_module", target="_guards_fn"):
        copy.graph.erase_node(node)
    (output,) = copy.graph.find_nodes(op="output")
    output.args = (tuple(internals.get("leaves")(output.args)),)
    for node in copy.graph.find_nodes(op="placeholder"):
        if not isinstance(node.meta.get("val"), torch.Tensor) and not node.users:
            copy.graph.erase_node(node)
    copy.recompile()
    return copy


def _plan(graph: Graph, compile_fx: Any, inputs: list[Any]) -> None:
    mode = internals.get("fake_mode_of")(inputs) or internals.get("FakeTensorMode")()
    examples = [mode.from_tensor(each, static_shapes=True) for each in graph.state]
    patches = {name: v for name, v in graph.patches.items() if not name.startswith("aot_inductor")}
    options = {"config_patches": {**patches, "cpp_wrapper": True}}
    graph.patches = {name: value for name, value in patches.items() if name != "cpp_wrapper"}
    with (
        internals.get("V").set_aot_compilation(False),
        internals.get("tracing")(internals.get("TracingContext")(mode)),
        torch.no_grad(),
    ):
        arguments = compile_fx, graph.module, [*inputs, *examples], options
        compiling.plan(graph, functools.partial(compile_shadow, *arguments, Shapes()))


def _prepare(module: Any, compile_fx: Any, options: dict[str, Any]) -> Graph:
    changed = (operators.written_arguments(n.target, n.args, n.kwargs) for n in module.graph.nodes)
    if any(getattr(node, "op", "") == "get_attr" for nodes in changed for node in nodes):
        raise UnsupportedError("it changes buffers of its own, which cannot be read")
    graph = compiling.announce(module, options)
    # The model has its own copy of these, which the script's changes do not reach.
    with isolation.copying():
        graph.state = tensors.Copier().copy(graph.state)
    graph.ahead_of_time = True
    inputs = [node.meta["val"] for node in module.graph.find_nodes(op="placeholder")]
    _plan(graph, compile_fx, inputs)
    return graph


def compile_model(real: hooking.Real, module: Any, *args: Any, **options: Any) -> Any:
    pristine = _flat(module)
    compiled = real(module, *args, **options)
    try:
        outcome: Graph | str = _prepare(pristine, real.function, options)
    except Exception as error:
        outcome = channel.explain(error)
    files = internals.get("leaves")(compiled.filename)
    libraries = (file for file in files if isinstance(file, str) and file.endswith(".so"))
    _compiled.update(dict.fromkeys(map(os.path.basename, libraries), outcome))
    return compiled


def _libraries(path: str, name: Any) -> list[str]:
    """`path` is a library, or a package in which each model has a folder."""
    if not zipfile.is_zipfile(path):
        return [os.path.basename(path)]
    with zipfile.ZipFile(path) as package:
        return [os.path.basename(file) for file in package.namelist() if f"/{name}/" in file]


def note_load(runner: Any, path: str, name: Any = "model", *_args: Any, **_kwargs: Any) -> None:
    _loaded.pop(id(runner), None)
    known = [_compiled[file] for file in _libraries(path, name) if file in _compiled]
    if not known:
        remedy = "Compile it in the process that loads it."
        bypasses.note(_WHAT, "it was loaded without the graph that it came from", remedy)
    elif isinstance(known[0], str):
        bypasses.note(_WHAT, known[0])
    else:
        _loaded[id(runner)] = known[0]


def note_change(runner: Any) -> None:
    if _loaded.pop(id(runner), None):
        bypasses.note(_WHAT, "its weights were replaced after it was compiled")


@functools.cache
def _library(graph: Graph) -> Any:
    """What a phase asks of Inductor's compiled graph."""
    return types.SimpleNamespace(inputs_to_check=(), source_code=graph.module.code)


def run_model(real: hooking.Real, runner: Any, inputs: list[Any], *rest: Any, **named: Any) -> Any:
    if (graph := _loaded.get(id(runner))) is None:
        return real(runner, inputs, *rest, **named)

    def compiled(*args: Any) -> Any:
        run = functools.partial(real, runner, inputs, *rest, **named)
        phase = phases.take_expected()
        assert phase is not None
        return phase.run_kernels(run, _library(graph), None, [*args, *graph.state])

    return calls.observe(graph, compiled, *inputs)
