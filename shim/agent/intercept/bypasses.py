"""Opens an entry in the ledger for compiled code that reaches the script by an unobserved way."""

import sys
import traceback
from collections.abc import Callable
from typing import Any, Literal

from .. import channel, internals
from ..guest import hooking, tracebacks
from . import children

USE_INDUCTOR = "Compile the same function with torch.compile and its default backend."
AHEAD_OF_TIME = "an AOTInductor model"
# They run the captured graph as it is, and PyTorch uses them for torch.cond and the like.
_EAGER_BACKENDS = (
    "torch._dynamo.backends.debugging.eager",
    "torch._dynamo.backends.debugging.make_eager_backend",
    "torch._higher_order_ops.",
)
_INDUCTOR_BACKENDS = (
    "torch._TorchCompileInductorWrapper",
    "torch._dynamo.backends.inductor.inductor",
    f"{internals.COMPILER}.compile_fx",
)
# On a function that diverge observes: the text of the graph that it was compiled from.
COMPILED_FROM = "_diverge_compiled_from"


def note(what: str, why: str, remedy: str = USE_INDUCTOR) -> None:
    channel.leave_open(what, why, tracebacks.scripts_line(), remedy=remedy)


def note_unobserved() -> None:
    remedy = "Run the part that compiles as a script of its own."
    if children.is_child():
        why = "it has closed diverge's socket, or could not connect to it"
        note("compiled code in a child process", why, remedy)
    else:
        note("compiled code", "the script has closed diverge's socket", remedy)


def note_without_dynamo() -> None:
    note(
        "Inductor's code outside a call that diverge knows",
        "it was loaded, or compiled without Dynamo, or is a backward that was not recognised",
    )


def note_loaded_model() -> None:
    why = "it was loaded without the graph that it came from"
    note(AHEAD_OF_TIME, why, "Compile it in the process that loads it.")


def _innermost(backend: Any) -> Any:
    """Dynamo wraps a backend for debugging, for its options, and to split a graph for DDP."""
    owner = getattr(backend, "__self__", backend)
    if type(owner).__module__.partition(".")[0] == "torch":
        for name in ("_torchdynamo_orig_backend", "compiler_fn", "backend_compile_fn"):
            if inner := vars(owner).get(name):
                return _innermost(inner)
    return backend


def backend_name(wrapped: Any) -> str:
    backend = _innermost(wrapped)
    named = backend if hasattr(backend, "__qualname__") else type(backend)
    return f"{named.__module__}.{named.__qualname__}"


def text_of(module: Any) -> str:
    return "\n".join(str(part.graph) for part in module.modules() if hasattr(part, "graph"))


def shown_name(output: Any) -> str:
    return getattr(output.compiler_fn, "__name__", None) or backend_name(output.compiler_fn)


def classify_backend(
    real: Callable[..., Any], output: Any, module: Any, *args: Any
) -> tuple[Any, Literal["inductor", "eager", "other"]]:
    """Calls Dynamo's backend, and says what will run the graph."""
    name = backend_name(output.compiler_fn)
    if name in _INDUCTOR_BACKENDS:
        return real(output, module, *args), "inductor"
    if output.export or name.startswith(_EAGER_BACKENDS):
        return real(output, module, *args), "eager"
    captured = text_of(module)
    compiled = real(output, module, *args)
    # A backend of the user's may only look at the graph, and hand it back or on to Inductor.
    if getattr(compiled, "__self__", compiled) is module:
        return compiled, "eager" if captured == text_of(module) else "other"
    return compiled, "inductor" if captured == getattr(compiled, COMPILED_FROM, None) else "other"


def call_backend(real: Callable[..., Any], output: Any, module: Any, *args: Any) -> Any:
    """For a graph whose calls will not be compared with the user's Python."""
    compiled, kind = classify_backend(real, output, module, *args)
    if kind == "other":
        what = f"a graph that the backend {shown_name(output)} compiled"
        note(what, "diverge looks only inside Inductor's")
    return compiled


def _load_kernels(real: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Each generated module ends with this call. Those that Inductor loads are seen as they run."""
    callers = (
        frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe())
    )
    if internals.LOADERS.isdisjoint(callers):
        note("Inductor's generated code", "it was loaded without the graph that it came from")
    return real(*args, **kwargs)


def watch_generated_modules() -> None:
    hooking.install_private("AsyncCompile.wait", _load_kernels)
