"""Runs a twin, and looks for one with fewer taps if a tap has made the kernel's fault go away.

That happens where the C++ compiler or Triton rewrites two ops together, as long as nothing else
uses the value between them.
"""

import dataclasses
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .. import channel, native, protocol, tensors
from ..shadow.plan import Value
from .observation import Observation
from .twin import Launch, Twin, copy_written

# Each other twin costs a build, and any needs one more copy of the buffers beforehand.
_MOST_TWINS = 8
_MOST_BYTES = 16 << 20


@dataclasses.dataclass(frozen=True)
class _TwinRun:
    twin: Twin
    args: list[Any]
    taps: list[Observation]
    outside: int


@dataclasses.dataclass(frozen=True)
class TwinTrial:
    index: int
    real: Launch
    # The arguments as they were before the real launch. They are used up.
    copies: list[Any]
    symbols: dict[str, Any]

    def _run(self, twin: Twin, args: list[Any]) -> _TwinRun:
        return _TwinRun(twin, args, *twin.observe(self.index, self.real, args, self.symbols))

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
    ) -> tuple[list[Observation], Value | None]:
        """What the taps show, and the value whose taps had to be left out."""
        small = sum(self.copies[at].nbytes for at in twin.kernel.written()) <= _MOST_BYTES
        whole = self._run(twin, copy_written(twin.kernel, self.copies) if small else self.copies)
        reply = self._ask(whole, last=not small)
        if not reply.again:
            return [dataclasses.replace(tap, trusted=reply.faithful) for tap in whole.taps], None
        if not clears(buffers) and clears([self._as_twin_left(b, whole) for b in buffers]):
            stored = {buffer.value for buffer in buffers}
            fused = dict.fromkeys(
                s.value for s in twin.slots if s.value not in stored and not s.reader
            )
            with ThreadPoolExecutor(1) as workers:
                for value in list(fused)[:_MOST_TWINS]:
                    (other := twin.without(value)).start_building(workers)
                    run = self._run(other, copy_written(twin.kernel, self.copies))
                    if self._ask(run, last=False).faithful:
                        return run.taps, value
        self._ask(whole, last=True)
        return [dataclasses.replace(tap, trusted=False) for tap in whole.taps], None
