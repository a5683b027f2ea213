"""Writes each tap as one line that touches none of the code generator's state.

The lines go into the kernel as it is generated, to find their places, and come out again before
Inductor sees its source. So the shadow's kernels are named, shared and compared just as real ones.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .. import internals
from . import tap_text
from .plan import Plan, Slot, TapLine

_MARK = "/*tap*/"


def _is_ordinary_cpp(kernel: Any) -> bool:
    """A template generates its epilogue with kernels of its own, which get no taps."""
    backends = internals.get("V").graph.scheduler.backends.values()
    return isinstance(kernel, internals.get("CppKernel")) and any(
        getattr(getattr(b, "kernel_group", None), "args", None) is kernel.args for b in backends
    )


class TapWriter:
    def __init__(self, current_plan: Callable[[], Plan | None]) -> None:
        self.current_plan = current_plan
        self.slots: dict[Slot, int] = {}
        self.taken_out: list[TapLine] = []
        self.in_schedule = False

    def _is_ordinary_triton(self, kernel: Any) -> bool:
        """Templates, scans, products and combined kernels lay out their blocks in other ways."""
        return (
            self.in_schedule
            and type(kernel) is internals.get("TritonKernel")
            and not kernel.is_native_matmul
        )

    def emit(self, slot: Slot, index: Any, variable: Any) -> None:
        plan, kernel = self.current_plan(), internals.get("V").kernel
        if not (
            plan and isinstance(variable, internals.get("CSEVariable")) and kernel.current_node
        ):
            return
        if self._is_ordinary_triton(kernel):
            text = tap_text.for_triton(plan, kernel, index, variable, slot.value.dtype)
        elif _is_ordinary_cpp(kernel):
            text = tap_text.for_cpp(plan, kernel, index, variable)
        else:
            return
        line = f"{_MARK}{self.slots.setdefault(slot, len(self.slots))} {variable} {text}"
        written = (old for old in kernel.compute._lines if isinstance(old, str))
        if text and not any(old.endswith(line) for old in written):
            kernel.compute.writeline(line)

    def _take_out(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> str:
        source: str = original(*args, **kwargs)
        slots = list(self.slots)
        kept: list[str] = []
        self.taken_out = []
        filled = 0
        for line in source.splitlines(keepends=True):
            indent, mark, tap = line.partition(_MARK)
            if mark:
                number, variable, text = tap.strip().split(" ", 2)
                self.taken_out.append(TapLine(filled, slots[int(number)], variable, text, indent))
            else:
                kept.append(line)
                filled = 1 if line.startswith("def ") else filled + bool(line.strip())
        return "".join(kept)

    def _note_launch(self, name: str) -> None:
        if (plan := self.current_plan()) and plan.taps is not None:
            plan.taps.setdefault(name, []).append(self.taken_out)

    def _call_cpp(self, original: Callable[..., Any], group: Any, wrapper: Any, name: str) -> Any:
        self._note_launch(name)
        return original(group, wrapper, name)

    def _call_triton(
        self, original: Callable[..., Any], kernel: Any, name: str, *args: Any, **kwargs: Any
    ) -> Any:
        if self._is_ordinary_triton(kernel):
            self._note_launch(name)
        return original(kernel, name, *args, **kwargs)

    def _schedule(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self.in_schedule = True
        try:
            return original(*args, **kwargs)
        finally:
            self.in_schedule = False

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Relies on a kernel's call being emitted straight after its source is generated."""
        with (
            internals.wrap("KernelGroup.codegen_group", self._take_out),
            internals.wrap("KernelGroup.call_kernel", self._call_cpp),
            internals.wrap("SIMDScheduling.codegen_node_schedule", self._schedule),
            internals.wrap("TritonKernel.codegen_kernel", self._take_out),
            internals.wrap("TritonKernel.call_kernel", self._call_triton),
        ):
            yield
