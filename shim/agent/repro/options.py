"""The settings that a graph was compiled under, as the lines that would set them in a script."""

import contextlib
import functools
import os
import re
from typing import Any

import torch

from .. import internals, places, protocol
from ..channel import UnsupportedError
from . import public, python_source

# These say where things are kept, and what is logged. They may name the user's folders.
_NOT_ABOUT_RESULTS = ("cache", "debug", "trace.", "log_", "_dir", "repro_", "compile_threads")
# Under torch.backends, each with what it is unless the script sets it.
_FINE_PRODUCTS = dict.fromkeys(("cuda.matmul", "mkldnn.matmul"), ("none", "ieee"))
_FINE_ON_CUDA = dict.fromkeys(("cudnn.conv", "cudnn.rnn"), ("tf32",))
_SWITCHES = {
    "cudnn.enabled": True,
    "cudnn.benchmark": False,
    "cudnn.deterministic": False,
    "cuda.matmul.allow_fp16_reduced_precision_reduction": True,
    "cuda.matmul.allow_bf16_reduced_precision_reduction": True,
    "cuda.matmul.allow_fp16_accumulation": False,
}
_ATTENTION_ORDER = [1, 2, 0, 3, 4]
_WITHHELD = "{} is set; its value is not shown"


def _matters(name: str) -> bool:
    return not any(word in name.lower() for word in _NOT_ABOUT_RESULTS)


def _changed(config: Any, patches: dict[str, Any]) -> dict[str, Any]:
    values = {
        name: patches.get(name, getattr(config, name, entry.default))
        for name, entry in config._config.items()
        if _matters(name) and not any(getattr(entry, a, None) for a in ("alias", "deprecated"))
    }
    return {name: value for name, value in values.items() if value != config._config[name].default}


def _backend(path: str) -> Any:
    return functools.reduce(getattr, filter(None, path.split(".")), torch.backends)


def _precision_lines() -> list[str]:
    """PyTorch refuses to give an older setting once a newer, finer one contradicts it."""
    lines = []
    with contextlib.suppress(RuntimeError):
        if (precision := torch.get_float32_matmul_precision()) != "highest":
            lines.append(f"torch.set_float32_matmul_precision({precision!r})")
    paths = _FINE_ON_CUDA if torch.cuda.is_initialized() else {}
    for path, usual in {**({} if lines else _FINE_PRODUCTS), **paths}.items():
        if (precision := _backend(path).fp32_precision) not in usual:
            lines.append(f"torch.backends.{path}.fp32_precision = {precision!r}")
    return lines


def _switch_lines() -> list[str]:
    """`sdpa_kernel` sets those of attention for as long as its block lasts."""
    cuda = torch.backends.cuda
    lines = [
        f"torch.backends.cuda.enable_{kind}_sdp(False)"
        for kind in ("flash", "mem_efficient", "cudnn", "math")
        if not getattr(cuda, f"{kind}_sdp_enabled")()
    ]
    if (order := torch._C._get_sdp_priority_order()) != _ATTENTION_ORDER:
        lines.append(f"torch._C._set_sdp_priority_order({order})")
    changed = ((path, usual) for path, usual in _SWITCHES.items() if _backend(path) != usual)
    return lines + [f"torch.backends.{path} = {not usual}" for path, usual in changed]


def _global_lines() -> list[str]:
    lines = _precision_lines() + _switch_lines()
    if torch.get_default_dtype() != torch.float32:
        lines.append(f"torch.set_default_dtype({torch.get_default_dtype()})")
    if torch.are_deterministic_algorithms_enabled():
        lines.append("torch.use_deterministic_algorithms(True)")
    return [*lines, f"torch.set_num_threads({torch.get_num_threads()})"]


def _is_fullgraph() -> bool | None:
    """None where no call of torch.compile is in progress, as for an exported program."""
    contexts = [frame.f_locals.get("self") for frame in places.compile_frames()]
    flags = [getattr(context, "fullgraph", None) for context in contexts]
    return any(flags) if flags and None not in flags else None


def describe(patches: dict[str, Any]) -> protocol.Json:
    """`patches` are the options that were given to torch.compile. This is part of a recipe.

    `shown` words the same for a report that is published.
    """
    lines, unspelled, shown = [], [], []
    # PyTorch reads these as it is imported, and takes them for its defaults.
    environment = {}
    for name, value in sorted(os.environ.items()):
        if not re.fullmatch(r"(TORCHINDUCTOR|ATEN_CPU)_\w+", name, re.ASCII) or not _matters(name):
            continue
        if public.is_public_variable(name, value):
            environment[name] = value
        elif public.is_known(name):
            unspelled.append(name)
        shown.append(f"{name}={value}" if name in environment else _WITHHELD.format(name))
    for config in map(internals.get, public.CONFIGS):
        own = patches if config is internals.get("inductor_config") else {}
        for name, value in _changed(config, own).items():
            unspelled.append(f"{config.__name__}.{name}")
            shown.append(_WITHHELD.format(unspelled[-1]))
            with contextlib.suppress(UnsupportedError):
                text = "".join(python_source.value(value))
                lines.append(f"{unspelled.pop()} = {text}")
                shown[-1] = lines[-1] if public.is_public(value) else shown[-1]
    others = _global_lines()
    return {
        "lines": lines + others,
        "environment": environment,
        "unspelled": unspelled,
        "shown": shown + others,
        "fullgraph": _is_fullgraph(),
    }
