"""Runs one saved launch of a Triton kernel again: to find an element's block, or for cuda-gdb."""

import importlib
import os
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from .. import channel, protocol, tensors
from ..channel import UnsupportedError
from ..guest import devices
from ..kernels import parse, triton_build
from ..kernels.parse import Site
from . import probes
from .saved import SavedArguments


class _Kernel:
    def __init__(self, orders: protocol.RerunOrders) -> None:
        self.source = orders.source
        how: protocol.Json = orders.triton
        if how["interpreted"]:
            os.environ["TRITON_INTERPRET"] = "1"
        if how["device"] == "cuda" and not torch.cuda.is_available():
            raise UnsupportedError("it ran on a GPU, and this PyTorch finds none")
        module = triton_build.load(self.source)
        self.real = module[parse.triton_function(self.source).name]
        self.config = importlib.import_module("triton").Config(
            how["blocks"], num_warps=how["num_warps"], num_stages=how["num_stages"]
        )
        self.device = torch.device(how["device"], self.real.device_props.index)
        self.stream = 0
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
            self.stream = torch.cuda.current_stream().cuda_stream

    def variant(self, lines: list[str], extras: Sequence[str] = ()) -> triton_build.Variant:
        return triton_build.Variant(self.real, self.config, lines, extras)

    def run(self, variant: triton_build.Variant, saved: SavedArguments, *extras: Any) -> None:
        variant.run(saved.values, extras, {"stream": self.stream})
        if fault := devices.finish_work():
            raise UnsupportedError(f"the device faulted: {fault}")


def _sites(orders: protocol.RerunOrders) -> Iterator[tuple[protocol.Way, Site]]:
    """The last store to an element gives the value that stays."""
    for way in orders.ways:
        if way.buffer is None:
            taps = (tap for tap in orders.taps if tap.slot == way.slot)
            yield from ((way, parse.triton_tap(tap.line, tap.text)) for tap in taps)
        else:
            yield from ((way, site) for site in reversed([*parse.triton_stores(orders.source)]))


def _lanes(row: Any) -> Any:
    bits, widths = row.cpu()
    dtype = {1: torch.int64, 64: torch.float64}.get(int(widths.max()), torch.float32)
    return bits.view(torch.float64)[widths > 0].to(dtype)


def _describe(name: str, lanes: Any) -> protocol.Variable:
    dtype = tensors.dtype_name(lanes.dtype)
    return protocol.Variable(name, dtype, lanes.view(torch.uint8).tolist())


def _try_site(
    kernel: _Kernel, orders: protocol.RerunOrders, way: protocol.Way, site: Site
) -> protocol.Located | None:
    from ..kernels.in_triton import LANES  # noqa: PLC0415 (it imports Triton)

    lines, names = probes.probed(kernel.source, site)
    variant = kernel.variant(lines, ("diverge_probe", "diverge_shown", "diverge_sizes"))
    saved = SavedArguments(orders, kernel.device)
    element = None if way.buffer is None else saved.element(way)
    target = way.index if element is None else element.data_ptr()
    probe = torch.tensor([target, 0, 0, 0, 0], device=kernel.device)
    shown = probe.new_zeros(1 + len(names), 2, LANES.value)
    kernel.run(variant, saved, probe, shown, probe.new_tensor([*orders.sizes, 0]))
    _, met, *block = probe.tolist()
    if not met:
        return None
    value, *variables = map(_lanes, shown)
    return protocol.Located(
        way=way,
        line=site.line,
        block=block,
        function=variant.name,
        value=repr(float((value if element is None else element)[0])),
        variables=[*map(_describe, names, variables)],
    )


def locate(orders: protocol.RerunOrders) -> None:
    kernel = _Kernel(orders)
    channel.ask(protocol.Built())
    failure = None
    for way, site in _sites(orders):
        try:
            found = _try_site(kernel, orders, way, site)
        except Exception as error:
            # A store through a block pointer, for one, has no address to compare.
            failure = failure or error
            continue
        if found:
            channel.ask(found)
            return
    if failure:
        raise failure
    channel.ask(protocol.Never())


def launch_for_debugger(orders: protocol.RerunOrders, stepped: protocol.DeviceOrders) -> None:
    """The debugger has a breakpoint on the kernel's name already."""
    kernel = _Kernel(orders)
    variant = kernel.variant(kernel.source.split("\n"))
    saved = SavedArguments(orders, kernel.device)
    pattern = torch.tensor([stepped.pattern], device=kernel.device)
    element = None if stepped.way.buffer is None else saved.element(stepped.way)
    devices.finish_work()
    ready = protocol.DeviceReady(
        file=os.path.basename(variant.path),
        pattern=pattern.data_ptr(),
        element=None if element is None else element.data_ptr(),
        dtype=None if element is None else tensors.dtype_name(element.dtype),
    )
    channel.ask(ready)
    kernel.run(variant, saved)
    channel.ask(protocol.Finished())
