"""Runs a compiled graph's kernels: for real under the debugger, then again one at a time."""

import contextlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from . import channel, isolation, memory, native, program
from .channel import Message, UnsupportedError
from .isolation import Settings
from .native import Stop
from .plan import Plan, Stored, Value
from .wrapper import NO_BUFFERS, Wrapper


@dataclass(frozen=True)
class Sighting:
    """A value as the compiled side had it. `data` is borrowed until the next launch."""

    value: Value
    launch: int
    data: Any
    stored: bool = False  # it was read from the real kernel's buffer
    seen: Any = None  # which elements of it, if not all
    reader: Value | None = None
    trusted: bool = True


class Code:
    """One compiled graph's generated code, with the shadow's plan if that describes it."""

    def __init__(self, entry: Any, text: str | None, plan: Plan | None) -> None:
        if entry is None or not text:
            raise UnsupportedError("its generated code is not available")
        self.wrapper = Wrapper(entry, text, plan.source if plan else None)
        self.plan = plan if self.wrapper.matches_shadow else None
        self.shadow_source = plan.source if plan else None

    def announce(self, place: Message, *, cached: bool) -> None:
        channel.ask(
            "code",
            source=self.wrapper.source.text,
            lowered=self.plan.module.print_readable(print_output=False) if self.plan else None,
            launches=[{"name": k.name, "kind": k.kind, "source": k.source} for k in self.launches],
            cached=cached,
            unplanned=self.shadow_source is not None and self.plan is None,
            **place,
        )

    @property
    def launches(self) -> list[Any]:
        return self.wrapper.launches

    def stored_at(self, checkpoint: int) -> list[Stored]:
        return self.plan.checkpoints[checkpoint] if self.plan and checkpoint != NO_BUFFERS else []

    def last_sightings(self) -> dict[Value, int]:
        """For each value that may be seen, the last launch that can show it."""
        last: dict[Value, int] = {}
        for checkpoint, launch in self.wrapper.checkpoints.items():
            last.update({stored.value: launch for stored in self.stored_at(checkpoint)})
        return last

    def buffers(self, checkpoint: int, scope: dict[str, Any]) -> list[Any]:
        """The buffers that are whole at a checkpoint, for their digests."""
        variables = {
            stored.variable: scope.get(stored.variable)
            for stored in self.stored_at(checkpoint)
            if stored.layout is None
            and self.wrapper.checkpoints[checkpoint] >= 0
            and program.op_name(stored.value.node.target) not in program.UNINITIALISED
        }
        return [buffer for buffer in variables.values() if memory.is_plain(buffer)]


class _RealPass:
    """Stops at the debugger's marker around each launch, and does nothing else."""

    def __init__(self, code: Code) -> None:
        self.code = code

    def launch(self, index: int, function: Any, scope: dict[str, Any]) -> Any:
        # Before Python 3.13 the frame keeps this dictionary, which would keep dead buffers alive.
        scope.clear()
        native.stop(Stop.ENTER, index)
        return function

    def checkpoint(self, index: int, scope: dict[str, Any]) -> None:
        buffers = self.code.buffers(index, scope)
        scope.clear()
        with ExitStack() as stack:
            described: list[int] = []
            # Nothing may be copied from a device while a CUDA graph records.
            if not (torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()):
                with contextlib.suppress(Exception), isolation.unobserved():
                    described = list(map(stack.enter_context(native.describing()), buffers))
            native.stop(Stop.LEAVE, index, described)


@dataclass(eq=False)
class Run:
    """What one run of a compiled graph's code began with."""

    code: Code
    inputs: list[Any]
    settings: Settings

    @contextmanager
    def under_debugger(self, place: Message) -> Iterator[None]:
        wrapper = self.code.wrapper
        kernels = [k for k in wrapper.source.kernels.values() if k.kind == "cpp"]
        addresses = {native.kernel_address(wrapper.binding(kernel)) for kernel in kernels}
        channel.tell("real", **place)
        native.stop(Stop.BEGIN, 0, sorted(filter(None, addresses)))
        try:
            with wrapper.listening(_RealPass(self.code)):
                yield
        finally:
            native.stop(Stop.END)

    def replay(self, show: Callable[[int, list[Sighting]], None]) -> None:
        """Calls `show` after each launch, with what that launch let us see."""
        if self.code.plan:
            for node in self.code.plan.module.graph.nodes:
                program.refuse_effects(node.target)
            replay = _Replay(self.code, self.code.plan.bind_symbols(self.inputs), show)
            with self.settings.applied():
                self.code.wrapper.replay(replay, memory.Copier(memory.guarded_bytes).copy(self.inputs))
                replay.settle()


class _Replay:
    def __init__(
        self, code: Code, symbols: dict[str, Any], show: Callable[[int, list[Sighting]], None]
    ) -> None:
        self.code = code
        self.symbols = symbols
        self.show = show
        self.index = -1
        self.sightings: list[Sighting] = []

    def settle(self) -> None:
        sightings, self.sightings = self.sightings, []
        # The next kernel must draw what it drew in the real pass.
        with Settings.current().applied():
            self.show(self.index, sightings)

    def launch(self, index: int, function: Any, scope: dict[str, Any]) -> Any:
        scope.clear()
        self.settle()
        self.index = index
        channel.ask("kernel", launch=index)
        if self.code.launches[index].name == "aten._print":
            return lambda *_: None
        return function

    def checkpoint(self, index: int, scope: dict[str, Any]) -> None:
        with native.describing() as describe:
            if buffers := list(map(describe, self.code.buffers(index, scope))):
                channel.ask("buffers", checkpoint=index, launch=self.index, tensors=buffers)
        for stored in self.code.stored_at(index):
            if (data := stored.find(scope, self.symbols)) is not None:
                self.sightings.append(Sighting(stored.value, self.index, data, stored=True))
        scope.clear()
