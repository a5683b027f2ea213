"""Turns the virtual GPU on. This module does not import PyTorch."""

import ast
import importlib
import importlib.util
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import internals
from ..channel import UnsupportedError
from . import runtime

_LIBRARY = "libdiverge-virtual-gpu.so"
_CUDA_VERSIONS = (12, 13)


def _cuda_version(torch: Path) -> tuple[int, int] | None:
    text = (torch / "version.py").read_text("utf-8")
    found = re.search(r"^cuda\b.*= (.*)$", text, re.MULTILINE)
    version = ast.literal_eval(found[1]) if found else None
    return (int(version.split(".")[0]), int(version.split(".")[1])) if version else None


def load(shim: str) -> None:
    """Call this before PyTorch is imported. `shim` is the shim's path."""
    spec = importlib.util.find_spec("torch")
    folder = Path(spec.origin).parent if spec and spec.origin else None
    version = _cuda_version(folder) if folder else None
    built = f"for CUDA {version[0]}" if version else "without CUDA"
    if not version or version[0] not in _CUDA_VERSIONS:
        raise UnsupportedError(
            "--virtual-gpu needs a PyPI wheel of PyTorch built for CUDA 12 or 13, and that of"
            f" {sys.executable} is built {built}; install one with pip install torch numpy"
        )
    for package in ("triton", "numpy"):
        if not importlib.util.find_spec(package):
            raise UnsupportedError(
                f"--virtual-gpu needs {package}, which {sys.executable} lacks; install it with pip"
            )
    if "torch" in sys.modules:
        raise UnsupportedError(
            "--virtual-gpu must start before PyTorch, which a .pth file or a sitecustomize imports"
        )
    runtime.load(os.path.join(os.path.dirname(shim), _LIBRARY), version[0] * 1000 + version[1] * 10)


def _later(module: str, function: str) -> Callable[[Any], None]:
    def install(imported: Any) -> None:
        try:
            getattr(importlib.import_module(module, __package__), function)(imported)
        except AttributeError as error:
            raise internals.MovedError(error.name or str(error)) from error

    return install


# By module, what to do with it once it has been imported.
INSTALLERS = {
    "torch": _later(".eager", "take_over_ops"),
    "torch.distributed.distributed_c10d": _later(".collectives", "refuse_nccl"),
    "triton": _later(".driver", "take_over_triton"),
    "torch._inductor.async_compile": _later(".inductor", "compile_in_process"),
    "torch._inductor.runtime.benchmarking": _later(".inductor", "replace_timing"),
    "torch._inductor.runtime.triton_heuristics": _later(".inductor", "launch_through_triton"),
}
