"""The twin of a C++ kernel. Its taps call the shim."""

import ctypes
import functools
from collections.abc import Callable
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import torch

from .. import internals, native
from ..shadow.plan import TapLine
from . import parse
from .twin import Launch, Store, Twin

# In the order of enum shim_tap_kind.
_KINDS = (torch.float32, torch.float64, torch.int64, torch.bool)


@functools.cache
def header() -> str:
    return Path(__file__).with_name("tap.hpp").read_text(encoding="utf-8")


def _entry(store: Store) -> native.Tap:
    if store is None:
        return native.Tap()
    data, seen = store
    return native.Tap(data.data_ptr(), seen.data_ptr(), data.numel(), _KINDS.index(data.dtype))


class CppTwin(Twin):
    built: Callable[[], Any] | None = None

    def _text_of(self, tap: TapLine) -> str:
        return tap.text if tap.slot.cuts else f"if (diverge_taps[@].data) {tap.text}"

    def start_building(self, workers: Executor) -> None:
        """Twins land in Inductor's own cache of built kernels, keyed by their source."""
        if self.built:
            return
        lines = self.tapped_lines()
        lines.insert(parse.last_include(lines) + 1, header())
        with internals.get("inductor_config").patch(self.plan.build_options):
            self.built = internals.get("KernelCache").load_pybinding_async(
                list(self.kernel.argtypes), "\n".join(lines), submit_fn=workers.submit
            )

    def _launch(
        self, _real: Launch, copies: list[Any], stores: list[Store], sizes: list[int]
    ) -> int:
        assert self.built is not None
        table = (native.Tap * len(stores))(*map(_entry, stores))
        numbers = (ctypes.c_int64 * len(sizes))(*sizes)
        native.shim.diverge_use_taps(table, numbers)
        self.built()(*copies)
        return sum(tap.misplaced > 0 for tap in table)
