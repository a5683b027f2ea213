"""A C++ kernel whose masked loads are confined to their buffers, and are otherwise unchanged.

Inductor's masked loads take more lanes than they keep: a mask does not cover a loop's tail, and a
load of bools ignores it. In the confined kernel those loads get a chosen filler for each element
outside their buffer. If it still leaves a buffer, some other access does. If its results change
with the filler, the lanes are not discarded.
"""

import functools
import math
from pathlib import Path
from typing import Any

import torch

from .. import internals, tensors
from . import parse
from .parse import Kernel

# Each is a value that some op would let through where it swallows the others.
_FLOAT_FILLERS = (math.nan, math.inf, -math.inf)
_INTEGER_FILLERS = (1, -1)


@functools.cache
def _header() -> str:
    return Path(__file__).with_name("confined.hpp").read_text(encoding="utf-8")


def fillers(tensor: Any) -> tuple[float, ...]:
    """Those to try besides zero. Integers stay small, since they may be used as indices."""
    return _FLOAT_FILLERS if tensor.is_floating_point() else _INTEGER_FILLERS


def _extent(tensor: Any, filler: float) -> list[int]:
    """A `struct Extent`."""
    bits = torch.zeros(1, dtype=torch.int64, device="cpu")
    bits.view(tensor.dtype)[:1].copy_(torch.tensor(filler, device="cpu"))
    first = -tensor.storage_offset()
    return [first, first + len(tensors.flat(tensor)), int(bits)]


class ConfinedKernel:
    """`masked` has the positions of the arguments that it loads under a mask."""

    def __init__(self, kernel: Kernel, build_options: dict[str, Any]) -> None:
        self._build_options = build_options
        self._names = kernel.parameters()
        self._argtypes = [*kernel.argtypes, "const int64_t*"]
        self.masked: set[int] = set()
        self._lines = parse.with_masked_loads(kernel.source, self._confine)

    def _confine(self, pointer: str, alone: bool) -> str:
        if pointer not in self._names:
            return pointer
        at = self._names.index(pointer)
        self.masked.add(at)
        confined = f"diverge::Confined({pointer}, diverge_extents + 3 * {at})"
        return f"{confined} + 0" if alone else confined

    @functools.cached_property
    def _built(self) -> Any:
        """It lands in Inductor's own cache of built kernels, keyed by its source."""
        lines = list(self._lines)
        lines.insert(parse.last_include(lines) + 1, _header())
        source = parse.with_parameter("\n".join(lines), "const int64_t* diverge_extents")
        with internals.get("inductor_config").patch(self._build_options):
            return internals.get("KernelCache").load_pybinding_async(self._argtypes, source)()

    def launcher(self, filled: dict[int, float]) -> Any:
        """Takes the real kernel's arguments. The filler is zero for those not in `filled`."""
        built = self._built

        def launch(*args: Any) -> None:
            rows = [
                _extent(argument, filled.get(at, 0)) if at in self.masked else [0, 0, 0]
                for at, argument in enumerate(args)
            ]
            built(*args, torch.tensor(rows, dtype=torch.int64, device="cpu"))

        return launch
