"""A C++ kernel whose masked loads are confined to their buffers, and are otherwise unchanged.

Inductor's masked loads take more lanes than they keep: a mask does not cover a loop's tail, and a
load of bools ignores it. In the confined kernel those loads get a chosen filler for each element
outside their buffer. If it still leaves a buffer, some other access does. If its results change
with the filler, the lanes are not discarded.
"""

import functools
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from .. import internals, tensors
from .parse import Kernel

_SIGNATURE = re.compile(r"\bkernel\(([^)]*)\)")
# What ops.masked() computes is a named lambda. Other lambdas are called where they stand.
_REGION = re.compile(r"\bauto \w+ = \[&\]$")
# The pointer of a load: before an index, before an offset, or alone as a call's first argument.
_POINTER = re.compile(r"\b\w+_ptr\d+(?=\[| \+ )|(?<=\()\w+_ptr\d+(?=[,)])")
# PyTorch 2.10 loads a whole vector of bools as a mask even in a loop's tail: there is no count.
_WHOLE_MASK = re.compile(r"VecMask<[^>]*>::from\(\w+_ptr\d+( \+ [^,]*)?\);$")
# Each is a value that some op would let through where it swallows the others.
_FLOAT_FILLERS = (math.nan, math.inf, -math.inf)
_INTEGER_FILLERS = (1, -1)


def _lines(source: str) -> Iterator[tuple[str, bool]]:
    """Each line, and whether its loads are masked."""
    depth, region = 0, None
    for line in source.split("\n"):
        yield line, region is not None or bool(_WHOLE_MASK.search(line))
        depth += line.count("{") - line.count("}")
        if region is None and _REGION.search(line):
            region = depth
        elif region == depth:
            region = None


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
        signature = _SIGNATURE.search(kernel.source)
        self._names = re.findall(r"(\w+)\s*(?:,|$)", signature[1]) if signature else []
        self._argtypes = [*kernel.argtypes, "const int64_t*"]
        self.masked: set[int] = set()
        self._lines = [
            _POINTER.sub(self._confine, line) if is_masked else line
            for line, is_masked in _lines(kernel.source)
        ]

    def _confine(self, pointer: re.Match[str]) -> str:
        if pointer[0] not in self._names:
            return pointer[0]
        at = self._names.index(pointer[0])
        self.masked.add(at)
        confined = f"diverge::Confined({pointer[0]}, diverge_extents + 3 * {at})"
        return f"{confined} + 0" if pointer.string[pointer.end()] in ",)" else confined

    @functools.cached_property
    def _built(self) -> Any:
        """It lands in Inductor's own cache of built kernels, keyed by its source."""
        lines = list(self._lines)
        last_include = max(n for n, line in enumerate(lines) if line.startswith("#include"))
        lines.insert(last_include + 1, _header())
        with_table = r"kernel(\1, const int64_t* diverge_extents)"
        source = _SIGNATURE.sub(with_table, "\n".join(lines), count=1)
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
