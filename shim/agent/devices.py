"""What differs when tensors live on a GPU. Nothing here starts CUDA."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch

_cpu_is_gpu = ContextVar("cpu_is_gpu", default=False)


def is_interpreted() -> bool:
    """Triton's interpreter stands in for a device, and its tensors are treated as a device's."""
    return os.environ.get("TRITON_INTERPRET") == "1"


@contextmanager
def judging(kinds: set[str]) -> Iterator[None]:
    """While a graph is examined. The kinds of its generated kernels show its backend, which each
    compile may choose."""
    before = _cpu_is_gpu.set(is_interpreted() and "triton" in kinds and "cpp" not in kinds)
    try:
        yield
    finally:
        _cpu_is_gpu.reset(before)


def is_gpu(device: Any) -> bool:
    """Whether it rounds as a GPU may. The interpreter changes nothing about C++ kernels."""
    return device.type == "cuda" or _cpu_is_gpu.get()


def allows_tf32(kind: str) -> bool:
    """`kind` is "matmul", "conv" or "rnn". Inductor may turn the last two into the first."""
    settings = [torch.backends.cuda.matmul, getattr(torch.backends.cudnn, kind, None)]
    return any(setting and setting.fp32_precision == "tf32" for setting in settings)


def is_recording() -> bool:
    """While a CUDA graph records, nothing runs, and nothing may be copied or waited for."""
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def finish_work() -> str | None:
    """Waits for the device. Returns its fault, which stays there for the script to meet too."""
    if not torch.cuda.is_initialized() or is_recording():
        return None
    try:
        torch.cuda.synchronize()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None
