"""Writes each tap as one line of C++ that touches none of the code generator's state.

The lines go into the kernel as it is generated, to find their places, and come out again before
Inductor sees its source. So the shadow's kernels are named, shared and compared just as real ones.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import sympy

from . import internals
from .plan import Plan, Slot, TapLine
from .taps import LOST

_MARK = "/*tap*/"


def _symbol(text: str) -> Any:
    return sympy.Symbol(text, integer=True, nonnegative=True)


def _in_ordinary_kernel(kernel: Any) -> bool:
    """A template generates its epilogue with kernels of its own, which get no taps."""
    if not isinstance(kernel, internals.get("CppKernel")) or kernel.current_node is None:
        return False
    backends = internals.get("V").graph.scheduler.backends.values()
    return any(
        getattr(getattr(b, "kernel_group", None), "args", None) is kernel.args for b in backends
    )


class TapWriter:
    def __init__(self, current_plan: Callable[[], Plan | None]) -> None:
        self.current_plan = current_plan
        self.slots: dict[Slot, int] = {}
        self.taken_out: list[TapLine] = []

    def _printable(self, plan: Plan, kernel: Any, index: Any) -> Any:
        """Sizes come from the shim, so that the kernel's own arguments stay as they are."""
        sizes = internals.get("V").graph.sizevars
        index = sizes.simplify(
            internals.get("sympy_subs")(index, sizes.inv_precomputed_replacements)
        )
        names = {}
        for symbol in sorted(index.free_symbols - set(kernel.itervars), key=str):
            name = str(symbol)
            if symbol == LOST or name.startswith("indirect"):
                return None
            if name.startswith("tmp"):
                names[symbol] = _symbol(f"diverge::lanes({name})[lane]")
            else:
                if name not in plan.tap_symbols:
                    plan.tap_symbols.append(name)
                names[symbol] = _symbol(f"diverge_sizes[{plan.tap_symbols.index(name)}]")
        return index.xreplace(names)

    def emit(self, slot: Slot, index: Any, variable: Any) -> None:
        plan, kernel = self.current_plan(), internals.get("V").kernel
        if not (
            plan
            and isinstance(variable, internals.get("CSEVariable"))
            and _in_ordinary_kernel(kernel)
            and (index := self._printable(plan, kernel, index)) is not None
        ):
            return
        count, masked = 1, ""
        if isinstance(kernel, internals.get("CppVecKernel")):
            if isinstance(kernel, internals.get("CppTile2DKernel")):
                index = kernel.transform_indexing(index)
            across = kernel.itervars[kernel.tiling_idx]
            index = index.xreplace({across: across + _symbol("lane")})
            count = kernel.num_elems
            # Inductor allows no store in a masked region; lanes outside the mask hold junk.
            if kernel._load_mask is not None:
                masked = f"if (diverge::lanes({kernel._load_mask})[lane]) "
        print_index = internals.get("cexpr_index")
        line = (
            f"{_MARK}{self.slots.setdefault(slot, len(self.slots))} {variable} "
            f"{{ auto lanes = diverge::lanes({variable}); "
            f'_Pragma("GCC unroll 1") for (int64_t lane = 0; lane < {print_index(count)}; lane++) '
            f"{masked}diverge::tap(@, {print_index(index)}, lanes[lane]); }}"
        )
        if not any(isinstance(old, str) and old.endswith(line) for old in kernel.compute._lines):
            kernel.compute.writeline(line)

    def _take_out(self, original: Callable[..., Any], group: Any, *args: Any, **kwargs: Any) -> str:
        source: str = original(group, *args, **kwargs)
        slots = list(self.slots)
        kept: list[str] = []
        self.taken_out = []
        filled = 0
        for line in source.splitlines(keepends=True):
            _, mark, tap = line.partition(_MARK)
            if mark:
                number, variable, text = tap.strip().split(" ", 2)
                self.taken_out.append(TapLine(filled, slots[int(number)], variable, text))
            else:
                kept.append(line)
                filled += bool(line.strip())
        return "".join(kept)

    def _call(self, original: Callable[..., Any], group: Any, wrapper: Any, name: str) -> Any:
        if plan := self.current_plan():
            plan.taps.setdefault(name, []).append(self.taken_out)
        return original(group, wrapper, name)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Relies on a kernel's call being emitted straight after its source is generated."""
        with (
            internals.wrap("KernelGroup.codegen_group", self._take_out),
            internals.wrap("KernelGroup.call_kernel", self._call),
        ):
            yield
