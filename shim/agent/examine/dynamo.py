"""For --check-dynamo: shows diverge what each line gives, as captured and with compilation off.

In the first run that is each captured graph, run eagerly. In the second it is the script itself.
Both name a compiled call by the line that makes it, and diverge aligns them.
"""

import atexit
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from .. import channel, internals, native, places, protocol, tensors
from ..guest import hooking
from ..guest.modes import Mode
from ..operators import UNINITIALISED, op_name
from ..reference import eager_run
from ..reference.eager_run import Inputs
from ..shadow import nesting


def _compiled_call() -> protocol.TraceCall | None:
    """Where the outermost torch.compile on this stack was called, and whether it is a new call."""
    frames = places.compile_frames()
    if not frames:
        return None
    outermost = frames[-1]
    # Holding the frame would keep its tensors alive, so it is marked in a field of its own.
    fresh, outermost.f_trace_lines = outermost.f_trace_lines, False
    site = places.caller(outermost)
    return protocol.TraceCall(site.file, site.line, fresh)


def _show(
    tensor: Any,
    file: str | None = None,
    line: int | None = None,
    *,
    call: protocol.Place | None = None,
    op: int | None = None,
    output: bool = False,
) -> None:
    """Without a line, it is a tensor that the call starts from."""
    if tensors.is_plain(tensor):
        with native.describing() as describe:
            channel.ask(protocol.Trace(describe(tensor), file, line, call, op, output))


class _Zeroing(Mode):
    """Uninitialised memory would differ between the two runs."""

    def run(self, target: Any, args: Any, kwargs: Any) -> Any:
        result = target(*args, **kwargs)
        if op_name(target) in UNINITIALISED and tensors.is_plain(result):
            tensors.flat(result, torch.uint8).zero_()
        return result


def show_graph(module: Any, inputs: Inputs, place: protocol.Place) -> None:
    call = _compiled_call()
    if call is None or channel.ask(call).skip:
        return
    returned = set(module.graph.find_nodes(op="output")[0].all_input_nodes)

    def note(node: Any, results: list[Any]) -> None:
        described = places.describe(node)
        site = described if described.stack else call
        op, output = node.meta[nesting.POSITION], node in returned
        for tensor in results:
            _show(tensor, site.file, site.line, call=place, op=op, output=output)

    for value in inputs.values:
        # Dynamo passes a Python float as a tensor with no dimensions.
        if tensors.is_plain(value) and (value.dim() or value.dtype != torch.float64):
            _show(value)
    with inputs.settings.applied(), inputs.sandbox() as sandbox, _Zeroing():
        eager_run.run_noting(module, inputs, lambda *_: None)
    if sandbox.generators.draws:
        _show(inputs.settings.random[0])
    with inputs.settings.applied(), inputs.sandbox(), _Zeroing():
        eager_run.run_noting(module, inputs, note)


class _Watching(_Zeroing):
    def __init__(self) -> None:
        super().__init__()
        self.stance = internals.get("DynamoStance")()
        self.shown: Any = WeakIdKeyDictionary()
        self.wanted = False

    def set_stance(self, _original: Callable[..., Any], stance: Any) -> Any:
        """Compilation stays off, but a call that the script itself runs eagerly is not counted."""
        before, self.stance = self.stance, stance
        return before

    def run(self, target: Any, args: Any, kwargs: Any) -> Any:
        call = None
        if channel.is_open() and self.stance.stance != "force_eager":
            call = _compiled_call()
        with channel.attempting("what Dynamo captured"):
            if call and call.fresh:
                self.wanted = not channel.ask(call).skip
                self.shown.clear()
                _show(torch.get_rng_state())
            for tensor in tensors.tensors_in((args, kwargs)) if call and self.wanted else ():
                if tensor not in self.shown:
                    self.shown[tensor] = True
                    _show(tensor)
        result = super().run(target, args, kwargs)
        with channel.attempting("what Dynamo captured"):
            # An assignment to a slice changes the whole of the tensor that it is a view of.
            changes = getattr(getattr(target, "_schema", None), "is_mutable", False)
            for tensor in tensors.tensors_in(result) if call and self.wanted else ():
                self.shown[tensor] = True
                for shown in (tensor, tensor._base) if changes and tensor._is_view() else (tensor,):
                    site = places.caller()
                    _show(shown, site.file, site.line)
        return result


def watch_script() -> None:
    """Turns compilation off, and watches this thread's ops for the rest of the run."""
    watching = _Watching()
    torch.compiler.set_stance("force_eager")
    hooking.install_private("dynamo_decorators._set_stance", watching.set_stance)
    watching.__enter__()
    if threading.current_thread() is threading.main_thread():
        atexit.register(watching.__exit__, None, None, None)
