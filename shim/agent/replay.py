"""Runs a compiled graph's kernels again, one at a time, each beside its twin."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from . import channel, memory, native, program
from .channel import Message
from .generated import Kernel
from .isolation import Settings
from .kernels import Code, fused_in
from .launches import Arguments
from .plan import Value
from .twin import Launch, Twin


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


@dataclass(eq=False)
class Run:
    """What one run of a compiled graph's code began with."""

    code: Code
    inputs: list[Any]
    settings: Settings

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
        if kernel.argtypes and not kernel.is_users() and request["save"]:
            function = functools.partial(self._run_saving, function, kernel)
        return function

    def _run_saving(self, run: Any, kernel: Kernel, *args: Any, **kwargs: Any) -> None:
        self.arguments = Arguments(kernel, Launch(self.code.wrapper.binding(kernel), args, kwargs))
        run(*args, **kwargs)

    def _run_with_twin(self, kernel: Any, twin: Twin, *args: Any, **kwargs: Any) -> None:
        copies = twin.copy_arguments(args)
        kernel(*args, **kwargs)
        with channel.attempting(fused_in(twin.kernel), **self.place):
            real = Launch(self.code.wrapper.binding(twin.kernel), args, kwargs)
            run = twin.run(real, copies, self.symbols)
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
