"""Runs one saved launch again, in a debug build of its C++ kernel, up to one element.

The debug build is the real source, line for line, with tests added at the ends of lines. They call
the shim, which calls the debugger's marker.
"""

import ctypes
import functools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from .. import channel, internals, native, protocol
from ..channel import UnsupportedError
from ..kernels import parse, twin_cpp
from . import debug_build
from .saved import SavedArguments


def _debug_source(source: str, taps: list[protocol.Tap]) -> str:
    lines = source.split("\n")
    for at, start in parse.stores(lines):
        # Without the nop, the call would return to the start of the next line.
        lines[at] += f' diverge_trap_store({start or "nullptr"}); __asm__("nop");'
    for tap in taps:
        text = tap.text.replace("diverge::tap(@", "diverge::trap(lane")
        lines[tap.line - 1] += f" if (diverge_trap.slot == {tap.slot}) {text}"
    last = parse.last_include(lines)
    ours = [twin_cpp.header(), Path(__file__).with_name("trap.hpp").read_text("utf-8")]
    _, header = internals.get("write_to_cache")("\n".join([lines[last], *ours]), "h")
    lines[last] = f'#include "{header}"'
    return "\n".join(lines)


class _Launch:
    def __init__(self, orders: protocol.RerunOrders, kernel: Callable[..., Any]) -> None:
        self.orders = orders
        self.kernel = kernel
        self.trap = native.Trap.in_dll(native.shim, "diverge_trap")
        self.sizes = (ctypes.c_int64 * len(orders.sizes))(*orders.sizes)
        native.shim.diverge_use_taps(None, self.sizes)

    def run(
        self, way: protocol.Way, stop_at: int = 0, *, spoil: bool = False
    ) -> tuple[int, Any, Any]:
        """Returns how often the element was met, and its value before and after."""
        saved = SavedArguments(self.orders, "cpu")
        trap = self.trap
        trap.slot, trap.index = way.slot, way.index
        trap.watched, trap.hits, trap.stop_at = None, 0, stop_at
        if way.buffer is None:
            self.kernel(*saved.values)
            return trap.hits, None, trap.value
        element = saved.element(way)
        before = element.item()
        if spoil:
            element.view(torch.uint8).bitwise_xor_(1)
        trap.watched, trap.size = element.data_ptr(), element.element_size()
        ctypes.memmove(trap.last, element.data_ptr(), trap.size)
        self.kernel(*saved.values)
        return trap.hits, before, element.item()

    def rehearse(self) -> tuple[protocol.Way, Callable[[], object], Any] | None:
        """The first way that meets the element, the run that stops there, and its value."""
        for way in self.orders.ways:
            hits, before, after = self.run(way)
            if hits:
                stop_at = 1 if way.buffer is None else hits
                return way, functools.partial(self.run, way, stop_at), after
            if way.buffer is None:
                continue
            # A store of the bits that were there already shows only if they are spoiled first.
            hits, _, after = self.run(way, spoil=True)
            if hits and repr(after) == repr(before):
                return way, functools.partial(self.run, way, hits, spoil=True), after
        return None


def rerun(orders: protocol.RerunOrders) -> None:
    # One thread meets the element in the same order each time, and is simple to step.
    torch.set_num_threads(1)
    try:
        source = _debug_source(orders.source, orders.taps)
        kernel = debug_build.build(source, orders.argtypes, orders.options, unoptimised=True)
    except Exception as error:
        said = re.search(r"error: .*", str(error))
        why = said[0] if said else channel.explain(error)
        raise UnsupportedError(f"its debug build failed: {why}") from error
    channel.ask(protocol.Built())
    launch = _Launch(orders, kernel)
    found = launch.rehearse()
    if found is None:
        channel.ask(protocol.Never())
        return
    way, run_and_stop, value = found
    ready = protocol.Ready(
        library=os.path.basename(kernel.__self__.__file__),
        trap=ctypes.addressof(launch.trap),
        watched=way.buffer is not None,
        value=repr(float(value.real)),
    )
    channel.ask(ready)
    run_and_stop()
    channel.ask(protocol.Finished())
