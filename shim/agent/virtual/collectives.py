"""NCCL would fail on the virtual GPU, in words that do not say why."""

import functools
from typing import Any

from . import runtime


def refuse_nccl(distributed: Any) -> None:
    make_group = distributed._new_process_group_helper

    @functools.wraps(make_group)
    def without_nccl(size: int, rank: int, ranks: Any, backend: Any, *args: Any, **kw: Any) -> Any:
        if "nccl" in str(backend):
            runtime.refuse("NCCL")
        return make_group(size, rank, ranks, backend, *args, **kw)

    distributed._new_process_group_helper = without_nccl
