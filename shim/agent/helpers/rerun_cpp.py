"""Runs one saved launch again, in a debug build of its C++ kernel, up to one element.

The debug build is the real source, line for line, with tests added at the ends of lines. They call
the shim, which calls the debugger's marker.
"""

import ctypes
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from .. import channel, internals, native
from ..channel import Message, UnsupportedError
from ..kernels import parse, twin_cpp
from .saved import SavedArguments


def _debug_source(source: str, taps: list[Message]) -> str:
    lines = source.split("\n")
    for at, start in parse.stores(lines):
        # Without the nop, the call would return to the start of the next line.
        lines[at] += f' diverge_trap_store({start or "nullptr"}); __asm__("nop");'
    for tap in taps:
        text = tap["text"].replace("diverge::tap(@", "diverge::trap(lane")
        lines[tap["line"] - 1] += f" if (diverge_trap.slot == {tap['slot']}) {text}"
    last = parse.last_include(lines)
    ours = [twin_cpp.header(), Path(__file__).with_name("trap.hpp").read_text("utf-8")]
    _, header = internals.get("write_to_cache")("\n".join([lines[last], *ours]), "h")
    lines[last] = f'#include "{header}"'
    return "\n".join(lines)


def _build(orders: Message) -> Any:
    config = internals.get("inductor_config")
    known = config.get_config_copy()
    options = {name: value for name, value in orders["options"].items() if name in known}
    # A precompiled header for these flags would cost more than the kernel.
    options.update({"aot_inductor.debug_compile": True, "cpp_cache_precompile_headers": False})
    with config.patch(options):
        source = _debug_source(orders["source"], orders["taps"])
        return internals.get("KernelCache").load_pybinding_async(orders["argtypes"], source)()


class _Launch:
    def __init__(self, orders: Message, kernel: Callable[..., Any]) -> None:
        self.orders = orders
        self.kernel = kernel
        self.trap = native.Trap.in_dll(native.shim, "diverge_trap")
        self.sizes = (ctypes.c_int64 * len(orders["sizes"]))(*orders["sizes"])
        native.shim.diverge_use_taps(None, self.sizes)

    def run(self, way: Message, stop_at: int = 0) -> tuple[int, Any, Any]:
        """Returns how often the element was met, and its value before and after."""
        saved = SavedArguments(self.orders, "cpu")
        trap = self.trap
        trap.slot, trap.index = way.get("slot", -1), way.get("index", -1)
        trap.watched, trap.hits, trap.stop_at = None, 0, stop_at
        if "slot" in way:
            self.kernel(*saved.values)
            return trap.hits, None, trap.value
        element = saved.element(way)
        before = element.item()
        if way.get("spoil"):
            element.view(torch.uint8).bitwise_xor_(1)
        trap.watched, trap.size = element.data_ptr(), element.element_size()
        ctypes.memmove(trap.last, element.data_ptr(), trap.size)
        self.kernel(*saved.values)
        return trap.hits, before, element.item()

    def rehearse(self) -> tuple[Message, int, Any] | None:
        """The first way that meets the element, the meeting to stop at, and the value it gives."""
        for way in self.orders["ways"]:
            hits, before, after = self.run(way)
            if "slot" in way:
                if hits:
                    return way, 1, after
                continue
            if hits:
                return way, hits, after
            # A store of the bits that were there already shows only if they are spoiled first.
            spoiled = {**way, "spoil": True}
            hits, _, after = self.run(spoiled)
            if hits and repr(after) == repr(before):
                return spoiled, hits, after
        return None


def rerun(orders: Message) -> None:
    # One thread meets the element in the same order each time, and is simple to step.
    torch.set_num_threads(1)
    try:
        kernel = _build(orders)
    except Exception as error:
        said = re.search(r"error: .*", str(error))
        why = said[0] if said else channel.explain(error)
        raise UnsupportedError(f"its debug build failed: {why}") from error
    channel.ask("built")
    launch = _Launch(orders, kernel)
    found = launch.rehearse()
    if found is None:
        channel.ask("never")
        return
    way, stop_at, value = found
    channel.ask(
        "ready",
        library=os.path.basename(kernel.__self__.__file__),
        trap=ctypes.addressof(launch.trap),
        watched="slot" not in way,
        value=repr(float(value.real)),
    )
    launch.run(way, stop_at)
    channel.ask("finished")
