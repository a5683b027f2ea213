"""Hooks on the script's autograd nodes. Compiled autograd would trace them, so then they go."""

import sys
from typing import Any

_handles: list[Any] = []
# How many there were when the dead ones were last dropped.
_alive = 0


def is_compiled() -> bool:
    """Whether a backward may now be run by compiled autograd."""
    module = sys.modules.get("torch._dynamo.compiled_autograd")
    is_enabled = getattr(module, "compiled_autograd_enabled", False)
    return bool(is_enabled or sys.modules["torch._dynamo.config"].compiled_autograd)


def keep(handle: Any) -> None:
    global _alive
    _handles.append(handle)
    if len(_handles) > 2 * _alive:
        _handles[:] = (each for each in _handles if each.hooks_dict_ref() is not None)
        _alive = len(_handles)


def withdraw() -> None:
    while _handles:
        _handles.pop().remove()
