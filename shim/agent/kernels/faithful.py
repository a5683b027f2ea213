"""Runs a twin, and looks for one with fewer taps if a tap has made the kernel's fault go away.

That happens where the C++ compiler or Triton rewrites two ops together, as long as nothing else
uses the value between them.
"""

import dataclasses
from collections.abc import Callable, Container
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .. import channel, native, protocol, tensors
from ..shadow.plan import Slot, Value
from . import large_taps
from .large_taps import LargeTaps
from .observation import Observation
from .twin import Before, Launch, Twin

# Each other twin costs a build.
_MOST_TWINS = 8


@dataclasses.dataclass(frozen=True)
class _TwinRun:
    twin: Twin
    args: list[Any]
    taps: list[Observation]
    outside: int


@dataclasses.dataclass(frozen=True)
class Taps:
    """What a launch's twin shows."""

    shown: list[Observation] = dataclasses.field(default_factory=list)
    large: LargeTaps | None = None
    # What it would have shown, had it been run.
    passed_by: set[Value] = dataclasses.field(default_factory=set)
    # The value whose taps had to be left out.
    merged: Value | None = None


@dataclasses.dataclass(frozen=True)
class TwinTrial:
    index: int
    real: Launch
    before: Before
    symbols: dict[str, Any]

    def _run(self, twin: Twin, slots: Container[Slot] | None = None) -> _TwinRun:
        if slots is None:
            slots = {*twin.slots} - large_taps.sizes(twin.slots, self.symbols).keys()
        args = self.before.copies()
        return _TwinRun(twin, args, *twin.observe(self.index, self.real, args, self.symbols, slots))

    def _taps(self, run: _TwinRun, *, trusted: bool, merged: Value | None = None) -> Taps:
        twin = run.twin

        def marked(taps: list[Observation]) -> list[Observation]:
            return [dataclasses.replace(tap, trusted=trusted) for tap in taps]

        def fetch(slots: list[Slot]) -> list[Observation]:
            return marked(self._run(twin, slots).taps) if slots else []

        sizes = large_taps.sizes(twin.slots, self.symbols)
        return Taps(marked(run.taps), LargeTaps(sizes, fetch) if sizes else None, merged=merged)

    def _ask(self, run: _TwinRun, *, last: bool) -> protocol.TwinReply:
        with native.describing() as describe:
            pairs = [
                protocol.TensorPair(describe(self.real.args[at]), describe(run.args[at]))
                for at in run.twin.kernel.written()
            ]
            return channel.ask(protocol.Twin(self.index, pairs, run.outside, last))

    def _as_twin_left(self, buffer: Observation, run: _TwinRun) -> Observation:
        data = buffer.data
        for at in run.twin.kernel.written():
            if tensors.storage_id(self.real.args[at]) == tensors.storage_id(data):
                moved = run.args[at].storage_offset() - self.real.args[at].storage_offset()
                own = run.args[at].as_strided(
                    data.shape, data.stride(), data.storage_offset() + moved
                )
                return dataclasses.replace(buffer, data=own)
        return buffer

    def run(
        self, twin: Twin, buffers: list[Observation], clears: Callable[[list[Observation]], bool]
    ) -> Taps:
        whole = self._run(twin)
        reply = self._ask(whole, last=False)
        if not reply.again:
            return self._taps(whole, trusted=reply.faithful)
        if not clears(buffers) and clears([self._as_twin_left(b, whole) for b in buffers]):
            stored = {buffer.value for buffer in buffers}
            fused = dict.fromkeys(
                s.value for s in twin.slots if s.value not in stored and not s.reader
            )
            with ThreadPoolExecutor(1) as workers:
                for value in list(fused)[:_MOST_TWINS]:
                    (other := twin.without(value)).start_building(workers)
                    run = self._run(other)
                    if self._ask(run, last=False).faithful:
                        return self._taps(run, trusted=True, merged=value)
        self._ask(whole, last=True)
        return self._taps(whole, trusted=False)
