"""Keeps sight of the script's newest optimiser. This module does not import PyTorch.

An optimiser's `step` is not hooked, since Dynamo may trace it.
"""

import os
import weakref
from dataclasses import dataclass
from typing import Any

from .. import internals
from ..guest import hooking


@dataclass
class Training:
    optimizer: weakref.ref[Any]
    # The test that made it.
    test: str | None
    # The sum of its weights' versions at the latest compiled call, and how often that has changed.
    versions: int | None = None
    updates: int = 0


newest: Training | None = None


def current_test() -> str | None:
    """pytest adds the stage, as in `test_model.py::test_head (call)`."""
    return os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0] or None


def _note(real: hooking.Real, optimizer: Any) -> None:
    global newest
    real(optimizer)
    newest = Training(weakref.ref(optimizer), current_test())


def watch() -> None:
    """That method runs as an optimiser is made or unpickled."""
    owner, name = internals.locate("Optimizer._patch_step_function")
    hooked = hooking.hooked(getattr(owner, name), _note)
    setattr(owner, name, internals.get("disable_dynamo_lazily")(hooked))
