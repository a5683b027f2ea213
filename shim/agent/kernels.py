"""Runs a compiled graph's kernels: for real under the debugger, then again one at a time."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from . import channel, isolation, memory, native, program
from .channel import Message, UnsupportedError
from .isolation import Settings
from .launches import Arguments
from .native import Stop
from .plan import Plan, Stored, Value
from .twin import Twin
from .wrapper import NO_BUFFERS, Kernel, Wrapper

_UNTAPPED = {
    "triton": "Triton kernels have no taps, so only their buffers are seen",
    "subgraph": "taps do not reach into a branch, a loop or a partition",
    "other": "taps do not reach into this kind of kernel",
}


def _fused_in(kernel: Kernel) -> str:
    return "the values fused in " + ("Triton kernels" if kernel.kind == "triton" else kernel.name)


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
    variable: int = 0  # the same for taps of one launch that read the same variables


class Code:
    """One compiled graph's generated code, with the shadow's plan if that describes it."""

    def __init__(self, entry: Any, text: str | None, plan: Plan | None) -> None:
        if entry is None or not text:
            raise UnsupportedError("its generated code is not available")
        self.wrapper = Wrapper(entry, text, plan.source if plan else None)
        self.launches = self.wrapper.launches
        self.plan = plan if self.wrapper.matches_shadow else None
        self.twins: dict[int, Twin] = {}
        self.tapped: set[Value] = set()

    def announce(self, place: Message, *, cached: bool) -> None:
        shadow = self.wrapper.shadow
        if self.plan and shadow:
            self._make_twins(self.plan, shadow.kernels, place)
        options = self.plan.build_options if self.plan else {}
        channel.ask(
            "code",
            source=self.wrapper.source.text,
            lowered=self.plan.module.print_readable(print_output=False) if self.plan else None,
            launches=self._describe_launches(),
            options={name: v for name, v in options.items() if isinstance(v, int | str | None)},
            cached=cached,
            unplanned=bool(shadow and not self.plan),
            differs=bool(shadow and not (self.plan and self.wrapper.has_shadows_kernels())),
            **place,
        )

    def _describe_launches(self) -> list[Message]:
        stores: list[list[Message]] = [[] for _ in self.launches]
        for checkpoint, launch in self.wrapper.checkpoints.items():
            arguments = self.wrapper.sites[launch][1] if launch >= 0 else []
            for stored in self.stored_at(checkpoint):
                if stored.variable in arguments and stored.layout is None:
                    value, argument = stored.value, arguments.index(stored.variable)
                    store = {"argument": argument, "value": value.node.name, "op": value.op}
                    stores[launch].append(store)
        return [
            {
                "name": kernel.name,
                "kind": kernel.kind,
                "source": kernel.source,
                "line": self.wrapper.sites[index][0],
                "argtypes": kernel.argtypes,
                "taps": self.twins[index].describe_taps() if index in self.twins else [],
                "stores": stores[index],
            }
            for index, kernel in enumerate(self.launches)
        ]

    def _make_twins(self, plan: Plan, shadows: dict[str, Kernel], place: Message) -> None:
        remaining = {name: iter(launches) for name, launches in plan.taps.items()}
        place = {"graph": place["graph"], "backward": place["backward"]}
        for index, kernel in enumerate(self.launches):
            with channel.attempting(_fused_in(kernel), **place):
                if kernel.kind in _UNTAPPED:
                    raise UnsupportedError(_UNTAPPED[kernel.kind])
                if kernel.kind == "cpp" and plan.taps and kernel.name not in remaining:
                    raise UnsupportedError("taps do not reach into a template")
                if taps := next(remaining.get(kernel.name, iter(())), None):
                    self.twins[index] = Twin(plan, kernel, shadows[kernel.name], taps)
                    self.tapped.update(slot.value for slot in self.twins[index].slots)

    def stored_at(self, checkpoint: int) -> list[Stored]:
        """A view is taken from its buffer only if no tap shows how kernels really read it."""
        stored = self.plan.checkpoints[checkpoint] if self.plan and checkpoint != NO_BUFFERS else []
        return [s for s in stored if s.layout is None or s.value not in self.tapped]

    def last_sightings(self) -> dict[Value, int]:
        """For each value that may be seen, the last launch that can show it."""
        last: dict[Value, int] = {}
        for checkpoint, launch in self.wrapper.checkpoints.items():
            last.update({stored.value: launch for stored in self.stored_at(checkpoint)})
        for launch, twin in self.twins.items():
            last.update({s.value: max(launch, last.get(s.value, launch)) for s in twin.slots})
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

    def replay(self, place: Message, show: Callable[[int, list[Sighting]], None]) -> None:
        """Calls `show` after each launch, with what that launch let us see."""
        plan = self.code.plan
        if plan is None:
            return
        for node in plan.module.graph.nodes:
            program.refuse_effects(node.target)
        replay = _Replay(self.code, place, plan.bind_symbols(self.inputs), show)
        inputs = memory.Copier(memory.guarded_bytes).copy(self.inputs)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as workers, self.settings.applied():
            for twin in self.code.twins.values():
                twin.start_building(workers)
            self.code.wrapper.replay(replay, inputs)
            replay.settle()


class _Replay:
    def __init__(
        self,
        code: Code,
        place: Message,
        symbols: dict[str, Any],
        show: Callable[[int, list[Sighting]], None],
    ) -> None:
        self.code = code
        self.place = place
        self.symbols = symbols
        self.show = show
        self.index = -1
        self.sightings: list[Sighting] = []
        self.arguments: Arguments | None = None

    def settle(self) -> None:
        sightings, self.sightings = self.sightings, []
        arguments, self.arguments = self.arguments, None
        # The next kernel must draw what it drew in the real pass.
        with Settings.current().applied():
            self.show(self.index, sightings)
        if arguments and self.code.plan:
            stored = [(s.value.node.name, s.data) for s in sightings if s.stored]
            arguments.show(self.index, stored, self.code.plan.tap_sizes(self.symbols))

    def launch(self, index: int, function: Any, scope: dict[str, Any]) -> Any:
        # Sizes that depend on data are among the wrapper's variables.
        self.symbols.update({name: n for name, n in scope.items() if isinstance(n, int)})
        scope.clear()
        self.settle()
        self.index = index
        request = channel.ask("kernel", launch=index)
        kernel = self.code.launches[index]
        if kernel.name == "aten._print":
            return lambda *_: None
        if twin := self.code.twins.get(index):
            function = functools.partial(self._run_with_twin, function, twin)
        if kernel.kind == "cpp" and request["save"]:
            function = functools.partial(self._run_saving, function, kernel)
        return function

    def _run_saving(self, run: Any, kernel: Kernel, *args: Any) -> None:
        self.arguments = Arguments(kernel, args)
        run(*args)

    def _run_with_twin(self, kernel: Any, twin: Twin, *args: Any) -> None:
        copies = twin.copy_arguments(args)
        kernel(*args)
        with channel.attempting(_fused_in(self.code.launches[self.index]), **self.place):
            run = twin.run(args, copies, self.symbols)
            with native.describing() as describe:
                pairs = [[*map(describe, pair)] for pair in run.pairs]
                reply = channel.ask("twin", launch=self.index, pairs=pairs, strays=run.strays)
            self.sightings += [
                Sighting(
                    tap.slot.value,
                    self.index,
                    tap.data,
                    seen=tap.seen,
                    reader=tap.slot.reader,
                    trusted=reply["faithful"],
                    variable=twin.variables[tap.slot],
                )
                for tap in run.taps
            ]

    def checkpoint(self, index: int, scope: dict[str, Any]) -> None:
        with native.describing() as describe:
            if buffers := list(map(describe, self.code.buffers(index, scope))):
                channel.ask("buffers", checkpoint=index, launch=self.index, tensors=buffers)
        for stored in self.code.stored_at(index):
            if (data := stored.find(scope, self.symbols)) is not None:
                self.sightings.append(Sighting(stored.value, self.index, data, stored=True))
        scope.clear()
