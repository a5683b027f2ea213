"""Follows an AOTInductor model from its compile to its calls, if both are in this process."""

import functools
import mmap
import types
import zipfile
import zlib
from typing import Any

import torch

from .. import channel, internals, places, tensors
from ..channel import UnsupportedError
from ..guest import hooking, isolation
from ..shadow import nesting
from ..shadow.compile import Shapes, compile_shadow
from . import bypasses, calls, compiling, phases
from .phases import Graph

# By the checksum of each library that a compile made, weights included. None is for one that the
# ledger lists already.
_compiled: dict[int, Graph | None] = {}
# By the id of what runs it.
_loaded: dict[int, Graph] = {}


def _checksum(path: str) -> int:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as contents:
        return zlib.crc32(contents)


def _flat(module: Any) -> Any:
    """The model takes and gives lists of tensors, and checks their sizes only on request."""
    copy = nesting.copy_graph(module)
    copy.graph.set_codegen(torch.fx.graph.CodeGen())
    for node in copy.graph.find_nodes(op="call_module", target="_guards_fn"):
        copy.graph.erase_node(node)
    (output,) = copy.graph.find_nodes(op="output")
    output.args = (tuple(internals.get("leaves")(output.args)),)
    body = next(node for node in copy.graph.nodes if node.op != "placeholder")
    for node in copy.graph.find_nodes(op="placeholder"):
        body.prepend(node)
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
    graph = compiling.announce(module, options)
    # The model has its own copy of these, which the script's changes do not reach.
    with isolation.copying():
        graph.state = tensors.Copier().copy(graph.state)
    graph.ahead_of_time = True
    inputs = [node.meta["val"] for node in module.graph.find_nodes(op="placeholder")]
    _plan(graph, compile_fx, inputs)
    if not graph.plans:
        raise UnsupportedError("it does not compile with a Python wrapper")
    if any(at >= len(inputs) for at in graph.plans[-1].written_inputs()):
        raise UnsupportedError("it changes buffers of its own, which cannot be read")
    return graph


def compile_graph(real: hooking.Real, module: Any, *args: Any, **options: Any) -> Any:
    """Stands in for compile_fx."""
    with compiling.outermost_compile() as is_outermost:
        if not is_outermost:
            return real(module, *args, **options)
        pristine, graph = _flat(module), None
        compiled = real(module, *args, **options)
        with channel.attempting(bypasses.AHEAD_OF_TIME, places.caller(), essential=True):
            graph = _prepare(pristine, real.function, options)
    files = internals.get("leaves")(compiled.filename)
    libraries = (file for file in files if isinstance(file, str) and file.endswith(".so"))
    _compiled.update(dict.fromkeys(map(_checksum, libraries), graph))
    return compiled


def _libraries(path: str, name: Any) -> list[int]:
    """`path` is a library, or a package in which each model has a folder."""
    if not zipfile.is_zipfile(path):
        return [_checksum(path)]
    with zipfile.ZipFile(path) as package:
        return [file.CRC for file in package.infolist() if f"/{name}/" in file.filename]


def note_load(runner: Any, path: str, name: Any = "model", *_others: Any) -> None:
    _loaded.pop(id(runner), None)
    known = [_compiled[file] for file in _libraries(path, name) if file in _compiled]
    if not known:
        bypasses.note_loaded_model()
    elif known[0]:
        _loaded[id(runner)] = known[0]


@functools.cache
def _library(graph: Graph) -> Any:
    """What a phase asks of Inductor's compiled graph."""
    return types.SimpleNamespace(inputs_to_check=(), source_code=graph.module.code)


def use_model(method: str, real: hooking.Real, runner: Any, *args: Any, **kwargs: Any) -> Any:
    graph, run = _loaded.get(id(runner)), functools.partial(real, runner, *args, **kwargs)
    if graph is None:
        return run()
    if method not in ("run", "boxed_run"):
        del _loaded[id(runner)]
        bypasses.note(bypasses.AHEAD_OF_TIME, f"diverge does not follow it once {method} is called")
        return run()

    def compiled(*inputs: Any) -> Any:
        phase = phases.take_expected()
        assert phase is not None
        return phase.run_kernels(run, _library(graph), None, [*inputs, *graph.state])

    return calls.observe(graph, compiled, *args[0])
