"""Writes each tap as one line that touches none of the code generator's state.

The lines go into the kernel as it is generated, to find their places, and come out again before
Inductor sees its source. So the shadow's kernels are named, shared and compared just as real ones.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from .. import internals
from . import scores, shared_bodies, tap_text
from .plan import Plan, Slot, TapLine

# On a kernel, the lines that were taken out of its source.
_TAKEN_OUT = "diverge_taken_out"
_KINDS = ("KernelGroup", "TritonKernel", "ComboKernel", "TemplateKernel")


def _is_tappable_triton(kernel: Any) -> bool:
    """A native product lays out its blocks in another way."""
    return isinstance(kernel, internals.get("TritonKernel")) and not kernel.is_native_matmul


def _is_ordinary_cpp(kernel: Any) -> bool:
    """A template generates its epilogue with kernels of its own, which get no taps."""
    backends = internals.get("V").graph.scheduler.backends.values()
    return isinstance(kernel, internals.get("CppKernel")) and any(
        getattr(getattr(b, "kernel_group", None), "args", None) is kernel.args for b in backends
    )


def _take_out(source: str, slots: list[Slot]) -> tuple[str, list[TapLine]]:
    kept: list[str] = []
    taps: list[TapLine] = []
    filled = 0
    for line in source.splitlines(keepends=True):
        indent, mark, tap = line.partition(tap_text.MARK)
        if mark:
            number, variable, text = tap.strip().split(" ", 2)
            taps.append(TapLine(filled, slots[int(number)], variable, text, indent))
            continue
        kept.append(line)
        filled += bool(line.strip())
        # Only the last function is the kernel, and has the taps' arguments.
        if line.startswith("def "):
            filled, taps = 1, []
    return "".join(kept), taps


class TapWriter:
    def __init__(self, current_plan: Callable[[], Plan | None]) -> None:
        self.current_plan = current_plan
        self.slots: dict[Slot, int] = {}

    def emit(self, slot: Slot, index: Any, variable: Any, folded: Any) -> None:
        plan, kernel = self.current_plan(), internals.get("V").kernel
        if not (plan and isinstance(variable, internals.get("CSEVariable"))):
            return
        triton = _is_tappable_triton(kernel)
        if slot.value.per_score:
            index = scores.index_in(kernel, slot.value.sizes)
        elif not (kernel.current_node and (triton or _is_ordinary_cpp(kernel))):
            return
        if slot.cuts:
            text: str | None = tap_text.cut(plan, variable, triton=triton)
        elif triton:
            text = tap_text.for_triton(plan, kernel, index, variable, folded, slot.dtype())
        else:
            text = tap_text.for_cpp(plan, kernel, index, variable, folded)
        line = f"{tap_text.MARK}{self.slots.setdefault(slot, len(self.slots))} {variable} {text}"
        written = (old for old in kernel.compute._lines if isinstance(old, str))
        if text and not any(old.endswith(line) for old in written):
            kernel.compute.writeline(line)

    def _without_taps(self, source: str, kernel: Any = None) -> str:
        """The kernel keeps them until it is called."""
        source, taps = _take_out(source, list(self.slots))
        if kernel is not None:
            vars(kernel)[_TAKEN_OUT] = taps
        return source

    def _generate(
        self, original: Callable[..., Any], kernel: Any, *args: Any, **kwargs: Any
    ) -> str:
        return self._without_taps(original(kernel, *args, **kwargs), kernel)

    def _generate_to_time(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        source = original(*args, **kwargs)
        return self._without_taps(source) if isinstance(source, str) else source

    def _define(
        self, original: Callable[..., Any], backend: Any, source: str, nodes: Any, kernel: Any
    ) -> Any:
        """A template's source is put together from pieces, and is first whole here."""
        if isinstance(kernel, internals.get("TemplateKernel")):
            source = self._without_taps(source, kernel)
        return original(backend, source, nodes, kernel)

    def _define_cpp(
        self, original: Callable[..., Any], backend: Any, source: str, *args: Any, **kwargs: Any
    ) -> Any:
        """Only attention's template still has taps here."""
        source, taps = _take_out(source, list(self.slots))
        name = original(backend, source, *args, **kwargs)
        if taps and (plan := self.current_plan()) and plan.taps is not None:
            plan.taps.setdefault(name, []).append(taps)
        return name

    def _call(self, original: Callable[..., Any], kernel: Any, *args: Any, **kwargs: Any) -> Any:
        plan, taps = self.current_plan(), vars(kernel).get(_TAKEN_OUT)
        refused = isinstance(kernel, internals.get("TritonKernel")) and not _is_tappable_triton(
            kernel
        )
        if plan and plan.taps is not None and taps is not None and not refused:
            name = next(each for each in (*args, *kwargs.values()) if isinstance(each, str))
            plan.taps.setdefault(name, []).append(taps)
        return original(kernel, *args, **kwargs)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        hooks: dict[str, Callable[..., Any]] = {
            "KernelGroup.codegen_group": self._generate,
            "TritonKernel.codegen_kernel": self._generate,
            "ComboKernel.codegen_kernel": self._generate,
            "SIMDScheduling.generate_kernel_code_from_nodes": self._generate_to_time,
            "TritonScheduling.define_kernel": self._define,
            "CppScheduling.define_kernel": self._define_cpp,
            **{f"{kind}.call_kernel": self._call for kind in _KINDS},
        }
        if hasattr(internals.get("ComboKernel"), "_try_get_shared_body"):
            hooks["ComboKernel._try_get_shared_body"] = shared_bodies.share
        with ExitStack() as stack:
            for name, hook in hooks.items():
                stack.enter_context(internals.wrap(name, hook))
            yield
