"""The twin of a Triton kernel. Its taps store into device memory, which a table points to."""

from concurrent.futures import Executor
from typing import Any

import torch

from . import parse, triton_build
from .parse import Kernel
from .twin import Launch, Store, Twin


def _entry(store: Store) -> list[int]:
    """As in_triton.tap() reads it. A count of zero turns the tap off."""
    if store is None:
        return [0, 0, 0, 0]
    data, seen = store
    return [data.data_ptr(), seen.data_ptr(), data.numel(), 0]


class TritonTwin(Twin):
    variant: triton_build.Variant | None = None

    def _lines_before_taps(self, kernel: Kernel) -> int:
        above = kernel.source.split("\n")[: parse.triton_function(kernel.source).lineno - 1]
        return sum(bool(line.strip()) for line in above)

    def start_building(self, _workers: Executor) -> None:
        """It is built at its launch, once the real kernel has chosen a configuration."""

    def _launch(
        self, real: Launch, copies: list[Any], stores: list[Store], sizes: list[int]
    ) -> int:
        config = real.config or triton_build.chosen_config(real.binding)
        if self.variant is None or self.variant.config is not config:
            extras = ("diverge_taps", "diverge_sizes")
            self.variant = triton_build.Variant(real.binding, config, self.tapped_lines(), extras)
        table = torch.tensor([*map(_entry, stores)], dtype=torch.int64, device=real.device())
        self.variant.run(copies, [table, table.new_tensor([*sizes, 0])], real.kwargs)
        return int(table[:, 3].sum())
