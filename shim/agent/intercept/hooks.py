"""The hooks that stay in PyTorch, each put in as the script imports its module.

They are in every Python process of the run. A child connects to diverge when one of them first
sees compiled code; where there is no channel, they only open entries in the ledger. This module
does not import PyTorch, and so imports the rest only when it is needed.
"""

import functools
import importlib
import re
import threading
import weakref
from collections.abc import Callable
from typing import Any

from .. import channel, internals, ledger
from ..guest import hooking
from . import bypasses, children, distributed, eval_frame, optimizers

# Each CompiledFxGraph's own `call`, by id. An attribute would be saved in the user's cache.
_entries: dict[int, Any] = {}
# Whether PyTorch has been seen to have every private name that the agent needs.
_checked = False
_thread = threading.local()
# The methods that run an AOTInductor model, or give it other weights.
_USES_MODEL = re.compile("(boxed_)?run(?!_const)|(load|update|swap)_constant")


@functools.cache
def _module(name: str) -> Any:
    return importlib.import_module(name, __package__)


def _can_observe() -> bool:
    global _checked
    if channel.is_open() and not _checked:
        try:
            internals.check()
            _module("..native").bind()
            _module(".outermost")
            timings = _module("..shadow.timings")
            hooking.install_private("TimingCache.lookup", timings.look_up)
            hooking.install_private(
                "TritonScheduling.benchmark_codegened_module", timings.time_kernel
            )
            _checked = True
        except internals.MovedError as error:
            channel.give_up(str(error))
    return channel.is_open()


def _compile(real: hooking.Real, *args: Any, **kwargs: Any) -> Any:
    if _repeats():
        return _module("..uncompiled.graphs").piece_for(args[0])
    if _can_observe():
        is_ahead = internals.get("V").aot_compilation is True
        compiler = _module(".ahead_of_time" if is_ahead else ".compiling")
        return compiler.compile_graph(real, *args, **kwargs)
    bypasses.note_unobserved()
    return real(*args, **kwargs)


def _repeats() -> bool:
    """Whether this thread runs a call again for diverge. In a fork, the channel is closed then."""
    return _checked and _module("..uncompiled.graphs").thread.code is not None


def _call_backend(real: hooking.Real, *args: Any) -> Any:
    if _repeats() or (_checked and channel.is_open()):
        return _module(".backends").compile_graph(real, *args)
    return bypasses.call_backend(real, *args)


def _begin_frame(real: hooking.Real, output: Any, *args: Any, **kwargs: Any) -> None:
    real(output, *args, **kwargs)
    if _checked and channel.is_open():
        _module("..uncompiled.threads").note_frame(output)


def _watch_frames() -> None:
    hooking.install_private("OutputGraph.__init__", _begin_frame)
    hooking.install_private("OutputGraph.call_user_compiler", _call_backend)


def _follower(_real: hooking.Real) -> Any:
    return _module(".outermost") if _repeats() or _can_observe() else None


def _begin_call(*args: Any) -> Any:
    """Dynamo's callback is None while compilation is switched off."""
    *_, callback, _wrapper = args
    if callback is None and not _checked:
        return None, True
    outermost = hooking.visit(lambda: None, _follower)
    if not outermost:
        return None, True
    if children.is_child() and not (_repeats() or outermost.current() or ledger.chosen):
        return _module(".joining").announce_call(functools.partial(outermost.begin, *args))
    return outermost.begin(*args)


def _convert_frame(real: hooking.Real, *args: Any, **kwargs: Any) -> Any:
    """What the outermost converter raises reaches the script."""
    if getattr(_thread, "converting", False) or _repeats():
        return real(*args, **kwargs)
    try:
        _thread.converting = True
        return real(*args, **kwargs)
    finally:
        _thread.converting = False
        if real.raised and not _can_observe():
            bypasses.note_unobserved()
        elif real.raised or _checked:
            _module(".compiling").end_frame(real.raised)


def _watch_converters() -> None:
    """A hook further out would show in the stacks that Dynamo prints for graph breaks."""
    hooking.install_private("ConvertFrame.__call__", _convert_frame)
    hooking.install_private("ConvertFrameAssert.__call__", _convert_frame)


def _remember_entry(real: hooking.Real, compiled: Any, *args: Any, **kwargs: Any) -> Any:
    """post_compile hides `call` behind wrappers for alignment and CUDA graphs."""
    if id(compiled) not in _entries:
        _entries[id(compiled)] = compiled.current_callable
        weakref.finalize(compiled, _entries.pop, id(compiled), None)
    return real(compiled, *args, **kwargs)


def _run_compiled(real: hooking.Real, compiled: Any, inputs: list[Any]) -> Any:
    if not _can_observe():
        bypasses.note_unobserved()
    elif phase := _module(".phases").take_expected():
        run = functools.partial(real, compiled, inputs)
        return phase.run_kernels(run, compiled, _entries.get(id(compiled)), inputs)
    elif not _module(".compiling").is_active():
        bypasses.note_without_dynamo()
    return real(compiled, inputs)


def _watch_compiled_graphs() -> None:
    hooking.install_private("CompiledFxGraph.post_compile", _remember_entry)
    hooking.install_private("CompiledFxGraph.__call__", _run_compiled)


def _load_model(real: hooking.Real, *args: Any, **kwargs: Any) -> None:
    real(*args, **kwargs)
    if _checked and channel.is_open():
        _module(".ahead_of_time").note_load(*args, *kwargs.values())
    else:
        bypasses.note_loaded_model()


def _use_model(method: str, real: hooking.Real, *args: Any, **kwargs: Any) -> Any:
    if not _checked:
        return real(*args, **kwargs)
    return _module(".ahead_of_time").use_model(method, real, *args, **kwargs)


def _watch_models() -> None:
    for name, runner in vars(internals.get("aoti")).items():
        if name.startswith("AOTIModel"):
            hooking.install(runner, "__init__", _load_model)
            for method in [each for each in vars(runner) if _USES_MODEL.match(each)]:
                hooking.install(runner, method, functools.partial(_use_model, method))


def _enable_compiled_autograd(real: hooking.Real, *args: Any, **kwargs: Any) -> Any:
    if _checked and not _repeats():
        _module("..uncompiled.backwards").leave_to_compiled_autograd()
    return real(*args, **kwargs)


def _take_in_backward(real: hooking.Real, *args: Any, **kwargs: Any) -> Any:
    why = "compiled autograd takes it in as it is, and what is made of it is checked"
    channel.note_unchecked("the backward that AOTAutograd traced", why)
    return real(*args, **kwargs)


def _watch_compiled_autograd() -> None:
    hooking.install_private("compiled_autograd._enable", _enable_compiled_autograd)
    method = "compiled_autograd.AutogradCompilerInstance.proxy_call_aot_backward"
    hooking.install_private(method, _take_in_backward)


# By module, what to do once it has been imported.
INSTALLERS: dict[str, Callable[[], None]] = {
    internals.COMPILER: lambda: hooking.install_private("compiler.compile_fx", _compile),
    "torch._inductor.output_code": _watch_compiled_graphs,
    "torch._dynamo.convert_frame": _watch_converters,
    "torch._dynamo.eval_frame": lambda: eval_frame.install(_begin_call),
    "torch._dynamo.output_graph": _watch_frames,
    "torch._inductor.async_compile": bypasses.watch_generated_modules,
    "torch._dynamo.compiled_autograd": _watch_compiled_autograd,
    "torch.distributed.distributed_c10d": distributed.watch_groups,
    "torch.optim": optimizers.watch,
    "torch": _watch_models,
}
