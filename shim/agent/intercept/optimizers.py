"""Keeps sight of the script's newest optimiser. This module does not import PyTorch.

An optimiser's `step` is not hooked, since Dynamo may trace it.
"""

import os
import weakref
from typing import Any

from .. import internals
from ..guest import hooking


class Training:
    def __init__(self, optimizer: Any) -> None:
        self.optimizer = weakref.ref(optimizer)
        # The test that made it.
        self.test = current_test()
        # The sum of its weights' versions at the latest compiled call, and how often that changed.
        self.versions: int | None = None
        self.updates = 0


newest: Training | None = None


def current_test() -> str | None:
    """pytest adds the stage, as in `test_model.py::test_head (call)`."""
    return os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0] or None


def _note(real: hooking.Real, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
    global newest
    result = real(optimizer, *args, **kwargs)
    if not newest or newest.optimizer() is not optimizer:
        newest = Training(optimizer)
    return result


def watch() -> None:
    """Dynamo does not trace this method. The hook goes inside that guard, so it is not seen."""
    owner, name = internals.locate("Optimizer.add_param_group")
    hooked = hooking.hooked(getattr(owner, name).__wrapped__, _note)
    setattr(owner, name, internals.get("disable_dynamo_lazily")(hooked))
