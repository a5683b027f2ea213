"""The settings that a graph was compiled under, as the lines that would set them in a script."""

import contextlib
import os
from typing import Any

import torch

from .. import internals, protocol
from ..channel import UnsupportedError
from . import python_source

_CONFIGS = ("inductor_config", "aot_config", "dynamo_config")
# These say where things are kept, and what is logged. They may name the user's folders.
_NOT_ABOUT_RESULTS = ("cache", "debug", "trace.", "log_", "_dir", "repro_", "compile_threads")


def _matters(name: str) -> bool:
    return not any(word in name.lower() for word in _NOT_ABOUT_RESULTS)


def _changed(config: Any, patches: dict[str, Any]) -> dict[str, Any]:
    values = {
        name: patches.get(name, getattr(config, name, entry.default))
        for name, entry in config._config.items()
        if _matters(name) and not any(getattr(entry, a, None) for a in ("alias", "deprecated"))
    }
    return {name: value for name, value in values.items() if value != config._config[name].default}


def describe(patches: dict[str, Any]) -> protocol.Json:
    """`patches` are the options that were given to torch.compile. This is part of a recipe."""
    lines, unspelled = [], []
    for config in map(internals.get, _CONFIGS):
        own = patches if config is internals.get("inductor_config") else {}
        for name, value in _changed(config, own).items():
            unspelled.append(f"{config.__name__}.{name}")
            with contextlib.suppress(UnsupportedError):
                text = "".join(python_source.value(value))
                lines.append(f"{unspelled.pop()} = {text}")
    with contextlib.suppress(RuntimeError):  # The script has used the newer, finer settings.
        if (precision := torch.get_float32_matmul_precision()) != "highest":
            lines.append(f"torch.set_float32_matmul_precision({precision!r})")
    if torch.get_default_dtype() != torch.float32:
        lines.append(f"torch.set_default_dtype({torch.get_default_dtype()})")
    if torch.are_deterministic_algorithms_enabled():
        lines.append("torch.use_deterministic_algorithms(True)")
    lines.append(f"torch.set_num_threads({torch.get_num_threads()})")
    # PyTorch reads these as it is imported, and takes them for its defaults.
    environment = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(("TORCHINDUCTOR_", "ATEN_CPU_")) and _matters(name)
    }
    return {"lines": lines, "environment": environment, "unspelled": unspelled}
