"""Listens to the script's own call of a compiled graph, and changes nothing in it."""

import contextlib
import functools
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Literal

from .. import channel, native, protocol
from ..guest import devices, hooking, isolation
from ..kernels.arguments import in_place
from ..kernels.code import Code
from ..kernels.relaunch import Run
from ..native import Stop
from ..reference.real_results import Recording
from . import liveness


class _Listener:
    """Waits for the device around each launch, so that a fault there is that launch's own."""

    def __init__(
        self, run: Run, place: protocol.Place, recording: Recording, *, stops: bool
    ) -> None:
        self.recording = recording
        self.code = run.code
        self.run = run
        self.met: Counter[int] = Counter()
        self.place = place
        self.stops = stops
        self.running: int | None = None
        # The functions that were seen to launch something.
        self.launchers: set[str] = set()
        self.recorded = False

    def settle(self) -> None:
        fault = devices.finish_work()
        if fault and self.running is not None:
            channel.tell(protocol.DeviceFault(*self.place.parts(), self.running, fault))
        self.running = None

    def launch(self, index: int, function: Any, scope: dict[str, Any]) -> Any:
        # Before Python 3.13 the frame keeps this dictionary, which would keep dead buffers alive.
        scope.clear()
        self.launchers.add(self.code.wrapper.launchers[index])
        self.recorded |= devices.is_recording()
        self.running = None if devices.finish_work() else index
        if self.stops:
            native.stop(Stop.ENTER, index)
        if index in self.code.sites:
            self.run.note_body(index)
            return function
        kind = self.code.launches[index].kind
        if kind == "cpp":
            return functools.partial(
                hooking.visit, function, functools.partial(self._run_announced, index)
            )
        return (
            self.recording.around(function)
            if kind == "subgraph"
            else self.recording.recorded(function)
        )

    def _run_announced(self, index: int, kernel: Any, *args: Any) -> Any:
        with isolation.unobserved():
            arguments, storages = in_place(args)
        place, now_ms = self.place, time.monotonic_ns() // 10**6
        running = protocol.Running(
            place.graph, place.call, place.backward, index, arguments, storages, now_ms
        )
        with liveness.running(running):
            return kernel(*args)

    def boundary(self, index: int, scope: dict[str, Any]) -> None:
        buffers = self.code.buffers(index, scope) if self.stops else []
        scope.clear()
        self.settle()
        with ExitStack() as stack:
            described: list[int] = []
            if buffers and not devices.is_recording():
                with contextlib.suppress(Exception), isolation.unobserved():
                    described = list(map(stack.enter_context(native.describing()), buffers))
            if self.stops:
                native.stop(Stop.LEAVE, self.code.occasion(index, self.met), described)

    def cuda_graph(self) -> Literal["recorded", "replayed"] | None:
        """A CUDA graph replays its kernels without the Python that launched them."""
        if self.recorded:
            return "recorded"
        due = {*self.code.wrapper.launchers} - {*self.code.wrapper.bodies}
        return None if self.launchers >= due else "replayed"


@contextmanager
def _under_debugger(code: Code) -> Iterator[None]:
    kernels = [k for k in code.wrapper.source.kernels.values() if k.kind == "cpp"]
    addresses = {native.kernel_address(code.wrapper.binding(kernel)) for kernel in kernels}
    native.stop(Stop.BEGIN, 0, sorted(filter(None, addresses)))
    try:
        yield
    finally:
        native.stop(Stop.END)


@contextmanager
def observed(
    run: Run, place: protocol.Place, recording: Recording, *, stops: bool
) -> Iterator[None]:
    """With `stops`, the debugger stops around each launch."""
    code, listener = run.code, _Listener(run, place, recording, stops=stops)
    with channel.lock, ExitStack() as stack:
        if stops:
            channel.tell(protocol.Real(*place.parts()))
            stack.enter_context(_under_debugger(code))
        stack.enter_context(code.wrapper.listening(listener))
        # A library call can meet its own fault, and raise before its boundary.
        stack.callback(listener.settle)
        yield
    if how := listener.cuda_graph():
        channel.tell(protocol.CudaGraph(*place.parts(), how))
