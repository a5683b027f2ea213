"""Builds a C++ kernel again for a debugger, under the settings that it was first built with."""

from collections.abc import Sequence
from typing import Any

from .. import internals, protocol


def build(
    source: str,
    argtypes: list[str],
    options: protocol.Json,
    *,
    unoptimised: bool = False,
    flags: Sequence[str] = (),
) -> Any:
    """Returns its binding. Settings that this PyTorch does not have are left out."""
    config = internals.get("inductor_config")
    known = config.get_config_copy()
    settings = {name: value for name, value in (options or {}).items() if name in known}
    if unoptimised:
        settings["aot_inductor.debug_compile"] = True
    # A precompiled header for these flags would cost more than the kernel.
    settings["cpp_cache_precompile_headers"] = False
    with config.patch(settings):
        load = internals.get("KernelCache").load_pybinding_async
        return load(argtypes, source, extra_flags=flags)()
